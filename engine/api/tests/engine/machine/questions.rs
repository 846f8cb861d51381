//! Questions on the bare machine: live for a legacy client, as a result for a modern one.

use mcp_engine::wire::{InputRequest, InputRequiredResult, ResultType, RpcError, meta};

use super::*;

fn roots() -> InputRequest {
    InputRequest::new("roots/list")
}

/// A call that has asked, and the request that went out.
fn asking(peer: &mut Peer) -> (Call, QuestionId, Value) {
    let call = peer.start(work("call"));
    let question = peer.machine.ask(call.id(), roots()).unwrap();
    (call, question, only(peer.output()))
}

fn answers(peer: &mut Peer) -> Vec<(QuestionId, Result<Value, RpcError>)> {
    let answer = |effect| match effect {
        ServerEffect::Answer { question, outcome, .. } => Some((question, outcome)),
        _ => None,
    };
    peer.effects().into_iter().filter_map(answer).collect()
}

#[test]
fn a_question_takes_only_its_first_answer() {
    let mut peer = Peer::new();
    let (_, question, sent) = asking(&mut peer);
    assert_eq!(sent["method"], "roots/list");
    let response = json!({"jsonrpc": "2.0", "id": sent["id"], "result": {"roots": []}});
    peer.send(&response);
    assert_eq!(answers(&mut peer), [(question, Ok(json!({"roots": []})))]);
    peer.send(&response);
    assert!(matches!(only(peer.effects()), ServerEffect::Diagnostic(Diagnostic::StrayResponse(_))));
}

#[test]
fn a_call_that_ends_withdraws_its_question() {
    let ends: [fn(&mut Peer, &Call); 3] = [
        |peer, call| peer.finish(call, "done"),
        |peer, _| peer.send(cancel("call")),
        |peer, _| _ = peer.jump(),
    ];
    for end in ends {
        let mut peer = Peer::new();
        let (call, _, sent) = asking(&mut peer);
        end(&mut peer, &call);
        assert_eq!(peer.output()[0], cancel(sent["id"].clone()));
        assert!(peer.machine.ask(call.id(), roots()).is_err());
    }
}

#[test]
fn the_end_of_input_fails_open_questions_and_new_ones() {
    let mut peer = Peer::new();
    let (call, ..) = asking(&mut peer);
    peer.machine.end_of_input(peer.now);
    assert_mentions(only(answers(&mut peer)).1.unwrap_err(), &["cannot answer"]);
    assert_mentions(peer.machine.ask(call.id(), roots()).unwrap_err(), &["cannot answer"]);
}

#[test]
fn each_era_can_be_asked_only_in_its_own_way() {
    let mut peer = Peer::new();
    let result = InputRequiredResult::new(ResultType::INPUT_REQUIRED)
        .input_requests([("where".to_owned(), roots())]);
    let legacy = peer.start(work(1));
    assert!(Reply::input_required(legacy.request(), result.clone()).is_err());

    let call =
        peer.start(with_meta(modern(work(2)), meta::CLIENT_CAPABILITIES, json!({"roots": {}})));
    assert!(peer.machine.ask(call.id(), roots()).is_err());
    let reply = Reply::input_required(call.request(), result).unwrap();
    peer.machine.respond(peer.now, call.id(), reply);
    let result = only(peer.output())["result"].take();
    assert_eq!(result["resultType"], "input_required");
    assert_eq!(result["inputRequests"]["where"]["method"], "roots/list");
}

#[test]
fn only_a_modern_retry_brings_answers_and_state() {
    let mut retry = work(1);
    retry["params"]["inputResponses"] = json!({"a": {}});
    retry["params"]["requestState"] = "state".into();
    let call = Peer::fresh().start(modern(retry.clone()));
    assert_eq!(
        (call.input_responses(), call.request_state()),
        (Some(r#"{"a":{}}"#), Some("state"))
    );
    let call = Peer::new().start(&retry);
    assert_eq!((call.input_responses(), call.request_state()), (None, None));
    for member in ["inputResponses", "requestState"] {
        let mut retry = modern(retry.clone());
        retry["params"][member] = 1.into();
        assert_error(&Peer::fresh().ask(retry), -32602, &[member]);
    }
}

#[test]
fn a_question_that_never_went_out_is_not_withdrawn() {
    let mut peer = Peer::new();
    let call = peer.start(work("call"));
    peer.machine.ask(call.id(), roots()).unwrap();
    peer.send(cancel("call"));
    assert!(peer.output().is_empty());
}
