//! The client that whole-process benchmarks measure. It runs on tokio with one thread, and starts
//! its server as a child (Linux only):
//!
//! ```text
//! bench-client SERVER [ARGUMENT...]
//! ```

mod pipeline;

use std::{env, process::Command};

use mcp_engine::{
    Client,
    wire::{ClientCapabilities, ElicitationCapability, Revision, RootsCapability},
};
use mcp_engine_tests::adapter::tokio_runtime;
use serde_json::json;

fn main() -> pipeline::Result<()> {
    let mut arguments = env::args_os().skip(1);
    let mut server = Command::new(arguments.next().ok_or("usage: bench-client SERVER...")?);
    server.args(arguments);
    tokio_runtime()?.block_on(async {
        let host = ClientCapabilities::new()
            .elicitation(ElicitationCapability::new())
            .roots(RootsCapability::new());
        let builder =
            Client::builder("bench", "0").revisions([Revision::V2026_07_28]).declare(host);
        let client = mcp_engine_tokio::connect_child(builder, server).await?;
        let caller = client.clone();
        pipeline::run(move |a, b| {
            let call = caller.call_tool("add", json!({"a": a, "b": b}));
            async { Ok(call.await?.structured_content) }
        })
        .await?;
        client.close().await;
        Ok(())
    })
}
