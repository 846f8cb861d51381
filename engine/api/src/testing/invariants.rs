//! An [`Audit`] that threads can share, and that can watch streams.

use std::sync::{Arc, Mutex};

use mcp_engine_core::audit::Audit;

use super::{Violation, tap};
use crate::{Limits, codec::Frame, runtime::lock, transport::Streams, version::Revision};

/// Holds what one side of a connection sends to the rules of [`Audit`]. Clones share their record.
///
/// Show it each frame at the moment that side takes or gives it, or have it [`watch`](Self::watch).
///
/// ```
/// use mcp_engine::{codec::Frame, testing::{Invariants, ViolationKind}};
///
/// let server = Invariants::of_server();
/// server.received(Frame::from_bytes(br#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#));
/// assert_eq!(server.finish().unwrap_err().kind(), ViolationKind::Unanswered);
/// server.sent(br#"{"jsonrpc":"2.0","id":1,"result":{}}"#);
/// assert_eq!(server.finish(), Ok(()));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Invariants(Arc<Mutex<Audit>>);

impl Invariants {
    /// For a server with every revision and the default limits.
    pub fn of_server() -> Self {
        Self(Arc::new(Mutex::new(Audit::new(true))))
    }

    /// For a client with every revision and the default limits.
    pub fn of_client() -> Self {
        Self(Arc::new(Mutex::new(Audit::new(false))))
    }

    /// Says which revisions the side speaks.
    pub fn revisions(self, revisions: impl IntoIterator<Item = Revision>) -> Self {
        lock(&self.0).revisions = revisions.into_iter().collect();
        self
    }

    /// Says which limits the side has, since they decide what it can read.
    pub fn limits(self, limits: Limits) -> Self {
        lock(&self.0).limits = limits;
        self
    }

    /// Notes a frame that the side has taken.
    pub fn received(&self, frame: Frame<'_>) {
        lock(&self.0).received(frame);
    }

    /// Checks a message or batch that the side has given, with or without its newline.
    pub fn sent(&self, line: &[u8]) {
        lock(&self.0).sent(line);
    }

    /// The side's `streams`, with all that passes through them shown to this.
    pub fn watch(&self, streams: Streams) -> Streams {
        let limits = lock(&self.0).limits.clone();
        tap::tap(streams, self, &limits)
    }

    /// Checks the traffic so far.
    ///
    /// # Errors
    /// The first violation.
    pub fn check(&self) -> Result<(), Violation> {
        lock(&self.0).check()
    }

    /// [`check`](Self::check), for a side that should have answered everything by now.
    ///
    /// # Errors
    /// The first violation, or else a request that lacks its response.
    pub fn finish(&self) -> Result<(), Violation> {
        lock(&self.0).finish()
    }
}
