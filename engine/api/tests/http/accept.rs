//! Legacy hosts whose `Accept` names only one type.

use crate::*;

const JSON: &str = "application/json";
const EVENTS: &str = "text/event-stream";

#[test]
fn a_host_that_takes_only_events_gets_each_result_as_one() {
    let world = World::new();
    let mut opened = world.send(post(initialize(LEGACY)).set("accept", EVENTS));
    assert!(only(opened.messages())["result"].is_object());
    let session = Session(opened.header("mcp-session-id").unwrap().into());
    let mut answer = world.send(session.post(echo("hi")).set("accept", EVENTS));
    assert_eq!(outline(&answer.messages()), json!(["hi"]));
    assert!(answer.has_ended());
}

#[test]
fn a_host_that_takes_only_json_gets_the_result_of_a_long_and_talkative_call() {
    let (with_sessions, sessionless) =
        (World::new(), World::with(HttpOptions::new().sessionless()));
    let in_session = with_sessions.session().post(steps(40));
    for (world, request) in [(with_sessions, in_session), (sessionless, post(steps(40)))] {
        let mut answer = world.send(request.set("accept", JSON));
        world.read_for(39, &mut answer);
        assert!(!answer.has_head());
        world.read_for(2, &mut answer);
        assert_eq!(text(&answer.json(200)), "done");
    }
}

#[cfg(feature = "questions")]
#[test]
fn its_questions_go_on_the_sessions_stream_or_fail_at_once() {
    let home = Tool::new(async |cx: Context| {
        Ok::<_, HandlerError>(cx.roots("where").await?.remove(0).uri)
    });
    let world = World::build(HttpOptions::new(), |server| server.tool("home", home));
    let session = world.session();
    let ask = || world.send(session.post(call(1, "home", json!({}))).set("accept", JSON));
    assert_mentions(ask().json(200), &["Accept"]);

    let (mut stream, mut answer) = (world.send(session.get()), ask());
    let roots = json!({"roots": [{"uri": "file:///ada"}]});
    let reply = json!({"jsonrpc": "2.0", "id": only(stream.messages())["id"], "result": roots});
    world.send(session.post(reply)).assert_accepted();
    assert_eq!(text(&answer.json(200)), "file:///ada");
}

#[test]
fn an_empty_list_will_do_for_an_empty_object() {
    let (world, mut hello) = (World::new(), initialize(LEGACY));
    hello["params"]["capabilities"] = json!({"roots": [], "experimental": []});
    let session = world.open(post(hello));
    let send = |method, params| world.send(session.post(request(1, method, params))).response();
    assert!(send("tools/list", json!([]))["result"]["tools"].is_array());
    let bare = send("tools/call", json!({"name": "work", "arguments": [], "_meta": []}));
    assert_eq!(text(&bare), "done");
    let inside = send("tools/call", json!({"name": "echo", "arguments": {"text": []}}));
    assert_eq!(text(&inside), "[]");
}
