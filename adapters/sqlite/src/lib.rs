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

mod erase;
mod file;
mod session;
mod writer;

use std::{
    fmt,
    path::{self, Path, PathBuf},
    time::Duration,
};

use mcp_engine::tasks::{Record, StoreError, TaskStore};
use rusqlite::{OptionalExtension, TransactionBehavior, types::Value};

use self::{
    session::Session,
    writer::{Effect, Writer},
};

/// The settings of a [`SqliteStore`].
#[derive(Clone, Debug)]
#[must_use]
pub struct SqliteOptions {
    timeout: Duration,
    max_bytes: Option<u64>,
}

impl Default for SqliteOptions {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(5), max_bytes: None }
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

    /// How large the file may grow, without its write-ahead log. It takes new tasks until it is three
    /// quarters full, and keeps the rest for the results of those that it has. Default: no limit.
    pub fn max_bytes(self, limit: u64) -> Self {
        Self { max_bytes: Some(limit), ..self }
    }
}

/// A [`TaskStore`] in one file, which the processes of one machine can share. Each write is synced
/// to the disk before it returns. The file must not be on a network file system.
///
/// What a write replaces or removes is erased from the file and from its write-ahead log.
pub struct SqliteStore {
    path: PathBuf,
    max_bytes: Option<u64>,
    /// With a connection of their own, reads never wait for a write to reach the disk.
    reader: Session,
    writer: Writer,
}

impl SqliteStore {
    /// Opens the file, or creates it. On Unix, only its owner can read a new one. A file whose free
    /// space has never been erased is rebuilt, once.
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
        let session = || file::connect(&path, &options).map(|it| Session::new(it, options.timeout));
        let writer = Writer::new(session()?);
        writer.erase_leftovers();
        Ok(Self { writer, reader: session()?, max_bytes: options.max_bytes, path })
    }

    /// Even a swap that adds nothing needs room, since SQLite frees the old record last.
    fn check_room(&self, new: &Record) -> Result<(), StoreError> {
        let Some(limit) = self.max_bytes else { return Ok(()) };
        let used = self.reader.transact(TransactionBehavior::Deferred, file::used_bytes)?;
        if used + signed(new.data.len()) > signed(limit / 4 * 3) {
            return Err(StoreError::full(format_args!("it holds {used} of {limit} bytes")));
        }
        Ok(())
    }
}

impl TaskStore for SqliteStore {
    fn create(&self, id: &str, record: &Record) -> Result<bool, StoreError> {
        self.check_room(record)?;
        self.writer.write(
            Effect::Adds,
            "INSERT INTO tasks (id, version, due, data) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
            row(id, record),
        )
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
        let mut params = row(id, record);
        params.push(signed(version).into());
        self.writer.write(
            Effect::Drops,
            "UPDATE tasks SET version = ?2, due = ?3, data = ?4 WHERE id = ?1 AND version = ?5",
            params,
        )
    }

    fn remove(&self, id: &str, version: u64) -> Result<bool, StoreError> {
        let params = vec![id.to_owned().into(), signed(version).into()];
        self.writer.write(Effect::Drops, "DELETE FROM tasks WHERE id = ? AND version = ?", params)
    }

    fn due(&self, now: u64, limit: usize) -> Result<Vec<String>, StoreError> {
        let ids = self.reader.transact(TransactionBehavior::Deferred, |db| {
            db.prepare_cached("SELECT id FROM tasks WHERE due <= ? ORDER BY due LIMIT ?")?
                .query_map([signed(now), signed(limit)], |row| row.get(0))?
                .collect()
        })?;
        // A server asks this at every sweep, even while it writes nothing.
        self.writer.erase_leftovers();
        Ok(ids)
    }
}

impl fmt::Debug for SqliteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqliteStore").field("path", &self.path).finish_non_exhaustive()
    }
}

fn row(id: &str, record: &Record) -> Vec<Value> {
    let (version, due) = (signed(record.version), signed(record.due));
    vec![id.to_owned().into(), version.into(), due.into(), record.data.clone().into()]
}

/// A record's numbers always fit. A bound that does not is as good as none.
fn signed(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

fn failure(cause: rusqlite::Error) -> StoreError {
    match cause.sqlite_error_code() {
        Some(rusqlite::ErrorCode::DiskFull) => StoreError::full(cause),
        _ => StoreError::unavailable(cause),
    }
}
