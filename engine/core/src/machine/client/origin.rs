//! Finds the operation that a server's live question or notification belongs to.
//!
//! Over HTTP it is the one on whose response it came. On a stream that all messages share, nothing names
//! it. There it is known only if just one operation can have caused it.

use std::time::Duration;

use serde_json::json;

use super::{
    Channel, ClientEffect, ClientMachine, Operation, OperationId,
    operation::{has_key, inside},
    table::{OpenOperation, Owner, Work},
};
use crate::{
    Tick,
    machine::Caller,
    wire::{LoggingLevel, Notification, meta::LOG_LEVEL, method},
};

/// How long a server may go on speaking for a call that is over.
const ECHO: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
pub(super) struct Origins {
    /// The request whose exchange is being read.
    pub(super) reading: Option<u64>,
    pub(super) echoes: Echoes,
    /// The least severity that the legacy session has been asked for.
    pub(super) session_level: Option<u8>,
}

/// The calls that are over here, and that the server may still speak for: those that were given up, and
/// those of a named user.
#[derive(Debug, Default)]
pub(super) struct Echoes {
    latest: Option<(Tick, Option<Caller>)>,
    /// When the last one ended that was not the latest one's user's.
    latest_of_others: Option<Tick>,
}

impl Echoes {
    pub(super) fn add(&mut self, now: Tick, user: Option<Caller>) {
        if let Some((then, _)) =
            self.latest.replace((now, user)).filter(|(_, earlier)| *earlier != user)
        {
            self.latest_of_others = Some(then);
        }
    }

    fn may_be_of_another(&self, now: Tick, user: Option<Caller>) -> bool {
        let of_another = match self.latest {
            Some((_, latest)) if is_same(latest, user) => self.latest_of_others,
            latest => latest.map(|(then, _)| then),
        };
        of_another.is_some_and(|then| now.since(then) < ECHO)
    }
}

fn is_same(user: Option<Caller>, other: Option<Caller>) -> bool {
    user.is_some() && user == other
}

impl ClientMachine {
    /// The operation that has caused what is being read, among those that `can_cause` it.
    pub(super) fn origin(&self, can_cause: impl Fn(&OpenOperation) -> bool) -> Option<OperationId> {
        if self.config.channel == Channel::Exchanges && !self.liveness.is_always_watched {
            let is_callers = |id: &_| self.open.get(id).is_some_and(|it| it.owner == Owner::Caller);
            return self.requests.get(&self.origins.reading?).copied().filter(is_callers);
        }
        let sent = self.requests.range(..=self.outbox.last_sent);
        let calls =
            sent.filter_map(|(_, id)| Some((*id, self.open.get(id)?))).filter(|(_, open)| {
                open.owner == Owner::Caller && matches!(open.work, Work::Plain) && can_cause(open)
            });
        let (latest, latest_open) = calls.clone().next_back()?;
        let user = latest_open.spec.user;
        let mut others = calls.clone().rev().skip(1);
        if self.origins.echoes.may_be_of_another(self.now, user)
            || others.any(|(_, it)| !is_same(it.spec.user, user))
        {
            return None;
        }
        let mut at_work =
            calls.rev().filter(|(id, _)| self.calls_asking().all(|asking| asking != *id));
        match at_work.next() {
            Some((id, open)) => {
                let stands_in = |(_, other): (_, &OpenOperation)| {
                    open.spec.takes_any_question && other.spec.takes_any_question
                };
                at_work.all(stands_in).then_some(id)
            }
            // One call may ask several things at once.
            None => {
                let is_alone = self.calls_asking().all(|id| id == latest);
                (is_alone || latest_open.spec.takes_any_question).then_some(latest)
            }
        }
    }

    /// Gives a notification to its operation if that wants it, and otherwise to the client as a whole.
    pub(super) fn deliver(&mut self, notification: Notification) {
        let is_log = notification.method == method::NOTIFICATIONS_MESSAGE;
        let level = notification.params.as_ref().and_then(|it| it.get("level")?.as_str());
        let severity = level.filter(|_| is_log).and_then(|it| LoggingLevel::new(it).severity());
        let passes = |wanted: &LoggingLevel| severity.is_none() || severity >= wanted.severity();

        // A modern server logs only for the requests that ask it to.
        let all_can_log = !self.is_modern() || self.config.log_level.is_some();
        let can_cause = |it: &OpenOperation| {
            all_can_log || it.spec.log_level.is_some() || has_key(&it.spec.meta, LOG_LEVEL)
        };
        let operation = is_log.then(|| self.origin(can_cause)).flatten();
        let own_level = operation.and_then(|id| self.open.get(&id)?.spec.log_level.as_ref());
        match operation.zip(own_level) {
            Some((operation, wanted)) if passes(wanted) => {
                self.effects.push_back(ClientEffect::Log { operation, notification });
            }
            Some(_) => {}
            None if self.was_lowered() && !self.config.log_level.as_ref().is_none_or(passes) => {}
            None => self.effects.push_back(ClientEffect::Notification(notification)),
        }
    }

    /// Whether a call has had the session log more than the client as a whole has asked for.
    fn was_lowered(&self) -> bool {
        self.origins.session_level < self.config.log_level.as_ref().and_then(LoggingLevel::severity)
            && self.origins.session_level.is_some()
    }

    /// Has a legacy session log what this operation wants, since it has one level for all.
    pub(super) fn lower_session_level(&mut self, id: OperationId) {
        let Some(level) = self.open.get(&id).and_then(|it| it.spec.log_level.clone()) else {
            return;
        };
        let logs = self.server().is_some_and(|it| it.capabilities.logging.is_some());
        let is_lower = self.origins.session_level.is_none_or(|it| level.severity() < Some(it));
        if logs && is_lower && !self.is_modern() {
            let set = self.set_session_level(&level);
            self.send(set);
        }
    }

    pub(super) fn set_session_level(&mut self, level: &LoggingLevel) -> OperationId {
        self.origins.session_level = level.severity();
        let set = Operation::with_members(method::LOGGING_SET_LEVEL, &json!({"level": level}));
        self.admit(set, Owner::Nobody)
    }
}

/// The entry of a modern request's `_meta` that asks for logs, if any are wanted.
pub(super) fn level_entry(spec: &Operation, default: Option<&LoggingLevel>) -> String {
    match spec.log_level.as_ref().or(default) {
        Some(level) if !has_key(&spec.meta, LOG_LEVEL) => {
            inside(json!({LOG_LEVEL: level}).to_string())
        }
        _ => String::new(),
    }
}
