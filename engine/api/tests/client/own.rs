//! Calls that take their own questions and logs.

use mcp_engine::{
    Context, HandlerError,
    client::{Call, Step},
    wire::{CallToolResult, ElicitParams, ElicitResult, LoggingLevel},
};

use crate::*;

/// It declares forms, and has no handler for them.
pub fn of_many_users() -> ClientBuilder {
    host().declare(serde_json::from_value(json!({"elicitation": {}})).unwrap())
}

pub fn greet(client: &Client, name: &'static str) -> Call<CallToolResult> {
    let answer = move |_: ElicitParams| Ok(ElicitResult::accept(json!({"name": name}))?);
    client.call_tool("greet", ()).on_elicit(answer)
}

#[test]
fn a_calls_handler_takes_the_place_of_the_clients() {
    for Pair { clock, client, .. } in Pair::in_both_eras(obliging()) {
        assert_eq!(clock.run(greet(&client, "Bo")).unwrap().text(), "Hello, Bo");
        assert_eq!(clock.run(client.call_tool("greet", ())).unwrap().text(), "Hello, Ada");
    }
}

#[test]
fn a_modern_server_learns_of_a_calls_handler_from_that_call_alone() {
    let Pair { clock, client, .. } = Pair::join(host(), |it| it).unwrap();
    let (bo, cy) = (clock.start(greet(&client, "Bo")), clock.start(greet(&client, "Cy")));
    assert_eq!([bo, cy].map(|it| it.finish().unwrap().text()), ["Hello, Bo", "Hello, Cy"]);
    assert!(clock.run(client.call_tool("greet", ())).is_err());
}

#[test]
fn on_a_shared_legacy_stream_a_question_that_may_be_anothers_is_refused() {
    let Pair { clock, client, .. } =
        Pair::join(of_many_users().revisions([LEGACY]), |it| it).unwrap();
    let is_asked = || clock.run(greet(&client, "Bo")).is_ok_and(|it| it.text() == "Hello, Bo");
    assert!(is_asked());

    let other = clock.start(client.call_tool("work", json!({"seconds": 500})));
    assert!(!is_asked());
    drop(other);
    assert!(!is_asked(), "the server may not have stopped the other call yet");
    clock.advance(60);
    assert!(is_asked());
}

#[test]
fn a_round_can_be_answered_long_after_the_calls_timeout() {
    for Pair { clock, client, .. } in Pair::in_both_eras(of_many_users()) {
        let call = client.call_tool("greet", ()).timeout(seconds(5));
        let Step::Questions(mut round) = clock.run(call.in_rounds()).unwrap() else { panic!() };
        let (key, question) = only(round.questions().collect());
        assert_eq!(question.params.as_ref().unwrap()["message"], "Who?");
        let key = key.to_owned();

        clock.advance(100);
        assert_fails(round.answer("other", json!({})), Arguments, &["`other`"]);
        round.answer(&key, ElicitResult::accept(json!({"name": "Bo"})).unwrap()).unwrap();
        let Step::Done(result) = clock.run(round.send()).unwrap() else { panic!() };
        assert_eq!(result.text(), "Hello, Bo");
    }
}

#[test]
fn a_form_that_is_left_unanswered_is_cancelled() {
    for Pair { clock, client, .. } in Pair::in_both_eras(of_many_users()) {
        let step = clock.run(client.call_tool("greet", ()).in_rounds()).unwrap();
        let Step::Questions(round) = step else { panic!() };
        let Step::Done(result) = clock.run(round.send()).unwrap() else { panic!() };
        assert_eq!(result.text(), "Hello, nobody");
    }
}

#[test]
fn a_call_gets_its_own_log_at_its_own_level() {
    let chat = mcp_engine::Tool::new(async |cx: Context| {
        for level in [LoggingLevel::DEBUG, LoggingLevel::ERROR] {
            cx.log(level.clone(), level.as_str());
        }
        Ok::<_, HandlerError>("")
    });
    for revision in [LEGACY, MODERN] {
        let (own, common) = (Log::new(), Log::new());
        let of_client = common.clone();
        let client = host().revisions([revision]).log_level(LoggingLevel::ERROR);
        let client =
            client.on_notification(move |it| of_client.push(it.params.unwrap()["data"].clone()));
        let Pair { clock, client, .. } =
            Pair::join(client, |it| it.logging().tool("chat", chat.clone())).unwrap();

        let of_call = own.clone();
        let call = client.call_tool("chat", ());
        clock.run(call.on_log(LoggingLevel::DEBUG, move |it| of_call.push(it.data))).unwrap();
        assert_eq!((own.take(), common.take()), (vec![json!("debug"), json!("error")], vec![]));
        clock.run(client.call_tool("chat", ())).unwrap();
        assert_eq!(common.take(), ["error"]);
    }
}
