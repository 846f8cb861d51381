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
    wire::{LoggingLevel, Notification, meta::LOG_LEVEL, method},
};

/// How long a server may go on speaking for a call that was given up.
const ECHO: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
pub(super) struct Origins {
    /// The request whose exchange is being read.
    pub(super) reading: Option<u64>,
    /// When a call was last given up while the server had it, and the user of all that lately were.
    pub(super) last_abandoned: Option<(Tick, Option<u64>)>,
    /// The least severity that the legacy session has been asked for.
    pub(super) session_level: Option<u8>,
}

impl ClientMachine {
    /// The operation that has caused what is being read, among those that `can_cause` it.
    pub(super) fn origin(&self, can_cause: impl Fn(&OpenOperation) -> bool) -> Option<OperationId> {
        if self.config.channel == Channel::Exchanges && !self.liveness.is_always_watched {
            let is_callers = |id: &_| self.open.get(id).is_some_and(|it| it.owner == Owner::Caller);
            return self.requests.get(&self.origins.reading?).copied().filter(is_callers);
        }
        let sent = self.requests.range(..=self.outbox.last_sent);
        let mut causes =
            sent.filter_map(|(_, id)| Some((*id, self.open.get(id)?))).filter(|(_, open)| {
                open.owner == Owner::Caller && matches!(open.work, Work::Plain) && can_cause(open)
            });
        let (latest, open) = causes.next_back()?;
        let mut other_users = causes.map(|(_, other)| other.spec.user).chain(self.echoing_user());
        other_users.all(|user| user.is_some() && user == open.spec.user).then_some(latest)
    }

    /// If the server may still speak for calls that were given up, their one user, where that is known.
    fn echoing_user(&self) -> Option<Option<u64>> {
        let (then, user) = self.origins.last_abandoned?;
        (self.now.since(then) < ECHO).then_some(user)
    }

    pub(super) fn note_abandoned(&mut self, user: Option<u64>) {
        let is_only_user = self.echoing_user().is_none_or(|earlier| earlier == user);
        self.origins.last_abandoned = Some((self.now, user.filter(|_| is_only_user)));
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
