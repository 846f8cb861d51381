//! A client and a server, joined in memory on a real runtime, under the invariants.

use super::{
    Violation,
    pair::{NamedOnPanic, common_revisions},
    rig::Rig,
};
use crate::{Client, Server, client::ClientBuilder, runtime::Runtime, server::ServerBuilder};

/// What one run of [`in_each_revision_on`] has to work with.
#[derive(Debug)]
#[non_exhaustive]
pub struct LivePair {
    /// It is connected to the server, in the run's revision.
    pub client: Client,
    /// The server, for changing its catalog or connecting [as someone else](Server::with_identity).
    pub server: Server,
}

/// [`in_each_revision`](super::in_each_revision) on `runtime`, for handlers that use its timers, its sockets
/// or a database. Under `#[tokio::test]` that is `Tokio::current()`.
///
/// ```
/// use mcp_engine::{Client, Server, Tool, runtime::{Deferred, System}, testing::in_each_revision_on};
///
/// let server = || Server::builder("clock", "1.0.0").tool("noon", Tool::new(|| "12:00"));
/// let client = Client::builder("test", "0");
/// # Deferred::new(async move {
/// in_each_revision_on(System::new(), server, &client, async |pair| {
///     assert_eq!(pair.client.call_tool("noon", ()).await.unwrap().text(), "12:00");
/// })
/// .await
/// # }).wait()?;
/// # Ok::<(), mcp_engine::BoxError>(())
/// ```
///
/// # Errors
/// If the server breaks one of the [`Invariants`](super::Invariants), or a handler panics.
pub async fn in_each_revision_on(
    runtime: impl Runtime + Clone,
    mut server: impl FnMut() -> ServerBuilder,
    client: &ClientBuilder,
    mut test: impl AsyncFnMut(LivePair),
) -> Result<(), Violation> {
    for revision in common_revisions(&server(), client)? {
        let _named = NamedOnPanic(revision);
        let (server, rig) = Rig::start(&server(), runtime.clone())?;
        let client = client.clone().revisions([revision]).runtime(runtime.clone());
        let outcome = match rig.connect(&server, client).await {
            Ok(client) => {
                test(LivePair { client: client.clone(), server: server.clone() }).await;
                client.close().await;
                Ok(())
            }
            Err(violation) => Err(violation),
        };
        server.close();
        rig.check().and(outcome).map_err(|it| it.about(format_args!("revision {revision}")))?;
    }
    Ok(())
}
