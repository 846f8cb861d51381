//! One connection, which threads take turns on.

use std::{
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use mcp_engine::tasks::StoreError;
use rusqlite::{Connection, TransactionBehavior};

use crate::{erase, failure, file};

pub(crate) struct Session {
    path: PathBuf,
    /// `None` until the disk has had the room to connect.
    connection: Mutex<Option<Connection>>,
    timeout: Duration,
}

impl Session {
    pub(crate) fn open(path: &Path, timeout: Duration) -> Result<Self, StoreError> {
        let connection = match file::connect(path, timeout) {
            Err(error) if error.is_full() => None,
            connected => Some(connected?),
        };
        Ok(Self { path: path.into(), connection: Mutex::new(connection), timeout })
    }

    /// Runs `work` in its turn.
    pub(crate) fn run<T>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let began = Instant::now();
        let mut slot = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        // The wait for a turn counts, or the timeouts of a queue would add up.
        let timeout = self.timeout.saturating_sub(began.elapsed());
        let connection = match &mut *slot {
            Some(connection) => connection,
            None => slot.insert(file::connect(&self.path, timeout)?),
        };
        connection.busy_timeout(timeout).map_err(failure)?;
        work(connection)
    }

    /// Runs `work` in a transaction, and commits it.
    pub(crate) fn transact<T>(
        &self,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        self.run(|connection| {
            let transaction = connection.transaction_with_behavior(behavior).map_err(failure)?;
            // A later release may have changed the file since it was opened.
            file::check_layout(&transaction)?;
            let output = work(&transaction).map_err(failure)?;
            transaction.commit().map_err(failure)?;
            Ok(output)
        })
    }

    /// Says whether the log is now empty.
    pub(crate) fn empty_log(&self) -> bool {
        self.run(|db| Ok(erase::empty_log(db))).unwrap_or(false)
    }
}
