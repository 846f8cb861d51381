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

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{
    Context, HandlerError,
    error::{discard, guarded},
    handler::{
        Arguments, Asynchronous, Body, Erase, Erased, NoArguments, Outcome, Output, Synchronous,
        WithContext,
    },
};
use crate::runtime::{Giver, Notified, handoff};

type LocalFuture = Pin<Box<dyn Future<Output = Outcome>>>;
type LocalBody = Box<dyn FnMut(Arguments<'static>, Context) -> Result<LocalFuture, HandlerError>>;

/// Owns handlers that hold an `Rc`, a `RefCell` or anything else that must stay on one thread.
///
/// What it hands out is an ordinary [`Handler`](super::Handler), for a server on any thread. Each
/// call waits until this thread runs it, in [`tick`](Self::tick) or [`run`](Self::run). A handler
/// must not block, and may be `FnMut`; one that asks questions must be async. Once the host is
/// dropped, its calls fail.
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
#[derive(Default)]
pub struct LocalHost {
    bodies: Vec<LocalBody>,
    queue: Arc<Notified<Queue>>,
    running: Vec<Running>,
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
    cx: Context,
    answer: Giver<Outcome>,
}

struct Running {
    future: LocalFuture,
    cx: Context,
    answer: Giver<Outcome>,
}

/// Withdraws a call that the host has not started, when dropped.
struct Ticket(Weak<Notified<Queue>>, u64);

/// A handler that posts each call to its [`LocalHost`].
pub struct LocalHandler<Kind>(Erased, PhantomData<fn() -> Kind>);

/// A function in one of the shapes of a [`Handler`](super::Handler), but neither `Send` nor `Sync`.
#[diagnostic::on_unimplemented(
    message = "this function cannot be a local handler of a `{Kind}`",
    note = "it takes `()`, `(Args)`, `(Context)` or `(Args, Context)`, each with its type written out, and \
            returns what any handler of a `{Kind}` does; an async one must be `Clone`"
)]
pub trait LocalFn<Kind, Marker>: Localize<Kind, Marker> {}

#[diagnostic::do_not_recommend]
impl<F: Localize<Kind, Marker>, Kind, Marker> LocalFn<Kind, Marker> for F {}

/// Public only so that `LocalFn` can name it.
pub trait Localize<Kind, Marker>: 'static {
    fn localize(self, host: &mut LocalHost) -> LocalHandler<Kind>;
}

impl LocalHost {
    /// A host with no handlers.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps `function`, and gives a handler that stands for it.
    pub fn handler<Kind, M>(&mut self, function: impl LocalFn<Kind, M>) -> LocalHandler<Kind> {
        function.localize(self)
    }

    /// Runs the calls that have arrived, and moves the async ones on. It never blocks.
    pub fn tick(&mut self) {
        self.poll(&mut task::Context::from_waker(Waker::noop()));
    }

    /// Runs calls as they arrive, for as long as it is awaited.
    pub async fn run(&mut self) -> Infallible {
        poll_fn(|cx| {
            self.poll(cx);
            Poll::Pending
        })
        .await
    }

    fn poll(&mut self, task: &mut task::Context<'_>) {
        let jobs = self.queue.watch(task, |queue| std::mem::take(&mut queue.jobs));
        for Job { body, arguments, cx, answer } in jobs.into_values() {
            match guarded(|| cx.call.span.enter(|| self.bodies[body](arguments, cx.clone())))
                .flatten()
            {
                Ok(future) => {
                    let cancellation = cx.cancellation().clone();
                    let future = Box::pin(async move { cancellation.guard(future).await? });
                    self.running.push(Running { future, cx, answer });
                }
                Err(error) => answer.give(Err(error)),
            }
        }
        for mut running in std::mem::take(&mut self.running) {
            match running.poll(task) {
                Poll::Ready(outcome) => {
                    discard(running.future);
                    running.answer.give(outcome);
                }
                Poll::Pending => self.running.push(running),
            }
        }
    }

    fn add<A: JsonSchema, Kind, R: Output<Kind>>(&mut self, body: LocalBody) -> LocalHandler<Kind> {
        let (queue, index) = (Arc::downgrade(&self.queue), self.bodies.len());
        self.bodies.push(body);
        let post = move |arguments: Arguments<'_>, cx: &Context| {
            let gone = || HandlerError::from("the local host has been dropped");
            let (queue, (answer, answered)) = (queue.upgrade().ok_or_else(gone)?, handoff());
            let job =
                Job { body: index, arguments: arguments.into_owned(), cx: cx.clone(), answer };
            let ticket = Ticket(Arc::downgrade(&queue), queue.edit(|queue| queue.push(job)));
            Ok(Box::pin(async move {
                let _ticket = ticket;
                answered.await.ok_or_else(gone)?
            }) as _)
        };
        LocalHandler(Erased::new::<A, Kind, R>(Body::Async(Arc::new(post))), PhantomData)
    }
}

impl Queue {
    fn push(&mut self, job: Job) -> u64 {
        self.last_ticket += 1;
        self.jobs.insert(self.last_ticket, job);
        self.last_ticket
    }
}

impl Running {
    fn poll(&mut self, task: &mut task::Context<'_>) -> Poll<Outcome> {
        match guarded(|| self.cx.call.span.enter(|| self.future.as_mut().poll(task)))? {
            #[cfg(feature = "questions")]
            Poll::Pending if self.cx.is_parked() => Poll::Ready(Err(super::conversation::parked())),
            polled => polled,
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let job = self.0.upgrade().and_then(|queue| queue.with(|it| it.jobs.remove(&self.1)));
        drop(job);
    }
}

impl<Kind: 'static> Erase<Kind, LocalHost> for LocalHandler<Kind> {
    fn erase(self) -> Erased {
        self.0
    }
}

/// Implements both forms for one list of parameters.
macro_rules! localize {
    ([$($generic:ident)?] $decoded:ty, $marker:ty, ($($type:ty),*), |$arguments:pat, $cx:pat_param| ($($value:expr),*)) => {
        impl<Kind, F, R, $($generic)?> Localize<Kind, (Synchronous, $marker)> for F
        where
            F: FnMut($($type),*) -> R + 'static,
            R: Output<Kind>,
            $($generic: DeserializeOwned + JsonSchema,)?
        {
            fn localize(mut self, host: &mut LocalHost) -> LocalHandler<Kind> {
                host.add::<$decoded, Kind, R>(Box::new(move |arguments, $cx| {
                    let $arguments = arguments.decode::<$decoded>()?;
                    Ok(Box::pin(std::future::ready(self($($value),*).into_reply())))
                }))
            }
        }

        impl<Kind, F, R, $($generic)?> Localize<Kind, (Asynchronous, $marker)> for F
        where
            F: FnOnce($($type),*) -> R + Clone + 'static,
            R: Future<Output: Output<Kind>> + 'static,
            $($generic: DeserializeOwned + JsonSchema,)?
        {
            fn localize(self, host: &mut LocalHost) -> LocalHandler<Kind> {
                host.add::<$decoded, Kind, R::Output>(Box::new(move |arguments, $cx| {
                    let $arguments = arguments.decode::<$decoded>()?;
                    let running = self.clone()($($value),*);
                    Ok(Box::pin(async move { running.await.into_reply() }))
                }))
            }
        }
    };
}

localize!([] NoArguments, (), (), |_, _| ());
localize!([] NoArguments, WithContext, (Context), |_, cx| (cx));
localize!([A] A, (A,), (A), |arguments, _| (arguments));
localize!([A] A, (A, WithContext), (A, Context), |arguments, cx| (arguments, cx));

impl fmt::Debug for LocalHost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalHost").field("running", &self.running.len()).finish_non_exhaustive()
    }
}

impl<Kind> fmt::Debug for LocalHandler<Kind> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalHandler").finish_non_exhaustive()
    }
}
