//! Drives the core's HTTP endpoint, as one service that any HTTP server can run.

mod body;
mod providers;
mod session;

use std::{
    convert::Infallible,
    fmt,
    future::poll_fn,
    net::SocketAddr,
    pin::{Pin, pin},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::Duration,
};

use bytes::Buf;
use http::{Extensions, Request, Response};
use http_body::Body;

use self::session::SessionHandle;
pub use self::{
    body::HttpBody,
    providers::{ApiKeys, VerifiedByLayer},
};
use super::{
    AuthError, Credentials, Diagnostic, ServeError, Server,
    alone::{Admitted, Alone, Served},
    driver::Connection,
};
use crate::{
    Now, Tick,
    machine::{
        Accepted, Arrival, CallId, EndpointOptions, HttpConnection, HttpEndpoint, HttpRequest,
        HttpResponse, ServerMachine, Sessions, TokenCheck,
    },
    runtime::{BoxFuture, Cancellation, Deferred, Runtime, lock, within},
};

pub(super) const NEEDS_RUNTIME: &str = "a server with async or inline handlers must be told which runtime runs \
    them: use `mcp_engine_tokio::http_service`, or `with_runtime` with `Tokio::current()`, `Smol::new()` or \
    `System::new()`";

/// Where a server is reached over HTTP, by whom, and within which bounds.
pub type HttpOptions = EndpointOptions<Cancellation>;

/// A server's HTTP endpoint, as a `tower_service::Service`. The adapters' `serve_http` run one. In a
/// framework, mount it at any path, and its [`metadata`](Self::metadata) too if the server's
/// tokens have an issuer. Give the framework's graceful shutdown its signal through
/// [`shutdown_on`](Self::shutdown_on).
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
pub struct HttpService(Arc<Service>, Mount);

/// Where one handle of a service stands.
#[derive(Clone, Default)]
struct Mount {
    find_peer: Option<Arc<FindPeer>>,
    is_for_metadata: bool,
}

type FindPeer = dyn Fn(&Extensions) -> Option<SocketAddr> + Send + Sync;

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

struct Service {
    server: Server,
    runtime: Arc<dyn Runtime>,
    endpoint: HttpEndpoint,
    limits: ConnectionLimits,
    shutdown: Cancellation,
    /// Something will tell it of a shutdown, or a warning has said that nothing does.
    hears_of_shutdown: AtomicBool,
    has_warned: AtomicBool,
    sessions: Mutex<Sessions<SessionHandle>>,
}

/// A step that may end in a response which refuses the request.
type Checked<T> = Result<T, Box<HttpResponse>>;

impl HttpService {
    /// The endpoint of `server`, whose runtime it uses for timers and sessions.
    ///
    /// # Errors
    /// If the server is closed, or the options cannot work. Also if it has async or inline handlers and has not been
    /// [given a runtime](Server::with_runtime): those of sessions would run outside the framework's.
    pub fn new(server: &Server, options: HttpOptions) -> Result<Self, ServeError> {
        server.check_open()?;
        let snapshot = server.snapshot()?;
        if !server.has_chosen_runtime {
            if snapshot.registry.has_async {
                return Err(ServeError::InvalidOptions(NEEDS_RUNTIME.into()));
            }
            server.shared.lacks_runtime.store(true, Relaxed);
        }
        let (connections, io_timeout) = options.socket_limits();
        let shutdown_grace = server.shared.limits.get_shutdown_grace();
        let (options, shutdown) = options.split();
        let endpoint =
            HttpEndpoint::new(&snapshot.registry.config, options, server.auth_metadata().cloned());
        let endpoint = endpoint.map_err(|fault| ServeError::InvalidOptions(fault.to_string()))?;
        Ok(Self(
            Arc::new(Service {
                server: Server { identity: None, ..server.clone() },
                runtime: snapshot.runtime,
                sessions: Mutex::new(Sessions::new(&endpoint)),
                endpoint,
                limits: ConnectionLimits { connections, io_timeout, shutdown_grace },
                hears_of_shutdown: shutdown.is_some().into(),
                has_warned: false.into(),
                shutdown: shutdown.unwrap_or_default(),
            }),
            Mount::default(),
        ))
    }

    /// The same service, for the connection from `peer`. Callers without a token then get their shares of
    /// the limits by address. A `SocketAddr` among a request's extensions does the same.
    #[must_use]
    pub fn for_peer(&self, peer: SocketAddr) -> Self {
        self.finding_peer(Arc::new(move |_| Some(peer)))
    }

    /// As [`for_peer`](Self::for_peer), for a framework that puts the address among each request's extensions
    /// in a type of its own. In axum that is `|info: &ConnectInfo<SocketAddr>| info.0`.
    #[must_use]
    pub fn peer_from<T: Send + Sync + 'static>(&self, address: fn(&T) -> SocketAddr) -> Self {
        self.finding_peer(Arc::new(move |extensions| extensions.get().map(address)))
    }

    fn finding_peer(&self, find: Arc<FindPeer>) -> Self {
        Self(
            self.0.clone(),
            Mount { find_peer: Some(find), is_for_metadata: self.1.is_for_metadata },
        )
    }

    /// A service of only the document that tells clients where to get a token. Mount it at
    /// `/.well-known/oauth-protected-resource` and below.
    #[must_use]
    pub fn metadata(&self) -> Self {
        Self(self.0.clone(), Mount { is_for_metadata: true, ..self.1.clone() })
    }

    fn arrival(&self, extensions: &Extensions) -> Arrival {
        let arrival =
            Arrival::new().peer(self.1.find_peer.as_ref().and_then(|find| find(extensions)));
        if self.1.is_for_metadata { arrival.for_metadata() } else { arrival }
    }

    /// Serves one request. It cannot fail: whatever is wrong is the response.
    pub fn respond(
        &self,
        request: Request<impl Body<Data: Send> + Send + 'static>,
    ) -> Deferred<Response<HttpBody>> {
        Deferred::new(self.0.clone().respond(self.arrival(request.extensions()), request))
    }

    /// Ends when the shutdown signal is given or the server closes: time to stop accepting.
    pub fn stopping(&self) -> Deferred<()> {
        self.0.hears_of_shutdown.store(true, Relaxed);
        let shutdown = self.0.shutdown.listener();
        let closed = self.0.server.shared.closed.clone();
        Deferred::new(async move { _ = closed.guard(shutdown).await })
    }

    /// Shuts down when `signal` ends, and ends then too. Give it to a framework in place of the bare signal:
    /// the framework waits for every response, and only this ends the streams.
    pub fn shutdown_on(&self, signal: impl Future + Send + 'static) -> Deferred<()> {
        let (shutdown, mut stopping) = (self.0.shutdown.clone(), self.stopping());
        Deferred::new(async move {
            let mut signal = pin!(signal);
            poll_fn(|cx| match signal.as_mut().poll(cx) {
                Poll::Ready(_) => Poll::Ready(()),
                Poll::Pending => Pin::new(&mut stopping).poll(cx),
            })
            .await;
            shutdown.cancel();
        })
    }

    /// Ends once no request is open, not even one whose client has left. Wait for it after
    /// [`stopping`](Self::stopping), so that the process does not end under a running tool.
    pub fn drained(&self) -> Deferred<()> {
        let service = self.0.clone();
        Deferred::new(async move {
            while !service.endpoint.is_idle() {
                service.runtime.sleep(Duration::from_millis(10)).await;
            }
            service.server.prepare_to_exit().await;
        })
    }

    /// What is held for its peers, under the limit [`output_bytes`](crate::Limits::output_bytes).
    pub fn output_bytes(&self) -> usize {
        self.0.endpoint.output_bytes()
    }

    /// The limits that only the holder of the connections can enforce.
    pub fn connection_limits(&self) -> ConnectionLimits {
        self.0.limits.clone()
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
        let service = self.0.clone();
        let mut arrival = self.arrival(request.extensions()).routed();
        if !service.hears_of_shutdown.load(Relaxed) {
            arrival = arrival.brief_streams();
        }
        Box::pin(async move {
            let response = service.clone().respond(arrival, request).await;
            if response.body().size_hint().exact().is_none() {
                service.warn_of_streams();
            }
            Ok(response)
        })
    }
}

impl fmt::Debug for HttpService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HttpService").field(self.0.endpoint.options()).finish()
    }
}

impl Service {
    fn warn_of_streams(&self) {
        if !self.hears_of_shutdown.load(Relaxed) && !self.has_warned.swap(true, Relaxed) {
            self.server.diagnose(&Diagnostic::Transport(
                "a graceful shutdown would wait for open streams, since nothing tells this service of it: \
                 pass the signal through `HttpService::shutdown_on`"
                    .into(),
            ));
        }
    }

    async fn respond(
        self: Arc<Self>,
        arrival: Arrival,
        request: Request<impl Body>,
    ) -> Response<HttpBody> {
        let served = match self.read(arrival, request).await {
            Ok(request) => self.serve(request).await,
            Err(refusal) => Err(refusal),
        };
        served.unwrap_or_else(|refusal| refusal.map(HttpBody::from))
    }

    fn stop_if_told(&self) {
        if self.shutdown.is_cancelled() || self.server.is_closed() {
            self.endpoint.stop();
        }
    }

    async fn read(&self, arrival: Arrival, request: Request<impl Body>) -> Checked<HttpRequest> {
        self.stop_if_told();
        let (head, body) = request.into_parts();
        let mut request = match self.endpoint.accept_from(arrival, head) {
            Accepted::Request(request) => request,
            Accepted::Verify(check) => Box::pin(self.verify(check)).await?,
            Accepted::Response(response, diagnostic) => {
                diagnostic.inspect(|diagnostic| self.server.diagnose(diagnostic));
                return Err(response.into());
            }
        };
        if request.has_body() {
            let read =
                within(&*self.runtime, self.limits.io_timeout, pin!(read_body(&mut request, body)))
                    .await;
            read.ok_or_else(|| request.timed_out())??;
        }
        Ok(request)
    }

    async fn verify(&self, check: TokenCheck) -> Checked<HttpRequest> {
        let verifying = self.server.identify(Credentials::new(check.head(), check.resource()));
        let verdict = within(&*self.runtime, self.limits.io_timeout, pin!(verifying))
            .await
            .unwrap_or_else(|| {
                let fault =
                    "the token could not be checked: it took too long for the limit `io_timeout`";
                self.server.diagnose(&Diagnostic::Transport(fault.into()));
                Err(AuthError::Unavailable(fault.into()))
            });
        check.finish(self.runtime.now(), verdict)
    }

    /// Apart from `serve`, whose future would otherwise keep room for all of these values.
    fn admit(
        &self,
        start: Now,
        request: HttpRequest,
    ) -> Checked<(Box<Alone<HttpConnection>>, Admitted)> {
        let snapshot = self.server.snapshot().expect("a service has a runtime");
        let (connection, admitted) = request.admit(start, snapshot.registry.config.clone())?;
        let server = self.server.clone();
        let shutdown = Some(self.shutdown.clone());
        let alone = Alone { server, snapshot, connection, start, shutdown, is_shared: true };
        Ok((Box::new(alone), admitted))
    }

    async fn serve(self: &Arc<Self>, request: HttpRequest) -> Checked<Response<HttpBody>> {
        self.stop_if_told();
        let session = request
            .names_session()
            .then(|| lock(&self.sessions).find(&request).map(SessionHandle::mailbox));
        let request = match session.flatten() {
            Some(mailbox) => match mailbox.serve(request).await {
                Ok(response) => return Ok(response),
                Err(unclaimed) => *unclaimed,
            },
            None => request,
        };
        let start = self.runtime.now();
        let (alone, admitted) = self.admit(start, request)?;
        if alone.connection.is_session() {
            return Ok(session::open(self, *alone));
        }
        let first = HttpConnection::FIRST;
        Ok(match alone.serve(admitted).await {
            Served::Done(mut alone) => {
                body::response(alone.connection.poll_transmit(start, first), None)
            }
            Served::Replied(mut alone, open, reply, report) => {
                let response =
                    alone.connection.answer(start, open, reply).expect("nothing goes before it");
                report.send();
                response.map(HttpBody::from)
            }
            Served::Driven(mut driver) => {
                let head = poll_fn(|cx| body::poll_transmit(&mut driver, cx)).await;
                body::response(Some(head), Some(body::Source::Driver(driver)))
            }
        })
    }
}

async fn read_body(request: &mut HttpRequest, body: impl Body) -> Checked<()> {
    request.expect(body.size_hint().lower())?;
    let mut body: Pin<&mut _> = pin!(body);
    while let Some(frame) = poll_fn(|cx| body.as_mut().poll_frame(cx)).await {
        let Ok(mut data) = frame.map_err(|_| request.unreadable())?.into_data() else { continue };
        while data.has_remaining() {
            request.push(data.chunk())?;
            data.advance(data.chunk().len());
        }
    }
    Ok(())
}

impl Connection for HttpConnection {
    fn machine(&mut self) -> &mut ServerMachine {
        self.machine()
    }

    fn handle_timeout(&mut self, now: Now) {
        self.handle_timeout(now);
    }

    fn poll_timeout(&self) -> Option<Tick> {
        self.poll_timeout()
    }

    fn abandon(&mut self, now: Now) {
        if self.is_session() { self.close() } else { self.disconnected(now, Self::FIRST) }
    }

    fn release(&mut self, call: CallId) {
        self.release(call);
    }
}
