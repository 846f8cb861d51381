//! What the core leaves to its loop: the time, entropy and waiting.

use std::{
    io::{self, ErrorKind},
    time::{Instant, UNIX_EPOCH},
};

use mcp_engine_core::{Now, Tick};
use mio::{Events, Poll};

/// The most that is read from one peer in one turn.
pub const READ_BYTES: usize = 16 * 1024;

pub struct Clock(Instant);

impl Clock {
    pub fn start() -> Self {
        Self(Instant::now())
    }

    pub fn now(&self) -> Now {
        Now::new(Tick::new(self.0.elapsed()), UNIX_EPOCH.elapsed().unwrap_or_default())
    }

    /// Sleeps until there are `events`, or until `due`.
    pub fn wait(&self, poll: &mut Poll, events: &mut Events, due: Option<Tick>) -> io::Result<()> {
        match poll.poll(events, due.map(|due| due.since(self.now().tick()))) {
            Err(error) if error.kind() == ErrorKind::Interrupted => Ok(()),
            outcome => outcome,
        }
    }
}

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has entropy");
    bytes
}

pub fn unless_blocked<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        outcome => outcome.map(Some),
    }
}
