//! From an MCP server's URL to its authorization server's endpoints ("Authorization Server
//! Discovery").

use std::{collections::VecDeque, sync::Arc};

use bytes::Bytes;
use http::{Request, header::LOCATION};
use serde::{Deserialize, de::DeserializeOwned};
use url::Url;

use super::{
    Input, OAuthError,
    error::{OAuthErrorKind, Result, quote},
    policy::{Endpoint, Policy, bare},
    scopes::Scopes,
};

/// For each document.
const MAX_REDIRECTS: u8 = 3;

/// RFC 9728, 2.
#[derive(Deserialize)]
struct ResourceMetadata {
    resource: String,
    authorization_servers: Option<Vec<String>>,
    scopes_supported: Option<Vec<String>>,
}

/// RFC 8414, 2.
#[derive(Default, Deserialize)]
pub(super) struct Metadata {
    pub(super) issuer: String,
    pub(super) authorization_endpoint: Option<String>,
    pub(super) token_endpoint: String,
    pub(super) registration_endpoint: Option<String>,
    pub(super) scopes_supported: Option<Vec<String>>,
    pub(super) grant_types_supported: Option<Vec<String>>,
    pub(super) code_challenge_methods_supported: Option<Vec<String>>,
    pub(super) token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub(super) client_id_metadata_document_supported: Option<bool>,
    pub(super) authorization_response_iss_parameter_supported: Option<bool>,
}

pub(super) fn lists(list: &Option<Vec<String>>, item: &str) -> bool {
    list.iter().flatten().any(|listed| listed == item)
}

/// All that discovery finds.
pub(super) struct Authority {
    pub(super) policy: Policy,
    /// As the server spells it.
    pub(super) resource: String,
    pub(super) resource_scopes: Scopes,
    pub(super) metadata: Metadata,
}

pub(super) enum Progress {
    Fetch(Request<Bytes>),
    Found(Arc<Authority>),
}

enum Sought {
    Resource,
    Issuer(String, ResourceMetadata),
    /// Under 2025-03-26 there is no resource metadata, and the server's origin is the issuer.
    Origin,
}

pub(super) struct Discovery {
    policy: Policy,
    /// The issuer to pick if the server lists it among several.
    preferred: Option<String>,
    sought: Sought,
    /// The first is being fetched.
    candidates: VecDeque<Endpoint>,
    redirects: u8,
    /// Why the document, though it may exist, was not had. It rules out every fallback.
    fault: Option<OAuthError>,
}

impl Discovery {
    pub(super) fn new(
        policy: Policy,
        named: Option<&str>,
        preferred: Option<String>,
    ) -> Result<Self> {
        let server = &policy.server;
        let root = server.origin().ascii_serialization() + "/.well-known/oauth-protected-resource";
        let path = server.path().trim_end_matches('/');
        let exact = (!path.is_empty()).then(|| format!("{root}{}", server.path()));
        let urls = [named.map(str::to_owned), exact, Some(format!("{root}{path}")), Some(root)];
        let fault = named.map(|url| {
            let message = format!("there is no resource metadata at {}", quote(url));
            OAuthErrorKind::Discovery.because(message)
        });
        let (sought, candidates) = (Sought::Resource, VecDeque::new());
        let mut new = Self { policy, preferred, sought, candidates, redirects: 0, fault };
        new.queue("resource metadata", urls.into_iter().flatten())?;
        Ok(new)
    }

    /// Asks for the next candidate, or falls back when there is none.
    pub(super) fn advance(&mut self) -> Result<Progress> {
        if let Some(candidate) = self.candidates.front() {
            return Ok(Progress::Fetch(candidate.get()));
        }
        if let Some(fault) = self.fault.take() {
            return Err(fault);
        }
        let origin = self.origin();
        match &self.sought {
            Sought::Resource => self.seek(&origin, Sought::Origin),
            Sought::Issuer(issuer, _) => Err(OAuthErrorKind::Discovery.because(format!(
                "the authorization server {} publishes no metadata at a well-known URL",
                quote(issuer),
            ))),
            // 2025-03-26, "Fallbacks for Servers without Metadata Discovery". It requires PKCE.
            Sought::Origin => Ok(self.found(Metadata {
                authorization_endpoint: Some(format!("{origin}/authorize")),
                token_endpoint: format!("{origin}/token"),
                registration_endpoint: Some(format!("{origin}/register")),
                code_challenge_methods_supported: Some(vec!["S256".into()]),
                issuer: origin,
                ..Metadata::default()
            })),
        }
    }

    pub(super) fn receive(&mut self, input: Input) -> Result<Progress> {
        let Some(asked) = self.candidates.pop_front() else { return Err(input.unexpected()) };
        let redirects = std::mem::take(&mut self.redirects);
        let response = match input.response(&bare(&asked.url)) {
            Ok(response) => response,
            Err(fault) if fault.kind() == OAuthErrorKind::Unavailable => return self.skip(fault),
            Err(misuse) => return Err(misuse),
        };
        if response.status().is_redirection() {
            let location = response.headers().get(LOCATION).and_then(|value| value.to_str().ok());
            let Some(next) = location.and_then(|location| asked.url.join(location).ok()) else {
                return self.advance();
            };
            if redirects == MAX_REDIRECTS {
                let message = format!("too many redirects, the last from {}", bare(&asked.url));
                return self.skip(OAuthErrorKind::Discovery.because(message));
            }
            self.candidates.push_front(self.policy.admit("a redirect's target", next.as_str())?);
            self.redirects = redirects + 1;
            return self.advance();
        }
        // Many sites answer any path with their home page.
        if !response.status().is_success() || !response.body().trim_ascii().starts_with(b"{") {
            return self.advance();
        }
        match self.sought {
            Sought::Resource => match read(&asked, response.body()) {
                Ok(metadata) => self.resource_metadata(metadata),
                Err(fault) => self.skip(fault),
            },
            _ => match read(&asked, response.body()).and_then(|read| self.check_issuer(read)) {
                Ok(metadata) => Ok(self.found(metadata)),
                Err(fault) => self.skip(fault),
            },
        }
    }

    fn origin(&self) -> String {
        self.policy.server.origin().ascii_serialization()
    }

    fn skip(&mut self, fault: OAuthError) -> Result<Progress> {
        self.fault = Some(fault);
        self.advance()
    }

    fn resource_metadata(&mut self, metadata: ResourceMetadata) -> Result<Progress> {
        if !identifies(&metadata.resource, &self.policy.server) {
            return Err(OAuthErrorKind::Discovery.because(format!(
                "the resource metadata is about {}, not about {}",
                quote(&metadata.resource),
                self.policy.server,
            )));
        }
        let listed = metadata.authorization_servers.as_deref().unwrap_or_default();
        let preferred = self.preferred.as_ref().filter(|issuer| listed.contains(issuer));
        let Some(issuer) = preferred.or(listed.first()).cloned() else {
            let message = "the resource metadata names no authorization server";
            return Err(OAuthErrorKind::Discovery.because(message));
        };
        self.seek(&issuer, Sought::Issuer(issuer.clone(), metadata))
    }

    /// "Authorization Server Metadata Discovery" gives the order.
    fn seek(&mut self, issuer: &str, sought: Sought) -> Result<Progress> {
        let url = self.policy.admit("the authorization server", issuer)?.url;
        let (origin, path) = (url.origin().ascii_serialization(), url.path().trim_end_matches('/'));
        (self.sought, self.fault) = (sought, None);
        let urls = [
            format!("{origin}/.well-known/oauth-authorization-server{path}"),
            format!("{origin}/.well-known/openid-configuration{path}"),
            format!("{origin}{path}/.well-known/openid-configuration"),
        ];
        self.queue("authorization server metadata", urls)?;
        self.advance()
    }

    fn queue(&mut self, what: &str, urls: impl IntoIterator<Item = String>) -> Result<()> {
        self.candidates.clear();
        for url in urls {
            let candidate = self.policy.admit(what, &url)?;
            if self.candidates.iter().all(|queued| queued.url != candidate.url) {
                self.candidates.push_back(candidate);
            }
        }
        Ok(())
    }

    /// RFC 8414, 3.3. An origin has no given spelling, so it may come with a slash or without.
    fn check_issuer(&self, metadata: Metadata) -> Result<Metadata> {
        let origin = self.origin();
        let (expected, claimed) = match &self.sought {
            Sought::Issuer(issuer, _) => (issuer, metadata.issuer.as_str()),
            _ => (&origin, metadata.issuer.strip_suffix('/').unwrap_or(&metadata.issuer)),
        };
        if claimed != expected {
            let (expected, claimed) = (quote(expected), quote(&metadata.issuer));
            let message = format!("the metadata of {expected} names another issuer, {claimed}");
            return Err(OAuthErrorKind::Discovery.because(message));
        }
        Ok(metadata)
    }

    fn found(&self, metadata: Metadata) -> Progress {
        let (resource, scopes) = match &self.sought {
            Sought::Issuer(_, about) => (about.resource.clone(), about.scopes_supported.as_ref()),
            _ if self.policy.server.path() == "/" => (self.origin(), None),
            _ => (self.policy.server.to_string(), None),
        };
        Progress::Found(Arc::new(Authority {
            policy: self.policy.clone(),
            resource,
            resource_scopes: Scopes::default().with(scopes.into_iter().flatten()),
            metadata,
        }))
    }
}

fn read<T: DeserializeOwned>(from: &Endpoint, body: &[u8]) -> Result<T> {
    serde_json::from_slice(body).map_err(|error| {
        let (url, error) = (bare(&from.url), quote(&error.to_string()));
        OAuthErrorKind::Discovery.because(format!("the metadata at {url} is malformed: {error}"))
    })
}

/// Whether `resource` is the server or a path above it. If not, the server is after a token meant
/// for another (RFC 9728, 7.3).
fn identifies(resource: &str, server: &Url) -> bool {
    Url::parse(resource).is_ok_and(|resource| {
        let below = server.path().strip_prefix(resource.path().trim_end_matches('/'));
        resource.origin() == server.origin()
            && resource.fragment().is_none()
            && below.is_some_and(|below| below.is_empty() || below.starts_with('/'))
    })
}
