//! The engine's fake clock in whole seconds, and a waker for what a test polls by hand.

use std::{
    io,
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Wake, Waker},
    time::Duration,
};

use mcp_engine::{
    Now,
    runtime::{BoxFuture, Runtime},
    testing,
};

#[derive(Default)]
pub struct Flag {
    asleep: AtomicBool,
}

impl Flag {
    /// The waker to poll with, if a poll is due.
    pub fn take(self: &Arc<Self>) -> Option<Waker> {
        (!self.asleep.swap(true, Ordering::SeqCst)).then(|| self.clone().into())
    }
}

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.asleep.store(false, Ordering::SeqCst);
    }
}

#[derive(Clone, Default)]
pub struct Clock(testing::Clock);

impl Clock {
    pub fn advance(&self, seconds: u64) {
        self.0.advance(Duration::from_secs(seconds));
    }
}

impl Deref for Clock {
    type Target = testing::Clock;

    fn deref(&self) -> &testing::Clock {
        &self.0
    }
}

impl Runtime for Clock {
    fn now(&self) -> Now {
        self.0.now()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        self.0.sleep(duration)
    }

    fn spawn(&self, future: BoxFuture<'static, ()>) {
        self.0.spawn(future);
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        self.0.spawn_blocking(work)
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        self.0.fill_random(bytes);
    }
}
