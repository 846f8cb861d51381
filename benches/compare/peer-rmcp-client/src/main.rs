//! `bench-client`'s work on `rmcp`, with one thread: `peer-rmcp-client SERVER [ARGUMENT...]`.
//!
//! It calls through `Peer`, rmcp's fastest path: `RunningService::call_tool` copies the parameters
//! in case the server asks a question.

#[path = "../../../src/client/pipeline.rs"]
mod pipeline;

use std::{env, process::Stdio};

use rmcp::{
    model::{
        CallToolRequestParams, ClientConfig, ElicitationCapability, JsonObject, ProtocolVersion,
    },
    service::{ClientLifecycleMode, ClientServiceExt},
};
use tokio::{process::Command, runtime};

fn main() -> pipeline::Result<()> {
    let mut arguments = env::args_os().skip(1);
    let mut server = Command::new(arguments.next().ok_or("usage: peer-rmcp-client SERVER...")?);
    server.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
    runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut child = server.spawn()?;
        let pipes = child.stdout.take().zip(child.stdin.take()).expect("both are piped");
        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        let modern = ClientLifecycleMode::Discover { preferred_versions };
        let mut host = ClientConfig::default();
        host.capabilities.elicitation = Some(ElicitationCapability::new());
        host.capabilities.roots = Some(Default::default());
        let client = host.serve_with_lifecycle(pipes, modern).await?;
        // A handle that lives for ever spares each call a copy of it.
        let peer = &*Box::leak(Box::new(client.peer().clone()));
        pipeline::run(move |a, b| async move {
            let terms = JsonObject::from_iter([("a".into(), a.into()), ("b".into(), b.into())]);
            let params = CallToolRequestParams::new("add").with_arguments(terms);
            Ok(peer.call_tool(params).await?.structured_content)
        })
        .await?;
        Ok(child.kill().await?)
    })
}
