//! What tasks need of a database.

use std::fmt::Display;

/// One task, as a store sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// Grows with each write. It stays below 2^53.
    pub version: u64,
    /// When it must next be looked at, in milliseconds since the Unix epoch. It stays below 2^53.
    pub due: u64,
    /// Opaque bytes, which carry their own format version.
    pub data: Vec<u8>,
}

impl Record {
    /// A record of these parts.
    pub fn new(version: u64, due: u64, data: impl Into<Vec<u8>>) -> Self {
        Self { version, due, data: data.into() }
    }
}

/// Keeps [`Record`]s by id. It knows nothing of what a task is, so every rule holds on every store.
/// Test yours with [`check_store`](super::check_store).
///
/// Each method is atomic, also among processes, and a write is durable when it returns. Methods
/// may block, for a bounded time: the engine calls them on threads of its own. A write that fails
/// may or may not have happened.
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
}

/// Why a store could not do its work. A client is told which of the three it is, never the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the task store {fault}: {cause}")]
pub struct StoreError {
    pub(crate) fault: &'static str,
    cause: String,
}

const UNAVAILABLE: &str = "is unavailable";
const FULL: &str = "is full";

impl StoreError {
    /// It cannot be reached, or has failed.
    pub fn unavailable(cause: impl Display) -> Self {
        Self { fault: UNAVAILABLE, cause: cause.to_string() }
    }

    /// It has no room for the write.
    pub fn full(cause: impl Display) -> Self {
        Self { fault: FULL, cause: cause.to_string() }
    }

    /// A later release has written it.
    pub fn newer_format(cause: impl Display) -> Self {
        Self { fault: "holds a newer format than this server reads", cause: cause.to_string() }
    }

    /// Whether it is [`full`](Self::full).
    pub fn is_full(&self) -> bool {
        self.fault == FULL
    }

    pub(crate) fn is_unavailable(&self) -> bool {
        self.fault == UNAVAILABLE
    }
}
