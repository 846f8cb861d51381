//! Polls a task to its end, and answers its questions on the way (SEP-2663).

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde_json::json;

use super::{
    ClientError, ClientErrorKind, ClientMachine, Operation, OperationId, RawResult,
    cache::milliseconds,
    operation::inside,
    table::{Owner, Work},
};
use crate::{
    codec::Members,
    wire::{InputRequest, Object, RpcError, TaskStatus, excerpt, method},
};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(1);
/// Whatever a server suggests, polls neither spin nor stop.
const INTERVALS: (Duration, Duration) = (Duration::from_millis(10), Duration::from_secs(300));
/// How many polls in a row may fail. With their growing pauses, that rides out a restart.
const MAX_FAILURES: u32 = 20;

#[derive(Debug)]
pub(super) struct Polling {
    task: String,
    /// Nobody else has its handle, so it is cancelled if its operation ends first.
    is_ours: bool,
    interval: Duration,
    answered: BTreeSet<String>,
    failures: u32,
}

impl Polling {
    /// Also turns `spec` into a poll.
    pub(super) fn new(task: String, is_ours: bool, spec: &mut Operation) -> Box<Self> {
        let polling = Self {
            task,
            is_ours,
            interval: DEFAULT_INTERVAL,
            answered: BTreeSet::new(),
            failures: 0,
        };
        spec.wants_progress = false;
        polling.poll(spec);
        Box::new(polling)
    }

    fn poll(&self, spec: &mut Operation) {
        (spec.method, spec.members) =
            (method::TASKS_GET.into(), inside(json!({"taskId": self.task}).to_string()));
    }

    pub(super) fn update(&mut self, answers: Object, spec: &mut Operation) {
        self.answered.extend(answers.keys().cloned());
        let params = json!({"taskId": self.task, "inputResponses": answers});
        (spec.method, spec.members) = (method::TASKS_UPDATE.into(), inside(params.to_string()));
    }

    /// How long to wait before trying again, if the fault may pass. Polls and updates can repeat.
    pub(super) fn forgive(&mut self, error: &ClientError) -> Option<Duration> {
        self.failures += 1;
        let may_pass = error.is_transient() || error.code() == Some(RpcError::INTERNAL_ERROR);
        (may_pass && self.failures <= MAX_FAILURES)
            .then(|| Duration::from_millis(250) * self.failures)
    }

    fn heed(&mut self, task: &Members<'_>) {
        let suggested = milliseconds(task, "pollIntervalMs");
        self.interval = suggested.map_or(self.interval, |it| it.clamp(INTERVALS.0, INTERVALS.1));
    }
}

fn malformed(error: RpcError) -> ClientError {
    ClientError::malformed("task", error.message)
}

impl ClientMachine {
    pub(super) fn follow_task(
        &mut self,
        id: OperationId,
        handle: &Members<'_>,
    ) -> Result<(), ClientError> {
        let (task, status) = (
            handle.required_text("taskId").map_err(malformed)?,
            handle.text("status").map_err(malformed)?,
        );
        let Some(open) = self.open.get_mut(&id) else { return Ok(()) };
        let mut polling = Polling::new(task.into_owned(), true, &mut open.spec);
        polling.heed(handle);
        let is_working = status.is_some_and(|status| status == TaskStatus::WORKING.as_str());
        let pause = if is_working { polling.interval } else { Duration::ZERO };
        (open.work, open.addition) = (Work::Task(polling), String::new());
        if open.spec.timeout.is_none() {
            self.set_deadline(id, Some(pause.saturating_add(self.config.limits.call_timeout)));
        }
        self.send_after(id, pause);
        Ok(())
    }

    pub(super) fn polled(
        &mut self,
        id: OperationId,
        task: &Members<'_>,
    ) -> Result<(), ClientError> {
        let Some(open) = self.open.get_mut(&id) else { return Ok(()) };
        let Work::Task(polling) = &mut open.work else { return Ok(()) };
        polling.failures = 0;
        polling.heed(task);
        let (interval, has_own_timeout) = (polling.interval, open.spec.timeout.is_some());
        let mut questions = BTreeMap::<String, InputRequest>::new();
        if open.spec.method == method::TASKS_UPDATE {
            polling.poll(&mut open.spec);
        } else if let Some(outcome) = outcome(task).map_err(malformed)? {
            polling.is_ours = false;
            match outcome {
                Ok(result) => self.finish_checked(id, result),
                Err(error) => self.finish(id, Err(error)),
            }
            return Ok(());
        } else {
            questions = task.parse("inputRequests").map_err(malformed)?.unwrap_or_default();
            questions.retain(|key, _| !polling.answered.contains(key));
        }
        if !has_own_timeout {
            self.set_deadline(id, Some(interval.saturating_add(self.config.limits.call_timeout)));
        }
        if !questions.is_empty() {
            return self.begin_round(id, questions, None);
        }
        self.send_after(id, interval);
        Ok(())
    }

    /// If `error` only means that a task is out of reach, it is left running and the error names it.
    pub(super) fn spare_task(&mut self, id: OperationId, error: &mut ClientError) {
        let Some(open) = self.open.get_mut(&id) else { return };
        let Work::Task(polling) = &mut open.work else { return };
        let is_outage = match error.kind() {
            // The default one counts from the last answered poll.
            ClientErrorKind::Deadline => open.spec.timeout.is_none() && open.round.is_none(),
            ClientErrorKind::Authorization => true,
            _ => error.is_transient() || polling.failures > MAX_FAILURES,
        };
        if is_outage {
            polling.is_ours = false;
            error.name_task(&polling.task);
        }
    }

    pub(super) fn cancel_own_task(&mut self, polling: &Polling) {
        if polling.is_ours && self.server().is_some() {
            self.begin(
                Operation::with_members(method::TASKS_CANCEL, &json!({"taskId": polling.task})),
                Owner::Nobody,
            );
        }
    }
}

/// How the task has ended, if it has.
fn outcome(task: &Members<'_>) -> Result<Option<Result<RawResult, ClientError>>, RpcError> {
    let status = TaskStatus::new(task.required_text("status")?);
    let message = excerpt(&task.text("statusMessage")?.unwrap_or("the task has ended".into()));
    Ok(Some(match status {
        _ if status == TaskStatus::COMPLETED => {
            Ok(RawResult(task.required_object("result")?.to_owned()))
        }
        _ if status == TaskStatus::FAILED => {
            Err(task.parse("error")?.unwrap_or(RpcError::internal(message)).into())
        }
        _ if status == TaskStatus::CANCELLED => {
            Err(ClientError::new(ClientErrorKind::Cancelled, message))
        }
        _ => return Ok(None),
    }))
}
