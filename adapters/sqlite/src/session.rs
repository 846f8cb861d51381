//! One connection, which threads take turns on.

use std::{
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use mcp_engine::tasks::StoreError;
use rusqlite::{Connection, TransactionBehavior};

use crate::{erase, failure, file};

pub(crate) struct Session {
    connection: Mutex<Connection>,
    timeout: Duration,
}

impl Session {
    pub(crate) fn new(connection: Connection, timeout: Duration) -> Self {
        Self { connection: Mutex::new(connection), timeout }
    }

    /// Runs `work` in a transaction, and commits it.
    pub(crate) fn transact<T>(
        &self,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        let began = Instant::now();
        let mut connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        // The wait for a turn counts, or the timeouts of a queue would add up.
        connection.busy_timeout(self.timeout.saturating_sub(began.elapsed())).map_err(failure)?;
        let transaction = connection.transaction_with_behavior(behavior).map_err(failure)?;
        // A later release may have changed the file since it was opened.
        file::check_layout(&transaction)?;
        let output = work(&transaction).map_err(failure)?;
        transaction.commit().map_err(failure)?;
        Ok(output)
    }

    /// Says whether the log is now empty.
    pub(crate) fn empty_log(&self) -> bool {
        erase::empty_log(&self.connection.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
