//! Owns one machine, runs the handlers of its calls and keeps its time. It does no I/O.
//!
//! Every running call is a future that the driver polls itself, when that call's waker asks.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    pin::Pin,
    sync::{Arc, Mutex},
    task::{self, Poll, Waker},
};

use super::{
    Context, ErrorDetails, HandlerError, Next, ServeError, Server,
    context::Note,
    error::{Failure, catch},
    handler::{Outcome, Started},
    registry::Registry,
    trace::Span,
};
use crate::{
    Now, Tick,
    codec::Frame,
    machine::{
        Call, CallId, Change, Delivery, Diagnostic, Effect, Extras, Lane, Reply, ServerMachine,
    },
    runtime::{BoxFuture, Cancellation, Listener, Runtime, Timer, lock, without_blocking},
    transport::Endpoint,
    wire::{Message, RpcError, method},
};

/// How many calls are polled before the transport gets a turn.
const CALLS_PER_TURN: usize = 64;

/// The part of a driver that its calls hold on to.
pub(super) struct Link {
    pub(super) server: Server,
    /// The run of a task that this driver is for.
    #[cfg(feature = "tasks")]
    pub(super) run: Option<Arc<super::tasks::Run>>,
    mailbox: Mutex<Mailbox>,
}

#[derive(Default)]
struct Mailbox {
    woken: VecDeque<CallId>,
    changes: BTreeSet<Change>,
    /// The latest known version of each task that is watched, and its state until that is published.
    #[cfg(feature = "tasks")]
    tasks: BTreeMap<Change, (u64, Option<Arc<super::tasks::Status>>)>,
    driver: Option<Waker>,
}

impl Link {
    pub(super) fn new(server: Server) -> Arc<Self> {
        Arc::new(Self {
            server,
            #[cfg(feature = "tasks")]
            run: None,
            mailbox: Mutex::default(),
        })
    }

    pub(super) fn schedule(&self, call: CallId) {
        self.post(|mailbox| mailbox.woken.push_back(call));
    }

    pub(super) fn changed(&self, change: Change) {
        self.post(|mailbox| _ = mailbox.changes.insert(change));
    }

    /// A task is read again for any connection's new stream, so only a later version counts.
    #[cfg(feature = "tasks")]
    pub(super) fn task_changed(&self, id: &Arc<str>, status: &Arc<super::tasks::Status>) {
        let change = Change::Task(id.clone());
        self.post(|mailbox| {
            if mailbox.tasks.get(&change).is_none_or(|known| known.0 < status.version) {
                mailbox.tasks.insert(change.clone(), (status.version, Some(status.clone())));
                mailbox.changes.insert(change);
            }
        });
    }

    #[cfg(feature = "tasks")]
    fn take_status(&self, change: &Change) -> Option<Arc<super::tasks::Status>> {
        lock(&self.mailbox).tasks.get_mut(change)?.1.take()
    }

    fn post(&self, edit: impl FnOnce(&mut Mailbox)) {
        let mut mailbox = lock(&self.mailbox);
        edit(&mut mailbox);
        let driver = mailbox.driver.take();
        drop(mailbox);
        driver.into_iter().for_each(Waker::wake);
    }
}

/// What a call's handler is given, beside its context.
pub(super) struct Input {
    pub(super) arguments: String,
    pub(super) template: Option<Arc<str>>,
}

struct Running {
    cx: Context,
    future: BoxFuture<'static, Outcome>,
}

impl Running {
    fn poll(&mut self) -> Poll<Outcome> {
        let waker = Waker::from(self.cx.call.clone());
        let poll = || self.future.as_mut().poll(&mut task::Context::from_waker(&waker));
        guarded(|| self.cx.call.span.enter(poll))?
    }

    /// One last poll lets the handler see the signal and tidy up.
    fn cancel(mut self) {
        self.cx.cancellation().cancel();
        drop(guarded(|| drop(self.poll())));
        self.cx.end();
        drop(guarded(|| drop(self)));
    }
}

/// Runs user code on the driver's thread, which it may neither block nor unwind.
pub(crate) fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, HandlerError> {
    catch(|| without_blocking(work))
}

pub(super) struct Driver {
    pub(super) machine: ServerMachine,
    registry: Arc<Registry>,
    generation: usize,
    watched: BTreeSet<Change>,
    /// The lanes whose handlers have let their connections go.
    #[cfg(feature = "http")]
    pub(super) released: BTreeSet<Lane>,
    link: Arc<Link>,
    pub(super) runtime: Arc<dyn Runtime>,
    pub(super) now: Now,
    running: BTreeMap<CallId, Running>,
    woken: VecDeque<CallId>,
    timer: Timer,
    server_closed: Listener,
    /// Given once nobody wants the output. A handler may see it before the driver is dropped.
    pub(super) abandoned: Option<Cancellation>,
    /// When to stop waiting for a peer that does not read, once the server has been closed.
    give_up_at: Option<Tick>,
    closed: bool,
}

impl Driver {
    pub(super) fn new(server: Server) -> Result<Self, ServeError> {
        Self::on(Link::new(server))
    }

    /// A task's time is bounded by its own expiry.
    #[cfg(feature = "tasks")]
    pub(super) fn for_run(server: Server, run: Arc<super::tasks::Run>) -> Result<Self, ServeError> {
        let mut driver =
            Self::on(Arc::new(Link { server, run: Some(run), mailbox: Mutex::default() }))?;
        driver.machine.call_timeout = Some(std::time::Duration::MAX);
        Ok(driver)
    }

    fn on(link: Arc<Link>) -> Result<Self, ServeError> {
        let server = &link.server;
        if server.is_closed() {
            return Err(ServeError::Closed);
        }
        #[cfg(feature = "tasks")]
        server.start_background();
        let ((generation, registry), runtime) =
            (server.shared.offer.current(), server.runtime()?.clone());
        Ok(Self {
            machine: ServerMachine::new(registry.config.clone()),
            registry,
            generation,
            watched: BTreeSet::new(),
            #[cfg(feature = "http")]
            released: BTreeSet::new(),
            server_closed: server.shared.closed.listener(),
            link,
            now: runtime.now(),
            runtime,
            running: BTreeMap::new(),
            woken: VecDeque::new(),
            timer: Timer::default(),
            abandoned: None,
            give_up_at: None,
            closed: false,
        })
    }

    /// The machine has closed, and only its last output remains.
    pub(super) fn is_closed(&self) -> bool {
        self.closed
    }

    pub(super) fn has_given_up(&self) -> bool {
        self.give_up_at.is_some_and(|deadline| deadline <= self.now.tick())
    }

    pub(super) fn deliver(&mut self, from: Delivery<'_>, frame: Frame<'_>) {
        self.refresh();
        self.machine.receive(self.now, from, frame);
        self.act();
    }

    #[cfg(feature = "http")]
    pub(super) fn deliver_read(
        &mut self,
        from: &Delivery<'_>,
        incoming: crate::codec::Incoming<'_>,
    ) {
        self.refresh();
        self.machine.receive_read(self.now, from, incoming);
        self.act();
    }

    #[cfg(feature = "http")]
    pub(super) fn config(&self) -> &crate::machine::ServerConfig {
        &self.registry.config
    }

    #[cfg(feature = "http")]
    pub(super) fn shrink_to_fit(&mut self) {
        self.machine.shrink_to_fit();
        if self.running.is_empty() {
            self.running = BTreeMap::new();
        }
    }

    /// Takes up what the catalog has changed.
    fn refresh(&mut self) {
        let offer = &self.link.server.shared.offer;
        if offer.generation() != self.generation {
            let (generation, registry) = offer.current();
            self.machine.reconfigure(registry.config.clone());
            self.generation = generation;
            let earlier = std::mem::replace(&mut self.registry, registry);
            drop(guarded(|| drop(earlier)));
        }
    }

    fn publish_changes(&mut self) {
        let changes = std::mem::take(&mut lock(&self.link.mailbox).changes);
        for change in &changes {
            self.machine.publish(change);
            #[cfg(feature = "tasks")]
            if !self.watched.contains(change) {
                // Its read has ended after its last stream did.
                lock(&self.link.mailbox).tasks.remove(change);
            } else if let Some(status) = self.link.take_status(change) {
                self.machine.publish_task(&status.task, status.owner.as_deref());
            }
        }
    }

    pub(super) fn lane_closed(&mut self, lane: Lane) {
        self.machine.lane_closed(self.now, lane);
        self.act();
    }

    /// Does a bounded share of whatever is due.
    pub(super) fn turn(&mut self) {
        self.now = self.runtime.now();
        self.refresh();
        self.publish_changes();
        if self.woken.is_empty() {
            std::mem::swap(&mut self.woken, &mut lock(&self.link.mailbox).woken);
        }
        self.act();
        for _ in 0..CALLS_PER_TURN {
            let Some(call) = self.woken.pop_front() else { break };
            self.resume(call);
            self.act();
        }
        if self.machine.poll_timeout().is_some_and(|deadline| deadline <= self.now.tick()) {
            self.machine.handle_timeout(self.now);
            self.act();
        }
    }

    /// Ready if another [`turn`](Self::turn) is due; otherwise wakes the task when one is.
    pub(super) fn poll_due(&mut self, cx: &mut task::Context<'_>) -> Poll<()> {
        let mut mailbox = lock(&self.link.mailbox);
        if !self.woken.is_empty() || !mailbox.woken.is_empty() || !mailbox.changes.is_empty() {
            return Poll::Ready(());
        }
        mailbox.driver = Some(cx.waker().clone());
        drop(mailbox);
        if self.give_up_at.is_none() && Pin::new(&mut self.server_closed).poll(cx).is_ready() {
            return Poll::Ready(());
        }
        self.timer.poll(cx, &*self.runtime, self.machine.poll_timeout().or(self.give_up_at))
    }

    /// Carries out the machine's effects, and those that follow from them.
    pub(super) fn act(&mut self) {
        loop {
            if self.give_up_at.is_none() && self.link.server.is_closed() {
                self.give_up_at =
                    Some(self.now.tick() + self.registry.config.limits.shutdown_grace);
                self.machine.close();
            }
            match self.machine.poll_effect() {
                Some(Effect::Call(call)) if self.give_up_at.is_none() => self.start(call),
                Some(Effect::Call(_)) => {}
                Some(Effect::Cancel { call, .. }) => {
                    self.running.remove(&call).into_iter().for_each(Running::cancel);
                }
                #[cfg(feature = "questions")]
                Some(Effect::Answer { call, question, outcome }) => {
                    if let Some(running) = self.running.get(&call) {
                        running.cx.answered(question, outcome);
                    }
                }
                #[cfg(not(feature = "questions"))]
                Some(Effect::Answer { .. }) => {}
                Some(Effect::Watch(change)) => {
                    self.link.server.shared.offer.watch(change.clone(), &self.link);
                    #[cfg(feature = "tasks")]
                    if let Change::Task(id) = &change {
                        self.link.server.report_task(id);
                    }
                    self.watched.insert(change);
                }
                Some(Effect::Unwatch(change)) => {
                    self.watched.remove(&change);
                    #[cfg(feature = "tasks")]
                    lock(&self.link.mailbox).tasks.remove(&change);
                    self.link.server.shared.offer.unwatch(change, &self.link);
                }
                Some(Effect::Answered { id, method, error }) => {
                    Span::answered(&id, &method, error.is_some())
                }
                Some(Effect::Diagnostic(diagnostic)) => self.diagnose(diagnostic),
                Some(Effect::Closed) => self.closed = true,
                None => return,
            }
        }
    }

    fn start(&mut self, Call { id, request, identity, arguments, extras }: Call) {
        let cx = Context::new(self.link.clone(), id, request, identity, Cancellation::new());
        match guarded(|| cx.call.span.enter(|| self.start_handler(&cx, arguments, extras)))
            .flatten()
        {
            Ok(Started::Running(future)) => {
                self.running.insert(id, Running { cx, future });
                self.resume(id);
            }
            Ok(Started::Done(outcome)) => self.finish(id, &cx, outcome),
            Err(error) => self.finish(id, &cx, Err(error)),
        }
    }

    fn start_handler(
        &self,
        cx: &Context,
        arguments: String,
        extras: Option<Box<Extras>>,
    ) -> Result<Started, HandlerError> {
        #[cfg(feature = "questions")]
        cx.resume_conversation(&arguments, extras.as_deref())?;
        let input = Input { arguments, template: extras.and_then(|extras| extras.template) };
        Ok(match cx.server().shared.middleware.is_empty() {
            true => self.registry.start(cx, input),
            false => Next::new(self.registry.clone(), cx.clone(), input).start(),
        })
    }

    fn resume(&mut self, call: CallId) {
        let Some(running) = self.running.get_mut(&call) else { return };
        running.cx.call.unschedule();
        let outcome = match running.poll() {
            Poll::Ready(outcome) => outcome,
            #[cfg(feature = "questions")]
            Poll::Pending if running.cx.is_parked() => Err("it waits for the next round".into()),
            Poll::Pending => {
                let cx = running.cx.clone();
                return self.forward(call, &cx);
            }
        };
        if let Some(Running { cx, future }) = self.running.remove(&call) {
            drop(guarded(|| drop(future)));
            self.finish(call, &cx, outcome);
        }
    }

    fn finish(&mut self, call: CallId, cx: &Context, outcome: Outcome) {
        #[cfg(feature = "questions")]
        let outcome = match cx.end_round(&self.registry.config.limits) {
            Some(questions) => {
                drop(guarded(|| drop(outcome)));
                questions
            }
            None => outcome,
        };
        self.forward(call, cx);
        cx.end();
        if self.abandoned.as_ref().is_some_and(Cancellation::is_cancelled) {
            drop(guarded(|| drop(outcome)));
            return self.machine.lane_closed(self.now, Lane::MAIN);
        }
        // What the handler has changed is announced before its result.
        if !self.watched.is_empty() {
            self.publish_changes();
        }
        let (reply, cause) = into_reply(outcome, cx.request().method() == method::TOOLS_CALL);
        cx.call.span.finish(reply.is_error());
        self.machine.respond(self.now, call, reply);
        let server = &self.link.server;
        let Some(cause) = cause else { return };
        if let Some(hook) = &server.shared.on_error {
            drop(guarded(|| hook(&*cause, ErrorDetails { request: cx.request(), server })));
        }
        drop(guarded(|| drop(cause)));
    }

    /// Passes on what a handler has posted.
    fn forward(&mut self, call: CallId, cx: &Context) {
        let Some(posted) = cx.call.take_posted() else { return };
        if let Some(progress) = posted.progress {
            self.machine.progress(call, progress);
        }
        for note in posted.notes {
            match note {
                Note::Log(message) => self.machine.log(call, message),
                Note::Notify(notification) => self.machine.notify(call, notification),
                #[cfg(feature = "questions")]
                Note::Ask(question, answer) => match self.machine.ask(call, question) {
                    Ok(question) => cx.asked(question, answer),
                    Err(error) => answer.give(Some(Err(error.into()))),
                },
                #[cfg(feature = "http")]
                Note::ReleaseConnection => self.released.extend(self.machine.lane_of(call)),
            }
        }
        if posted.dropped > 0 {
            self.diagnose(Diagnostic::Dropped(posted.dropped));
        }
    }
}

type Cause = Arc<dyn std::error::Error + Send + Sync>;

/// What the client is told, and what only the error hook is.
fn into_reply(outcome: Outcome, is_tool: bool) -> (Reply, Option<Cause>) {
    let shown = |text: String| {
        if is_tool { Reply::tool_error(text) } else { RpcError::internal(text).into() }
    };
    match outcome.map_err(|error| error.0) {
        Ok(reply) => (reply, None),
        Err(Failure::Protocol(error)) => ((*error).into(), None),
        Err(Failure::Forbidden(scopes)) => (Reply::insufficient_scope(&*scopes), None),
        Err(Failure::Shown(error)) => (shown(error.to_string()), None),
        Err(Failure::Unexpected(cause)) => {
            let kind = if is_tool { "tool" } else { "request" };
            (shown(format!("The {kind} failed unexpectedly.")), Some(cause))
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        std::mem::take(&mut self.running).into_values().for_each(Running::cancel);
        for change in std::mem::take(&mut self.watched) {
            self.link.server.shared.offer.unwatch(change, &self.link);
        }
    }
}

impl Endpoint for Driver {
    fn wants_input(&self) -> bool {
        self.machine.wants_input()
    }

    fn receive(&mut self, frame: Frame<'_>) {
        self.deliver(Lane::MAIN.into(), frame);
    }

    fn end_of_input(&mut self) {
        self.machine.end_of_input(self.now);
        self.act();
    }

    fn diagnose(&mut self, diagnostic: Diagnostic) {
        self.link.server.diagnose(&diagnostic);
    }

    fn transmit_line(&mut self, out: &mut Vec<u8>) -> bool {
        self.machine.poll_transmit(Lane::MAIN, out).is_some()
    }

    fn transmit_message(&mut self) -> Option<Message> {
        self.machine.poll_message(Lane::MAIN)
    }
}

/// Repeats `turn` until it gives an output or has nothing to do. It yields now and then, so that a
/// busy connection does not starve the executor's other tasks.
pub(crate) fn take_turns<T>(
    cx: &mut task::Context<'_>,
    mut turn: impl FnMut(&mut task::Context<'_>) -> Poll<Option<T>>,
) -> Poll<T> {
    const TURNS: usize = 16;
    for _ in 0..TURNS {
        if let Some(output) = task::ready!(turn(cx)) {
            return Poll::Ready(output);
        }
    }
    cx.waker().wake_by_ref();
    Poll::Pending
}
