//! Our client, over each transport.

mod child;
mod config;
mod http;
mod links;
mod mock_proxy;
mod proxy;
mod supervised;
mod tls;

use std::{
    sync::{LazyLock, mpsc},
    thread,
};

use mcp_engine::{
    Context, Server, Tool,
    client::{Client, ClientBuilder, ClientError},
    version::Revision,
};
use mcp_engine_tests::{
    adapter::{Adapter, tokio_runtime},
    connect::Destination,
    tools,
};
use serde_json::json;

use crate::peer::PATIENCE;

const LEGACY: Revision = Revision::V2025_11_25;
const MODERN: Revision = Revision::V2026_07_28;

/// Runs on a thread of its own, so that a test can block while its client works.
static TOKIO: LazyLock<tokio::runtime::Handle> = LazyLock::new(|| {
    let runtime = tokio_runtime().unwrap();
    let handle = runtime.handle().clone();
    thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    handle
});

fn builder() -> ClientBuilder {
    Client::builder("test", "1")
}

fn connect_with(
    adapter: Adapter,
    builder: ClientBuilder,
    to: impl Into<Destination>,
) -> Result<Client, ClientError> {
    let connect = adapter.connect(builder, to.into());
    match adapter {
        Adapter::Tokio => TOKIO.block_on(connect),
        _ => adapter.block_on(connect)?,
    }
}

fn connect(adapter: Adapter, to: impl Into<Destination>) -> Result<Client, ClientError> {
    connect_with(adapter, builder(), to)
}

/// Has `echo`, and `stuck`, which says when it has started and again when it has been cancelled.
fn server() -> (Server, impl Fn() -> &'static str) {
    let (events, seen) = mpsc::channel();
    let stuck = Tool::new(move |cx: Context| {
        _ = events.send("started");
        cx.cancellation().cancelled().wait();
        _ = events.send("cancelled");
    });
    let server = Server::builder("test", "1").tool("echo", Tool::new(tools::echo));
    (server.tool("stuck", stuck).build().unwrap(), move || seen.recv_timeout(PATIENCE).unwrap())
}

/// The long text fills any pipe or socket buffer, in both directions.
#[track_caller]
fn assert_echoes(client: &Client) {
    for text in ["short".into(), "long ".repeat(400_000)] {
        assert!(client.call_tool("echo", json!({"text": text})).wait().unwrap().text() == text);
    }
}

#[track_caller]
fn assert_dropping_a_call_cancels_it(client: &Client, event: impl Fn() -> &'static str) {
    let mut call = Box::pin(client.call_tool("stuck", json!({})).into_future());
    assert!(smol::block_on(smol::future::poll_once(&mut call)).is_none());
    assert_eq!(event(), "started");
    drop(call);
    assert_eq!(event(), "cancelled");
    assert_echoes(client);
}
