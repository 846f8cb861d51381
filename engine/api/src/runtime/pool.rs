//! Runs synchronous handlers off the driver, on a bounded set of threads.
//!
//! Waking a thread costs more than a quick handler does. So one thread works through a burst, and
//! others join only when a job has waited for [`PATIENCE`]. No job waits for one that has already run that long.

#![expect(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "its own threads wait in real time"
)]

use std::{
    pin::Pin,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    task::{Context, Poll},
    time::{Duration, Instant},
};

use futures_channel::oneshot;

use super::{
    Origin, Runtime,
    jobs::{Jobs, Work},
    lock,
};

const PATIENCE: Duration = Duration::from_millis(1);
/// How long an idle thread stays.
const LINGER: Duration = Duration::from_secs(10);

/// How soon twice as many jobs of one handler may run, if none has ended.
const WIDEN_AFTER: Duration = Duration::from_millis(100);

pub(crate) struct Pool {
    max_threads: usize,
    state: Mutex<State>,
}

struct State {
    jobs: Jobs,
    /// When the jobs that are being paced get another try.
    widen_at: Option<Instant>,
    /// How many idle threads will wake for that.
    timekeepers: usize,
    /// Jobs up to this ticket have waited long enough.
    overdue: u64,
    threads: usize,
    /// What wakes each idle thread. The last to have worked is woken first, so that few threads do most of
    /// the work: allocators keep freed memory for each thread apart.
    idle: Vec<Arc<Condvar>>,
    busy: usize,
    /// How many jobs are running that began in this `epoch`, and so may be about to end.
    recent: usize,
    /// The same for the epoch before, while a thread waits to see whether they do.
    watched: Option<usize>,
    epoch: u64,
    /// When the latest job began.
    last_start: Option<Instant>,
    /// A thread has been woken or started, and is about to look at the queue.
    attended: bool,
}

impl State {
    fn needs_thread(&self) -> bool {
        let is_watched = self.watched.is_some() && self.may_free_a_thread();
        !is_watched
            && (self.jobs.first_fresh().is_some()
                || (self.jobs.is_pacing() && self.timekeepers == 0))
    }

    fn may_free_a_thread(&self) -> bool {
        self.recent + self.watched.unwrap_or(0) > 0
    }

    /// Whether a thread that is not busy should leave the next job to one that is.
    fn should_wait(&self) -> bool {
        self.may_free_a_thread()
            && self.jobs.first_fresh().is_some_and(|it| it > self.overdue)
            && self.last_start.is_some_and(|start| start.elapsed() < PATIENCE)
    }

    fn place_among_idle(&self, bell: &Arc<Condvar>) -> Option<usize> {
        self.idle.iter().rposition(|it| Arc::ptr_eq(it, bell))
    }

    fn end_job(&mut self, epoch: u64) {
        self.busy -= 1;
        match (self.epoch - epoch, &mut self.watched) {
            (0, _) => self.recent -= 1,
            (1, Some(watched)) => *watched -= 1,
            _ => {}
        }
    }

    /// Widens if that is due, and says how long it is until the next time.
    fn keep_pace(&mut self) -> Option<Duration> {
        if !self.jobs.is_pacing() {
            self.widen_at = None;
            return None;
        }
        let now = Instant::now();
        if self.widen_at.take_if(|due| *due <= now).is_some() {
            self.jobs.widen();
        }
        Some(*self.widen_at.get_or_insert(now + WIDEN_AFTER) - now)
    }
}

impl Pool {
    pub(crate) fn new(max_threads: usize) -> Arc<Self> {
        let state = State {
            jobs: Jobs::new(max_threads),
            widen_at: None,
            timekeepers: 0,
            overdue: 0,
            threads: 0,
            idle: Vec::new(),
            busy: 0,
            recent: 0,
            watched: None,
            epoch: 0,
            last_start: None,
            attended: false,
        };
        Arc::new(Self { max_threads, state: Mutex::new(state) })
    }

    /// `work` must not panic. Dropping the future withdraws it, if it has not started.
    #[cfg(any(feature = "client", feature = "tasks"))]
    pub(crate) fn run<T: Send + 'static>(
        self: &Arc<Self>,
        runtime: &Arc<dyn Runtime>,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Pending<T> {
        self.run_for(runtime, Origin::default(), work)
    }

    /// Runs `work` when its `origin` has a turn.
    pub(crate) fn run_for<T: Send + 'static>(
        self: &Arc<Self>,
        runtime: &Arc<dyn Runtime>,
        origin: Origin,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Pending<T> {
        let (sender, output) = oneshot::channel();
        let job = Box::new(move || drop(sender.send(work())));
        let ticket = lock(&self.state).jobs.push(job, origin);
        Pending {
            pool: self.clone(),
            runtime: runtime.clone(),
            ticket,
            origin,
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
        origin: Origin,
        work: impl FnOnce() + Send + 'static,
    ) {
        let mut state = lock(&self.state);
        state.jobs.push(Box::new(work), origin);
        self.attend(state, runtime);
    }

    /// Sees to it that a thread will look at the queue. False if there is none and can be none.
    fn attend(
        self: &Arc<Self>,
        mut state: MutexGuard<'_, State>,
        runtime: &Arc<dyn Runtime>,
    ) -> bool {
        if state.attended || !state.needs_thread() || state.busy >= self.max_threads {
            return true;
        }
        state.attended = true;
        if let Some(bell) = state.idle.pop() {
            drop(state);
            bell.notify_one();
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
        let bell = Arc::new(Condvar::new());
        let mut state = lock(&self.state);
        loop {
            state.attended = false;
            while state.watched.is_none() && state.should_wait() {
                let waiting = state.jobs.last_ticket();
                state.watched = Some(std::mem::take(&mut state.recent));
                state.epoch += 1;
                drop(state);
                std::thread::park_timeout(PATIENCE);
                state = lock(&self.state);
                state.watched = None;
                state.overdue = waiting;
            }
            while let Some((job, turn)) = state.jobs.start() {
                let epoch = state.epoch;
                state.busy += 1;
                state.recent += 1;
                state.last_start = Some(Instant::now());
                state.keep_pace();
                self.attend(state, runtime);
                job();
                state = lock(&self.state);
                state.end_job(epoch);
                state.jobs.finish(turn);
            }
            let pace = state.keep_pace();
            if state.jobs.first_fresh().is_some() {
                continue;
            }
            state.idle.push(bell.clone());
            state.timekeepers += usize::from(pace.is_some());
            let rest = pace.unwrap_or(LINGER);
            let is_idle = |state: &mut State| state.place_among_idle(&bell).is_some();
            let waited = bell.wait_timeout_while(state, rest, is_idle);
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
            state.timekeepers -= usize::from(pace.is_some());
            let Some(uncalled) = state.place_among_idle(&bell) else { continue };
            state.idle.remove(uncalled);
            if pace.is_none() {
                state.threads -= 1;
                return;
            }
        }
    }
}

pub(crate) struct Pending<T> {
    pool: Arc<Pool>,
    runtime: Arc<dyn Runtime>,
    ticket: u64,
    origin: Origin,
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
        self.take_back().is_some()
    }

    fn take_back(&self) -> Option<Work> {
        lock(&self.pool.state).jobs.withdraw(self.ticket, self.origin)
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
            && let Some(job) = self.take_back()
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
            self.take_back();
        }
    }
}
