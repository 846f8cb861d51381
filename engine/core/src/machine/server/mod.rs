//! The server's side of one connection.

mod access;
mod apps;
mod auth;
mod backlog;
mod batch;
mod budget;
mod call;
mod caller;
mod calls;
mod checks;
mod config;
mod effect;
mod encode;
mod entry;
mod forwarding;
#[cfg(feature = "http")]
mod http;
mod introduction;
#[cfg(feature = "audit")]
mod inventory;
mod lifecycle;
mod line;
mod listing;
mod methods;
mod name_map;
mod outbox;
mod outgoing;
mod output;
mod peer;
mod progress;
#[cfg(feature = "questions")]
mod questions;
mod receive;
mod reply;
mod request;
mod spelling;
mod subscriptions;
mod target;
mod task_state;
#[cfg(feature = "tasks")]
pub mod tasks;
mod template;
#[cfg(feature = "schema")]
mod typed;
#[cfg(feature = "schema")]
mod variables;

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

#[cfg(feature = "http")]
pub use self::http::*;
#[cfg(feature = "audit")]
pub use self::inventory::{Inventory, Offered};
#[cfg(feature = "questions")]
pub use self::questions::{Answer, AskError, Conversation, Draft, Question};
pub use self::{
    access::TaskOwner,
    auth::{AuthError, AuthMetadata},
    budget::{Budget, Share},
    call::{Call, CallId, OpenCall},
    caller::Caller,
    checks::{BuildError, SchemaKind, ToolNameError, ToolSchemaError},
    config::ServerConfig,
    effect::{CancelReason, QuestionId, ServerEffect},
    encode::read_back,
    entry::Entry,
    output::{NoRoom, OutputBudget},
    progress::{Amount, Progress},
    reply::{InvalidReply, Reply},
    request::RequestInfo,
    task_state::TaskState,
};
use self::{
    backlog::Backlog,
    batch::Batches,
    calls::Calls,
    outbox::Outbox,
    peer::Peer,
    subscriptions::{SESSION, Subscriptions},
    target::{Named, Refusal},
};
#[cfg(feature = "schema")]
pub use self::{
    typed::Key,
    variables::{check_source_uri, check_variables},
};

use super::{Delivery, Diagnostic, Lane, ServerTransmit};
use crate::{
    codec::{Frame, Incoming},
    time::{Now, Tick},
    wire::{Message, RpcError},
};

/// An MCP server for one connection or session, in both eras, with no I/O of its own.
///
/// It answers whatever needs no user code, and hands the rest over as [`ServerEffect::Call`]. The
/// arguments and results of an entry that was added with its types are checked, and those of one that
/// was added as plain JSON are its owner's to check.
///
/// | Group | Methods |
/// |---|---|
/// | from the peer | [`receive`], [`admit`], [`end_of_input`], [`lane_closed`] |
/// | from a call | [`respond`], [`finish`], [`hold`], [`progress`], [`log`], [`notify`], [`ask`] |
/// | from the server | [`reconfigure`], [`publish`], [`publish_task`], [`close`] |
/// | from the clock | [`handle_timeout`] |
/// | to act on | [`poll_effect`], [`poll_transmit`], [`poll_timeout`], [`wants_input`] |
///
/// Any order is valid, and none panics. A loop feeds it while it wants input, acts on the effects,
/// writes what there is to transmit, and sleeps until more input or the timeout.
///
/// ```
/// use std::sync::Arc;
///
/// use mcp_engine_core::{Now, codec::Frame, machine::*, wire};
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
///     if let ServerEffect::Call(call) = effect {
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
/// [`admit`]: Self::admit
/// [`finish`]: Self::finish
/// [`hold`]: Self::hold
/// [`progress`]: Self::progress
/// [`log`]: Self::log
/// [`notify`]: Self::notify
/// [`ask`]: Self::ask
/// [`reconfigure`]: Self::reconfigure
/// [`publish`]: Self::publish
/// [`publish_task`]: Self::publish_task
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
    /// When all work must have ended, once input has.
    grace: Option<Tick>,
    is_shutting_down: bool,
    peer: Peer,
    sessions_begun: u32,
    calls: Calls,
    batches: Batches,
    subscriptions: Subscriptions,
    /// The open questions to a legacy client, and the call that asked each.
    questions: BTreeMap<QuestionId, outgoing::OpenQuestion>,
    outbox: Outbox,
    backlog: Backlog,
    effects: VecDeque<ServerEffect>,
    #[cfg(feature = "audit")]
    record: inventory::Record,
    /// The legacy calls that are handed over again once their questions have answers.
    #[cfg(feature = "questions")]
    waiting: BTreeMap<CallId, Box<questions::Waiting>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Open,
    /// Input has ended, and calls are finishing.
    Draining,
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
            grace: None,
            is_shutting_down: false,
            peer: Peer::default(),
            sessions_begun: 0,
            calls: Calls::default(),
            batches: Batches::default(),
            subscriptions: Subscriptions::default(),
            questions: BTreeMap::new(),
            outbox: Outbox::default(),
            backlog: Backlog::default(),
            effects: VecDeque::new(),
            #[cfg(feature = "audit")]
            record: Default::default(),
            #[cfg(feature = "questions")]
            waiting: BTreeMap::new(),
        }
    }

    /// Takes one frame from the peer. It cannot fail: bad input is answered with an error.
    pub fn receive<'a>(&mut self, now: Now, from: impl Into<Delivery<'a>>, frame: Frame<'_>) {
        let admitted = self.admit(now, from, frame);
        self.hand_over(now.tick(), admitted);
    }

    fn hand_over(&mut self, now: Tick, admitted: Option<(Call, OpenCall)>) {
        if let Some((call, open)) = admitted {
            self.enter(now, open);
            self.effects.push_back(ServerEffect::Call(call));
        }
    }

    /// [`receive`](Self::receive), but a call that can run at once comes straight back, and enters no
    /// table. Before the next frame, [`answer`](Self::answer) it or [`enter`](Self::enter) it.
    pub fn admit<'a>(
        &mut self,
        now: Now,
        from: impl Into<Delivery<'a>>,
        frame: Frame<'_>,
    ) -> Option<(Call, OpenCall)> {
        let incoming = self.config.read(&frame);
        self.admit_read(now, &from.into(), incoming)
    }

    fn admit_read(
        &mut self,
        now: Now,
        from: &Delivery<'_>,
        incoming: Incoming<'_>,
    ) -> Option<(Call, OpenCall)> {
        let admitted = self.dispatch(now, Route { lane: from.lane, batch: None }, from, incoming);
        self.settle(now.tick());
        admitted
    }

    /// Appends the response to an admitted call to `out` as one line. If other output of its lane
    /// must go first, it gives `None`, and the response follows that.
    pub fn answer(
        &mut self,
        now: impl Into<Tick>,
        open: OpenCall,
        reply: impl Into<Reply>,
        out: &mut Vec<u8>,
    ) -> Option<ServerTransmit> {
        if !self.outbox.is_empty(open.route.lane) {
            let call = open.call;
            self.enter(now, open);
            self.send_reply(call, reply.into());
            return None;
        }
        let (reply, fault) = open.check(reply.into());
        #[cfg(feature = "audit")]
        self.record.note(fault.as_ref());
        self.effects.extend(fault.map(ServerEffect::Diagnostic));
        open.learn_from(&reply);
        Some(encode::append_reply(&open, &self.config, reply, out))
    }

    /// Keeps an admitted call that began at `start`, as if it had been handed over then.
    pub fn enter(&mut self, start: impl Into<Tick>, open: OpenCall) {
        self.calls.insert_running(start.into(), open);
    }

    /// Answers a call. An answer to one that is cancelled or already answered is dropped. Like all
    /// that takes `impl Into<Tick>`, it needs no wall clock.
    pub fn respond(&mut self, now: impl Into<Tick>, call: CallId, reply: impl Into<Reply>) {
        if let Some(lane) = self.calls.release(call) {
            self.outbox.touch(lane);
        }
        self.send_reply(call, reply.into());
        self.settle(now.into());
    }

    /// [`respond`](Self::respond) for a call that may have asked something. If `reply` says that an
    /// answer is still to come, the client is asked in the way of its era, and the call is handed
    /// over again with the answers.
    pub fn finish(&mut self, now: Now, call: Call, reply: impl Into<Reply>) {
        match reply.into() {
            #[cfg(feature = "questions")]
            Reply(reply::Body::Unanswered) => self.ask_open_questions(now, call),
            reply => self.respond(now, call.id(), reply),
        }
    }

    /// Says that this call's work runs on after a cancel, since stopping it could leave a change half
    /// made. It then counts against the limits until you [`respond`](Self::respond), or until a
    /// final [`ServerEffect::Cancel`] comes at its timeout or at the end of the shutdown grace.
    pub fn hold(&mut self, call: CallId) {
        if let Some(row) = self.calls.running(call) {
            row.is_held = true;
        }
    }

    /// Serves what `config` offers from now on. Running calls go on. One that is queued or waits for an
    /// answer is refused if it could no longer be made. Clients learn of it only if you [`publish`](Self::publish).
    pub fn reconfigure(&mut self, config: Arc<ServerConfig>) {
        let refuse = |call: &Call| {
            let named = Named::of(call)?;
            Some((call.id(), config.target(named, call.request.name()?, call.identity()).err()?))
        };
        let unstarted = self.calls.queued().chain(self.backlog.waiting.values());
        #[cfg(feature = "questions")]
        let unstarted = unstarted.chain(self.waiting.values().map(|waiting| &waiting.call));
        for (call, refusal) in Vec::from_iter(unstarted.filter_map(refuse)) {
            self.send_reply(
                call,
                match refusal {
                    Refusal::Error(error) | Refusal::Malformed(error) => error.into(),
                    Refusal::Forbidden(scopes) => Reply::insufficient_scope(scopes),
                },
            );
        }
        self.config = config;
    }

    /// Acts on whatever is due. Calling it early does no harm.
    pub fn handle_timeout(&mut self, now: impl Into<Tick>) {
        let now = now.into();
        while let Some((call, timeout)) = self.calls.first_overdue(now) {
            let message =
                format!("The call took longer than {timeout:?}, the limit `call_timeout`");
            self.give_up(call, CancelReason::Timeout);
            self.abort(call, CancelReason::Timeout, RpcError::internal(message));
        }
        self.end_expired_streams(now);
        self.calls.note_stall(now);
        if self.grace.is_some_and(|deadline| deadline <= now)
            && !self.is_shutting_down
            && self.take_was_held_up()
        {
            self.grace = Some(now + self.config.limits.shutdown_grace);
        } else if self.grace.take_if(|deadline| *deadline <= now).is_some() {
            if self.is_shutting_down {
                for call in self.calls.running_ids() {
                    self.give_up(call, CancelReason::Closed);
                }
            }
            self.close();
        }
        self.settle(now);
    }

    /// Nobody reads this lane any more: its calls are cancelled and its output is dropped.
    pub fn lane_closed(&mut self, now: impl Into<Tick>, lane: Lane) {
        for call in self.calls.on_lane(lane) {
            self.cancel(call, CancelReason::Disconnected);
        }
        if lane == Lane::MAIN {
            self.subscriptions.remove_all(SESSION, &mut self.effects);
        }
        self.outbox.clear(lane);
        self.settle(now.into());
    }

    /// The peer will send no more. Open questions fail, calls get [`Limits::shutdown_grace`] to
    /// finish, and then the machine closes. A [held](Self::hold) call is signalled then, and runs on.
    /// The grace is renewed while calls wait for the peer to read earlier results.
    ///
    /// [`Limits::shutdown_grace`]: crate::Limits::shutdown_grace
    pub fn end_of_input(&mut self, now: impl Into<Tick>) {
        let now = now.into();
        self.grace.get_or_insert(now + self.config.limits.shutdown_grace);
        if self.phase == Phase::Open {
            self.phase = Phase::Draining;
            self.fail_questions();
            self.settle(now);
        }
    }

    /// [`end_of_input`](Self::end_of_input) for a process that is about to end: held calls too are
    /// given up at the end of the grace.
    pub fn shut_down(&mut self, now: impl Into<Tick>) {
        if !std::mem::replace(&mut self.is_shutting_down, true) {
            self.grace = None;
        }
        self.end_of_input(now);
    }

    /// Cancels every call at once, answers it with an error, and yields [`ServerEffect::Closed`].
    pub fn close(&mut self) {
        self.close_with(&shutting_down());
    }

    fn close_with(&mut self, error: &RpcError) {
        if self.phase != Phase::Closed {
            self.phase = Phase::Closed;
            self.end_streams();
            for call in self.calls.unanswered() {
                self.abort(call, CancelReason::Closed, error.clone());
            }
            self.effects.push_back(ServerEffect::Closed);
        }
    }

    /// The next thing for your code to do.
    pub fn poll_effect(&mut self) -> Option<ServerEffect> {
        self.next_effect()
    }

    /// Appends the lane's next message to `out` as one line, newline included.
    pub fn poll_transmit(&mut self, lane: Lane, out: &mut Vec<u8>) -> Option<ServerTransmit> {
        Some(self.next_message(lane)?.append_line(out))
    }

    fn next_message(&mut self, lane: Lane) -> Option<encode::Encoded> {
        loop {
            let item = self.outbox.pop(lane)?;
            self.count_unsent();
            // What belonged to a call that has since been cancelled is passed over.
            if let Some(message) = self.take_item(item) {
                return Some(message);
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
        let grace = self.grace.filter(|_| self.phase != Phase::Closed || self.calls.has_work());
        let expiry = self.subscriptions.expiries.first().map(|(expiry, _)| *expiry);
        [grace, expiry, self.calls.next_deadline(), self.backlog_deadline()]
            .into_iter()
            .flatten()
            .min()
    }

    /// Whether to read more. It is false while the queue of calls is full or the peer is behind
    /// with its reading. Calls that are fed past a full queue are refused, but only a loop that
    /// heeds this keeps the unsent output bounded.
    pub fn wants_input(&self) -> bool {
        self.phase == Phase::Open
            && self.outbox.bytes() < self.config.limits.unsent_bytes
            && !self.calls.is_pausing_input()
    }

    /// How many legacy sessions it has begun, so that you can tell when to drop what you keep for one. Each
    /// `initialize` begins one.
    pub fn sessions_begun(&self) -> u32 {
        self.sessions_begun
    }

    /// Whether it has closed, so that only its last output and any held calls remain.
    pub fn is_closed(&self) -> bool {
        self.phase == Phase::Closed
    }

    /// Whether this call has been handed over, and is neither answered nor cancelled.
    pub fn is_running(&self, call: CallId) -> bool {
        self.calls.is_running(call)
    }

    /// Whether any call or listen stream is open, or any held call still runs.
    pub fn has_calls(&self) -> bool {
        !self.calls.is_empty()
    }

    /// Whether no call is open and nothing waits to be transmitted.
    pub fn is_idle(&self) -> bool {
        self.calls.is_empty() && self.outbox.bytes() == 0
    }

    /// [`is_idle`](Self::is_idle) for one lane.
    pub fn is_lane_idle(&self, lane: Lane) -> bool {
        !self.calls.uses(lane) && self.outbox.is_empty(lane)
    }

    /// Gives back the memory that an idle machine keeps for its next calls.
    pub fn shrink_to_fit(&mut self) {
        self.calls.shrink();
        self.effects.shrink_to_fit();
        self.outbox.shrink();
        if self.backlog.waiting.is_empty() {
            self.backlog.waiting = BTreeMap::new();
        }
    }

    fn diagnose(&mut self, diagnostic: Diagnostic) {
        if self.effects.len() < Diagnostic::MAX_BACKLOG {
            self.effects.push_back(ServerEffect::Diagnostic(diagnostic));
        }
    }
}

fn shutting_down() -> RpcError {
    RpcError::internal("The server is shutting down")
}
