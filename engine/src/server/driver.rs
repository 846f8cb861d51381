//! Owns one machine, runs the handlers of its calls and keeps its time. It does no I/O.
//!
//! Every running call is a future that the driver polls itself, when that call's waker asks.

use std::{
    collections::{BTreeMap, VecDeque},
    pin::Pin,
    sync::{Arc, Mutex},
    task::{self, Poll, Waker},
};

use super::{
    Context, ErrorDetails, HandlerError, ServeError, Server,
    error::{Failure, catch},
    handler::{Outcome, Started},
    registry::Registry,
};
use crate::{
    Now, Tick,
    codec::Frame,
    machine::{Call, CallId, Delivery, Diagnostic, Effect, Lane, Reply, ServerMachine},
    runtime::{BoxFuture, Cancellation, Listener, Runtime, Timer, lock, without_blocking},
    transport::Endpoint,
    wire::Message,
};

/// All that a client learns of an unexpected failure.
const UNEXPECTED: &str = "The tool failed unexpectedly.";
/// How many calls are polled before the transport gets a turn.
const CALLS_PER_TURN: usize = 64;

/// The part of a driver that its calls hold on to.
pub(super) struct Link {
    pub(super) server: Server,
    mailbox: Mutex<Mailbox>,
}

#[derive(Default)]
struct Mailbox {
    woken: VecDeque<CallId>,
    driver: Option<Waker>,
}

impl Link {
    pub(super) fn new(server: Server) -> Arc<Self> {
        Arc::new(Self { server, mailbox: Mutex::default() })
    }

    pub(super) fn schedule(&self, call: CallId) {
        let mut mailbox = lock(&self.mailbox);
        mailbox.woken.push_back(call);
        let driver = mailbox.driver.take();
        drop(mailbox);
        driver.into_iter().for_each(Waker::wake);
    }
}

struct Running {
    cx: Context,
    future: BoxFuture<'static, Outcome>,
}

impl Running {
    fn poll(&mut self) -> Poll<Outcome> {
        let waker = Waker::from(self.cx.call.clone());
        guarded(|| self.future.as_mut().poll(&mut task::Context::from_waker(&waker)))?
    }

    /// One last poll lets the handler see the signal and tidy up.
    fn cancel(mut self) {
        self.cx.cancellation().cancel();
        drop(guarded(|| drop(self.poll())));
        self.cx.drop_provided();
        drop(guarded(|| drop(self)));
    }
}

/// Runs user code on the driver's thread, which it may neither block nor unwind.
pub(super) fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, HandlerError> {
    catch(|| without_blocking(work))
}

pub(super) struct Driver {
    pub(super) machine: ServerMachine,
    registry: Arc<Registry>,
    link: Arc<Link>,
    runtime: Arc<dyn Runtime>,
    now: Now,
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
        if server.is_closed() {
            return Err(ServeError::Closed);
        }
        let (registry, runtime) = (server.shared.registry.clone(), server.runtime()?.clone());
        Ok(Self {
            machine: ServerMachine::new(registry.config.clone()),
            registry,
            server_closed: server.shared.closed.listener(),
            link: Link::new(server),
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
        self.machine.receive(self.now, from, frame);
        self.act();
    }

    pub(super) fn lane_closed(&mut self, lane: Lane) {
        self.machine.lane_closed(self.now, lane);
        self.act();
    }

    /// Does a bounded share of whatever is due.
    pub(super) fn turn(&mut self) {
        self.now = self.runtime.now();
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
        if !self.woken.is_empty() || !mailbox.woken.is_empty() {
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
    fn act(&mut self) {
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
                Some(Effect::Diagnostic(diagnostic)) => self.diagnose(diagnostic),
                Some(Effect::Closed) => self.closed = true,
                None => return,
            }
        }
    }

    fn start(&mut self, Call { id, request, identity, arguments }: Call) {
        let cx = Context::new(self.link.clone(), id, request, identity, Cancellation::new());
        match guarded(|| self.registry.start(&cx, arguments)) {
            Ok(Started::Running(future)) => {
                self.running.insert(id, Running { cx, future });
                self.resume(id);
            }
            Ok(Started::Done(outcome)) => self.finish(id, &cx, outcome),
            Err(panic) => self.finish(id, &cx, Err(panic)),
        }
    }

    fn resume(&mut self, call: CallId) {
        let Some(running) = self.running.get_mut(&call) else { return };
        running.cx.call.unschedule();
        let Poll::Ready(outcome) = running.poll() else {
            return forward(&mut self.machine, call, &running.cx);
        };
        if let Some(Running { cx, future }) = self.running.remove(&call) {
            drop(guarded(|| drop(future)));
            self.finish(call, &cx, outcome);
        }
    }

    fn finish(&mut self, call: CallId, cx: &Context, outcome: Outcome) {
        cx.drop_provided();
        if self.abandoned.as_ref().is_some_and(Cancellation::is_cancelled) {
            drop(guarded(|| drop(outcome)));
            return self.machine.lane_closed(self.now, Lane::MAIN);
        }
        forward(&mut self.machine, call, cx);
        let (reply, cause) = match outcome.map_err(|error| error.0) {
            Ok(reply) => (reply, None),
            Err(Failure::Protocol(error)) => ((*error).into(), None),
            Err(Failure::Shown(error)) => (Reply::tool_error(error.to_string()), None),
            Err(Failure::Unexpected(cause)) => (Reply::tool_error(UNEXPECTED), Some(cause)),
        };
        self.machine.respond(self.now, call, reply);
        let server = &self.link.server;
        let Some(cause) = cause else { return };
        if let Some(hook) = &server.shared.on_error {
            drop(guarded(|| hook(&*cause, ErrorDetails { request: cx.request(), server })));
        }
        drop(guarded(|| drop(cause)));
    }
}

/// Passes on what a handler has reported.
fn forward(machine: &mut ServerMachine, call: CallId, cx: &Context) {
    if let Some(progress) = cx.call.take_progress() {
        machine.progress(call, progress);
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        std::mem::take(&mut self.running).into_values().for_each(Running::cancel);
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
        if let Some(hook) = &self.link.server.shared.on_diagnostic {
            drop(guarded(|| hook(&diagnostic)));
        }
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
pub(super) fn take_turns<T>(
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
