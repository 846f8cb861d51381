//! The tasks extension: handles on work that outlives its request.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{InputRequest, Object, ResultType, RpcError};

open_strings! {
    /// Where a task stands.
    TaskStatus {
        /// It is running.
        WORKING = "working",
        /// It waits for answers.
        INPUT_REQUIRED = "input_required",
        /// It has a result, which may be a tool's own failure.
        COMPLETED = "completed",
        /// It ended in a protocol error.
        FAILED = "failed",
        /// It was cancelled.
        CANCELLED = "cancelled",
    }
}

objects! {
    /// A task: the handle that creates it, the result of `tasks/get`, and its notification.
    Task {
        /// What requests name it by.
        task_id: String,
        /// Where it stands.
        status: TaskStatus,
        /// An ISO 8601 time.
        created_at: String,
        /// An ISO 8601 time.
        last_updated_at: String,
        /// For how many milliseconds from its creation it is kept; `None` is for ever.
        ttl_ms: Option<u64>,
    } optional {
        /// The status, for people to read.
        status_message: String,
        /// How many milliseconds to wait between polls.
        poll_interval_ms: u64,
        /// The open questions, by key.
        input_requests: BTreeMap<String, InputRequest>,
        /// The result of a completed task.
        result: Value,
        /// The error of a failed task.
        error: RpcError,
        /// Present in modern revisions.
        result_type: ResultType,
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }
}

/// The task that `result` hands over, if its `resultType` is `"task"` and the handle is whole.
pub fn as_task_result(result: &Value) -> Option<Task> {
    (result["resultType"] == ResultType::TASK.as_str()).then(|| Task::deserialize(result).ok())?
}
