//! When a broken event stream is reopened, and from which event. It does no I/O.

use std::time::Duration;

use http::HeaderValue;

use crate::{Limits, codec::EventDecoder};

/// How many times in a row a stream is reopened with nothing new on it.
const MAX_REOPENINGS: u32 = 5;
const DEFAULT_RETRY: Duration = Duration::from_secs(1);
/// Whatever a server asks for, reopening neither spins nor stops.
const RETRIES: (Duration, Duration) = (Duration::from_millis(10), Duration::from_secs(60));

/// What one stream keeps across its connections.
pub(super) struct Resumption {
    pub(super) decoder: EventDecoder,
    reopenings: u32,
    stream_silence: Duration,
}

impl Resumption {
    pub(super) fn new(limits: &Limits) -> Self {
        let decoder = EventDecoder::new(limits);
        Self { decoder, reopenings: 0, stream_silence: limits.stream_silence }
    }

    /// The id to resume from, if there is one that a header can carry.
    pub(super) fn last_id(&self) -> Option<HeaderValue> {
        self.decoder.last_id()?.try_into().ok()
    }

    /// A quiet stream that is cut now and then, by a proxy or for its silence, is still a sound one.
    pub(super) fn connection_ended(&mut self, first_id: Option<HeaderValue>, lasted: Duration) {
        if lasted > DEFAULT_RETRY || lasted >= self.stream_silence || self.last_id() != first_id {
            self.reopenings = 0;
        }
        self.decoder.reconnect();
    }

    /// How long to wait before the next attempt, if one is left.
    pub(super) fn next_pause(&mut self) -> Option<Duration> {
        self.reopenings += 1;
        let retry = self.decoder.retry().unwrap_or(DEFAULT_RETRY).clamp(RETRIES.0, RETRIES.1);
        (self.reopenings <= MAX_REOPENINGS).then(|| retry * self.reopenings)
    }

    pub(super) fn is_last_attempt(&self) -> bool {
        self.reopenings == MAX_REOPENINGS
    }
}
