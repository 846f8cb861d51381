//! A server's questions, live or in a result.

use mcp_engine::machine::QuestionId;

use super::*;

pub fn form() -> Value {
    let fields = json!({"name": {"type": "string"}, "age": {"type": "integer", "default": 30}});
    json!({"method": "elicitation/create", "params": {"message": "Who?", "requestedSchema": {"type": "object", "properties": fields}}})
}

fn live(id: u64) -> Value {
    request(id, "elicitation/create", form()["params"].clone())
}

fn round(questions: Value) -> Value {
    json!({"resultType": "input_required", "inputRequests": questions, "requestState": "sealed"})
}

pub fn asked(revision: Revision, limits: Limits) -> Script {
    Script::ready(
        declaring(json!({"elicitation": {}, "sampling": {}})).limits(limits),
        revision,
        everything(),
    )
}

impl Script {
    pub fn questions(&mut self) -> Vec<QuestionId> {
        let question = |effect| match effect {
            ClientEffect::Question { question, .. } => question,
            other => panic!("{other:?}"),
        };
        self.effects().into_iter().map(question).collect()
    }

    pub fn answer(&mut self, question: QuestionId, answer: Value) {
        self.machine.answer(self.now, question, Ok(serde_json::from_value(answer).unwrap()));
    }
}

#[test]
fn an_accepted_form_gets_its_defaults() {
    let mut script = asked(LEGACY, Limits::default());
    script.receive(live(7));
    let question = only(script.questions());
    script.answer(question, json!({"action": "accept", "content": {"name": "Ada"}}));
    let content = json!({"name": "Ada", "age": 30});
    assert_eq!(
        only(script.sent()),
        result(&live(7), json!({"action": "accept", "content": content}))
    );
}

#[test]
fn a_round_is_retried_with_all_its_answers_and_only_its_own_state() {
    let mut script = asked(MODERN, Limits::default());
    script.start(call());
    script.reply("tools/call", round(json!({"a": form(), "b": form()})));
    let (questions, declined) = (script.questions(), json!({"action": "decline"}));
    script.answer(questions[1], declined.clone());
    script.assert_silent();
    script.answer(questions[0], declined.clone());
    let retry = script.reply(
        "tools/call",
        json!({"resultType": "input_required", "inputRequests": {"c": form()}}),
    );
    assert_eq!(retry["inputResponses"], json!({"a": declined, "b": declined}));
    assert_eq!([&retry["requestState"], &retry["name"]], ["sealed", "echo"]);

    let question = only(script.questions());
    script.answer(question, declined.clone());
    let retry = script.reply("tools/call", said("ok"));
    assert_eq!(
        (&retry["inputResponses"], retry.get("requestState")),
        (&json!({"c": declined}), None)
    );
    assert_eq!(script.outcome().unwrap(), said("ok"));
}

#[test]
fn what_was_not_declared_reaches_no_handler() {
    for (method, params, code) in [
        ("roots/list", json!({}), -32601),
        ("x/y", json!({}), -32601),
        ("elicitation/create", json!({"mode": "url"}), -32602),
        ("sampling/createMessage", json!({"tools": []}), -32602),
    ] {
        let mut script = asked(LEGACY, Limits::default());
        script.receive(request(1, method, params.clone()));
        assert_eq!(
            (&only(script.sent())["error"]["code"], script.questions()),
            (&json!(code), vec![])
        );

        let mut script = asked(MODERN, Limits::default());
        script.start(call());
        script.reply("tools/call", round(json!({"a": {"method": method, "params": params}})));
        assert_fails(script.outcome(), Protocol, &["cannot answer"]);
    }
}

#[test]
fn a_modern_server_gets_no_response_to_a_request() {
    let mut script = asked(MODERN, Limits::default());
    script.receive(live(1));
    assert!(matches!(only(script.effects()), ClientEffect::Diagnostic(_)));
    script.assert_silent();
}

#[test]
fn a_withdrawn_question_takes_no_answer() {
    for revision in [LEGACY, MODERN] {
        let mut script = asked(revision, Limits::default());
        let started = script.start(call());
        let request = script.expect("tools/call");
        script.receive(if revision == LEGACY {
            live(1)
        } else {
            result(&request, round(json!({"a": form()})))
        });
        let question = only(script.questions());
        if revision == LEGACY {
            script.receive(support::cancel(1));
        } else {
            script.machine.cancel(script.now, started);
        }
        assert!(matches!(only(script.effects()), ClientEffect::Withdrawn(it) if it == question));
        script.answer(question, json!({"action": "decline"}));
        script.assert_silent();
    }
}

#[test]
fn rounds_that_ask_nothing_are_paced_and_bounded() {
    let mut script = asked(MODERN, Limits::default().input_rounds(2));
    script.start(call());
    for _ in 0..3 {
        script.reply("tools/call", round(json!({})));
        script.assert_silent();
        script.wait(seconds(1));
    }
    assert_fails(script.outcome(), Protocol, &["input_rounds"]);
}

#[test]
fn a_flood_of_questions_is_refused_past_the_limit() {
    for (limits, held) in
        [(Limits::default().open_questions(2), 2), (Limits::default().call_bytes(1), 1)]
    {
        let mut script = asked(LEGACY, limits);
        (0..50).for_each(|id| script.receive(live(id)));
        assert_eq!((script.questions().len(), script.sent().len()), (held, 50 - held));
    }
    let mut script = asked(MODERN, Limits::default().open_questions(1));
    script.start(call());
    script.reply("tools/call", round(json!({"a": form(), "b": form()})));
    assert_fails(script.outcome(), Protocol, &["open_questions"]);
}

#[test]
fn a_sample_of_several_blocks_is_one_block_for_an_older_server() {
    let mut script = asked(Revision::V2025_06_18, Limits::default());
    script.receive(request(1, "sampling/createMessage", json!({"messages": [], "maxTokens": 1})));
    let (question, blocks) = (only(script.questions()), ["a", "b"].map(wire::content::text));
    script.answer(question, json!({"role": "assistant", "model": "m", "content": blocks}));
    assert_eq!(only(script.sent())["result"]["content"], wire::content::text("a\nb"));
}

#[test]
fn a_cancelled_calls_live_question_is_withdrawn_and_refused() {
    let mut script = Script::ready(declaring(json!({"roots": {}})), LEGACY, everything());
    let call = script.start(call());
    script.expect("tools/call");
    script.receive(request("q", "roots/list", json!({})));
    script.effects();
    script.machine.cancel(script.now, call);
    assert!(matches!(only(script.effects()), ClientEffect::Withdrawn(_)));
    script.expect("notifications/cancelled");
    assert_eq!(only(script.sent())["id"], "q");
    assert!(script.machine.is_idle());
}

#[test]
fn a_question_is_nobodys_while_a_call_that_has_failed_may_still_run() {
    let mut script = Script::ready(declaring(json!({"roots": {}})), LEGACY, everything());
    script.start(call());
    script.fail("tools/call", broken().with_status(504));
    script.start(call());
    script.expect("tools/call");
    script.receive(request("q", "roots/list", json!({})));
    assert!(matches!(script.effects().pop(), Some(ClientEffect::Question { operation: None, .. })));
}
