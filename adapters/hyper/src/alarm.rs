//! Timeouts that are set for every request and almost never reached.

use std::{
    pin::Pin,
    sync::{Arc, Mutex, PoisonError},
    task::{Context, Poll, ready},
    time::{Duration, Instant},
};

use mcp_engine::{
    Tick,
    runtime::{BoxFuture, Runtime},
};

/// One timer for deadlines that only move away. It is set again when it rings early, which costs
/// far less than a timer for each.
#[derive(Clone)]
pub(crate) struct Alarm(Arc<Shared>);

struct Shared {
    runtime: Arc<dyn Runtime>,
    timer: Mutex<Option<BoxFuture<'static, ()>>>,
}

pub(crate) struct Deadline {
    alarm: Alarm,
    due: Tick,
}

impl Alarm {
    pub(crate) fn new(runtime: Arc<dyn Runtime>) -> Self {
        Self(Arc::new(Shared { runtime, timer: Mutex::default() }))
    }

    pub(crate) fn after(&self, duration: Duration) -> Deadline {
        Deadline { alarm: self.clone(), due: self.0.runtime.now().tick() + duration }
    }
}

impl Future for Deadline {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Shared { runtime, timer } = &*self.alarm.0;
        let mut timer = timer.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            if let Some(set) = &mut *timer {
                ready!(set.as_mut().poll(cx));
            }
            let left = self.due.since(runtime.now().tick());
            *timer = (!left.is_zero()).then(|| runtime.sleep(left));
            if timer.is_none() {
                return Poll::Ready(());
            }
        }
    }
}

impl hyper::rt::Sleep for Deadline {}

impl hyper::rt::Timer for Alarm {
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn hyper::rt::Sleep>> {
        Box::pin(self.after(duration))
    }

    fn sleep_until(&self, deadline: Instant) -> Pin<Box<dyn hyper::rt::Sleep>> {
        self.sleep(deadline.saturating_duration_since(Instant::now()))
    }
}
