//! Modern requests: statuses, JSON or a stream, disconnects and listen streams.

use crate::*;

#[test]
fn a_lone_result_is_json_and_starts_no_session() {
    let world = World::new();
    let stale = post_modern(echo("hi")).set("mcp-session-id", "old").set("last-event-id", "1-1");
    let mut answer = world.send(stale);
    assert_eq!(text(&answer.json(200)), "hi");
    assert_eq!(answer.header("mcp-session-id"), None);
    assert_eq!(world.clock.tasks(), 0);
}

#[test]
fn the_status_waits_for_the_result() {
    let world = World::new();
    let mut answer = world.send(post_modern(sleep(14)));
    world.read_for(13, &mut answer);
    assert!(!answer.has_head());
    world.wait(1);
    assert_eq!(text(&answer.json(200)), "done");
}

#[test]
fn a_notification_commits_to_a_stream_that_the_result_ends() {
    let world = World::new();
    let mut answer = world.send(post_modern(steps(2)));
    assert_eq!(outline(&answer.messages()), json!([0]));
    assert_eq!(answer.header("x-accel-buffering"), Some("no"));
    world.read_for(2, &mut answer);
    assert_eq!(outline(&answer.messages()), json!([0, 1, "done"]));
    assert!(answer.events().iter().all(|event| event.id.is_none()));
    assert!(answer.has_ended());
}

#[test]
fn a_quiet_call_gets_a_comment_at_each_keep_alive() {
    let world = World::with(HttpOptions::new().keep_alive(seconds(4)));
    let mut answer = world.send(post_modern(sleep(10)));
    world.read_for(9, &mut answer);
    assert_eq!(answer.text(), ":\n\n:\n\n");
    world.wait(1);
    assert_eq!(outline(&answer.messages()), json!(["done"]));
}

#[test]
fn line_separators_are_escaped_in_events() {
    let tool = Tool::new(async |cx: Context| {
        cx.sleep(seconds(20)).await.map(|()| "a\u{2028}b\u{2029}c\u{85}d\r\ne")
    });
    let world = World::build(HttpOptions::new(), |server| server.tool("odd", tool));
    let mut answer = world.send(post_modern(call(1, "odd", json!({}))));
    world.read_for(20, &mut answer);
    assert_eq!(text(&only(answer.messages())), "a\u{2028}b\u{2029}c\u{85}d\r\ne");
    assert!(answer.text().is_ascii());
}

#[test]
fn a_disconnect_cancels_the_call_before_or_after_the_status() {
    let world = World::new();
    for request in [sleep(5), steps(5)] {
        let answer = world.send(post_modern(request));
        assert!(world.log().is_empty());
        drop(answer);
        assert_eq!(world.log(), ["cancelled"]);
    }
}

#[test]
fn two_exchanges_with_one_id_each_get_their_own_answer() {
    let world = World::new();
    let mut slow = world.send(post_modern(sleep(5)));
    assert_eq!(text(&world.send(post_modern(echo("quick"))).json(200)), "quick");
    world.send(post_modern(cancel(1))).assert_accepted();
    world.wait(5);
    assert_eq!(text(&slow.json(200)), "done");
}

#[test]
fn an_unknown_method_is_404() {
    for method in ["no/such", "ping", "initialize"] {
        let answer = World::new().send(post_modern(request(7, method, json!({})))).json(404);
        assert_error(&answer, RpcError::METHOD_NOT_FOUND, &[]);
        assert_eq!(answer["id"], 7);
    }
}

#[test]
fn an_unknown_version_is_400_and_lists_the_known_ones() {
    let request = post(with_meta(modern(echo("")), meta::PROTOCOL_VERSION, "2099-01-01"));
    let answer = World::new().send(request.set("mcp-protocol-version", "2099-01-01")).json(400);
    assert_error(&answer, -32022, &[]);
    assert_mentions(&answer["error"]["data"]["supported"], &[MODERN.as_str()]);
}

#[test]
fn missing_meta_is_400() {
    let world = World::new();
    for body in [echo(""), with_meta(echo(""), meta::PROTOCOL_VERSION, MODERN.as_str())] {
        let mut request = post_modern(echo(""));
        *request.0.body_mut() = post(body).0.into_body();
        assert_error(&world.send(request).json(400), RpcError::INVALID_PARAMS, &[]);
    }
}

#[test]
fn a_body_that_is_no_message_is_400() {
    let world = World::new();
    let session = world.session();
    for (body, code) in [
        ("", RpcError::PARSE_ERROR),
        ("{", RpcError::PARSE_ERROR),
        ("7", RpcError::INVALID_REQUEST),
        ("[]", RpcError::INVALID_REQUEST),
        (r#"{"id":1,"method":"ping"}"#, RpcError::INVALID_REQUEST),
    ] {
        for (name, value) in
            [("mcp-protocol-version", MODERN.as_str()), ("mcp-session-id", &session.0)]
        {
            assert_error(&world.send(post(body).set(name, value)).json(400), code, &[]);
        }
    }
    assert!(world.knows(&session));
}

#[test]
fn a_batch_is_400() {
    let request = post(json!([modern(echo(""))])).set("mcp-protocol-version", MODERN.as_str());
    assert_error(&World::new().send(request).json(400), RpcError::INVALID_REQUEST, &[]);
}

#[test]
fn a_notification_is_accepted_at_once_and_its_handler_runs_on() {
    let world = World::new();
    world.send(post_modern(notification("test/poke"))).assert_accepted();
    world.wait(5);
    assert_eq!(world.log(), ["finished"]);
    assert_eq!(world.clock.tasks(), 0);
}

#[test]
fn each_listen_stream_hears_of_changes_and_is_kept_alive() {
    let world = World::new();
    let mut streams = [(); 2].map(|()| world.send(post_modern(listen())));
    world.change_tools();
    for stream in &mut streams {
        world.read_for(700, stream);
        let expected = json!(["notifications/subscriptions/acknowledged", TOOLS_CHANGED]);
        assert_eq!(outline(&stream.messages()), expected);
        assert!(stream.text().ends_with(":\n\n") && !stream.has_ended());
    }
}

#[test]
fn changes_merge_for_a_listener_that_does_not_read() {
    let world = World::new();
    let mut stream = world.send(post_modern(listen()));
    (0..100).for_each(|_| world.change_tools());
    assert_eq!(stream.messages().len(), 2);
}

#[test]
fn a_server_with_only_modern_revisions_knows_no_sessions() {
    let world = World::build(HttpOptions::new(), |server| server.revisions([MODERN]));
    let mut answer = world.send(post(initialize(LEGACY)));
    assert_eq!(answer.header("mcp-session-id"), None);
    assert_mentions(answer.text(), &["error", MODERN.as_str()]);
    assert_eq!(world.status(Session("old".into()).get()), 405);
    assert_eq!(world.status(Session("old".into()).delete()), 405);
}

#[test]
fn a_server_with_only_legacy_revisions_lets_a_modern_client_fall_back() {
    let world = World::build(HttpOptions::new(), |server| server.revisions([LEGACY]));
    let answer = world.send(post_modern(echo(""))).json(400);
    assert_error(&answer, RpcError::INVALID_REQUEST, &[LEGACY.as_str()]);
}

#[test]
fn a_revision_that_is_turned_off_is_refused_with_those_that_are_on() {
    let world = World::build(HttpOptions::new(), |server| server.revisions([MODERN]));
    for message in [echo("a"), notification("notifications/initialized")] {
        let refusal =
            world.send(post(message).set("mcp-protocol-version", LEGACY.as_str())).json(400);
        assert_eq!(refusal["error"]["code"], -32022);
        assert_eq!(refusal["error"]["data"]["supported"], json!([MODERN.as_str()]));
    }
}
