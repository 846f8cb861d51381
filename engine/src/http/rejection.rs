//! Which status stands for which outcome.

use http::{HeaderName, HeaderValue, StatusCode};

use crate::{
    machine::TransmitKind,
    version::{Era, is_modern_only_code},
    wire::{Message, RequestId, Response, RpcError},
};

/// A request that is turned away before any machine sees it.
#[derive(Debug)]
pub(crate) struct Rejection(pub(crate) Box<http::Response<Response>>);

impl Rejection {
    pub(crate) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        let code = if status.is_server_error() {
            RpcError::INTERNAL_ERROR
        } else {
            RpcError::INVALID_REQUEST
        };
        Self::with_error(status, RpcError::new(code, message))
    }

    pub(crate) fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(crate) fn mismatch(message: impl Into<String>) -> Self {
        Self::with_error(StatusCode::BAD_REQUEST, RpcError::header_mismatch(message))
    }

    pub(crate) fn unavailable(message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
            .header(http::header::RETRY_AFTER, HeaderValue::from_static("1"))
    }

    /// Another caller's session is not told apart from one that never was.
    pub(crate) fn no_session() -> Self {
        let message = "The session is unknown or has ended; send `initialize` again";
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub(crate) fn not_allowed(message: &str, allowed: &'static str) -> Self {
        Self::new(StatusCode::METHOD_NOT_ALLOWED, message)
            .header(http::header::ALLOW, HeaderValue::from_static(allowed))
    }

    pub(crate) fn message(&self) -> &str {
        self.0.body().outcome.as_ref().err().map_or("", |error| &error.message)
    }

    pub(crate) fn with_error(status: StatusCode, error: RpcError) -> Self {
        let mut response = http::Response::new(Response::error(None, error));
        *response.status_mut() = status;
        Self(Box::new(response))
    }

    pub(crate) fn header(mut self, name: HeaderName, value: HeaderValue) -> Self {
        self.0.headers_mut().insert(name, value);
        self
    }

    pub(crate) fn answering(mut self, id: Option<&RequestId>) -> Self {
        self.0.body_mut().id = id.cloned();
        self
    }

    pub(crate) fn into_json(self) -> http::Response<Vec<u8>> {
        self.0.map(|it| serde_json::to_vec(&Message::from(it)).expect("a message holds only JSON"))
    }
}

/// The status of a response that is one message. To a legacy client 404 means a lost session, and
/// any other error status a broken transport, so its errors mostly travel under 200.
pub(crate) fn status_of(kind: TransmitKind, era: Era) -> StatusCode {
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
