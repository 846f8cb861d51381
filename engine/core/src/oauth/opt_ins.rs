//! What the specification forbids by default, and some providers need.

use url::Url;

use super::{
    OAuthConfig,
    error::{OAuthErrorKind, Result, quote},
};

/// The parameters that the flow sets itself. Its security rests on them.
const RESERVED: [&str; 17] = [
    "assertion",
    "client_assertion",
    "client_assertion_type",
    "client_id",
    "client_secret",
    "code",
    "code_challenge",
    "code_challenge_method",
    "code_verifier",
    "dpop_jkt",
    "grant_type",
    "redirect_uri",
    "refresh_token",
    "resource",
    "response_type",
    "scope",
    "state",
];

#[derive(Clone, Debug, Default)]
pub(super) struct OptIns {
    pub(super) assumes_pkce: bool,
    pub(super) omits_resource: bool,
    /// Each issuer as the MCP server lists it, and as its metadata names it.
    accepted_issuers: Vec<(String, String)>,
    pub(super) authorization_parameters: Vec<(String, String)>,
    pub(super) token_parameters: Vec<(String, String)>,
}

/// Opt-ins, for providers that depart from the specification.
impl OAuthConfig {
    /// Signs in even if the metadata lists no PKCE method. S256 is still sent, but a provider that
    /// ignores it leaves the code open to theft, so set this only for one known to check it.
    pub fn assume_pkce(mut self) -> Self {
        self.opt_ins.assumes_pkce = true;
        self
    }

    /// Sends the authorization server no `resource`. Then only the scopes, or a parameter such as
    /// `audience`, tie the token to this MCP server.
    pub fn omit_resource(mut self) -> Self {
        self.opt_ins.omits_resource = true;
        self
    }

    /// Accepts metadata that names the issuer `named`, from the authorization server that the MCP
    /// server lists as `listed`. Both are given, so that no other server can claim that name.
    pub fn accept_issuer(mut self, listed: impl Into<String>, named: impl Into<String>) -> Self {
        self.opt_ins.accepted_issuers.push((listed.into(), named.into()));
        self
    }

    /// Adds a parameter to the sign-in page's URL, such as `access_type` or `audience`. One that
    /// the flow sets itself, such as `state`, fails the flow.
    pub fn authorization_parameter(
        mut self,
        name: impl Into<String>,
        value: impl Into<String>,
    ) -> Self {
        self.opt_ins.authorization_parameters.push((name.into(), value.into()));
        self
    }

    /// As [`authorization_parameter`](Self::authorization_parameter), but for each request to the
    /// token endpoint.
    pub fn token_parameter(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.opt_ins.token_parameters.push((name.into(), value.into()));
        self
    }
}

impl OptIns {
    /// Whether the authorization server that is `listed` may call itself `named` (RFC 8414, 3.3).
    pub(super) fn may_be_named(&self, listed: &str, named: &str) -> bool {
        let is_accepted =
            |pair: &(String, String)| is_same(&pair.0, listed) && is_same(&pair.1, named);
        is_same(listed, named) || self.accepted_issuers.iter().any(is_accepted)
    }

    pub(super) fn check(&self) -> Result<()> {
        // With the flow's own `resource` left out, a provider's spelling of it can take its place.
        let is_reserved =
            |name: &str| RESERVED.contains(&name) && !(name == "resource" && self.omits_resource);
        let mut parameters = self.authorization_parameters.iter().chain(&self.token_parameters);
        match parameters.find(|(name, _)| is_reserved(name)) {
            Some((name, _)) => Err(OAuthErrorKind::Config.because(format!(
                "the extra parameter {} must be left out, since the flow sets it",
                quote(name),
            ))),
            None => Ok(()),
        }
    }
}

/// Byte for byte, except that an issuer with no path may come with its slash or without. That
/// departs from RFC 8414 on purpose: Google's MCP servers list a slash that its metadata lacks.
fn is_same(one: &str, other: &str) -> bool {
    let adds_root = |long: &str, short: &str| {
        long.strip_suffix('/') == Some(short)
            && Url::parse(long).is_ok_and(|url| {
                url.path() == "/" && url.query().is_none() && url.fragment().is_none()
            })
    };
    one == other || adds_root(one, other) || adds_root(other, one)
}
