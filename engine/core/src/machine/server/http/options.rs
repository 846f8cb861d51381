//! The settings of an HTTP endpoint.

use std::time::Duration;

const MIB: usize = 1 << 20;

/// Where a server is reached over HTTP, by whom, and within which bounds.
///
/// The defaults suit a server on loopback: it answers at `/mcp`, only under a loopback name, and
/// only to pages that are on loopback too. For any other, give its [`url`](Self::url).
///
/// `Signal` is whatever tells the loop around the endpoint to shut down.
///
/// ```
/// let options: mcp_engine_core::machine::EndpointOptions = mcp_engine_core::machine::EndpointOptions::new()
///     .url("https://notes.example.com/mcp")
///     .allow_origin("https://app.example.com");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct EndpointOptions<Signal = ()> {
    pub(crate) url: Option<String>,
    pub(crate) path: Option<String>,
    pub(crate) hosts: Vec<String>,
    pub(crate) origins: Vec<String>,
    pub(crate) sessionless: bool,
    pub(crate) reveals_credentials: bool,
    shutdown: Option<Signal>,
    pub(crate) connections: usize,
    pub(crate) requests: usize,
    pub(crate) request_bytes: usize,
    pub(crate) sessions: usize,
    pub(crate) session_idle: Duration,
    pub(crate) replay_bytes: usize,
    pub(crate) io_timeout: Duration,
    pub(crate) keep_alive: Duration,
}

impl<Signal> Default for EndpointOptions<Signal> {
    fn default() -> Self {
        Self {
            url: None,
            path: None,
            hosts: Vec::new(),
            origins: Vec::new(),
            sessionless: false,
            reveals_credentials: false,
            shutdown: None,
            connections: 10_000,
            requests: 10_000,
            request_bytes: 64 * MIB,
            sessions: 10_000,
            session_idle: Duration::from_secs(1800),
            replay_bytes: 64 * MIB,
            io_timeout: Duration::from_secs(30),
            keep_alive: Duration::from_secs(15),
        }
    }
}

impl<Signal> EndpointOptions<Signal> {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the URL that clients use, and allows its host. A server with an auth provider needs
    /// it, since it is the resource that tokens are issued for.
    pub fn url(self, url: impl Into<String>) -> Self {
        Self { url: Some(url.into()), ..self }
    }

    /// Sets the path that requests arrive with, if a proxy changes it. The default is that of the
    /// [`url`](Self::url), or else `/mcp`; behind a router it is whichever path that passes on.
    pub fn path(self, path: impl Into<String>) -> Self {
        Self { path: Some(path.into()), ..self }
    }

    /// Also answers under this `Host`: a name, a name and port, or `*` for any.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.hosts.push(host.into());
        self
    }

    /// Lets pages from this origin, or from any with `*`, call the server and read its answers.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.origins.push(origin.into());
        self
    }

    /// Serves legacy clients without sessions, so that any replica can take any request. They can
    /// then not be asked questions, hear of changes, cancel or resume.
    pub fn sessionless(self) -> Self {
        Self { sessionless: true, ..self }
    }

    /// Lets handlers read `Authorization`, `Cookie`, `Proxy-Authorization` and the auth provider's own
    /// headers. A token for this server must never be passed on to another.
    pub fn reveal_credentials(self) -> Self {
        Self { reveals_credentials: true, ..self }
    }

    /// Shuts down gracefully when `signal` is given: new requests are refused, running calls get
    /// [`Limits::shutdown_grace`](crate::Limits::shutdown_grace), and streams are ended.
    pub fn shutdown(self, signal: Signal) -> Self {
        Self { shutdown: Some(signal), ..self }
    }

    /// The options for the endpoint, and the signal for the loop.
    pub fn split(self) -> (EndpointOptions, Option<Signal>) {
        let options = EndpointOptions {
            url: self.url,
            path: self.path,
            hosts: self.hosts,
            origins: self.origins,
            sessionless: self.sessionless,
            reveals_credentials: self.reveals_credentials,
            shutdown: None,
            connections: self.connections,
            requests: self.requests,
            request_bytes: self.request_bytes,
            sessions: self.sessions,
            session_idle: self.session_idle,
            replay_bytes: self.replay_bytes,
            io_timeout: self.io_timeout,
            keep_alive: self.keep_alive,
        };
        (options, self.shutdown)
    }

    /// The limits [`connections`](Self::connections) and [`io_timeout`](Self::io_timeout), which only
    /// the holder of the sockets can enforce.
    pub fn socket_limits(&self) -> (usize, Duration) {
        (self.connections, self.io_timeout)
    }

    /// How many connections an adapter holds. More wait to be accepted. Default: 10,000.
    pub fn connections(self, limit: usize) -> Self {
        Self { connections: limit.max(1), ..self }
    }

    /// How many requests may be open, listen streams included. More get 503. Default: 10,000.
    pub fn requests(self, limit: usize) -> Self {
        Self { requests: limit.max(1), ..self }
    }

    /// The total size of the requests that are being read or served, beyond the first 8 KiB of
    /// each. A request counts as its text and what that takes once parsed, and a listen stream as
    /// its subscriptions. More get 503. There is room for one of the largest. Default: 64 MiB.
    pub fn request_bytes(self, limit: usize) -> Self {
        Self { request_bytes: limit, ..self }
    }

    /// How many legacy sessions are kept; each 8 KiB that one holds counts as another. The one
    /// that has been idle longest makes room, among the same principal's if it has any. If none is
    /// idle, a new one gets 503. Default: 10,000.
    pub fn sessions(self, limit: usize) -> Self {
        Self { sessions: limit.max(1), ..self }
    }

    /// How long a session with no call and no open stream is kept. Default: 30 minutes.
    pub fn session_idle(self, limit: Duration) -> Self {
        Self { session_idle: limit, ..self }
    }

    /// The total size of the events that are kept for resuming streams, beyond the first 4 KiB of
    /// each session. One session may take a quarter, and events that have been sent half. A stream
    /// whose events are gone gets 410. Default: 64 MiB.
    pub fn replay_bytes(self, limit: usize) -> Self {
        Self { replay_bytes: limit, ..self }
    }

    /// How long a client may take to send its headers, to send its body, or to read anything, and
    /// how long the check of its token may take. Default: 30 s.
    pub fn io_timeout(self, limit: Duration) -> Self {
        Self { io_timeout: limit, ..self }
    }

    /// How often an open stream gets a comment, so that proxies keep it. Default: 15 s.
    pub fn keep_alive(self, interval: Duration) -> Self {
        Self { keep_alive: interval.max(Duration::from_millis(1)), ..self }
    }
}
