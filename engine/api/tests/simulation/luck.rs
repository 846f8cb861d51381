//! All that a seed decides, and the record of what came of it.

use std::{
    fmt::Display,
    sync::{Arc, Mutex},
    task::{Context, Poll, ready},
    time::Duration,
};

use mcp_engine::{
    runtime::{BoxFuture, Runtime},
    testing::Clock,
};

#[derive(Clone, Copy, Debug)]
pub struct Faults {
    pub slow_readers: bool,
    pub disconnects: bool,
    pub clock_jumps: bool,
    pub store: bool,
}

#[derive(Clone)]
pub struct Luck {
    pub clock: Clock,
    pub faults: Faults,
    random: Arc<Mutex<fastrand::Rng>>,
    trace: Arc<Mutex<Vec<String>>>,
}

impl Luck {
    pub fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let [slow_readers, disconnects, clock_jumps, store] = [(); 4].map(|()| random.u8(..3) == 0);
        let faults = Faults { slow_readers, disconnects, clock_jumps, store };
        Self {
            clock: Clock::new(),
            faults,
            random: Mutex::new(random).into(),
            trace: Arc::default(),
        }
    }

    pub fn below(&self, end: u64) -> u64 {
        self.random.lock().unwrap().u64(..end)
    }

    pub fn one_in(&self, count: u64) -> bool {
        self.below(count) == 0
    }

    /// Often none at all, and from few values, so that events fall on the same instant and race.
    pub fn delay(&self) -> Duration {
        Duration::from_millis(self.below(8).saturating_sub(3) * 10)
    }

    pub fn pause(&self) -> BoxFuture<'static, ()> {
        self.clock.sleep(self.delay())
    }

    /// It is shown if the seed fails.
    pub fn note(&self, event: impl Display) {
        let line = format!("{:?} {event}", self.clock.now().tick().since(Default::default()));
        self.trace.lock().unwrap().push(line);
    }

    pub fn trace(&self) -> Vec<String> {
        self.trace.lock().unwrap().clone()
    }
}

/// Makes a reader late, and its reads short.
pub struct Pace {
    luck: Luck,
    pause: Option<BoxFuture<'static, ()>>,
}

impl Pace {
    pub fn new(luck: &Luck) -> Self {
        Self { luck: luck.clone(), pause: None }
    }

    /// How many bytes may be read now.
    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<usize> {
        let (luck, is_slow) = (&self.luck, self.luck.faults.slow_readers);
        let pause = self.pause.get_or_insert_with(|| match is_slow && luck.one_in(20) {
            true => luck.clock.sleep(Duration::from_secs(2)),
            false => luck.pause(),
        });
        ready!(pause.as_mut().poll(cx));
        self.pause = None;
        Poll::Ready(1 + luck.below(if is_slow { 200 } else { 4000 }) as usize)
    }
}
