//! Owns one connection's machine, runs the handlers of its calls and keeps its time. It does no I/O.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    future::poll_fn,
    ops::{Deref, DerefMut},
    pin::Pin,
    sync::Arc,
    task::{self, Poll},
};

use super::{
    context::{Context, Note},
    error::discard,
    inbox::Inbox,
    offer::Snapshot,
    running::{Ended, Running, Step},
};
use crate::{
    Now, Tick,
    machine::{Call, CallId, Change, Diagnostic, OpenCall, Reply, ServerEffect, ServerMachine},
    runtime::{Listener, Timer, take_turns},
};

/// How many calls are polled before the transport gets a turn.
const CALLS_PER_TURN: usize = 64;

/// A machine, or a machine with HTTP around it.
pub(super) trait Connection: Send + 'static {
    fn machine(&mut self) -> &mut ServerMachine;
    fn handle_timeout(&mut self, now: Now);
    fn poll_timeout(&self) -> Option<Tick>;
    /// Nobody will take its output any more.
    fn abandon(&mut self, now: Now);
    #[cfg(feature = "http")]
    fn release(&mut self, _: CallId) {}
}

impl Connection for ServerMachine {
    fn machine(&mut self) -> &mut ServerMachine {
        self
    }

    fn handle_timeout(&mut self, now: Now) {
        self.handle_timeout(now);
    }

    fn poll_timeout(&self) -> Option<Tick> {
        self.poll_timeout()
    }

    fn abandon(&mut self, _: Now) {
        self.close();
    }
}

pub(super) struct Driver<C: Connection> {
    pub(super) connection: C,
    pub(super) now: Now,
    snapshot: Snapshot,
    inbox: Arc<Inbox>,
    watched: BTreeSet<Change>,
    /// How many of the machine's sessions the inbox has been told of.
    sessions_begun: u32,
    running: BTreeMap<CallId, Running>,
    woken: VecDeque<CallId>,
    timer: Timer,
    server_closed: Listener,
    /// Ends the input gracefully.
    shutdown: Option<Listener>,
    /// When to stop waiting for a peer that does not read, once the server has been closed.
    give_up_at: Option<Tick>,
}

/// A driver that moves to a background task when dropped, for as long as a handler runs on.
pub(super) struct OwnedDriver<C: Connection>(Option<Box<Driver<C>>>);

impl<C: Connection> Driver<C> {
    pub(super) fn start(
        inbox: Arc<Inbox>,
        snapshot: Snapshot,
        connection: C,
        shutdown: Option<Listener>,
    ) -> OwnedDriver<C> {
        let mut driver = Box::new(Self {
            connection,
            now: snapshot.runtime.now(),
            snapshot,
            watched: BTreeSet::new(),
            sessions_begun: 0,
            running: BTreeMap::new(),
            woken: VecDeque::new(),
            timer: Timer::default(),
            server_closed: inbox.server.shared.closed.listener(),
            inbox,
            shutdown,
            give_up_at: None,
        });
        driver.act_on_effects();
        OwnedDriver(Some(driver))
    }

    pub(super) fn machine(&mut self) -> &mut ServerMachine {
        self.connection.machine()
    }

    pub(super) fn server(&self) -> &super::Server {
        &self.inbox.server
    }

    pub(super) fn has_given_up(&self) -> bool {
        self.give_up_at.is_some_and(|deadline| deadline <= self.now.tick())
    }

    /// Runs an admitted call. One that ends at once is answered into `out`, and enters no table.
    pub(super) fn serve(&mut self, call: Call, open: OpenCall, out: &mut Vec<u8>) {
        match Running::start(&self.inbox, &self.snapshot.registry, call) {
            Step::Ended(ended) if !ended.cx.has_posted() => {
                self.announce_changes();
                let (reply, report) = ended.into_reply(&self.snapshot.registry.config);
                self.connection.machine().answer(self.now, open, reply, out);
                report.send();
            }
            step => self.adopt(self.now, open, step),
        }
    }

    /// Takes over an admitted call that began at `start`.
    pub(super) fn adopt(&mut self, start: Now, open: OpenCall, step: Step) {
        self.machine().enter(start, open);
        self.follow(step);
    }

    fn follow(&mut self, step: Step) {
        match step {
            Step::Running(running) => {
                let call = running.cx.call.id();
                if running.runs_on {
                    self.machine().hold(call);
                }
                self.forward(&running.cx);
                self.running.insert(call, running);
            }
            Step::Ended(ended) => self.finish(ended),
        }
    }

    fn resume(&mut self, call: CallId) {
        let Some(running) = self.running.get_mut(&call) else { return };
        match running.poll() {
            Poll::Pending => {
                let cx = running.cx.clone();
                self.forward(&cx);
            }
            Poll::Ready(outcome) => {
                if let Some(running) = self.running.remove(&call) {
                    self.finish(running.end(outcome));
                }
            }
        }
    }

    fn finish(&mut self, ended: Ended) {
        let call = ended.cx.call.id();
        if ended.cx.cancellation().is_cancelled() && !self.machine().is_running(call) {
            ended.discard();
            // It goes nowhere, and frees the call's place.
            return self.connection.machine().respond(self.now, call, Reply::unexpected());
        }
        self.forward(&ended.cx);
        self.announce_changes();
        let (reply, report) = ended.into_reply(&self.snapshot.registry.config);
        self.connection.machine().respond(self.now, call, reply);
        report.send();
    }

    /// Passes on what a handler has posted.
    fn forward(&mut self, cx: &Context) {
        let Some(posted) = cx.call.take_posted() else { return };
        let call = cx.call.id();
        if let Some(progress) = posted.progress {
            self.machine().progress(call, progress);
        }
        for note in posted.notes {
            match note {
                Note::Log(message) => self.machine().log(call, message),
                Note::Notify(notification) => self.machine().notify(call, notification),
                #[cfg(feature = "questions")]
                Note::Ask(question, answer) => cx.asked(self.machine().ask(call, question), answer),
                #[cfg(feature = "http")]
                Note::ReleaseConnection => self.connection.release(call),
            }
        }
        if posted.dropped > 0 {
            self.server().diagnose(&Diagnostic::Dropped(posted.dropped));
        }
    }

    /// Takes up what the catalog has changed.
    pub(super) fn refresh(&mut self) {
        let offer = &self.inbox.server.shared.offer;
        if offer.generation() != self.snapshot.generation {
            let (generation, registry) = offer.current();
            self.connection.machine().reconfigure(registry.config.clone());
            self.snapshot.generation = generation;
            discard(std::mem::replace(&mut self.snapshot.registry, registry));
        }
    }

    /// Also called before each result, so that what its handler has changed is announced first.
    fn announce_changes(&mut self) {
        if !self.watched.is_empty() {
            self.publish_changes();
        }
    }

    fn publish_changes(&mut self) {
        for change in self.inbox.take_changes() {
            self.machine().publish(&change);
            #[cfg(feature = "gateway")]
            if self.inbox.take_end(&change) {
                self.machine().end_streams_of(&change);
            }
            #[cfg(feature = "tasks")]
            super::tasks::publish_state(&self.inbox, &change, self.connection.machine());
        }
    }

    /// Does a bounded share of whatever is due.
    pub(super) fn turn(&mut self) {
        self.now = self.snapshot.runtime.now();
        self.refresh();
        self.publish_changes();
        if self.woken.is_empty() {
            self.inbox.take_woken(&mut self.woken);
        }
        self.act();
        for _ in 0..CALLS_PER_TURN {
            let Some(call) = self.woken.pop_front() else { break };
            self.resume(call);
            self.act();
        }
        if self.connection.poll_timeout().is_some_and(|deadline| deadline <= self.now.tick()) {
            self.connection.handle_timeout(self.now);
            self.act();
        }
    }

    /// Ready if another [`turn`](Self::turn) is due; otherwise wakes the task when one is.
    pub(super) fn poll_due(&mut self, cx: &mut task::Context<'_>) -> Poll<()> {
        if !self.woken.is_empty() || self.inbox.poll_news(cx).is_ready() {
            return Poll::Ready(());
        }
        if self.give_up_at.is_none() && Pin::new(&mut self.server_closed).poll(cx).is_ready() {
            return Poll::Ready(());
        }
        if self.shutdown.take_if(|signal| Pin::new(signal).poll(cx).is_ready()).is_some() {
            self.connection.machine().shut_down(self.snapshot.runtime.now());
            return Poll::Ready(());
        }
        let give_up_at = self.give_up_at.filter(|_| !self.has_given_up());
        let deadline = self.connection.poll_timeout().into_iter().chain(give_up_at).min();
        self.timer.poll(cx, &*self.snapshot.runtime, deadline)
    }

    /// Carries out the machine's effects, and closes it if the server has closed.
    pub(super) fn act(&mut self) {
        self.close_with_server();
        self.act_on_effects();
    }

    fn close_with_server(&mut self) {
        if self.give_up_at.is_none() && self.server().is_closed() {
            let grace = self.snapshot.registry.config.limits().get_shutdown_grace();
            self.give_up_at = Some(self.now.tick() + grace);
            self.connection.machine().close();
            self.connection.machine().shut_down(self.now);
        }
    }

    fn act_on_effects(&mut self) {
        let sessions_begun = self.machine().sessions_begun();
        if std::mem::replace(&mut self.sessions_begun, sessions_begun) != sessions_begun {
            self.inbox.session.begin();
        }
        while let Some(effect) = self.machine().poll_effect() {
            match effect {
                ServerEffect::Call(call) if self.give_up_at.is_none() => {
                    self.follow(Running::start(&self.inbox, &self.snapshot.registry, call));
                    self.close_with_server();
                }
                ServerEffect::Cancel { call, is_final: true, .. } => {
                    if let Some(running) = self.running.remove(&call) {
                        running.stop();
                    }
                }
                ServerEffect::Cancel { call, .. } => {
                    if let Some(running) = self.running.get(&call) {
                        running.cx.cancellation().cancel();
                    }
                    self.resume(call);
                }
                #[cfg(feature = "questions")]
                ServerEffect::Answer { call, question, outcome, .. } => {
                    if let Some(running) = self.running.get(&call) {
                        running.cx.answered(question, outcome);
                    }
                }
                ServerEffect::Watch(change) => {
                    self.server().shared.offer.watch(change.clone(), &self.inbox);
                    #[cfg(feature = "tasks")]
                    if let Change::Task(id) = &change {
                        self.server().greet_task_listener(id, &self.inbox);
                    }
                    #[cfg(feature = "gateway")]
                    super::gateway::watch(&self.inbox, &change);
                    self.watched.insert(change);
                }
                ServerEffect::Unwatch(change) => {
                    self.watched.remove(&change);
                    self.unwatch(change);
                }
                other => self.server().observe(other),
            }
        }
    }

    fn unwatch(&self, change: Change) {
        self.server().shared.offer.unwatch(change.clone(), &self.inbox);
        #[cfg(feature = "gateway")]
        super::gateway::unwatch(self.server(), &change);
    }

    /// Waits for the handlers that run on, or until `is_enough`.
    pub(super) async fn run_until(&mut self, is_enough: fn(&Self) -> bool) {
        let look = |this: &mut Self| (this.running.is_empty() || is_enough(this)).then_some(());
        poll_fn(|cx| self.poll_until(cx, look)).await;
    }

    /// Takes turns until `look` finds what it is waiting for.
    pub(super) fn poll_until<T>(
        &mut self,
        cx: &mut task::Context<'_>,
        look: impl Fn(&mut Self) -> Option<T>,
    ) -> Poll<T> {
        take_turns(cx, |cx| {
            let found = look(self);
            if found.is_none() {
                task::ready!(self.poll_due(cx));
                self.turn();
            }
            Poll::Ready(found)
        })
    }

    /// Gives back the room of an emptied table, which adds up over many idle sessions.
    #[cfg(feature = "http")]
    pub(super) fn shrink_to_fit(&mut self) {
        if self.running.is_empty() {
            self.running = BTreeMap::new();
        }
    }
}

impl<C: Connection> Drop for Driver<C> {
    fn drop(&mut self) {
        for running in std::mem::take(&mut self.running).into_values() {
            running.stop();
        }
        self.inbox.session.end();
        for change in std::mem::take(&mut self.watched) {
            self.unwatch(change);
        }
    }
}

impl<C: Connection> Drop for OwnedDriver<C> {
    fn drop(&mut self) {
        let Some(mut driver) = self.0.take().filter(|it| !it.running.is_empty()) else { return };
        driver.connection.abandon(driver.now);
        driver.act();
        if !driver.running.is_empty() {
            let runtime = driver.snapshot.runtime.clone();
            runtime.spawn(Box::pin(async move { driver.run_until(|_| false).await }));
        }
    }
}

impl<C: Connection> Deref for OwnedDriver<C> {
    type Target = Driver<C>;

    fn deref(&self) -> &Driver<C> {
        self.0.as_ref().expect("it is taken only on drop")
    }
}

impl<C: Connection> DerefMut for OwnedDriver<C> {
    fn deref_mut(&mut self) -> &mut Driver<C> {
        self.0.as_mut().expect("it is taken only on drop")
    }
}
