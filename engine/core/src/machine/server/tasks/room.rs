//! Who may take how much of a store. The Redis store repeats this rule in Lua.

use super::StoreError;
use crate::machine::Budget;

/// How full a store is, in bytes, as one write finds it. It keeps any one [account](super::Record::account)
/// from shutting out the others.
///
/// | A write | Fits while the store stays within |
/// |---|---|
/// | a new task | three quarters of its limit |
/// | a task that grows | fifteen sixteenths |
/// | a [small](Self::is_small) change | all but a thirty-second, whatever is [free](Self::free) |
/// | any of those, for a [modest](Budget::is_modest) owner, if it leaves as much as it takes | its limit |
/// | a change that adds nothing | anything |
///
/// An owner is modest if it has no other task, or would hold at most a quarter of what is then left.
///
/// ```
/// use mcp_engine_core::machine::tasks::Room;
///
/// let store = Room::new(1_000_000, 750_000);
/// assert!(store.held(750_000).check_new(1_000).is_err());
/// assert!(store.held(5_000).check_new(1_000).is_ok());
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Room {
    /// The most that it could ever hold.
    capacity: u64,
    /// The most that it can hold now.
    limit: u64,
    used: u64,
    held: u64,
}

impl Room {
    /// What a record is counted as, beside its data.
    pub const OVERHEAD: u64 = 256;
    /// The most that a lease, a cancel or a failure of the server's own adds to a record.
    pub const SMALL_GROWTH: u64 = 256;

    /// A store that holds `used` of `limit`. All of that counts as the writer's, until [`held`](Self::held).
    pub fn new(limit: u64, used: u64) -> Self {
        Self { capacity: limit, limit, used, held: used }
    }

    /// Sets how much of it the account of the written record holds, with that record as it is stored.
    pub fn held(self, held: u64) -> Self {
        Self { held, ..self }
    }

    /// Lowers the limit for now, since the disk or memory beneath has only `free` more to give.
    pub fn free(self, free: u64) -> Self {
        Self { limit: self.limit.min(self.used.saturating_add(free)), ..self }
    }

    /// Whether a change of size is one that a task needs in order to go on or to end.
    pub fn is_small(before: u64, after: u64) -> bool {
        after.saturating_sub(before) <= Self::SMALL_GROWTH
    }

    /// Checks that a new record of `size` fits.
    ///
    /// # Errors
    /// A [full](StoreError::is_full) store.
    pub fn check_new(self, size: u64) -> Result<(), StoreError> {
        self.check(0, size, self.limit - self.limit / 4)
    }

    /// Checks that a record may go from the size `before` to the size `after`.
    ///
    /// # Errors
    /// A [full](StoreError::is_full) store.
    pub fn check_change(self, before: u64, after: u64) -> Result<(), StoreError> {
        if after <= before {
            Ok(())
        } else if Self::is_small(before, after) {
            // Not all of it, or the status messages of many tasks could add up to the reserve.
            self.check(before, after, self.capacity - self.capacity / 32)
        } else {
            self.check(before, after, self.limit - self.limit / 16)
        }
    }

    /// Up to `common`, room goes to whoever comes first.
    fn check(self, before: u64, after: u64, common: u64) -> Result<(), StoreError> {
        let Self { capacity, limit, used, held } = self;
        let growth = after - before;
        let total = used.saturating_add(growth);
        let left = limit.saturating_sub(total);
        let is_modest = Budget::is_modest(held.saturating_sub(before), after, left);
        if total <= common || (is_modest && growth <= left) {
            Ok(())
        } else if after > capacity - capacity / 16 {
            Err(StoreError::too_large(format_args!(
                "a task of {after} bytes can never fit its {capacity}"
            )))
        } else {
            Err(StoreError::full(format_args!(
                "it holds {used} of {limit} bytes, and an owner of {held} wants {growth} more"
            )))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Room;

    #[test]
    fn a_greedy_owner_stops_at_three_quarters_and_its_results_at_fifteen_sixteenths() {
        let room = Room::new(16_000, 11_000);
        assert!(room.check_new(1_000).is_ok() && room.check_new(1_001).is_err());
        assert!(room.check_change(500, 4_500).is_ok() && room.check_change(500, 4_501).is_err());
    }

    #[test]
    fn a_modest_owner_uses_the_reserve_but_never_all_of_it() {
        let room = Room::new(16_000, 15_000);
        assert!(room.held(0).check_new(500).is_ok() && room.held(0).check_new(501).is_err());
        assert!(room.held(100).check_change(100, 600).is_ok());
        assert!(room.held(100).check_new(100).is_ok() && room.held(200).check_new(100).is_err());
    }

    #[test]
    fn a_small_change_gets_half_of_the_reserve_and_one_that_adds_nothing_always_fits() {
        assert!(Room::new(16_000, 15_244).free(0).check_change(500, 756).is_ok());
        assert!(Room::new(16_000, 15_245).check_change(500, 756).is_err());
        assert!(Room::new(16_000, 99_000).check_change(500, 500).is_ok());
    }

    #[test]
    fn only_what_an_empty_store_would_refuse_is_too_large() {
        let refusal = |size| Room::new(16_000, 500).free(0).check_change(500, size).unwrap_err();
        assert!(refusal(15_000).is_full() && !refusal(15_000).is_too_large());
        assert!(refusal(15_001).is_full() && refusal(15_001).is_too_large());
    }
}
