//! A legacy session: one task that owns a driver, so that its calls outlive their connections.
//!
//! Each POST is a lane, and becomes the stream of the same number unless it is answered at once.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    future::poll_fn,
    pin::Pin,
    sync::{Arc, Weak},
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderValue, StatusCode};

use super::{
    Endpoint, HttpOutcome, body,
    budget::Share,
    exchange,
    inbox::{Inbox, SessionRequest, Tenancy},
    pipe::{Writer, pipe},
    post::Admission,
};
use crate::{
    Tick,
    codec::{Frame, sse},
    http::{EventId, Rejection, ReplayLog, SessionId, headers},
    machine::{Delivery, Identity, Lane, TransmitKind, rules::Feature},
    runtime::{Listener, Timer, lock, take_turns},
    server::driver::Driver,
    transport::Port,
    version::Era,
    wire::RpcError,
};

/// How soon a client should come back for a stream that was cut.
const RETRY: Duration = Duration::from_millis(500);
/// How long a stream is kept once all of it went to a connection, which may yet turn out dead.
const KEPT_AFTER_SENDING: Duration = Duration::from_secs(60);
/// So that a small result waits for its client while other sessions fill the replay budget.
const FREE_LOG_BYTES: usize = 4096;
/// The most that a client's capabilities and info may weigh, since its session keeps them.
const DESCRIPTION_BYTES: usize = 64 * 1024;

#[derive(Default)]
struct Stream {
    writer: Option<Writer>,
    /// When the token of the GET that reads it expires.
    expiry: Option<Tick>,
    admission: Option<Arc<Admission>>,
}

struct Session {
    id: SessionId,
    /// Weak, so that sessions end with their service.
    endpoint: Weak<Endpoint>,
    inbox: Arc<Inbox>,
    driver: Driver,
    /// Those that have not ended; the standing one only while it has a reader.
    streams: BTreeMap<u64, Stream>,
    /// What the streams that have ended took of the budgets, while their cancelled calls run on.
    lingering: BTreeMap<u64, Option<Arc<Admission>>>,
    last_stream: u64,
    /// The `expiry` of each stream that has one.
    expiries: BTreeSet<(Tick, u64)>,
    log: ReplayLog,
    log_share: Share,
    sent_share: Share,
    idle_since: Option<Tick>,
    timer: Timer,
    shutdown: Option<Listener>,
}

/// Answers the `initialize` that `driver` has been given. If it succeeded, a session begins.
pub(super) fn open(
    endpoint: &Arc<Endpoint>,
    mut driver: Driver,
    caller: Option<&Identity>,
) -> HttpOutcome {
    let mut line = Vec::new();
    let transmit = driver.machine.poll_transmit(exchange::LANE, &mut line);
    let kind = transmit.ok_or_else(super::shutting_down)?.kind;
    let mut response = endpoint.lone(kind, Era::Legacy, line);
    if kind != TransmitKind::Result {
        return Ok(response);
    }
    if driver.machine.description_bytes() > DESCRIPTION_BYTES {
        let message = format!(
            "`capabilities` and `clientInfo` would take over {DESCRIPTION_BYTES} bytes in a session"
        );
        return Err(Rejection::new(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    let id = SessionId::new(endpoint.server.random().map_err(|_| super::shutting_down())?);
    let (inbox, principal) = (Arc::<Inbox>::default(), caller.map(Identity::principal));
    let mut sessions = lock(&endpoint.sessions);
    sessions.insert(id, principal, Tenancy(inbox.clone()));
    let evicted = sessions.update(id, driver.machine.session_bytes(), None);
    let has_room = sessions.get(id, principal).is_some();
    drop((sessions, evicted));
    if !has_room {
        return Err(super::post::busy("sessions"));
    }
    let mut session = Box::new(Session {
        id,
        endpoint: Arc::downgrade(endpoint),
        inbox,
        driver,
        streams: BTreeMap::new(),
        lingering: BTreeMap::new(),
        last_stream: ReplayLog::STANDING,
        expiries: BTreeSet::new(),
        log: ReplayLog::default(),
        log_share: endpoint.replay_bytes.empty_share(),
        sent_share: endpoint.sent_bytes.empty_share(),
        idle_since: None,
        timer: Timer::default(),
        shutdown: Some(endpoint.options.shutdown.listener()),
    });
    session.driver.machine.track_lanes();
    session.take_stock(endpoint, true);
    endpoint.runtime.spawn(Box::pin(poll_fn(move |cx| take_turns(cx, |cx| session.turn(cx)))));
    let id = HeaderValue::try_from(id.to_string()).expect("hexadecimal digits fit in a header");
    response.headers_mut().insert(&headers::SESSION_ID, id);
    Ok(response)
}

impl Session {
    fn turn(&mut self, cx: &mut Context<'_>) -> Poll<Option<()>> {
        let Some(endpoint) = self.endpoint.upgrade() else { return Poll::Ready(Some(())) };
        let mail = self.inbox.take(cx);
        self.driver.turn();
        if self.shutdown.take_if(|signal| Pin::new(signal).poll(cx).is_ready()).is_some() {
            self.driver.end_of_input();
        }
        if mail.closed {
            self.driver.machine.close_with(&RpcError::internal("The session has ended"));
            self.driver.act();
        }
        self.end_expired_readers(&endpoint);
        let was_asked = !mail.asks.is_empty();
        for (ask, answer) in mail.asks {
            answer.give(match ask {
                _ if mail.closed => Err(Rejection::no_session()),
                SessionRequest::Post { frame, caller, has_calls, admission } => {
                    self.post(&endpoint, frame, caller, has_calls, admission)
                }
                SessionRequest::Get { last_event, caller } => {
                    self.get(&endpoint, last_event, caller)
                }
            });
        }
        let has_output = self.driver.machine.stirred_lanes().into_iter().map(Lane::number);
        let last_chance = Vec::from_iter(
            self.driver.is_closed().then(|| self.streams.keys().copied()).into_iter().flatten(),
        );
        for stream in mail.streams.into_iter().chain(has_output).chain(last_chance) {
            self.pump(&endpoint, stream);
        }
        self.release_connections(&endpoint);
        self.take_stock(&endpoint, was_asked);

        let expiry = self.idle_since.map(|since| since + endpoint.options.session_idle);
        let is_over = self.driver.is_closed() && !self.driver.has_handlers();
        if is_over || expiry.is_some_and(|it| it <= self.driver.now.tick()) {
            return Poll::Ready(Some(()));
        }
        let readers = self.expiries.first().map(|(expiry, _)| *expiry);
        let deadline = [expiry, readers, self.log.next_expiry()].into_iter().flatten().min();
        match self.driver.poll_due(cx) {
            Poll::Pending => self.timer.poll(cx, &*endpoint.runtime, deadline).map(|()| None),
            Poll::Ready(()) => Poll::Ready(None),
        }
    }

    fn post(
        &mut self,
        endpoint: &Endpoint,
        frame: Frame<'_>,
        identity: Option<Arc<Identity>>,
        has_calls: bool,
        admission: Arc<Admission>,
    ) -> HttpOutcome {
        self.last_stream += 1;
        let (stream, lane) = (self.last_stream, Lane::new(self.last_stream));
        self.driver.deliver(Delivery { lane, version: None, identity }, frame);
        let mut line = Vec::new();
        let first = self.driver.machine.poll_transmit(lane, &mut line).map(|it| it.kind);
        let is_done = self.driver.machine.is_lane_idle(lane);
        match first {
            Some(kind) if is_done => return Ok(endpoint.lone(kind, Era::Legacy, line)),
            None if is_done => return Ok(body::empty(StatusCode::ACCEPTED)),
            _ => self
                .streams
                .insert(stream, Stream { admission: Some(admission), ..Stream::default() }),
        };
        let mut events = self.begin(stream);
        if !has_calls {
            return Ok(body::empty(StatusCode::ACCEPTED));
        }
        events.extend(first.map(|_| self.log.append(stream, &line)));
        Ok(self.connect(endpoint, stream, events, None))
    }

    /// A stream has one reader, so a new one takes the place of one that may be dead unnoticed.
    fn get(
        &mut self,
        endpoint: &Endpoint,
        last_event: Option<EventId>,
        caller: Option<Arc<Identity>>,
    ) -> HttpOutcome {
        let expiry = caller.as_ref().and_then(|caller| caller.deadline(self.driver.now));
        if let Some(caller) = caller
            && last_event.is_none_or(|id| id.stream == ReplayLog::STANDING)
        {
            self.driver.machine.set_session_reader(caller);
        }
        let Some(id) = last_event else {
            let events = self.begin(ReplayLog::STANDING);
            return Ok(self.connect(endpoint, ReplayLog::STANDING, events, expiry));
        };
        let events = self.log.after(id).ok_or_else(|| {
            let message =
                format!("The events after `{id}` are no longer kept; see the limit `replay_bytes`");
            Rejection::new(StatusCode::GONE, message)
        })?;
        // This status tells a client of server-sent events to stop coming back.
        if events.is_empty()
            && id.stream != ReplayLog::STANDING
            && !self.streams.contains_key(&id.stream)
        {
            return Ok(body::empty(StatusCode::NO_CONTENT));
        }
        Ok(self.connect(endpoint, id.stream, events, expiry))
    }

    fn begin(&mut self, stream: u64) -> VecDeque<Bytes> {
        let id = self.log.open(stream);
        self.can_poll().then(|| sse::priming(id, RETRY.as_millis()).into()).into_iter().collect()
    }

    fn can_poll(&self) -> bool {
        self.driver.machine.session_revision().is_some_and(|it| it.has(Feature::StreamPolling))
    }

    fn connect(
        &mut self,
        endpoint: &Endpoint,
        stream: u64,
        events: VecDeque<Bytes>,
        expiry: Option<Tick>,
    ) -> http::Response<body::HttpBody> {
        let (writer, reader) = pipe(&self.inbox, stream, events);
        self.log.mark_sent(stream);
        if stream == ReplayLog::STANDING || self.streams.contains_key(&stream) {
            let entry = self.streams.entry(stream).or_default();
            entry.writer = Some(writer);
            if let Some(earlier) = std::mem::replace(&mut entry.expiry, expiry) {
                self.expiries.remove(&(earlier, stream));
            }
            self.expiries.extend(expiry.map(|expiry| (expiry, stream)));
            self.pump(endpoint, stream);
        }
        body::stream(endpoint, Bytes::new(), reader)
    }

    /// Moves a lane's output to its reader and the log. What a slow reader has no room for stays in
    /// the machine, where it merges or is dropped, as does a change while nobody listens.
    fn pump(&mut self, endpoint: &Endpoint, stream: u64) {
        if self.lingering.contains_key(&stream)
            && !self.driver.machine.has_cancelled_calls(Lane::new(stream))
        {
            self.lingering.remove(&stream);
        }
        let Some(Stream { writer, .. }) = self.streams.get_mut(&stream) else { return };
        writer.take_if(|writer| writer.is_broken());
        let (lane, is_read) = (Lane::new(stream), writer.is_some());
        if lane == Lane::MAIN && !is_read {
            return self.remove_stream(stream);
        }
        let mut line = Vec::new();
        while (self.driver.is_closed() || !writer.as_ref().is_some_and(Writer::is_full))
            && self.driver.machine.poll_transmit(lane, &mut line).is_some()
        {
            let event = self.log.append(stream, &std::mem::take(&mut line));
            writer.iter().for_each(|writer| writer.write(event.clone()));
        }
        if is_read {
            self.log.mark_sent(stream);
        }
        if self.driver.is_closed() && lane == Lane::MAIN {
            self.remove_stream(stream);
        } else if lane != Lane::MAIN && self.driver.machine.is_lane_idle(lane) {
            let kept = if is_read { KEPT_AFTER_SENDING } else { endpoint.options.session_idle };
            self.log.end(stream, self.driver.now.tick() + kept);
            self.remove_stream(stream);
        }
    }

    fn remove_stream(&mut self, stream: u64) {
        let Some(Stream { expiry, admission, .. }) = self.streams.remove(&stream) else { return };
        if let Some(expiry) = expiry {
            self.expiries.remove(&(expiry, stream));
        }
        if self.driver.machine.has_cancelled_calls(Lane::new(stream)) {
            self.lingering.insert(stream, admission);
        }
    }

    /// A call goes on, and its client can come back for the rest with a new token.
    fn end_expired_readers(&mut self, endpoint: &Endpoint) {
        while let Some(&(expiry, stream)) = self.expiries.first()
            && expiry <= self.driver.now.tick()
        {
            self.expiries.pop_first();
            self.streams.entry(stream).and_modify(|stream| stream.writer = None);
            self.pump(endpoint, stream);
        }
    }

    fn release_connections(&mut self, endpoint: &Endpoint) {
        let released = std::mem::take(&mut self.driver.released);
        for lane in Vec::from_iter(released.into_iter().filter(|_| self.can_poll())) {
            self.streams.entry(lane.number()).and_modify(|stream| stream.writer = None);
            // No reader will now ask for what it had no room for.
            self.pump(endpoint, lane.number());
        }
    }

    /// Holds the log to its bounds, and tells the table how this session stands.
    fn take_stock(&mut self, endpoint: &Endpoint, was_asked: bool) {
        let now = self.driver.now.tick();
        self.log.expire(now);
        let charged = |bytes: usize| bytes.saturating_sub(FREE_LOG_BYTES);
        while !self.sent_share.resize(charged(self.log.sent_bytes())) && self.log.shed_sent() {}
        while (self.log.bytes() > endpoint.options.replay_bytes / 4
            || !self.log_share.resize(charged(self.log.bytes())))
            && (self.log.shed_sent() || self.log.shed())
        {}
        _ = self.sent_share.resize(charged(self.log.sent_bytes()));
        let is_idle = self.streams.is_empty() && self.lingering.is_empty();
        if was_asked || is_idle != self.idle_since.is_some() {
            self.idle_since = is_idle.then_some(now);
            let bytes = self.driver.machine.session_bytes();
            let evicted = lock(&endpoint.sessions).update(self.id, bytes, self.idle_since);
            drop(evicted);
        }
        if is_idle {
            (self.streams, self.lingering, self.expiries) = Default::default();
            self.driver.shrink_to_fit();
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.inbox.close();
        drop(self.inbox.take(&Context::from_waker(std::task::Waker::noop())));
        let tenancy = self.endpoint.upgrade().and_then(|it| lock(&it.sessions).remove(self.id));
        drop(tenancy);
    }
}
