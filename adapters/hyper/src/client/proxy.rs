//! What is said to a proxy: a request in absolute form, or CONNECT for a tunnel (RFC 9112,
//! section 3.2).

use std::{io, sync::Arc};

use bytes::Bytes;
use futures_util::future::try_join;
use http_body_util::Full;
use hyper::{
    HeaderMap, Request, StatusCode, Uri,
    client::conn::http1,
    header::{HOST, HeaderValue, PROXY_AUTHORIZATION, USER_AGENT},
};
use hyper_util::client::proxy::matcher::Matcher;
use mcp_engine::runtime::Runtime;

use super::{
    Duplex,
    link::{self, explain},
    origin::{AGENT, Origin},
};

#[derive(Clone)]
pub(super) struct ProxyServer {
    pub(super) origin: Origin,
    credentials: Option<HeaderValue>,
}

impl ProxyServer {
    pub(super) fn at(url: &str) -> Option<Self> {
        let matcher = Matcher::builder().all(url).build();
        let found = matcher.intercept(&Uri::from_static("http://any.invalid"))?;
        let credentials = found.basic_auth().cloned();
        // With a bare `@` or `/` in a password, a part of that would be taken for the host.
        if url.matches('@').count() != usize::from(credentials.is_some()) {
            return None;
        }
        Some(Self { origin: Origin::of(found.uri()).ok()?, credentials })
    }

    /// Readies a plain request for `origin` to be sent to this proxy, which takes the credentials off.
    pub(super) fn address<B>(&self, request: &mut Request<B>, origin: &Origin) -> io::Result<()> {
        let authority = origin.to_string();
        let authority = authority.strip_suffix(":80").unwrap_or(&authority);
        let url = format!("http://{authority}{}", request.uri());
        *request.uri_mut() = url.parse().map_err(io::Error::other)?;
        self.authorize(request.headers_mut());
        Ok(())
    }

    /// Turns `stream`, which leads to this proxy, into one that leads to the host and port `to`.
    pub(super) async fn tunnel(
        &self,
        stream: Box<dyn Duplex>,
        to: &str,
        runtime: Arc<dyn Runtime>,
    ) -> io::Result<Box<dyn Duplex>> {
        let request = Request::connect(to).header(HOST, to).header(USER_AGENT, AGENT);
        let mut request = request.body(Full::<Bytes>::default()).map_err(io::Error::other)?;
        self.authorize(request.headers_mut());

        let broken = |error: hyper::Error| explain(&self.origin, &error);
        let socket = link::socket(stream, runtime);
        let (mut sender, connection) = http1::handshake(socket).await.map_err(broken)?;
        let granted = async {
            let status = sender.send_request(request).await.map_err(broken)?.status();
            if status.is_success() { Ok(()) } else { Err(self.refusal(status)) }
        };
        let handed_over = async { connection.without_shutdown().await.map_err(broken) };
        let ((), parts) = try_join(granted, handed_over).await?;
        // In TLS and in HTTP, the client speaks first.
        if !parts.read_buf.is_empty() {
            let fault = format!("the proxy {} sent stray bytes into the tunnel", self.origin);
            return Err(io::Error::new(io::ErrorKind::InvalidData, fault));
        }
        Ok(parts.io.into_inner().0)
    }

    /// It leaves out the proxy's own page, which may quote the credentials.
    pub(super) fn refusal(&self, status: StatusCode) -> io::Error {
        let advice = match (status.as_u16(), &self.credentials) {
            (401 | 407, Some(_)) => "; check the user name and password in its URL",
            (401 | 407, None) => "; put a user name and password in its URL",
            _ => "",
        };
        let fault = format!("the proxy {} answered {status}{advice}", self.origin);
        io::Error::new(io::ErrorKind::ConnectionRefused, fault)
    }

    fn authorize(&self, headers: &mut HeaderMap) {
        if let Some(credentials) = &self.credentials {
            headers.insert(PROXY_AUTHORIZATION, credentials.clone());
        }
    }
}
