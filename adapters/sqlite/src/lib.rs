//! Keeps a server's tasks in a SQLite file, so that they survive a crash. It works with every
//! adapter, and brings no runtime.
//!
//! ```no_run
//! use mcp_engine::{Server, tasks::TaskOptions};
//! use mcp_engine_sqlite::SqliteStore;
//!
//! let tasks = TaskOptions::new().store(SqliteStore::open("tasks.db")?);
//! let server = Server::builder("reports", "1.0.0").tasks(tasks);
//! # Ok::<(), mcp_engine::BoxError>(())
//! ```

mod commit;
mod disk;
mod erase;
mod file;
mod session;
mod write;
mod writer;

use std::{
    fmt,
    path::{self, Path, PathBuf},
    time::Duration,
};

use mcp_engine::tasks::{Record, StoreError, TaskStore};
use rusqlite::{OptionalExtension, TransactionBehavior, ffi};

use self::{
    commit::Committer,
    disk::{Disk, RESERVE},
    session::Session,
    write::Write,
    writer::Writer,
};

/// The settings of a [`SqliteStore`].
#[derive(Clone, Debug)]
#[must_use]
pub struct SqliteOptions {
    timeout: Duration,
    max_bytes: u64,
}

impl Default for SqliteOptions {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(5), max_bytes: 1 << 30 }
    }
}

impl SqliteOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// How long a transaction waits while another process has the file locked, up to a day. Default: 5 s.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: timeout.min(Duration::from_secs(24 * 60 * 60)), ..self }
    }

    /// How much the file may hold, which callers share by the rule of [`Room`](mcp_engine::tasks::Room).
    /// The file can outgrow it by one record, since SQLite frees what it replaces last. On a small disk
    /// the limit is lower, so that new tasks stop at half of the room there. Default: 1 GiB.
    pub fn max_bytes(self, limit: u64) -> Self {
        Self { max_bytes: limit, ..self }
    }
}

/// A [`TaskStore`] in one file, which the processes of one machine can share. Each write is synced
/// to the disk before it returns. The file must not be on a network file system.
///
/// The store leaves half of the disk room that it can reach for its log, so that tasks can always finish
/// and expire. It also keeps 1 MiB in a file beside its own, whose name ends in `-reserve`. It gives that
/// up if something else fills the disk, and makes it again once there is room.
///
/// # Dropped data
///
/// What a write replaces or removes is erased from the file and from its write-ahead log.
///
/// | When | The data is gone from both |
/// |---|---|
/// | no other write waits | before the write returns |
/// | more writes wait | after the last of those, or the first that ends 0.1 s later |
/// | a long read, such as a backup, still needs it | at the first sweep after that read; a server sweeps four times a lease |
/// | the disk is too full to overwrite a large record | when the file is next opened with room to rebuild it |
/// | the process dies in between | when the file is next opened, or at another process's next sweep |
pub struct SqliteStore {
    path: PathBuf,
    timeout: Duration,
    /// With a connection of their own, reads never wait for a write to reach the disk.
    reader: Session,
    writer: Writer,
}

impl SqliteStore {
    /// Opens the file, or creates it. On Unix, only its owner can read a new one. A file whose free
    /// space has never been erased, such as one of release 0.1.0, is rebuilt as soon as the disk has
    /// room for two more copies of its tasks. Other processes cannot write meanwhile.
    ///
    /// # Errors
    /// If it cannot be opened, is some other database, or has the layout of a later release.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        Self::open_with(path, SqliteOptions::new())
    }

    /// [`open`](Self::open) with other settings.
    ///
    /// # Errors
    /// As `open`.
    pub fn open_with(path: impl AsRef<Path>, options: SqliteOptions) -> Result<Self, StoreError> {
        // SQLite gives some relative names, such as `:memory:`, a meaning of their own.
        let path = path::absolute(path).map_err(StoreError::unavailable)?;
        file::create(&path)?;
        let disk = Disk::new(&path);
        // Even to read, SQLite needs room for the index of its log.
        let released = (disk.space().free < RESERVE).then(|| disk.release_reserve());
        let writing = Session::open(&path, options.timeout)?;
        let reader = Session::open(&path, options.timeout)?;
        drop(released);
        let writer = Writer::new(Committer::new(writing, disk, options.max_bytes));
        match writer.tidy() {
            Err(error) if !error.is_full() => Err(error),
            _ => Ok(Self { writer, reader, timeout: options.timeout, path }),
        }
    }
}

impl TaskStore for SqliteStore {
    fn create(&self, id: &str, record: &Record) -> Result<bool, StoreError> {
        self.writer.write(Write::Create { id: id.into(), record: record.clone() })
    }

    fn load(&self, id: &str) -> Result<Option<Record>, StoreError> {
        self.reader.transact(TransactionBehavior::Deferred, |db| {
            let mut query =
                db.prepare_cached("SELECT version, due, data FROM tasks WHERE id = ?")?;
            let row =
                query.query_row([id], |row| <(i64, i64, Vec<u8>)>::try_from(row)).optional()?;
            Ok(row.map(|(version, due, data)| {
                Record::new(version.cast_unsigned(), due.cast_unsigned(), data)
            }))
        })
    }

    fn swap(&self, id: &str, version: u64, record: &Record) -> Result<bool, StoreError> {
        self.writer.write(Write::Swap { id: id.into(), version, record: record.clone() })
    }

    fn remove(&self, id: &str, version: u64) -> Result<bool, StoreError> {
        self.writer.write(Write::Remove { id: id.into(), version })
    }

    fn due(&self, now: u64, limit: usize) -> Result<Vec<String>, StoreError> {
        let ids = self.reader.transact(TransactionBehavior::Deferred, |db| {
            db.prepare_cached("SELECT id FROM tasks WHERE due <= ? ORDER BY due LIMIT ?")?
                .query_map([signed(now), signed(limit)], |row| row.get(0))?
                .collect()
        })?;
        // A server asks this at every sweep, even while it writes nothing. A later one tries again.
        _ = self.writer.tidy();
        Ok(ids)
    }

    fn timeout(&self) -> Duration {
        self.timeout + Duration::from_secs(1)
    }
}

impl fmt::Debug for SqliteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqliteStore").field("path", &self.path).finish_non_exhaustive()
    }
}

/// A record's numbers always fit. A bound that does not is as good as none.
fn signed(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

fn failure(cause: rusqlite::Error) -> StoreError {
    match cause.sqlite_error().map(|it| it.extended_code.get()) {
        // The second is the index of the log, which could not grow.
        Some(ffi::SQLITE_FULL | ffi::SQLITE_IOERR_SHMSIZE) => StoreError::full(cause),
        _ => StoreError::unavailable(cause),
    }
}
