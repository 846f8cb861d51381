//! The standard library as a runtime. Nothing else in this crate reads a clock.

#![expect(clippy::disallowed_types, clippy::disallowed_methods, reason = "this is its job")]

use std::{
    collections::BTreeMap,
    io,
    pin::Pin,
    sync::{Condvar, LazyLock, Mutex, Once, PoisonError},
    task::{Context, Poll, Waker},
    thread,
    time::{Duration, Instant, SystemTime},
};

use super::{BoxFuture, Runtime, lock};
use crate::{Now, Tick};

static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
static ALARMS: Mutex<Alarms> = Mutex::new(Alarms { minted: 0, wakers: BTreeMap::new() });
static EARLIER_ALARM: Condvar = Condvar::new();

/// The operating system's clock, entropy and threads, with no executor. A server starts with it.
///
/// Its timers share one thread. Its tasks share another, and more join while one is blocked.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct System;

impl System {
    /// The runtime. It has no state.
    pub const fn new() -> Self {
        Self
    }

    /// Runs `poll`, a loop of yours that polls a server on no other executor. Async handlers then
    /// get tasks of their own, as they do under [`Deferred::wait`](super::Deferred::wait).
    pub fn enter<T>(self, poll: impl FnOnce() -> T) -> T {
        super::deferred::without_executor(poll)
    }
}

fn tick() -> Tick {
    Tick::new(ORIGIN.elapsed())
}

impl Runtime for System {
    fn now(&self) -> Now {
        Now::new(tick(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        Box::pin(Sleep { deadline: tick() + duration, key: None })
    }

    fn spawn(&self, future: BoxFuture<'static, ()>) {
        super::background::spawn(future);
    }

    /// Handlers that another executor polls stay there, since they may need its timers and sockets.
    fn is_parallel(&self) -> bool {
        super::deferred::has_no_executor()
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        thread::Builder::new().name("mcp-worker".into()).spawn(work).map(drop)
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        getrandom::fill(bytes).expect("the system has a source of randomness");
    }
}

struct Alarms {
    minted: u64,
    wakers: BTreeMap<(Tick, u64), Waker>,
}

struct Sleep {
    deadline: Tick,
    key: Option<u64>,
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        static RINGER: Once = Once::new();
        if self.deadline <= tick() {
            return Poll::Ready(());
        }
        RINGER.call_once(|| {
            thread::Builder::new().name("mcp-timer".into()).spawn(ring).expect("a timer thread");
        });
        let mut alarms = lock(&ALARMS);
        alarms.minted += 1;
        let alarm = (self.deadline, *self.key.get_or_insert(alarms.minted));
        if alarms.wakers.keys().next().is_none_or(|first| alarm < *first) {
            EARLIER_ALARM.notify_one();
        }
        // A waker may own a timer, so it is dropped only once the lock is released.
        let replaced = alarms.wakers.insert(alarm, cx.waker().clone());
        drop((alarms, replaced));
        Poll::Pending
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        drop(self.key.and_then(|key| lock(&ALARMS).wakers.remove(&(self.deadline, key))));
    }
}

fn ring() {
    let mut alarms = lock(&ALARMS);
    loop {
        let wait = alarms.wakers.keys().next().map_or(Duration::MAX, |(due, _)| due.since(tick()));
        if !wait.is_zero() {
            alarms =
                EARLIER_ALARM.wait_timeout(alarms, wait).unwrap_or_else(PoisonError::into_inner).0;
        } else if let Some((_, waker)) = alarms.wakers.pop_first() {
            drop(alarms);
            waker.wake();
            alarms = lock(&ALARMS);
        }
    }
}
