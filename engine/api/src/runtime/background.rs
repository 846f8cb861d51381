//! The executor of [`System`]. An idle task costs no thread, and one that blocks brings in another.

use std::{
    panic::{self, AssertUnwindSafe},
    sync::{Arc, LazyLock, Mutex},
    task::{Context, Wake, Waker},
};

use super::{BoxFuture, Origin, Pool, Runtime, System, deferred::without_executor, lock};

const MAX_THREADS: usize = 256;

static POOL: LazyLock<(Arc<Pool>, Arc<dyn Runtime>)> =
    LazyLock::new(|| (Pool::new(MAX_THREADS), Arc::new(System)));

struct Task(Mutex<State>);

enum State {
    Asleep(BoxFuture<'static, ()>),
    /// It is queued or being polled, or has ended.
    Taken {
        is_woken: bool,
    },
}

pub(super) fn spawn(future: BoxFuture<'static, ()>) {
    Arc::new(Task(Mutex::new(State::Asleep(future)))).wake();
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        let earlier = std::mem::replace(&mut *lock(&self.0), State::Taken { is_woken: true });
        if let State::Asleep(future) = earlier {
            self.queue(future);
        }
    }
}

impl Task {
    fn queue(self: Arc<Self>, future: BoxFuture<'static, ()>) {
        let (pool, runtime) = &*POOL;
        // Tasks may be handlers, so they too take to threads a few at a time.
        pool.detach(runtime, Origin { handler: Some(0), ..Origin::default() }, move || {
            self.poll(future)
        });
    }

    fn poll(self: Arc<Self>, mut future: BoxFuture<'static, ()>) {
        *lock(&self.0) = State::Taken { is_woken: false };
        let waker = Waker::from(self.clone());
        let poll = move || {
            future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending().then_some(future)
        };
        let polled = panic::catch_unwind(AssertUnwindSafe(|| without_executor(poll)));
        let Ok(Some(future)) = polled else { return };
        let mut state = lock(&self.0);
        if matches!(*state, State::Taken { is_woken: true }) {
            drop(state);
            self.queue(future);
        } else {
            *state = State::Asleep(future);
        }
    }
}
