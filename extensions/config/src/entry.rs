//! One server, with its variables replaced. `Debug` shows no value, since any may be a secret.

use std::{collections::BTreeMap, fmt, path::PathBuf, process::Command};

use serde_json::{Map, Value};

use crate::secrets::Secrets;

/// A server that a file names and does not disable.
///
/// Its `Debug` shows no value, since any may be a secret.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct Entry {
    /// Its key in the file.
    pub name: String,
    /// The file.
    pub file: PathBuf,
    /// How it is reached.
    pub transport: Transport,
    /// The fields that mean nothing here, such as `oauth` or `timeout`, as they were written.
    pub extra: Map<String, Value>,
    pub(crate) secrets: Secrets,
}

/// How a server is reached.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transport {
    /// It is started as a child process.
    Stdio(Launch),
    /// It speaks Streamable HTTP or HTTP+SSE.
    Http(Endpoint),
}

/// How a child process is started.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launch {
    /// The program. No shell reads it or the arguments.
    pub command: PathBuf,
    /// Its arguments.
    pub args: Vec<String>,
    /// The variables of `envFile` and `env`. One with no value is withheld from the child.
    pub env: BTreeMap<String, Option<String>>,
    /// Its working folder, if that is not the host's own.
    pub cwd: Option<PathBuf>,
}

/// Where an HTTP server is.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Endpoint {
    /// Its URL.
    pub url: String,
    /// What every request carries.
    pub headers: BTreeMap<String, String>,
}

impl Entry {
    /// `text` with this entry's arguments, variables and headers hidden. Use it before you show what
    /// the server has written, such as the end of its log in an error.
    ///
    /// `***` replaces each value of six bytes or more from the entry's variables, inputs, `env`,
    /// headers, query and arguments, except arguments that are absolute paths.
    pub fn redact(&self, text: &str) -> String {
        self.secrets.redact(text)
    }
}

impl Launch {
    /// The command that starts it.
    pub fn to_command(&self) -> Command {
        let mut command = Command::new(&self.command);
        command.args(&self.args);
        for (name, value) in &self.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some(folder) = &self.cwd {
            command.current_dir(folder);
        }
        command
    }
}

#[cfg(feature = "connect")]
impl Endpoint {
    /// The target for an adapter's `connect_http`.
    pub fn to_target(&self) -> mcp_engine::client::HttpTarget {
        let target = mcp_engine::client::HttpTarget::new(&self.url);
        self.headers.iter().fold(target, |target, (name, value)| target.header(name, value))
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry")
            .field("name", &self.name)
            .field("file", &self.file)
            .field("transport", &self.transport)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launch").field("env", &self.env.keys()).finish_non_exhaustive()
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").field("headers", &self.headers.keys()).finish_non_exhaustive()
    }
}
