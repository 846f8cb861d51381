//! Handlers that stay on one thread.

use std::{
    cell::{Cell, RefCell},
    pin::Pin,
    rc::Rc,
    task::{self, Poll, Waker},
};

use super::*;

type Pending = Deferred<Result<Option<wire::Response>, ServeError>>;

fn poll(pending: &mut Pending) -> Poll<Value> {
    let polled = Pin::new(pending).poll(&mut task::Context::from_waker(Waker::noop()));
    polled.map(|response| json!(response.unwrap().map(Message::from)))
}

/// A call that has reached its host's queue.
fn post(server: &Server, request: Value) -> Pending {
    let mut pending = server.handle(message(request), HandleOptions::new());
    assert!(poll(&mut pending).is_pending());
    pending
}

pub fn tick(host: &mut LocalHost, server: &Server, request: Value) -> Value {
    let mut pending = post(server, request);
    host.tick();
    let Poll::Ready(response) = poll(&mut pending) else { panic!("one tick was not enough") };
    response
}

#[test]
fn a_handler_runs_only_in_a_tick_and_keeps_its_own_state() {
    let (mut host, seen, mut total) = (LocalHost::new(), Rc::new(Cell::new(0)), 0);
    let shared = seen.clone();
    let server = serve(Tool::new(host.handler(move |Count { n }: Count| {
        total += n;
        shared.set(total);
        Json(Count { n: total })
    })));
    let _first = post(&server, modern(call(1, "t", json!({"n": 2}))));
    assert_eq!(seen.get(), 0);
    let response = tick(&mut host, &server, modern(call(2, "t", json!({"n": 3}))));
    assert_eq!((seen.get(), &response["result"]["structuredContent"]), (5, &json!({"n": 5})));
}

#[test]
fn arguments_are_checked_as_for_any_tool() {
    let mut host = LocalHost::new();
    let server = serve(Tool::new(host.handler(|count: Count| count.n.to_string())));
    let response = tick(&mut host, &server, modern(call(1, "t", json!({"n": "two"}))));
    assert_tool_error(&response, &["`n`"]);
}

#[test]
fn a_call_that_is_cancelled_before_the_tick_never_runs() {
    let (mut host, runs) = (LocalHost::new(), Rc::new(Cell::new(0)));
    let counted = runs.clone();
    let server = serve(Tool::new(host.handler(move || counted.set(counted.get() + 1))));
    drop(post(&server, call_t(1)));
    tick(&mut host, &server, call_t(2));
    assert_eq!(runs.get(), 1);
}

#[test]
fn an_async_handler_runs_on_after_its_cancel_unless_it_opts_to_be_dropped() {
    for (opts_in, holders) in [(false, 3), (true, 2)] {
        let (mut host, state) = (LocalHost::new(), Rc::new(RefCell::new(())));
        let held = state.clone();
        let tool = Tool::new(host.handler(move || async move {
            std::future::pending::<()>().await;
            drop(held);
        }));
        let server = serve(if opts_in { tool.drop_on_cancel() } else { tool });
        let pending = post(&server, call_t(1));
        host.tick();
        assert_eq!(Rc::strong_count(&state), 3);
        drop(pending);
        host.tick();
        assert_eq!(Rc::strong_count(&state), holders);
    }
}

#[test]
fn a_handler_that_would_block_or_panics_fails_its_call_and_spares_the_loop() {
    let (mut host, log) = (LocalHost::new(), Log::default());
    let waits = host.handler(|cx: Context| cx.sleep(Duration::from_secs(3600)).wait());
    let server = log.hook(builder(Tool::new(waits)));
    assert_eq!(text(&tick(&mut host, &server, call_t(1))), UNEXPECTED);
    assert_mentions(log.take().concat(), &["would block"]);
}

#[test]
fn calls_fail_once_the_host_is_dropped() {
    let (mut host, log) = (LocalHost::new(), Log::default());
    let server = log.hook(builder(Tool::new(host.handler(|| "ok"))));
    let mut waiting = post(&server, call_t(1));
    drop(host);
    assert!(matches!(poll(&mut waiting), Poll::Ready(response) if text(&response) == UNEXPECTED));
    assert_unexpected(&run(&server));
    let causes = log.take();
    assert!(
        causes.len() == 2 && causes.iter().all(|it| it.ends_with("local host has been dropped"))
    );
}

#[cfg(feature = "questions")]
#[test]
fn an_async_handler_can_ask_a_modern_client() {
    let mut host = LocalHost::new();
    let asks =
        host.handler(|cx: Context| async move { Ok(cx.roots("where").await?.len().to_string()) });
    let mut request = call_t(1);
    request["params"]["_meta"][wire::meta::CLIENT_CAPABILITIES] = json!({"roots": {}});
    let server = serve(Tool::new(asks));
    let response = tick(&mut host, &server, request);
    assert_eq!(response["result"]["inputRequests"]["where"]["method"], "roots/list");
}
