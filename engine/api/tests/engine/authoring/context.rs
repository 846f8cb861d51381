//! What a handler knows of its request, and what it can do while it runs.

use super::*;

const SECOND: Duration = Duration::from_secs(1);

fn describing() -> Server {
    serve(Tool::new(|cx: Context| {
        let request = cx.request();
        let (info, capabilities) = (request.client_info(), request.client_capabilities());
        let verified = cx.identity().is_some();
        json!([
            request.id(),
            request.revision().as_str(),
            info,
            capabilities,
            request.meta(),
            verified
        ])
    }))
}

fn described(response: &Value) -> Value {
    serde_json::from_str(text(response)).unwrap()
}

#[test]
fn a_modern_request_describes_itself() {
    let info = json!({"name": "host", "version": "3"});
    let request =
        with_meta(with_meta(call_t(5), wire::meta::CLIENT_INFO, info.clone()), "k\"", 1.5);
    let expected = json!([5, "2026-07-28", info, {}, request["params"]["_meta"], false]);
    assert_eq!(described(&ask(&describing(), request, HandleOptions::new())), expected);
}

#[test]
fn a_legacy_request_is_described_by_its_session() {
    let mut client = Connection::to(&describing());
    client.send(initialize("2025-06-18"));
    client.send(with_meta(call("a", "t", json!({})), "k", 1));
    let info = json!({"name": "host", "version": "3"});
    let expected = json!(["a", "2025-06-18", info, {"roots": {}}, {"k": 1}, false]);
    assert_eq!(described(&client.receive(2)[1]), expected);
}

#[test]
fn progress_is_sent_while_the_handler_runs_and_not_after() {
    let (sender, kept) = mpsc::channel();
    let mut client = Connection::to(&serve(Tool::new(|cx: Context| async move {
        cx.progress(Progress::new(1));
        cx.sleep(SECOND).await?;
        cx.progress(Progress::new(2));
        Ok(sender.send(cx)?)
    })));
    client.send(with_meta(call_t(1), "progressToken", "p"));
    assert_eq!(only(client.output())["params"]["progress"], 1);
    client.advance(SECOND);
    assert_eq!(ids(&client.output()), json!([null, 1]));
    kept.try_recv().unwrap().progress(Progress::new(3));
    assert_eq!(client.output(), [""; 0]);
}

#[test]
fn a_timeout_gives_the_signal_and_answers_the_client() {
    let log = Log::default();
    let mut client = Connection::to(&log.hook(builder(log.waiter().timeout(SECOND))));
    client.send(call_t(1));
    client.advance(SECOND);
    assert_error(&only(client.output()), -32603, &["call_timeout"]);
    assert_eq!(log.take(), ["cancelled"]);
}

#[test]
fn a_slow_synchronous_handler_delays_neither_a_ping_nor_its_cancel() {
    let (sender, steps) = mpsc::channel();
    let mut client = Connection::to(&serve(Tool::new(move |cx: Context| {
        sender.send("started")?;
        cx.cancellation().cancelled().wait();
        Ok(sender.send("cancelled")?)
    })));
    client.send(call_t(1));
    assert_eq!(steps.recv_timeout(STUCK), Ok("started"));
    client.send(ping(2));
    assert_eq!(ids(&client.output()), json!([2]));
    client.send(cancel(1));
    assert_eq!(steps.recv_timeout(STUCK), Ok("cancelled"));
    assert_eq!(client.output(), [""; 0]);
}

#[test]
fn synchronous_handlers_run_side_by_side() {
    let barrier = std::sync::Barrier::new(8);
    let mut client = Connection::to(&serve(Tool::new(move || Json(barrier.wait().is_leader()))));
    (0..8).for_each(|id| client.send(call_t(id)));
    assert_eq!(client.receive(8).iter().filter(|it| text(it) == "true").count(), 1);
}

#[test]
fn a_cancelled_handler_keeps_its_thread_and_one_that_waits_for_it_never_runs() {
    let (log, release, (sender, started)) = (Log::default(), Cancellation::new(), mpsc::channel());
    let (its_log, released) = (log.clone(), release.clone());
    let tool = Tool::new(move |cx: Context| {
        its_log.push(format_args!("start {}", cx.request().id()));
        sender.send(()).unwrap();
        released.cancelled().wait();
        its_log.push("end");
    });
    let server = builder(tool).limits(Limits::default().threads(1)).build().unwrap();
    let mut client = Connection::to(&server);
    client.send(call_t(1));
    started.recv_timeout(STUCK).unwrap();
    [cancel(1), call_t(2), call_t(3), cancel(2)].into_iter().for_each(|it| client.send(it));
    release.cancel();
    assert_eq!(ids(&client.receive(1)), json!([3]));
    assert_eq!(log.take(), ["start 1", "end", "start 3", "end"]);
}
