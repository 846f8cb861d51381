//! Finds out that a connection has died, which looks just like a server with nothing to say.
//!
//! | Silent for `stream_silence` | Is | And if that meets silence too |
//! |---|---|---|
//! | a listen stream with an exchange of its own | opened anew | the subscription fails |
//! | a stream that all messages share | sent a request | the connection is closed |

use super::{
    Channel, ClientError, ClientMachine, Operation, OperationId,
    table::{Owner, Work},
};
use crate::{
    Tick,
    wire::{RequestId, method},
};

/// The watch on a stream that all messages share.
#[derive(Debug, Default)]
pub(super) struct Liveness {
    /// How many subscriptions are in place. Calls need no watch, since they have deadlines.
    pub(super) subscriptions: usize,
    /// With HTTP+SSE each message has an exchange, but all that the server says is on one stream.
    pub(super) is_always_watched: bool,
    waiting_since: Tick,
    /// The request that tests the stream, if nothing has arrived since.
    probe: Option<OperationId>,
}

impl Liveness {
    pub(super) fn forget_connection(&mut self) {
        self.probe = None;
    }
}

impl ClientMachine {
    /// Reports that bytes have arrived which may make no message, such as a keep-alive comment: on
    /// the exchange of `request`, or else on the stream that all messages share. A subscription's
    /// stream with none for [`stream_silence`](crate::Limits::stream_silence) is reopened or checked.
    pub fn bytes_arrived(&mut self, now: impl Into<Tick>, request: Option<&RequestId>) {
        self.now = now.into();
        self.liveness.waiting_since = self.now;
        self.liveness.probe = None;
        if let Some(id) = self.operation_of(request.cloned()) {
            self.heard_on_listen_stream(id);
        }
    }

    pub(super) fn shared_stream_due(&self) -> Option<Tick> {
        let Liveness { subscriptions, is_always_watched, waiting_since, .. } = self.liveness;
        let is_shared = self.config.channel != Channel::Exchanges;
        let is_watched = is_always_watched || is_shared && subscriptions > 0;
        (is_watched && self.server().is_some())
            .then(|| waiting_since + self.config.limits.stream_silence)
    }

    pub(super) fn shared_stream_fell_silent(&mut self) {
        self.liveness.waiting_since = self.now;
        match self.liveness.probe {
            None => {
                let method = if self.is_modern() { method::SERVER_DISCOVER } else { method::PING };
                self.liveness.probe = Some(self.begin(Operation::request(method), Owner::Nobody));
            }
            // A server that does one thing at a time answers the probe only after that call.
            Some(probe) if self.awaits_call_before(probe) => {}
            Some(_) => self.lose(self.silence_error("did not answer a check")),
        }
    }

    fn awaits_call_before(&self, probe: OperationId) -> bool {
        let mut earlier = self.requests.range(..probe.0).filter_map(|(_, id)| self.open.get(id));
        earlier.any(|open| !matches!(open.work, Work::Subscription(_)))
    }

    /// Once a subscription is announced, its deadline is the one for its own stream's silence.
    pub(super) fn watch_listen_stream(&mut self, id: OperationId) {
        let has_own_stream = self.config.channel == Channel::Exchanges && self.is_modern();
        self.set_deadline(id, has_own_stream.then_some(self.config.limits.stream_silence));
    }

    /// Comments cannot stand in for an acknowledgement, so only a confirmed stream gains time.
    pub(super) fn heard_on_listen_stream(&mut self, id: OperationId) {
        if self.subscription(id).is_some_and(|it| it.is_in_place()) {
            self.watch_listen_stream(id);
        }
    }

    pub(super) fn listen_stream_fell_silent(&mut self, id: OperationId) {
        // A supervised client never stops trying.
        let may_reopen =
            self.reconnect().is_some() || self.subscription(id).is_some_and(|it| it.is_in_place());
        let Some(open) = self.open.get_mut(&id) else { return };
        match open.request {
            // It is already due to be sent again, which starts a new wait.
            None => self.set_deadline(id, None),
            Some(request) if may_reopen => {
                open.retries = 0;
                self.settle_request(request);
                self.withdraw_request(request);
                self.send(id);
            }
            Some(_) => self.finish(id, Err(self.silence_error("did not acknowledge a new stream"))),
        }
    }

    /// Starts the waits for a revision and for each reopened listen stream anew, since the time
    /// that a user takes to sign in is not the server's.
    #[cfg(feature = "http-client")]
    pub(super) fn postpone_openings(&mut self) {
        if let super::Phase::Opening(opening) = &mut self.phase {
            opening.deadline = self.now + self.config.limits.connect_timeout;
        }
        let reopening = self.open.iter().filter(|(_, open)| {
            matches!(&open.work, Work::Subscription(it) if it.is_announced() && !it.is_in_place())
        });
        for id in Vec::from_iter(reopening.map(|(id, _)| *id)) {
            self.watch_listen_stream(id);
        }
    }

    fn silence_error(&self, failure: &str) -> ClientError {
        let limit = self.config.limits.stream_silence;
        ClientError::transport(format!(
            "the server fell silent, and {failure} within {limit:?}, the limit `stream_silence`"
        ))
    }
}
