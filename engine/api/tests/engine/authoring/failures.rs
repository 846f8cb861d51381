//! What the client and the error hook learn of each kind of failure.

use super::*;

fn fail() -> Result<(), HandlerError> {
    Err("the password is hunter2".into())
}

fn explode() {
    panic!("the password is {}", "hunter2".to_owned());
}

/// The response, which the hook must not have heard of.
fn expected(tool: Tool, request: Value) -> Value {
    let log = Log::default();
    let response = ask(&log.hook(builder(tool)), request, HandleOptions::new());
    assert_eq!(log.take(), [""; 0]);
    response
}

#[test]
fn an_unknown_tool_is_a_protocol_error() {
    assert_error(&expected(Tool::new(fail), call(1, "nope", json!({}))), -32602, &["nope"]);
}

#[test]
fn bad_input_is_a_tool_error_that_names_the_field() {
    let response = expected(Tool::new(|_: Count| fail()), call(1, "t", json!({"n": true})));
    assert_tool_error(&response, &["`n`"]);
}

#[test]
fn a_deliberate_tool_error_is_shown_as_written() {
    let tool = Tool::new(|| Err::<(), _>(HandlerError::message("No such city")));
    let result = json!({"content": [content::text("No such city")], "isError": true});
    assert_eq!(expected(tool, call(1, "t", json!({})))["result"], result);
}

#[test]
fn a_deliberate_protocol_error_survives_the_question_mark() {
    let capabilities = wire::ClientCapabilities::new().sampling(wire::SamplingCapability::new());
    for error in
        [RpcError::new(7, "Seven").data([1]), RpcError::missing_client_capability(capabilities)]
    {
        let sent = json!(error);
        let boxed = move || -> Result<(), mcp_engine::BoxError> { Ok(Err(error.clone())?) };
        assert_eq!(expected(Tool::new(move || Ok(boxed()?)), call_t(1))["error"], sent);
    }
}

#[test]
fn a_protocol_error_that_is_only_a_source_is_not_sent() {
    #[derive(Debug, thiserror::Error)]
    #[error("upstream")]
    struct Upstream(#[source] RpcError);
    assert_unexpected(&run(&serve(Tool::new(|| {
        Err::<(), _>(Upstream(RpcError::new(7, "")).into())
    }))));
}

#[test]
fn anything_else_is_one_fixed_error_and_only_the_hook_learns_the_cause() {
    #[derive(JsonSchema)]
    struct Unwritable {}
    impl Serialize for Unwritable {
        fn serialize<S: serde::Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            Err(serde::ser::Error::custom("hunter2"))
        }
    }
    for tool in [
        Tool::new(fail),
        Tool::new(|| async { fail() }),
        Tool::new(explode),
        Tool::new(explode).inline(),
        Tool::new(|| async { explode() }),
        Tool::new(|| {
            explode();
            async {}
        }),
        Tool::new(|| Json(Unwritable {})),
    ] {
        let log = Log::default();
        let server = log.hook(builder(tool));
        for _ in 0..2 {
            assert_unexpected(&run(&server));
            assert_mentions(only(log.take()), &["hunter2"]);
        }
    }
}

#[test]
fn blocking_the_connection_is_a_failure_and_not_a_deadlock() {
    let log = Log::default();
    let tool = Tool::new(|cx: Context| cx.cancellation().cancelled().wait()).inline();
    assert_unexpected(&run(&log.hook(builder(tool))));
    assert_mentions(only(log.take()), &["`.await`"]);
}

#[test]
fn the_hook_gets_the_original_error_and_the_request_without_its_arguments() {
    let (sender, seen) = mpsc::channel();
    let server = builder(Tool::new(|_: Value| Ok("x".parse::<u8>()?.to_string())))
        .on_error(move |error, details| {
            let original = error.is::<std::num::ParseIntError>();
            sender.send((original, details.request.clone(), format!("{details:?}"))).unwrap();
        })
        .build();
    run_under(MODERN, &server.unwrap(), json!({"password": "hunter2"}));
    let (original, request, logged) = seen.try_recv().unwrap();
    assert!(original);
    assert_eq!((request.name(), request.id().as_u64()), (Some("t"), Some(1)));
    assert!(!logged.contains("hunter2"), "{logged}");
}

#[test]
fn the_hook_is_not_called_after_a_cancel() {
    let log = Log::default();
    let mut client = Connection::to(&log.hook(builder(log.waiter())));
    client.send(call_t(1));
    client.send(cancel(1));
    assert_eq!(log.take(), ["cancelled"]);
    assert_eq!(client.output(), [""; 0]);
}

#[test]
fn a_hook_that_panics_disturbs_neither_the_response_nor_the_connection() {
    let builder = builder(Tool::new(fail).inline()).on_diagnostic(|_| explode());
    let mut client = Connection::to(&builder.on_error(|_, _| explode()).build().unwrap());
    for _ in 0..2 {
        client.send(call_t(1));
        assert_tool_error(&only(client.output()), &[UNEXPECTED]);
        client.send("?");
        assert_error(&only(client.output()), -32700, &[]);
    }
}

#[test]
fn a_panic_while_a_cancelled_handler_is_dropped_is_contained() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            explode();
        }
    }
    let mut client = Connection::to(&serve(Tool::new(|| async {
        let _bomb = Bomb;
        std::future::pending::<()>().await;
    })));
    [call_t(1), cancel(1), ping(2)].into_iter().for_each(|message| client.send(message));
    assert_eq!(ids(&client.output()), json!([2]));
}

#[test]
fn a_panic_while_an_error_is_dropped_is_contained() {
    #[derive(Debug, thiserror::Error)]
    #[error("bomb")]
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            explode();
        }
    }
    assert_unexpected(&run(&serve(Tool::new(|| Err::<(), _>(Bomb.into())))));
}
