//! One operation, from its options to its typed result.

use std::{fmt, time::Duration};

use futures_channel::oneshot;

use super::{
    Client, ClientError, ClientErrorKind, Responder, Step,
    driver::{Caller, Command, OwnHooks, Slot},
    responder::Responders,
    rounds::{Pending, Untaken},
};
use crate::{
    machine::{Operation, RawResult},
    runtime::{Cancellation, Deferred},
    wire::{
        ClientCapabilities, CreateMessageParams, CreateMessageResult, ElicitParams, ElicitResult,
        ListRootsParams, LoggingLevel, LoggingMessageParams, ProgressParams, Root,
    },
};

pub(super) type Decode<T> = fn(RawResult) -> Result<T, ClientError>;

/// How a call comes by its output.
pub(super) enum Goal<T> {
    Decoded(Decode<T>),
    /// It is the operation itself, which goes on.
    Started(fn(Client, Operation) -> Deferred<Result<T, ClientError>>),
}

/// A request that has not been sent yet: set its options, then `.await` it or
/// [`wait`](Self::wait) for it. Dropping its future cancels it on the server.
#[must_use = "nothing is sent until you `.await` it or call `wait`"]
pub struct Call<T> {
    client: Client,
    operation: Result<Operation, ClientError>,
    hooks: Option<Box<OwnHooks>>,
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

    /// Takes what the driver has said of the operation, which needs no cancel any more.
    pub(super) fn settle(
        &mut self,
        outcome: Result<Result<RawResult, ClientError>, oneshot::Canceled>,
    ) -> Result<RawResult, ClientError> {
        self.slot = None;
        outcome.map_err(|_| self.client.shared().failure())?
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
        Self { client: client.clone(), operation, hooks: None, cancellation: None, goal }
    }

    pub(crate) fn edit(self, edit: impl FnOnce(Operation) -> Operation) -> Self {
        Self { operation: self.operation.map(edit), ..self }
    }

    /// Bounds the whole call, its questions, pages and polls included. The default is
    /// [`Limits::call_timeout`](crate::Limits::call_timeout), which a task renews with each poll.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.edit(|it| it.timeout(timeout))
    }

    /// Asks for progress. `hook` runs on the connection's task, so it must not block.
    pub fn on_progress(mut self, hook: impl FnMut(ProgressParams) + Send + 'static) -> Self {
        self.hooks.get_or_insert_default().on_progress = Some(Box::new(hook));
        self.edit(Operation::progress)
    }

    /// Asks for this call's log from `level` up. `hook` runs on the connection's task, so it must not block.
    pub fn on_log(
        mut self,
        level: LoggingLevel,
        hook: impl FnMut(LoggingMessageParams) + Send + 'static,
    ) -> Self {
        self.hooks.get_or_insert_default().on_log = Some(Box::new(hook));
        self.edit(|it| it.log_level(level))
    }

    /// Takes this call's forms, in place of [the client's handler](super::ClientBuilder::on_elicit). A legacy
    /// server asks only what the client has [declared](super::ClientBuilder::declare).
    ///
    /// A modern question names its call. Over Streamable HTTP, whatever comes on a call's response
    /// belongs to that call. On stdio and HTTP+SSE, a log message or a legacy question names no
    /// call. It then goes to a call only if no other call is open, and none was given up in the
    /// last minute. Otherwise it goes to the client's handler, as does whatever comes on a
    /// session's own stream. A question that finds no handler is refused.
    pub fn on_elicit<M>(self, handler: impl Responder<ElicitParams, ElicitResult, M>) -> Self {
        self.respond(|own| own.add_form(handler))
    }

    /// As [`on_elicit`](Self::on_elicit), for a URL to visit.
    pub fn on_elicit_url<M>(self, handler: impl Responder<ElicitParams, ElicitResult, M>) -> Self {
        self.respond(|own| own.add_url(handler))
    }

    /// As [`on_elicit`](Self::on_elicit), for a question to a model.
    pub fn on_sample<M>(
        self,
        handler: impl Responder<CreateMessageParams, CreateMessageResult, M>,
    ) -> Self {
        self.respond(|own| own.add_sampling(handler))
    }

    /// As [`on_elicit`](Self::on_elicit), for the folders that the caller works in.
    pub fn on_roots<M>(self, handler: impl Responder<ListRootsParams, Vec<Root>, M>) -> Self {
        self.respond(|own| own.add_roots(handler))
    }

    fn respond(mut self, add: impl FnOnce(&mut Responders)) -> Self {
        let capabilities = self.client.shared().capabilities.clone();
        let own = &mut self.hooks.get_or_insert_default().responders;
        let own = own.get_or_insert_with(|| Responders::declaring(capabilities));
        add(own);
        let capabilities = own.capabilities.clone();
        self.declare(capabilities)
    }

    /// Declares these to a modern server for this call, in place of the client's.
    pub fn declare(self, capabilities: ClientCapabilities) -> Self {
        self.edit(|it| it.capabilities(capabilities))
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
    /// unavailable. By default only what changes nothing is, since the server may have acted on it.
    pub fn idempotent(self) -> Self {
        self.edit(Operation::idempotent)
    }

    /// Asks the server even if an earlier result is still fresh by its cache hint.
    pub fn fresh(self) -> Self {
        self.edit(Operation::fresh)
    }

    /// Takes a tool's result as it comes, whatever the tool's output schema says.
    ///
    /// Without this, the client checks each result of a listed tool, including the result of a task
    /// that the call follows. `call_tool_as` uses the schema in the tool that it is given.
    ///
    /// | Case | Outcome |
    /// |---|---|
    /// | The result breaks the listed schema | the tools are listed again, unless the cached list is fresh, and the current schema decides |
    /// | The result has no structured content | an error, unless the revision cannot carry that content |
    /// | The tool reports a failure | not checked |
    /// | The tool was not listed before the call, or `await_task` is given only a task's id | not checked |
    /// | The schema is unusable, or too costly to check | the result passes, with a diagnostic |
    pub fn unchecked(self) -> Self {
        self.edit(Operation::unchecked)
    }

    /// Ends with the result as the server wrote it, in place of a `T`. A subscription has none, and fails.
    pub fn raw(self) -> Call<RawResult> {
        let Self { client, mut operation, hooks, cancellation, goal } = self;
        if matches!(goal, Goal::Started(_)) {
            operation =
                Err(ClientError::new(ClientErrorKind::Arguments, "a subscription has no result"));
        }
        Call { client, operation, hooks, cancellation, goal: Goal::Decoded(Ok) }
    }

    /// Sends it, and ends with its result or with its first questions, for you to answer when you can.
    /// No handler is asked them, so [declare](super::ClientBuilder::declare) what you answer.
    pub fn in_rounds(self) -> Deferred<Result<Step<T>, ClientError>> {
        let Goal::Decoded(decode) = self.goal else {
            let done = self.into_future();
            return Deferred::new(async { done.await.map(Step::Done) });
        };
        let Self { client, operation, hooks, cancellation, .. } = self;
        Deferred::new(async move {
            let (untaken, mut hooks) = (Untaken::default(), hooks.unwrap_or_default());
            hooks.untaken = Some(untaken.clone());
            let (sender, result) = oneshot::channel();
            let caller = Caller::Call { result: sender, hooks: Some(hooks) };
            let ticket = Ticket::start(client, operation?.wait_for_answers(), caller);
            Pending { ticket, result, early_result: None, untaken, decode, cancellation }
                .step()
                .await
        })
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
        let Self { client, operation, hooks, cancellation, goal } = self;
        Deferred::new(async move {
            let run = async {
                match goal {
                    Goal::Decoded(decode) => {
                        let (result, finished) = oneshot::channel();
                        let caller = Caller::Call { result, hooks };
                        let mut ticket = Ticket::start(client, operation?, caller);
                        let outcome = finished.await;
                        decode(ticket.settle(outcome)?)
                    }
                    Goal::Started(start) => start(client, operation?).await,
                }
            };
            unless_cancelled(cancellation.as_ref(), run).await?
        })
    }
}

pub(super) async fn unless_cancelled<T>(
    cancellation: Option<&Cancellation>,
    work: impl Future<Output = T>,
) -> Result<T, ClientError> {
    let Some(cancellation) = cancellation else { return Ok(work.await) };
    let cancelled = |_| ClientError::new(ClientErrorKind::Cancelled, "the caller gave the signal");
    cancellation.guard(work).await.map_err(cancelled)
}

impl<T> fmt::Debug for Call<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").finish_non_exhaustive()
    }
}
