//! From an MCP server's URL to its authorization server's endpoints ("Authorization Server
//! Discovery").

use std::{collections::VecDeque, sync::Arc};

use bytes::Bytes;
use http::{Request, header::LOCATION};
use url::Url;

use super::{
    Input, OAuthConfig, OAuthError,
    document::{self, List, Malformed},
    error::{OAuthErrorKind, Result, quote},
    metadata::{Authority, Metadata, ResourceMetadata},
    policy::{Endpoint, Policy, bare},
    scopes::Scopes,
};

/// For each document.
const MAX_REDIRECTS: u8 = 3;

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
    config: OAuthConfig,
    policy: Policy,
    /// The issuer to pick if the server lists it among several.
    preferred: Option<String>,
    sought: Sought,
    /// The first is being fetched.
    candidates: VecDeque<Endpoint>,
    redirects: u8,
    /// Why the document, though it may exist, was not had. It rules out every fallback.
    fault: Option<OAuthError>,
    /// The first URL that the challenge named. If it leads nowhere, that rules them out too.
    named: Option<String>,
    /// The best document so far, while the next may have what it lacks.
    incomplete: Option<Metadata>,
}

impl Discovery {
    pub(super) fn new(
        config: &OAuthConfig,
        policy: Policy,
        named: &[String],
        preferred: Option<String>,
    ) -> Result<Self> {
        let server = &policy.server;
        let root = server.origin().ascii_serialization() + "/.well-known/oauth-protected-resource";
        let path = server.path().trim_end_matches('/');
        let exact = (!path.is_empty()).then(|| format!("{root}{}", server.path()));
        let resolve = |url: &String| server.join(url).map_or_else(|_| url.clone(), String::from);
        // A server behind a proxy may name a URL that is of no use, while the well-known one is sound.
        let (mut urls, mut fault) = (Vec::new(), None);
        for url in named.iter().map(resolve) {
            match policy.admit("resource metadata", &url) {
                Ok(_) => urls.push(url),
                Err(refusal) => fault = fault.or(Some(refusal)),
            }
        }
        urls.extend(exact);
        urls.extend([format!("{root}{path}"), root]);
        let mut new = Self {
            config: config.clone(),
            policy,
            preferred,
            sought: Sought::Resource,
            candidates: VecDeque::new(),
            redirects: 0,
            fault,
            named: named.first().cloned(),
            incomplete: None,
        };
        new.queue("resource metadata", urls)?;
        Ok(new)
    }

    /// Asks for the next candidate, or falls back when there is none.
    pub(super) fn advance(&mut self) -> Result<Progress> {
        if let Some(candidate) = self.candidates.front() {
            return Ok(Progress::Fetch(candidate.get()));
        }
        // It may still do for a refresh. A sign-in will say what it lacks.
        if let Some(metadata) = self.incomplete.take() {
            return Ok(self.found(metadata));
        }
        if let Some(fault) = self.fault.take() {
            return Err(fault);
        }
        let origin = self.origin();
        match &self.sought {
            Sought::Resource => match &self.named {
                Some(url) => Err(OAuthErrorKind::Discovery.because(format!(
                    "there is no resource metadata at {}; the MCP server must publish it there",
                    quote(url),
                ))),
                None => self.seek(&origin, Sought::Origin),
            },
            Sought::Issuer(issuer, _) => Err(OAuthErrorKind::Discovery.because(format!(
                "the authorization server {} publishes no metadata at a well-known URL; the MCP \
                 server must list it by its exact issuer",
                quote(issuer),
            ))),
            // 2025-03-26, "Fallbacks for Servers without Metadata Discovery". It requires PKCE.
            Sought::Origin => Ok(self.found(Metadata {
                authorization_endpoint: Some(format!("{origin}/authorize")),
                token_endpoint: format!("{origin}/token"),
                registration_endpoint: Some(format!("{origin}/register")),
                code_challenge_methods_supported: List(vec!["S256".into()]),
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
            match self.policy.admit("a redirect's target", next.as_str()) {
                Ok(target) => self.candidates.push_front(target),
                Err(fault) => return self.skip(fault),
            }
            self.redirects = redirects + 1;
            return self.advance();
        }
        if !response.status().is_success() {
            return self.advance();
        }
        let body = response.body();
        let progress = match self.sought {
            Sought::Resource => document::read(body).map(|read| self.resource_metadata(read)),
            _ => document::read(body).map(|read| self.issuer_metadata(read)),
        };
        progress.unwrap_or_else(|malformed| match malformed {
            // Many sites answer any path with their home page.
            Malformed::NotAnObject => self.advance(),
            _ => self.skip(OAuthErrorKind::Discovery.because(format!(
                "the metadata at {} is malformed, and its server must mend it: {malformed}",
                bare(&asked.url),
            ))),
        })
    }

    fn origin(&self) -> String {
        self.policy.server.origin().ascii_serialization()
    }

    /// The first fault is kept, since it is that of the document that ranks highest.
    fn skip(&mut self, fault: OAuthError) -> Result<Progress> {
        self.fault.get_or_insert(fault);
        self.advance()
    }

    fn resource_metadata(&mut self, metadata: ResourceMetadata) -> Result<Progress> {
        if !identifies(&metadata.resource, &self.policy.server) {
            return self.skip(OAuthErrorKind::Discovery.because(format!(
                "the resource metadata is about {}, not about {}; connect to the former, or have \
                 the server name the URL at which it is reached",
                quote(&metadata.resource),
                self.policy.server,
            )));
        }
        let listed = &metadata.authorization_servers.0;
        let is_preferred = |listed: &&String| {
            let preferred = self.preferred.as_ref();
            preferred.is_some_and(|issuer| self.config.opt_ins.may_be_named(listed, issuer))
        };
        let Some(issuer) = listed.iter().find(is_preferred).or(listed.first()).cloned() else {
            return self.skip(OAuthErrorKind::Discovery.because(
                "the resource metadata names no authorization server; the MCP server must list one \
                 in `authorization_servers`",
            ));
        };
        self.seek(&issuer, Sought::Issuer(issuer.clone(), metadata))
    }

    fn issuer_metadata(&mut self, mut metadata: Metadata) -> Result<Progress> {
        let listed = match &self.sought {
            Sought::Issuer(issuer, _) => issuer.clone(),
            _ => self.origin(),
        };
        if !self.config.opt_ins.may_be_named(&listed, &metadata.issuer) {
            return self.skip(OAuthErrorKind::Discovery.because(format!(
                "the metadata of {} names another issuer, {}; if you know them to be one, say so \
                 with `OAuthConfig::accept_issuer`",
                quote(&listed),
                quote(&metadata.issuer),
            )));
        }
        if let Some(other) = self.incomplete.as_ref().filter(|it| it.issuer == metadata.issuer) {
            metadata.fill_from(other);
        }
        let gaps = metadata.gaps(&self.config);
        if gaps == 0 {
            return Ok(self.found(metadata));
        }
        if self.incomplete.as_ref().is_none_or(|best| gaps < best.gaps(&self.config)) {
            self.incomplete = Some(metadata);
        }
        self.advance()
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

    fn found(&self, metadata: Metadata) -> Progress {
        let (resource, about) = match &self.sought {
            Sought::Issuer(_, about) => (about.resource.clone(), Some(about)),
            _ if self.policy.server.path() == "/" => (self.origin(), None),
            _ => (self.policy.server.to_string(), None),
        };
        let scopes = about.into_iter().flat_map(|about| &about.scopes_supported.0);
        let algorithms = about.map(|about| about.dpop_signing_alg_values_supported.clone());
        Progress::Found(Arc::new(Authority {
            policy: self.policy.clone(),
            resource,
            resource_scopes: Scopes::default().with(scopes),
            dpop_algorithms: algorithms.unwrap_or_default(),
            requires_dpop: about.is_some_and(|about| about.dpop_bound_access_tokens_required.0),
            metadata,
        }))
    }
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
