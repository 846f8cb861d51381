//! Serves a request that stands alone on its caller's own task, with no driver. It gets one only if it
//! needs what a connection adds: notifications, a keep-alive, a timeout, or a life after its caller.

use std::{future::poll_fn, pin::Pin, sync::Arc, task::Poll};

use super::{
    Server,
    driver::{Connection, Driver, OwnedDriver},
    inbox::Inbox,
    offer::Snapshot,
    running::{Report, Running, Step},
};
use crate::{
    Now,
    machine::{Call, OpenCall, Reply},
    runtime::{Cancellation, Timer},
};

/// A request that its connection has been given. It is large, so it is passed on in a box.
pub(super) struct Alone<C> {
    pub(super) server: Server,
    pub(super) snapshot: Snapshot,
    pub(super) connection: C,
    pub(super) start: Now,
    /// Ends the input gracefully.
    pub(super) shutdown: Option<Cancellation>,
    /// The caller's thread has other work, so a handler may need a task of its own.
    pub(super) is_shared: bool,
}

/// The request's call, if it has one that can run at once.
pub(super) type Admitted = Option<(Call, OpenCall)>;

#[allow(clippy::large_enum_variant, reason = "it is matched at once")]
pub(super) enum Served<C: Connection> {
    /// It needed no handler, and any response is ready to transmit.
    Done(Box<Alone<C>>),
    Replied(Box<Alone<C>>, OpenCall, Reply, Report),
    Driven(OwnedDriver<C>),
}

/// A call in progress. Dropping it leaves the call to a driver.
struct Waiting<C: Connection>(Option<(Box<Alone<C>>, OpenCall, Running)>);

impl<C: Connection> Alone<C> {
    pub(super) async fn serve(mut self: Box<Self>, admitted: Admitted) -> Served<C> {
        if admitted.is_none() && !self.connection.machine().has_calls() {
            while let Some(effect) = self.connection.machine().poll_effect() {
                self.server.observe(effect);
            }
            return Served::Done(self);
        }
        let inbox = self.inbox();
        let Some((call, open)) = admitted else { return Served::Driven(self.drive(inbox)) };
        let (this, open, step) = match Running::start(&inbox, &self.snapshot.registry, call) {
            Step::Running(running) => Waiting(Some((self, open, running))).wait(&inbox).await,
            ended => (self, open, ended),
        };
        match step {
            Step::Ended(ended) if !ended.cx.has_posted() => {
                let (reply, report) = ended.into_reply(&this.snapshot.registry.config);
                Served::Replied(this, open, reply, report)
            }
            step => Served::Driven(this.hand_over(inbox, open, step)),
        }
    }

    pub(super) fn inbox(&mut self) -> Arc<Inbox> {
        let output = self.connection.machine().output_budget().clone();
        Arc::new(Inbox::new(self.server.clone(), output, self.is_shared))
    }

    pub(super) fn drive(self, inbox: Arc<Inbox>) -> OwnedDriver<C> {
        Driver::start(inbox, self.snapshot, self.connection, self.shutdown.map(|it| it.listener()))
    }

    fn hand_over(self, inbox: Arc<Inbox>, open: OpenCall, step: Step) -> OwnedDriver<C> {
        let start = self.start;
        let mut driver = self.drive(inbox);
        driver.adopt(start, open, step);
        driver.act();
        driver
    }
}

impl<C: Connection> Waiting<C> {
    /// Until the handler has ended, or the call needs a connection.
    async fn wait(mut self, inbox: &Inbox) -> (Box<Alone<C>>, OpenCall, Step) {
        let (alone, open, running) = self.0.as_mut().expect("it is taken only at the end");
        let timeout = alone.start.tick() + open.timeout();
        let deadline = alone.connection.poll_timeout().map_or(timeout, |other| other.min(timeout));
        let mut closed = alone.server.shared.closed.listener();
        let mut shutdown = alone.shutdown.as_ref().map(Cancellation::listener);
        let mut timer = Timer::default();
        let outcome = poll_fn(|cx| {
            if inbox.poll_woken(cx).is_ready() {
                if let Poll::Ready(outcome) = running.poll() {
                    return Poll::Ready(Some(outcome));
                }
                // It may have woken itself, and other tasks must get their turn first.
                if inbox.poll_news(cx).is_ready() {
                    cx.waker().wake_by_ref();
                }
            }
            let needs_connection = running.cx.has_posted()
                || Pin::new(&mut closed).poll(cx).is_ready()
                || shutdown.as_mut().is_some_and(|it| Pin::new(it).poll(cx).is_ready())
                || timer.poll(cx, &*alone.snapshot.runtime, Some(deadline)).is_ready();
            if needs_connection { Poll::Ready(None) } else { Poll::Pending }
        })
        .await;
        let (alone, open, running) = self.0.take().expect("it is taken only here");
        let step = match outcome {
            Some(outcome) => Step::Ended(running.end(outcome)),
            None => Step::Running(running),
        };
        (alone, open, step)
    }
}

impl<C: Connection> Drop for Waiting<C> {
    fn drop(&mut self) {
        if let Some((alone, open, running)) = self.0.take() {
            let inbox = running.cx.call.inbox.clone();
            drop(alone.hand_over(inbox, open, Step::Running(running)));
        }
    }
}
