//! Several messages in one array.

use mcp_engine::wire::Message;

use super::*;

fn batching(limits: Limits) -> Peer {
    Peer::of(config(limits), BATCHING)
}

fn members(batch: Value) -> Vec<Value> {
    serde_json::from_value(batch).unwrap()
}

#[test]
fn a_batch_is_answered_as_one_array_once_its_calls_are_done() {
    let mut peer = batching(Limits::default());
    let call = peer.start(json!([work(1), cancel(99), ping(2)]));
    assert_eq!(peer.ask(ping(3))["id"], 3);
    peer.finish(&call, "done");
    assert_eq!(ids(&members(only(peer.output()))), json!([2, 1]));
    assert!(peer.machine.is_idle());
}

#[test]
fn every_other_revision_refuses_a_batch_whole() {
    for revision in Revision::all().filter(|revision| *revision != BATCHING) {
        let mut peer = Peer::of(config(Limits::default()), revision);
        assert_error(&peer.ask(json!([under(revision, work(1))])), -32600, &["batch"]);
        assert!(peer.calls().is_empty());
    }
}

#[test]
fn a_batch_with_nothing_to_answer_gets_no_reply() {
    let stray = json!({"jsonrpc": "2.0", "id": 1, "result": {}});
    for (revision, batch) in [
        (BATCHING, json!([cancel(1), stray])),
        (BATCHING, json!([work(1), cancel(1)])),
        (LEGACY, json!([stray])),
    ] {
        let mut peer = Peer::of(config(Limits::default()), revision);
        peer.send(batch);
        peer.assert_silent();
    }
}

#[test]
fn a_bad_member_gets_its_own_error() {
    let batch = json!([1, [ping(1)], initialize(BATCHING), modern(work(2)), ping(3)]);
    let responses = members(batching(Limits::default()).ask(batch));
    assert_eq!(ids(&responses), json!([null, null, "init", 2, 3]));
    responses[..4].iter().for_each(|response| assert_error(response, -32600, &[]));
}

#[test]
fn an_empty_or_overlong_batch_is_one_error() {
    let mut peer = batching(Limits::default().batch_messages(2));
    assert_error(&peer.ask("[]"), -32600, &["empty"]);
    assert_error(&peer.ask(json!([ping(1), ping(2), ping(3)])), -32600, &["batch_messages"]);
    assert_eq!(members(peer.ask(json!([ping(1), ping(2)]))).len(), 2);
}

#[test]
fn a_member_that_is_cancelled_or_times_out_releases_the_rest() {
    let mut peer = batching(Limits::default());
    peer.send(json!([work(1), work(2), ping(3)]));
    peer.send(cancel(1));
    peer.assert_silent();
    peer.jump();
    assert_eq!(ids(&members(only(peer.output()))), json!([3, 2]));
}

#[test]
fn members_with_room_to_run_do_not_fill_the_queue() {
    let mut peer = batching(Limits::default().running_calls(3).queued_calls(1));
    peer.send(json!([work(1), work(2), work(3)]));
    assert_eq!(peer.calls().len(), 3);
}

#[test]
fn responses_held_up_by_a_slow_member_are_bounded() {
    let mut peer = batching(Limits::default().call_bytes(200));
    let call = peer.start(json!([work(0), ping(1), ping(2), ping(3), ping(4), ping(5), ping(6)]));
    assert_error(&peer.ask(json!([ping(7)])), -32603, &["call_bytes"]);
    peer.finish(&call, "done");
    assert_eq!(members(only(peer.output())).len(), 7);
    assert_eq!(ids(&members(peer.ask(json!([ping(7)])))), json!([7]));
}

#[test]
fn poll_message_gives_a_batchs_responses_one_by_one() {
    let mut peer = batching(Limits::default());
    peer.send(json!([ping(1), request(2, "nope", json!({}))]));
    peer.send(ping(3));
    let messages: Vec<Message> =
        std::iter::from_fn(|| peer.machine.poll_message(Lane::MAIN)).collect();
    assert_eq!(ids(&members(json!(messages))), json!([1, 2, 3]));
    assert!(peer.machine.is_idle());
}

#[test]
fn a_member_that_is_cancelled_while_it_waits_for_its_batch_is_left_out() {
    let mut peer = batching(Limits::default());
    peer.send(json!([work(1), work(2)]));
    let calls = peer.calls();
    peer.finish(&calls[0], "early");
    peer.send(cancel(1));
    peer.assert_silent();
    peer.finish(&calls[1], "late");
    assert_eq!(ids(&members(only(peer.output()))), json!([2]));
    assert!(peer.machine.is_idle());
}
