//! A runtime whose time the test moves.

use std::{
    collections::BTreeMap,
    fmt, io, mem,
    pin::{Pin, pin},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

use crate::{
    Now, Tick,
    runtime::{BoxFuture, Runtime, lock, with_lockstep},
};

/// How often tasks may wake each other while no time passes.
const MAX_ROUNDS: usize = 1_000_000;

/// A deterministic [`Runtime`]: both clocks start at zero, its entropy is a fixed sequence, and its
/// tasks run only inside its methods. Clones are the same clock.
///
/// It polls only what was woken, so a lost wake-up shows. A synchronous handler takes turns with
/// the rest: it may `wait`, and until it does, nothing else runs. Real I/O and other runtimes'
/// timers are not waited for.
///
/// ```
/// use std::time::Duration;
///
/// use mcp_engine::{runtime::Runtime, testing::Clock};
///
/// let (clock, hour) = (Clock::new(), Duration::from_secs(3600));
/// assert_eq!(clock.run(2 * hour, clock.sleep(hour)), Some(()));
/// assert_eq!(clock.now().unix(), hour);
/// ```
#[derive(Clone, Default)]
pub struct Clock(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    now: Now,
    alarms: BTreeMap<(Tick, u64), Waker>,
    sleeps: u64,
    tasks: Vec<(Arc<Flag>, BoxFuture<'static, ()>)>,
    draws: u64,
}

#[derive(Default)]
pub(super) struct Flag {
    asleep: AtomicBool,
}

impl Flag {
    /// Polls `future` if it was woken.
    pub(super) fn poll<F: Future + ?Sized>(
        self: &Arc<Self>,
        future: Pin<&mut F>,
    ) -> Option<Poll<F::Output>> {
        let poll = || future.poll(&mut Context::from_waker(&self.clone().into()));
        (!self.asleep.swap(true, Ordering::SeqCst)).then(|| with_lockstep(poll))
    }
}

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.asleep.store(false, Ordering::SeqCst);
    }
}

impl Clock {
    /// A clock at zero.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs `future` and the tasks, and jumps to the next timer whenever all of them wait. It
    /// gives `None` if the future has not ended once `limit` has passed on this clock.
    ///
    /// # Panics
    /// If they keep waking each other, so that time cannot pass.
    pub fn run<F: IntoFuture>(&self, limit: Duration, future: F) -> Option<F::Output> {
        self.run_for_rounds(limit, None, future)
    }

    /// Also gives `None` once the tasks have had `patience` rounds in a row without waking the future.
    pub(super) fn run_for_rounds<F: IntoFuture>(
        &self,
        limit: Duration,
        patience: Option<usize>,
        future: F,
    ) -> Option<F::Output> {
        let (flag, mut future) = (Arc::<Flag>::default(), pin!(future.into_future()));
        let (end, mut rounds, mut idle_rounds) = (self.now().tick() + limit, 0, 0);
        loop {
            let (was_busy, polled) = (self.poll_tasks(), flag.poll(future.as_mut()));
            idle_rounds = if polled.is_some() { 0 } else { idle_rounds + 1 };
            match (was_busy, polled) {
                (_, Some(Poll::Ready(output))) => return Some(output),
                _ if Some(idle_rounds) == patience => return None,
                (false, None) if self.jump(end) => rounds = 0,
                (false, None) => return None,
                _ => rounds += 1,
            }
            assert!(rounds < MAX_ROUNDS, "a task keeps waking, and never waits");
        }
    }

    /// Lets `duration` pass, and runs the tasks at each timer on the way.
    pub fn advance(&self, duration: Duration) {
        self.run(duration, std::future::pending::<()>());
    }

    /// Runs the tasks until all of them wait. No time passes.
    pub fn settle(&self) {
        self.advance(Duration::ZERO);
    }

    /// Sets both clocks at once, as a suspended process or a corrected wall clock sees it. The
    /// monotonic one never goes back. Timers that are passed fire late, when tasks next run.
    pub fn set(&self, now: Now) {
        let mut state = lock(&self.0);
        state.now = Now::new(now.tick().max(state.now.tick()), now.unix());
        let due = ..=(state.now.tick(), u64::MAX);
        let due = Vec::from_iter(state.alarms.extract_if(due, |_, _| true));
        drop(state);
        due.into_iter().for_each(|(_, waker)| waker.wake());
    }

    /// How many tasks have not ended, once all of them wait.
    pub fn tasks(&self) -> usize {
        self.settle();
        lock(&self.0).tasks.len()
    }

    /// Says whether any was woken.
    pub(super) fn poll_tasks(&self) -> bool {
        let (mut tasks, mut was_busy) = (mem::take(&mut lock(&self.0).tasks), false);
        tasks.retain_mut(|(flag, task)| {
            let poll = flag.poll(task.as_mut());
            was_busy |= poll.is_some();
            poll != Some(Poll::Ready(()))
        });
        let mut state = lock(&self.0);
        tasks.append(&mut state.tasks);
        state.tasks = tasks;
        was_busy
    }

    #[cfg(feature = "arbitrary")]
    pub(super) fn drop_tasks(&self) {
        // One that is dropped may leave its rest to another.
        loop {
            let tasks = mem::take(&mut lock(&self.0).tasks);
            if tasks.is_empty() {
                return;
            }
        }
    }

    pub(super) fn next_timer(&self) -> Option<Tick> {
        lock(&self.0).alarms.keys().next().map(|key| key.0)
    }

    /// Moves to the next timer and says so, or else to `end`.
    fn jump(&self, end: Tick) -> bool {
        let next = self.next_timer().filter(|due| *due <= end);
        let now = self.now();
        self.set(now + next.unwrap_or(end).since(now.tick()));
        next.is_some()
    }
}

impl Runtime for Clock {
    fn now(&self) -> Now {
        lock(&self.0).now
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        let mut state = lock(&self.0);
        state.sleeps += 1;
        Box::pin(Sleep { clock: self.clone(), key: (state.now.tick() + duration, state.sleeps) })
    }

    fn spawn(&self, future: BoxFuture<'static, ()>) {
        lock(&self.0).tasks.push((Arc::default(), future));
    }

    fn spawn_blocking(&self, _: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// No two draws of eight bytes or more are alike, and none is fit for a key.
    fn fill_random(&self, bytes: &mut [u8]) {
        let mut state = lock(&self.0);
        for chunk in bytes.chunks_mut(8) {
            state.draws += 1;
            let word = state.draws.wrapping_mul(0x9e37_79b9_7f4a_7c15).to_be_bytes();
            chunk.copy_from_slice(&word[..chunk.len()]);
        }
    }
}

impl fmt::Debug for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Clock").field("now", &self.now()).finish_non_exhaustive()
    }
}

struct Sleep {
    clock: Clock,
    key: (Tick, u64),
}

impl Future for Sleep {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let mut state = lock(&self.clock.0);
        if self.key.0 <= state.now.tick() {
            return Poll::Ready(());
        }
        let earlier = state.alarms.insert(self.key, cx.waker().clone());
        // A waker may own a sleep, whose drop takes the lock.
        drop((state, earlier));
        Poll::Pending
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        let waker = lock(&self.clock.0).alarms.remove(&self.key);
        drop(waker);
    }
}
