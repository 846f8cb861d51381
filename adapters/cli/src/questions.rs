//! Puts a server's questions to the user, or declines them if there is no terminal.

use std::io::{self, IsTerminal};

use mcp_engine::{
    client::{Call, Step},
    wire::{
        ClientCapabilities, ElicitAction, ElicitParams, ElicitResult, ElicitationCapability,
        InputRequest, Object, from_peer,
    },
};

use crate::{
    Failure,
    form::{self, Console},
    output,
};

pub fn capabilities() -> ClientCapabilities {
    ClientCapabilities::new()
        .elicitation(ElicitationCapability::new().form(Object::new()).url(Object::new()))
}

/// Makes `call`, and gets its questions answered. Its timeout stands still while the user thinks.
pub async fn see_through<T: 'static>(call: Call<T>) -> Result<T, Failure> {
    let mut step = call.in_rounds().await?;
    loop {
        let mut round = match step {
            Step::Done(result) => return Ok(result),
            Step::Questions(round) => round,
        };
        for (key, question) in
            Vec::from_iter(round.questions().map(|(key, it)| (key.to_owned(), it.clone())))
        {
            let asking = tokio::task::spawn_blocking(move || answer(question));
            tokio::select! {
                answer = asking => round.answer(&key, answer.map_err(io::Error::from)??)?,
                () = round.ended() => {
                    output::note("\nmcp-engine: the server no longer waits for an answer");
                    break;
                }
            }
        }
        step = round.send().await?;
    }
}

fn answer(question: InputRequest) -> io::Result<ElicitResult> {
    let Ok(params) = from_peer::<ElicitParams>(question.params.unwrap_or_default()) else {
        output::note("mcp-engine: declined a question that is malformed");
        return Ok(ElicitResult::new(ElicitAction::DECLINE));
    };
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        let url = params.url.map(|url| format!(" ({url})")).unwrap_or_default();
        let question = output::one_line(&format!("{}{url}", params.message));
        output::note(format_args!(
            "mcp-engine: declined a question, since there is no terminal: {question}"
        ));
        return Ok(ElicitResult::new(ElicitAction::DECLINE));
    }
    form::ask(
        &mut Console { input: io::stdin().lock(), output: io::stderr() },
        &params,
        &question.field_order,
    )
}
