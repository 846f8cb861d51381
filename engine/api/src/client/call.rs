//! One operation, from its options to its typed result.

use std::{fmt, time::Duration};

use futures_channel::oneshot;

use super::{
    Client, ClientError, ClientErrorKind,
    driver::{Caller, Command, OnProgress, Slot},
};
use crate::{
    machine::{Operation, RawResult},
    runtime::{Cancellation, Deferred},
    wire::ProgressParams,
};

/// How a call comes by its output.
pub(super) enum Goal<T> {
    Decoded(fn(RawResult) -> Result<T, ClientError>),
    /// It is the operation itself, which goes on.
    Started(fn(Client, Operation) -> Deferred<Result<T, ClientError>>),
}

/// A request that has not been sent yet: set its options, then `.await` it or
/// [`wait`](Self::wait) for it. Dropping its future cancels it on the server.
#[must_use = "nothing is sent until you `.await` it or call `wait`"]
pub struct Call<T> {
    client: Client,
    operation: Result<Operation, ClientError>,
    on_progress: Option<OnProgress>,
    cancellation: Option<Cancellation>,
    goal: Goal<T>,
}

/// Cancels an operation that has not finished, when dropped.
pub(super) struct Ticket {
    pub(super) client: Client,
    slot: Option<Slot>,
}

impl Ticket {
    pub(super) fn start(client: Client, operation: Operation, caller: Caller) -> Self {
        let slot = Slot::default();
        client.shared().send(Command::Start(slot.clone(), operation, caller));
        Self { client, slot: Some(slot) }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if let Some(slot) = self.slot.take() {
            self.client.shared().send(Command::Cancel(slot));
        }
    }
}

impl<T: 'static> Call<T> {
    pub(super) fn new(
        client: &Client,
        operation: Result<Operation, ClientError>,
        goal: Goal<T>,
    ) -> Self {
        Self { client: client.clone(), operation, on_progress: None, cancellation: None, goal }
    }

    fn edit(self, edit: impl FnOnce(Operation) -> Operation) -> Self {
        Self { operation: self.operation.map(edit), ..self }
    }

    /// Bounds the whole call, its questions, pages and polls included. The default is
    /// [`Limits::call_timeout`](crate::Limits::call_timeout), which a task renews with each poll.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.edit(|it| it.timeout(timeout))
    }

    /// Asks for progress. `hook` runs on the connection's task, so it must not block.
    pub fn on_progress(self, hook: impl FnMut(ProgressParams) + Send + 'static) -> Self {
        Self { on_progress: Some(Box::new(hook)), ..self.edit(Operation::progress) }
    }

    /// Cancels the call when `cancellation` is given, which is how another thread stops a `wait`.
    pub fn cancellation(self, cancellation: Cancellation) -> Self {
        Self { cancellation: Some(cancellation), ..self }
    }

    /// Adds an entry to the request's `_meta`, such as `traceparent`.
    pub fn meta(self, key: impl Into<String>, value: impl Into<serde_json::Value>) -> Self {
        self.edit(|it| it.meta(key, value))
    }

    /// Allows it to be sent again, up to three times, if its HTTP exchange breaks or the server is
    /// unavailable. By default it is not, since the server may have acted on it.
    pub fn idempotent(self) -> Self {
        self.edit(Operation::idempotent)
    }

    /// Asks the server even if an earlier result is still fresh by its cache hint.
    pub fn fresh(self) -> Self {
        self.edit(Operation::fresh)
    }

    /// Takes a tool's result as it comes, whatever the tool's output schema says.
    pub fn unchecked(self) -> Self {
        self.edit(Operation::unchecked)
    }

    /// Sends it, and blocks this thread until it has ended.
    ///
    /// # Errors
    /// See [`ClientErrorKind`].
    ///
    /// # Panics
    /// As [`Deferred::wait`].
    pub fn wait(self) -> Result<T, ClientError> {
        self.into_future().wait()
    }
}

impl<T: 'static> IntoFuture for Call<T> {
    type Output = Result<T, ClientError>;
    type IntoFuture = Deferred<Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { client, operation, on_progress, cancellation, goal } = self;
        Deferred::new(async move {
            let run = async {
                match goal {
                    Goal::Decoded(decode) => decode(finish(client, operation?, on_progress).await?),
                    Goal::Started(start) => start(client, operation?).await,
                }
            };
            let Some(cancellation) = cancellation else { return run.await };
            let cancelled =
                |_| ClientError::new(ClientErrorKind::Cancelled, "the caller gave the signal");
            cancellation.guard(run).await.map_err(cancelled)?
        })
    }
}

async fn finish(
    client: Client,
    operation: Operation,
    on_progress: Option<OnProgress>,
) -> Result<RawResult, ClientError> {
    let (result, finished) = oneshot::channel();
    let mut ticket = Ticket::start(client, operation, Caller::Call { result, on_progress });
    let outcome = finished.await;
    ticket.slot = None;
    outcome.map_err(|_| ticket.client.shared().failure())?
}

impl<T> fmt::Debug for Call<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").finish_non_exhaustive()
    }
}
