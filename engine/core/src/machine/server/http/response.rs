//! Which status and headers stand for which outcome.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderName, HeaderValue, StatusCode, header};
use serde_json::Value;

use super::{endpoint::Shared, permit::Permit};
use crate::{
    codec::sse,
    http::{
        Takes,
        headers::{EVENT_STREAM, JSON},
    },
    machine::{Share, TransmitKind, server::output::ECHO_BYTES},
    version::{Era, is_modern_only_code},
    wire::{Message, RequestId, Response, RpcError},
};

/// A status, headers and bytes to send. Its request counts against the budgets until the bytes are
/// dropped, so that results which nobody reads do not pile up.
pub type HttpResponse = http::Response<Bytes>;

/// A request that is turned away before any machine sees it.
#[derive(Debug)]
pub(super) struct Rejection(Box<http::Response<Response>>);

impl Rejection {
    pub(super) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        let code = if status.is_server_error() {
            RpcError::INTERNAL_ERROR
        } else {
            RpcError::INVALID_REQUEST
        };
        Self::with_error(status, RpcError::new(code, message))
    }

    pub(super) fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(super) fn mismatch(message: impl Into<String>) -> Self {
        Self::with_error(StatusCode::BAD_REQUEST, RpcError::header_mismatch(message))
    }

    pub(super) fn unavailable(message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
            .header(header::RETRY_AFTER, HeaderValue::from_static("1"))
    }

    pub(super) fn busy(limit: &str) -> Self {
        Self::unavailable(format!("The server is busy, at the limit `{limit}`. Try again later"))
    }

    /// Another caller's session is not told apart from one that never was.
    pub(super) fn no_session() -> Self {
        Self::new(
            StatusCode::NOT_FOUND,
            "The session is unknown or has ended; send `initialize` again",
        )
    }

    pub(super) fn not_allowed(message: &str, allowed: &'static str) -> Self {
        Self::new(StatusCode::METHOD_NOT_ALLOWED, message)
            .header(header::ALLOW, HeaderValue::from_static(allowed))
    }

    pub(super) fn with_error(status: StatusCode, error: RpcError) -> Self {
        let mut response = http::Response::new(Response::error(None, error));
        *response.status_mut() = status;
        Self(Box::new(response))
    }

    pub(super) fn message(&self) -> &str {
        self.0.body().outcome.as_ref().err().map_or("", |error| &error.message)
    }

    pub(super) fn header(mut self, name: HeaderName, value: HeaderValue) -> Self {
        self.0.headers_mut().insert(name, value);
        self
    }

    /// A refusal counts against no budget, so it leaves out an id that is long.
    pub(super) fn answering(mut self, id: Option<RequestId>) -> Self {
        let is_short = |id: &RequestId| id.as_str().is_none_or(|it| it.len() <= ECHO_BYTES);
        self.0.body_mut().id = id.filter(is_short);
        self
    }
}

pub(super) fn empty(status: StatusCode) -> HttpResponse {
    let mut response = HttpResponse::default();
    *response.status_mut() = status;
    response
}

pub(super) fn json(status: StatusCode, body: Bytes) -> HttpResponse {
    let mut response = empty(status).map(|_| body);
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(JSON));
    response
}

/// Bytes that keep their request's permit, and count as output.
struct Held<T> {
    bytes: T,
    _permit: Arc<Permit>,
    _share: Option<Share>,
}

impl<T: AsRef<[u8]>> AsRef<[u8]> for Held<T> {
    fn as_ref(&self) -> &[u8] {
        self.bytes.as_ref()
    }
}

impl Permit {
    pub(super) fn with_cors(&self, mut response: HttpResponse) -> HttpResponse {
        if let Some(cors) = &self.cors {
            response.headers_mut().extend(http::HeaderMap::clone(cors));
        }
        response
    }

    pub(super) fn refuse(&self, rejection: Rejection) -> Box<HttpResponse> {
        let (head, message) = rejection.0.into_parts();
        let body = serde_json::to_vec(&Message::from(message)).expect("a message holds only JSON");
        let mut response = json(head.status, body.into());
        response.headers_mut().extend(head.headers);
        Box::new(self.with_cors(response))
    }

    pub(super) fn hold(self: &Arc<Self>, bytes: impl AsRef<[u8]> + Send + 'static) -> Bytes {
        /// Up to 16 events of a stream may wait, so less of each is free than of a whole response.
        const FREE_BYTES: usize = 512;
        let length = bytes.as_ref().len();
        let share = (length > FREE_BYTES).then(|| self.output.hold(length));
        Bytes::from_owner(Held { bytes, _permit: self.clone(), _share: share })
    }

    pub(super) fn stream(&self, first: Bytes) -> HttpResponse {
        let mut response = HttpResponse::new(first);
        response.headers_mut().extend([
            (header::CONTENT_TYPE, HeaderValue::from_static(EVENT_STREAM)),
            (header::CACHE_CONTROL, HeaderValue::from_static("no-store, no-transform")),
            (HeaderName::from_static("x-accel-buffering"), HeaderValue::from_static("no")),
        ]);
        self.with_cors(response)
    }

    /// The response that is this one message, with a challenge if it asks for more scopes.
    pub(super) fn message(
        self: &Arc<Self>,
        endpoint: &Shared,
        kind: TransmitKind,
        era: Era,
        line: Vec<u8>,
    ) -> HttpResponse {
        let challenge = (kind == TransmitKind::Forbidden).then(|| {
            let mut message: Value = serde_json::from_slice(&line).unwrap_or_default();
            let scopes = serde_json::from_value(message["error"]["data"]["requiredScopes"].take());
            let scopes: Vec<String> = scopes.unwrap_or_default();
            (header::WWW_AUTHENTICATE, endpoint.challenge("insufficient_scope", &scopes))
        });
        let status = status_of(kind, era);
        if status == StatusCode::OK && self.takes == Takes::Events {
            return self.stream(self.hold(sse::message(None, &line)));
        }
        let mut response = json(status, self.hold(line));
        response.headers_mut().extend(challenge);
        self.with_cors(response)
    }
}

/// The status of a response that is one message. To a legacy client 404 means a lost session, and
/// any other error status a broken transport, so its errors mostly travel under 200.
fn status_of(kind: TransmitKind, era: Era) -> StatusCode {
    match (kind, era) {
        (TransmitKind::Malformed(_), _) => StatusCode::BAD_REQUEST,
        (TransmitKind::Forbidden, _) => StatusCode::FORBIDDEN,
        (TransmitKind::Error(RpcError::METHOD_NOT_FOUND), Era::Modern) => StatusCode::NOT_FOUND,
        (TransmitKind::Error(code), Era::Modern) if is_modern_only_code(code) => {
            StatusCode::BAD_REQUEST
        }
        _ => StatusCode::OK,
    }
}
