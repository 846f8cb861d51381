//! A runtime whose time the test moves. It polls only what was woken, so a lost wake-up shows.

use std::{
    future::poll_fn,
    io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

use mcp_engine::{
    Now, Tick,
    runtime::{BoxFuture, Runtime},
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
pub struct Clock(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    now: Now,
    alarms: Vec<(Tick, Waker)>,
    tasks: Vec<(Arc<Flag>, BoxFuture<'static, ()>)>,
    draws: u8,
}

impl Clock {
    /// Runs the background tasks until all of them wait.
    pub fn settle(&self) {
        let mut was_busy = true;
        while std::mem::take(&mut was_busy) {
            let mut tasks = std::mem::take(&mut self.0.lock().unwrap().tasks);
            tasks.retain_mut(|(flag, task)| {
                let Some(waker) = flag.take() else { return true };
                was_busy = true;
                task.as_mut().poll(&mut Context::from_waker(&waker)).is_pending()
            });
            self.0.lock().unwrap().tasks.extend(tasks);
        }
    }

    pub fn advance(&self, seconds: u64) {
        self.settle();
        for _ in 0..seconds {
            let mut state = self.0.lock().unwrap();
            state.now = state.now + Duration::from_secs(1);
            let now = state.now.tick();
            let due = Vec::from_iter(state.alarms.extract_if(.., |(due, _)| *due <= now));
            drop(state);
            due.into_iter().for_each(|(_, waker)| waker.wake());
            self.settle();
        }
    }

    pub fn tasks(&self) -> usize {
        self.settle();
        self.0.lock().unwrap().tasks.len()
    }
}

impl Runtime for Clock {
    fn now(&self) -> Now {
        self.0.lock().unwrap().now
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        let (clock, due) = (self.clone(), self.now().tick() + duration);
        Box::pin(poll_fn(move |cx| {
            if due <= clock.now().tick() {
                return Poll::Ready(());
            }
            clock.0.lock().unwrap().alarms.push((due, cx.waker().clone()));
            Poll::Pending
        }))
    }

    fn spawn(&self, future: BoxFuture<'static, ()>) {
        self.0.lock().unwrap().tasks.push((Arc::default(), future));
    }

    fn spawn_blocking(&self, _: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        let mut state = self.0.lock().unwrap();
        state.draws += 1;
        bytes.fill(state.draws);
    }
}
