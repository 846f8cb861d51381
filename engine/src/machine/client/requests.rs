//! The table of open operations: which request each has out, and what its response leads to.

use std::time::Duration;

use super::{
    Channel, ClientEffect, ClientError, ClientErrorKind, ClientMachine, Operation, OperationId,
    Phase, RawResult,
    opening::supported_versions,
    operation::{Goal, has_key, inside},
    paging::{self, Pages},
    questions::Round,
    subscriptions::Subscription,
    tasks::Polling,
};
use crate::{
    Tick,
    codec::Params,
    version::{Era, HEADER_MISMATCH_CODE},
    wire::{Notification, Object, ResultType, excerpt, meta::LOG_LEVEL, method},
};

/// How often one operation is sent again, for whatever reasons.
const MAX_RETRIES: u8 = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// Who waits for an operation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Owner {
    Caller,
    Nobody,
    /// A call that needs its tool's definition.
    Call(OperationId),
    /// A legacy subscription.
    Subscription(OperationId),
}

#[derive(Debug)]
pub(super) struct Open {
    pub(super) spec: Operation,
    pub(super) owner: Owner,
    /// More members for its next request: a cursor, or answers and state.
    pub(super) addition: String,
    pub(super) work: Work,
    pub(super) round: Option<Box<Round>>,
    pub(super) rounds: usize,
    pub(super) retries: u8,
    /// What the cache had seen when it began.
    pub(super) generation: u64,
    pub(super) request: Option<u64>,
    deadline: Option<Tick>,
    wake: Option<Tick>,
}

#[derive(Debug)]
pub(super) enum Work {
    Plain,
    Pages(Box<Pages>),
    Task(Box<Polling>),
    Subscription(Box<Subscription>),
}

impl ClientMachine {
    /// Enters an operation, as waiting to be sent.
    pub(super) fn admit(&mut self, mut spec: Operation, owner: Owner) -> OperationId {
        let id = OperationId(self.mint());
        let work = match &spec.goal {
            Goal::Changes(_) => Work::Subscription(Box::default()),
            Goal::EndOfTask(task) => Work::Task(Polling::new(task.clone(), false, &mut spec)),
            _ if paging::field(&spec.method).is_some() && !has_key(&spec.members, "cursor") => {
                Work::Pages(Box::default())
            }
            _ => Work::Plain,
        };
        let (timeout, generation) = (spec.timeout, self.cache.generation);
        let (addition, round, rounds, retries, request, deadline, wake) = Default::default();
        let open = Open {
            spec,
            owner,
            addition,
            work,
            round,
            rounds,
            retries,
            generation,
            request,
            deadline,
            wake,
        };
        self.open.insert(id, open);
        self.set_deadline(id, Some(timeout.unwrap_or(self.config.limits.call_timeout)));
        if !matches!(self.phase, Phase::Ready(_)) {
            self.waiting.insert(id);
        }
        id
    }

    pub(super) fn begin(&mut self, spec: Operation, owner: Owner) -> OperationId {
        let id = self.admit(spec, owner);
        self.send(id);
        id
    }

    pub(super) fn is_unowned(&self, id: OperationId) -> bool {
        self.open.get(&id).is_some_and(|open| open.owner == Owner::Nobody)
    }

    pub(super) fn set_deadline(&mut self, id: OperationId, timeout: Option<Duration>) {
        let Some(open) = self.open.get_mut(&id) else { return };
        let deadline = timeout.map(|timeout| self.now + timeout);
        std::mem::replace(&mut open.deadline, deadline)
            .map(|earlier| self.deadlines.remove(&(earlier, id)));
        self.deadlines.extend(deadline.map(|deadline| (deadline, id)));
    }

    pub(super) fn send_after(&mut self, id: OperationId, pause: Duration) {
        let Some(open) = self.open.get_mut(&id) else { return };
        self.wakes.insert((*open.wake.insert(self.now + pause), id));
    }

    /// Sends an operation's next request, or has it wait until there is a revision to send it in.
    pub(super) fn send(&mut self, id: OperationId) {
        let server = match &self.phase {
            Phase::Ready(server) => server.clone(),
            Phase::Opening(_) => {
                return self.waiting.extend(self.open.contains_key(&id).then_some(id));
            }
            Phase::Closed(error) => return self.finish(id, Err(error.clone())),
        };
        if self.open.get(&id).is_some_and(|open| matches!(open.work, Work::Subscription(_)))
            && !self.prepare_subscription(id, &server)
        {
            return;
        }
        let request = self.mint();
        let Some(open) = self.open.get_mut(&id) else { return };
        let Operation { method, members, meta, .. } = &open.spec;
        if !server.revision.has_method(method) || !server.offers(method) {
            let message =
                format!("the server does not offer `{method}` in revision {}", server.revision);
            return self.finish(id, Err(ClientError::protocol(message)));
        }
        if let Some(cached) =
            self.cache.get(&open.spec, self.now).filter(|_| open.addition.is_empty())
        {
            return self.finish(id, Ok(cached));
        }
        let token = if open.spec.wants_progress {
            format!(r#""progressToken":{request}"#)
        } else {
            String::new()
        };
        let is_modern = server.revision.era() == Era::Modern;
        let introduction = if is_modern { &*self.modern_meta } else { "" };
        let level = match &self.config.log_level {
            Some(level) if is_modern && !has_key(meta, LOG_LEVEL) => {
                inside(serde_json::json!({LOG_LEVEL: level}).to_string())
            }
            _ => String::new(),
        };
        self.outbox.request(
            request,
            Some(server.revision),
            method,
            &[members, &open.addition],
            &[introduction, &level, &token, meta],
        );
        open.request = Some(request);
        self.requests.insert(request, id);
    }

    /// Takes back what was written for a session or a server that is gone.
    pub(super) fn recall_unsent(&mut self) {
        while let Some(line) = self.outbox.pop() {
            let recalled = line.request.and_then(|request| self.settle_request(request));
            self.waiting.extend(recalled);
        }
    }

    pub(super) fn settle_request(&mut self, request: u64) -> Option<OperationId> {
        let id = self.requests.remove(&request)?;
        self.open.get_mut(&id)?.request = None;
        Some(id)
    }

    pub(super) fn responded(&mut self, request: u64, outcome: Result<&str, ClientError>) {
        if matches!(&self.phase, Phase::Opening(opening) if opening.awaits(request)) {
            return self.opening_answered(request, outcome);
        }
        let Some(id) = self.settle_request(request) else { return };
        let outcome = outcome.and_then(|json| self.advance(id, json));
        outcome.unwrap_or_else(|error| self.recover(id, error));
    }

    /// A result is read by what was asked for, never by what it looks like.
    fn advance(&mut self, id: OperationId, json: &str) -> Result<(), ClientError> {
        let result: Params<'_> =
            serde_json::from_str(json).map_err(|cause| ClientError::malformed("result", cause))?;
        let is_modern = self.server().is_some_and(|server| server.revision.era() == Era::Modern);
        let kind = result
            .members
            .text("resultType")
            .map_err(|it| ClientError::malformed("result", it.message))?;
        let kind = kind.filter(|kind| is_modern && kind != ResultType::COMPLETE.as_str());
        let Some(open) = self.open.get_mut(&id) else { return Ok(()) };
        let can_ask = [method::TOOLS_CALL, method::PROMPTS_GET, method::RESOURCES_READ]
            .contains(&&*open.spec.method);
        let is_task = |kind: &str| {
            kind == ResultType::TASK.as_str() && open.spec.method == method::TOOLS_CALL
        };
        match (kind.as_deref(), &open.work) {
            (_, Work::Task(_)) => self.polled(id, &result.members)?,
            (None, Work::Pages(_)) => self.paged(id, &result.members)?,
            (Some(kind), _) if kind == ResultType::INPUT_REQUIRED.as_str() && can_ask => {
                self.input_required(id, json)?
            }
            (Some(kind), _) if is_task(kind) && open.spec.goal == Goal::Result => {
                self.follow_task(id, &result.members)?
            }
            (Some(kind), _) if !is_task(kind) => {
                let (method, kind) = (&open.spec.method, excerpt(kind));
                return Err(ClientError::protocol(format!(
                    "`{method}` cannot have a result of the type `{kind}`"
                )));
            }
            _ => {
                let raw = RawResult(json.to_owned());
                if open.spec.method == method::RESOURCES_READ && open.rounds == 0 {
                    let expiry = self.now + super::cache::ttl(&result.members);
                    self.cache.put(open, &raw, (self.now, expiry), &self.config.limits);
                }
                self.finish(id, Ok(raw));
            }
        }
        Ok(())
    }

    /// Sends a failed request again where that is known to be safe and may help.
    fn recover(&mut self, id: OperationId, error: ClientError) {
        let (current, offered) = (
            self.server().map(|it| it.revision),
            supported_versions(&error).map(|it| self.best_of(&it)),
        );
        let Some(open) = self.open.get_mut(&id) else { return };
        if let Work::Task(polling) = &mut open.work
            && let Some(pause) = polling.forgive(&error)
        {
            return self.send_after(id, pause);
        }
        open.retries += 1;
        let lacks_headers =
            error.code() == Some(HEADER_MISMATCH_CODE) && open.spec.method == method::TOOLS_CALL;
        match offered {
            _ if open.retries > MAX_RETRIES => self.finish(id, Err(error)),
            Some(Ok(revision)) => {
                if current.is_some_and(|current| current != revision) {
                    self.open(Some(revision));
                }
                self.send(id);
            }
            _ if lacks_headers && open.retries == 1 => {
                self.begin(Operation::request(method::TOOLS_LIST).fresh(), Owner::Call(id));
            }
            _ if error.is_transient() && open.spec.is_idempotent => {
                let pause = RETRY_PAUSE * u32::from(open.retries);
                self.send_after(id, pause);
            }
            _ => self.finish(id, Err(error)),
        }
    }

    /// Sends a request again that the server is known not to have acted on.
    pub(super) fn resend(&mut self, request: u64, error: ClientError) {
        let Some(id) = self.settle_request(request) else {
            return self.responded(request, Err(error));
        };
        let Some(open) = self.open.get_mut(&id) else { return };
        open.retries += 1;
        if open.retries > MAX_RETRIES { self.finish(id, Err(error)) } else { self.send(id) }
    }

    pub(super) fn finish(&mut self, id: OperationId, mut outcome: Result<RawResult, ClientError>) {
        if let Err(error) = &mut outcome {
            self.spare_task(id, error);
        }
        match (self.forget(id), outcome) {
            (Some(Owner::Caller), outcome) => {
                self.effects.push_back(ClientEffect::Finished { operation: id, outcome })
            }
            (Some(Owner::Call(call)), _) => self.send(call),
            (Some(Owner::Subscription(subscription)), Ok(_)) => {
                self.confirm_subscription(subscription)
            }
            (Some(Owner::Subscription(subscription)), Err(error)) => {
                self.finish(subscription, Err(error))
            }
            (Some(Owner::Nobody) | None, _) => {}
        }
    }

    /// Removes an operation, and stops whatever the server still does for it.
    pub(super) fn forget(&mut self, id: OperationId) -> Option<Owner> {
        let open = self.open.remove(&id)?;
        open.deadline.map(|deadline| self.deadlines.remove(&(deadline, id)));
        open.wake.map(|wake| self.wakes.remove(&(wake, id)));
        self.waiting.remove(&id);
        if let Some(request) = open.request {
            self.requests.remove(&request);
            self.withdraw_request(request);
        }
        open.round.into_iter().for_each(|round| self.withdraw_round(&round));
        match open.work {
            Work::Task(polling) => self.leave_task(&polling),
            Work::Subscription(subscription) => self.end_subscription(id, &subscription),
            Work::Plain | Work::Pages(_) => {}
        }
        Some(open.owner)
    }

    /// One that has not been transmitted is simply passed over.
    fn withdraw_request(&mut self, request: u64) {
        if request > self.outbox.last_sent {
            return;
        }
        let revision = self.server().map(|server| server.revision);
        let has_exchanges = self.config.channel == Channel::Exchanges;
        if revision.is_some_and(|revision| !has_exchanges || revision.era() == Era::Legacy) {
            let params = Some(Object::from_iter([("requestId".into(), request.into())]));
            self.outbox.message(
                revision,
                Notification { params, ..Notification::new(method::NOTIFICATIONS_CANCELLED) },
            );
        }
        if has_exchanges {
            self.effects.push_back(ClientEffect::Abandon(request.into()));
        }
    }

    pub(super) fn handle_due_operations(&mut self) {
        while let Some(&(_, id)) =
            self.deadlines.first().filter(|(deadline, _)| *deadline <= self.now)
        {
            let Some(Open { spec, .. }) = self.open.get(&id) else { break };
            let timeout = spec.timeout.unwrap_or(self.config.limits.call_timeout);
            let message = format!("`{}` took longer than {timeout:?}", spec.method);
            self.finish(id, Err(ClientError::new(ClientErrorKind::Deadline, message)));
        }
        while let Some(due) = self.wakes.first().copied().filter(|(wake, _)| *wake <= self.now) {
            self.wakes.remove(&due);
            self.send(due.1);
        }
    }
}
