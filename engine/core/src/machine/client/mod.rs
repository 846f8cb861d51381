//! The client's side of one connection.

mod cache;
mod config;
mod effect;
mod error;
#[cfg(feature = "validation")]
mod foreign_schema;
#[cfg(feature = "http-client")]
mod http;
mod liveness;
mod opening;
mod operation;
mod origin;
mod outbox;
#[cfg(feature = "validation")]
mod outputs;
mod paging;
mod questions;
mod receive;
mod responses;
mod subscriptions;
mod supervision;
mod table;
mod tasks;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

#[cfg(feature = "http-client")]
pub use self::http::{BodyDecoder, ExchangeId, HttpAction, HttpClientMachine, PublicOnly};
use self::{
    cache::Cache,
    liveness::Liveness,
    opening::Opening,
    origin::Origins,
    outbox::Outbox,
    paging::ListedTools,
    questions::Asked,
    responses::MAX_RETRIES,
    supervision::{Outage, Supervision},
    table::{OpenOperation, Owner},
};
pub use self::{
    config::{Channel, ClientConfig},
    effect::{ClientEffect, ClientTransmit, OperationId, RawResult, ServerInfo},
    error::{ClientError, ClientErrorKind},
    operation::Operation,
    supervision::Reconnect,
};
use super::{Diagnostic, QuestionId};
use crate::{
    Tick,
    codec::{Frame, Incoming, append_line},
    version::{Era, Revision},
    wire::{Notification, Object, RequestId, RpcError},
};

/// An MCP client for one server, of either era, with no I/O of its own.
///
/// It begins by finding out which revision to speak, and operations that are started before then
/// wait for that. A loop gives it every frame that arrives, acts on its effects, writes what it has
/// to transmit, and sleeps until more input or the timeout. Any order is valid, and none panics.
///
/// ```
/// use std::sync::Arc;
///
/// use mcp_engine_core::{Now, codec::Frame, machine::*, wire};
///
/// let mut offer = ServerConfig::new(wire::Implementation::new("dice", "1.0.0"));
/// offer.add_tool(wire::Tool::new("roll", serde_json::json!({"type": "object"})))?;
/// let (mut server, now) = (ServerMachine::new(Arc::new(offer)), Now::default());
///
/// let config = ClientConfig::new(wire::Implementation::new("player", "1.0.0"));
/// let mut client = ClientMachine::new(Arc::new(config), now);
/// client.start(now, Operation::request(wire::method::TOOLS_LIST));
/// let listed: wire::ListToolsResult = loop {
///     let (mut request, mut response) = (Vec::new(), Vec::new());
///     if client.poll_transmit(&mut request).is_some() {
///         server.receive(now, Lane::MAIN, Frame::from_bytes(request));
///     }
///     if server.poll_transmit(Lane::MAIN, &mut response).is_some() {
///         client.receive(now, Frame::from_bytes(response));
///     }
///     if let Some(ClientEffect::Finished { outcome, .. }) = client.poll_effect() {
///         break outcome?.decode()?;
///     }
/// };
/// assert_eq!(listed.tools[0].name, "roll");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct ClientMachine {
    config: Arc<ClientConfig>,
    phase: Phase,
    now: Tick,
    /// The last id given to a request, an operation or a question.
    minted: u64,
    /// The inside of every modern request's `_meta`.
    modern_meta: String,
    open: BTreeMap<OperationId, OpenOperation>,
    requests: BTreeMap<u64, OperationId>,
    /// Those that have a request to send once a revision is agreed.
    waiting: BTreeSet<OperationId>,
    deadlines: BTreeSet<(Tick, OperationId)>,
    /// Those that have a request to send at that time.
    wakes: BTreeSet<(Tick, OperationId)>,
    session_subscriptions: BTreeSet<OperationId>,
    liveness: Liveness,
    supervision: Supervision,
    origins: Origins,
    asked: BTreeMap<QuestionId, Asked>,
    tools: ListedTools,
    #[cfg(feature = "validation")]
    checker: foreign_schema::Checker,
    cache: Cache,
    outbox: Outbox,
    effects: VecDeque<ClientEffect>,
    /// Inside an HTTP machine, abandoned requests wait here for it, and are no effects.
    abandoned: Option<Vec<RequestId>>,
}

#[derive(Debug)]
enum Phase {
    Opening(Opening),
    Ready(Arc<ServerInfo>),
    Down(Outage),
    Closed(ClientError),
}

impl ClientMachine {
    /// A machine with its first request ready to transmit.
    pub fn new(config: Arc<ClientConfig>, now: impl Into<Tick>) -> Self {
        let first = config.revisions.first().copied();
        let mut machine = Self {
            config,
            phase: Phase::Opening(Opening::default()),
            now: now.into(),
            minted: 0,
            modern_meta: String::new(),
            open: BTreeMap::new(),
            requests: BTreeMap::new(),
            waiting: BTreeSet::new(),
            deadlines: BTreeSet::new(),
            wakes: BTreeSet::new(),
            session_subscriptions: BTreeSet::new(),
            liveness: Liveness::default(),
            supervision: Supervision::default(),
            origins: Origins::default(),
            asked: BTreeMap::new(),
            tools: ListedTools::default(),
            #[cfg(feature = "validation")]
            checker: foreign_schema::Checker::default(),
            cache: Cache::default(),
            outbox: Outbox::default(),
            effects: VecDeque::new(),
            abandoned: None,
        };
        machine.open(first);
        machine
    }

    /// What the server has said of itself, while a revision is agreed.
    pub fn server(&self) -> Option<&Arc<ServerInfo>> {
        if let Phase::Ready(server) = &self.phase { Some(server) } else { None }
    }

    /// Starts an operation. If the server lacks the capability, it fails without being sent.
    pub fn start(&mut self, now: impl Into<Tick>, operation: Operation) -> OperationId {
        self.now = now.into();
        self.begin(operation, Owner::Caller)
    }

    /// Stops an operation, and tells the server. Nothing more is reported of it.
    pub fn cancel(&mut self, now: impl Into<Tick>, operation: OperationId) {
        self.now = now.into();
        self.forget(operation);
    }

    /// Answers a question, or says why not. An answer to one that is withdrawn is dropped.
    pub fn answer(
        &mut self,
        now: impl Into<Tick>,
        question: QuestionId,
        outcome: Result<Object, RpcError>,
    ) {
        self.now = now.into();
        self.answered(question, outcome);
    }

    /// Sends a notification, and says whether it could: that needs an agreed revision that has it.
    pub fn notify(&mut self, notification: Notification) -> bool {
        let revision = self.revision().filter(|it| it.has_method(&notification.method));
        if revision.is_some() {
            self.outbox.message(revision, notification);
        }
        revision.is_some()
    }

    /// Takes one frame from the server. What is no message is reported, and never answered. A
    /// response that cannot be read fails its request.
    pub fn receive(&mut self, now: impl Into<Tick>, mut frame: Frame<'_>) {
        self.bytes_arrived(now, None);
        if matches!(self.phase, Phase::Opening(_) | Phase::Ready(_)) {
            frame.mend_surrogates();
            match frame.read(&self.config.limits) {
                Incoming::Invalid { error, .. } if error.code == RpcError::PARSE_ERROR => {
                    self.salvage(frame.as_bytes(), error)
                }
                incoming => self.dispatch(incoming),
            }
        }
    }

    /// Reports that a request's own exchange has failed. It is ignored once that has its response.
    pub fn request_failed(
        &mut self,
        now: impl Into<Tick>,
        request: &RequestId,
        error: ClientError,
    ) {
        self.now = now.into();
        if let Some(request) = request.as_u64() {
            // A status other than these is the server's own answer.
            let is_suspect = error.may_pass()
                || self.is_modern() && error.status() == Some(400) && !error.is_modern();
            if is_suspect && self.config.channel == Channel::Exchanges {
                self.check_server();
            }
            // The server may still be at work on it.
            if self.requests.contains_key(&request) {
                self.origins.echoes.add(self.now, None);
            }
            self.responded(request, Err(error));
        }
    }

    /// Reports that the server has forgotten the legacy session, so that a new one is opened.
    pub fn session_lost(&mut self, now: impl Into<Tick>) {
        self.now = now.into();
        if let Some(revision) = self.revision().filter(|it| it.era() == Era::Legacy) {
            self.withdraw_live(None);
            self.open(Some(revision));
        }
    }

    /// Sends a request again that was turned away for its lost session. That is bounded.
    pub fn request_turned_away(&mut self, now: impl Into<Tick>, request: &RequestId) {
        self.now = now.into();
        let Some(request) = request.as_u64() else { return };
        let error = ClientError::transport("the server keeps forgetting the session");
        let Some(id) = self.settle_request(request) else {
            return self.responded(request, Err(error));
        };
        let Some(open) = self.open.get_mut(&id) else { return };
        open.retries += 1;
        // Should the server be wrong about that, an effect is at least not had many times.
        let most = if open.spec.may_repeat() { MAX_RETRIES } else { 1 };
        if open.retries > most { self.finish(id, Err(error)) } else { self.send(id) }
    }

    /// Forgets all cached results, as it must when the caller's authorization changes.
    pub fn clear_cache(&mut self) {
        self.cache.clear();
    }

    /// The connection has ended, for this reason. Every operation fails with it, unless the
    /// machine asks for a [`Restart`](ClientEffect::Restart) or is [supervised](ClientConfig::reconnect).
    pub fn disconnected(&mut self, now: impl Into<Tick>, error: ClientError) {
        self.now = now.into();
        match self.phase {
            Phase::Opening(_) => self.opening_disconnected(error),
            _ => self.lose(error),
        }
    }

    /// The server could not be started, which no other way of greeting it would mend.
    pub fn unreachable(&mut self, now: impl Into<Tick>, error: ClientError) {
        self.now = now.into();
        self.lose(error);
    }

    /// Fails every operation, and yields [`ClientEffect::Closed`].
    pub fn close(&mut self) {
        self.close_with(ClientError::transport("the client is closed"));
    }

    /// Acts on whatever is due. Calling it early does no harm.
    pub fn handle_timeout(&mut self, now: impl Into<Tick>) {
        self.now = now.into();
        if self.opening().is_some_and(|opening| opening.next_timeout() <= self.now) {
            self.opening_timed_out();
        }
        if self.outage().is_some_and(|outage| outage.retry_at <= self.now) {
            self.try_again();
        }
        self.handle_due_operations();
        if self.shared_stream_due().is_some_and(|due| due <= self.now) {
            self.shared_stream_fell_silent();
        }
    }

    /// When [`handle_timeout`](Self::handle_timeout) is next due.
    pub fn poll_timeout(&self) -> Option<Tick> {
        [&self.deadlines, &self.wakes]
            .into_iter()
            .filter_map(|due| Some(due.first()?.0))
            .chain(self.opening().map(Opening::next_timeout))
            .chain(self.outage().map(|outage| outage.retry_at))
            .chain(self.shared_stream_due())
            .min()
    }

    /// The next thing for your code to know or do.
    pub fn poll_effect(&mut self) -> Option<ClientEffect> {
        self.effects.pop_front()
    }

    /// Appends the next message to `out` as one line, newline included.
    pub fn poll_transmit(&mut self, out: &mut Vec<u8>) -> Option<ClientTransmit> {
        loop {
            let line = self.outbox.pop()?;
            if line.request.is_none_or(|request| self.is_awaited(&request.into())) {
                append_line(out, line.json);
                let request = line.request.map(RequestId::from);
                return Some(ClientTransmit { request, revision: line.revision });
            }
        }
    }

    /// Whether this request still lacks its response.
    pub fn is_awaited(&self, request: &RequestId) -> bool {
        request.as_u64().is_some_and(|id| self.requests.contains_key(&id) || self.opens_with(id))
    }

    /// Whether no operation or question is open.
    pub fn is_idle(&self) -> bool {
        self.open.is_empty() && self.asked.is_empty() && self.requests.is_empty()
    }

    fn revision(&self) -> Option<Revision> {
        self.server().map(|server| server.revision)
    }

    fn is_modern(&self) -> bool {
        self.revision().is_some_and(|revision| revision.era() == Era::Modern)
    }

    fn opening(&self) -> Option<&Opening> {
        if let Phase::Opening(opening) = &self.phase { Some(opening) } else { None }
    }

    fn outage(&self) -> Option<&Outage> {
        if let Phase::Down(outage) = &self.phase { Some(outage) } else { None }
    }

    fn failure(&self) -> Option<&ClientError> {
        if let Phase::Closed(error) = &self.phase { Some(error) } else { None }
    }

    fn close_with(&mut self, error: ClientError) {
        if self.failure().is_none() {
            self.phase = Phase::Closed(error.clone());
            while let Some(&operation) = self.open.keys().next() {
                self.finish(operation, Err(error.clone()));
            }
            self.withdraw_live(None);
            self.cache.clear();
            self.effects.push_back(ClientEffect::Closed(error));
        }
    }

    /// Without the validator, no result is checked.
    #[cfg(not(feature = "validation"))]
    fn finish_checked(&mut self, id: OperationId, result: RawResult) {
        self.finish(id, Ok(result));
    }

    fn mint(&mut self) -> u64 {
        self.minted += 1;
        self.minted
    }
}

fn diagnose(effects: &mut VecDeque<ClientEffect>, diagnostic: Diagnostic) {
    if effects.len() < Diagnostic::MAX_BACKLOG {
        effects.push_back(ClientEffect::Diagnostic(diagnostic));
    }
}
