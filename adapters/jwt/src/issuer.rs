//! An issuer's identifier, and the URLs that may be fetched for it.

use url::{Host, Url};

use crate::ConfigError;

#[derive(Debug)]
pub(crate) struct Issuer {
    /// As the author wrote it, since parsing changes a URL's spelling.
    identifier: String,
    url: Url,
}

impl Issuer {
    /// RFC 8414, section 2.
    pub(crate) fn new(identifier: String) -> Result<Self, ConfigError> {
        // The parser would drop blank space, which no token's `iss` has.
        let has_space = identifier.contains(char::is_whitespace);
        match Url::parse(&identifier) {
            Ok(url) if is_safe(&url) && url.query().is_none() && !has_space => {
                Ok(Self { identifier, url })
            }
            _ => Err(ConfigError::Issuer(identifier)),
        }
    }

    pub(crate) fn identifier(&self) -> &str {
        &self.identifier
    }

    /// In the order of the specification's "Authorization Server Metadata Discovery".
    pub(crate) fn metadata_urls(&self) -> Vec<String> {
        let origin = self.url.origin().ascii_serialization();
        let path = self.url.path().trim_end_matches('/');
        let mut urls = vec![
            format!("{origin}/.well-known/oauth-authorization-server{path}"),
            format!("{origin}/.well-known/openid-configuration{path}"),
            format!("{origin}{path}/.well-known/openid-configuration"),
        ];
        urls.dedup();
        urls
    }

    /// The URL of its key set, if that may be fetched. Only an issuer on loopback may point there.
    pub(crate) fn admit(&self, jwks_uri: &str) -> Option<Url> {
        let url = Url::parse(jwks_uri).ok()?;
        (is_safe(&url) && (is_loopback(&self.url) || !is_loopback(&url))).then_some(url)
    }
}

/// Compares byte for byte, except that a URL with no path is the same with its slash or without.
pub(crate) fn is_same_identifier(expected: &str, claimed: &str) -> bool {
    let (shorter, longer) =
        if expected.len() < claimed.len() { (expected, claimed) } else { (claimed, expected) };
    shorter == longer
        || longer.strip_suffix('/') == Some(shorter)
            && Url::parse(longer).is_ok_and(|url| url.path() == "/")
}

fn is_safe(url: &Url) -> bool {
    let is_private = url.scheme() == "https" || url.scheme() == "http" && is_loopback(url);
    is_private && url.username().is_empty() && url.password().is_none() && url.fragment().is_none()
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}
