//! A request whose head has passed: reads its body, and holds that to the headers and the budgets.

use std::{fmt, sync::Arc};

use http::{Method, StatusCode};

use super::{
    HttpConnection, HttpEndpoint, HttpResponse, RequestHead,
    blocks::Blocks,
    exchange::{self, Exchange},
    permit::Permit,
    response::Rejection,
    sessions::SessionId,
};
use crate::{
    Now,
    codec::{Frame, Incoming, peek_method, weight},
    http::{
        headers::{self, single},
        routing,
    },
    machine::{Call, Delivery, Identity, OpenCall, ServerConfig, ServerMachine},
    version::{DEFAULT_NEGOTIATED_VERSION, Era, negotiate_version},
    wire::{excerpt, method},
};

/// So that small requests, cancellations among them, pass while large ones fill the budget.
const FREE_BYTES: usize = 8192;
/// While a body arrives, its connection's buffer and its own spare room grow three times as fast, up
/// to about this size.
const BUFFER_BYTES: usize = 256 * 1024;
/// What a running call takes beside its request. The limit `requests` covers one, but not a batch of them.
const CALL_BYTES: usize = 2048;

/// A request that has been accepted. Dropping it gives back what it takes of the budgets.
pub struct HttpRequest {
    pub(super) endpoint: HttpEndpoint,
    pub(super) head: RequestHead,
    /// A GET for the session's own stream ends at its first keep-alive.
    pub(super) has_brief_stream: bool,
    pub(super) caller: Option<Arc<Identity>>,
    pub(super) permit: Permit,
    pub(super) body: Blocks,
}

impl HttpRequest {
    /// Whether its body means anything. Only that of a POST does.
    pub fn has_body(&self) -> bool {
        self.head.parts.method == Method::POST
    }

    /// Checks the length that its body is announced to have, before any of it is read.
    ///
    /// # Errors
    /// The response for a body that is too long.
    pub fn expect(&self, length: u64) -> Result<(), Box<HttpResponse>> {
        let limit = self.endpoint.0.message_bytes;
        if length <= limit as u64 {
            return Ok(());
        }
        let message = format!("The body is longer than {limit} bytes, the limit `message_bytes`");
        Err(self.permit.refuse(Rejection::new(StatusCode::PAYLOAD_TOO_LARGE, message)))
    }

    /// Takes the next bytes of its body.
    ///
    /// # Errors
    /// The response for a body that is too long, or for which there is no room now.
    pub fn push(&mut self, bytes: &[u8]) -> Result<(), Box<HttpResponse>> {
        let length = self.body.len() + bytes.len();
        self.expect(length as u64)?;
        let charged = length.saturating_sub(FREE_BYTES);
        let charged = charged + charged.saturating_mul(3).min(BUFFER_BYTES);
        if !self.permit.bytes.resize(charged.min(self.endpoint.0.message_bytes)) {
            return Err(self.permit.refuse(Rejection::busy("request_bytes")));
        }
        self.body.push(bytes);
        Ok(())
    }

    /// The response for a body that has not arrived within the option `io_timeout`.
    pub fn timed_out(&self) -> Box<HttpResponse> {
        self.permit.refuse(Rejection::new(
            StatusCode::REQUEST_TIMEOUT,
            "The body took longer than the limit `io_timeout`",
        ))
    }

    /// The response for a body whose framing is broken.
    pub fn unreadable(&self) -> Box<HttpResponse> {
        self.permit.refuse(Rejection::bad_request("The body could not be read"))
    }

    /// Gives a whole request that no session has claimed a connection of its own, which serves
    /// `config`. A call comes out as an effect of its machine.
    ///
    /// # Errors
    /// The response for a request that breaks a rule, lacks its session, or finds no room.
    pub fn open(
        self,
        now: Now,
        config: Arc<ServerConfig>,
    ) -> Result<HttpConnection, Box<HttpResponse>> {
        let (mut connection, admitted) = self.admit(now, config)?;
        connection.machine().hand_over(now.tick(), admitted);
        Ok(connection)
    }

    /// [`open`](Self::open), but a call comes straight back, as from [`ServerMachine::admit`]. Have
    /// the connection [`answer`](HttpConnection::answer) it, or its machine enter it.
    ///
    /// # Errors
    /// As [`open`](Self::open).
    #[expect(clippy::type_complexity, reason = "an alias would hide the parts")]
    pub fn admit(
        mut self,
        now: Now,
        config: Arc<ServerConfig>,
    ) -> Result<(HttpConnection, Option<(Call, OpenCall)>), Box<HttpResponse>> {
        if !self.has_body() {
            let rejection =
                self.check_session_request(&config).err().unwrap_or_else(|| self.lacks_session());
            return Err(self.permit.refuse(rejection));
        }
        let frame = Frame::from_bytes(std::mem::take(&mut self.body).join());
        let incoming = config.read(&frame);
        let id = if let Incoming::Request { id, .. } = &incoming { Some(id.clone()) } else { None };
        let refuse = |request: &Self, rejection: Rejection| {
            request.permit.refuse(rejection.answering(id.clone()))
        };
        let era = self.check(now, &config, &frame, &incoming).map_err(|it| refuse(&self, it))?;
        let in_session = era == Era::Legacy
            && self.endpoint.0.has_sessions
            && !matches!(incoming, Incoming::Invalid { .. });
        if in_session && !is_request(&incoming, method::INITIALIZE) {
            return Err(refuse(&self, self.lacks_session()));
        }
        self.take_place().map_err(|it| refuse(&self, it))?;
        let head = self.take_head();
        let version = match single(&head.parts.headers, &headers::PROTOCOL_VERSION).ok().flatten() {
            _ if in_session => None,
            None if era == Era::Legacy => Some(DEFAULT_NEGOTIATED_VERSION),
            version => version,
        };
        let identity = self.caller.clone();
        let from = Delivery { lane: exchange::LANE, version, identity, head: Some(head.clone()) };
        let is_awaited = expects_answer(&incoming);
        let mut machine = ServerMachine::new(config);
        machine.set_output_budget(self.permit.output.clone());
        if self.permit.takes == crate::http::Takes::Json {
            machine.outbox.reply_only.insert(exchange::LANE);
        }
        let admitted = machine.admit_read(now, &from, incoming);
        // A listen stream holds its subscriptions, and no longer its body.
        if !in_session && machine.subscriptions.bytes > 0 {
            self.weigh(machine.subscriptions.bytes).map_err(|it| refuse(&self, it))?;
        }
        let connection = if in_session {
            HttpConnection::session(now, self, machine, id)?
        } else {
            let exchange = Exchange::new(now, &self.endpoint, self.permit, era, is_awaited);
            HttpConnection::exchange(self.endpoint, machine, exchange)
        };
        Ok((connection, admitted))
    }

    /// Its head as its calls may read it. The checks must be over, since none is left.
    pub(super) fn take_head(&mut self) -> Arc<RequestHead> {
        let mut head = std::mem::replace(&mut self.head, RequestHead::new(http::Request::new(())));
        let shared = &self.endpoint.0;
        if !shared.options.reveals_credentials {
            head.withhold_credentials(
                shared.auth.as_ref().map_or(&[], |it| &it.credential_headers),
            );
        }
        head.compact();
        Arc::new(head)
    }

    /// Whether it may be for a session, which is known without the table.
    pub fn names_session(&self) -> bool {
        self.head.parts.headers.contains_key(&headers::SESSION_ID)
    }

    /// The session that it is for. `initialize` always opens a new one.
    pub(super) fn session_id(&self) -> Option<SessionId> {
        let id = SessionId::parse(single(&self.head.parts.headers, &headers::SESSION_ID).ok()??)?;
        let is_legacy =
            self.version().is_ok_and(|it| it.is_none_or(|it| negotiate_version(it).is_some()));
        (is_legacy && peek_method(self.body.start()).is_none_or(|it| it != method::INITIALIZE))
            .then_some(id)
    }

    fn lacks_session(&self) -> Rejection {
        match single(&self.head.parts.headers, &headers::SESSION_ID) {
            Ok(Some(_)) => Rejection::no_session(),
            Ok(None) => Rejection::bad_request(
                "`Mcp-Session-Id` is missing: send `initialize` first, or a modern request",
            ),
            Err(fault) => Rejection::bad_request(fault),
        }
    }

    fn version(&self) -> Result<Option<&str>, String> {
        single(&self.head.parts.headers, &headers::PROTOCOL_VERSION)
    }

    pub(super) fn check_session_request(&self, config: &ServerConfig) -> Result<(), Rejection> {
        check_version(config, self.version().map_err(Rejection::bad_request)?, Some(Era::Legacy))
    }

    /// Holds the headers and the budget to the body, and says which era the two make it.
    pub(super) fn check(
        &mut self,
        now: Now,
        config: &ServerConfig,
        frame: &Frame<'_>,
        incoming: &Incoming<'_>,
    ) -> Result<Era, Rejection> {
        match incoming {
            // Its own weight leaves out any blank space before it.
            Incoming::Request { bytes, .. } => self.weigh(frame.as_bytes().len().max(*bytes))?,
            Incoming::Batch(members) => {
                let calls = members.iter().filter(|member| match Incoming::single(member.get()) {
                    Incoming::Request { .. } => true,
                    Incoming::Notification { method, .. } => {
                        config.notifications.contains(&*method)
                    }
                    _ => false,
                });
                self.weigh(weight(frame.as_bytes()) + calls.count() * CALL_BYTES)?;
            }
            Incoming::Invalid { .. } => {}
            _ => self.weigh(weight(frame.as_bytes()))?,
        }
        let version = self.version().map_err(Rejection::mismatch)?;
        self.endpoint.0.check_running()?;
        let no_params = Default::default();
        let (method, params) = match incoming {
            Incoming::Request { method, params, .. } => (Some(&**method), params),
            Incoming::Notification { params, .. } => (None, params),
            Incoming::Unanswerable(error) => return Err(Rejection::bad_request(&error.message)),
            _ => (None, &no_params),
        };
        let era = if config.is_modern(params, version) { Era::Modern } else { Era::Legacy };
        let caller = self.caller.as_deref();
        match (era, method) {
            (Era::Modern, Some(method)) => {
                routing::check(&self.head.parts.headers, (method, params), config, caller)
                    .map_err(Rejection::mismatch)?;
            }
            (Era::Legacy, Some(method::INITIALIZE)) => {}
            (Era::Modern, None) => check_version(config, version, None)?,
            (Era::Legacy, _) => check_version(config, version, Some(Era::Legacy))?,
        }
        if is_request(incoming, method::SUBSCRIPTIONS_LISTEN) {
            self.endpoint.0.check_can_stream(now, caller)?;
        }
        Ok(era)
    }

    pub(super) fn take_place(&mut self) -> Result<(), Rejection> {
        self.permit.place.resize(1).then_some(()).ok_or_else(|| Rejection::busy("requests"))
    }

    /// The heaviest request still fits, and by default leaves room for others.
    fn weigh(&mut self, weight: usize) -> Result<(), Rejection> {
        let weight = weight + self.head.weight();
        let shared = &self.endpoint.0;
        let most = (shared.options.request_bytes / 4 * 3).max(shared.message_bytes);
        let fits = self.permit.bytes.resize(weight.saturating_sub(FREE_BYTES).min(most));
        fits.then_some(()).ok_or_else(|| Rejection::busy("request_bytes"))
    }
}

/// For a message whose version no machine checks.
fn check_version(
    config: &ServerConfig,
    version: Option<&str>,
    era: Option<Era>,
) -> Result<(), Rejection> {
    let is_served = |version: &str| {
        config
            .newest(|it| it.as_str() == version && era.is_none_or(|era| it.era() == era))
            .is_some()
    };
    let Some(version) = version.filter(|version| !is_served(version)) else { return Ok(()) };
    // A modern error tells a client not to fall back, so a legacy server gives none.
    if config.newest(|it| it.era() == Era::Modern).is_some() {
        return Err(Rejection::with_error(StatusCode::BAD_REQUEST, config.unsupported(version)));
    }
    let served = Vec::from_iter(config.revisions.iter().map(|it| it.as_str())).join(", ");
    Err(Rejection::bad_request(format!(
        "Unsupported protocol version `{}`; use one of: {served}",
        excerpt(version)
    )))
}

pub(super) fn is_request(incoming: &Incoming<'_>, wanted: &str) -> bool {
    matches!(incoming, Incoming::Request { method, .. } if method == wanted)
}

pub(super) fn expects_answer(incoming: &Incoming<'_>) -> bool {
    match incoming {
        Incoming::Request { .. } | Incoming::Invalid { .. } => true,
        Incoming::Batch(members) => {
            members.iter().any(|member| expects_answer(&Incoming::single(member.get())))
        }
        _ => false,
    }
}

/// Leaves out the headers, which hold the token.
impl fmt::Debug for HttpRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HttpRequest").field(&self.head.parts.method).finish()
    }
}
