//! A client and a server, joined in memory on a fake clock, under the invariants.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{Arc, OnceLock},
    time::Duration,
};

use super::{
    Clock, Invariants, Violation,
    ViolationKind::{Panic, Retained, Setup, Unanswered},
};
use crate::{
    Client, Server,
    client::ClientBuilder,
    runtime::{Runtime, without_blocking},
    server::{Panicked, ServerBuilder},
    transport::Streams,
    version::Revision,
};

/// How long a test may take on the fake clock.
const PATIENCE: Duration = Duration::from_secs(24 * 60 * 60);

/// What one run of [`in_each_revision`] has to work with.
#[derive(Debug)]
#[non_exhaustive]
pub struct Pair {
    /// It is connected to the server, in the run's revision.
    pub client: Client,
    /// The server, for changing its catalog.
    pub server: Server,
    /// The clock of both.
    pub clock: Clock,
}

/// Runs `test` once in each revision that both sides speak, and so in both eras. Each run has a new
/// server from `server`, a new client that is connected to it in memory, and a [`Clock`] of its own.
///
/// The server must have no auth provider. The test must `.await`, since `wait` would stop the clock.
///
/// ```
/// use mcp_engine::{Client, Server, Tool, testing::in_each_revision};
///
/// let server = || Server::builder("clock", "1.0.0").tool("noon", Tool::new(|| "12:00"));
/// in_each_revision(server, &Client::builder("test", "0"), async |pair| {
///     assert_eq!(pair.client.call_tool("noon", ()).await.unwrap().text(), "12:00");
/// })?;
/// # Ok::<(), mcp_engine::BoxError>(())
/// ```
///
/// # Errors
/// If the server breaks one of the [`Invariants`], a handler panics, a run takes over a day on its
/// clock, or something still runs after the server has closed.
pub fn in_each_revision(
    mut server: impl FnMut() -> ServerBuilder,
    client: &ClientBuilder,
    mut test: impl AsyncFnMut(Pair),
) -> Result<(), Violation> {
    let mut revisions = server().revisions;
    revisions.retain(|it| client.speaks(*it));
    if revisions.is_empty() {
        return Err(Setup.because("the server and the client have no revision in common"));
    }
    revisions.into_iter().try_for_each(|revision| {
        let _named = NamedOnPanic(revision);
        in_revision(revision, &server(), client.clone(), &mut test)
    })
}

/// A failed assertion would not say which run it was in.
struct NamedOnPanic(Revision);

impl Drop for NamedOnPanic {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("that was in revision {}", self.0);
        }
    }
}

pub(super) fn in_revision(
    revision: Revision,
    builder: &ServerBuilder,
    client: ClientBuilder,
    test: impl AsyncFnOnce(Pair),
) -> Result<(), Violation> {
    let (clock, panic) = (Clock::new(), Arc::new(OnceLock::new()));
    let (noted, hook) = (panic.clone(), builder.on_error.clone());
    let server = builder.clone().on_error(move |cause, details| {
        if cause.is::<Panicked>() {
            let name = details.request.name().unwrap_or(details.request.method());
            _ = noted.set(Panic.because(format_args!("`{name}` {cause}")));
        }
        hook.iter().for_each(|hook| hook(cause, details));
    });
    let server = server.build().map_err(|cause| Setup.because(cause))?.with_runtime(clock.clone());
    let invariants = Invariants::of_server()
        .revisions(builder.revisions.iter().copied())
        .limits(builder.config.limits().clone());

    let (near, far) = Streams::pair();
    let serving = server.listen(invariants.watch(far));
    clock.spawn(Box::pin(async { drop(serving.await) }));
    let connecting = client.revisions([revision]).runtime(clock.clone()).connect(near);
    let outcome = clock.run(PATIENCE, async {
        let client = connecting.await.map_err(|cause| Setup.because(cause))?;
        let mut test = pin!(test(Pair { client, server: server.clone(), clock: clock.clone() }));
        poll_fn(|cx| without_blocking(|| test.as_mut().poll(cx))).await;
        Ok(())
    });
    clock.settle();
    server.close();
    drop(server);
    clock.advance(builder.config.limits().get_shutdown_grace().min(PATIENCE));

    let verdict = || {
        panic.get().cloned().map_or(Ok(()), Err)?;
        invariants.check()?;
        outcome.ok_or_else(|| Unanswered.because("the test never ends"))??;
        invariants.finish()?;
        match clock.tasks() {
            0 => Ok(()),
            count => Err(Retained.because(format_args!("{count} tasks outlive the server"))),
        }
    };
    verdict().map_err(|violation| violation.about(format_args!("revision {revision}")))
}
