//! An amount that many callers share, so that none of them can take all of it.
//!
//! It works on any thread without a lock. So what each caller holds is kept in a fixed table of counters
//! (a count-min sketch), which can take a caller for greedier than it is, but never for less.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use super::Caller;

/// With two counters each, about one pair of callers in 65,000 is taken for one.
const COUNTERS: usize = 512;

/// An amount, such as bytes or threads, that callers take [`Share`]s of. Clones are the same budget.
///
/// Most of it goes to whoever comes first. The rest is a reserve for modest callers: those that hold
/// nothing yet, or would hold at most a quarter of what is then left. Half of the reserve is open to
/// a modest [channel](Caller::channel) of a greedy address.
///
/// ```
/// use mcp_engine_core::machine::{Budget, Caller};
///
/// let budget = Budget::new(160);
/// let take_one = |name| {
///     let mut share = budget.share(Caller::principal(name));
///     share.resize(1).then_some(share)
/// };
/// let greedy = Vec::from_iter(std::iter::from_fn(|| take_one("greedy")));
/// assert_eq!(greedy.len(), 150);
/// assert!(take_one("modest").is_some());
/// ```
#[derive(Clone)]
pub struct Budget(Arc<Ledger>);

struct Ledger {
    common: usize,
    limit: usize,
    used: AtomicUsize,
    /// The part of that which is only set aside.
    promised: AtomicUsize,
    /// What the parties hold, and then what the channels do. It is empty if there is only one caller.
    counters: Box<[AtomicUsize]>,
}

/// A part of a [`Budget`], which is given back on drop.
pub struct Share {
    budget: Budget,
    caller: Caller,
    size: AtomicUsize,
    pub(super) kind: ShareKind,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ShareKind {
    Held,
    /// Room for what does not exist yet.
    Promised,
    /// Leave to go ahead without any.
    Pass,
}

impl Budget {
    /// A budget of `limit`, of which a sixteenth is the reserve.
    pub fn new(limit: usize) -> Self {
        let reserve = Self::reserve_of(limit);
        Self::with_reserve(limit - reserve, reserve)
    }

    /// How much of `limit` is kept for modest callers.
    pub fn reserve_of(limit: usize) -> usize {
        limit / 16 + usize::from(limit % 16 >= 8)
    }

    /// Whether a caller may use a reserve. It holds `others`, wants `size` beside that, and would leave
    /// `left`.
    pub fn is_modest(others: u64, size: u64, left: u64) -> bool {
        others == 0 || others.saturating_add(size) <= left / 4
    }

    pub(super) fn with_reserve(common: usize, reserve: usize) -> Self {
        Self::with_counters(common, reserve, 2 * COUNTERS)
    }

    pub(super) fn for_one_caller(common: usize, reserve: usize) -> Self {
        Self::with_counters(common, reserve, 0)
    }

    fn with_counters(common: usize, reserve: usize, counters: usize) -> Self {
        Self(Arc::new(Ledger {
            common,
            limit: common.saturating_add(reserve),
            used: AtomicUsize::new(0),
            promised: AtomicUsize::new(0),
            counters: (0..counters).map(|_| AtomicUsize::new(0)).collect(),
        }))
    }

    /// A share of nothing yet.
    pub fn share(&self, caller: Caller) -> Share {
        Share { budget: self.clone(), caller, size: AtomicUsize::new(0), kind: ShareKind::Held }
    }

    /// What all shares hold together.
    pub fn used(&self) -> usize {
        self.0.used.load(Relaxed)
    }

    /// What exists, and is not only set aside.
    pub(super) fn held(&self) -> usize {
        self.used().saturating_sub(self.0.promised.load(Relaxed))
    }

    /// The most that any one principal or address holds.
    pub(super) fn most_held(&self) -> usize {
        self.0.counters.iter().take(COUNTERS).map(|it| it.load(Relaxed)).max().unwrap_or(0)
    }

    /// The part that goes to whoever comes first.
    pub(super) fn common(&self) -> usize {
        self.0.common
    }

    /// What the principal or address of `caller` holds.
    pub fn held_by(&self, caller: Caller) -> usize {
        self.0.least(&places(caller)[..2])
    }

    /// Whether nobody holds over twice as much as `caller` would with `more`.
    #[cfg(feature = "http")]
    pub(super) fn is_among_greediest(&self, caller: Caller, more: usize) -> bool {
        self.held_by(caller) + more >= self.most_held() / 2
    }

    /// Whether `caller` could take `size` now.
    pub fn has_room(&self, caller: Caller, size: usize) -> bool {
        self.0.admits(caller, 0, size, self.used())
    }
}

/// Two counters for its party, and two for its channel.
fn places(caller: Caller) -> [usize; 4] {
    let place = |bits: u64| bits as usize % COUNTERS;
    let Caller { party, channel, .. } = caller;
    [place(party), place(party >> 32), COUNTERS + place(channel), COUNTERS + place(channel >> 32)]
}

impl Ledger {
    fn least(&self, places: &[usize]) -> usize {
        let counter = |place: &usize| self.counters.get(*place).unwrap_or(&self.used).load(Relaxed);
        places.iter().map(counter).min().unwrap_or(0)
    }

    /// Whether a share may grow from `before` to `size`, while all shares hold `used`.
    fn admits(&self, caller: Caller, before: usize, size: usize, used: usize) -> bool {
        let total = used.saturating_add(size - before);
        if total <= self.common {
            return true;
        }
        let is_modest = |places: &[usize], ceiling: usize| {
            let others = self.least(places).saturating_sub(before);
            total <= ceiling
                && Budget::is_modest(others as u64, size as u64, (ceiling - total) as u64)
        };
        let places = places(caller);
        is_modest(&places[..2], self.limit)
            || is_modest(&places[2..], self.common + (self.limit - self.common) / 2)
    }

    /// The counters wrap, so adding the difference also takes away.
    fn count(&self, share: &Share, before: usize, size: usize) {
        if share.kind == ShareKind::Promised {
            self.promised.fetch_add(size.wrapping_sub(before), Relaxed);
        }
        let [first, second, third, fourth] = places(share.caller);
        let distinct = [
            Some(first),
            (second != first).then_some(second),
            Some(third),
            (fourth != third).then_some(fourth),
        ];
        for counter in distinct.into_iter().flatten().filter_map(|it| self.counters.get(it)) {
            counter.fetch_add(size.wrapping_sub(before), Relaxed);
        }
    }
}

impl Share {
    /// How much it holds.
    pub fn size(&self) -> usize {
        self.size.load(Relaxed)
    }

    /// Makes it hold `size`. If its caller may not have that much, it changes nothing and says so.
    #[must_use]
    pub fn resize(&mut self, size: usize) -> bool {
        let (ledger, before) = (&*self.budget.0, self.size());
        if size <= before {
            self.force(size);
            return true;
        }
        let grow = |used: usize| {
            ledger.admits(self.caller, before, size, used).then(|| used + (size - before))
        };
        let fits = ledger.used.fetch_update(Relaxed, Relaxed, grow).is_ok();
        if fits {
            ledger.count(self, before, size);
            self.size = AtomicUsize::new(size);
        }
        fits
    }

    /// Makes it hold `size` whatever is left, for what exists already and cannot be refused.
    pub fn force(&self, size: usize) {
        if size == self.size() {
            return;
        }
        let (ledger, before) = (&*self.budget.0, self.size.swap(size, Relaxed));
        ledger.used.fetch_add(size.wrapping_sub(before), Relaxed);
        ledger.count(self, before, size);
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.force(0);
    }
}

impl fmt::Debug for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Budget").field("used", &self.used()).field("limit", &self.0.limit).finish()
    }
}

impl fmt::Debug for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Share").field(&self.size()).finish()
    }
}
