//! The servers of one file, or of several.

use std::path::Path;

use crate::{ConfigError, Entry, Host, document, reader::Reader, variables::Variables};

/// The servers that a host's configuration names, in the order in which it names them.
///
/// A file is JSON in UTF-8. It may have comments, trailing commas, CRLF and a byte-order mark. Only
/// a fault in its encoding, syntax or outline fails the whole file.
///
/// # Fields
///
/// | Field | Meaning |
/// |---|---|
/// | `type`, `transport`, `transportType` | `stdio` or `local`; or `http`, `streamable-http`, `sse` or `remote`. Case, `-` and `_` are ignored. If the field is absent, `command` or `url` decides |
/// | `command`, `args` | the program and its arguments. No shell reads them, and `command` is not split at spaces |
/// | `env` | the child's variables. Null withholds one |
/// | `envFile` | lines of `NAME=value`, which `env` overrides. They may have quotes, comments and `export`; `$` is plain text |
/// | `cwd` | the child's folder. The default is the workspace folder, if there is one |
/// | `url`, `serverUrl`, `httpUrl`, `headers` | an HTTP server. Whatever the type, Streamable HTTP is tried before HTTP+SSE |
/// | `"disabled": true`, `"enabled": false` | the rest of the entry is not read |
/// | `"sandboxEnabled": true`, `headersHelper` | a fault, since the server would run without its sandbox or its credentials |
/// | any other, such as `oauth` | kept in [`Entry::extra`] |
///
/// The workspace folder is the one that holds `.mcp.json`, `.vscode` or `.cursor`, unless that is
/// the user's home. [`Host::workspace_folder`] sets another. A relative `cwd` or `envFile` starts
/// in the workspace folder, or else beside the file. A relative `command` with a slash starts at
/// `cwd`. All three may begin with `~`.
///
/// # Variables
///
/// Variables are replaced in `command`, `args`, `env`, `envFile`, `cwd`, `url` and `headers`. A
/// value is put in once, as text, so it cannot add an argument, a header or another variable.
///
/// | Written | Gives |
/// |---|---|
/// | `${NAME}`, `${env:NAME}` | the environment variable, or a fault if it is unset. A value in `env` that is just `${env:NAME}` is left unset instead |
/// | `${NAME:-default}` | the variable, or the default if it is unset or empty |
/// | `${workspaceFolder}`, `${workspaceFolderBasename}`, `${userHome}` | that folder, or its name |
/// | `${pathSeparator}`, `${/}` | `/`, or `\` on Windows |
/// | `${input:ID}` | the answer of [`Host::on_input`], or else the input's `default` |
/// | `${command:…}`, `${config:…}`, `${workspaceFolder:…}` | a fault, since only the editor knows them |
#[derive(Clone, Debug, Default)]
pub struct Config {
    servers: Vec<(String, Outcome)>,
}

/// A disabled server has no entry.
type Outcome = Result<Option<Entry>, ConfigError>;

impl Config {
    /// Reads the contents of `file`, whose path serves for faults and for relative paths. A bad
    /// entry goes to [`faults`](Self::faults), and stops no other.
    ///
    /// # Errors
    /// If the whole file is at fault, as for its encoding or its syntax.
    pub fn parse(
        file: impl AsRef<Path>,
        contents: impl AsRef<[u8]>,
        host: &Host,
    ) -> Result<Self, ConfigError> {
        let file = file.as_ref();
        let error = |entry, fault| ConfigError { file: file.into(), entry, fault };
        let workspace = host.workspace_of(file);
        let root = document::parse(contents.as_ref()).map_err(|fault| error(None, fault))?;
        let Some(root) = root else { return Ok(Self::default()) };
        let servers = document::servers(&root, workspace).map_err(|fault| error(None, fault))?;
        let mut variables = Variables::new(host, workspace, document::inputs(&root));

        let mut config = Self::default();
        for (name, value) in servers {
            let outcome = match value {
                Some(value) => Reader { file, variables: &mut variables }.entry(name, value),
                None => Ok(None),
            };
            let outcome = outcome.map_err(|fault| error(Some(name.into()), fault));
            config.servers.push((name.into(), outcome));
        }
        Ok(config)
    }

    /// Adds the servers of `other`, such as a project's to a user's. Each replaces one of the same
    /// name, even if it is disabled or at fault.
    #[must_use]
    pub fn merge(mut self, other: Self) -> Self {
        self.servers.retain(|(name, _)| other.servers.iter().all(|(its, _)| its != name));
        self.servers.extend(other.servers);
        self
    }

    /// Keeps the servers whose names pass, such as those that the user has approved.
    pub fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) {
        self.servers.retain(|(name, _)| keep(name));
    }

    /// The servers that are enabled and well formed.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.servers.iter().filter_map(|(_, outcome)| outcome.as_ref().ok()?.as_ref())
    }

    /// The one of the [`entries`](Self::entries) that has this name.
    pub fn get(&self, name: &str) -> Option<&Entry> {
        self.entries().find(|entry| entry.name == name)
    }

    /// The names of the servers that are disabled.
    pub fn disabled(&self) -> impl Iterator<Item = &str> {
        let disabled = self.servers.iter().filter(|(_, outcome)| matches!(outcome, Ok(None)));
        disabled.map(|(name, _)| name.as_str())
    }

    /// What is wrong with each of the other servers.
    pub fn faults(&self) -> impl Iterator<Item = &ConfigError> {
        self.servers.iter().filter_map(|(_, outcome)| outcome.as_ref().err())
    }
}
