//! The disk beneath the file: how much room it has, and a reserve of it. Even a removal needs room,
//! for the log, so without a reserve a full disk would keep the store from making any.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use fs4::FileExt;

use crate::file;

/// The size of the reserve file.
pub(crate) const RESERVE: u64 = 1 << 20;

pub(crate) struct Disk {
    file: PathBuf,
    log: PathBuf,
    reserve: PathBuf,
}

/// In bytes.
#[derive(Clone, Copy)]
pub(crate) struct Space {
    pub(crate) total: u64,
    pub(crate) free: u64,
    pub(crate) file: u64,
    pub(crate) log: u64,
    pub(crate) reserve: u64,
}

/// The reserve while it is given up. Dropping this takes back as much of it as is left.
pub(crate) struct Released<'a> {
    disk: &'a Disk,
    size: u64,
}

impl Disk {
    pub(crate) fn new(path: &Path) -> Self {
        // SQLite keeps its log beside the file that a link leads to.
        let file = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let beside = |suffix| {
            let mut name = file.clone().into_os_string();
            name.push(suffix);
            PathBuf::from(name)
        };
        Self { log: beside("-wal"), reserve: beside("-reserve"), file }
    }

    /// A file system that does not tell its size counts as endless.
    pub(crate) fn space(&self) -> Space {
        let (total, free) = match fs4::statvfs(self.file.parent().unwrap_or(&self.file)) {
            Ok(it) if it.total_space() > 0 => (it.total_space(), it.available_space()),
            _ => (u64::MAX / 2, u64::MAX / 2),
        };
        let size = |path| fs::metadata(path).map_or(0, |it| it.len());
        let [file, log, reserve] = [&self.file, &self.log, &self.reserve].map(size);
        Space { total, free, file, log, reserve }
    }

    /// Makes the reserve whole, if the disk has room to spare.
    pub(crate) fn keep_reserve(&self) {
        let space = self.space();
        if space.reserve < RESERVE && space.free >= 2 * RESERVE {
            self.fill_reserve(RESERVE);
        }
    }

    pub(crate) fn release_reserve(&self) -> Released<'_> {
        let size = self.space().reserve;
        if size > 0 {
            _ = self.open_reserve().and_then(|reserve| reserve.set_len(0));
        }
        Released { disk: self, size }
    }

    /// The store works without one, and each sweep tries again.
    fn fill_reserve(&self, size: u64) {
        if size > 0 {
            _ = self.open_reserve().and_then(|reserve| FileExt::allocate(&reserve, size));
        }
    }

    fn open_reserve(&self) -> io::Result<File> {
        file::owner_only().create(true).truncate(false).open(&self.reserve)
    }
}

impl Drop for Released<'_> {
    fn drop(&mut self) {
        self.disk.fill_reserve(self.size.min(self.disk.space().free));
    }
}
