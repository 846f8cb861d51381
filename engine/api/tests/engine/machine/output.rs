//! The budget for output.

use super::*;

const LARGE: usize = 100_000;
const BUDGET: usize = 5 * LARGE;

fn limited(revision: Revision) -> Peer {
    let mut config = config(Limits::default().output_bytes(BUDGET));
    config.add_tool(tool("other")).unwrap();
    Peer::of(config, revision)
}

impl Peer {
    /// Answers each call as it is handed over, and counts them.
    fn answer_all(&mut self, bytes: usize) -> usize {
        let mut count = 0;
        while let Some(effect) = self.machine.poll_effect() {
            if let ServerEffect::Call(call) = effect {
                self.finish(&call, &"x".repeat(bytes));
                count += 1;
            }
        }
        count
    }

    fn held(&mut self) -> usize {
        self.machine.output_budget().used()
    }
}

#[test]
fn calls_wait_for_unread_results_and_all_are_served_in_order() {
    let mut peer = limited(LEGACY);
    (0..40).for_each(|id| peer.send(work(id)));
    let mut responses = Vec::new();
    while responses.len() < 40 {
        assert!((1..=4).contains(&peer.answer_all(LARGE)));
        assert!(peer.held() <= BUDGET);
        responses.extend(peer.output());
        // Reading has made room, and the loop must not sleep on that.
        assert!(responses.len() == 40 || peer.jump() == Duration::ZERO);
    }
    assert_eq!(ids(&responses), Value::from_iter(0..40));
    assert!(responses.iter().all(|it| text(it).len() == LARGE));
    assert_eq!(peer.held(), 0);
}

#[test]
fn few_calls_run_at_once_where_results_have_been_large() {
    let mut peer = limited(LEGACY);
    peer.send(work(0));
    peer.answer_all(LARGE);
    peer.output();
    (1..40).for_each(|id| peer.send(work(id)));
    (40..80).for_each(|id| peer.send(call(id, "other", json!({}))));
    let names = Vec::from_iter(peer.calls().iter().map(|it| it.request().name() == Some("work")));
    assert_eq!((names.iter().filter(|it| **it).count(), names.len()), (2, 42));
}

#[test]
fn a_tool_whose_results_are_small_does_not_wait() {
    let mut peer = limited(LEGACY);
    peer.send(call(0, "other", json!({})));
    peer.send(work(1));
    let calls = peer.calls();
    peer.finish(&calls[0], "small");
    peer.finish(&calls[1], &"x".repeat(3 * BUDGET));
    peer.send(work(2));
    assert_eq!(peer.start(call(3, "other", json!({}))).request().name(), Some("other"));
}

#[test]
fn a_call_that_waits_can_be_cancelled_or_time_out() {
    let mut peer = limited(LEGACY);
    peer.send(work(0));
    peer.answer_all(BUDGET);
    peer.send(work(1));
    peer.send(work(2));
    assert!(peer.effects().is_empty());
    peer.send(cancel(1));
    assert_eq!(peer.jump(), Duration::from_secs(600));
    let responses = peer.output();
    assert_eq!(ids(&responses), json!([0, 2]));
    assert_error(&responses[1], -32603, &["call_timeout"]);
    assert!(peer.effects().is_empty() && peer.machine.is_idle());
}

#[test]
fn the_grace_does_not_run_out_while_calls_wait_for_a_slow_reader() {
    let mut peer = Peer::limited(Limits::default().output_bytes(BUDGET).unsent_bytes(LARGE));
    (0..20).for_each(|id| peer.send(work(id)));
    peer.machine.end_of_input(peer.now);
    let mut responses = Vec::new();
    while !peer.machine.is_closed() {
        peer.answer_all(LARGE);
        (0..5).for_each(|_| peer.advance(Duration::from_secs(2)));
        responses.extend(peer.output());
    }
    assert!(responses.len() == 20 && responses.iter().all(|it| text(it).len() == LARGE));
}

#[test]
fn a_batch_of_large_results_comes_in_several_arrays() {
    let mut peer = limited(BATCHING);
    peer.send(Value::from_iter((0..40).map(work)));
    let mut responses = Vec::new();
    while peer.answer_all(LARGE) > 0 {
        assert!(peer.held() <= BUDGET);
        responses.extend(peer.output().iter().flat_map(|it| it.as_array().unwrap().clone()));
    }
    assert_eq!(ids(&responses), Value::from_iter(0..40));
}

#[test]
fn large_lists_that_nobody_reads_are_refused() {
    let mut config = config(Limits::default().output_bytes(BUDGET));
    config.add_tool(tool("wordy").description("x".repeat(LARGE))).unwrap();
    let mut peer = Peer::of(config, BATCHING);
    peer.send(Value::from_iter((0..100).map(|id| request(id, "tools/list", json!({})))));
    assert!(peer.held() <= 2 * BUDGET);
    let responses = only(peer.output());
    assert!(responses[0]["result"]["tools"].is_array());
    assert_error(&responses[99], -32603, &["output_bytes"]);
}

#[test]
fn machines_that_share_a_budget_look_for_room_again_and_again() {
    let budget = OutputBudget::new(&Limits::default().output_bytes(BUDGET));
    let [mut first, mut second] = [(); 2].map(|()| limited(LEGACY));
    first.machine.set_output_budget(budget.clone());
    second.machine.set_output_budget(budget);
    first.send(work(0));
    first.answer_all(2 * BUDGET);
    second.send(work(0));
    assert_eq!(second.answer_all(1), 0);
    assert!(second.jump() < Duration::from_secs(1));
    assert_eq!(second.answer_all(1), 0);
    first.output();
    second.jump();
    assert_eq!(second.answer_all(1), 1);
}

#[test]
fn a_waiting_call_looks_for_room_less_often_until_one_finds_it() {
    let budget = OutputBudget::new(&Limits::default().output_bytes(BUDGET));
    let mut peer = limited(LEGACY);
    peer.machine.set_output_budget(budget);
    peer.send(work(0));
    peer.answer_all(2 * BUDGET);
    let next_pause = |peer: &mut Peer| {
        assert!(peer.calls().is_empty());
        peer.jump().as_millis()
    };
    peer.send(work(1));
    let pauses = Vec::from_iter((0..70).map(|_| next_pause(&mut peer)));
    assert!(pauses.is_sorted() && (pauses[0], pauses[69]) == (10, 250), "{pauses:?}");

    peer.output();
    assert_eq!(peer.answer_all(2 * BUDGET), 1);
    peer.send(work(2));
    assert_eq!(next_pause(&mut peer), 10);
}
