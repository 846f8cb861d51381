//! The table of open operations: which request each has out, and when it is due.

use std::time::Duration;

use super::{
    Channel, ClientConfig, ClientEffect, ClientError, ClientErrorKind, ClientMachine, Operation,
    OperationId, Phase, RawResult,
    operation::{Goal, has_key},
    origin::level_entry,
    paging::{self, Pages},
    questions::Round,
    responses::MAX_RETRIES,
    subscriptions::Subscription,
    tasks::Polling,
};
use crate::{
    Tick,
    version::Era,
    wire::{Notification, Object, method},
};

/// Who waits for an operation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Owner {
    Caller,
    Nobody,
    /// The test of whether the server can be reached.
    Check,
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

impl OpenOperation {
    /// Counts one more attempt, and says whether it is allowed.
    pub(super) fn retry(&mut self) -> bool {
        self.retries = self.retries.saturating_add(1);
        self.retries <= MAX_RETRIES
    }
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

    pub(super) fn cancel_wake(&mut self, id: OperationId) {
        if let Some(wake) = self.open.get_mut(&id).and_then(|open| open.wake.take()) {
            self.wakes.remove(&(wake, id));
        }
    }

    /// Sends an operation's next request, or has it wait until there is a revision to send it in.
    pub(super) fn send(&mut self, id: OperationId) {
        let server = match &self.phase {
            Phase::Ready(server) => server.clone(),
            Phase::Opening(_) | Phase::Down(_) => return self.postpone(id),
            Phase::Closed(error) => return self.finish(id, Err(error.clone())),
        };
        if self.open.get(&id).is_some_and(|open| matches!(open.work, Work::Subscription(_)))
            && !self.prepare_subscription(id, &server)
        {
            return;
        }
        self.lower_session_level(id);
        let is_modern = server.revision.era() == Era::Modern;
        let own_introduction = self.open.get(&id).and_then(|open| {
            let own = open.spec.capabilities.as_deref()?;
            Some(match open.spec.goal {
                Goal::FirstResponse => self.introduction(server.revision, own),
                _ => self
                    .introduction(server.revision, &ClientConfig::declared(own, server.revision)),
            })
        });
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
        let (introduction, level) = if is_modern {
            let introduction = own_introduction.as_ref().unwrap_or(&self.modern_meta);
            (introduction.as_str(), level_entry(&open.spec, self.config.log_level.as_ref()))
        } else {
            Default::default()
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

    /// Has an operation wait for a server, unless that would be long and it is a plain call.
    fn postpone(&mut self, id: OperationId) {
        let Some(open) = self.open.get(&id) else { return };
        let outlasts_outages = match &open.work {
            Work::Subscription(subscription) => subscription.is_announced(),
            work => matches!(work, Work::Task(_)),
        };
        match self.outage().and_then(|outage| outage.refusal(self.now)) {
            Some(refusal) if !outlasts_outages => self.finish(id, Err(refusal)),
            _ => drop(self.waiting.insert(id)),
        }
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
            (Some(Owner::Check), outcome) => self.checked(outcome.err()),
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
        // Work that it has left running may yet ask or log.
        if open.spec.user.is_some() {
            self.origins.echoes.add(self.now, open.spec.user);
        }
        if let Some(request) = open.request {
            self.requests.remove(&request);
            self.withdraw_request(request);
            let is_call = open.owner == Owner::Caller && matches!(open.work, Work::Plain);
            if is_call && request <= self.outbox.last_sent && self.server().is_some() {
                self.origins.echoes.add(self.now, open.spec.user);
            }
            self.refuse_questions_of(id);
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
