//! All that a configuration file may refer to outside itself.

use std::{
    collections::BTreeMap,
    fmt, io,
    path::{Path, PathBuf},
    sync::Arc,
};

type Ask = dyn Fn(&Input) -> Option<String> + Send + Sync;
type ReadFile = dyn Fn(&Path) -> io::Result<Vec<u8>> + Send + Sync;

/// The variables, folders, inputs and files that a configuration may use.
#[derive(Clone, Default)]
#[must_use]
pub struct Host {
    variables: BTreeMap<String, String>,
    pub(crate) workspace: Option<PathBuf>,
    pub(crate) home: Option<PathBuf>,
    ask: Option<Arc<Ask>>,
    read_file: Option<Arc<ReadFile>>,
}

/// A value that a file wants from the user, with `${input:ID}`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Input {
    /// Its id.
    pub id: String,
    /// What to ask, from the file's `inputs`.
    pub description: Option<String>,
    /// Whether to hide what the user types.
    pub is_password: bool,
}

impl Host {
    /// A host that gives nothing. [`Host::system`] gives what this process has.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a variable for `${NAME}` and `${env:NAME}`.
    pub fn variable(mut self, name: impl AsRef<str>, value: impl Into<String>) -> Self {
        self.variables.insert(key(name.as_ref()), value.into());
        self
    }

    /// Sets `${workspaceFolder}`, where children start. Without this, it is the folder that holds
    /// the file's `.vscode` or `.cursor` folder, or the file `.mcp.json`, unless that is the home.
    pub fn workspace_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { workspace: Some(folder.into()), ..self }
    }

    /// Sets `${userHome}` and `~`.
    pub fn home(self, folder: impl Into<PathBuf>) -> Self {
        Self { home: Some(folder.into()), ..self }
    }

    /// Sets who answers `${input:ID}`. It is asked once for each input of a file that an enabled
    /// entry uses. With no answer, the input's `default` holds.
    pub fn on_input(self, ask: impl Fn(&Input) -> Option<String> + Send + Sync + 'static) -> Self {
        Self { ask: Some(Arc::new(ask)), ..self }
    }

    /// Sets how files are read, such as an `envFile`.
    pub fn files(
        self,
        read: impl Fn(&Path) -> io::Result<Vec<u8>> + Send + Sync + 'static,
    ) -> Self {
        Self { read_file: Some(Arc::new(read)), ..self }
    }

    pub(crate) fn get_variable(&self, name: &str) -> Option<&str> {
        self.variables.get(&key(name)).map(String::as_str)
    }

    pub(crate) fn ask(&self, input: &Input) -> Option<String> {
        self.ask.as_ref().and_then(|ask| ask(input))
    }

    pub(crate) fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        match &self.read_file {
            Some(read) => read(path),
            None => Err(io::Error::new(io::ErrorKind::Unsupported, "the host gives no files")),
        }
    }

    pub(crate) fn workspace_of<'a>(&'a self, file: &'a Path) -> Option<&'a Path> {
        if let Some(workspace) = &self.workspace {
            return Some(workspace);
        }
        let folder = file.parent()?;
        let workspace = if folder.ends_with(".vscode") || folder.ends_with(".cursor") {
            folder.parent()?
        } else if file.ends_with(".mcp.json") {
            folder
        } else {
            return None;
        };
        // A file in the home is for every project, and its servers must not be given the whole home.
        let is_home = Some(workspace) == self.home.as_deref();
        (!is_home && workspace != Path::new("")).then_some(workspace)
    }
}

/// Windows ignores the case of a variable's name.
fn key(name: &str) -> String {
    if cfg!(windows) { name.to_uppercase() } else { name.into() }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").field("workspace", &self.workspace).finish_non_exhaustive()
    }
}
