//! Reads a folder into a [`Tree`]. Nothing else in this crate touches the file system.

use std::{
    ffi::{OsStr, OsString},
    io::Read,
    path::{Path, PathBuf},
};

use cap_std::{ambient_authority, fs::Dir};

use super::{
    LoadError, LoadFault,
    tree::{MAX_ENTRIES, MAX_PATH_BYTES, Tree},
};
use crate::wire::{MAX_SKILL_BYTES, SKILL_FILE};

pub(super) fn read(folder: &Path) -> Result<Tree, LoadError> {
    let error = |fault| LoadError { path: folder.into(), fault };
    let mut walk = Walk::open(folder).map_err(error)?;
    let mut path = String::new();
    // A folder that is itself a skill goes by its own name.
    if walk.root.exists(SKILL_FILE) {
        let named = if folder.file_name().is_some() { folder } else { &walk.root_path };
        let name = named.file_name().and_then(OsStr::to_str);
        path = name.ok_or_else(|| error(LoadFault::BadPath))?.into();
        walk.tree.origin = named.parent().unwrap_or(named).into();
    }
    walk.directory(Path::new("."), &path, false)?;
    Ok(walk.tree)
}

/// A `location` is where something is, relative to the root and free of links. A `path` is what it
/// is served as.
struct Walk {
    /// All is opened through this, which cannot leave the folder even if a link appears meanwhile.
    root: Dir,
    root_path: PathBuf,
    /// The locations of the directories that are being read.
    open: Vec<PathBuf>,
    /// Links can make a small folder a vast one, so what is left out counts too.
    entries_seen: usize,
    tree: Tree,
}

impl Walk {
    fn open(folder: &Path) -> Result<Self, LoadFault> {
        let root_path = folder.canonicalize()?;
        let root = Dir::open_ambient_dir(&root_path, ambient_authority())?;
        Ok(Self {
            root,
            root_path,
            open: Vec::new(),
            entries_seen: 0,
            tree: Tree::at(folder.into()),
        })
    }

    fn directory(&mut self, location: &Path, path: &str, in_skill: bool) -> Result<(), LoadError> {
        let names = self.names_in(location).map_err(|fault| self.tree.error(path, fault))?;
        let in_skill = in_skill || names.iter().any(|name| name == SKILL_FILE);
        if in_skill {
            self.tree.add_directory(path)?;
        } else if let Some(name) = names.iter().find(|name| name.eq_ignore_ascii_case(SKILL_FILE)) {
            let misnamed = format!("{path}/{}", name.display());
            return Err(self.tree.error(misnamed.trim_start_matches('/'), LoadFault::Misnamed));
        }
        self.open.push(location.into());
        for name in names {
            let separator = if path.is_empty() { "" } else { "/" };
            let path = format!("{path}{separator}{}", name.display());
            if name.to_str().is_none() || path.len() > MAX_PATH_BYTES {
                return Err(self.tree.error(&path, LoadFault::BadPath));
            }
            self.entry(location.join(name), &path, in_skill)?;
        }
        self.open.pop();
        Ok(())
    }

    fn entry(&mut self, named: PathBuf, path: &str, in_skill: bool) -> Result<(), LoadError> {
        // Outside a skill only directories matter, so a link to a licence may lead anywhere.
        if !in_skill && self.root_path.join(&named).is_file() {
            return Ok(());
        }
        let location = self.resolve(named).map_err(|fault| self.tree.error(path, fault))?;
        if self.root.is_dir(&location) {
            self.directory(&location, path, in_skill)
        } else if in_skill {
            let bytes = self.read_file(&location).map_err(|fault| self.tree.error(path, fault))?;
            self.tree.add_file(path, bytes)
        } else {
            Ok(())
        }
    }

    /// Sorted, so that the same folder always gives the same error.
    fn names_in(&mut self, location: &Path) -> Result<Vec<OsString>, LoadFault> {
        let mut names = Vec::new();
        for entry in self.root.read_dir(location)? {
            self.entries_seen += 1;
            if self.entries_seen > MAX_ENTRIES {
                return Err(LoadFault::TotalTooLarge);
            }
            let name = entry?.file_name();
            if !starts_with(&name, ".") {
                names.push(name);
            }
        }
        names.sort();
        Ok(names)
    }

    /// Follows `named` if it is a link.
    fn resolve(&self, named: PathBuf) -> Result<PathBuf, LoadFault> {
        if !self.root.symlink_metadata(&named)?.is_symlink() {
            return Ok(named);
        }
        let target = self.root_path.join(named).canonicalize()?;
        let within = target.strip_prefix(&self.root_path).map_err(|_| LoadFault::LinkOutside)?;
        if within.iter().any(|name| starts_with(name, ".") && !is_volume_data(name)) {
            return Err(LoadFault::LinkHidden);
        }
        let location = Path::new(".").join(within);
        if self.open.contains(&location) {
            return Err(LoadFault::LinkCycle);
        }
        Ok(location)
    }

    /// Reads just enough of a file that is too large to show that it is.
    fn read_file(&self, location: &Path) -> Result<Vec<u8>, LoadFault> {
        // Opening a pipe would wait for its writer.
        if !self.root.metadata(location)?.is_file() {
            return Err(LoadFault::Special);
        }
        let mut bytes = Vec::new();
        self.root.open(location)?.take(MAX_SKILL_BYTES + 1).read_to_end(&mut bytes)?;
        bytes.shrink_to_fit();
        Ok(bytes)
    }
}

fn starts_with(name: &OsStr, prefix: &str) -> bool {
    name.as_encoded_bytes().starts_with(prefix.as_bytes())
}

/// A Kubernetes volume links all that it holds through `..data`, to a name such as `..2026_01_31_12_00_00.123`.
fn is_volume_data(name: &std::ffi::OsStr) -> bool {
    let is_time = |rest: &str| rest.bytes().all(|it| it.is_ascii_digit() || b"_.".contains(&it));
    name.to_str().and_then(|it| it.strip_prefix("..")).is_some_and(|it| it == "data" || is_time(it))
}
