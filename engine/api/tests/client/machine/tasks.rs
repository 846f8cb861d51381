//! Polling a task.

use super::{
    questions::{asked, form},
    *,
};

fn task(status: &str, mut more: Value) -> Value {
    (more["taskId"], more["status"]) = ("t".into(), status.into());
    more
}

fn polling(call: Operation, limits: Limits, interval: u64) -> (Script, OperationId) {
    let mut script = asked(MODERN, limits);
    let started = script.start(call);
    script.reply(
        "tools/call",
        task("working", json!({"resultType": "task", "pollIntervalMs": interval})),
    );
    (script, started)
}

impl Script {
    #[track_caller]
    fn poll(&mut self, answer: Value) {
        self.assert_silent();
        self.wait(seconds(1));
        assert_eq!(self.reply("tasks/get", answer)["taskId"], "t");
    }
}

#[test]
fn a_task_is_polled_to_whichever_end_it_has() {
    for (last, expected) in [
        (task("completed", json!({"result": said("ok")})), Ok(said("ok"))),
        (task("failed", json!({"error": {"code": -32603, "message": "No"}})), Err(Protocol)),
        (task("cancelled", json!({})), Err(Cancelled)),
    ] {
        let (mut script, _) = polling(call(), Limits::default(), 0);
        script.poll(task("working", json!({})));
        script.poll(task("unheard-of", json!({})));
        script.poll(last);
        assert_eq!(script.outcome().map_err(|it| it.kind()), expected);
        assert!(script.machine.is_idle());
    }
}

#[test]
fn the_wait_for_a_poll_does_not_count_against_the_default_timeout() {
    let (mut script, _) = polling(call(), Limits::default().call_timeout(seconds(5)), 30_000);
    for _ in 0..3 {
        script.wait(seconds(29));
        script.poll(task("working", json!({})));
    }
    script.wait(seconds(35));
    assert_eq!(assert_fails(script.outcome(), Deadline, &[]).task_id(), Some("t"));
    script.assert_silent();
}

#[test]
fn a_task_that_nobody_else_knows_is_cancelled_with_its_call() {
    let (mut script, _) = polling(call().timeout(seconds(2)), Limits::default(), 9000);
    script.wait(seconds(2));
    assert_fails(script.outcome(), Deadline, &[]);
    assert_eq!(script.expect("tasks/cancel")["params"]["taskId"], "t");
}

#[test]
fn a_task_that_was_handed_over_is_left_running() {
    let (mut script, _) = polling(call().hand_over_task(), Limits::default(), 0);
    assert_eq!(script.outcome().unwrap()["taskId"], "t");
    let awaited = script.start(Operation::await_task("t"));
    script.reply("tasks/get", task("working", json!({})));
    script.machine.cancel(script.now, awaited);
    script.wait(seconds(9));
    script.assert_silent();
}

#[test]
fn a_tasks_question_is_asked_once_however_often_it_is_shown() {
    let (mut script, _) = polling(call(), Limits::default(), 1000);
    let waiting = task("input_required", json!({"inputRequests": {"a": form()}}));
    script.poll(waiting.clone());
    let question = only(script.questions());
    script.answer(question, json!({"action": "decline"}));
    assert_eq!(
        script.reply("tasks/update", json!({}))["inputResponses"],
        json!({"a": {"action": "decline"}})
    );
    script.poll(waiting);
    assert_eq!(script.questions(), []);
}

#[test]
fn polls_ride_out_failures_up_to_a_bound() {
    let (mut script, _) = polling(call(), Limits::default(), 1000);
    for _ in 0..21 {
        assert!(script.effects().is_empty());
        script.wait(seconds(6));
        script.fail("tasks/get", broken());
    }
    let error = assert_fails(script.outcome(), Transport, &["it broke", "task `t`"]);
    assert_eq!(error.task_id(), Some("t"));
    script.assert_silent();
}
