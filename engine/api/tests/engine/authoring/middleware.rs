//! Code around every call.

use super::*;

/// Adds a middleware that records what goes in and what comes out.
fn watched(builder: ServerBuilder, log: &Log, name: &'static str) -> ServerBuilder {
    let log = log.clone();
    builder.middleware(move |cx: Context, next: Next| async move {
        log.push(format_args!("{name}: {} {}", cx.request().method(), next.arguments()));
        let outcome = next.run().await;
        log.push(format_args!("{name}: {}", outcome.as_ref().is_ok_and(|it| !it.is_error())));
        outcome
    })
}

#[test]
fn the_first_middleware_is_the_outermost() {
    let log = Log::default();
    for tool in [Tool::new(|| "done"), Tool::new(async || "done")] {
        let server = watched(watched(builder(tool), &log, "a"), &log, "b").build().unwrap();
        assert_eq!(text(&run(&server)), "done");
        assert_eq!(log.take(), ["a: tools/call {}", "b: tools/call {}", "b: true", "a: true"]);
    }
}

#[test]
fn it_wraps_every_kind_of_handler_and_not_what_needs_none() {
    let log = Log::default();
    let server = empty().prompt("p", Prompt::new(|| "")).method("x/own", || ());
    let server = watched(server, &log, "a").build().unwrap();
    for request in [get_prompt("p", json!({})), list("prompts"), request(1, "x/own", json!({}))] {
        respond(&server, MODERN, request);
    }
    assert_eq!(log.take(), ["a: prompts/get {}", "a: true", "a: x/own {}", "a: true"]);
}

#[test]
fn it_runs_after_authorization_and_before_validation() {
    let log = Log::default();
    let server = builder(Tool::new(|_: Count| ()).scopes(["read"])).auth(Trusting);
    let server = watched(server, &log, "a").build().unwrap();
    assert_error(&ask_as(&server, "ada", call_t(1)), -32600, &["read"]);
    assert_tool_error(&ask_as(&server, "ada+read", call_t(1)), &["Invalid arguments"]);
    assert_eq!(log.take(), ["a: tools/call {}", "a: false"]);
}

#[test]
fn it_can_answer_in_place_of_the_handler() {
    let instead = |outcome: Result<Reply, HandlerError>| {
        let server = builder(Tool::new(|| "handler")).middleware(|_, _| async { outcome });
        run(&server.build().unwrap())
    };
    assert_eq!(text(&instead(Ok(Reply::text("cached")))), "cached");
    assert_tool_error(&instead(Err(HandlerError::message("Slow down"))), &["Slow down"]);
    assert_error(&instead(Err(RpcError::new(429, "Slow down").into())), 429, &["Slow down"]);
    assert_error(&instead(Ok(wire::Object::new().into())), -32603, &["another method"]);
}

#[test]
fn a_panic_inside_comes_back_as_an_error() {
    async fn broken() {
        panic!("hunter2");
    }
    let (log, blocking) = (Log::default(), Tool::new(|| -> String { panic!("hunter2") }));
    for inner in [builder(blocking.clone()), builder(blocking.inline()), builder(Tool::new(broken))]
    {
        assert_unexpected(&run(&log.hook(watched(inner, &log, "a"))));
        assert_eq!(log.take(), ["a: tools/call {}", "a: false", "panicked: hunter2"]);
    }
}

#[test]
fn its_own_panic_fails_only_that_call() {
    let server = builder(Tool::new(|| ())).middleware(async |_, _| panic!("hunter2"));
    let mut client = Client::of(&server.build().unwrap(), LEGACY);
    assert_unexpected(&client.exchange(call(1, "t", json!({}))).1);
    assert_eq!(client.exchange(ping(2)).1["result"], json!({}));
}

#[test]
fn a_cancel_reaches_the_handler_through_it() {
    let log = Log::default();
    let mut client =
        Client::of(&watched(builder(log.waiter()), &log, "a").build().unwrap(), LEGACY);
    client.send(call_t(1));
    client.send(cancel(1));
    assert_eq!(log.take(), ["a: tools/call {}", "cancelled", "a: false"]);
    assert_eq!(client.connection.output(), [""; 0]);
}
