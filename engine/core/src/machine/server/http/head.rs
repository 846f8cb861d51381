//! What handlers and auth providers may read of the HTTP request that a message came in.

use std::{fmt, net::SocketAddr};

use bytes::Bytes;
use http::{Extensions, HeaderMap, HeaderValue, Uri, header, request::Parts};

/// What a header is counted as, beside its text.
const HEADER_BYTES: usize = 128;

/// An HTTP request without its body. A handler is given it without its credentials, unless the endpoint
/// [reveals](super::EndpointOptions::reveal_credentials) them.
pub struct RequestHead {
    pub(super) parts: Parts,
    pub(super) peer: Option<SocketAddr>,
}

impl RequestHead {
    /// The head of `request`, for calling a handler or a provider in a test.
    pub fn new<Body>(request: http::Request<Body>) -> Self {
        let parts = request.into_parts().0;
        Self { peer: parts.extensions.get().copied(), parts }
    }

    /// The header of this name, in any case, if it was sent once and is UTF-8. One that was sent twice is
    /// left to [`headers`](Self::headers), since a proxy may have checked only the other.
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut values = self.parts.headers.get_all(name).into_iter();
        let only = values.next().filter(|_| values.next().is_none())?;
        str::from_utf8(only.as_bytes()).ok()
    }

    /// All its headers.
    pub fn headers(&self) -> &HeaderMap {
        &self.parts.headers
    }

    /// Its URI, as the framework has passed it on.
    pub fn uri(&self) -> &Uri {
        &self.parts.uri
    }

    /// What the layers in front of the service have added.
    pub fn extensions(&self) -> &Extensions {
        &self.parts.extensions
    }

    /// The address that it came from, if the transport has said.
    pub fn peer(&self) -> Option<SocketAddr> {
        self.peer
    }

    pub(super) fn weight(&self) -> usize {
        let header = |(name, value): (&header::HeaderName, &HeaderValue)| {
            HEADER_BYTES + name.as_str().len() + value.len()
        };
        self.target().len() + self.parts.headers.iter().map(header).sum::<usize>()
    }

    fn target(&self) -> &str {
        self.parts.uri.path_and_query().map_or("", |it| it.as_str())
    }

    pub(super) fn withhold_credentials(&mut self, own: &[String]) {
        for name in [header::AUTHORIZATION, header::COOKIE, header::PROXY_AUTHORIZATION] {
            self.parts.headers.remove(name);
        }
        for name in own {
            self.parts.headers.remove(name);
        }
    }

    /// Its text is usually a part of its connection's buffer, all of which it would keep for as long as
    /// its call runs. This moves it to one small buffer of its own.
    pub(super) fn compact(&mut self) {
        let uri = self.parts.uri.to_string();
        let mut text = uri.into_bytes();
        let uri_bytes = text.len();
        text.reserve_exact(self.parts.headers.values().map(HeaderValue::len).sum());
        for value in self.parts.headers.values() {
            text.extend_from_slice(value.as_bytes());
        }
        let mut text = Bytes::from(text);
        if let Ok(uri) = Uri::from_maybe_shared(text.split_to(uri_bytes)) {
            self.parts.uri = uri;
        }
        for value in self.parts.headers.values_mut() {
            if let Ok(mut copy) = HeaderValue::from_maybe_shared(text.split_to(value.len())) {
                copy.set_sensitive(value.is_sensitive());
                *value = copy;
            }
        }
    }
}

/// Leaves out the query and the headers' values, which may be secret.
impl fmt::Debug for RequestHead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RequestHead")
            .field("path", &self.parts.uri.path())
            .field("peer", &self.peer)
            .finish_non_exhaustive()
    }
}
