//! The order of the calls that wait for room in a shared output budget.
//!
//! A client may read its responses in the order of its requests. If later results took all the room, it
//! would wait for ever for an earlier one. Like a budget, this works on any thread without a lock.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use super::Caller;

/// How many waiting calls are known. Those that find no place have elders who did.
const PLACES: usize = 256;
/// The low bits of a place name its caller, and the rest its ticket.
const CALLER_BITS: u32 = 16;
const EMPTY: u64 = u64::MAX;

#[derive(Debug)]
pub(super) struct Line {
    places: Box<[AtomicU64]>,
    issued: AtomicU64,
    /// The youngest ticket that has been let in.
    let_in: AtomicU64,
}

/// One call's age. Dropping it leaves the line.
#[derive(Debug)]
pub(super) struct Ticket {
    line: Arc<Line>,
    pub(super) mark: u64,
}

impl Line {
    pub(super) fn new() -> Arc<Self> {
        let places = (0..PLACES).map(|_| AtomicU64::new(EMPTY)).collect();
        Arc::new(Self { places, issued: 0.into(), let_in: 0.into() })
    }

    pub(super) fn ticket(self: &Arc<Self>, caller: Caller) -> Ticket {
        let number = self.issued.fetch_add(1, Relaxed);
        Ticket { line: self.clone(), mark: number << CALLER_BITS | u64::from(caller.party as u16) }
    }
}

impl Ticket {
    fn place(&self) -> &AtomicU64 {
        &self.line.places[(self.mark >> CALLER_BITS) as usize % PLACES]
    }

    pub(super) fn wait(&self) {
        self.place().fetch_min(self.mark, Relaxed);
    }

    pub(super) fn enter(&self) {
        self.leave();
        self.line.let_in.fetch_max(self.mark, Relaxed);
    }

    fn leave(&self) {
        _ = self.place().compare_exchange(self.mark, EMPTY, Relaxed, Relaxed);
    }

    /// How many older calls of its caller wait.
    pub(super) fn elders(&self) -> usize {
        let marks = self.line.places.iter().map(|place| place.load(Relaxed));
        marks.filter(|mark| *mark < self.mark && *mark as u16 == self.mark as u16).count()
    }

    /// Whether a younger call has been let in while this one has waited.
    pub(super) fn is_overtaken(&self) -> bool {
        self.place().load(Relaxed) == self.mark && self.line.let_in.load(Relaxed) > self.mark
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.leave();
    }
}
