//! The file: who may read it, its layout, and the settings that make a write durable.

use std::{
    fs::OpenOptions,
    io::ErrorKind,
    path::Path,
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use mcp_engine::tasks::StoreError;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use crate::{erase, failure};

/// The file's `application_id`: "MCPT" in ASCII.
const APPLICATION: i64 = 0x4d43_5054;
/// The file's `user_version`.
const LAYOUT: i64 = 2;

/// Layout 1.
const TABLES: &str = "
    CREATE TABLE tasks (
        id TEXT PRIMARY KEY,
        version INTEGER NOT NULL,
        due INTEGER NOT NULL,
        data BLOB NOT NULL
    ) STRICT;
    CREATE INDEX tasks_by_due ON tasks (due);
";

/// What layout 2 adds: the bytes of each account, with `Room::OVERHEAD` for each record. The rows
/// that are there get no account, so none is rewritten.
const ACCOUNTS: &str = "
    ALTER TABLE tasks ADD COLUMN account INTEGER;
    CREATE TABLE accounts (account INTEGER PRIMARY KEY, bytes INTEGER NOT NULL) STRICT;
    CREATE TRIGGER charge AFTER INSERT ON tasks WHEN new.account IS NOT NULL BEGIN
        INSERT INTO accounts VALUES (new.account, 256 + length(new.data))
            ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;
    END;
    CREATE TRIGGER adjust AFTER UPDATE ON tasks WHEN length(new.data) != length(old.data) BEGIN
        UPDATE accounts SET bytes = bytes + length(new.data) - length(old.data)
            WHERE account = old.account;
    END;
    CREATE TRIGGER refund AFTER DELETE ON tasks BEGIN
        UPDATE accounts SET bytes = bytes - 256 - length(old.data) WHERE account = old.account;
        DELETE FROM accounts WHERE account = old.account AND bytes <= 0;
    END;
    PRAGMA user_version = 2;
";

/// Only with `FULL` is the log synced at each commit, and on macOS only with `fullfsync`.
const SETTINGS: &str = "
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA journal_size_limit = 16777216;
";

/// Creates the file unless it exists. SQLite gives its log the same permissions.
pub(crate) fn create(path: &Path) -> Result<(), StoreError> {
    // Closing any descriptor of a file drops all of the process's locks on it. So a file that
    // exists is never opened here, and no other thread gets to a new one before it is closed.
    static CREATING: Mutex<()> = Mutex::new(());
    let _alone = CREATING.lock();

    match owner_only().create_new(true).open(path).map(drop) {
        Err(cause) if cause.kind() != ErrorKind::AlreadyExists => {
            Err(StoreError::unavailable(format_args!("cannot create {}: {cause}", path.display())))
        }
        _ => Ok(()),
    }
}

/// For writing a file that, if it is new, only its owner can read.
pub(crate) fn owner_only() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

pub(crate) fn connect(path: &Path, timeout: Duration) -> Result<Connection, StoreError> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut db = Connection::open_with_flags(path, flags).map_err(failure)?;
    db.busy_timeout(timeout).map_err(failure)?;
    db.set_prepared_statement_cache_capacity(32);
    db.execute_batch(SETTINGS).map_err(failure)?;
    // The mode is stored in the file, so it is set only once the file is known to be ours.
    lay_out(&mut db)?;
    use_log(&db, timeout)?;
    Ok(db)
}

pub(crate) fn check_layout(db: &Connection) -> Result<(), StoreError> {
    match number(db, "PRAGMA user_version")? {
        1..=LAYOUT => Ok(()),
        found if found > LAYOUT => Err(StoreError::newer_format(format_args!(
            "the file has layout {found}, and this release reads layout {LAYOUT}"
        ))),
        found => Err(StoreError::unavailable(format_args!("there is no layout {found}"))),
    }
}

pub(crate) fn has_accounts(db: &Connection) -> rusqlite::Result<bool> {
    db.prepare_cached("PRAGMA user_version")?.query_row([], |row| Ok(row.get::<_, i64>(0)? > 1))
}

/// Moves a file of layout 1 to layout 2. Only a new task needs that, so a file on a full disk can
/// still be read, and its tasks can end and expire.
pub(crate) fn add_accounts(db: &Connection) -> rusqlite::Result<()> {
    if has_accounts(db)? { Ok(()) } else { db.execute_batch(ACCOUNTS) }
}

/// The bytes of the file's pages, as they will be once the log is copied into it.
pub(crate) struct Pages {
    pub(crate) all: u64,
    pub(crate) used: u64,
}

impl Pages {
    pub(crate) fn of(db: &Connection) -> rusqlite::Result<Self> {
        let number =
            |sql| db.prepare_cached(sql)?.query_row([], |row| row.get(0).map(i64::cast_unsigned));
        let size = number("PRAGMA page_size")?;
        let all = size * number("PRAGMA page_count")?;
        Ok(Self { all, used: all - size * number("PRAGMA freelist_count")? })
    }
}

fn lay_out(db: &mut Connection) -> Result<(), StoreError> {
    let db = db.transaction_with_behavior(TransactionBehavior::Immediate).map_err(failure)?;
    match number(&db, "PRAGMA application_id")? {
        APPLICATION => check_layout(&db),
        0 if number(&db, "SELECT count(*) FROM sqlite_schema")? == 0 => {
            let marks = format!("PRAGMA application_id = {APPLICATION};");
            db.execute_batch(&(marks + TABLES + ACCOUNTS + erase::MARK)).map_err(failure)?;
            db.commit().map_err(failure)
        }
        _ => Err(StoreError::unavailable("the file is another application's database")),
    }
}

/// SQLite's own timeout does not cover a change of mode, which processes that start together race for.
fn use_log(db: &Connection, timeout: Duration) -> Result<(), StoreError> {
    let began = Instant::now();
    loop {
        match db.query_row("PRAGMA journal_mode = WAL", [], |row| row.get::<_, String>(0)) {
            Ok(mode) if mode == "wal" => return Ok(()),
            Ok(_) => return Err(StoreError::unavailable("the file cannot have a write-ahead log")),
            Err(cause)
                if cause.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && began.elapsed() < timeout =>
            {
                thread::sleep(Duration::from_millis(5));
            }
            Err(cause) => return Err(failure(cause)),
        }
    }
}

fn number(db: &Connection, sql: &str) -> Result<i64, StoreError> {
    db.prepare_cached(sql).and_then(|mut it| it.query_row([], |row| row.get(0))).map_err(failure)
}
