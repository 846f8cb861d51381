//! Handlers that fail with an error type of their own, or a `String`.

use mcp_engine::{BoxError, runtime::Cancelled};

use super::*;

#[derive(Debug, thiserror::Error)]
pub enum ShopError {
    #[error("We are out of tea")]
    SoldOut,
    #[error("the stock cannot be read")]
    Stock(#[from] std::io::Error),
    #[error(transparent)]
    Transparent(#[from] HandlerError),
    #[error("while ordering")]
    Ordering(#[source] HandlerError),
    #[error("the supplier refused")]
    Upstream(#[from] RpcError),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

impl Disclose for ShopError {
    fn disclose(&self) -> Option<HandlerError> {
        let is_shown = matches!(self, Self::SoldOut | Self::Ordering(_));
        is_shown.then(|| HandlerError::message(self.to_string()))
    }
}

fn sold_out<T>() -> Result<T, ShopError> {
    Err(ShopError::SoldOut)
}

fn broken<T>() -> Result<T, ShopError> {
    Err(std::io::Error::other("hunter2"))?
}

/// The response to a call of `tool`, and what the hook heard.
pub fn outcome(tool: Tool) -> (Value, Vec<String>) {
    let log = Log::default();
    (run(&log.hook(builder(tool))), log.take())
}

/// Checks that each deliberate error comes out of the tool that `wrap` makes as it would on its own.
#[track_caller]
pub fn assert_deliberate_errors_survive(wrap: impl Fn(HandlerError) -> Tool) {
    for error in [
        HandlerError::message("No such city"),
        ErrorResult::new("Too far").structured(json!({"km": 9})).into(),
        RpcError::new(7, "Seven").data([1]).into(),
        HandlerError::insufficient_scope(["write"]),
    ] {
        let wrapped = outcome(wrap(error.clone()));
        assert_eq!(wrapped, outcome(Tool::new(move || Err::<(), _>(error.clone()))));
        assert_eq!(wrapped.1, [""; 0]);
    }
}

/// What the hook hears when a call of `tool` is cancelled.
pub fn heard_after_cancel(tool: Tool) -> Vec<String> {
    let log = Log::default();
    let mut client = Connection::to(&log.hook(builder(tool)));
    client.send(call_t(1));
    client.send(cancel(1));
    assert_eq!(client.output(), [""; 0]);
    log.take()
}

/// Checks that `tool`, which returns how many roots there are, gets its answer in a second round.
#[cfg(feature = "questions")]
#[track_caller]
pub fn assert_question_survives(tool: Tool) {
    let log = Log::default();
    let server = log.hook(builder(tool));
    let mut request = with_meta(call_t(1), wire::meta::CLIENT_CAPABILITIES, json!({"roots": {}}));
    let first = ask(&server, request.clone(), HandleOptions::new());
    assert_eq!(keys(&first["result"]["inputRequests"]), ["where"]);
    request["params"]["requestState"] = first["result"]["requestState"].clone();
    request["params"]["inputResponses"] = json!({"where": {"roots": []}});
    assert_eq!(text(&ask(&server, request, HandleOptions::new())), "0");
    assert_error(&ask(&server, call_t(1), HandleOptions::new()), -32021, &[]);
    assert_eq!(log.take(), [""; 0]);
}

#[test]
fn a_disclosed_variant_and_a_string_are_shown_and_not_reported() {
    for tool in [
        Tool::new(fallible(sold_out::<()>)),
        Tool::new(fallible(async || sold_out::<()>())),
        Tool::new(|| sold_out::<()>().map_err(Disclose::into_handler_error)),
        Tool::new(fallible(|| Err::<(), _>("We are out of tea"))),
        Tool::new(fallible(async || Err::<(), _>("We are out of tea".to_owned()))),
    ] {
        let (response, heard) = outcome(tool);
        assert_tool_error(&response, &["We are out of tea"]);
        assert_eq!(heard, [""; 0]);
    }
}

#[test]
fn another_variant_is_hidden_and_the_hook_gets_it_with_its_cause() {
    let (sender, seen) = mpsc::channel();
    let server = builder(Tool::new(fallible(broken::<()>))).on_error(move |error, _| {
        sender.send((error.is::<ShopError>(), error.source().unwrap().to_string())).unwrap();
    });
    assert_unexpected(&run(&server.build().unwrap()));
    assert_eq!(seen.try_recv().unwrap(), (true, "hunter2".to_owned()));
}

#[test]
fn what_nobody_disclosed_stays_hidden() {
    for tool in [
        Tool::new(|| Ok(sold_out::<()>()?)),
        Tool::new(fallible(|| Err::<(), _>(ShopError::from(RpcError::new(7, "Seven"))))),
        Tool::new(fallible(|| Err::<(), _>(ShopError::Transparent("hunter2".into())))),
        Tool::new(fallible(|| Err::<(), _>(BoxError::from("hunter2")))),
        Tool::new(fallible(|| Err::<(), _>(std::io::Error::other("hunter2")))),
    ] {
        let (response, heard) = outcome(tool);
        assert_unexpected(&response);
        assert_eq!(heard.len(), 1);
    }
}

#[test]
fn a_success_keeps_its_output_schema() {
    let server = serve(Tool::new(fallible(|count: Count| Ok::<_, ShopError>(Json(count)))));
    assert_eq!(json!(server.tools()[0].output_schema)["required"], json!(["n"]));
    assert_eq!(run_under(MODERN, &server, json!({"n": 1}))["result"]["structuredContent"]["n"], 1);
}

#[test]
fn a_deliberate_error_survives_in_a_variant_and_in_a_box() {
    for variant in [ShopError::Transparent, ShopError::Ordering] {
        assert_deliberate_errors_survive(|error| {
            Tool::new(fallible(move || Err::<(), _>(variant(error.clone()))))
        });
        assert_deliberate_errors_survive(|error| {
            Tool::new(move || Err::<(), _>(variant(error.clone()).into()))
        });
    }
    assert_deliberate_errors_survive(|error| {
        Tool::new(fallible(move || Err::<(), BoxError>(error.clone().into_error().into())))
    });
}

#[cfg(feature = "questions")]
#[test]
fn a_pending_question_survives_in_a_variant() {
    fn count_roots(cx: Context) -> Result<String, ShopError> {
        Ok(cx.roots("where").wait()?.len().to_string())
    }
    assert_question_survives(Tool::new(fallible(count_roots)));
}

#[test]
fn a_cancel_in_a_variant_is_not_reported_and_a_failure_after_it_is() {
    async fn sleep(cx: Context) -> Result<(), ShopError> {
        Ok(cx.sleep(Duration::from_secs(9)).await?)
    }
    async fn check(cx: Context) -> Result<(), ShopError> {
        cx.cancellation().cancelled().await;
        Ok(cx.cancellation().check()?)
    }
    async fn fail(cx: Context) -> Result<(), ShopError> {
        cx.cancellation().cancelled().await;
        broken()
    }
    assert_eq!(heard_after_cancel(Tool::new(fallible(sleep))), [""; 0]);
    assert_eq!(heard_after_cancel(Tool::new(fallible(check))), [""; 0]);
    assert_eq!(heard_after_cancel(Tool::new(fallible(fail))), ["the stock cannot be read"]);
}

#[test]
fn an_error_that_is_its_own_source_is_still_answered() {
    #[derive(Debug, thiserror::Error)]
    #[error("round")]
    struct Round(#[source] Endless);
    #[derive(Debug)]
    struct Endless;
    impl std::fmt::Display for Endless {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("again")
        }
    }
    impl std::error::Error for Endless {
        fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
            Some(&Endless)
        }
    }
    assert_unexpected(&outcome(Tool::new(|| Err::<(), _>(Round(Endless).into()))).0);
}

#[cfg(feature = "resources")]
#[test]
fn every_kind_of_handler_shows_and_hides_alike() {
    for is_shown in [true, false] {
        fn fail<T>(is_shown: bool) -> Result<T, ShopError> {
            if is_shown { sold_out() } else { broken() }
        }
        let prompt = Prompt::new(fallible(move |_: Count| fail::<String>(is_shown)))
            .complete("n", fallible(move || fail::<Vec<String>>(is_shown)));
        let template = ResourceTemplate::new(fallible(move |_: Count| fail::<String>(is_shown)));
        let log = Log::default();
        let server = log.hook(
            empty()
                .prompt("p", prompt)
                .resource("x://r", Resource::new(fallible(move || fail::<String>(is_shown))))
                .resource_template("x://t/{n}", template)
                .method("com.example/m", fallible(move || fail::<()>(is_shown))),
        );
        for request in [
            get_prompt("p", json!({"n": "1"})),
            complete(wire::prompt_ref("p"), "n", ""),
            read("x://r"),
            read("x://t/1"),
            request(1, "com.example/m", json!({})),
        ] {
            let response = respond(&server, MODERN, request);
            assert_error(&response, -32603, &[]);
            assert_eq!(response.to_string().contains("out of tea"), is_shown, "{response}");
            assert!(!response.to_string().contains("stock"), "{response}");
            assert_eq!(log.take().len(), usize::from(!is_shown));
        }
    }
}

#[test]
fn a_local_handler_of_any_form_can_have_its_own_error() {
    let mut host = LocalHost::new();
    for handler in [
        host.fallible(sold_out::<()>),
        host.fallible(async || sold_out::<()>()),
        host.fallible(|_: &mut ()| sold_out::<()>()),
    ] {
        let response = local::tick(&mut host, &serve(Tool::new(handler)), call_t(1));
        assert_tool_error(&response, &["We are out of tea"]);
    }
}
