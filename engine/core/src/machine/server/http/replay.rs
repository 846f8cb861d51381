//! The events of one session's streams, kept so that a client can resume them (2025-11-25,
//! basic/transports, "Resumability and Redelivery").

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fmt,
    time::Duration,
};

use bytes::Bytes;

use super::endpoint::Shared;
use crate::{
    Tick,
    codec::sse,
    machine::{Budget, Caller, Share},
};

/// So that a small result waits for its client while other sessions fill the budget.
const FREE_BYTES: usize = 4096;

/// What a stream or an event is counted as, beside its bytes.
const OVERHEAD: usize = 128;
/// The stream that a plain GET opens never ends, so it keeps only its latest events.
const STANDING_EVENTS: usize = 256;

/// How often a session that keeps much looks whether it must make room for others.
const REVIEW: Duration = Duration::from_secs(1);

/// A place in one stream.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EventId {
    pub(crate) stream: u64,
    position: u64,
}

impl EventId {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (stream, position) = text.split_once('-')?;
        Some(Self { stream: stream.parse().ok()?, position: position.parse().ok()? })
    }
}

impl fmt::Display for EventId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.stream, self.position)
    }
}

#[derive(Default)]
struct Stream {
    /// The position of its last event.
    last: u64,
    /// Its latest events, with no gap.
    events: VecDeque<Bytes>,
    /// How many of those, from the first, have gone to a connection.
    sent: usize,
    /// When it is forgotten, once it has ended.
    kept_until: Option<Tick>,
}

pub(crate) struct ReplayLog {
    /// The option `replay_bytes`, of which one session may take a quarter.
    limit: usize,
    budget: Budget,
    caller: Caller,
    review: Option<Tick>,
    share: Share,
    sent_share: Share,
    streams: BTreeMap<u64, Stream>,
    /// The streams that have ended, by when they are forgotten.
    ended: BTreeSet<(Tick, u64)>,
    /// The streams that hold events which have been sent.
    with_sent: BTreeSet<u64>,
    bytes: usize,
    /// The part of `bytes` that has gone to a connection.
    sent_bytes: usize,
}

impl ReplayLog {
    /// The stream of whatever belongs to no request.
    const STANDING: u64 = 0;

    pub(super) fn new(endpoint: &Shared, caller: Caller) -> Self {
        Self {
            limit: endpoint.options.replay_bytes,
            budget: endpoint.replay_bytes.clone(),
            caller,
            review: None,
            share: endpoint.replay_bytes.share(caller),
            sent_share: endpoint.sent_bytes.share(caller),
            streams: BTreeMap::new(),
            ended: BTreeSet::new(),
            with_sent: BTreeSet::new(),
            bytes: 0,
            sent_bytes: 0,
        }
    }

    /// Drops events until the rest fit the budgets, first those that have been sent.
    pub(super) fn fit(&mut self, now: Tick) {
        let charged = |bytes: usize| bytes.saturating_sub(FREE_BYTES);
        while !self.sent_share.resize(charged(self.sent_bytes)) && self.shed_sent() {}
        while (self.bytes > self.limit / 4 || !self.claim(charged(self.bytes)))
            && (self.shed_sent() || self.shed())
        {}
        _ = self.sent_share.resize(charged(self.sent_bytes));
        self.review = match self.review {
            _ if self.share.size() == 0 || self.budget.held_by(self.caller) <= self.limit / 256 => {
                None
            }
            Some(review) if review > now => Some(review),
            _ => Some(now + REVIEW),
        };
        // An emptied map keeps a node, and those add up over many idle sessions.
        if self.streams.is_empty() {
            (self.streams, self.ended, self.with_sent) = Default::default();
        }
    }

    /// Says whether it may keep `bytes`. No session can drop another's events. So one whose caller holds
    /// little overdraws the budget, by a quarter at most, and those who hold most then make that good.
    fn claim(&mut self, bytes: usize) -> bool {
        let fits = self.share.resize(bytes);
        if bytes == 0 || (fits && self.budget.used() <= self.limit) {
            return true;
        }
        let total = self.budget.used() + bytes - self.share.size();
        let may_overdraw = total <= self.limit.saturating_add(self.limit / 4)
            && !self.budget.is_among_greediest(self.caller, bytes - self.share.size());
        if may_overdraw {
            self.share.force(bytes);
        }
        may_overdraw
    }

    /// Starts a stream, or starts it afresh, and gives the id that stands before its events.
    pub(crate) fn open(&mut self, stream: u64) -> EventId {
        let last = self.forget(stream).map_or(0, |earlier| earlier.last + 1);
        self.streams.insert(stream, Stream { last, ..Stream::default() });
        self.bytes += OVERHEAD;
        EventId { stream, position: last }
    }

    /// Makes the next event of an open stream, and keeps it.
    pub(crate) fn append(&mut self, stream: u64, line: &[u8]) -> Bytes {
        let log = self.streams.entry(stream).or_default();
        log.last += 1;
        let event = Bytes::from(sse::message(Some(&EventId { stream, position: log.last }), line));
        log.events.push_back(event.clone());
        self.bytes += weight(&event);
        if stream == Self::STANDING && log.events.len() > STANDING_EVENTS {
            self.drop_first_event(stream);
        }
        event
    }

    /// Notes that all of a stream's events so far have gone to a connection.
    pub(crate) fn mark_sent(&mut self, stream: u64) {
        if let Some(log) = self.streams.get_mut(&stream).filter(|it| it.sent < it.events.len()) {
            self.sent_bytes += log.events.range(log.sent..).map(weight).sum::<usize>();
            log.sent = log.events.len();
            self.with_sent.insert(stream);
        }
    }

    pub(crate) fn end(&mut self, stream: u64, kept_until: Tick) {
        self.streams.entry(stream).and_modify(|log| log.kept_until = Some(kept_until));
        self.ended.insert((kept_until, stream));
    }

    /// Every event after `id`, or `None` if any of them is gone or `id` never was.
    pub(crate) fn after(&self, id: EventId) -> Option<VecDeque<Bytes>> {
        let Stream { last, events, .. } = self.streams.get(&id.stream)?;
        let missed = usize::try_from(last.checked_sub(id.position)?).ok()?;
        Some(events.range(events.len().checked_sub(missed)?..).cloned().collect())
    }

    pub(super) fn next_deadline(&self) -> Option<Tick> {
        self.next_expiry().into_iter().chain(self.review).min()
    }

    fn next_expiry(&self) -> Option<Tick> {
        self.ended.first().map(|(expiry, _)| *expiry)
    }

    pub(crate) fn expire(&mut self, now: Tick) {
        self.review.take_if(|review| *review <= now);
        while self.next_expiry().is_some_and(|expiry| expiry <= now) {
            self.shed();
        }
    }

    /// Drops the oldest event that has been sent, and says whether there was one.
    pub(crate) fn shed_sent(&mut self) -> bool {
        let Some(&stream) = self.with_sent.first() else { return false };
        self.drop_first_event(stream);
        if self
            .streams
            .get(&stream)
            .is_some_and(|it| it.kept_until.is_some() && it.events.is_empty())
        {
            self.forget(stream);
        }
        true
    }

    /// Drops what is least likely to be asked for, and says whether there was anything.
    pub(crate) fn shed(&mut self) -> bool {
        if let Some((_, stream)) = self.ended.pop_first() {
            return self.forget(stream).is_some();
        }
        let oldest = self.streams.iter().find(|(_, log)| !log.events.is_empty()).map(|it| *it.0);
        oldest.map(|stream| self.drop_first_event(stream)).is_some()
    }

    fn drop_first_event(&mut self, stream: u64) {
        let Some(log) = self.streams.get_mut(&stream) else { return };
        let bytes = log.events.pop_front().as_ref().map_or(0, weight);
        self.bytes -= bytes;
        if log.sent > 0 {
            log.sent -= 1;
            self.sent_bytes -= bytes;
        }
        if log.sent == 0 {
            self.with_sent.remove(&stream);
        }
    }

    fn forget(&mut self, stream: u64) -> Option<Stream> {
        let log = self.streams.remove(&stream)?;
        self.bytes -= OVERHEAD + log.events.iter().map(weight).sum::<usize>();
        self.sent_bytes -= log.events.range(..log.sent).map(weight).sum::<usize>();
        self.with_sent.remove(&stream);
        if let Some(expiry) = log.kept_until {
            self.ended.remove(&(expiry, stream));
        }
        Some(log)
    }
}

fn weight(event: &Bytes) -> usize {
    OVERHEAD + event.len()
}
