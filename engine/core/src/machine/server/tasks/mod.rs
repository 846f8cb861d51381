//! Tool calls that outlive their request (SEP-2663): a task's record, and every way that it can change.
//!
//! Keep each [`StoredTask`] in a store of your own, as its [`Record`]. Where several processes share
//! the store, write a change only if the record's version is still the one that was read.
//!
//! | When | Do |
//! |---|---|
//! | a tool's call should become a task | [`StoredTask::new`], store it, and reply with its [`view`](StoredTask::view) |
//! | a task has a [run](StoredTask::current_run) that is yours | serve its [`call`](StoredTask::call), [`renew`](StoredTask::renew) its lease meanwhile, and [`end_run`](StoredTask::end_run) |
//! | `tasks/get`, `tasks/update` or `tasks/cancel` is called | [`check_access`](StoredTask::check_access), and then `view`, [`answer`](StoredTask::answer) or [`cancel`](StoredTask::cancel) |
//! | a record is [due](Record::due) | [`sweep`](StoredTask::sweep) |
//! | a write would take room in the store | ask [`Room`] whether its owner may have that |

mod format;
mod record;
mod room;
mod run;
mod task;
mod view;

pub use self::{
    record::{Record, StoreError},
    room::Room,
    run::Ending,
    task::{StoredTask, Sweep},
};

fn millis(duration: std::time::Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
