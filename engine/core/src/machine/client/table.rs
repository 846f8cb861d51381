//! The table of open operations: which request each has out, and when it is due.

use std::time::Duration;

use super::{
    Channel, ClientEffect, ClientError, ClientErrorKind, ClientMachine, Operation, OperationId,
    Phase, RawResult,
    operation::{Goal, has_key, inside},
    paging::{self, Pages},
    questions::Round,
    subscriptions::Subscription,
    tasks::Polling,
};
use crate::{
    Tick,
    version::Era,
    wire::{Notification, Object, meta::LOG_LEVEL, method},
};

/// Who waits for an operation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Owner {
    Caller,
    Nobody,
    /// A call that needs its tool's definition.
    Call(OperationId),
    /// A call whose result has broken the schema that was listed before.
    #[cfg(feature = "validation")]
    SuspectResult(OperationId),
    /// A legacy subscription.
    Subscription(OperationId),
}

#[derive(Debug)]
pub(super) struct OpenOperation {
    pub(super) spec: Operation,
    pub(super) owner: Owner,
    /// More members for its next request: a cursor, or answers and state.
    pub(super) addition: String,
    pub(super) work: Work,
    pub(super) round: Option<Box<Round>>,
    #[cfg(feature = "validation")]
    pub(super) expected: Option<Box<super::outputs::Expectation>>,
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
        let open = OpenOperation {
            #[cfg(feature = "validation")]
            expected: self.expectation(&spec),
            spec,
            owner,
            addition: String::new(),
            work,
            round: None,
            rounds: 0,
            retries: 0,
            generation,
            request: None,
            deadline: None,
            wake: None,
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

    pub(super) fn finish(&mut self, id: OperationId, mut outcome: Result<RawResult, ClientError>) {
        if let Err(error) = &mut outcome {
            self.spare_task(id, error);
            #[cfg(feature = "validation")]
            if let Some(open) = self.open.get_mut(&id)
                && let Some(refusal) = open.expected.as_mut().and_then(|it| it.take_refusal())
            {
                *error = refusal;
            }
        }
        match (self.forget(id), outcome) {
            (Some(Owner::Caller), outcome) => {
                self.effects.push_back(ClientEffect::Finished { operation: id, outcome })
            }
            (Some(Owner::Call(call)), _) => self.send(call),
            #[cfg(feature = "validation")]
            (Some(Owner::SuspectResult(call)), _) => self.check_again(call),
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
        for question in open.round.iter().flat_map(|round| &round.open) {
            self.withdraw(*question);
        }
        match open.work {
            Work::Task(polling) => self.cancel_own_task(&polling),
            Work::Subscription(subscription) => self.end_subscription(id, &subscription),
            Work::Plain | Work::Pages(_) => {}
        }
        Some(open.owner)
    }

    /// One that has not been transmitted is simply passed over.
    pub(super) fn withdraw_request(&mut self, request: u64) {
        if request > self.outbox.last_sent {
            return;
        }
        let revision = self.revision();
        let has_exchanges = self.config.channel == Channel::Exchanges;
        if revision.is_some_and(|revision| !has_exchanges || revision.era() == Era::Legacy) {
            let params = Some(Object::from_iter([("requestId".into(), request.into())]));
            self.outbox.message(
                revision,
                Notification { params, ..Notification::new(method::NOTIFICATIONS_CANCELLED) },
            );
        }
        if let Some(abandoned) = &mut self.abandoned {
            abandoned.push(request.into());
        } else if has_exchanges {
            self.effects.push_back(ClientEffect::Abandon(request.into()));
        }
    }

    pub(super) fn handle_due_operations(&mut self) {
        while let Some(&(_, id)) =
            self.deadlines.first().filter(|(deadline, _)| *deadline <= self.now)
        {
            let Some(OpenOperation { spec, work, .. }) = self.open.get(&id) else { break };
            if matches!(work, Work::Subscription(it) if it.is_announced()) {
                self.listen_stream_fell_silent(id);
                continue;
            }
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
