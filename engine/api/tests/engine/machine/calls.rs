//! The life of a call: progress, cancellation, timeouts and the end of input.

use super::*;

const SECOND: Duration = Duration::from_secs(1);

fn watched(id: i32) -> Value {
    with_meta(work(id), "progressToken", "p")
}

fn is_closed(effects: &[ServerEffect]) -> bool {
    matches!(effects.last(), Some(ServerEffect::Closed))
}

#[test]
fn calls_are_answered_once_each_in_the_order_they_finish() {
    let mut peer = Peer::new();
    let (first, second) = (peer.start(work(1)), peer.start(work(2)));
    for call in [&second, &first, &second] {
        peer.finish(call, "done");
    }
    assert_eq!(ids(&peer.output()), json!([2, 1]));
    assert!(peer.machine.is_idle());
    assert_eq!(peer.machine.poll_timeout(), None);
}

#[test]
fn progress_carries_its_token_total_and_message() {
    let mut peer = Peer::new();
    let call = peer.start(watched(1));
    peer.machine.progress(call.id(), Progress::new(0.5).total(2).message("Half"));
    let params = json!({"progressToken": "p", "progress": 0.5, "total": 2, "message": "Half"});
    let expected = json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params});
    assert_eq!(peer.output(), [expected]);
}

#[test]
fn progress_is_sent_only_when_asked_for() {
    let mut peer = Peer::new();
    let call = peer.start(work(1));
    peer.machine.progress(call.id(), Progress::new(1));
    peer.assert_silent();
}

#[test]
fn progress_only_grows_and_unsent_values_give_way() {
    let mut peer = Peer::new();
    let call = peer.start(watched(1));
    (0..=3).for_each(|done| peer.machine.progress(call.id(), Progress::new(done)));
    assert_eq!(only(peer.output())["params"]["progress"], 3);
    for done in [3.0, 2.0, f64::NAN, f64::INFINITY] {
        peer.machine.progress(call.id(), Progress::new(done));
    }
    peer.assert_silent();
}

#[test]
fn progress_comes_before_the_result_and_never_after() {
    let mut peer = Peer::new();
    let call = peer.start(watched(1));
    peer.machine.progress(call.id(), Progress::new(1));
    peer.finish(&call, "done");
    peer.machine.progress(call.id(), Progress::new(2));
    let output = peer.output();
    assert_eq!(ids(&output), json!([null, 1]));
    assert_eq!(output[0]["params"]["progress"], 1);
}

#[test]
fn nothing_is_sent_after_a_cancel_wherever_it_falls() {
    for (revision, position) in
        [LEGACY, MODERN].into_iter().flat_map(|it| (0..4).map(move |at| (it, at)))
    {
        let mut peer = Peer::new();
        let call = peer.start(under(revision, watched(1)));
        for step in 0..4 {
            if step == position {
                peer.send(cancel(1));
            }
            match step {
                2 => peer.finish(&call, "done"),
                _ => peer.machine.progress(call.id(), Progress::new(step)),
            }
        }
        peer.assert_silent();
        assert_eq!(peer.cancels().len(), usize::from(position < 3));
        assert!(peer.machine.is_idle());
    }
}

#[test]
fn late_unknown_and_malformed_cancels_are_ignored() {
    let mut peer = Peer::new();
    let done = peer.start(work(1));
    peer.finish(&done, "done");
    peer.output();
    let running = peer.start(work(2));
    for id in [json!(1), json!("init"), json!(3), json!("2"), json!(2.5), json!([2]), json!(null)] {
        peer.send(cancel(id));
    }
    for params in [json!(null), json!({}), json!([2]), json!("2")] {
        peer.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}));
    }
    assert_eq!(peer.cancels(), []);
    peer.finish(&running, "done");
    assert_eq!(ids(&peer.output()), json!([2]));
}

#[test]
fn a_call_past_its_time_is_cancelled_and_the_error_names_the_limit() {
    let mut peer = Peer::limited(Limits::default().call_timeout(5 * SECOND));
    let call = peer.start(work(1));
    peer.advance(4 * SECOND);
    peer.assert_silent();
    assert_eq!(peer.jump(), SECOND);
    assert_eq!(peer.cancels(), [(call.id(), CancelReason::Timeout)]);
    peer.finish(&call, "too late");
    assert_error(&only(peer.output()), -32603, &["5s", "call_timeout"]);
}

#[test]
fn a_tool_can_have_its_own_timeout_or_none() {
    let mut config = config(Limits::default().call_timeout(Duration::MAX));
    config.add_tool(Entry::from(tool("quick")).timeout(SECOND)).unwrap();
    let mut peer = Peer::of(config, LEGACY);
    peer.send(work(1));
    peer.send(call(2, "quick", json!({})));
    assert_eq!(peer.jump(), SECOND);
    peer.advance(1_000_000_000 * SECOND);
    assert_eq!(ids(&peer.output()), json!([2]));
}

#[test]
fn time_in_the_queue_does_not_count_towards_the_timeout() {
    let mut peer = Peer::limited(Limits::default().running_calls(1).call_timeout(SECOND));
    (1..=2).for_each(|id| peer.send(work(id)));
    for id in 1..=2 {
        assert_eq!(peer.jump(), SECOND);
        assert_eq!(only(peer.output())["id"], id);
    }
}

#[test]
fn the_end_of_input_closes_an_idle_machine_at_once() {
    let mut peer = Peer::new();
    peer.machine.end_of_input(peer.now);
    assert!(is_closed(&peer.effects()));
    assert!(!peer.machine.wants_input());
}

#[test]
fn after_the_end_of_input_running_and_queued_calls_are_still_answered() {
    let mut peer = Peer::limited(Limits::default().running_calls(1));
    (1..=3).for_each(|id| peer.send(work(id)));
    peer.machine.end_of_input(peer.now);
    for _ in 0..3 {
        let call = only(peer.calls());
        peer.finish(&call, "done");
    }
    assert!(is_closed(&peer.effects()));
    assert_eq!(peer.output().iter().map(text).collect::<Vec<_>>(), ["done"; 3]);
}

#[test]
fn after_the_end_of_input_long_calls_get_two_seconds() {
    let mut peer = Peer::new();
    let call = peer.start(work(1));
    peer.machine.end_of_input(peer.now);
    peer.advance(SECOND);
    peer.machine.end_of_input(peer.now);
    assert_eq!(peer.jump(), SECOND);
    let effects = peer.effects();
    assert!(matches!(effects[0], ServerEffect::Cancel { call: id, .. } if id == call.id()));
    assert!(is_closed(&effects));
    assert_error(&only(peer.output()), -32603, &["shutting down"]);
}

#[test]
fn close_answers_every_call_once_and_starts_no_more() {
    let mut peer = Peer::limited(Limits::default().running_calls(1));
    let running = peer.start(work(1));
    peer.send(work(2));
    peer.machine.close();
    assert_eq!(peer.cancels(), [(running.id(), CancelReason::Closed)]);
    peer.machine.close();
    peer.send(work(3));
    peer.finish(&running, "too late");
    assert!(peer.effects().is_empty());
    let output = peer.output();
    assert_eq!(ids(&output), json!([1, 2, 3]));
    output.iter().for_each(|response| assert_error(response, -32603, &["shutting down"]));
}

#[test]
fn a_notification_gets_no_progress() {
    let mut config = config(Limits::default());
    config.offer_notification("test/poke").unwrap();
    let mut peer = Peer::of(config, LEGACY);
    let params = json!({"_meta": {"progressToken": 1}});
    let call = peer.start(json!({"jsonrpc": "2.0", "method": "test/poke", "params": params}));
    peer.machine.progress(call.id(), Progress::new(1));
    assert!(peer.output().is_empty());
}

#[test]
fn a_queued_request_about_a_task_survives_a_new_config() {
    let mut config = config(Limits::default().running_calls(1));
    config.offer_tasks();
    let mut peer = Peer::of(config.clone(), MODERN);
    let running = peer.start(modern(work(1)));
    let get = modern(request(2, "tasks/get", json!({"taskId": "a"})));
    let capabilities = json!({"extensions": {wire::TASKS_EXTENSION: {}}});
    peer.send(with_meta(get, wire::meta::CLIENT_CAPABILITIES, capabilities));
    peer.machine.reconfigure(Arc::new(config));
    peer.assert_silent();
    peer.finish(&running, "done");
    assert_eq!(only(peer.calls()).request().method(), "tasks/get");
}
