//! When a broken event stream is reopened, and from which event.

use std::time::Duration;

use http::HeaderValue;

use super::ClientError;
use crate::{
    Limits, Tick,
    codec::{Event, EventDecoder},
};

/// How many times in a row a stream is reopened with nothing new on it.
const MAX_REOPENINGS: u32 = 5;
const DEFAULT_RETRY: Duration = Duration::from_secs(1);
/// Whatever a server asks for, reopening neither spins nor stops.
const RETRIES: (Duration, Duration) = (Duration::from_millis(10), Duration::from_secs(60));

/// What one stream keeps across its connections.
pub(super) struct Resumption {
    decoder: EventDecoder,
    /// When the current connection opened, and the last id at that time.
    opened: (Tick, Option<HeaderValue>),
    pub(super) reopenings: u32,
}

impl Resumption {
    pub(super) fn new(limits: &Limits) -> Self {
        Self { decoder: EventDecoder::new(limits), opened: Default::default(), reopenings: 0 }
    }

    pub(super) fn next_event(&mut self, input: &mut &[u8]) -> Result<Option<Event>, ClientError> {
        self.decoder.next_event(input).map_err(|cause| ClientError::protocol(cause.to_string()))
    }

    /// The next connection starts afresh, and not from an id.
    pub(super) fn forget_events(&mut self, limits: &Limits) {
        self.decoder = EventDecoder::new(limits);
    }

    pub(super) fn connection_opened(&mut self, now: Tick) {
        self.opened = (now, self.last_id());
    }

    /// The id to resume from, if there is one that a header can carry.
    pub(super) fn last_id(&self) -> Option<HeaderValue> {
        self.decoder.last_id()?.try_into().ok()
    }

    /// A server that has said when to come back is being polled, however long it has nothing new.
    pub(super) fn closed_cleanly(&mut self) {
        if self.decoder.retry().is_some() {
            self.reopenings = 0;
        }
    }

    /// A quiet stream that is cut now and then, by a proxy or for its silence, is still a sound one.
    pub(super) fn connection_ended(&mut self, now: Tick, limits: &Limits) {
        let lasted = now.since(self.opened.0);
        if lasted > DEFAULT_RETRY
            || lasted >= limits.stream_silence
            || self.last_id() != self.opened.1
        {
            self.reopenings = 0;
        }
        self.decoder.reconnect();
    }

    /// How long to wait before the next attempt, if one is left.
    pub(super) fn next_pause(&mut self) -> Option<Duration> {
        self.reopenings = self.reopenings.saturating_add(1);
        let retry = self.decoder.retry().unwrap_or(DEFAULT_RETRY).clamp(RETRIES.0, RETRIES.1);
        (self.reopenings <= MAX_REOPENINGS).then(|| retry * self.reopenings)
    }

    pub(super) fn is_last_attempt(&self) -> bool {
        self.reopenings == MAX_REOPENINGS
    }
}
