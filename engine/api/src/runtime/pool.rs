//! Runs synchronous handlers off the driver, on a bounded set of threads.
//!
//! Waking a thread costs more than a quick handler does. So one thread works through a burst, and
//! others join only when a job has waited for [`PATIENCE`].

#![expect(clippy::disallowed_methods, reason = "its own threads wait in real time")]

use std::{
    collections::BTreeMap,
    pin::Pin,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    task::{Context, Poll},
    time::Duration,
};

use futures_channel::oneshot;

use super::{Runtime, lock};

const PATIENCE: Duration = Duration::from_millis(1);
/// How long an idle thread stays.
const LINGER: Duration = Duration::from_secs(10);

type Job = Box<dyn FnOnce() + Send>;

pub(crate) struct Pool {
    max_threads: usize,
    state: Mutex<State>,
    work_arrived: Condvar,
}

#[derive(Default)]
struct State {
    /// By ticket, so that a cancelled job can leave the queue.
    queue: BTreeMap<u64, Job>,
    last_ticket: u64,
    /// Jobs up to this ticket have waited long enough.
    overdue: u64,
    threads: usize,
    idle: usize,
    busy: usize,
    /// A thread that is not busy is about to look at the queue.
    attended: bool,
    /// An idle thread has been told to be that one.
    called: bool,
}

impl State {
    fn push(&mut self, job: Job) -> u64 {
        self.last_ticket += 1;
        self.queue.insert(self.last_ticket, job);
        self.last_ticket
    }
}

impl Pool {
    pub(crate) fn new(max_threads: usize) -> Arc<Self> {
        Arc::new(Self { max_threads, state: Mutex::default(), work_arrived: Condvar::new() })
    }

    /// `work` must not panic. Dropping the future withdraws it, if it has not started.
    pub(crate) fn run<T: Send + 'static>(
        self: &Arc<Self>,
        runtime: &Arc<dyn Runtime>,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Pending<T> {
        let (sender, output) = oneshot::channel();
        let job = Box::new(move || drop(sender.send(work())));
        let ticket = lock(&self.state).push(job);
        Pending {
            pool: self.clone(),
            runtime: runtime.clone(),
            ticket,
            output,
            step: Step::Queued,
            #[cfg(feature = "testing")]
            lockstep: None,
        }
    }

    /// Runs `work`, which must not panic, with nobody waiting for it.
    #[cfg(feature = "system")]
    pub(super) fn detach(
        self: &Arc<Self>,
        runtime: &Arc<dyn Runtime>,
        work: impl FnOnce() + Send + 'static,
    ) {
        let mut state = lock(&self.state);
        state.push(Box::new(work));
        self.attend(state, runtime);
    }

    /// Sees to it that a thread will look at the queue. False if there is none and can be none.
    fn attend(
        self: &Arc<Self>,
        mut state: MutexGuard<'_, State>,
        runtime: &Arc<dyn Runtime>,
    ) -> bool {
        if state.attended || state.queue.is_empty() || state.busy >= self.max_threads {
            return true;
        }
        state.attended = true;
        if state.idle > 0 {
            state.called = true;
            drop(state);
            self.work_arrived.notify_one();
            return true;
        }
        state.threads += 1;
        drop(state);
        let (pool, its_runtime) = (self.clone(), runtime.clone());
        if runtime.spawn_blocking(Box::new(move || pool.work(&its_runtime))).is_ok() {
            return true;
        }
        let mut state = lock(&self.state);
        state.threads -= 1;
        state.attended = false;
        state.threads > 0
    }

    fn work(self: &Arc<Self>, runtime: &Arc<dyn Runtime>) {
        let mut state = lock(&self.state);
        loop {
            while state.busy > 0 && state.queue.keys().next().is_some_and(|it| *it > state.overdue)
            {
                let waiting = state.last_ticket;
                drop(state);
                std::thread::park_timeout(PATIENCE);
                state = lock(&self.state);
                state.overdue = waiting;
            }
            state.attended = false;
            while let Some((_, job)) = state.queue.pop_first() {
                state.busy += 1;
                self.attend(state, runtime);
                job();
                state = lock(&self.state);
                state.busy -= 1;
            }
            state.idle += 1;
            let waited = self.work_arrived.wait_timeout_while(state, LINGER, |it| !it.called);
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
            state.idle -= 1;
            if !std::mem::take(&mut state.called) {
                state.threads -= 1;
                return;
            }
        }
    }

    fn withdraw(&self, ticket: u64) -> Option<Job> {
        lock(&self.state).queue.remove(&ticket)
    }
}

pub(crate) struct Pending<T> {
    pool: Arc<Pool>,
    runtime: Arc<dyn Runtime>,
    ticket: u64,
    output: oneshot::Receiver<T>,
    step: Step,
    #[cfg(feature = "testing")]
    lockstep: Option<super::lockstep::Lockstep>,
}

#[derive(PartialEq)]
enum Step {
    Queued,
    Yielded,
    Attended,
    Done,
}

impl<T> Pending<T> {
    /// Takes the job back, and says whether it could: not once it has started.
    pub(crate) fn withdraw(&self) -> bool {
        self.pool.withdraw(self.ticket).is_some()
    }
}

impl<T> Future for Pending<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        // Yielding once lets the driver queue the rest of a burst before any thread is woken.
        if self.step == Step::Queued {
            self.step = Step::Yielded;
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        #[cfg(feature = "testing")]
        self.lockstep.iter().for_each(|job| job.resume(cx.waker()));
        if std::mem::replace(&mut self.step, Step::Attended) == Step::Yielded
            && !self.pool.attend(lock(&self.pool.state), &self.runtime)
            && let Some(job) = self.pool.withdraw(self.ticket)
        {
            #[cfg(feature = "testing")]
            {
                self.lockstep = super::lockstep::Lockstep::start(job, cx.waker());
            }
            #[cfg(not(feature = "testing"))]
            job();
        }
        let Poll::Ready(Ok(output)) = Pin::new(&mut self.output).poll(cx) else {
            return Poll::Pending;
        };
        self.step = Step::Done;
        Poll::Ready(output)
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        if self.step != Step::Done {
            self.pool.withdraw(self.ticket);
        }
    }
}
