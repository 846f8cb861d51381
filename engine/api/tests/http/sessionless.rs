//! Legacy clients of a server that keeps no sessions.

use crate::*;

fn world() -> World {
    World::with(HttpOptions::new().sessionless())
}

#[test]
fn initialize_gives_no_session_and_any_replica_takes_the_next_request() {
    let mut answer = world().send(post(initialize(LEGACY)));
    assert_eq!(answer.json(200)["result"]["protocolVersion"], LEGACY.as_str());
    assert_eq!(answer.header("mcp-session-id"), None);
    world().send(post(notification("notifications/initialized"))).assert_accepted();
    assert_eq!(text(&world().send(post(echo("hi"))).json(200)), "hi");
}

#[test]
fn the_header_names_the_revision() {
    let tool = Tool::new(async |cx: Context| cx.request().revision().to_string());
    let world = World::build(HttpOptions::new().sessionless(), |it| it.tool("which", tool));
    let which = || post(call(1, "which", json!({})));
    assert_eq!(text(&world.send(which()).json(200)), "2025-03-26");
    let named = which().set("mcp-protocol-version", LEGACY.as_str());
    assert_eq!(text(&world.send(named).json(200)), LEGACY.as_str());
    assert_eq!(world.status(which().set("mcp-protocol-version", "1999-01-01")), 400);
}

#[test]
fn get_and_delete_are_not_allowed() {
    let session = Session("old".into());
    assert_eq!([session.get(), session.delete()].map(|it| world().status(it)), [405; 2]);
}

#[test]
fn a_stream_has_no_ids_to_resume_from() {
    let world = world();
    let mut answer = world.send(post(steps(1)));
    world.read_for(1, &mut answer);
    assert_eq!(outline(&answer.messages()), json!([0, "done"]));
    assert!(answer.events().iter().all(|event| event.id.is_none()));
}

#[test]
fn a_disconnect_spares_the_call_before_or_after_the_status() {
    let world = world();
    for request in [sleep(5), steps(5)] {
        drop(world.send(post(request)));
        world.wait(5);
        assert_eq!(world.log(), ["finished"]);
        assert_eq!(world.clock.tasks(), 0);
    }
}

#[test]
fn a_batch_is_answered_as_one() {
    let answer = world().send(post(json!([ping(1), ping(2)]))).json(200);
    assert_eq!(ids(answer.as_array().unwrap()), json!([1, 2]));
}

#[test]
fn a_batch_cannot_carry_a_modern_request_past_the_check_of_its_headers() {
    let mut answer = world().send(post(json!([modern(sleep(0))])));
    assert_mentions(answer.text(), &["error"]);
    assert!(!answer.text().contains("done"));
}
