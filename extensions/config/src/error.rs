//! What is wrong with a file or an entry. No fault holds a value, since any may be a secret.

use std::{fmt, io, path::PathBuf, sync::Arc};

/// A file, or one of its entries, cannot be used.
///
/// It shows no value from the file, except the program, folder or host that could not be reached.
/// The error of a server that fails to connect may quote the server's log, which has then passed
/// through `Entry::redact`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ConfigError {
    /// The configuration file.
    pub file: PathBuf,
    /// The server's name, unless the whole file is at fault.
    pub entry: Option<String>,
    /// The cause.
    pub fault: Fault,
}

/// The cause of a [`ConfigError`].
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// The file cannot be read.
    #[error("it cannot be read: {0}")]
    Io(#[source] Arc<io::Error>),
    /// The file is in another encoding.
    #[error("it is not UTF-8; save it in that encoding")]
    NotUtf8,
    /// The file is not JSON, even with comments and trailing commas.
    #[error("line {line}, column {column}: {cause}")]
    Syntax {
        /// Counted from 1.
        line: usize,
        /// Counted from 1.
        column: usize,
        /// What the parser says.
        cause: String,
    },
    /// The file or the entry is not an object.
    #[error("it must be a JSON object")]
    NotObject,
    /// A field is missing, or breaks its rule.
    #[error("`{field}` must be {rule}")]
    Field {
        /// The field's name.
        field: String,
        /// What would be right.
        rule: &'static str,
    },
    /// The entry has no `type`, and its other fields do not settle it.
    #[error("it must have either a `command` or a `url`")]
    NoTransport,
    /// The entry asks for something without which it would not be safe or would not work.
    #[error("`{0}` is not supported")]
    Unsupported(String),
    /// The entry uses an environment variable that is not set.
    #[error("the environment variable `{0}` is not set")]
    UnsetVariable(String),
    /// The entry uses an input that the host has not given.
    #[error("the input `{0}` has no value; the host must ask for it")]
    MissingInput(String),
    /// The entry uses a folder that the host has not named.
    #[error("it uses the {0} folder, and the host has named none")]
    UnknownFolder(&'static str),
    /// The entry's `envFile` is at fault.
    #[error("its `envFile`: {0}")]
    EnvFile(#[source] Box<Fault>),
    /// The server could not be started or reached.
    #[cfg(feature = "connect")]
    #[error("{message}")]
    #[non_exhaustive]
    Connect {
        /// The kind of the client's error.
        kind: mcp_engine::client::ClientErrorKind,
        /// Its text, with the entry's values hidden, since a server's log may quote them.
        message: String,
    },
}

impl Fault {
    pub(crate) fn field(field: impl Into<String>, rule: &'static str) -> Self {
        Self::Field { field: field.into(), rule }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Io(Arc::new(error))
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.file.display())?;
        if let Some(entry) = &self.entry {
            write!(f, ", server `{}`", entry.escape_debug())?;
        }
        write!(f, ": {}", self.fault)
    }
}

impl std::error::Error for ConfigError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.fault)
    }
}
