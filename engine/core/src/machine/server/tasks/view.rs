//! A task as its client sees it.

use std::time::Duration;

use serde_json::{Value, json};

use super::{StoredTask, task::State};
use crate::wire::{self, RpcError, TaskStatus};

impl StoredTask {
    /// The task as its client sees it: its handle, the result of `tasks/get`, or a notification.
    pub fn view(&self, id: &str, poll_interval: Duration) -> wire::Task {
        let ttl = Some(self.expires.saturating_sub(self.created));
        let task = |status| {
            wire::Task::new(id, status, timestamp(self.created), timestamp(self.updated), ttl)
        };
        let mut task = match &self.state {
            State::Working { .. } | State::Suspect { .. } => {
                wire::Task { status_message: self.message.clone(), ..task(TaskStatus::WORKING) }
            }
            State::InputRequired(open) => {
                let mut open = open.clone();
                for (key, question) in &mut open {
                    question.field_order = self.field_orders.get(key).cloned().unwrap_or_default();
                }
                task(TaskStatus::INPUT_REQUIRED).input_requests(open)
            }
            State::Completed(result) => match serde_json::from_str::<Value>(result.get()) {
                Ok(result) => task(TaskStatus::COMPLETED).result(result),
                Err(cause) => task(TaskStatus::FAILED).error(
                    RpcError::internal("The result is unreadable").data(json!(cause.to_string())),
                ),
            },
            State::Failed(error) => {
                task(TaskStatus::FAILED).status_message(&error.message).error(error.clone())
            }
            State::Cancelled => task(TaskStatus::CANCELLED),
        };
        task.poll_interval_ms = poll_interval.as_millis().try_into().ok();
        task
    }
}

fn timestamp(unix_ms: u64) -> String {
    /// The last moment that RFC 3339 can write.
    const YEAR_9999: u64 = 253_402_300_799_999;
    humantime::format_rfc3339_millis(
        std::time::UNIX_EPOCH + Duration::from_millis(unix_ms.min(YEAR_9999)),
    )
    .to_string()
}
