//! Where an HTTP server is, and what to tell it.

use std::{fmt, sync::Arc};

use super::{Authorizer, Proxy};
use crate::transport::Fetch;

/// A server that is reached over HTTP. Give it to an adapter's `connect_http`.
///
/// Streamable HTTP is tried first, in both eras, and then the older HTTP+SSE transport. Headers
/// and tokens go only to this URL's origin.
///
/// The client allows for what servers and their proxies do in practice:
///
/// | If the server or its proxy | The client |
/// |---|---|
/// | answers `server/discover` with anything that is neither modern nor a challenge, such as 500 | goes on with `initialize` |
/// | answers 404 for a session, or 400 with words that blame the session and no handler's error code | opens a new session, and sends the request there once |
/// | closes a stream cleanly, and has set `retry` | reconnects for as long as the call may take |
/// | redirects with 307 or 308 | follows within the origin; only a 308 to a POST moves the endpoint |
/// | compresses with gzip or deflate, although the client asks for neither | reads the body, within `Limits::message_bytes` |
/// | sets cookies | sends them back to that origin alone: the newest 50, within 8 KB |
///
/// ```
/// let target = mcp_engine::client::HttpTarget::new("https://notes.example.com/mcp")
///     .header("x-team", "docs");
/// ```
#[derive(Clone)]
#[must_use]
pub struct HttpTarget {
    pub(super) url: String,
    pub(super) headers: Vec<(String, String)>,
    pub(super) authorizer: Option<Arc<dyn Authorizer>>,
    root_certificates: Vec<Vec<u8>>,
    proxy: Proxy,
}

/// An [`HttpTarget`] with the means to reach it, ready to [`connect`](crate::client::ClientBuilder::connect) to.
pub struct HttpRoute {
    pub(super) target: HttpTarget,
    pub(super) fetch: Arc<dyn Fetch>,
}

impl HttpTarget {
    /// The server at `url`, which is checked on connecting.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            headers: Vec::new(),
            authorizer: None,
            root_certificates: Vec::new(),
            proxy: Proxy::default(),
        }
    }

    /// Adds a header to every request, such as `authorization` with a token that you already have.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Has `authorizer` add credentials, and get new ones when the server asks.
    pub fn authorizer(self, authorizer: impl Authorizer) -> Self {
        Self { authorizer: Some(Arc::new(authorizer)), ..self }
    }

    /// Also trusts the certificate authorities in this PEM text, beside the system's.
    pub fn root_certificate(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.root_certificates.push(pem.into());
        self
    }

    /// What was given to [`root_certificate`](Self::root_certificate), for a [`Fetch`] to trust.
    pub fn root_certificates(&self) -> &[Vec<u8>] {
        &self.root_certificates
    }

    /// Chooses a proxy, or none. The default is the one that the environment names.
    pub fn proxy(self, proxy: Proxy) -> Self {
        Self { proxy, ..self }
    }

    /// What [`proxy`](Self::proxy) has set, for a [`Fetch`] to use.
    pub fn get_proxy(&self) -> &Proxy {
        &self.proxy
    }

    /// Reaches it through `fetch`. The adapters do this with their own.
    pub fn via(self, fetch: impl Fetch) -> HttpRoute {
        HttpRoute { target: self, fetch: Arc::new(fetch) }
    }
}

impl fmt::Debug for HttpTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpTarget").finish_non_exhaustive()
    }
}

impl fmt::Debug for HttpRoute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpRoute").finish_non_exhaustive()
    }
}
