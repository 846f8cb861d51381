//! Owns one machine, runs the handlers of its calls and keeps its time. It does no I/O.
//!
//! Every running call is a future that the driver polls itself, when that call's waker asks.

mod calls;
mod handle;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    pin::Pin,
    sync::Arc,
    task::{self, Poll},
};

use self::calls::Running;
pub(super) use self::handle::DriverHandle;
use super::{ServeError, Server, error::discard, registry::Registry, trace::Span};
use crate::{
    Now, Tick,
    codec::Frame,
    machine::{CallId, Change, Delivery, Diagnostic, Lane, ServerEffect, ServerMachine},
    runtime::{Cancellation, Listener, Runtime, Timer, take_turns},
    transport::Port,
    wire::Message,
};

/// How many calls are polled before the transport gets a turn.
const CALLS_PER_TURN: usize = 64;

pub(super) struct Driver {
    pub(super) machine: ServerMachine,
    registry: Arc<Registry>,
    generation: usize,
    watched: BTreeSet<Change>,
    /// The lanes whose handlers have let their connections go.
    #[cfg(feature = "http")]
    pub(super) released: BTreeSet<Lane>,
    handle: Arc<DriverHandle>,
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
    /// It runs in the background, only for the handlers that outlive their connection.
    is_detached: bool,
}

impl Driver {
    pub(super) fn new(server: Server) -> Result<Self, ServeError> {
        Self::on(DriverHandle::new(server, true))
    }

    /// For one message, on the caller's own task.
    pub(super) fn for_message(server: Server) -> Result<Self, ServeError> {
        Self::on(DriverHandle::new(server, false))
    }

    /// A task's time is bounded by its own expiry.
    #[cfg(feature = "tasks")]
    pub(super) fn for_run(server: Server, run: Arc<super::tasks::Run>) -> Result<Self, ServeError> {
        let mut driver = Self::on(DriverHandle::for_run(server, run))?;
        driver.machine.call_timeout = Some(std::time::Duration::MAX);
        Ok(driver)
    }

    fn on(handle: Arc<DriverHandle>) -> Result<Self, ServeError> {
        let server = &handle.server;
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
            handle,
            now: runtime.now(),
            runtime,
            running: BTreeMap::new(),
            woken: VecDeque::new(),
            timer: Timer::default(),
            abandoned: None,
            give_up_at: None,
            closed: false,
            is_detached: false,
        })
    }

    /// The machine has closed, and only its last output remains.
    pub(super) fn is_closed(&self) -> bool {
        self.closed
    }

    pub(super) fn has_handlers(&self) -> bool {
        !self.running.is_empty()
    }

    /// Cancels every call, and waits for the handlers that run on.
    pub(super) async fn wind_down(&mut self) {
        self.machine.close();
        self.act();
        let mut turn = |cx: &mut task::Context<'_>| match self.has_handlers() {
            true => self.poll_due(cx).map(|()| self.turn()).map(|()| None),
            false => Poll::Ready(Some(())),
        };
        std::future::poll_fn(|cx| take_turns(cx, &mut turn)).await;
    }

    /// Drops the handlers that are still running.
    pub(super) fn drop_handlers(&mut self) {
        for running in std::mem::take(&mut self.running).into_values() {
            running.cancel();
        }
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
        let offer = &self.handle.server.shared.offer;
        if offer.generation() != self.generation {
            let (generation, registry) = offer.current();
            self.machine.reconfigure(registry.config.clone());
            self.generation = generation;
            let earlier = std::mem::replace(&mut self.registry, registry);
            discard(earlier);
        }
    }

    fn publish_changes(&mut self) {
        let changes = self.handle.take_changes();
        for change in &changes {
            self.machine.publish(change);
            #[cfg(feature = "tasks")]
            if !self.watched.contains(change) {
                // Its read has ended after its last stream did.
                self.handle.forget_task(change);
            } else if let Some(status) = self.handle.take_status(change) {
                self.machine.publish_task(&status.task, &status.owner);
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
        // Before any change is published, since a stream's token may have expired.
        if self.machine.poll_timeout().is_some_and(|deadline| deadline <= self.now.tick()) {
            self.machine.end_expired_streams(self.now.tick());
        }
        self.publish_changes();
        if self.woken.is_empty() {
            self.handle.take_woken(&mut self.woken);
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
        if !self.woken.is_empty() || self.handle.poll_news(cx).is_ready() {
            return Poll::Ready(());
        }
        if self.give_up_at.is_none() && Pin::new(&mut self.server_closed).poll(cx).is_ready() {
            return Poll::Ready(());
        }
        self.timer.poll(cx, &*self.runtime, self.machine.poll_timeout().or(self.give_up_at))
    }

    /// Carries out the machine's effects, and those that follow from them.
    pub(super) fn act(&mut self) {
        loop {
            if self.give_up_at.is_none() && self.handle.server.is_closed() {
                self.give_up_at =
                    Some(self.now.tick() + self.registry.config.limits.shutdown_grace);
                self.machine.close();
                self.machine.end_of_input(self.now);
            }
            match self.machine.poll_effect() {
                Some(ServerEffect::Call(call)) if self.give_up_at.is_none() => self.start(call),
                Some(ServerEffect::Call(_)) => {}
                Some(ServerEffect::Cancel { call, is_final, .. }) => self.cancel(call, is_final),
                #[cfg(feature = "questions")]
                Some(ServerEffect::Answer { call, question, outcome }) => {
                    if let Some(running) = self.running.get(&call) {
                        running.cx.answered(question, outcome);
                    }
                }
                #[cfg(not(feature = "questions"))]
                Some(ServerEffect::Answer { .. }) => {}
                Some(ServerEffect::Watch(change)) => {
                    self.handle.server.shared.offer.watch(change.clone(), &self.handle);
                    #[cfg(feature = "tasks")]
                    if let Change::Task(id) = &change {
                        self.handle.server.report_task(id);
                    }
                    self.watched.insert(change);
                }
                Some(ServerEffect::Unwatch(change)) => {
                    self.watched.remove(&change);
                    #[cfg(feature = "tasks")]
                    self.handle.forget_task(&change);
                    self.handle.server.shared.offer.unwatch(change, &self.handle);
                }
                Some(ServerEffect::Served { id, method, error }) => {
                    Span::answered(&id, &method, error.is_some())
                }
                Some(ServerEffect::Diagnostic(diagnostic)) => self.diagnose(diagnostic),
                Some(ServerEffect::Closed) => self.closed = true,
                None => return,
            }
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        for change in std::mem::take(&mut self.watched) {
            self.handle.server.shared.offer.unwatch(change, &self.handle);
        }
        if self.is_detached || !self.running.values().any(|it| it.runs_on) {
            return self.drop_handlers();
        }
        let spent = ServerMachine::new(self.registry.config.clone());
        let mut rest = Self {
            machine: std::mem::replace(&mut self.machine, spent),
            registry: self.registry.clone(),
            watched: BTreeSet::new(),
            #[cfg(feature = "http")]
            released: BTreeSet::new(),
            handle: self.handle.clone(),
            runtime: self.runtime.clone(),
            running: std::mem::take(&mut self.running),
            woken: std::mem::take(&mut self.woken),
            timer: Timer::default(),
            server_closed: self.handle.server.shared.closed.listener(),
            abandoned: None,
            is_detached: true,
            ..*self
        };
        rest.machine.close();
        rest.act();
        if rest.has_handlers() {
            self.runtime.spawn(Box::pin(async move { rest.wind_down().await }));
        }
    }
}

impl Port for Driver {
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
        self.handle.server.diagnose(&diagnostic);
    }

    fn transmit_line(&mut self, out: &mut Vec<u8>) -> bool {
        self.machine.poll_transmit(Lane::MAIN, out).is_some()
    }

    fn transmit_message(&mut self) -> Option<Message> {
        self.machine.poll_message(Lane::MAIN)
    }
}
