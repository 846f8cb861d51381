//! The notes on disk: one `NAME.md` for each, all in one folder.

use std::{
    fmt,
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
    sync::{Arc, Mutex},
    time::SystemTime,
};

use mcp_engine::{BoxError, HandlerError};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const SCHEME: &str = "notes:///";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const MAX_NAME_BYTES: usize = 200;
const MAX_NOTE_BYTES: u64 = 1 << 20;

/// The name of a note, without `.md`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
pub struct Name(String);

/// No name can lead out of the folder.
impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let is_odd = |it: char| it.is_control() || matches!(it, '/' | '\\' | ':');
        if !(1..=MAX_NAME_BYTES).contains(&name.len())
            || name.starts_with('.')
            || name.contains(is_odd)
        {
            return Err(format!(
                "a name has 1 to {MAX_NAME_BYTES} bytes, no dot at its start, and no slash, colon \
                 or control character"
            ));
        }
        Ok(Self(name))
    }
}

impl Name {
    pub fn uri(&self) -> String {
        format!("{SCHEME}{}", utf8_percent_encode(&self.0, ESCAPED))
    }

    pub fn from_uri(uri: &str) -> Option<Self> {
        let name = percent_decode_str(uri.strip_prefix(SCHEME)?).decode_utf8().ok()?;
        name.into_owned().try_into().ok()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Tells one state of a note from another.
#[derive(PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Stamp {
    pub bytes: u64,
    modified: SystemTime,
}

#[derive(Clone)]
pub struct Folder {
    path: PathBuf,
    /// Handlers run on several threads, and each change first checks the note.
    changing: Arc<Mutex<()>>,
}

impl Folder {
    pub fn open(path: PathBuf) -> Result<Self, BoxError> {
        fs::read_dir(&path).map_err(|error| format!("{}: {error}", path.display()))?;
        Ok(Self { path, changing: Arc::default() })
    }

    pub fn names(&self) -> io::Result<Vec<Name>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            if entry.file_type()?.is_file()
                && let Some(name) = entry.file_name().to_str().and_then(|it| it.strip_suffix(".md"))
            {
                names.extend(Name::try_from(name.to_owned()));
            }
        }
        names.sort();
        Ok(names)
    }

    pub fn read(&self, name: &Name) -> Result<Option<String>, HandlerError> {
        let Some(stamp) = self.stamp(name)? else { return Ok(None) };
        if stamp.bytes > MAX_NOTE_BYTES {
            return Err(failure(name, "it is larger than 1 MiB"));
        }
        fs::read_to_string(self.path(name)).map(Some).map_err(|error| failure(name, error))
    }

    /// Never overwrites, so only deleting can lose text.
    pub fn append(&self, name: &Name, text: &str) -> Result<(), HandlerError> {
        let _changing = self.changing.lock();
        let old = self.read(name)?.unwrap_or_default();
        let gap = if old.is_empty() || old.ends_with('\n') { "" } else { "\n" };
        let added = format!("{gap}{}\n", text.trim_end_matches('\n'));
        if (old.len() + added.len()) as u64 > MAX_NOTE_BYTES {
            return Err(failure(name, "it would grow past 1 MiB"));
        }
        let file = File::options().append(true).create(true).open(self.path(name));
        file.and_then(|mut it| it.write_all(added.as_bytes())).map_err(|error| failure(name, error))
    }

    pub fn delete(&self, name: &Name, agreed: Stamp) -> Result<(), HandlerError> {
        let _changing = self.changing.lock();
        if self.stamp(name)? != Some(agreed) {
            return Err(failure(name, "it has changed since the user was asked"));
        }
        fs::remove_file(self.path(name)).map_err(|error| failure(name, error))
    }

    /// A link could lead out of the folder, so it is no note.
    pub fn stamp(&self, name: &Name) -> Result<Option<Stamp>, HandlerError> {
        match fs::symlink_metadata(self.path(name)) {
            Ok(metadata) if metadata.is_file() => {
                Ok(Some(Stamp { bytes: metadata.len(), modified: metadata.modified()? }))
            }
            Ok(_) => Err(failure(name, "it is not a plain file")),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(failure(name, error)),
        }
    }

    fn path(&self, name: &Name) -> PathBuf {
        self.path.join(format!("{name}.md"))
    }
}

/// The model gets to read it, and can tell the user.
fn failure(name: &Name, cause: impl fmt::Display) -> HandlerError {
    HandlerError::message(format!("Cannot use the note {name}: {cause}"))
}
