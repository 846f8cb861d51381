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

use crate::{SqliteOptions, erase, failure, signed};

/// The file's `application_id`: "MCPT" in ASCII.
const APPLICATION: i64 = 0x4d43_5054;
/// The file's `user_version`.
const LAYOUT: i64 = 1;

const TABLES: &str = "
    CREATE TABLE tasks (
        id TEXT PRIMARY KEY,
        version INTEGER NOT NULL,
        due INTEGER NOT NULL,
        data BLOB NOT NULL
    ) STRICT;
    CREATE INDEX tasks_by_due ON tasks (due);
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

    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.write(true).create_new(true).open(path).map(drop) {
        Err(cause) if cause.kind() != ErrorKind::AlreadyExists => {
            Err(StoreError::unavailable(format_args!("cannot create {}: {cause}", path.display())))
        }
        _ => Ok(()),
    }
}

pub(crate) fn connect(path: &Path, options: &SqliteOptions) -> Result<Connection, StoreError> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut db = Connection::open_with_flags(path, flags).map_err(failure)?;
    db.busy_timeout(options.timeout).map_err(failure)?;
    db.execute_batch(SETTINGS).map_err(failure)?;
    // The mode is stored in the file, so it is set only once the file is known to be ours.
    lay_out(&mut db)?;
    use_log(&db, options.timeout)?;
    erase::free_space(&db)?;
    if let Some(limit) = options.max_bytes {
        let pages = signed(limit) / number(&db, "PRAGMA page_size")?;
        db.pragma_update(None, "max_page_count", pages.max(1)).map_err(failure)?;
    }
    Ok(db)
}

pub(crate) fn check_layout(db: &Connection) -> Result<(), StoreError> {
    match number(db, "PRAGMA user_version")? {
        LAYOUT => Ok(()),
        found if found > LAYOUT => Err(StoreError::newer_format(format_args!(
            "the file has layout {found}, and this release reads layout {LAYOUT}"
        ))),
        found => Err(StoreError::unavailable(format_args!("there is no layout {found}"))),
    }
}

pub(crate) fn used_bytes(db: &Connection) -> rusqlite::Result<i64> {
    let sql = "SELECT (page_count - freelist_count) * page_size
        FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    db.prepare_cached(sql)?.query_row([], |row| row.get(0))
}

fn lay_out(db: &mut Connection) -> Result<(), StoreError> {
    let db = db.transaction_with_behavior(TransactionBehavior::Immediate).map_err(failure)?;
    match number(&db, "PRAGMA application_id")? {
        APPLICATION => check_layout(&db),
        0 if number(&db, "SELECT count(*) FROM sqlite_schema")? == 0 => {
            let marks =
                format!("PRAGMA application_id = {APPLICATION}; PRAGMA user_version = {LAYOUT};");
            db.execute_batch(&(marks + TABLES + erase::MARK)).map_err(failure)?;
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
