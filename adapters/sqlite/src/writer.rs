//! Commits the writes that wait at the same time together, so that they share one sync of the disk.
//! No write waits for company: whoever finds the connection free takes all that are there.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};

use mcp_engine::tasks::StoreError;
use rusqlite::{Connection, TransactionBehavior, params_from_iter, types::Value};

use crate::session::Session;

pub(crate) struct Writer {
    session: Session,
    queue: Mutex<Queue>,
    committed: Condvar,
}

#[derive(Default)]
struct Queue {
    writes: Vec<Arc<Write>>,
    is_committing: bool,
}

struct Write {
    sql: &'static str,
    params: Vec<Value>,
    outcome: OnceLock<Result<bool, StoreError>>,
}

impl Writer {
    pub(crate) fn new(session: Session) -> Self {
        Self { session, queue: Mutex::default(), committed: Condvar::new() }
    }

    /// Says whether the statement changed a row, once that is durable.
    pub(crate) fn write(&self, sql: &'static str, params: Vec<Value>) -> Result<bool, StoreError> {
        let write = Arc::new(Write { sql, params, outcome: OnceLock::new() });
        let mut queue = self.queue();
        queue.writes.push(write.clone());
        loop {
            if let Some(outcome) = write.outcome.get() {
                return outcome.clone();
            }
            if queue.is_committing {
                queue = self.committed.wait(queue).unwrap_or_else(PoisonError::into_inner);
                continue;
            }
            queue.is_committing = true;
            let writes = std::mem::take(&mut queue.writes);
            drop(queue);
            self.commit(&writes);
            queue = self.queue();
            queue.is_committing = false;
            self.committed.notify_all();
        }
    }

    fn commit(&self, writes: &[Arc<Write>]) {
        let run_all = |db: &Connection| writes.iter().map(|write| write.run(db)).collect();
        match self.session.transact::<Vec<_>>(TransactionBehavior::Immediate, run_all) {
            // One write that does not fit must not fail those that do, such as removals.
            Err(error) if error.is_full() && writes.len() > 1 => {
                writes.chunks(1).for_each(|alone| self.commit(alone));
            }
            outcomes => {
                for (n, write) in writes.iter().enumerate() {
                    write
                        .outcome
                        .get_or_init(|| outcomes.as_ref().map(|it| it[n]).map_err(Clone::clone));
                }
            }
        }
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Write {
    fn run(&self, db: &Connection) -> rusqlite::Result<bool> {
        Ok(db.prepare_cached(self.sql)?.execute(params_from_iter(&self.params))? == 1)
    }
}
