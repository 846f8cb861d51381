//! Legacy sessions: their calls, their standing stream and their end.

use crate::*;

#[test]
fn each_initialize_starts_a_session_of_its_own() {
    let world = World::new();
    let (first, second) = (world.session(), world.session());
    assert_ne!(first.0, second.0);
    assert_eq!(text(&world.send(first.post(echo("hi"))).json(200)), "hi");
    assert_ne!(world.open(first.post(initialize(LEGACY))).0, first.0);
}

#[test]
fn a_failed_initialize_starts_none() {
    let world = World::new();
    let mut answer = world.send(post(request(1, "initialize", json!({}))));
    assert_eq!(answer.header("mcp-session-id"), None);
    assert_mentions(answer.text(), &["-32602"]);
    assert_eq!(world.clock.tasks(), 0);
}

#[test]
fn no_session_is_400_and_an_unknown_one_404() {
    let world = World::new();
    world.send(post(ping(1))).assert_refused(400, &["Mcp-Session-Id"]);
    assert_eq!(world.status(bare("GET").set("mcp-protocol-version", LEGACY.as_str())), 400);
    for unknown in [Session("nonsense".into()), Session("f".repeat(32))] {
        for request in [unknown.post(ping(1)), unknown.get(), unknown.delete()] {
            world.send(request).assert_refused(404, &["initialize"]);
        }
    }
}

#[test]
fn errors_travel_under_200_since_404_means_a_lost_session() {
    let world = World::new();
    let answer = world.send(world.session().post(request(1, "no/such", json!({})))).json(200);
    assert_error(&answer, RpcError::METHOD_NOT_FOUND, &[]);
}

#[test]
fn an_unsupported_version_header_is_400() {
    let world = World::new();
    let session = world.session();
    let requests =
        [session.post(ping(1)), session.post(cancel(1)), session.get(), session.delete()];
    for request in requests {
        assert_eq!(world.status(request.set("mcp-protocol-version", "1999-01-01")), 400);
    }
    assert_eq!(world.status(session.post(ping(1)).set("mcp-protocol-version", "2025-06-18")), 200);
}

#[test]
fn a_call_that_takes_time_is_a_stream_that_opens_with_a_priming_event() {
    let world = World::new();
    let mut answer = world.send(world.session().post(sleep(20)));
    assert_eq!(only(answer.events()).data, Value::Null);
    assert_mentions(answer.text(), &["id: ", "retry: "]);
    world.read_for(20, &mut answer);
    assert_mentions(answer.text(), &["\n:\n\n"]);
    assert_eq!(outline(&answer.messages()), json!(["done"]));
    assert!(answer.has_ended());
}

#[test]
fn older_revisions_get_no_priming_event() {
    let world = World::new();
    let mut answer = world.send(world.session_of(BATCHING).post(sleep(1)));
    world.wait(1);
    assert_eq!(text(&only(answer.events()).data), "done");
}

#[test]
fn a_batch_is_answered_as_one() {
    let world = World::new();
    let session = world.session_of(BATCHING);
    let answer = world.send(session.post(json!([ping(1), ping(2)]))).json(200);
    assert_eq!(ids(answer.as_array().unwrap()), json!([1, 2]));
    let mut answer = world.send(session.post(json!([sleep(1), ping(2)])));
    world.wait(1);
    assert_eq!(only(answer.messages()).as_array().unwrap().len(), 2);
    assert_eq!(world.status(world.session().post(json!([ping(1)]))), 400);
}

#[test]
fn a_batch_of_notifications_is_accepted_at_once() {
    let batch = || json!([notification("test/poke"), cancel(9)]);
    let world = World::new();
    world.send(world.session_of(BATCHING).post(batch())).assert_accepted();
    let world = World::with(HttpOptions::new().sessionless());
    world.send(post(batch())).assert_accepted();
    world.wait(5);
    assert_eq!(world.log(), ["finished"]);
}

#[test]
fn two_exchanges_with_one_id_each_get_their_own_answer() {
    let world = World::new();
    let session = world.session();
    let mut slow = world.send(session.post(sleep(5)));
    assert_eq!(text(&world.send(session.post(echo("quick"))).json(200)), "quick");
    world.wait(5);
    assert_eq!(outline(&slow.messages()), json!(["done"]));
}

#[test]
fn a_disconnect_spares_the_call() {
    let world = World::new();
    drop(world.send(world.session().post(sleep(5))));
    world.wait(5);
    assert_eq!(world.log(), ["finished"]);
}

#[test]
fn a_cancellation_stops_only_its_own_sessions_call_and_ends_the_stream() {
    let world = World::new();
    let (session, other) = (world.session(), world.session());
    let mut answer = world.send(session.post(sleep(5)));
    world.send(other.post(cancel(1))).assert_accepted();
    assert!(world.log().is_empty() && !answer.has_ended());
    world.send(session.post(cancel(1))).assert_accepted();
    assert_eq!(world.log(), ["cancelled"]);
    assert!(answer.messages().is_empty() && answer.has_ended());
}

#[test]
fn changes_go_to_the_standing_stream_alone() {
    let world = World::new();
    let session = world.session();
    let (mut standing, mut answer) =
        (world.send(session.get()), world.send(session.post(steps(1))));
    world.change_tools();
    world.wait(1);
    assert_eq!(outline(&standing.messages()), json!([TOOLS_CHANGED]));
    assert_eq!(outline(&answer.messages()), json!([0, "done"]));
}

#[test]
fn a_change_waits_for_a_standing_stream() {
    let world = World::new();
    let session = world.session();
    (0..3).for_each(|_| world.change_tools());
    assert_eq!(outline(&world.send(session.get()).messages()), json!([TOOLS_CHANGED]));
}

#[test]
fn a_second_standing_stream_takes_the_place_of_the_first() {
    let world = World::new();
    let session = world.session();
    let (mut first, mut second) = (world.send(session.get()), world.send(session.get()));
    world.change_tools();
    assert!(first.messages().is_empty() && first.has_ended());
    drop(first);
    world.change_tools();
    assert_eq!(second.messages().len(), 2);
}

#[test]
fn delete_cancels_the_calls_and_ends_the_streams() {
    let world = World::new();
    let session = world.session();
    let (mut standing, mut answer) =
        (world.send(session.get()), world.send(session.post(sleep(9))));
    assert_eq!(world.status(session.delete()), 200);
    assert_eq!(world.log(), ["cancelled"]);
    assert!(standing.has_ended() && answer.has_ended());
    assert_error(&only(answer.messages()), -32603, &["session has ended"]);
    assert!(!world.knows(&session));
    assert_eq!(world.clock.tasks(), 0);
}

#[test]
fn a_session_expires_once_it_has_been_idle_for_long() {
    let world = World::with(HttpOptions::new().session_idle(seconds(10)));
    let session = world.session();
    for _ in 0..3 {
        world.wait(9);
        assert!(world.knows(&session));
    }
    world.wait(10);
    assert_eq!(world.clock.tasks(), 0);
    assert!(!world.knows(&session));
}

#[test]
fn a_busy_session_expires_only_after_its_work() {
    let world = World::with(HttpOptions::new().session_idle(seconds(3)));
    let sessions = [(); 3].map(|()| world.session());
    drop(world.send(sessions[0].post(sleep(5))));
    world.send(sessions[1].post(notification("test/poke"))).assert_accepted();
    let standing = world.send(sessions[2].get());
    world.wait(5);
    drop(standing);
    world.wait(2);
    assert_eq!(world.clock.tasks(), 3);
    world.wait(1);
    assert_eq!(world.clock.tasks(), 0);
}

#[test]
fn sessions_end_with_their_service() {
    let world = World::new();
    let mut standing = world.send(world.session().get());
    drop(world.service);
    assert!(standing.has_ended());
    assert_eq!(world.clock.tasks(), 0);
}
