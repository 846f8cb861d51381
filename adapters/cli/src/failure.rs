//! Why the command fails, and the exit status of each reason.

use std::io;

use mcp_engine::client::{ClientError, ClientErrorKind};

use crate::output;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Its result has been printed.
    #[error("the tool reported a failure")]
    Tool,
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Io(#[from] io::Error),
    /// No revision was agreed.
    #[error("cannot connect: {0}")]
    Connect(ClientError),
    #[error(transparent)]
    Request(#[from] ClientError),
    /// With the signal's number.
    #[error("interrupted")]
    Signal(i32),
}

impl Failure {
    pub fn usage(message: impl ToString) -> Self {
        Self::Usage(message.to_string())
    }

    pub fn status(&self) -> i32 {
        match self {
            Self::Tool => 1,
            Self::Usage(_) | Self::Io(_) => 2,
            Self::Request(error) => match error.kind() {
                ClientErrorKind::Tool => 1,
                ClientErrorKind::Arguments => 2,
                ClientErrorKind::Protocol
                | ClientErrorKind::Decode
                | ClientErrorKind::Cancelled => 3,
                _ => 4,
            },
            Self::Connect(_) => 4,
            Self::Signal(number) => 128 + number,
        }
    }

    pub fn report(&self) {
        output::note(format_args!("mcp-engine: {self}"));
    }
}
