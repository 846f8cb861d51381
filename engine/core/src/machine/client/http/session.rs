//! Makes a request of each message, and keeps the legacy session (basic/transports, "Session
//! Management").

use bytes::Bytes;
use http::{HeaderValue, Method, Request, header};

use super::{
    HttpClientMachine,
    exchange::{Exchange, Role},
    farewell::Farewell,
};
use crate::{
    http::{headers, routing},
    machine::ClientTransmit,
    version::{Era, Revision},
};

/// How many notifications and responses are on their way at once, since a server can cause them.
const MAX_NOTICES: usize = 16;

/// What a request says of its session.
#[derive(Clone, Default)]
pub(super) struct Session {
    pub(super) id: Option<HeaderValue>,
    /// `initialize` has none yet.
    pub(super) revision: Option<Revision>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum SessionState {
    /// There is no legacy session.
    None,
    /// `initialize` is out, and the next message ends the handshake.
    Initializing,
    /// Nothing may overtake that message.
    Confirming,
    /// The session's own stream is open, is being opened, or is not offered.
    Listening,
    /// That stream was lost, so the next message or subscription opens it again.
    StreamLost,
    /// The server has refused that stream, so only a new subscription asks again.
    StreamRefused,
}

impl HttpClientMachine {
    pub(super) fn post_messages(&mut self) {
        if matches!(self.session_state, SessionState::StreamLost | SessionState::StreamRefused)
            && !self.client.session_subscriptions.is_empty()
        {
            self.listen();
        }
        let mut line = Vec::new();
        while matches!(self.farewell, Farewell::NotBegun | Farewell::LastNotices(_))
            && self.session_state != SessionState::Confirming
            && self.exchanges.notices < MAX_NOTICES
            && let Some(message) = self.client.poll_transmit(&mut line)
        {
            self.advance_session(&message);
            line.pop();
            let role = message.request.map_or(Role::Notice, Role::Call);
            self.post(role, std::mem::take(&mut line).into());
        }
    }

    fn advance_session(&mut self, ClientTransmit { request, revision }: &ClientTransmit) {
        self.session.revision = *revision;
        match (revision.map(Revision::era), self.session_state) {
            (Some(Era::Modern), SessionState::None) => {}
            (Some(Era::Modern), _) => self.leave_session(),
            (None, _) if request.is_some() => {
                self.leave_session();
                self.session_state = SessionState::Initializing;
            }
            (Some(_), SessionState::Initializing) => self.session_state = SessionState::Confirming,
            (_, SessionState::StreamLost) => self.listen(),
            _ => {}
        }
    }

    pub(super) fn post(&mut self, role: Role, message: Bytes) {
        let mut request = self.request(Method::POST, &self.session);
        if let Some(endpoint) = &self.sse_endpoint {
            *request.uri_mut() = endpoint.clone();
        }
        let fields = request.headers_mut();
        fields.insert(header::CONTENT_TYPE, HeaderValue::from_static(headers::JSON));
        fields.insert(
            header::ACCEPT,
            HeaderValue::from_static("application/json, text/event-stream"),
        );
        if self.session.is_modern() {
            routing::add_headers(fields, &message, &self.client.tools.mirrors);
        }
        *request.body_mut() = message;
        self.start(role, request);
    }

    /// A request for the MCP endpoint, with the caller's headers and the session's.
    pub(super) fn request(&self, method: Method, session: &Session) -> Request<Bytes> {
        let mut fields = self.headers.clone();
        fields.entry(header::ACCEPT_ENCODING).or_insert(HeaderValue::from_static("identity"));
        if let Some(revision) = session.revision {
            fields.insert(&headers::PROTOCOL_VERSION, HeaderValue::from_static(revision.as_str()));
        }
        if let Some(id) = &session.id {
            fields.insert(&headers::SESSION_ID, id.clone());
        }
        let mut request = Request::new(Bytes::new());
        *request.method_mut() = method;
        *request.uri_mut() = self.url.clone();
        *request.headers_mut() = fields;
        request
    }

    pub(super) fn stream_request(&self, session: &Session) -> Request<Bytes> {
        let mut request = self.request(Method::GET, session);
        request
            .headers_mut()
            .insert(header::ACCEPT, HeaderValue::from_static(headers::EVENT_STREAM));
        request
    }

    pub(super) fn is_confirmation(&self, exchange: &Exchange) -> bool {
        matches!(exchange.role, Role::Notice)
            && self.session_state == SessionState::Confirming
            && exchange.session.id == self.session.id
    }

    /// Ends the handshake if `ended` carried its last message, and says whether it did.
    pub(super) fn confirm_session(&mut self, ended: &Exchange) -> bool {
        let is_confirmation = self.is_confirmation(ended);
        if is_confirmation {
            self.listen();
        }
        is_confirmation
    }

    fn listen(&mut self) {
        self.session_state = SessionState::Listening;
        if self.sse_endpoint.is_none() && self.client.server().is_some() {
            self.start(Role::SessionStream, self.stream_request(&self.session));
        }
    }

    /// The server has forgotten `session`. Unless that is old news, the client opens another.
    pub(super) fn lose_session(&mut self, session: &Session) {
        if session.id == self.session.id {
            self.leave_session();
            self.client.session_lost(self.client.now);
        }
    }

    pub(super) fn leave_session(&mut self) {
        self.abort_all(|role| matches!(role, Role::SessionStream));
        self.session.id = None;
        self.session_state = SessionState::None;
    }
}

impl Session {
    pub(super) fn is_modern(&self) -> bool {
        self.revision.is_some_and(|revision| revision.era() == Era::Modern)
    }
}
