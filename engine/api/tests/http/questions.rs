//! A tool that asks the user, in each kind of exchange.

use crate::*;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Who {
    name: String,
}

fn world(options: HttpOptions) -> World {
    let greet = Tool::new(async |cx: Context| {
        Ok(cx.elicit::<Who>("who", "Who?").await?.accepted().map_or("nobody".into(), |it| it.name))
    });
    World::build(options, |server| server.tool("greet", greet))
}

fn session(world: &World) -> Session {
    let mut request = initialize(LEGACY);
    request["params"]["capabilities"] = json!({"elicitation": {}});
    let session = world.open(post(request));
    world.send(session.post(notification("notifications/initialized"))).assert_accepted();
    session
}

fn greet() -> Value {
    call(1, "greet", json!({}))
}

fn reply(question: &Value, name: &str) -> Value {
    assert_eq!(question["method"], "elicitation/create");
    let result = json!({"action": "accept", "content": {"name": name}});
    json!({"jsonrpc": "2.0", "id": question["id"], "result": result})
}

#[test]
fn a_question_goes_on_its_calls_stream_and_only_its_session_can_answer() {
    let world = world(HttpOptions::new().requests(1));
    let (session, other) = (session(&world), session(&world));
    let mut answer = world.send(session.post(greet()));
    let question = only(answer.messages());
    world.send(other.post(reply(&question, "Eve"))).assert_accepted();
    world.send(session.post(reply(&question, "Ada"))).assert_accepted();
    assert_eq!(outline(&answer.messages()), json!(["elicitation/create", "Ada"]));
    assert!(answer.has_ended());
}

#[test]
fn a_question_survives_a_disconnect() {
    let world = world(HttpOptions::new());
    let session = session(&world);
    let start = world.send(session.post(greet())).events().remove(0).id.unwrap();
    let mut answer = world.send(session.resume(&start));
    world.send(session.post(reply(&only(answer.messages()), "Ada"))).assert_accepted();
    assert_eq!(text(&answer.messages()[1]), "Ada");
}

#[test]
fn cancelling_a_call_withdraws_its_question() {
    let world = world(HttpOptions::new());
    let session = session(&world);
    let (mut standing, mut answer) = (world.send(session.get()), world.send(session.post(greet())));
    let question = only(answer.messages());
    world.send(session.post(cancel(1))).assert_accepted();
    let withdrawal = only([&answer.messages()[1..], &standing.messages()].concat());
    assert_eq!(withdrawal["method"], "notifications/cancelled");
    assert_eq!(withdrawal["params"]["requestId"], question["id"]);
    assert!(answer.has_ended());
}

#[test]
fn a_capability_that_a_modern_handler_misses_is_400() {
    let answer = world(HttpOptions::new()).send(post_modern(greet())).json(400);
    assert_error(&answer, -32021, &[]);
}

#[test]
fn without_a_session_a_legacy_question_fails_at_once() {
    let answer = world(HttpOptions::new().sessionless()).send(post(greet())).json(200);
    assert_mentions(answer, &["elicitation"]);
}
