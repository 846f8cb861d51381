//! What tasks need of a database.

use std::time::Duration;

use super::{Record, StoreError};

/// Keeps [`Record`]s by id. It knows nothing of what a task is, so every rule holds on every store.
/// Test yours with [`check_store`](super::check_store).
///
/// Each method is atomic, also among processes, and a write is durable when it returns. Methods
/// may block, for a bounded time: the engine calls them on threads of its own. A write that fails
/// may or may not have happened. Reads have threads of their own, so they never wait behind writes.
///
/// To give each caller a fair share, count the bytes of each [`Record::account`], and ask
/// [`Room`](super::Room) before a write.
pub trait TaskStore: Send + Sync + 'static {
    /// Adds a record, unless the id is taken, and says whether it did.
    fn create(&self, id: &str, record: &Record) -> Result<bool, StoreError>;

    /// The record with this id.
    fn load(&self, id: &str) -> Result<Option<Record>, StoreError>;

    /// Replaces a record if it still has `version`, and says whether it did.
    fn swap(&self, id: &str, version: u64, record: &Record) -> Result<bool, StoreError>;

    /// Removes a record if it still has `version`, and says whether it did.
    fn remove(&self, id: &str, version: u64) -> Result<bool, StoreError>;

    /// The ids of at most `limit` records that are due at or before `now`, earliest first.
    fn due(&self, now: u64, limit: usize) -> Result<Vec<String>, StoreError>;

    /// Whether its methods may wait for anything. If not, they are called in place.
    fn may_block(&self) -> bool {
        true
    }

    /// How long the engine waits for a method, including the wait for a thread to call it on.
    /// Make it a little longer than the store's own timeout. Default: 10 s.
    fn timeout(&self) -> Duration {
        Duration::from_secs(10)
    }
}
