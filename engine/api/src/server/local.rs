//! Handlers that are not `Send`, run by the thread that owns their state.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    fmt,
    future::poll_fn,
    marker::PhantomData,
    pin::Pin,
    sync::{Arc, Weak},
    task::{self, Poll, Waker},
};

use super::{
    Context, HandlerError,
    error::guarded,
    function::{CallBorrowing, CallMut, CallOnce},
    handler::{Arguments, Asynchronous, Body, Erased, Outcome, Synchronous},
    parameter::{Needs, Parameters},
    remote::{Remote, remote},
    signature::{Conclude, Erase, OurErrors, OwnErrors, Returned},
};
use crate::{
    machine::NoRoom,
    runtime::{Cancelled, Notified},
    schema::Schema,
};

type LocalFuture = Pin<Box<dyn Future<Output = Outcome>>>;
type LocalBody<S> =
    Box<dyn FnMut(&mut S, Arguments<'static>, Context) -> Result<LocalFuture, HandlerError>>;

/// Owns handlers that hold an `Rc`, a `RefCell` or anything else that must stay on one thread.
///
/// What it hands out is an ordinary [`Handler`](super::Handler), for a server on any thread. Each
/// call waits until this thread runs it, in [`tick`](Self::tick) or [`run`](Self::run). A handler
/// must not block, and may be `FnMut`; one that asks questions must be async. Once the host is
/// dropped, its calls fail.
///
/// A `LocalHost::<S>::default()` also lends state: a synchronous handler may take `&mut S` first, and
/// gets what [`tick_with`](Self::tick_with) is given.
///
/// ```
/// use std::{cell::Cell, rc::Rc};
///
/// use mcp_engine::{Client, Server, Tool, server::LocalHost};
///
/// let (mut host, lives) = (LocalHost::new(), Rc::new(Cell::new(3)));
/// let seen = lives.clone();
/// let tool = Tool::new(host.handler(move || seen.get().to_string()));
/// let server = Server::builder("game", "1.0.0").tool("lives", tool).build()?;
///
/// let player = std::thread::spawn(|| {
///     Client::builder("player", "1.0.0").connect(server).wait()?.call_tool("lives", ()).wait()
/// });
/// while !player.is_finished() {
///     host.tick();
/// }
/// assert_eq!(player.join().unwrap()?.text(), "3");
/// # Ok::<(), mcp_engine::BoxError>(())
/// ```
pub struct LocalHost<S = ()> {
    bodies: Vec<LocalBody<S>>,
    queue: Arc<Notified<Queue>>,
    running: Vec<Pin<Box<dyn Future<Output = ()>>>>,
}

#[derive(Default)]
struct Queue {
    /// By ticket, so that a cancelled call can leave.
    jobs: BTreeMap<u64, Job>,
    last_ticket: u64,
}

struct Job {
    body: usize,
    arguments: Arguments<'static>,
    remote: Remote,
}

/// Withdraws a call that the host has not started, when dropped.
struct Ticket(Weak<Notified<Queue>>, u64);

/// A handler that posts each call to its [`LocalHost`].
pub struct LocalHandler<Kind>(Erased, PhantomData<fn() -> Kind>);

/// A function in one of the shapes of a [`Handler`](super::Handler), but neither `Send` nor `Sync`.
#[diagnostic::on_unimplemented(
    message = "this function cannot be a local handler",
    note = "after any `&mut` state that its host lends, it takes by value its arguments as one struct with \
            `Deserialize` and `JsonSchema`, any `State`s, and last a `Context`, each with its type written out",
    note = "it returns what any handler of its kind does; an async one must be `Clone`",
    note = "for an error type other than `HandlerError`, use `LocalHost::fallible`"
)]
pub trait LocalFn<Kind, Marker, S = ()>: Localize<Kind, Marker, S, OurErrors> {}

#[diagnostic::do_not_recommend]
impl<F: Localize<Kind, Marker, S, OurErrors>, Kind, Marker, S> LocalFn<Kind, Marker, S> for F {}

/// A [`LocalFn`] whose error type implements [`Disclose`](super::Disclose).
#[diagnostic::on_unimplemented(
    message = "this function cannot be a fallible local handler",
    note = "it takes what any local handler does, and returns a `Result` whose error implements `Disclose`"
)]
pub trait FallibleLocalFn<Kind, Marker, S = ()>: Localize<Kind, Marker, S, OwnErrors> {}

#[diagnostic::do_not_recommend]
impl<F: Localize<Kind, Marker, S, OwnErrors>, Kind, Marker, S> FallibleLocalFn<Kind, Marker, S>
    for F
{
}

/// Public only so that `LocalFn` can name it.
pub trait Localize<Kind, Marker, S, Errors>: 'static {
    fn localize(self, host: &mut LocalHost<S>) -> LocalHandler<Kind>;
}

#[derive(Debug)]
pub struct Borrowing;

impl<S> Default for LocalHost<S> {
    fn default() -> Self {
        Self { bodies: Vec::new(), queue: Arc::default(), running: Vec::new() }
    }
}

impl LocalHost {
    /// A host with no handlers.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs the calls that have arrived, and moves the async ones on. It never blocks.
    pub fn tick(&mut self) {
        self.tick_with(&mut ());
    }

    /// Runs calls as they arrive, for as long as it is awaited.
    pub async fn run(&mut self) -> Infallible {
        poll_fn(|cx| {
            self.poll(&mut (), cx);
            Poll::Pending
        })
        .await
    }
}

impl<S> LocalHost<S> {
    /// Keeps `function`, and gives a handler that stands for it.
    pub fn handler<Kind, M>(&mut self, function: impl LocalFn<Kind, M, S>) -> LocalHandler<Kind> {
        function.localize(self)
    }

    /// [`handler`](Self::handler) for a function with another error type, as [`fallible`](super::fallible) takes.
    pub fn fallible<Kind, M>(
        &mut self,
        function: impl FallibleLocalFn<Kind, M, S>,
    ) -> LocalHandler<Kind> {
        function.localize(self)
    }

    /// [`tick`](LocalHost::tick), lending `state` to the handlers that take it.
    pub fn tick_with(&mut self, state: &mut S) {
        self.poll(state, &mut task::Context::from_waker(Waker::noop()));
    }

    pub(crate) fn poll(&mut self, state: &mut S, task: &mut task::Context<'_>) {
        self.running.retain_mut(|call| call.as_mut().poll(task).is_pending());
        let jobs = self.queue.watch(task, |queue| std::mem::take(&mut queue.jobs));
        for (ticket, job) in jobs {
            if let Err(no_room) = job.remote.cx.reserve_room() {
                self.postpone(ticket, job, no_room, task);
                continue;
            }
            let Job { body, arguments, remote } = job;
            let cx = remote.cx.clone();
            let started =
                guarded(|| cx.call.span.enter(|| self.bodies[body](state, arguments, cx.clone())));
            // Its result must be counted before the next call looks for room.
            let mut call = Box::pin(remote.run(async { started??.await }));
            if call.as_mut().poll(task).is_pending() {
                self.running.push(call);
            }
        }
    }

    /// Queues a call again once there is room for its result.
    fn postpone(&mut self, ticket: u64, job: Job, no_room: NoRoom, task: &mut task::Context<'_>) {
        let queue = self.queue.clone();
        self.running.push(Box::pin(async move {
            match job.remote.cx.wait_for_room(no_room).await {
                Ok(()) => drop(queue.edit(|queue| queue.jobs.insert(ticket, job))),
                Err(error) => job.remote.run(async { Err(error) }).await,
            }
        }));
        task.waker().wake_by_ref();
    }

    fn add<Kind>(
        &mut self,
        declare: fn(&mut Needs),
        output: Option<Arc<Schema>>,
        body: LocalBody<S>,
    ) -> LocalHandler<Kind> {
        let (queue, index) = (Arc::downgrade(&self.queue), self.bodies.len());
        self.bodies.push(body);
        let post = move |arguments: Arguments<'_>, cx: &Context| {
            let queue = queue.upgrade().ok_or("the local host has been dropped")?;
            let (remote, mut outcome) = remote(cx);
            let job = Job { body: index, arguments: arguments.into_owned(), remote };
            let ticket = Ticket(Arc::downgrade(&queue), queue.edit(|queue| queue.push(job)));
            let cancellation = cx.cancellation().clone();
            Ok(Box::pin(poll_fn(move |task| {
                if cancellation.is_cancelled() && ticket.withdraw() {
                    return Poll::Ready(Err(Cancelled.into()));
                }
                Pin::new(&mut outcome).poll(task)
            })) as _)
        };
        // Posting takes no time, so it needs no task of its own.
        let mut handler = Erased::new(declare, output, Body::Async(Arc::new(post)));
        handler.settings.is_local = true;
        LocalHandler(handler.inline(), PhantomData)
    }
}

impl Queue {
    fn push(&mut self, job: Job) -> u64 {
        self.last_ticket += 1;
        self.jobs.insert(self.last_ticket, job);
        self.last_ticket
    }
}

impl Ticket {
    /// Says whether it could: not once the host has started the call.
    fn withdraw(&self) -> bool {
        self.0.upgrade().and_then(|queue| queue.with(|it| it.jobs.remove(&self.1))).is_some()
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.withdraw();
    }
}

impl<Kind: 'static> Erase<Kind, LocalHost, OurErrors> for LocalHandler<Kind> {
    fn erase(self) -> Erased {
        self.0
    }
}

impl<F, Kind, S, Errors, P, Roles> Localize<Kind, (Borrowing, P, Roles), S, Errors> for F
where
    F: CallBorrowing<S, P> + 'static,
    P: Parameters<Roles>,
    Errors: Conclude<Kind, F::Returned>,
{
    fn localize(mut self, host: &mut LocalHost<S>) -> LocalHandler<Kind> {
        let body: LocalBody<S> = Box::new(move |state, arguments, cx| {
            let done = self.invoke_with(state, P::extract(Some(arguments), &cx)?);
            Ok(Box::pin(std::future::ready(Errors::conclude(done))))
        });
        host.add(P::declare, Errors::schema(), body)
    }
}

impl<F, Kind, S, Errors, P, Roles> Localize<Kind, (Synchronous, P, Roles), S, Errors> for F
where
    F: CallMut<P, Returned: Returned<Synchronous>> + 'static,
    P: Parameters<Roles>,
    Errors: Conclude<Kind, F::Returned>,
{
    fn localize(mut self, host: &mut LocalHost<S>) -> LocalHandler<Kind> {
        let body: LocalBody<S> = Box::new(move |_, arguments, cx| {
            let done = self.invoke_mut(P::extract(Some(arguments), &cx)?);
            Ok(Box::pin(std::future::ready(Errors::conclude(done))))
        });
        host.add(P::declare, Errors::schema(), body)
    }
}

impl<F, Kind, S, Errors, P, Roles> Localize<Kind, (Asynchronous, P, Roles), S, Errors> for F
where
    F: CallOnce<P, Returned: Future + 'static> + Clone + 'static,
    P: Parameters<Roles>,
    Errors: Conclude<Kind, <F::Returned as Future>::Output>,
{
    fn localize(self, host: &mut LocalHost<S>) -> LocalHandler<Kind> {
        let body: LocalBody<S> = Box::new(move |_, arguments, cx| {
            let parameters = P::extract(Some(arguments), &cx)?;
            let running = self.clone().invoke_once(parameters);
            Ok(Box::pin(async move { Errors::conclude(running.await) }))
        });
        host.add(P::declare, Errors::schema(), body)
    }
}

impl<S> fmt::Debug for LocalHost<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalHost").field("running", &self.running.len()).finish_non_exhaustive()
    }
}

impl<Kind> fmt::Debug for LocalHandler<Kind> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalHandler").finish_non_exhaustive()
    }
}
