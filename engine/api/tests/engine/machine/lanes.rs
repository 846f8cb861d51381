//! Where replies go, and in what form.

use mcp_engine::wire::{Message, Response};

use super::*;

const LANES: [Lane; 2] = [Lane::new(1), Lane::new(2)];

/// The same request on both lanes.
fn twins() -> (Peer, [Call; 2]) {
    let mut peer = Peer::new();
    let calls = LANES.map(|lane| {
        peer.send_from(lane, with_meta(work(1), "progressToken", 1));
        only(peer.calls())
    });
    (peer, calls)
}

#[test]
fn two_lanes_with_one_id_each_get_their_own_progress_and_answer() {
    let (mut peer, [first, second]) = twins();
    peer.machine.progress(second.id(), Progress::new(1));
    peer.finish(&second, "second");
    peer.finish(&first, "first");
    peer.assert_silent();
    assert_eq!(text(&only(peer.output_on(LANES[0]))), "first");
    assert_eq!(ids(&peer.output_on(LANES[1])), json!([null, 1]));
}

#[test]
fn a_cancel_from_another_lane_counts_only_if_it_is_unambiguous() {
    let (mut peer, [first, second]) = twins();
    peer.send(cancel(1));
    assert_eq!(peer.cancels(), []);
    peer.send_from(LANES[1], cancel(1));
    assert_eq!(only(peer.cancels()).0, second.id());
    peer.send(cancel(1));
    assert_eq!(only(peer.cancels()).0, first.id());
}

#[test]
fn closing_a_lane_cancels_its_calls_and_drops_its_output_alone() {
    let (mut peer, [first, second]) = twins();
    peer.send_from(LANES[0], ping(2));
    peer.machine.lane_closed(peer.now, LANES[0]);
    assert_eq!(peer.cancels(), [(first.id(), CancelReason::Disconnected)]);
    [first, second].iter().for_each(|call| peer.finish(call, "done"));
    assert_eq!(text(&only(peer.output_on(LANES[1]))), "done");
    assert!(peer.machine.is_idle());
}

#[test]
fn an_identity_belongs_to_the_one_frame_it_came_with() {
    let mut peer = Peer::new();
    peer.send_from(Delivery::default().identity(Identity::new("ada")), work(1));
    assert_eq!(only(peer.calls()).identity().map(Identity::principal), Some("ada"));
    assert_eq!(peer.start(work(2)).identity(), None);
}

#[test]
fn poll_transmit_says_what_kind_of_message_it_wrote() {
    let mut peer = Peer::of(config(Limits::default()), BATCHING);
    let call = peer.start(with_meta(work(0), "progressToken", 1));
    peer.machine.progress(call.id(), Progress::new(1));
    [ping(1), json!(7), json!([ping(2)])].into_iter().for_each(|message| peer.send(message));
    let kinds = std::iter::from_fn(|| peer.machine.poll_transmit(Lane::MAIN, &mut Vec::new()));
    let kinds: Vec<_> = kinds.map(|transmit| transmit.kind).collect();
    use TransmitKind::*;
    assert_eq!(kinds, [Notification, Result, Malformed(-32600), Batch]);
}

#[test]
fn decoded_messages_go_in_and_come_out() {
    let mut peer = Peer::new();
    let request = Message::from(wire::Request::new("a", "ping"));
    peer.machine.receive(peer.now, LANES[0], Frame::from(&request));
    assert_eq!(peer.machine.poll_message(Lane::MAIN), None);
    assert_eq!(peer.machine.poll_message(LANES[0]), Some(Response::result("a", json!({})).into()));
}

#[test]
fn poll_message_turns_a_result_too_deep_to_decode_into_an_error() {
    let mut peer = Peer::new();
    let call = peer.start(modern(work(1)));
    let deep = (0..200).fold(json!(0), |inner, _| Value::Array(vec![inner]));
    peer.machine.respond(peer.now, call.id(), Reply::structured(&deep).unwrap());
    let response = json!(peer.machine.poll_message(Lane::MAIN));
    assert_eq!(response["id"], 1);
    assert_error(&response, -32603, &[]);
}
