//! What a client is and can do.

use super::Reconnect;
use crate::{
    Limits,
    machine::rules::Feature,
    version::{Era, Revision, TASKS_EXTENSION},
    wire::{ClientCapabilities, Implementation, LoggingLevel, Object, method},
};

/// What a [`ClientMachine`](super::ClientMachine) must know of the way to its server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Channel {
    /// One stream that all messages share.
    #[default]
    Shared,
    /// The same, to a server that can be started again if the probe for its era upsets it. The
    /// machine may then yield [`ClientEffect::Restart`](super::ClientEffect::Restart).
    Restartable,
    /// An exchange for each message, as HTTP has. A modern request is cancelled by ending its
    /// exchange, on [`ClientEffect::Abandon`](super::ClientEffect::Abandon).
    Exchanges,
}

/// All that a [`ClientMachine`](super::ClientMachine) needs to know of its client.
#[derive(Clone, Debug)]
#[must_use]
pub struct ClientConfig {
    pub(super) info: Implementation,
    pub(super) capabilities: ClientCapabilities,
    /// Newest first.
    pub(super) revisions: Vec<Revision>,
    pub(super) limits: Limits,
    pub(super) channel: Channel,
    pub(super) log_level: Option<LoggingLevel>,
    pub(super) reconnect: Option<Reconnect>,
}

impl ClientConfig {
    /// A client that speaks every revision over a shared channel, and answers no questions.
    pub fn new(info: Implementation) -> Self {
        let (capabilities, limits, channel, log_level) = Default::default();
        Self {
            info,
            capabilities,
            revisions: Revision::all().collect(),
            limits,
            channel,
            log_level,
            reconnect: None,
        }
    }

    /// Replaces what the client says of itself.
    pub fn info(self, info: Implementation) -> Self {
        Self { info, ..self }
    }

    /// Declares which questions you answer, and your extensions. The machine adds the tasks
    /// extension, which it handles itself.
    pub fn capabilities(self, capabilities: ClientCapabilities) -> Self {
        Self { capabilities, ..self }
    }

    /// Speaks only these revisions.
    pub fn revisions(self, revisions: impl IntoIterator<Item = Revision>) -> Self {
        let wanted = Vec::from_iter(revisions);
        Self { revisions: Revision::all().filter(|it| wanted.contains(it)).collect(), ..self }
    }

    /// Replaces the default limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Says what carries the messages.
    pub fn channel(self, channel: Channel) -> Self {
        Self { channel, ..self }
    }

    /// Asks a server that logs for its messages from this level up.
    pub fn log_level(self, level: LoggingLevel) -> Self {
        Self { log_level: Some(level), ..self }
    }

    /// Has the machine reach a lost server again, unless its channel is a [shared](Channel::Shared) one. It
    /// restores subscriptions and reports their gap. It never repeats a call that may have had an effect.
    pub fn reconnect(self, reconnect: Reconnect) -> Self {
        Self { reconnect: Some(reconnect), ..self }
    }

    /// How it reconnects, if it does.
    pub fn get_reconnect(&self) -> Option<Reconnect> {
        self.reconnect
    }

    /// The limits in force.
    pub fn get_limits(&self) -> &Limits {
        &self.limits
    }

    /// Whether the client speaks `revision`.
    pub fn speaks(&self, revision: Revision) -> bool {
        self.revisions.contains(&revision)
    }

    pub(super) fn newest(&self, era: Era) -> Option<Revision> {
        self.revisions.iter().copied().find(|revision| revision.era() == era)
    }

    pub(super) fn declared(
        capabilities: &ClientCapabilities,
        revision: Revision,
    ) -> ClientCapabilities {
        let mut capabilities = capabilities.clone();
        // Where there are no modes, any elicitation means forms.
        capabilities.elicitation.take_if(|it| {
            it.form.is_none() && it.url.is_some() && !revision.has(Feature::RichQuestions)
        });
        if let Some(roots) = &mut capabilities.roots
            && !revision.has_method(method::NOTIFICATIONS_ROOTS_LIST_CHANGED)
        {
            roots.list_changed = None;
        }
        capabilities
            .extensions
            .get_or_insert_default()
            .insert(TASKS_EXTENSION.into(), Object::new().into());
        capabilities
    }
}
