//! Commits the writes that wait at the same time together, so that they share one sync of the disk.
//! No write waits for company: whoever finds the connection free takes all that are there.
//! That thread also empties the log afterwards, if the writes have dropped data.

use std::{
    sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError},
    time::{Duration, Instant},
};

use mcp_engine::tasks::StoreError;

use crate::{
    commit::{Committer, Outcome},
    erase::{self, Schedule},
    write::Write,
};

/// How long a rebuild rests after a failure, since it copies the whole file.
const REBUILD_DELAY: Duration = Duration::from_secs(60);

pub(crate) struct Writer {
    committer: Committer,
    queue: Mutex<Queue>,
    turn_ended: Condvar,
}

#[derive(Default)]
struct Queue {
    writes: Vec<Arc<Queued>>,
    /// Whether a thread is committing, or emptying the log.
    is_busy: bool,
    erasure: Schedule,
    /// Whether a sweep has found a write in its way.
    wants_tidying: bool,
    rebuild_failed: Option<Instant>,
}

struct Queued {
    write: Write,
    outcome: OnceLock<Outcome>,
}

impl Writer {
    pub(crate) fn new(committer: Committer) -> Self {
        Self { committer, queue: Mutex::default(), turn_ended: Condvar::new() }
    }

    /// Says whether the write changed a row, once that is durable.
    pub(crate) fn write(&self, write: Write) -> Outcome {
        let write = Arc::new(Queued { write, outcome: OnceLock::new() });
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
            let committed =
                self.committer.commit(&Vec::from_iter(writes.iter().map(|it| &it.write)));
            for (write, outcome) in writes.iter().zip(committed.outcomes) {
                write.outcome.get_or_init(|| outcome);
            }
            queue = self.queue();
            if committed.has_grown || writes.iter().any(|write| write.may_have_dropped_data()) {
                queue.erasure.note_drop();
            }
            if queue.wants_tidying {
                queue = self.tend_disk(queue).0;
            }
            if queue.erasure.is_due(!queue.writes.is_empty()) {
                queue = self.empty_log(queue);
            }
            self.end_turn(&mut queue);
        }
    }

    /// Erases what a long read, a full disk or another process's crash has left in the files, and
    /// keeps the reserve. It never waits for a write, but leaves the log to it.
    pub(crate) fn tidy(&self) -> Result<(), StoreError> {
        let mut queue = self.queue();
        if queue.is_busy {
            queue.erasure.note_drop();
            queue.wants_tidying = true;
            return Ok(());
        }
        queue.is_busy = true;
        let (queue, rebuilt) = self.tend_disk(queue);
        self.end_turn(&mut self.empty_log(queue));
        rebuilt
    }

    fn tend_disk<'a>(
        &'a self,
        mut queue: MutexGuard<'a, Queue>,
    ) -> (MutexGuard<'a, Queue>, Result<(), StoreError>) {
        queue.wants_tidying = false;
        let may_rebuild = queue.rebuild_failed.is_none_or(|it| it.elapsed() >= REBUILD_DELAY);
        drop(queue);
        let Committer { session, disk, .. } = &self.committer;
        let mut rebuilt = Ok(());
        if may_rebuild {
            // A disk that is too full to connect has cost no copy, and needs no rest.
            rebuilt = session.run(|db| Ok(erase::rebuild(db, disk))).unwrap_or(Ok(()));
        }
        disk.keep_reserve();
        let mut queue = self.queue();
        if rebuilt.is_err() {
            queue.rebuild_failed = Some(Instant::now());
        }
        (queue, rebuilt)
    }

    /// Lets go of the queue meanwhile, so that writes can join it.
    fn empty_log(&self, queue: MutexGuard<'_, Queue>) -> MutexGuard<'_, Queue> {
        drop(queue);
        let is_emptied = self.committer.session.empty_log();
        let mut queue = self.queue();
        queue.erasure.note_attempt(is_emptied);
        queue
    }

    fn end_turn(&self, queue: &mut Queue) {
        queue.is_busy = false;
        self.turn_ended.notify_all();
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Queued {
    /// A write that fails may already have put some of its pages in the log.
    fn may_have_dropped_data(&self) -> bool {
        match self.outcome.get() {
            Some(Ok(has_changed)) => *has_changed && !self.write.is_new(),
            _ => true,
        }
    }
}
