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
}

impl Record {
    /// A record of these parts.
    pub fn new(version: u64, due: u64, data: impl Into<Vec<u8>>) -> Self {
        Self { version, due, data: data.into() }
    }
}

/// Why a store could not do its work. A client is told which of the three it is, never the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the task store {fault}: {cause}")]
pub struct StoreError {
    fault: &'static str,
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

    /// Whether it is [`unavailable`](Self::unavailable), so that a write may yet have been made.
    pub fn is_unavailable(&self) -> bool {
        self.fault == UNAVAILABLE
    }

    /// What a client is told.
    pub fn for_client(&self) -> crate::wire::RpcError {
        crate::wire::RpcError::internal(format!("The task store {}. Try again later", self.fault))
    }
}
