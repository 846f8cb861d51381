//! Commits the writes that wait at the same time together, so that they share one sync of the disk.
//! No write waits for company: whoever finds the connection free takes all that are there.
//! That thread also empties the log afterwards, if the writes have dropped data.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};

use mcp_engine::tasks::StoreError;
use rusqlite::{Connection, TransactionBehavior, params_from_iter, types::Value};

use crate::{erase::Schedule, session::Session};

pub(crate) struct Writer {
    session: Session,
    queue: Mutex<Queue>,
    turn_ended: Condvar,
}

#[derive(Default)]
struct Queue {
    writes: Vec<Arc<Write>>,
    /// Whether a thread is committing, or emptying the log.
    is_busy: bool,
    erasure: Schedule,
}

/// What a statement does to the data that is stored.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effect {
    Adds,
    Drops,
}

struct Write {
    effect: Effect,
    sql: &'static str,
    params: Vec<Value>,
    outcome: OnceLock<Result<bool, StoreError>>,
}

impl Writer {
    pub(crate) fn new(session: Session) -> Self {
        Self { session, queue: Mutex::default(), turn_ended: Condvar::new() }
    }

    /// Says whether the statement changed a row, once that is durable.
    pub(crate) fn write(
        &self,
        effect: Effect,
        sql: &'static str,
        params: Vec<Value>,
    ) -> Result<bool, StoreError> {
        let write = Arc::new(Write { effect, sql, params, outcome: OnceLock::new() });
        let mut queue = self.queue();
        queue.writes.push(write.clone());
        loop {
            if let Some(outcome) = write.outcome.get() {
                return outcome.clone();
            }
            if queue.is_busy {
                queue = self.turn_ended.wait(queue).unwrap_or_else(PoisonError::into_inner);
                continue;
            }
            queue.is_busy = true;
            let writes = std::mem::take(&mut queue.writes);
            drop(queue);
            self.commit(&writes);
            queue = self.queue();
            if writes.iter().any(|write| write.may_have_dropped_data()) {
                queue.erasure.note_drop();
            }
            if queue.erasure.is_due(!queue.writes.is_empty()) {
                queue = self.empty_log(queue);
            }
            self.end_turn(&mut queue);
        }
    }

    /// Erases what a long read or another process's crash has left in the files. It never waits for
    /// a write, but leaves the work to it.
    pub(crate) fn erase_leftovers(&self) {
        let mut queue = self.queue();
        if queue.is_busy {
            queue.erasure.note_drop();
            return;
        }
        queue.is_busy = true;
        self.end_turn(&mut self.empty_log(queue));
    }

    /// Lets go of the queue meanwhile, so that writes can join it.
    fn empty_log(&self, queue: MutexGuard<'_, Queue>) -> MutexGuard<'_, Queue> {
        drop(queue);
        let is_emptied = self.session.empty_log();
        let mut queue = self.queue();
        queue.erasure.note_attempt(is_emptied);
        queue
    }

    fn end_turn(&self, queue: &mut Queue) {
        queue.is_busy = false;
        self.turn_ended.notify_all();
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
    /// A write that fails may already have put some of its pages in the log.
    fn may_have_dropped_data(&self) -> bool {
        match self.outcome.get() {
            Some(Ok(has_changed)) => *has_changed && self.effect == Effect::Drops,
            _ => true,
        }
    }

    fn run(&self, db: &Connection) -> rusqlite::Result<bool> {
        Ok(db.prepare_cached(self.sql)?.execute(params_from_iter(&self.params))? == 1)
    }
}
