//! A legacy session, whose calls outlive their responses (2025-11-25, basic/transports).
//!
//! Each POST is a lane of the machine, and becomes the stream of the same number unless it is answered
//! at once. A stream's events go to the replay log, and to at most one reader: first the POST's own
//! response, and then that of any GET which resumes it.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use http::{Method, StatusCode};

use super::{
    HttpEndpoint, HttpRequest, HttpResponse, HttpTransmit,
    exchange::LANE,
    permit::Permit,
    replay::{EventId, ReplayLog},
    request::{expects_answer, is_request},
    response::{Rejection, empty},
    sessions::SessionId,
};
use crate::{
    Now, Tick,
    codec::{Frame, Incoming, sse},
    http::{
        Takes,
        headers::{self, single},
    },
    machine::{
        CallId, Delivery, Lane, ServerMachine, rules::Feature, server::subscriptions::SESSION,
    },
    version::Era,
    wire::{RequestId, RpcError},
};

/// How soon a client should come back for a stream that was cut.
const RETRY: Duration = Duration::from_millis(500);
/// How long a stream is kept once all of it went to a reader, which may yet turn out dead.
const KEPT_AFTER_SENDING: Duration = Duration::from_secs(60);
/// The most that a client's capabilities and info may weigh, since its session keeps them.
const DESCRIPTION_BYTES: usize = 64 * 1024;

pub(super) struct Session {
    endpoint: HttpEndpoint,
    pub(super) id: Option<SessionId>,
    pub(super) principal: Option<Arc<str>>,
    /// The id of its `initialize`, until that is answered.
    opening: Option<RequestId>,
    last_lane: u64,
    /// Those that have not ended, or whose cancelled calls run on. The standing one is here only while
    /// it has a reader.
    streams: BTreeMap<Lane, Stream>,
    readers: BTreeMap<Lane, Reader>,
    ready: BTreeSet<Lane>,
    /// The `deadline` of each reader.
    timers: BTreeSet<(Tick, Lane)>,
    log: ReplayLog,
    pub(super) idle_since: Option<Tick>,
    /// It has changed since the table last heard of it.
    pub(super) has_news: bool,
    can_poll: bool,
}

struct Stream {
    reader: Option<Lane>,
    _permit: Arc<Permit>,
    is_logged: bool,
    has_ended: bool,
}

/// One response.
struct Reader {
    permit: Arc<Permit>,
    head: Head,
    /// What it sends before anything new.
    queued: VecDeque<Bytes>,
    /// It ends once it has none.
    stream: Option<Lane>,
    /// It ends once it has caught up.
    is_released: bool,
    /// When a GET ends: with its token, or because it must be brief.
    expiry: Option<Tick>,
    /// That, or when a comment is due.
    deadline: Tick,
}

enum Head {
    /// A POST, and whether it holds a request.
    Undecided(bool),
    Whole(Box<HttpResponse>),
    Stream,
    Sent,
}

impl Session {
    pub(super) fn new(
        now: Now,
        request: HttpRequest,
        machine: &mut ServerMachine,
        id: Option<RequestId>,
    ) -> Result<Box<Self>, Box<HttpResponse>> {
        if machine.peer.session_bytes() > DESCRIPTION_BYTES {
            let message = format!(
                "`capabilities` and `clientInfo` would take over {DESCRIPTION_BYTES} bytes in a session"
            );
            return Err(request
                .permit
                .refuse(Rejection::new(StatusCode::PAYLOAD_TOO_LARGE, message).answering(id)));
        }
        machine.outbox.touched.get_or_insert_default();
        let mut session = Box::new(Self {
            log: ReplayLog::new(&request.endpoint.0, request.permit.output.caller()),
            endpoint: request.endpoint,
            id: None,
            principal: request.caller.map(|it| it.principal().into()),
            opening: id,
            last_lane: LANE.number(),
            streams: BTreeMap::new(),
            readers: BTreeMap::new(),
            ready: BTreeSet::new(),
            timers: BTreeSet::new(),
            idle_since: None,
            has_news: true,
            can_poll: machine
                .peer
                .legacy_revision(None)
                .is_some_and(|it| it.has(Feature::StreamPolling)),
        });
        session.add_reader(now.tick(), LANE, request.permit, Head::Undecided(true), None);
        session.attach(LANE, LANE);
        Ok(session)
    }

    /// Gives it its id, by which it is told apart from the other sessions of its address.
    pub(super) fn name(&mut self, id: SessionId, machine: &mut ServerMachine) {
        let caller = machine.output_budget().caller().channel(id.to_header().as_bytes());
        machine.set_output_budget(self.endpoint.0.output.for_caller(caller));
        self.log = ReplayLog::new(&self.endpoint.0, caller);
        self.id = Some(id);
    }

    /// Answers its `initialize` with a refusal, as the table has no room for it.
    pub(super) fn turn_away(&mut self, machine: &mut ServerMachine) {
        let Some(reader) = self.readers.get_mut(&LANE) else { return };
        reader.head = Head::Whole(
            reader.permit.refuse(Rejection::busy("sessions").answering(self.opening.take())),
        );
        machine.close();
    }

    pub(super) fn receive(
        &mut self,
        now: Now,
        machine: &mut ServerMachine,
        mut request: HttpRequest,
    ) -> Result<Lane, Box<HttpResponse>> {
        self.last_lane += 1;
        self.idle_since = None;
        self.has_news = true;
        let lane = Lane::new(self.last_lane);
        if request.has_body() {
            machine.outbox.reply_only.extend((request.permit.takes == Takes::Json).then_some(lane));
            let is_awaited = deliver(now, machine, lane, &mut request).inspect_err(|_| {
                machine.outbox.reply_only.remove(&lane);
            })?;
            self.add_reader(now.tick(), lane, request.permit, Head::Undecided(is_awaited), None);
            self.attach(lane, lane);
            return Ok(lane);
        }
        request.check_session_request(&machine.config).map_err(|it| request.permit.refuse(it))?;
        if request.head.parts.method == Method::DELETE {
            machine.close_with(&RpcError::internal("The session has ended"));
            let head = Head::Whole(Box::new(request.permit.with_cors(empty(StatusCode::OK))));
            self.add_reader(now.tick(), lane, request.permit, head, None);
            return Ok(lane);
        }
        request.take_place().map_err(|it| request.permit.refuse(it))?;
        let (stream, events) =
            self.resume(now, &request).map_err(|it| request.permit.refuse(it))?;
        let is_open =
            stream == Lane::MAIN || self.streams.get(&stream).is_some_and(|it| !it.has_ended);
        // This status tells a client of server-sent events to stop coming back.
        if events.is_empty() && !is_open {
            return Err(Box::new(request.permit.with_cors(empty(StatusCode::NO_CONTENT))));
        }
        let is_brief = request.has_brief_stream && self.can_poll && stream == Lane::MAIN;
        let brief_end = is_brief.then(|| now.tick() + self.endpoint.0.options.keep_alive);
        let token_end = request.caller.as_ref().and_then(|caller| caller.deadline(now));
        let expiry = token_end.into_iter().chain(brief_end).min();
        if let Some(caller) = request.caller.filter(|_| stream == Lane::MAIN) {
            machine.subscriptions.callers.insert(SESSION, caller);
            machine.subscriptions.has_session_reader = true;
        }
        machine.outbox.has_side_stream |= stream == Lane::MAIN;
        self.log.mark_sent(stream.number());
        let reader = self.add_reader(now.tick(), lane, request.permit, Head::Stream, expiry);
        // The log may drop them before they are read.
        reader.queued = events.into_iter().map(|event| reader.permit.hold(event)).collect();
        if is_open {
            self.attach(lane, stream);
        }
        Ok(lane)
    }

    /// The stream that a GET is for, and the events that it has missed.
    fn resume(
        &mut self,
        now: Now,
        request: &HttpRequest,
    ) -> Result<(Lane, VecDeque<Bytes>), Rejection> {
        self.endpoint.0.check_can_stream(now, request.caller.as_deref())?;
        let last_event = single(&request.head.parts.headers, &headers::LAST_EVENT_ID)
            .map_err(Rejection::bad_request)?;
        let Some(last_event) = last_event.filter(|id| !id.is_empty()) else {
            return Ok((Lane::MAIN, self.begin(Lane::MAIN)));
        };
        let id = EventId::parse(last_event).ok_or_else(|| {
            Rejection::bad_request("`Last-Event-ID` is not an id that this server gave")
        })?;
        let events = self.log.after(id).ok_or_else(|| {
            let message =
                format!("The events after `{id}` are no longer kept; see the limit `replay_bytes`");
            Rejection::new(StatusCode::GONE, message)
        })?;
        Ok((Lane::new(id.stream), events))
    }

    /// Starts a stream in the log, and gives its first events.
    fn begin(&mut self, stream: Lane) -> VecDeque<Bytes> {
        self.streams.entry(stream).and_modify(|it| it.is_logged = true);
        let id = self.log.open(stream.number());
        self.can_poll.then(|| sse::priming(id, RETRY.as_millis()).into()).into_iter().collect()
    }

    fn add_reader(
        &mut self,
        now: Tick,
        lane: Lane,
        permit: Permit,
        head: Head,
        expiry: Option<Tick>,
    ) -> &mut Reader {
        let keep_alive = now + self.endpoint.0.options.keep_alive;
        let deadline = expiry.map_or(keep_alive, |expiry| expiry.min(keep_alive));
        self.timers.insert((deadline, lane));
        self.ready.insert(lane);
        let permit = Arc::new(permit);
        let reader = Reader {
            permit,
            head,
            queued: VecDeque::new(),
            stream: None,
            is_released: false,
            expiry,
            deadline,
        };
        self.readers.entry(lane).or_insert(reader)
    }

    /// A stream has one reader, so a new one takes the place of one that may be dead unnoticed.
    fn attach(&mut self, lane: Lane, stream: Lane) {
        if let Some(earlier) = self.streams.get(&stream).and_then(|it| it.reader) {
            self.detach(earlier);
        }
        let Some(reader) = self.readers.get_mut(&lane) else { return };
        reader.stream = Some(stream);
        let permit = reader.permit.clone();
        let new = Stream {
            reader: None,
            _permit: permit,
            is_logged: stream == Lane::MAIN,
            has_ended: false,
        };
        self.streams.entry(stream).or_insert(new).reader = Some(lane);
    }

    /// Parts a reader from its stream, and has both looked at again.
    fn detach(&mut self, lane: Lane) {
        let Some(stream) = self.readers.get_mut(&lane).and_then(|it| it.stream.take()) else {
            return;
        };
        self.streams.entry(stream).and_modify(|it| it.reader = None);
        self.ready.extend([lane, stream]);
    }

    pub(super) fn disconnected(&mut self, lane: Lane) {
        self.detach(lane);
        if let Some(reader) = self.readers.remove(&lane) {
            self.timers.remove(&(reader.deadline, lane));
        }
    }

    pub(super) fn release(&mut self, machine: &mut ServerMachine, call: CallId) {
        let stream =
            machine.calls.get_mut(call).and_then(|row| self.streams.get(&row.open.route.lane));
        if let Some(lane) = stream.and_then(|it| it.reader).filter(|_| self.can_poll) {
            self.readers.entry(lane).and_modify(|reader| reader.is_released = true);
            self.ready.insert(lane);
        }
    }

    pub(super) fn poll_ready(&mut self, now: Tick, machine: &mut ServerMachine) -> Option<Lane> {
        if machine.is_closed()
            && self.streams.contains_key(&Lane::MAIN)
            && machine.is_lane_idle(Lane::MAIN)
        {
            self.end_stream(now, machine, Lane::MAIN);
        }
        self.ready.append(machine.outbox.touched.get_or_insert_default());
        while let Some(lane) = self.ready.pop_first() {
            match self.streams.get(&lane).map(|stream| stream.reader) {
                Some(Some(reader)) => self.ready.extend((reader != lane).then_some(reader)),
                Some(None) => self.log_unread(now, machine, lane),
                None => {}
            }
            if self.readers.contains_key(&lane) {
                return Some(lane);
            }
        }
        self.take_stock(now, machine);
        None
    }

    /// Moves what nobody reads to the log. A change stays in the machine instead, where repeats merge.
    fn log_unread(&mut self, now: Tick, machine: &mut ServerMachine, stream: Lane) {
        while stream != Lane::MAIN && self.next_event(machine, stream).is_some() {}
        if stream == Lane::MAIN || machine.is_lane_idle(stream) {
            self.end_stream(now, machine, stream);
        }
    }

    fn next_event(&mut self, machine: &mut ServerMachine, stream: Lane) -> Option<Bytes> {
        let mut line = Vec::new();
        machine.poll_transmit(stream, &mut line)?;
        // A client that was given no id cannot come back for it.
        let is_logged = self.streams.get(&stream).is_some_and(|it| it.is_logged);
        Some(if is_logged { self.log.append(stream.number(), &line) } else { Bytes::new() })
    }

    fn end_stream(&mut self, now: Tick, machine: &mut ServerMachine, lane: Lane) {
        machine.outbox.reply_only.remove(&lane);
        let Some(stream) = self.streams.get_mut(&lane) else { return };
        let reader = stream.reader;
        if !std::mem::replace(&mut stream.has_ended, true) && stream.is_logged && lane != Lane::MAIN
        {
            let kept = if reader.is_some() {
                KEPT_AFTER_SENDING
            } else {
                self.endpoint.0.options.session_idle
            };
            self.log.end(lane.number(), now + kept);
        }
        if let Some(reader) = reader {
            self.detach(reader);
        }
        if !machine.calls.has_cancelled(lane) {
            self.streams.remove(&lane);
        }
    }

    pub(super) fn poll_transmit(
        &mut self,
        now: Tick,
        machine: &mut ServerMachine,
        lane: Lane,
    ) -> Option<HttpTransmit> {
        let reader = self.readers.get_mut(&lane)?;
        let transmit = match std::mem::replace(&mut reader.head, Head::Sent) {
            Head::Undecided(is_awaited) => self.answer_post(machine, lane, is_awaited)?,
            Head::Whole(response) => HttpTransmit::Response(*response),
            Head::Stream => HttpTransmit::Stream(reader.permit.stream(Bytes::new())),
            Head::Sent => self.next_chunk(now, machine, lane)?,
        };
        if matches!(transmit, HttpTransmit::Response(_) | HttpTransmit::End) {
            self.disconnected(lane);
        }
        Some(transmit)
    }

    fn answer_post(
        &mut self,
        machine: &mut ServerMachine,
        lane: Lane,
        is_awaited: bool,
    ) -> Option<HttpTransmit> {
        let permit = self.readers.get(&lane)?.permit.clone();
        let mut line = Vec::new();
        let first = machine.poll_transmit(lane, &mut line);
        let is_done = machine.is_lane_idle(lane);
        let mut response = match first {
            Some(first) if is_done => {
                permit.message(&self.endpoint.0, first.kind, Era::Legacy, line)
            }
            _ if is_done || !is_awaited => permit.with_cors(empty(StatusCode::ACCEPTED)),
            None if permit.takes == Takes::Json => {
                self.readers.get_mut(&lane)?.head = Head::Undecided(is_awaited);
                return None;
            }
            first => {
                let mut events = self.begin(lane);
                events.extend(first.map(|_| permit.hold(self.log.append(lane.number(), &line))));
                self.log.mark_sent(lane.number());
                self.readers.get_mut(&lane)?.queued = events;
                return Some(HttpTransmit::Stream(permit.stream(Bytes::new())));
            }
        };
        if self.opening.take().is_some() {
            response
                .headers_mut()
                .extend(self.id.map(|id| (headers::SESSION_ID.clone(), id.to_header())));
        }
        Some(HttpTransmit::Response(response))
    }

    fn next_chunk(
        &mut self,
        now: Tick,
        machine: &mut ServerMachine,
        lane: Lane,
    ) -> Option<HttpTransmit> {
        let reader = self.readers.get_mut(&lane)?;
        let permit = reader.permit.clone();
        let is_released = reader.is_released;
        if let Some(event) = reader.queued.pop_front() {
            return Some(HttpTransmit::Chunk(event));
        }
        let Some(stream) = reader.stream else { return Some(HttpTransmit::End) };
        let event = self.next_event(machine, stream);
        self.log.mark_sent(stream.number());
        let has_ended =
            machine.is_lane_idle(stream) && (stream != Lane::MAIN || machine.is_closed());
        if has_ended {
            self.end_stream(now, machine, stream);
        }
        match event {
            Some(event) => Some(HttpTransmit::Chunk(permit.hold(event))),
            None => (has_ended || is_released).then_some(HttpTransmit::End),
        }
    }

    /// Holds the log to its bounds, and notes when the session falls idle.
    fn take_stock(&mut self, now: Tick, machine: &mut ServerMachine) {
        self.log.fit(now);
        if self.streams.is_empty() && self.idle_since.is_none() {
            self.idle_since = Some(now);
            self.has_news = true;
        }
        // An emptied map keeps a node, and those add up over many idle sessions.
        if self.streams.is_empty() && self.readers.is_empty() {
            (self.streams, self.readers, self.ready, self.timers) = Default::default();
            machine.shrink_to_fit();
        }
    }

    pub(super) fn handle_timeout(&mut self, now: Tick, machine: &mut ServerMachine) {
        self.log.expire(now);
        if self.idle_deadline().is_some_and(|deadline| deadline <= now) {
            self.idle_since = None;
            machine.close();
        }
        while let Some(&(deadline, lane)) = self.timers.first()
            && deadline <= now
        {
            self.timers.pop_first();
            self.ready.insert(lane);
            let Some(reader) = self.readers.get_mut(&lane) else { continue };
            if reader.expiry.is_some_and(|expiry| expiry <= now) {
                // Its call goes on, and its client can come back for the rest with a new token.
                self.detach(lane);
                continue;
            }
            if reader.queued.is_empty() && reader.stream.is_some() {
                reader.queued.push_back(Bytes::from_static(sse::KEEP_ALIVE));
            }
            let keep_alive = now + self.endpoint.0.options.keep_alive;
            reader.deadline = reader.expiry.map_or(keep_alive, |expiry| expiry.min(keep_alive));
            self.timers.insert((reader.deadline, lane));
        }
    }

    fn idle_deadline(&self) -> Option<Tick> {
        self.idle_since.map(|since| since + self.endpoint.0.options.session_idle)
    }

    pub(super) fn poll_timeout(&self) -> Option<Tick> {
        let readers = self.timers.first().map(|(deadline, _)| *deadline);
        [readers, self.idle_deadline(), self.log.next_deadline()].into_iter().flatten().min()
    }

    pub(super) fn has_readers(&self) -> bool {
        !self.readers.is_empty()
    }
}

/// Gives the machine the body of a POST, and says whether that holds a request.
fn deliver(
    now: Now,
    machine: &mut ServerMachine,
    lane: Lane,
    request: &mut HttpRequest,
) -> Result<bool, Box<HttpResponse>> {
    let frame = Frame::from_bytes(std::mem::take(&mut request.body).join());
    let incoming = frame.read(&machine.config.limits);
    let checked =
        request.check(now, &machine.config, &frame, &incoming).and_then(|_| match incoming {
            Incoming::Notification { ref method, .. }
                if machine.config.notifications.contains(&**method) =>
            {
                request.take_place()
            }
            // These start no call, and answers and cancellations must get in.
            Incoming::Notification { .. } | Incoming::Response { .. } => Ok(()),
            // Any other has opened a session of its own, since its start shows its method.
            _ if is_request(&incoming, crate::wire::method::INITIALIZE) => Err(Rejection::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                "This `initialize` is too long for a session",
            )),
            _ => request.take_place(),
        });
    if let Err(rejection) = checked {
        let id = if let Incoming::Request { id, .. } = incoming { Some(id) } else { None };
        return Err(request.permit.refuse(rejection.answering(id)));
    }
    let is_awaited = expects_answer(&incoming);
    let head = Some(request.take_head());
    let from = Delivery { lane, version: None, identity: request.caller.clone(), head };
    let admitted = machine.admit_read(now, &from, incoming);
    machine.hand_over(now.tick(), admitted);
    Ok(is_awaited)
}
