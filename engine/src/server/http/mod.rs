//! Streamable HTTP for both eras, as one service that any HTTP server can run.
//!
//! A request is checked in this order: host and origin, method, media types, token, body size,
//! decoding, headers against body, session, scopes.

mod access;
mod blocks;
mod body;
mod budget;
mod exchange;
mod inbox;
mod pipe;
mod post;
mod session;

use std::{
    convert::Infallible,
    fmt,
    future::poll_fn,
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll},
    time::Duration,
};

use http::{HeaderMap, Method, Request, Response, StatusCode, request::Parts};
use http_body::Body;

pub use self::body::HttpBody;
use self::{
    budget::Budget,
    inbox::{SessionRequest, Tenancy},
};
use super::{Identity, ServeError, Server};
use crate::{
    http::{
        EventId, HttpOptions, Rejection, Route, SessionId, Sessions, Site, check_get_media,
        check_post_media,
        headers::{self, single},
    },
    runtime::{BoxFuture, Deferred, Runtime, handoff, lock},
    version::{Era, Revision},
    wire::excerpt,
};

type HttpOutcome = Result<Response<HttpBody>, Rejection>;

/// A server's HTTP endpoint, as a `tower_service::Service`. The adapters' `serve_http` run one; to
/// mount it in a framework, route its path to it, and `/.well-known/oauth-protected-resource` and
/// what lies below if the server has an auth provider.
///
/// Clones share their sessions, which end when the last is dropped. Dropping a response, or the
/// future of one, tells it that the client has gone.
///
/// ```
/// use mcp_engine::{Server, runtime::Deferred, server::{HttpOptions, HttpService}};
///
/// let service = HttpService::new(&Server::builder("empty", "1.0.0").build()?, HttpOptions::new())?;
/// let request = http::Request::get("http://rebound.example/mcp").body(String::new())?;
/// assert_eq!(service.respond(request).wait().status(), 403);
/// # Ok::<(), mcp_engine::BoxError>(())
/// ```
#[derive(Clone)]
pub struct HttpService(Arc<Endpoint>);

/// What an [`HttpService`] leaves to whoever holds its connections.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ConnectionLimits {
    /// How many to hold.
    pub connections: usize,
    /// How long to wait for a request's headers, or for a client to read.
    pub io_timeout: Duration,
    /// How long calls may go on once the service is [`stopping`](HttpService::stopping).
    pub shutdown_grace: Duration,
}

struct Endpoint {
    server: Server,
    runtime: Arc<dyn Runtime>,
    options: HttpOptions,
    site: Site,
    revisions: Vec<Revision>,
    has_sessions: bool,
    sessions: Mutex<Sessions<Tenancy>>,
    requests: Budget,
    request_bytes: Budget,
    replay_bytes: Budget,
    /// The part of `replay_bytes` that events may take once they have been sent.
    sent_bytes: Budget,
}

impl HttpService {
    /// The endpoint of `server`, whose runtime it uses for timers and sessions.
    ///
    /// # Errors
    /// If the server is closed or has no runtime, or the options cannot work.
    pub fn new(server: &Server, options: HttpOptions) -> Result<Self, ServeError> {
        if server.is_closed() {
            return Err(ServeError::Closed);
        }
        if server.auth_metadata().is_some() && options.url.is_none() {
            let fault = "a server with an auth provider needs `HttpOptions::url`, which tokens are issued for";
            return Err(ServeError::InvalidOptions(fault.into()));
        }
        #[cfg(feature = "tasks")]
        server.start_background();
        let revisions = server.shared.offer.current().1.config.revisions.clone();
        Ok(Self(Arc::new(Endpoint {
            server: server.clone(),
            runtime: server.runtime()?.clone(),
            site: Site::new(&options).map_err(ServeError::InvalidOptions)?,
            has_sessions: !options.sessionless
                && revisions.iter().any(|it| it.era() == Era::Legacy),
            revisions,
            sessions: Mutex::new(Sessions::new(options.sessions)),
            requests: Budget::new(options.requests),
            request_bytes: Budget::new(
                options.request_bytes.max(server.shared.limits.message_bytes),
            ),
            replay_bytes: Budget::new(options.replay_bytes),
            sent_bytes: Budget::new(options.replay_bytes / 2),
            options,
        })))
    }

    /// Serves one request. It cannot fail: whatever is wrong is the response.
    pub fn respond(
        &self,
        request: Request<impl Body<Data: Send> + Send + 'static>,
    ) -> Deferred<Response<HttpBody>> {
        Deferred::new(self.0.clone().respond(request))
    }

    /// Ends when the shutdown signal is given or the server closes: time to stop accepting.
    pub fn stopping(&self) -> Deferred<()> {
        let mut signals =
            [&self.0.options.shutdown, &self.0.server.shared.closed].map(|it| it.listener());
        Deferred::new(poll_fn(move |cx| {
            match signals.iter_mut().any(|it| Pin::new(it).poll(cx).is_ready()) {
                true => Poll::Ready(()),
                false => Poll::Pending,
            }
        }))
    }

    /// Ends once no request is open, not even one whose client has left. Wait for it after
    /// [`stopping`](Self::stopping), so that the process does not end under a running tool.
    pub fn drained(&self) -> Deferred<()> {
        let endpoint = self.0.clone();
        Deferred::new(async move {
            while endpoint.requests.left() < endpoint.options.requests {
                endpoint.runtime.sleep(Duration::from_millis(10)).await;
            }
            endpoint.server.shared.log.flush();
        })
    }

    /// The limits that only the holder of the connections can enforce.
    pub fn connection_limits(&self) -> ConnectionLimits {
        let HttpOptions { connections, io_timeout, .. } = self.0.options;
        ConnectionLimits {
            connections,
            io_timeout,
            shutdown_grace: self.0.server.shared.limits.shutdown_grace,
        }
    }
}

impl<B: Body<Data: Send> + Send + 'static> tower_service::Service<Request<B>> for HttpService {
    type Response = Response<HttpBody>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let endpoint = self.0.clone();
        Box::pin(async move { Ok(endpoint.respond(request).await) })
    }
}

impl fmt::Debug for HttpService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HttpService").field(&self.0.options).finish()
    }
}

impl Endpoint {
    async fn respond(self: Arc<Self>, request: Request<impl Body>) -> Response<HttpBody> {
        let (request, body) = request.into_parts();
        let answer = self.answer(&request, body).await;
        let mut response = answer.unwrap_or_else(|rejection| body::json(rejection.into_json()));
        if let Some(cors) = self.site.cors_headers(&request.headers) {
            response.headers_mut().extend(cors);
        }
        response
    }

    async fn answer(self: &Arc<Self>, request: &Parts, body: impl Body) -> HttpOutcome {
        let headers = &request.headers;
        if let Err(rejection) = self.site.check(request) {
            self.server.diagnose(&super::Diagnostic::Refused(rejection.message().into()));
            return Err(rejection);
        }
        let not_found =
            || Rejection::new(StatusCode::NOT_FOUND, "There is no MCP endpoint at this path");
        match (self.site.route(&request.uri).ok_or_else(not_found)?, &request.method) {
            (_, &Method::OPTIONS) => return Ok(body::empty(StatusCode::NO_CONTENT)),
            (Route::Metadata, &Method::GET) => return self.metadata().ok_or_else(not_found),
            (Route::Metadata, &Method::HEAD) => {
                return self.metadata().map(body::head).ok_or_else(not_found);
            }
            (Route::Metadata, _) => return Err(Rejection::not_allowed("Use GET", "GET, HEAD")),
            (Route::Endpoint, &Method::POST) => check_post_media(headers)?,
            (Route::Endpoint, &Method::GET) if self.is_for_session(headers) => {
                check_get_media(headers)?
            }
            (Route::Endpoint, &Method::DELETE) if self.is_for_session(headers) => {}
            _ => {
                return Err(Rejection::not_allowed(
                    "Use POST, or GET or DELETE with a session",
                    "POST",
                ));
            }
        }
        if self.options.shutdown.is_cancelled() || self.server.is_closed() {
            return Err(shutting_down());
        }
        let caller = self.caller(headers).await?;
        if request.method == Method::POST {
            return self.post(headers, body, caller).await;
        }
        let version =
            single(headers, &headers::PROTOCOL_VERSION).map_err(Rejection::bad_request)?;
        self.check_version(version, Some(Era::Legacy))?;
        if request.method == Method::DELETE {
            let (id, _) = self.find_session(headers, caller.as_deref())?;
            let tenancy = lock(&self.sessions).remove(id);
            drop(tenancy);
            return Ok(body::empty(StatusCode::OK));
        }
        let last_event =
            single(headers, &headers::LAST_EVENT_ID).map_err(Rejection::bad_request)?;
        let unknown =
            || Rejection::bad_request("`Last-Event-ID` is not an id that this server gave");
        let last_event =
            last_event.filter(|id| !id.is_empty()).map(|id| EventId::parse(id).ok_or_else(unknown));
        self.check_can_stream(caller.as_deref())?;
        let ask =
            SessionRequest::Get { last_event: last_event.transpose()?, caller: caller.clone() };
        self.ask_session(headers, caller.as_deref(), ask).await
    }

    fn is_for_session(&self, headers: &HeaderMap) -> bool {
        let version = headers
            .get(&headers::PROTOCOL_VERSION)
            .and_then(|it| Revision::parse(it.to_str().ok()?));
        self.has_sessions
            && (headers.contains_key(&headers::SESSION_ID)
                || version.is_some_and(|it| it.era() == Era::Legacy))
    }

    /// For a message whose version no machine checks.
    fn check_version(&self, version: Option<&str>, era: Option<Era>) -> Result<(), Rejection> {
        let served = self.revisions.iter().filter(|it| era.is_none_or(|era| it.era() == era));
        match version.filter(|version| !served.clone().any(|it| it.as_str() == *version)) {
            // A modern error tells a client not to fall back, so a legacy server gives none.
            Some(version) if self.revisions.iter().any(|it| it.era() == Era::Modern) => {
                let config = &self.server.shared.offer.current().1.config;
                Err(Rejection::with_error(StatusCode::BAD_REQUEST, config.unsupported(version)))
            }
            Some(version) => Err(Rejection::bad_request(format!(
                "Unsupported protocol version `{}`; use one of: {}",
                excerpt(version),
                Vec::from_iter(self.revisions.iter().map(|it| it.as_str())).join(", "),
            ))),
            None => Ok(()),
        }
    }

    fn find_session(
        &self,
        headers: &HeaderMap,
        caller: Option<&Identity>,
    ) -> Result<(SessionId, Arc<inbox::Inbox>), Rejection> {
        let id = single(headers, &headers::SESSION_ID)
            .map_err(Rejection::bad_request)?
            .ok_or_else(|| {
                Rejection::bad_request(
                    "`Mcp-Session-Id` is missing: send `initialize` first, or a modern request",
                )
            })?;
        let id = SessionId::parse(id).ok_or_else(Rejection::no_session)?;
        let inbox =
            lock(&self.sessions).get(id, caller.map(Identity::principal)).map(|it| it.0.clone());
        Ok((id, inbox.ok_or_else(Rejection::no_session)?))
    }

    async fn ask_session(
        &self,
        headers: &HeaderMap,
        caller: Option<&Identity>,
        ask: SessionRequest,
    ) -> HttpOutcome {
        let (giver, answer) = handoff();
        self.find_session(headers, caller)?.1.ask(ask, giver);
        answer.await.unwrap_or_else(|| Err(Rejection::no_session()))
    }
}

fn shutting_down() -> Rejection {
    Rejection::unavailable("The server is shutting down")
}
