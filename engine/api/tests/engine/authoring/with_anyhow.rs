//! Handlers that return `anyhow::Result`.

use anyhow::Context as _;

use super::{error_types::*, *};

#[test]
fn its_error_is_hidden_and_the_hook_gets_the_original() {
    fn parse() -> anyhow::Result<String> {
        Ok("x".parse::<u8>()?.to_string())
    }
    let (sender, seen) = mpsc::channel();
    let server = builder(Tool::new(fallible(parse)))
        .on_error(move |error, _| sender.send(error.is::<std::num::ParseIntError>()).unwrap());
    assert_unexpected(&run(&server.build().unwrap()));
    assert!(seen.try_recv().unwrap());
}

#[test]
fn the_hook_gets_a_context_with_its_cause() {
    let failing = || Err::<(), HandlerError>("hunter2".into()).context("opening");
    let (sender, seen) = mpsc::channel();
    let server = builder(Tool::new(fallible(failing))).on_error(move |error, _| {
        sender.send(format!("{error}: {}", error.source().unwrap())).unwrap();
    });
    assert_unexpected(&run(&server.build().unwrap()));
    assert_eq!(seen.try_recv().unwrap(), "opening: hunter2");
}

#[test]
fn a_deliberate_error_survives_the_question_mark_and_contexts() {
    type Wrap = fn(HandlerError) -> anyhow::Result<()>;
    let wraps: [Wrap; 3] = [
        |error| Err(error)?,
        |error| Err(error).context("inner").with_context(|| "outer"),
        |error| Err(ShopError::from(error)).context("outer"),
    ];
    for wrap in wraps {
        assert_deliberate_errors_survive(|error| Tool::new(fallible(move || wrap(error.clone()))));
        assert_deliberate_errors_survive(|error| Tool::new(move || Ok(wrap(error.clone())?)));
    }
}

#[test]
fn a_bare_error_of_ours_is_sent_from_under_a_context_but_not_as_a_source() {
    let refuse = || Err::<(), _>(RpcError::new(7, "Seven")).context("hunter2");
    assert_eq!(outcome(Tool::new(fallible(refuse))).0["error"], json!(RpcError::new(7, "Seven")));
    let show = || Err::<(), _>(ErrorResult::new("Too far")).context("hunter2");
    assert_eq!(text(&outcome(Tool::new(fallible(show))).0), "Too far");
    let upstream = || Err::<(), _>(ShopError::from(RpcError::new(7, "Seven"))).context("asking");
    assert_unexpected(&outcome(Tool::new(fallible(upstream))).0);
}

#[cfg(feature = "questions")]
#[test]
fn a_pending_question_survives_a_context() {
    fn blocking(cx: Context) -> anyhow::Result<String> {
        Ok(cx.roots("where").wait().context("asking")?.len().to_string())
    }
    async fn awaiting(cx: Context) -> anyhow::Result<String> {
        Ok(cx.roots("where").await.context("asking")?.len().to_string())
    }
    assert_question_survives(Tool::new(fallible(blocking)));
    assert_question_survives(Tool::new(fallible(awaiting)));
}

#[test]
fn a_cancel_is_not_reported() {
    async fn sleep(cx: Context) -> anyhow::Result<()> {
        cx.sleep(Duration::from_secs(9)).await.context("sleeping")
    }
    async fn check(cx: Context) -> anyhow::Result<()> {
        cx.cancellation().cancelled().await;
        Ok(cx.cancellation().check()?)
    }
    assert_eq!(heard_after_cancel(Tool::new(fallible(sleep))), [""; 0]);
    assert_eq!(heard_after_cancel(Tool::new(fallible(check))), [""; 0]);
    let plain = Tool::new(async |cx: Context| Ok(check(cx).await?));
    assert_eq!(heard_after_cancel(plain), [""; 0]);
}
