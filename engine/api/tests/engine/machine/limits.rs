//! The bounds on one message, and what happens when a peer sends more than can be served.

use super::*;

fn padded(pad: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","method":"ping","params":{{"pad":{pad}}},"id":1}}"#)
}

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

/// One call runs, and two fill the queue.
fn full() -> (Peer, Call) {
    let mut peer = Peer::limited(Limits::default().running_calls(1).queued_calls(2));
    let running = peer.start(work(1));
    (2..=3).for_each(|id| peer.send(work(id)));
    (peer, running)
}

#[test]
fn a_message_at_a_limit_is_served_and_one_past_it_is_told_which() {
    let limits = Limits::default;
    for (limits, name, within, past) in [
        (limits().message_bytes(padded("1").len()), "message_bytes", "1".into(), "12".into()),
        (limits().message_depth(5), "message_depth", nested(3), nested(4)),
        (limits(), "message_depth", nested(98), nested(99)),
        (limits().message_depth(usize::MAX), "message_depth", nested(125), nested(100_000)),
        (limits().message_values(9), "message_values", "[1,[],{}]".into(), "[1,[2],{}]".into()),
    ] {
        let mut peer = Peer::of(config(limits), MODERN);
        let refused = peer.ask(padded(&past));
        assert_error(&refused, -32600, &[name]);
        assert_eq!(refused["id"], 1);
        assert_eq!(peer.ask(padded(&within))["result"], json!({}), "{name}");
    }
}

#[test]
fn a_message_may_have_sixteen_mebibytes_by_default() {
    assert_eq!(Limits::default().message_bytes(16 << 20), Limits::default());
}

#[test]
fn brackets_and_commas_in_strings_are_not_counted() {
    let mut peer = Peer::of(config(Limits::default().message_depth(2).message_values(6)), MODERN);
    assert_eq!(peer.ask(padded(r#""[[[{{,,,\"[[,,\\""#))["result"], json!({}));
}

#[test]
fn serde_jsons_private_keys_cannot_smuggle_json_past_the_limits() {
    for key in ["$serde_json::private::RawValue", "\\u0024serde_json::private::Number"] {
        let response = Peer::new().ask(padded(&format!(r#"{{"{key}" : "1"}}"#)));
        assert_error(&response, -32600, &["$serde_json"]);
    }
    let harmless = padded(r#"{"$ref":"$serde_json::private::RawValue"}"#);
    assert_eq!(Peer::new().ask(harmless)["result"], json!({}));
}

#[test]
fn a_limit_that_could_not_work_is_moved_to_one_that_can() {
    let limits = Limits::default;
    assert_eq!(limits().running_calls(0).page_size(0), limits().running_calls(1).page_size(1));
}

#[test]
fn a_burst_of_quick_calls_is_all_served_in_order() {
    let (mut peer, running) = full();
    let mut running = vec![running];
    for id in 4..=50 {
        assert!(!peer.machine.wants_input());
        peer.advance(Duration::from_millis(400));
        peer.finish(&only(running), "done");
        running = peer.calls();
        assert_eq!(text(&only(peer.output())), "done");
        assert_eq!(running[0].request().id().as_u64(), Some(id - 2));
        assert!(peer.machine.wants_input());
        peer.send(work(id));
    }
}

#[test]
fn a_stalled_queue_reads_on_and_refuses_the_excess_until_a_call_ends() {
    let (mut peer, running) = full();
    assert_eq!(peer.jump(), Duration::from_millis(500));
    assert_error(&peer.ask(work(4)), -32603, &["running_calls", "queued_calls"]);
    assert_eq!(peer.ask(ping(5))["result"], json!({}));
    assert!(peer.machine.wants_input());
    peer.send(cancel(1));
    assert_eq!(peer.cancels(), [(running.id(), CancelReason::Requested)]);
    peer.send(work(6));
    peer.assert_silent();
    assert!(!peer.machine.wants_input());
}

#[test]
fn a_call_cancelled_in_the_queue_never_starts() {
    let (mut peer, running) = full();
    peer.send(cancel(2));
    assert!(peer.effects().is_empty());
    peer.finish(&running, "done");
    assert_eq!(only(peer.calls()).request().id().as_u64(), Some(3));
}

#[test]
fn large_calls_take_turns_but_one_is_always_let_in() {
    let mut peer = Peer::limited(Limits::default().call_bytes(10));
    let first = peer.start(work(1));
    peer.send(work(2));
    assert!(peer.calls().is_empty() && !peer.machine.wants_input());
    assert_error(&peer.ask(work(3)), -32603, &["call_bytes"]);
    peer.finish(&first, "done");
    assert_eq!(only(peer.calls()).request().id().as_u64(), Some(2));
}

#[test]
fn input_pauses_while_output_is_unread_and_no_response_is_dropped() {
    let mut peer = Peer::limited(Limits::default().unsent_bytes(1000));
    let sent = (0..1000).take_while(|id| {
        peer.send(ping(*id));
        peer.machine.wants_input()
    });
    let sent = sent.count() + 1;
    assert!((2..50).contains(&sent), "{sent}");
    assert_eq!(peer.output().len(), sent);
    assert!(peer.machine.wants_input());
}

#[test]
fn cancelling_and_calling_again_does_not_renew_the_pause() {
    let mut peer = Peer::limited(Limits::default().running_calls(1).queued_calls(4));
    (0..5).for_each(|id| peer.send(work(id)));
    assert!(!peer.machine.wants_input());
    peer.jump();
    for id in 0..10 {
        peer.send(cancel(id));
        peer.send(work(id + 5));
        assert!(peer.machine.wants_input());
    }
    peer.assert_silent();
}

#[test]
fn a_request_of_many_objects_counts_for_the_room_that_they_would_take() {
    let mut peer = Peer::limited(Limits::default().call_bytes(100_000));
    let heavy = json!({"x": vec![json!({}); 200]});
    (0..2).for_each(|id| peer.send(call(id, "work", heavy.clone())));
    assert_eq!(peer.calls().len(), 1);
}
