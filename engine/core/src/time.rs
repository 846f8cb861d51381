//! Time as a plain value. Nothing here reads a clock, so it works on wasm and in simulation.

use std::{ops::Add, time::Duration};

/// A point on a monotonic clock, counted from an origin that the caller picks and keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tick {
    nanos: u64,
}

impl Tick {
    /// The point that lies `elapsed` after the origin.
    pub fn new(elapsed: Duration) -> Self {
        Self::default() + elapsed
    }

    /// How long after `earlier` this is; zero if it is not later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.nanos.saturating_sub(earlier.nanos))
    }
}

/// Saturates, so that `Duration::MAX` means never.
impl Add<Duration> for Tick {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        let nanos = u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX);
        Self { nanos: self.nanos.saturating_add(nanos) }
    }
}

/// The present, as the machines are told it. The default is zero on both clocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Now {
    tick: Tick,
    unix: Duration,
}

impl Now {
    /// Joins a reading of the monotonic clock with the time since the Unix epoch.
    pub fn new(tick: Tick, unix: Duration) -> Self {
        Self { tick, unix }
    }

    /// The monotonic reading, which timeouts use.
    pub fn tick(self) -> Tick {
        self.tick
    }

    /// The wall-clock reading, for expiries that other processes must understand.
    pub fn unix(self) -> Duration {
        self.unix
    }
}

impl From<Now> for Tick {
    fn from(now: Now) -> Self {
        now.tick
    }
}

/// Moves both clocks on.
impl Add<Duration> for Now {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self { tick: self.tick + duration, unix: self.unix.saturating_add(duration) }
    }
}
