//! What a handler knows of its request, and how it reaches the driver from any thread.

use std::{
    fmt,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    task::Wake,
    time::Duration,
};

use super::{
    HandlerError, Identity, Progress, RequestInfo, Server,
    driver::Link,
    provider::{Provided, SlotId},
};
use crate::{
    machine::CallId,
    runtime::{Cancellation, Deferred, lock},
};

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
    id: CallId,
    request: RequestInfo,
    identity: Option<Arc<Identity>>,
    cancellation: Cancellation,
    link: Arc<Link>,
    /// It is already on the driver's list of calls to look at.
    scheduled: AtomicBool,
    progress: Mutex<Option<Box<Progress>>>,
    pub(super) provided: Mutex<Provided>,
}

impl Context {
    pub(super) fn new(
        link: Arc<Link>,
        id: CallId,
        request: RequestInfo,
        identity: Option<Arc<Identity>>,
        cancellation: Cancellation,
    ) -> Self {
        let (scheduled, progress, provided) = Default::default();
        let call =
            CallState { id, request, identity, cancellation, link, scheduled, progress, provided };
        Self { call: Arc::new(call), provider: None }
    }

    /// The request: its id, revision and `_meta`, and what the client says of itself.
    pub fn request(&self) -> &RequestInfo {
        &self.call.request
    }

    /// The verified caller, on a server with an auth provider.
    pub fn identity(&self) -> Option<&Identity> {
        self.call.identity.as_deref()
    }

    /// Given when the result is no longer wanted: the client cancelled or left, the call timed
    /// out, or the server closed.
    ///
    /// An async handler is then polled once more and dropped. A synchronous one cannot be
    /// stopped from outside, so one that works for long should check this.
    pub fn cancellation(&self) -> &Cancellation {
        &self.call.cancellation
    }

    /// The server that this call runs in.
    pub fn server(&self) -> &Server {
        &self.call.link.server
    }

    /// Tells the client how far the call has come, if it asked. It never waits: a value that is
    /// still unsent gives way to the next, and one that has not grown is dropped.
    pub fn progress(&self, progress: Progress) {
        let mut unsent = lock(&self.call.progress);
        if progress.follows(unsent.as_deref()) {
            *unsent = Some(Box::new(progress));
            drop(unsent);
            self.call.wake_by_ref();
        }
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
    /// What the handler has reported since the last look.
    pub(super) fn take_progress(&self) -> Option<Progress> {
        lock(&self.progress).take().map(|progress| *progress)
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
            self.link.schedule(self.id);
        }
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("request", self.request()).finish_non_exhaustive()
    }
}

/// Builds a [`Context`] for calling a handler directly: a modern request with the id 0.
///
/// ```
/// use mcp_engine::server::TestContext;
///
/// let cx = TestContext::new().value(42_u32).build();
/// assert_eq!(*cx.get::<u32>().wait().unwrap(), 42);
/// ```
#[derive(Debug, Default)]
#[must_use]
pub struct TestContext {
    server: Option<Server>,
    identity: Option<Arc<Identity>>,
    cancellation: Cancellation,
    provided: Provided,
}

impl TestContext {
    /// No identity, no providers, and not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the providers and the runtime from `server`.
    pub fn server(mut self, server: &Server) -> Self {
        self.server = Some(server.clone());
        self
    }

    /// Makes [`Context::get`] give `value`, whatever provider its type has.
    pub fn value<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.provided.preset(value);
        self
    }

    /// Sets the verified caller.
    pub fn identity(mut self, identity: Identity) -> Self {
        self.identity = Some(Arc::new(identity));
        self
    }

    /// Lets the test cancel the call.
    pub fn cancellation(mut self, cancellation: Cancellation) -> Self {
        self.cancellation = cancellation;
        self
    }

    /// The context.
    pub fn build(self) -> Context {
        let empty = || Server::builder("test", "0").build().expect("an empty server is valid");
        let link = Link::new(self.server.unwrap_or_else(empty));
        let request = RequestInfo::for_test();
        let cx = Context::new(link, CallId::default(), request, self.identity, self.cancellation);
        *lock(&cx.call.provided) = self.provided;
        cx
    }
}
