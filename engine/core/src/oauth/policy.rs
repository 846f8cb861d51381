//! Which of the URLs that servers name may be visited.

use std::{net::IpAddr, sync::Arc};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Uri, header::ACCEPT};
use url::{Host, Position, Url};

use super::error::{OAuthErrorKind, Result, quote};
use crate::machine::PublicOnly;

pub(super) type Rule = Arc<dyn Fn(&Uri, &Uri) -> Verdict + Send + Sync>;

/// A [policy](super::OAuthConfig::policy)'s answer about one URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// Visit it, wherever it leads.
    Allow,
    /// Visit it if its host resolves to public addresses. A browser cannot be held to this.
    PublicOnly,
    /// Fail.
    Refuse,
}

impl Verdict {
    /// The default policy, for a `url` discovered from the MCP server at `server`.
    ///
    /// It wants HTTPS, or HTTP from one loopback address to another. It lets a server lead to a
    /// private or link-local address only if the server's own URL holds such an address.
    pub fn standard(server: &Uri, url: &Uri) -> Self {
        let (Some(server), Some(url)) = (to_url(server), to_url(url)) else { return Self::Refuse };
        match (Place::of(&server), Place::of(&url), url.scheme()) {
            (Place::Loopback, Place::Loopback, "http" | "https") => Self::Allow,
            (_, Place::Loopback, _) => Self::Refuse,
            (Place::Private, _, "https") => Self::Allow,
            (_, Place::Elsewhere, "https") if url.host() == server.host() => Self::Allow,
            (_, Place::Elsewhere, "https") => Self::PublicOnly,
            _ => Self::Refuse,
        }
    }
}

/// Where a host is, as far as can be told without resolving it.
#[derive(PartialEq)]
pub(super) enum Place {
    Loopback,
    Private,
    Elsewhere,
}

impl Place {
    pub(super) fn of(url: &Url) -> Self {
        let address = match url.host() {
            Some(Host::Ipv4(address)) => IpAddr::V4(address),
            Some(Host::Ipv6(address)) => IpAddr::V6(address).to_canonical(),
            Some(Host::Domain("localhost" | "localhost.")) => return Self::Loopback,
            _ => return Self::Elsewhere,
        };
        match (address.is_loopback(), PublicOnly::allows(address)) {
            (true, _) => Self::Loopback,
            (false, false) => Self::Private,
            (false, true) => Self::Elsewhere,
        }
    }
}

pub(super) fn to_url(uri: &Uri) -> Option<Url> {
    Url::parse(&uri.to_string()).ok()
}

/// Without the password or query, either of which may be a secret.
pub(super) fn bare(url: &Url) -> String {
    format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath])
}

/// A rule, applied on behalf of one MCP server.
#[derive(Clone)]
pub(super) struct Policy {
    rule: Rule,
    uri: Uri,
    /// The server's URL, without its password or query.
    pub(super) server: Url,
}

impl Policy {
    /// The server's own URL has to pass too: tokens are sent to it.
    pub(super) fn new(rule: Rule, uri: Uri) -> Result<Self> {
        let server = to_url(&uri).and_then(|url| Url::parse(&bare(&url)).ok());
        let server =
            server.ok_or_else(|| OAuthErrorKind::Config.because("the server has no URL"))?;
        let policy = Self { rule, uri, server };
        policy.admit("the MCP server", policy.server.as_str())?;
        Ok(policy)
    }

    /// The only way to an [`Endpoint`] for a URL that a server names.
    pub(super) fn admit(&self, what: &str, text: &str) -> Result<Endpoint> {
        let (url, uri) = parse(what, text)?;
        match (self.rule)(&self.uri, &uri) {
            Verdict::Refuse => Err(OAuthErrorKind::Policy.because(format!(
                "the policy refuses {what} at {}; by default a URL must be HTTPS at a public \
                 address, and `OAuthConfig::policy` changes that",
                bare(&url),
            ))),
            verdict => Ok(Endpoint { url, uri, verdict }),
        }
    }
}

fn parse(what: &str, text: &str) -> Result<(Url, Uri)> {
    let malformed = || {
        let message = format!("{what} is not at a plain HTTP or HTTPS URL: {}", quote(text));
        OAuthErrorKind::Policy.because(message)
    };
    let mut url = Url::parse(text).map_err(|_| malformed())?;
    if !url.username().is_empty() || url.password().is_some() {
        let message = format!("the URL of {what} holds a user name: {}", bare(&url));
        return Err(OAuthErrorKind::Policy.because(message));
    }
    if !matches!(url.scheme(), "http" | "https") {
        return Err(malformed());
    }
    url.set_fragment(None);
    let uri = Uri::try_from(url.as_str()).map_err(|_| malformed())?;
    Ok((url, uri))
}

/// A URL that may be visited.
#[derive(Clone)]
pub(super) struct Endpoint {
    pub(super) url: Url,
    uri: Uri,
    verdict: Verdict,
}

impl Endpoint {
    /// A URL that the program itself gives. No server chose it, so it may lead to any address.
    pub(super) fn configured(what: &str, text: &str) -> Result<Self> {
        let (url, uri) = parse(what, text)?;
        if url.scheme() != "https" && Place::of(&url) != Place::Loopback {
            let message = format!("{what} must be on HTTPS or loopback, not at {}", bare(&url));
            return Err(OAuthErrorKind::Config.because(message));
        }
        Ok(Self { url, uri, verdict: Verdict::Allow })
    }

    pub(super) fn get(&self) -> Request<Bytes> {
        let mut request = Request::new(Bytes::new());
        *request.uri_mut() = self.uri.clone();
        request.headers_mut().insert(ACCEPT, HeaderValue::from_static("application/json"));
        if self.verdict == Verdict::PublicOnly {
            request.extensions_mut().insert(PublicOnly);
        }
        request
    }

    pub(super) fn post(&self, media_type: &'static str, body: String) -> Request<Bytes> {
        let mut request = self.get().map(|_| Bytes::from(body));
        *request.method_mut() = Method::POST;
        let media_type = HeaderValue::from_static(media_type);
        request.headers_mut().insert(http::header::CONTENT_TYPE, media_type);
        request
    }
}
