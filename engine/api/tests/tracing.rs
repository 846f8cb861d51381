//! The span of each request. Its own program, since `tracing` caches process-wide who listens.

#![cfg(all(feature = "system", feature = "tracing"))]

use std::{
    cell::RefCell,
    fmt::Debug,
    sync::{Arc, Mutex},
};

use mcp_engine::{HandlerError, Server, Tool, server::HandleOptions, wire::Request};
use serde_json::{Value, json};
use tracing::{
    Event, Metadata, Subscriber,
    field::Field,
    span::{Attributes, Id, Record},
};

static LOGGED: Mutex<Vec<String>> = Mutex::new(Vec::new());

thread_local! {
    static ENTERED: RefCell<Vec<Id>> = const { RefCell::new(Vec::new()) };
}

/// Keeps each span's fields, and marks a span in which an event happens.
#[derive(Clone, Default)]
struct Recorder(Arc<Mutex<Vec<Value>>>);

impl Recorder {
    fn set(&self, span: &Id, field: &str, value: &dyn Debug) {
        let text = format!("{value:?}").replace(['"', '\\'], "");
        self.0.lock().unwrap()[span.into_u64() as usize - 1][field] = text.into();
    }
}

impl Subscriber for Recorder {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        let mut spans = self.0.lock().unwrap();
        spans.push(json!({"span": span.metadata().name()}));
        let id = Id::from_u64(spans.len() as u64);
        drop(spans);
        self.record(&id, &Record::new(span.values()));
        id
    }

    fn record(&self, span: &Id, values: &Record<'_>) {
        values.record(&mut |field: &Field, value: &dyn Debug| self.set(span, field.name(), value));
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, event: &Event<'_>) {
        if event.metadata().target() == "mcp_engine" {
            event.record(&mut |_: &Field, line: &dyn Debug| {
                LOGGED.lock().unwrap().push(format!("{line:?}"))
            });
        }
        ENTERED.with_borrow(|all| all.last().map(|span| self.set(span, "event", &true)));
    }

    fn enter(&self, span: &Id) {
        ENTERED.with_borrow_mut(|all| all.push(span.clone()));
    }

    fn exit(&self, _: &Id) {
        ENTERED.with_borrow_mut(Vec::pop);
    }
}

fn work() -> &'static str {
    tracing::info!("working");
    "a secret result"
}

#[test]
fn each_request_has_one_span_that_holds_its_handlers_events_and_none_of_its_data() {
    let recorder = Recorder::default();
    tracing::subscriber::set_global_default(recorder.clone()).unwrap();
    let server = Server::builder("shop", "1")
        .tool("sync", Tool::new(work))
        .tool("breaks", Tool::new(|| Err::<(), HandlerError>("no\nERROR forged".into())))
        .tool("async", Tool::new(async || work()))
        .tool("fails", Tool::new(|| Err::<(), _>(HandlerError::message(work()))))
        .build()
        .unwrap();
    let spans = |method, params: Value| {
        let request = Request::new(7, method).params(params).unwrap();
        server.handle(request, HandleOptions::new()).wait().unwrap();
        std::mem::take(&mut *recorder.0.lock().unwrap())
    };

    for (tool, failed) in [("sync", "false"), ("async", "false"), ("fails", "true")] {
        let meta = json!({"traceparent": "00-ab-cd-01"});
        let params = json!({"name": tool, "arguments": {"a": "a secret"}, "_meta": meta});
        let expected = json!({
            "span": "mcp.request",
            "jsonrpc.request.id": "7",
            "mcp.method.name": "tools/call",
            "mcp.name": tool,
            "mcp.protocol.version": "2025-03-26",
            "traceparent": "00-ab-cd-01",
            "failed": failed,
            "event": "true",
        });
        assert_eq!(spans("tools/call", params), [expected]);
    }
    spans("tools/call", json!({"name": "breaks"}));
    assert_eq!(*LOGGED.lock().unwrap(), [r"`breaks` failed: no\nERROR forged"]);
    for (method, failed) in [("tools/list", "false"), ("no/such/method", "true")] {
        let expected = json!({
            "span": "mcp.request",
            "jsonrpc.request.id": "7",
            "mcp.method.name": method,
            "failed": failed,
        });
        assert_eq!(spans(method, json!({})), [expected]);
    }
}
