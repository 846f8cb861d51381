//! Gets dropped data out of the files. With `secure_delete`, a write zeroes what it drops, but only
//! in the new copy of each page. The old copies, in the file and in its log, go when the log is
//! emptied.

use std::{
    thread,
    time::{Duration, Instant},
};

use mcp_engine::tasks::StoreError;
use rusqlite::Connection;

use crate::{
    disk::{Disk, RESERVE},
    failure,
    file::Pages,
};

/// Marks a file whose free space holds no data. A view takes no page, and leaves the layout as it is.
pub(crate) const MARK: &str = "CREATE VIEW IF NOT EXISTS free_space_is_erased AS SELECT 1;";

/// How long emptying the log waits for other connections. The store's own reads are far shorter.
const PATIENCE: Duration = Duration::from_millis(50);
/// How long it is put off while more writes wait, since it costs two syncs of the disk.
const DELAY_UNDER_LOAD: Duration = Duration::from_millis(100);
/// How long it rests after a failure, so that a long read, such as a backup, slows few writes.
const DELAY_AFTER_FAILURE: Duration = Duration::from_secs(1);

/// Runs `write` without zeroing the pages that it frees, and leaves them to [`rebuild`].
pub(crate) fn put_off(
    db: &Connection,
    write: impl FnOnce() -> rusqlite::Result<()>,
) -> rusqlite::Result<()> {
    db.execute_batch("DROP VIEW IF EXISTS free_space_is_erased; PRAGMA secure_delete = FAST")?;
    let written = write();
    db.execute_batch("PRAGMA secure_delete = ON").and(written)
}

/// Rebuilds a file that lacks the [`MARK`], whose free space may hold anything that it has ever
/// stored, or one that is mostly free space while its disk is short. It waits for room to do so.
pub(crate) fn rebuild(db: &Connection, disk: &Disk) -> Result<(), StoreError> {
    let rebuild = || {
        let marks = "SELECT count(*) FROM sqlite_schema WHERE name = 'free_space_is_erased'";
        let is_erased = db.prepare_cached(marks)?.query_row([], |row| row.get::<_, bool>(0))?;
        let pages = Pages::of(db)?;
        let space = disk.space();
        let is_bloated = pages.all > space.free.max(4 * pages.used + RESERVE);
        // It makes one copy in a temporary file, and another in the log.
        let has_room = space.free + space.reserve >= 2 * pages.used + RESERVE / 16;
        if has_room && (!is_erased || is_bloated) {
            let _released = disk.release_reserve();
            let rebuilt = db.execute_batch("VACUUM").and_then(|()| db.execute_batch(MARK));
            empty_log(db);
            return rebuilt;
        }
        Ok(())
    };
    rebuild().map_err(|cause| match failure(cause) {
        error if error.is_full() => error,
        error => StoreError::unavailable(format_args!(
            "cannot rebuild the file to erase the tasks that it has dropped ({error})"
        )),
    })
}

/// Copies the log into the file and cuts it to nothing. Says whether that worked.
pub(crate) fn empty_log(db: &Connection) -> bool {
    // SQLite's own wait would keep other processes from writing, and does not cover their checkpoints.
    if db.busy_timeout(Duration::ZERO).is_err() {
        return false;
    }
    let began = Instant::now();
    loop {
        let is_blocked = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0));
        match is_blocked {
            Ok(false) => return true,
            Ok(true) if began.elapsed() < PATIENCE => thread::sleep(Duration::from_millis(1)),
            Ok(true) | Err(_) => return false,
        }
    }
}

/// When a write should be followed by emptying the log.
#[derive(Default)]
pub(crate) struct Schedule {
    /// When the oldest data that is still in the files was dropped.
    dropped: Option<Instant>,
    failed: Option<Instant>,
}

impl Schedule {
    pub(crate) fn note_drop(&mut self) {
        self.dropped.get_or_insert_with(Instant::now);
    }

    pub(crate) fn note_attempt(&mut self, is_emptied: bool) {
        if is_emptied {
            *self = Self::default();
        } else {
            self.note_drop();
            self.failed = Some(Instant::now());
        }
    }

    pub(crate) fn is_due(&self, more_writes_wait: bool) -> bool {
        match (self.dropped, self.failed) {
            (None, _) => false,
            (Some(_), Some(failed)) => failed.elapsed() >= DELAY_AFTER_FAILURE,
            (Some(dropped), None) => !more_writes_wait || dropped.elapsed() >= DELAY_UNDER_LOAD,
        }
    }
}
