//! What a transport with sessions needs to know of a machine.

use super::{CallId, Lane, ServerMachine};

impl ServerMachine {
    pub(crate) fn lane_of(&mut self, call: CallId) -> Option<Lane> {
        self.calls.get_mut(call).map(|open| open.route.lane)
    }

    /// Says who reads the session's own stream from now on.
    pub(crate) fn set_session_reader(&mut self, caller: std::sync::Arc<crate::machine::Identity>) {
        self.subscriptions.callers.insert(super::SESSION, caller);
        self.subscriptions.has_session_reader = true;
    }

    /// Whether a call of this lane is cancelled, and still runs.
    pub(crate) fn has_cancelled_calls(&self, lane: Lane) -> bool {
        self.calls.has_cancelled(lane)
    }

    pub(crate) fn track_lanes(&mut self) {
        self.outbox.stirred.get_or_insert_default();
    }

    /// The lanes that have gained output or lost a call since the last look, if they are tracked.
    pub(crate) fn stirred_lanes(&mut self) -> Vec<Lane> {
        Vec::from_iter(self.outbox.stirred.iter_mut().flat_map(std::mem::take))
    }

    pub(crate) fn has_calls(&self) -> bool {
        self.calls.has_work()
    }

    pub(crate) fn session_revision(&self) -> Option<crate::version::Revision> {
        self.peer.legacy_revision(None)
    }

    /// The weight of the client's capabilities and info.
    pub(crate) fn description_bytes(&self) -> usize {
        self.peer.session_bytes()
    }

    pub(crate) fn subscription_bytes(&self) -> usize {
        self.subscriptions.bytes
    }

    /// What the session holds while it is idle.
    pub(crate) fn session_bytes(&self) -> usize {
        self.description_bytes() + self.subscription_bytes()
    }
}
