//! `mcp_engine::testing` on servers that use tokio, and that have callers.

use std::time::Duration;

use mcp_engine::{
    Client, Context, Server, Tool,
    server::{ApiKeys, Identity, ServerBuilder},
    testing::{ViolationKind, in_each_revision, in_each_revision_on},
};
use mcp_engine_tokio::Tokio;

fn guarded(tool: Tool) -> ServerBuilder {
    Server::builder("notes", "1").auth(ApiKeys::new()).tool("who", tool.scopes(["read"]))
}

fn ada() -> Identity {
    Identity::new("ada").with_scopes(["read"])
}

fn after_a_timer(wait: Duration) -> Tool {
    Tool::new(move |cx: Context| async move {
        tokio::time::sleep(wait).await;
        cx.identity().unwrap().principal().to_owned()
    })
}

#[tokio::test]
async fn a_handler_may_await_a_tokio_timer() {
    let server = || guarded(after_a_timer(Duration::from_millis(5))).local_identity(ada());
    let mut runs = 0;
    in_each_revision_on(Tokio::current(), server, &Client::builder("test", "0"), async |pair| {
        assert_eq!(pair.client.call_tool("who", ()).await.unwrap().text(), "ada");
        runs += 1;
    })
    .await
    .unwrap();
    assert_eq!(runs, 5);
}

#[tokio::test]
async fn on_the_fake_clock_a_call_that_waits_for_tokio_times_out() {
    let server = || guarded(after_a_timer(Duration::from_millis(5))).local_identity(ada());
    in_each_revision(server, &Client::builder("test", "0"), async |pair| {
        assert!(pair.client.call_tool("who", ()).await.is_err());
    })
    .unwrap();
}

#[tokio::test]
async fn on_the_fake_clock_a_test_that_waits_for_tokio_is_told_the_mend() {
    let server = || Server::builder("notes", "1");
    let outcome = in_each_revision(server, &Client::builder("test", "0"), async |_| {
        tokio::time::sleep(Duration::from_millis(5)).await;
    });
    let violation = outcome.unwrap_err().to_string();
    assert!(violation.contains("in_each_revision_on"), "{violation}");
}

#[test]
fn a_server_with_auth_needs_its_caller_named() {
    let server = || guarded(Tool::new(|cx: Context| cx.identity().unwrap().principal().to_owned()));
    let client = Client::builder("test", "0");
    in_each_revision(
        || server().local_identity(ada()),
        &client,
        async |pair| {
            assert_eq!(pair.client.call_tool("who", ()).await.unwrap().text(), "ada");
        },
    )
    .unwrap();

    let violation = in_each_revision(server, &client, async |_| {}).unwrap_err();
    assert_eq!(violation.kind(), ViolationKind::Setup);
    assert!(violation.to_string().contains("local_identity"), "{violation}");
}

#[tokio::test]
async fn on_the_fake_clock_neither_a_task_nor_tokios_locks_spin_for_ever() {
    let as_task = after_a_timer(Duration::from_secs(3600)).task(Default::default());
    let locking = Tool::new(async || {
        // That spends the budget after which tokio makes a task yield.
        for _ in 0..1000 {
            drop(tokio::sync::Mutex::new(()).lock().await);
        }
    });
    for tool in [as_task, locking] {
        let server = || guarded(tool.clone()).local_identity(ada());
        let client =
            Client::builder("test", "0").revisions([mcp_engine::version::Revision::LATEST]);
        let outcome = in_each_revision(server, &client, async |pair| {
            if pair.client.call_tool("who", ()).await.is_err() {
                std::future::pending().await
            }
        });
        assert!(outcome.unwrap_err().to_string().contains("in_each_revision_on"));
    }
}
