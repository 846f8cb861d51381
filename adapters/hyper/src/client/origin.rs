//! Where a request goes.

use std::{fmt, io};

use hyper::{
    Request, Uri,
    header::{HOST, HeaderValue, USER_AGENT},
};
use mcp_engine::transport::PublicOnly;

/// Some firewalls refuse a request that names no agent.
pub(super) const AGENT: &str = concat!("mcp-engine/", env!("CARGO_PKG_VERSION"));

/// Requests share a connection only if all of this is equal.
#[derive(Clone, PartialEq)]
pub(super) struct Origin {
    /// A name, or an address without brackets.
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) is_secure: bool,
    pub(super) is_public_only: bool,
}

impl Origin {
    pub(super) fn of(url: &Uri) -> io::Result<Self> {
        let invalid = |why| io::Error::new(io::ErrorKind::InvalidInput, why);
        let (is_secure, usual_port) = match url.scheme_str() {
            Some("http") => (false, 80),
            Some("https") => (true, 443),
            _ => return Err(invalid("the URL must start with http:// or https://")),
        };
        let host = url.host().ok_or_else(|| invalid("the URL has no host"))?;
        let port = if host_and_port(url) == host { Some(usual_port) } else { url.port_u16() };
        let port = port.ok_or_else(|| invalid("the URL's port must be a number up to 65535"))?;
        let host = host.trim_matches(['[', ']']).into();
        Ok(Self { host, port, is_secure, is_public_only: false })
    }

    /// Leaves `request` as HTTP/1.1 sends it: with a path for its target, and a `Host` header.
    pub(super) fn take_from<B>(request: &mut Request<B>) -> io::Result<Self> {
        let url = std::mem::take(request.uri_mut());
        let origin = Self::of(&url)?;
        let host = host_and_port(&url).parse().map_err(io::Error::other)?;
        let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
        *request.uri_mut() = format!("{}{query}", url.path()).parse().map_err(io::Error::other)?;
        request.headers_mut().entry(HOST).or_insert(host);
        request.headers_mut().entry(USER_AGENT).or_insert(HeaderValue::from_static(AGENT));
        Ok(Self { is_public_only: request.extensions().get::<PublicOnly>().is_some(), ..origin })
    }

    /// Whether a proxy is asked for a tunnel. A plain request needs one only to pin its address.
    pub(super) fn needs_tunnel(&self) -> bool {
        self.is_secure || self.is_public_only
    }
}

fn host_and_port(url: &Uri) -> &str {
    url.authority().and_then(|it| it.as_str().rsplit('@').next()).unwrap_or_default()
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, .. } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

#[test]
fn a_url_is_split_into_an_origin_a_host_header_and_a_target() {
    let split = |url| {
        let mut request = Request::get(url).body(()).unwrap();
        let origin = Origin::take_from(&mut request).ok()?;
        Some(format!("{origin} {} {}", request.headers()[HOST].to_str().unwrap(), request.uri()))
    };
    assert_eq!(split("https://a.test").unwrap(), "a.test:443 a.test /");
    assert_eq!(split("http://a.test?b=c").unwrap(), "a.test:80 a.test /?b=c");
    assert_eq!(split("http://me:secret@[::1]:8/b/").unwrap(), "[::1]:8 [::1]:8 /b/");
    assert_eq!(split("http://a.test:65536/"), None);
    assert_eq!(split("ftp://a.test/"), None);
    assert_eq!(split("/b"), None);
}
