//! The server's side of one connection.
//!
//! ```text
//!             ┌──────── cancelled, or its lane closes ────────┐
//! request ─► queued ─► running ─► answered ─► transmitted ─► forgotten
//!               └─────────┴─ timeout, shutdown: answered with an error
//! ```

mod batch;
mod calls;
mod checks;
mod config;
mod effect;
mod encode;
mod listing;
mod outbox;
mod peer;
mod progress;
mod receive;
mod reply;
mod request;

use std::{collections::VecDeque, sync::Arc};

use self::{
    batch::Batches,
    calls::Calls,
    encode::Encoded,
    outbox::{Item, Outbox},
    peer::Peer,
};
pub use self::{
    checks::{BuildError, SchemaKind, ToolNameError, ToolSchemaError},
    config::{Entry, ServerConfig},
    effect::{Call, CallId, CancelReason, Effect},
    progress::Progress,
    reply::{InvalidReply, Reply},
    request::RequestInfo,
};
#[cfg(feature = "server")]
pub(crate) use self::{listing::ByName, reply::Body};
use super::{Delivery, Diagnostic, Lane, Transmit};
use crate::{
    codec::Frame,
    time::{Now, Tick},
    wire::{Message, RpcError},
};

/// An MCP server for one connection or session, in both eras, with no I/O of its own.
///
/// It answers whatever needs no user code, and hands the rest over as [`Effect::Call`]. It does
/// not check a tool's arguments or results against their schemas: the authoring API adds that.
///
/// | Group | Methods |
/// |---|---|
/// | from the peer | [`receive`], [`end_of_input`], [`lane_closed`] |
/// | from your code | [`respond`], [`progress`], [`close`] |
/// | from the clock | [`handle_timeout`] |
/// | to act on | [`poll_effect`], [`poll_transmit`], [`poll_timeout`], [`wants_input`] |
///
/// Any order is valid, and none panics. A loop feeds it while it wants input, acts on the effects,
/// writes what there is to transmit, and sleeps until more input or the timeout.
///
/// ```
/// use std::sync::Arc;
///
/// use mcp_engine::{Now, codec::Frame, machine::*, wire};
/// use serde_json::json;
///
/// let mut config = ServerConfig::new(wire::Implementation::new("dice", "1.0.0"));
/// config.add_tool(wire::Tool::new("roll", json!({"type": "object"})))?;
/// let mut machine = ServerMachine::new(Arc::new(config));
///
/// let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {
///     "name": "roll",
///     "_meta": {
///         "io.modelcontextprotocol/protocolVersion": "2026-07-28",
///         "io.modelcontextprotocol/clientCapabilities": {},
///     },
/// }});
/// let now = Now::default();
/// machine.receive(now, Lane::MAIN, Frame::from_bytes(request.to_string().as_bytes()));
/// while let Some(effect) = machine.poll_effect() {
///     if let Effect::Call(call) = effect {
///         machine.respond(now, call.id(), Reply::text("4"));
///     }
/// }
/// let mut out = Vec::new();
/// while machine.poll_transmit(Lane::MAIN, &mut out).is_some() {}
/// assert!(String::from_utf8(out)?.contains(r#""text":"4""#));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// [`receive`]: Self::receive
/// [`end_of_input`]: Self::end_of_input
/// [`lane_closed`]: Self::lane_closed
/// [`respond`]: Self::respond
/// [`progress`]: Self::progress
/// [`close`]: Self::close
/// [`handle_timeout`]: Self::handle_timeout
/// [`poll_effect`]: Self::poll_effect
/// [`poll_transmit`]: Self::poll_transmit
/// [`poll_timeout`]: Self::poll_timeout
/// [`wants_input`]: Self::wants_input
#[derive(Debug)]
pub struct ServerMachine {
    config: Arc<ServerConfig>,
    phase: Phase,
    peer: Peer,
    calls: Calls,
    batches: Batches,
    outbox: Outbox,
    effects: VecDeque<Effect>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Open,
    /// Input has ended, and calls have until then to finish.
    Draining(Tick),
    Closed,
}

/// Where a response goes.
#[derive(Clone, Copy, Debug)]
struct Route {
    lane: Lane,
    batch: Option<batch::BatchId>,
}

impl ServerMachine {
    /// A machine that has heard nothing yet. It allocates nothing, so one per request is cheap.
    pub fn new(config: Arc<ServerConfig>) -> Self {
        Self {
            config,
            phase: Phase::Open,
            peer: Peer::default(),
            calls: Calls::default(),
            batches: Batches::default(),
            outbox: Outbox::default(),
            effects: VecDeque::new(),
        }
    }

    /// Takes one frame from the peer. It cannot fail: bad input is answered with an error.
    pub fn receive<'a>(&mut self, now: Now, from: impl Into<Delivery<'a>>, frame: Frame<'_>) {
        let incoming = frame.read(&self.config.limits);
        self.dispatch(now, &from.into(), incoming);
        self.settle(now);
    }

    /// Answers a call. An answer to one that is cancelled or already answered is dropped.
    pub fn respond(&mut self, now: Now, call: CallId, reply: impl Into<Reply>) {
        self.answer(call, reply.into());
        self.settle(now);
    }

    /// Reports how far a call has come, if its request asked for that. Only growing values are
    /// sent, and one that is still unsent gives way to the next.
    pub fn progress(&mut self, call: CallId, progress: Progress) {
        let Some(open) = self.calls.get_mut(call).filter(|open| open.is_running()) else { return };
        if open.progress.as_mut().is_some_and(|state| state.update(progress)) {
            self.outbox.push(open.route.lane, Item::Progress(call));
        }
    }

    /// Acts on whatever is due. Calling it early does no harm.
    pub fn handle_timeout(&mut self, now: Now) {
        while let Some((call, timeout)) = self.calls.first_overdue(now.tick()) {
            let message =
                format!("The call took longer than {timeout:?}, the limit `call_timeout`");
            self.abort(call, CancelReason::Timeout, RpcError::internal(message));
        }
        self.calls.note_stall(now.tick());
        if matches!(self.phase, Phase::Draining(deadline) if deadline <= now.tick()) {
            self.close();
        }
        self.settle(now);
    }

    /// Nobody reads this lane any more: its calls are cancelled and its output is dropped.
    pub fn lane_closed(&mut self, now: Now, lane: Lane) {
        for call in self.calls.on_lane(lane) {
            self.cancel(call, CancelReason::Disconnected);
        }
        self.outbox.clear(lane);
        self.settle(now);
    }

    /// The peer will send no more. Calls get [`Limits::shutdown_grace`] to finish, and then the
    /// machine closes.
    ///
    /// [`Limits::shutdown_grace`]: crate::Limits::shutdown_grace
    pub fn end_of_input(&mut self, now: Now) {
        if self.phase == Phase::Open {
            self.phase = Phase::Draining(now.tick() + self.config.limits.shutdown_grace);
            self.settle(now);
        }
    }

    /// Cancels every call at once, answers it with an error, and yields [`Effect::Closed`].
    pub fn close(&mut self) {
        if self.phase != Phase::Closed {
            self.phase = Phase::Closed;
            for call in self.calls.unanswered() {
                self.abort(call, CancelReason::Closed, shutting_down());
            }
            self.effects.push_back(Effect::Closed);
        }
    }

    /// The next thing for your code to do.
    pub fn poll_effect(&mut self) -> Option<Effect> {
        self.effects.pop_front()
    }

    /// Appends the lane's next message to `out` as one line, newline included.
    pub fn poll_transmit(&mut self, lane: Lane, out: &mut Vec<u8>) -> Option<Transmit> {
        loop {
            let message = match self.outbox.pop(lane)? {
                Item::Message(message) => Some(message),
                Item::Response(call, response) => self.calls.remove(call).map(|_| response),
                Item::Progress(call) => self.calls.get_mut(call).and_then(|open| {
                    Some(encode::progress(open.progress.as_mut()?.take()?, open.revision))
                }),
            };
            // What belonged to a call that has since been cancelled is passed over.
            if let Some(message) = message {
                return Some(message.append_line(out));
            }
        }
    }

    /// [`poll_transmit`](Self::poll_transmit) for those who work in decoded messages. The
    /// responses to a batch come one by one.
    pub fn poll_message(&mut self, lane: Lane) -> Option<Message> {
        self.outbox.split_leading_batch(lane);
        let mut line = Vec::new();
        self.poll_transmit(lane, &mut line)?;
        Some(encode::read_back(&line))
    }

    /// When [`handle_timeout`](Self::handle_timeout) is next due.
    pub fn poll_timeout(&self) -> Option<Tick> {
        let grace = match self.phase {
            Phase::Draining(deadline) => Some(deadline),
            Phase::Open | Phase::Closed => None,
        };
        grace.into_iter().chain(self.calls.next_deadline()).min()
    }

    /// Whether to read more. It is false while the queue of calls is full or the peer is behind
    /// with its reading. Calls that are fed past a full queue are refused, but only a loop that
    /// heeds this keeps the unsent output bounded.
    pub fn wants_input(&self) -> bool {
        self.phase == Phase::Open
            && self.outbox.bytes() < self.config.limits.unsent_bytes
            && !self.calls.is_pausing_input()
    }

    /// Whether no call is open and nothing waits to be transmitted.
    pub fn is_idle(&self) -> bool {
        self.calls.is_empty() && self.outbox.bytes() == 0
    }

    /// Starts the calls that now have room, and closes if that was all that remained.
    fn settle(&mut self, now: Now) {
        while let Some(call) = self.calls.start_next(now.tick(), &self.config.limits) {
            self.effects.push_back(Effect::Call(call));
        }
        if matches!(self.phase, Phase::Draining(_)) && !self.calls.has_unanswered() {
            self.close();
        }
    }

    fn answer(&mut self, call: CallId, reply: Reply) {
        let Some(open) = self.calls.finish(call) else { return };
        let response = encode::reply(&open.id, open.revision, &self.config, reply);
        let route = open.route;
        // The call stays on the books until its response goes out, so a cancel can still stop it.
        match route.batch {
            Some(batch) => self.batches.add(batch, Some(call), response),
            None => self.outbox.push(route.lane, Item::Response(call, response)),
        }
        self.release(route);
    }

    /// Stops a call on this side's decision, so the peer is told.
    fn abort(&mut self, call: CallId, reason: CancelReason, error: RpcError) {
        if self.calls.get_mut(call).is_some_and(|open| open.is_running()) {
            self.effects.push_back(Effect::Cancel { call, reason });
        }
        self.answer(call, error.into());
    }

    /// Stops a call that the peer no longer wants, so nothing more is sent for it.
    fn cancel(&mut self, call: CallId, reason: CancelReason) {
        if self.calls.get_mut(call).is_some_and(|open| open.is_running()) {
            self.effects.push_back(Effect::Cancel { call, reason });
        }
        if let Some(route) = self.calls.remove(call).map(|open| open.route)
            && route.batch.is_some_and(|batch| !self.batches.withdraw(batch, call))
        {
            self.release(route);
        }
    }

    fn send(&mut self, route: Route, response: Encoded) {
        match route.batch {
            Some(batch) => self.batches.add(batch, None, response),
            None => self.outbox.push(route.lane, Item::Message(response)),
        }
    }

    /// One member fewer holds up the route's batch, if it has one.
    fn release(&mut self, route: Route) {
        if let Some((responses, calls)) = route.batch.and_then(|batch| self.batches.release(batch))
        {
            for call in calls {
                self.calls.remove(call);
            }
            self.outbox.push(route.lane, Item::Message(responses));
        }
    }

    fn diagnose(&mut self, diagnostic: Diagnostic) {
        /// Diagnostics are advisory, so they do not pile up behind a loop that is not looking.
        const MAX_BACKLOG: usize = 64;
        if self.effects.len() < MAX_BACKLOG {
            self.effects.push_back(Effect::Diagnostic(diagnostic));
        }
    }
}

fn shutting_down() -> RpcError {
    RpcError::internal("The server is shutting down")
}
