//! Asking the client, with one handler for both eras.

mod asking;
mod forms;
mod rounds;
mod state;

use super::*;

#[derive(Debug, Deserialize, JsonSchema)]
struct Who {
    name: String,
}

fn everything() -> Value {
    json!({"elicitation": {"form": {}, "url": {}}, "sampling": {"tools": {}}, "roots": {}})
}

fn accept(content: Value) -> Value {
    json!({"action": "accept", "content": content})
}

fn named(name: &str) -> Value {
    accept(json!({"name": name}))
}

fn name_of(answer: Answer<Who>) -> String {
    match answer {
        Answer::Accepted(who) => who.name,
        other => format!("{other:?}"),
    }
}

/// Asks for a name under the key `who`, and returns it.
fn greet(cx: Context) -> Result<String, HandlerError> {
    cx.elicit("who", "Name?").wait().map(name_of)
}

/// The tool that asks this question and shows its answer: synchronous, and async.
fn asking<T: std::fmt::Debug + Send + 'static>(
    question: impl Fn(&Context) -> Question<T> + Clone + Send + Sync + 'static,
) -> [Tool; 2] {
    let same = question.clone();
    [
        Tool::new(move |cx: Context| Ok(format!("{:?}", question(&cx).wait()?))),
        Tool::new(|cx: Context| async move { Ok(format!("{:?}", same(&cx).await?)) }),
    ]
}

/// A first request for `t`, from a modern client that can answer anything.
fn opening() -> Value {
    with_meta(call_t(1), wire::meta::CLIENT_CAPABILITIES, everything())
}

/// `request` again, with these answers and the state from `response`.
#[track_caller]
fn retry(mut request: Value, response: &Value, answers: Value) -> Value {
    assert_eq!(response["result"]["resultType"], "input_required", "{response}");
    request["params"]["requestState"] = response["result"]["requestState"].clone();
    request["params"]["inputResponses"] = answers;
    request
}

fn send(server: &Server, request: Value) -> Value {
    ask(server, request, HandleOptions::new())
}

impl Client {
    fn able(server: &Server, revision: Revision) -> Self {
        Self::declaring(server, revision, everything())
    }

    /// Sees `request` through in the way of its era. Gives the questions, and the last response.
    fn converse(
        &mut self,
        request: Value,
        answer: impl Fn(&Value) -> Value,
    ) -> (Vec<Value>, Value) {
        let mut asked = Vec::new();
        self.send(request.clone());
        loop {
            let message = self.next();
            if let Some(questions) = message["result"]["inputRequests"].as_object() {
                asked.extend(questions.values().cloned());
                let answers = questions.iter().map(|(key, it)| (key.clone(), answer(it))).collect();
                self.send(retry(request.clone(), &message, answers));
            } else if message.get("method").is_some() {
                assert_ne!(self.revision, MODERN, "{message}");
                self.send(
                    json!({"jsonrpc": "2.0", "id": message["id"], "result": answer(&message)}),
                );
                asked.push(message);
            } else {
                return (asked, message);
            }
        }
    }
}

/// Calls `tool`, and gives the same answer to all that it asks.
fn converse(tool: &Tool, revision: Revision, answer: &Value) -> (Vec<Value>, Value) {
    Client::able(&serve(tool.clone()), revision)
        .converse(call(1, "t", json!({})), |_| answer.clone())
}
