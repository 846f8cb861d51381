//! What a store keeps of a task, and how it can fail.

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
    /// Whose [room](super::Room) it takes, or 0 for a caller that is not known. A record keeps the
    /// account that it was created with. A store may ignore it, and need not give it back.
    pub account: u64,
}

impl Record {
    /// A record of these parts.
    pub fn new(version: u64, due: u64, data: impl Into<Vec<u8>>) -> Self {
        Self { version, due, data: data.into(), account: 0 }
    }

    /// The same record, on this [account](Self::account).
    #[must_use]
    pub fn with_account(self, account: u64) -> Self {
        Self { account, ..self }
    }
}

/// Why a store could not do its work. A client is told which of the three it is, never the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the task store {fault}: {cause}")]
pub struct StoreError {
    fault: &'static str,
    cause: String,
    is_too_large: bool,
}

const UNAVAILABLE: &str = "is unavailable";
const FULL: &str = "is full";

impl StoreError {
    fn new(fault: &'static str, cause: impl Display) -> Self {
        Self { fault, cause: cause.to_string(), is_too_large: false }
    }

    /// It cannot be reached, or has failed.
    pub fn unavailable(cause: impl Display) -> Self {
        Self::new(UNAVAILABLE, cause)
    }

    /// It has no room for the write.
    pub fn full(cause: impl Display) -> Self {
        Self::new(FULL, cause)
    }

    /// It is [`full`](Self::full) for this record, and would be if it held no other.
    pub fn too_large(cause: impl Display) -> Self {
        Self { is_too_large: true, ..Self::full(cause) }
    }

    /// A later release has written it.
    pub fn newer_format(cause: impl Display) -> Self {
        Self::new("holds a newer format than this server reads", cause)
    }

    /// Whether it is [`full`](Self::full).
    pub fn is_full(&self) -> bool {
        self.fault == FULL
    }

    /// Whether it is [`too_large`](Self::too_large), so that waiting for room is of no use.
    pub fn is_too_large(&self) -> bool {
        self.is_too_large
    }

    /// Whether it is [`unavailable`](Self::unavailable), so that a write may yet have been made.
    pub fn is_unavailable(&self) -> bool {
        self.fault == UNAVAILABLE
    }

    /// What a client is told.
    pub fn for_client(&self) -> crate::wire::RpcError {
        crate::wire::RpcError::internal(format!("The task store {}. Try again later", self.fault))
    }
}
