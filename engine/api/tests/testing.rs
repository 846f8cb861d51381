//! The checks of `mcp_engine::testing` can fail.

use std::time::Duration;

use mcp_engine::{
    Client, Context, HandlerError, Server, Tool,
    codec::Frame,
    testing::{Invariants, Pair, ViolationKind, ViolationKind::*, in_each_revision},
    version::Revision,
    wire::{ListRootsParams, Root},
};
use serde_json::{Value, json};

/// The verdict on a server in a session of 2024-11-05, which has got a call with the id and token 1.
/// What `follows` is sent by the server, unless it is a cancel.
fn verdict(follows: &[Value]) -> Option<ViolationKind> {
    let (server, info) = (Invariants::of_server(), json!({"name": "s", "version": "1"}));
    let text = |message: &Value| {
        let mut message = message.clone();
        message["jsonrpc"] = "2.0".into();
        message.to_string().into_bytes()
    };
    let receive = |message: &Value| server.received(Frame::from_bytes(text(message)));
    receive(&json!({"id": 0, "method": "initialize"}));
    let agreed = json!({"protocolVersion": "2024-11-05", "capabilities": {}, "serverInfo": info});
    server.sent(&text(&json!({"id": 0, "result": agreed})));
    receive(&json!({"id": 1, "method": "tools/call", "params": {"_meta": {"progressToken": 1}}}));
    for message in follows {
        if *message == cancel() { receive(message) } else { server.sent(&text(message)) }
    }
    server.finish().err().map(|violation| violation.kind())
}

fn cancel() -> Value {
    json!({"method": "notifications/cancelled", "params": {"requestId": 1}})
}

fn progress(done: u8) -> Value {
    json!({"method": "notifications/progress", "params": {"progressToken": 1, "progress": done}})
}

fn result() -> Value {
    json!({"id": 1, "result": {"content": []}})
}

#[test]
fn a_request_gets_one_response_unless_it_is_cancelled() {
    assert_eq!(verdict(&[progress(1), progress(2), result()]), None);
    assert_eq!(verdict(&[cancel()]), None);
    assert_eq!(verdict(&[]), Some(Unanswered));
    assert_eq!(verdict(&[result(), result()]), Some(Stray));
    assert_eq!(verdict(&[json!({"error": {"code": 1, "message": "m"}})]), Some(Stray));
}

#[test]
fn nothing_follows_a_cancel_or_a_result() {
    let stream = json!({"_meta": {"io.modelcontextprotocol/subscriptionId": 1}});
    assert_eq!(verdict(&[cancel(), result()]), Some(Stray));
    assert_eq!(verdict(&[cancel(), progress(1)]), Some(Stray));
    assert_eq!(verdict(&[result(), progress(1)]), Some(Stray));
    assert_eq!(verdict(&[result(), json!({"method": "x", "params": stream})]), Some(Stray));
}

#[test]
fn output_fits_the_revision() {
    let results = [
        json!({}),
        json!({"content": [], "resultType": "complete"}),
        json!({"content": [], "structuredContent": {}}),
        json!({"content": [{"type": "audio", "data": "", "mimeType": "audio/wav"}]}),
        json!({"content": [{"type": "text", "text": "", "_meta": {}}]}),
    ];
    for result in results {
        assert_eq!(verdict(&[json!({"id": 1, "result": result})]), Some(Invalid), "{result}");
    }
    assert_eq!(verdict(&[progress(1), progress(1)]), Some(Invalid));
    assert_eq!(verdict(&[json!({"id": 5, "method": "elicitation/create"})]), Some(Invalid));
}

#[test]
fn a_synchronous_handler_can_wait_in_each_revision() {
    let roots = Tool::new(|cx: Context| -> Result<String, HandlerError> {
        cx.sleep(Duration::from_secs(300)).wait()?;
        Ok(cx.roots("where").wait()?.remove(0).uri)
    });
    let server = Server::builder("s", "1").tool("roots", roots);
    let client =
        Client::builder("c", "1").on_roots(|_: ListRootsParams| Ok(vec![Root::new("file:///a")]));
    let mut seen = Vec::new();
    let outcome = in_each_revision(
        || server.clone(),
        &client,
        async |Pair { client, .. }| {
            let call = client.call_tool("roots", ()).timeout(Duration::from_secs(601));
            assert_eq!(call.await.unwrap().text(), "file:///a");
            seen.push(client.server().revision);
        },
    );
    assert_eq!((outcome, seen), (Ok(()), Revision::all().collect()));
}

#[test]
fn a_panic_and_a_hang_are_violations() {
    let server = Server::builder("s", "1").tool("fail", Tool::new(|| -> String { panic!("oops") }));
    let client = Client::builder("c", "1");
    let panic = in_each_revision(
        || server.clone(),
        &client,
        async |it| drop(it.client.call_tool("fail", ()).await),
    );
    assert_eq!(
        panic.unwrap_err().to_string(),
        "Panic: `fail` panicked: oops, in revision 2026-07-28"
    );
    let hang = in_each_revision(|| server.clone(), &client, async |_| std::future::pending().await);
    assert_eq!(hang.unwrap_err().kind(), Unanswered);
}

#[test]
fn a_client_may_answer_a_request_whose_text_it_has_mended() {
    let client = Invariants::of_client();
    let ping = br#"{"jsonrpc":"2.0","id":"\ud800","method":"ping"}"#;
    client.received(Frame::from_bytes(&ping[..]));
    client.sent(br#"{"jsonrpc":"2.0","id":"\ufffd","result":{}}"#);
    assert_eq!(client.finish().err().map(|violation| violation.kind()), None);
}

#[test]
fn each_run_has_its_own_state_and_keeps_the_error_hook() {
    let causes = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let server = || {
        let (calls, causes) = (std::sync::atomic::AtomicU8::new(0), causes.clone());
        let fail = move || -> Result<(), HandlerError> {
            Err(format!("call {}", calls.fetch_add(1, std::sync::atomic::Ordering::SeqCst)).into())
        };
        let server = Server::builder("s", "1").tool("fail", Tool::new(fail));
        server.on_error(move |cause, _| causes.lock().unwrap().push(cause.to_string()))
    };
    let client = Client::builder("c", "1").revisions([Revision::V2024_11_05, Revision::LATEST]);
    in_each_revision(server, &client, async |it| drop(it.client.call_tool("fail", ()).await))
        .unwrap();
    assert_eq!(*causes.lock().unwrap(), ["call 0", "call 0"]);
}

#[test]
#[should_panic = "use `.await`"]
fn a_test_that_would_stop_the_clock_is_told_so() {
    let server = || Server::builder("s", "1").tool("noon", Tool::new(|| "12:00"));
    _ = in_each_revision(server, &Client::builder("c", "1"), async |it| {
        drop(it.client.list_tools().wait())
    });
}
