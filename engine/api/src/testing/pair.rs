//! A client and a server, joined in memory on a fake clock, under the invariants.

use std::{future::poll_fn, pin::pin, time::Duration};

use super::{
    Clock, Violation,
    ViolationKind::{Retained, Setup, Unanswered},
    rig::Rig,
};
use crate::{
    Client, Server,
    client::ClientBuilder,
    runtime::{Runtime, without_blocking},
    server::ServerBuilder,
    version::Revision,
};

/// How long a test may take on the fake clock.
const PATIENCE: Duration = Duration::from_secs(24 * 60 * 60);

/// How many turns the server and the client may take while the test waits for one thing. What waits for
/// another runtime never ends here, though it may keep waking itself or being polled as a task.
const ROUNDS: usize = 30_000;
const REAL_TIME: &str = "for another runtime's timers, locks or I/O, use `in_each_revision_on`";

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
/// The caller is the server's [`local_identity`](ServerBuilder::local_identity), which one with an auth
/// provider needs. The test must `.await`, since `wait` would stop the clock. For handlers that wait for
/// real timers or I/O, use [`in_each_revision_on`](super::in_each_revision_on).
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
/// If the server breaks one of the [`Invariants`](super::Invariants), a handler panics, a run takes over a day on its
/// clock, or something still runs after the server has closed.
pub fn in_each_revision(
    mut server: impl FnMut() -> ServerBuilder,
    client: &ClientBuilder,
    mut test: impl AsyncFnMut(Pair),
) -> Result<(), Violation> {
    common_revisions(&server(), client)?.into_iter().try_for_each(|revision| {
        let _named = NamedOnPanic(revision);
        in_revision(revision, &server(), client.clone(), &mut test)
    })
}

pub(super) fn common_revisions(
    server: &ServerBuilder,
    client: &ClientBuilder,
) -> Result<Vec<Revision>, Violation> {
    let revisions =
        Vec::from_iter(server.revisions.iter().copied().filter(|it| client.speaks(*it)));
    if revisions.is_empty() {
        return Err(Setup.because("the server and the client have no revision in common"));
    }
    Ok(revisions)
}

/// A failed assertion would not say which run it was in.
pub(super) struct NamedOnPanic(pub(super) Revision);

impl Drop for NamedOnPanic {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("that was in revision {}", self.0);
        }
    }
}

/// A handler that waits for real time only seems to be slow, so its timeout would be a riddle.
struct HintOnPanic<'a>(&'a Clock);

impl Drop for HintOnPanic<'_> {
    fn drop(&mut self) {
        let passed = self.0.now().unix();
        if std::thread::panicking() && !passed.is_zero() {
            eprintln!("the fake clock had jumped by {passed:?}; {REAL_TIME}");
        }
    }
}

pub(super) fn in_revision(
    revision: Revision,
    builder: &ServerBuilder,
    client: ClientBuilder,
    test: impl AsyncFnOnce(Pair),
) -> Result<(), Violation> {
    let clock = Clock::new();
    let (server, rig) = Rig::start(builder, clock.clone())?;
    let connecting = rig.connect(&server, client.revisions([revision]).runtime(clock.clone()));
    let _hint = HintOnPanic(&clock);
    let outcome = clock.run_for_rounds(PATIENCE, Some(ROUNDS), async {
        let client = connecting.await?;
        let mut test = pin!(test(Pair { client, server: server.clone(), clock: clock.clone() }));
        poll_fn(|cx| without_blocking(|| test.as_mut().poll(cx))).await;
        Ok(())
    });
    if outcome.is_none() {
        // Its tasks may never come to rest.
        let hang = Unanswered.because(format_args!("the test never ends; {REAL_TIME}"));
        server.close();
        return Err(rig.check().err().unwrap_or(hang).about(format_args!("revision {revision}")));
    }
    clock.settle();
    server.close();
    drop(server);
    clock.advance(builder.config.limits().get_shutdown_grace().min(PATIENCE));

    let verdict = || {
        rig.check()?;
        outcome.transpose()?;
        rig.finish()?;
        match clock.tasks() {
            0 => Ok(()),
            count => Err(Retained.because(format_args!("{count} tasks outlive the server"))),
        }
    };
    verdict().map_err(|violation| violation.about(format_args!("revision {revision}")))
}
