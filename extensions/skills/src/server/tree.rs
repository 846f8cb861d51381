//! The files and directories that skills are made from, in memory and within bounds.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use super::{LoadError, LoadFault};
use crate::wire::MAX_SKILL_BYTES;

pub(super) const MAX_ENTRIES: usize = 100_000;
pub(super) const MAX_TOTAL_BYTES: usize = 256 << 20;
/// Percent-encoded, it still fits the default of the limit `uri_bytes`.
pub(super) const MAX_PATH_BYTES: usize = 1024;

/// Its paths are relative, with `/` between names.
#[derive(Default)]
pub(super) struct Tree {
    /// Where the paths start, for errors.
    pub(super) origin: PathBuf,
    pub(super) files: BTreeMap<String, Vec<u8>>,
    /// Every directory above a file, and the empty ones.
    pub(super) directories: BTreeSet<String>,
    bytes: usize,
}

impl Tree {
    pub(super) fn at(origin: PathBuf) -> Self {
        Self { origin, ..Self::default() }
    }

    pub(super) fn add_file(&mut self, path: &str, bytes: Vec<u8>) -> Result<(), LoadError> {
        if bytes.len() as u64 > MAX_SKILL_BYTES {
            return Err(self.error(path, LoadFault::SkillTooLarge));
        }
        self.bytes += bytes.len();
        self.make_room(path)?;
        if self.directories.contains(path) || self.files.insert(path.into(), bytes).is_some() {
            return Err(self.error(path, LoadFault::Duplicate));
        }
        Ok(())
    }

    pub(super) fn add_directory(&mut self, path: &str) -> Result<(), LoadError> {
        self.make_room(path)?;
        self.directories.insert(path.into());
        Ok(())
    }

    /// Checks that `path` may be added, and adds the directories above it.
    fn make_room(&mut self, path: &str) -> Result<(), LoadError> {
        let is_name = |name: &str| {
            !matches!(name, "" | "." | "..")
                && !name.contains(|c: char| c == '\\' || c.is_control())
        };
        if path.len() > MAX_PATH_BYTES || !path.split('/').all(is_name) {
            return Err(self.error(path, LoadFault::BadPath));
        }
        for directory in ancestors(path) {
            if self.files.contains_key(directory) {
                return Err(self.error(directory, LoadFault::Duplicate));
            }
            self.directories.insert(directory.into());
        }
        if self.files.len() + self.directories.len() >= MAX_ENTRIES || self.bytes > MAX_TOTAL_BYTES
        {
            return Err(self.error(path, LoadFault::TotalTooLarge));
        }
        Ok(())
    }

    pub(super) fn error(&self, path: &str, fault: impl Into<LoadFault>) -> LoadError {
        LoadError { path: self.origin.join(path), fault: fault.into() }
    }
}

/// The directories above `path`, outermost first.
pub(super) fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..at])
}

/// The directory of `path`, which is empty at the top, and its name.
pub(super) fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}
