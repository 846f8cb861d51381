//! A task's state on its way to listen streams.

use std::sync::Arc;

use super::{OutputBudget, Share, TaskOwner};
use crate::{codec::escape_line_breaks, machine::Change, wire::Task};

/// One version of a task, encoded once, for any number of streams on any number of machines.
#[derive(Debug)]
pub struct TaskState {
    pub(super) id: Arc<str>,
    pub(super) version: Option<u64>,
    pub(super) owner: TaskOwner,
    /// What follows a stream's own `_meta` in the notification.
    pub(super) tail: String,
    _share: Share,
}

impl TaskState {
    /// The state of `task`, which counts against `budget` until its last stream has sent it. A stream is
    /// sent it only if its `version` is unknown, or later than any that the stream has had.
    pub fn new(
        task: Task,
        version: Option<u64>,
        owner: TaskOwner,
        budget: &OutputBudget,
    ) -> Arc<Self> {
        let id = task.task_id.as_str().into();
        let task = Task { result_type: None, meta: None, ..task };
        let mut tail = serde_json::to_string(&task).expect("plain JSON always serializes");
        tail.replace_range(..1, ",");
        tail.push('}');
        let mut tail = escape_line_breaks(&tail).unwrap_or(tail);
        tail.shrink_to_fit();
        Arc::new(Self { id, version, owner, _share: budget.hold(tail.len()), tail })
    }

    /// Whether it is too small to count against a budget that is overrun.
    pub fn is_small(&self) -> bool {
        self.tail.len() <= super::output::FREE_BYTES
    }

    /// Its version.
    pub fn version(&self) -> Option<u64> {
        self.version
    }

    /// What a stream subscribes to for it.
    pub fn change(&self) -> Change {
        Change::Task(self.id.clone())
    }
}
