//! Commits writes within the room that there is. A log that cannot be copied into the file can never
//! be emptied, and would block every later write. So a write is taken only if the disk holds both.

use std::sync::OnceLock;

use mcp_engine::tasks::{Room, StoreError};
use rusqlite::{Connection, TransactionBehavior, ffi};

use crate::{
    disk::{Disk, RESERVE, Space},
    erase,
    file::Pages,
    session::Session,
    write::{Sizes, Write},
};

/// What a write may put in the log beside its data: the pages of its table and indexes.
const LOG_OVERHEAD: u64 = 48 << 10;

pub(crate) type Outcome = Result<bool, StoreError>;

pub(crate) struct Committer {
    pub(crate) session: Session,
    pub(crate) disk: Disk,
    max_bytes: u64,
    /// `max_bytes`, or more if the file was already past that, so that its tasks can still finish.
    max_bytes_for_changes: OnceLock<u64>,
}

/// How far a commit goes to get by on a full disk.
#[derive(Clone, Copy, PartialEq)]
enum Effort {
    Usual,
    /// The reserve is given up, for a removal or a small change.
    Reserve,
    /// Also, what the write drops is erased only later, since zeroes take as much log as data.
    Unerased,
}

pub(crate) struct Committed {
    pub(crate) outcomes: Vec<Outcome>,
    /// Whether the file should grow soon, since the reserve would not cover that much later.
    pub(crate) has_grown: bool,
}

impl Committer {
    pub(crate) fn new(session: Session, disk: Disk, max_bytes: u64) -> Self {
        Self { session, disk, max_bytes, max_bytes_for_changes: OnceLock::new() }
    }

    pub(crate) fn commit(&self, writes: &[&Write]) -> Committed {
        match self.attempt(writes, Effort::Usual) {
            Ok(committed) => committed,
            // One write that does not fit must not fail those that do, such as removals.
            Err(error) if error.is_full() => {
                let outcomes = writes.iter().map(|write| self.commit_alone(write)).collect();
                Committed { outcomes, has_grown: true }
            }
            Err(error) => Committed { outcomes: vec![Err(error); writes.len()], has_grown: false },
        }
    }

    fn commit_alone(&self, write: &Write) -> Outcome {
        let attempt = |effort| {
            self.session.empty_log();
            self.attempt(&[write], effort)?.outcomes.remove(0)
        };
        let is_short = |outcome: &Outcome| outcome.as_ref().is_err_and(StoreError::is_full);
        let mut outcome = attempt(Effort::Usual);
        if is_short(&outcome) && !write.is_new() {
            let _released = self.disk.release_reserve();
            outcome = attempt(Effort::Reserve);
            if is_short(&outcome) {
                outcome = attempt(Effort::Unerased);
            }
            self.session.empty_log();
        }
        outcome
    }

    /// It fails as a whole if the disk is short. A write that [`Room`] refuses fails alone.
    fn attempt(&self, writes: &[&Write], effort: Effort) -> Result<Committed, StoreError> {
        self.session.transact(TransactionBehavior::Immediate, |db| {
            let space = self.disk.space();
            let start = Pages::of(db)?;
            let mut outcomes = Vec::new();
            let mut logged = 0;
            for write in writes {
                let Some(sizes) = write.sizes(db)? else {
                    outcomes.push(Ok(false));
                    continue;
                };
                if let Err(refusal) = self.check_room(db, write, sizes, space)? {
                    outcomes.push(Err(refusal));
                    continue;
                }
                // What it drops is logged too, as zeroes.
                logged += (sizes.before + sizes.after) / 64 * 65 + LOG_OVERHEAD;
                match effort {
                    Effort::Usual if logged <= space.free => write.run(db)?,
                    _ if !Room::is_small(sizes.before, sizes.after) => return Err(short(space)),
                    Effort::Usual => return Err(short(space)),
                    Effort::Reserve => write.run(db)?,
                    Effort::Unerased => erase::put_off(db, || write.run(db))?,
                }
                outcomes.push(Ok(true));
            }
            let end = Pages::of(db)?;
            let growth = end.all.saturating_sub(space.file);
            // Half of the reserve is for the log alone, or small changes could use it all up.
            let spared = if effort == Effort::Usual { 0 } else { RESERVE / 2 };
            if end.all > start.all && growth + logged + spared > space.free {
                return Err(short(space));
            }
            Ok(Committed { outcomes, has_grown: growth > RESERVE / 4 })
        })
    }

    fn check_room(
        &self,
        db: &Connection,
        write: &Write,
        sizes: Sizes,
        space: Space,
    ) -> rusqlite::Result<Result<(), StoreError>> {
        let used = Pages::of(db)?.used;
        let for_changes = *self
            .max_bytes_for_changes
            .get_or_init(|| if used > self.max_bytes { used / 3 * 4 } else { self.max_bytes });
        if !write.is_new() && sizes.after <= sizes.before {
            return Ok(Ok(()));
        }
        let limit = if write.is_new() { self.max_bytes } else { for_changes };
        // Data takes room in the file, in the log, and in the log again when it is erased. With a
        // third, new tasks stop at half of what the file can reach.
        let share_of_disk = |reach: u64| reach.saturating_sub(used) / 3;
        let room = Room::new(limit.min(space.total), used)
            .free(share_of_disk(space.free.saturating_add(space.file + space.log)));
        let room = write.owners_room(db, room)?;
        let after = sizes.after + Room::OVERHEAD;
        Ok(if write.is_new() {
            room.check_new(after)
        } else if sizes.after > (space.total / 3).max(sizes.before + Room::SMALL_GROWTH) {
            Err(StoreError::too_large("a task would take over a third of its disk"))
        } else {
            room.check_change(sizes.before + Room::OVERHEAD, after)
        })
    }
}

fn short(space: Space) -> rusqlite::Error {
    let message = format!("its disk has only {} bytes free", space.free);
    rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_FULL), Some(message))
}
