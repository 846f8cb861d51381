//! What a handler knows of its request, and how it reaches the driver from any thread.

use std::{
    fmt,
    pin::Pin,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    task::{self, Poll, Wake},
    time::Duration,
};

#[cfg(feature = "questions")]
use super::dialogue::{Dialogue, Heard};
use super::{
    HandlerError, Identity, Progress, RequestInfo, Server,
    error::guarded,
    handler::Outcome,
    inbox::Inbox,
    provider::{Provided, SlotId},
    trace::Span,
};
use crate::{
    machine::{Call, CallId, Caller, NoRoom, Reply, Share},
    runtime::{Cancellation, Deferred, lock},
    wire::{LoggingLevel, LoggingMessageParams, Notification},
};

/// How many logs and notifications may wait for the driver. More are dropped.
const MAX_NOTES: usize = 4096;

/// A handler's view of the request it serves. It is cheap to clone, and works from any thread.
///
/// What takes time returns a [`Deferred`]: `.await` it in an async handler, `.wait()` in a
/// synchronous one.
#[derive(Clone)]
pub struct Context {
    pub(super) call: Arc<CallState>,
    /// The provider that this context was given to, for finding cycles.
    pub(super) provider: Option<SlotId>,
}

pub(super) struct CallState {
    pub(super) admitted: Call,
    depends_on_caller: AtomicBool,
    pub(super) cancellation: Cancellation,
    pub(super) inbox: Arc<Inbox>,
    /// It is already on the driver's list of calls to look at.
    scheduled: AtomicBool,
    outgoing: Mutex<Outgoing>,
    pub(super) provided: Mutex<Provided>,
    #[cfg(feature = "questions")]
    pub(super) dialogue: Mutex<Option<Box<Dialogue>>>,
    pub(super) span: Span,
}

#[derive(Default)]
struct Outgoing {
    posted: Option<Box<Posted>>,
    /// The room for its result, if its machine has not set that aside.
    room: Option<Arc<Share>>,
    /// No driver will look again.
    ended: bool,
}

/// What a handler has left for the driver.
#[derive(Default)]
pub(super) struct Posted {
    pub(super) progress: Option<Progress>,
    pub(super) notes: Vec<Note>,
    pub(super) dropped: usize,
}

pub(super) enum Note {
    Log(LoggingMessageParams),
    Notify(Notification),
    #[cfg(feature = "questions")]
    Ask(crate::wire::InputRequest, futures_channel::oneshot::Sender<Heard>),
    #[cfg(feature = "http")]
    ReleaseConnection,
}

impl Context {
    #[cfg_attr(
        not(feature = "questions"),
        expect(unused_mut, reason = "it brings no conversation")
    )]
    pub(super) fn new(inbox: Arc<Inbox>, mut admitted: Call, cancellation: Cancellation) -> Self {
        let call = CallState {
            span: Span::of(admitted.request()),
            #[cfg(feature = "questions")]
            dialogue: Mutex::new(admitted.take_conversation().map(Dialogue::resuming)),
            admitted,
            cancellation,
            inbox,
            scheduled: AtomicBool::new(false),
            depends_on_caller: AtomicBool::new(false),
            outgoing: Mutex::default(),
            provided: Mutex::default(),
        };
        Self { call: Arc::new(call), provider: None }
    }

    /// The request: its id, revision and `_meta`, and what the client says of itself.
    pub fn request(&self) -> &RequestInfo {
        self.call.admitted.request()
    }

    /// The verified caller, on a server with an auth provider or a local identity. The result of a call that has asked
    /// for it may depend on it, and so is kept out of shared caches.
    pub fn identity(&self) -> Option<&Identity> {
        let identity = self.call.admitted.identity()?;
        self.note_caller_matters();
        Some(identity)
    }

    /// The HTTP request that carried this call: its headers, its peer, and what layers have added.
    /// Credentials are withheld unless the options [reveal](super::HttpOptions::reveal_credentials) them.
    /// As after [`identity`](Self::identity), the result is kept out of shared caches.
    ///
    /// It is `None` on other transports, and in a task's run, since nothing of it is stored.
    ///
    /// ```
    /// use mcp_engine::{Context, Tool};
    ///
    /// let tenant = Tool::new(|cx: Context| {
    ///     cx.http().and_then(|request| request.header("x-tenant")).unwrap_or("none").to_owned()
    /// });
    /// ```
    #[cfg(feature = "http")]
    pub fn http(&self) -> Option<&super::RequestHead> {
        let head = self.call.admitted.http()?;
        self.note_caller_matters();
        Some(head)
    }

    pub(super) fn note_caller_matters(&self) {
        self.call.depends_on_caller.store(true, Ordering::Relaxed);
    }

    pub(super) fn depends_on_caller(&self) -> bool {
        self.call.depends_on_caller.load(Ordering::Relaxed)
    }

    /// Given when the result is no longer wanted: the client cancelled or left, the call timed
    /// out, or the server closed.
    ///
    /// A tool, or a method of your own, runs on so that no change is left half made. One that works
    /// for long should check this. An async handler is polled once more and dropped only at its
    /// timeout or the end of the shutdown grace, or at once if it cannot write: see
    /// [`Tool::drop_on_cancel`](super::Tool::drop_on_cancel).
    pub fn cancellation(&self) -> &Cancellation {
        &self.call.cancellation
    }

    /// The server that this call runs in.
    pub fn server(&self) -> &Server {
        &self.call.inbox.server
    }

    /// Tells the client how far the call has come, if it asked. It never waits: a value that is
    /// still unsent gives way to the next, and one that has not grown is dropped.
    pub fn progress(&self, progress: Progress) {
        self.leave(|posted| {
            if progress.follows(posted.progress.as_ref()) {
                posted.progress = Some(progress);
            }
        });
    }

    /// Sends the client a log message, if the server was built with
    /// [`logging`](super::ServerBuilder::logging) and the client wants that level. It never waits:
    /// for a client that is not reading, messages are dropped, and counted in a diagnostic.
    pub fn log(&self, level: LoggingLevel, data: impl Into<serde_json::Value>) {
        self.post(Note::Log(LoggingMessageParams::new(level, data)));
    }

    /// Sends a notification that belongs to this request. It is dropped as a log message is.
    pub fn notify(&self, notification: Notification) {
        self.post(Note::Notify(notification));
    }

    /// Closes the HTTP response while the call goes on, so that a long call holds no connection.
    /// The client comes back for the rest. Only sessions of 2025-11-25 allow that; for other
    /// clients it does nothing.
    #[cfg(feature = "http")]
    pub fn release_connection(&self) {
        self.post(Note::ReleaseConnection);
    }

    pub(super) fn post(&self, note: Note) {
        self.leave(|posted| match note {
            Note::Log(_) | Note::Notify(_) if posted.notes.len() >= MAX_NOTES => {
                posted.dropped += 1
            }
            note => posted.notes.push(note),
        });
    }

    fn leave(&self, edit: impl FnOnce(&mut Posted)) {
        let mut outgoing = lock(&self.call.outgoing);
        if !outgoing.ended {
            edit(outgoing.posted.get_or_insert_default());
            drop(outgoing);
            self.call.wake_by_ref();
        }
    }

    /// Whose shares of the server's budgets it takes.
    pub(super) fn caller(&self) -> Caller {
        self.call.inbox.output.caller()
    }

    /// Sets aside room for its result, unless it has enough.
    pub(super) fn reserve_room(&self) -> Result<(), NoRoom> {
        let mut outgoing = lock(&self.call.outgoing);
        if !outgoing.ended {
            let now = || self.server().runtime().map(|it| it.now().tick()).unwrap_or_default();
            self.call.inbox.output.reserve(now, &self.call.admitted, &mut outgoing.room)?;
        }
        Ok(())
    }

    /// Counts its result as output while that is on its way to the driver.
    pub(super) fn charge(&self, reply: &Reply) {
        if let Some(share) = self.call.inbox.output.charge(&self.call.admitted, reply) {
            let mut outgoing = lock(&self.call.outgoing);
            outgoing.room = Some(share).filter(|_| !outgoing.ended);
        }
    }

    pub(super) fn has_posted(&self) -> bool {
        lock(&self.call.outgoing).posted.is_some()
    }

    /// Polls its async handler, on a thread that this may neither block nor unwind.
    pub(super) fn poll_handler<F: Future<Output = Outcome> + ?Sized>(
        &self,
        handler: Pin<&mut F>,
        task: &mut task::Context<'_>,
    ) -> Poll<Outcome> {
        match guarded(|| self.call.span.enter(|| handler.poll(task)))? {
            // Its questions take the place of this outcome.
            #[cfg(feature = "questions")]
            Poll::Pending if self.is_parked() => Poll::Ready(Err(crate::runtime::Cancelled.into())),
            polled => polled,
        }
    }

    /// Lets go of all that the call holds, since a handler's clones of this may live on.
    pub(super) fn end(&self) {
        let posted = std::mem::replace(
            &mut *lock(&self.call.outgoing),
            Outgoing { ended: true, ..Outgoing::default() },
        );
        drop(posted);
        #[cfg(feature = "questions")]
        drop(lock(&self.call.dialogue).take());
        self.drop_provided();
    }

    /// Waits for `duration` on whichever runtime serves the call. It fails early on a cancel.
    pub fn sleep(&self, duration: Duration) -> Deferred<Result<(), HandlerError>> {
        let cx = self.clone();
        Deferred::new(async move {
            let sleep = cx.server().runtime()?.sleep(duration);
            Ok(cx.cancellation().guard(sleep).await?)
        })
    }
}

impl CallState {
    #[cfg(any(feature = "arbitrary", feature = "tasks"))]
    pub(super) fn has_ended(&self) -> bool {
        lock(&self.outgoing).ended
    }
    pub(super) fn id(&self) -> CallId {
        self.admitted.id()
    }
    /// What the handler has reported since the last look.
    pub(super) fn take_posted(&self) -> Option<Box<Posted>> {
        lock(&self.outgoing).posted.take()
    }

    /// The driver is about to look, so whatever happens from now on needs another look.
    pub(super) fn unschedule(&self) {
        self.scheduled.store(false, Ordering::SeqCst);
    }
}

impl Wake for CallState {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.scheduled.swap(true, Ordering::SeqCst) {
            self.inbox.schedule(self.id());
        }
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("request", self.request()).finish_non_exhaustive()
    }
}
