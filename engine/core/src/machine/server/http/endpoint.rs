//! The checks of a request's head, and what all of an endpoint's requests share.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use http::{HeaderMap, Method, StatusCode, header, request::Parts};

use super::{
    Arrival, EndpointOptions, HttpRequest, HttpResponse, RequestHead, TokenCheck,
    permit::Permit,
    response::{Rejection, empty},
    site::{Route, Site},
};
use crate::{
    http::{
        Takes,
        headers::{self, EVENT_STREAM, JSON, single},
        is_type,
    },
    machine::{AuthMetadata, Budget, BuildError, Caller, Diagnostic, OutputBudget, ServerConfig},
    version::{Era, Revision},
};

/// A server's HTTP endpoint, with no I/O of its own. Clones share its budgets, and work on any thread.
///
/// Each request takes these steps, any of which can end in a response that refuses it:
///
/// 1. [`accept`](Self::accept) its head, and verify its token if that is asked for.
/// 2. [`push`](HttpRequest::push) its body as that arrives.
/// 3. If your [`Sessions`](super::Sessions) [`find`](super::Sessions::find) it, have that session
///    [`receive`](super::HttpConnection::receive) it. If not, [`open`](HttpRequest::open) it, and
///    [`insert`](super::Sessions::insert) a connection that opens a session.
/// 4. Serve the calls of the connection's [`machine`](super::HttpConnection::machine), and write what
///    it has to [transmit](super::HttpConnection::poll_transmit).
///
/// ```
/// use std::sync::Arc;
///
/// use mcp_engine_core::{Now, machine::*, wire};
///
/// let config = Arc::new(ServerConfig::new(wire::Implementation::new("empty", "1.0.0")));
/// let endpoint = HttpEndpoint::new(&config, EndpointOptions::new().sessionless(), None)?;
/// let head = http::Request::post("http://localhost/mcp").header("content-type", "application/json");
/// let Accepted::Request(mut request) = endpoint.accept(head.body(())?.into_parts().0) else { panic!() };
/// request.push(br#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#).unwrap();
///
/// let now = Now::default();
/// let mut connection = request.open(now, config).unwrap();
/// let lane = connection.poll_ready(now).unwrap();
/// let Some(HttpTransmit::Response(response)) = connection.poll_transmit(now, lane) else { panic!() };
/// assert_eq!(response.body(), "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n");
/// # Ok::<(), mcp_engine_core::BoxError>(())
/// ```
#[derive(Clone, Debug)]
pub struct HttpEndpoint(pub(super) Arc<Shared>);

#[derive(Debug)]
pub(super) struct Shared {
    pub(super) options: EndpointOptions,
    pub(super) site: Site,
    pub(super) auth: Option<AuthMetadata>,
    pub(super) message_bytes: usize,
    pub(super) has_sessions: bool,
    is_stopped: AtomicBool,
    pub(super) requests: Budget,
    pub(super) request_bytes: Budget,
    pub(super) output: OutputBudget,
    pub(super) replay_bytes: Budget,
    /// The part of `replay_bytes` that events may take once they have been sent.
    pub(super) sent_bytes: Budget,
}

/// What a request's head has led to.
#[derive(Debug)]
#[expect(clippy::exhaustive_enums, reason = "each must be acted on")]
pub enum Accepted {
    /// Send this, and read no body. Log the diagnostic, if there is one.
    Response(HttpResponse, Option<Diagnostic>),
    /// Have its caller verified, before any of its body is read.
    Verify(TokenCheck),
    /// Read its body.
    Request(HttpRequest),
}

impl HttpEndpoint {
    /// An endpoint with the revisions and limits of `config`. With `auth`, each request needs a token.
    ///
    /// # Errors
    /// If the options or the metadata cannot work.
    pub fn new(
        config: &ServerConfig,
        options: EndpointOptions,
        auth: Option<AuthMetadata>,
    ) -> Result<Self, BuildError> {
        auth.iter().try_for_each(AuthMetadata::check)?;
        if auth.as_ref().is_some_and(AuthMetadata::has_issuer) && options.url.is_none() {
            let fault = "a server with an auth provider needs `HttpOptions::url`, which tokens are issued for";
            return Err(BuildError::Invalid(fault.into()));
        }
        let message_bytes = config.limits.message_bytes;
        Ok(Self(Arc::new(Shared {
            site: Site::new(&options).map_err(BuildError::Invalid)?,
            auth,
            message_bytes,
            has_sessions: !options.sessionless
                && config.newest(|it| it.era() == Era::Legacy).is_some(),
            is_stopped: AtomicBool::new(false),
            requests: Budget::new(options.requests),
            request_bytes: Budget::new(options.request_bytes.max(message_bytes)),
            output: OutputBudget::new(&config.limits),
            replay_bytes: Budget::new(options.replay_bytes),
            sent_bytes: Budget::new(options.replay_bytes / 2),
            options,
        })))
    }

    /// Its options, of which those on connections and I/O are the caller's to enforce.
    pub fn options(&self) -> &EndpointOptions {
        &self.0.options
    }

    /// Refuses every request from now on.
    pub fn stop(&self) {
        self.0.is_stopped.store(true, Ordering::Relaxed);
    }

    /// Whether no request is open, not even one whose client has left.
    pub fn is_idle(&self) -> bool {
        self.0.requests.used() == 0
    }

    /// What is held for its peers, under the limit [`output_bytes`](crate::Limits::output_bytes).
    pub fn output_bytes(&self) -> usize {
        self.0.output.used()
    }

    /// [`accept_from`](Self::accept_from) a transport that knows nothing more of the request.
    pub fn accept(&self, head: Parts) -> Accepted {
        self.accept_from(Arrival::new(), head)
    }

    /// Checks a request's host and origin, path, method and media types, and looks for its token. Without
    /// a token, its peer and its session decide whose shares of the budgets it takes.
    pub fn accept_from(&self, arrival: Arrival, head: Parts) -> Accepted {
        let shared = &*self.0;
        // An outer layer may know the peer behind a proxy.
        let peer = head.extensions.get().copied().or(arrival.peer);
        let mut caller = peer.map(|it| Caller::address(it.ip())).unwrap_or_default();
        if let Some(session) = head.headers.get(&headers::SESSION_ID) {
            caller = caller.channel(session.as_bytes());
        }
        let permit = Permit::new(
            shared,
            caller,
            Takes::of(&head.headers),
            shared.site.cors_headers(&head.headers).map(Box::new),
        );
        if let Err(rejection) = shared.site.check(&head) {
            let diagnostic = Diagnostic::Refused(rejection.message().into());
            return Accepted::Response(*permit.refuse(rejection), Some(diagnostic));
        }
        match self.route(&head, arrival) {
            Ok(None) => TokenCheck::start(HttpRequest {
                endpoint: self.clone(),
                head: RequestHead { parts: head, peer },
                has_brief_stream: arrival.has_brief_streams,
                caller: None,
                permit,
                body: Default::default(),
            }),
            Ok(Some(response)) => Accepted::Response(permit.with_cors(response), None),
            Err(rejection) => Accepted::Response(*permit.refuse(rejection), None),
        }
    }

    /// Gives the response to what is not for the protocol itself.
    fn route(&self, head: &Parts, arrival: Arrival) -> Result<Option<HttpResponse>, Rejection> {
        let headers = &head.headers;
        let not_found =
            || Rejection::new(StatusCode::NOT_FOUND, "There is no MCP endpoint at this path");
        let route = match arrival.is_for_metadata {
            true => Route::Metadata,
            false => self.0.site.route(&head.uri, arrival.is_routed).ok_or_else(not_found)?,
        };
        match (route, &head.method) {
            (_, &Method::OPTIONS) => return Ok(Some(empty(StatusCode::NO_CONTENT))),
            (Route::Metadata, &Method::GET | &Method::HEAD) => {
                let mut response = self.0.metadata().ok_or_else(not_found)?;
                if head.method == Method::HEAD {
                    let length = std::mem::take(response.body_mut()).len();
                    response.headers_mut().insert(header::CONTENT_LENGTH, length.into());
                }
                return Ok(Some(response));
            }
            (Route::Metadata, _) => return Err(Rejection::not_allowed("Use GET", "GET, HEAD")),
            (Route::Endpoint, &Method::POST) => check_post_media(headers)?,
            (Route::Endpoint, &Method::GET) if self.is_for_session(headers) => {
                if matches!(Takes::of(headers), Takes::Json | Takes::Neither) {
                    return Err(not_acceptable(EVENT_STREAM));
                }
            }
            (Route::Endpoint, &Method::DELETE) if self.is_for_session(headers) => {}
            _ => {
                return Err(Rejection::not_allowed(
                    "Use POST, or GET or DELETE with a session",
                    "POST",
                ));
            }
        }
        self.0.check_running().map(|()| None)
    }

    fn is_for_session(&self, headers: &HeaderMap) -> bool {
        let version = headers
            .get(&headers::PROTOCOL_VERSION)
            .and_then(|it| Revision::parse(it.to_str().ok()?));
        self.0.has_sessions
            && (headers.contains_key(&headers::SESSION_ID)
                || version.is_some_and(|it| it.era() == Era::Legacy))
    }
}

impl Shared {
    pub(super) fn check_running(&self) -> Result<(), Rejection> {
        if self.is_stopped.load(Ordering::Relaxed) {
            return Err(Rejection::unavailable("The server is shutting down"));
        }
        Ok(())
    }
}

/// Demanding JSON also makes a browser ask before it posts across origins.
fn check_post_media(headers: &HeaderMap) -> Result<(), Rejection> {
    let unsupported = |message| Err(Rejection::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
    let content_type = single(headers, &header::CONTENT_TYPE).map_err(Rejection::bad_request)?;
    if !content_type.is_some_and(|it| is_type(it, JSON)) {
        return unsupported(format!("`Content-Type` must be {JSON}"));
    }
    let mut encodings = headers.get_all(header::CONTENT_ENCODING).iter();
    if encodings.any(|it| !it.as_bytes().eq_ignore_ascii_case(b"identity")) {
        return unsupported("The body must not have a `Content-Encoding`".into());
    }
    let version =
        headers.get(&headers::PROTOCOL_VERSION).and_then(|it| Revision::parse(it.to_str().ok()?));
    // Both eras demand both types, but legacy hosts that name one are out there.
    match Takes::of(headers) {
        Takes::Both => Ok(()),
        Takes::Json | Takes::Events if version.is_none_or(|it| it.era() == Era::Legacy) => Ok(()),
        _ => Err(not_acceptable(&format!("{JSON} and {EVENT_STREAM}"))),
    }
}

fn not_acceptable(needed: &str) -> Rejection {
    Rejection::new(StatusCode::NOT_ACCEPTABLE, format!("`Accept` must allow {needed}"))
}
