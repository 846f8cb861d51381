//! One message, with no transport.

use super::*;

#[test]
fn handle_works_from_async_and_from_synchronous_code() {
    let server = serve(Tool::new(|| "done"));
    let pending = server.handle(message(call_t(1)), HandleOptions::new());
    let awaited = Task::start(Deferred::new(async { pending.await.unwrap() })).join();
    let waited = ask(&server, call_t(1), HandleOptions::new());
    assert_eq!(text(&waited), "done");
    assert_eq!(json!(awaited.map(Message::from)), waited);
}

#[test]
fn a_handler_can_have_its_own_server_handle_a_message() {
    let outer = Tool::new(|cx: Context| text(&run(cx.server())).to_owned());
    let server = builder(Tool::new(|| "inner")).tool("outer", outer).build().unwrap();
    assert_eq!(text(&ask(&server, call(1, "outer", json!({})), HandleOptions::new())), "inner");
}

#[test]
fn a_notification_or_a_response_gets_nothing() {
    for message in [cancel(1), json!({"jsonrpc": "2.0", "id": 1, "result": {}})] {
        assert_eq!(ask(&serve(Tool::new(|| ())), message, HandleOptions::new()), Value::Null);
    }
}

#[test]
fn the_revision_comes_from_the_request_then_the_option_then_the_default() {
    let server = serve(Tool::new(|cx: Context| cx.request().revision().as_str()));
    let named = || HandleOptions::new().protocol_version("2025-06-18");
    ask(&server, initialize(LEGACY), HandleOptions::new());
    assert_eq!(text(&ask(&server, call_t(1), named())), "2026-07-28");
    assert_eq!(text(&ask(&server, call(1, "t", json!({})), named())), "2025-06-18");
    assert_eq!(text(&ask(&server, call(1, "t", json!({})), HandleOptions::new())), "2025-03-26");
}

#[test]
fn progress_does_not_pass_for_the_response() {
    let server = serve(Tool::new(|cx: Context| cx.progress(Progress::new(1))));
    let response = ask(&server, with_meta(call_t(1), "progressToken", 1), HandleOptions::new());
    assert_eq!(response["result"]["content"], json!([]));
}

#[test]
fn a_cancelled_request_has_no_response_and_does_not_start_again() {
    let (log, cancellation) = (Log::default(), Cancellation::new());
    let server = log.hook(builder(log.waiter()));
    let options = || HandleOptions::new().cancellation(cancellation.clone());
    let task = Task::start(server.handle(message(call_t(1)), options()));
    cancellation.cancel();
    assert_eq!(task.join().unwrap(), None);
    assert_eq!(ask(&server, call_t(1), options()), Value::Null);
    assert_eq!(log.take(), ["cancelled"]);
}

#[test]
fn a_cancel_that_comes_while_the_handler_runs_stops_the_response_and_the_hook() {
    let (log, cancellation) = (Log::default(), Cancellation::new());
    let seen = cancellation.clone();
    let tool = Tool::new(|| async move {
        seen.cancel();
        Ok(seen.check()?)
    });
    let options = HandleOptions::new().cancellation(cancellation);
    assert_eq!(ask(&log.hook(builder(tool)), call_t(1), options), Value::Null);
    assert_eq!(log.take(), [""; 0]);
}

#[test]
fn dropping_the_future_cancels_the_request() {
    let log = Log::default();
    drop(Task::start(serve(log.waiter()).handle(message(call_t(1)), HandleOptions::new())));
    assert_eq!(log.take(), ["cancelled"]);
}

#[test]
fn limits_hold_without_a_transport() {
    let server = builder(Tool::new(|| ())).limits(Limits::default().message_depth(3)).build();
    assert_error(
        &run_under(LEGACY, &server.unwrap(), json!({"a": []})),
        -32600,
        &["message_depth"],
    );
}
