//! One thread that polls every future spawned on [`System`], so that an idle one costs no thread.

use std::{
    collections::VecDeque,
    panic::{self, AssertUnwindSafe},
    sync::{Arc, Condvar, Mutex, Once, PoisonError},
    task::{Context, Wake, Waker},
};

use super::{BoxFuture, Runtime, System, lock};

static WOKEN: Mutex<VecDeque<Arc<Task>>> = Mutex::new(VecDeque::new());
static ARRIVED: Condvar = Condvar::new();

struct Task(Mutex<Option<BoxFuture<'static, ()>>>);

pub(super) fn spawn(future: BoxFuture<'static, ()>) {
    static THREAD: Once = Once::new();
    THREAD.call_once(|| System.spawn_blocking(Box::new(run)).expect("a thread for tasks"));
    Arc::new(Task(Mutex::new(Some(future)))).wake();
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        lock(&WOKEN).push_back(self);
        ARRIVED.notify_one();
    }
}

fn run() {
    loop {
        let woken = ARRIVED.wait_while(lock(&WOKEN), |woken| woken.is_empty());
        let next = woken.unwrap_or_else(PoisonError::into_inner).pop_front();
        let Some(task) = next else { continue };
        let Some(mut future) = lock(&task.0).take() else { continue };
        let waker = Waker::from(task.clone());
        let poll = move || {
            future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending().then_some(future)
        };
        *lock(&task.0) = panic::catch_unwind(AssertUnwindSafe(poll)).ok().flatten();
    }
}
