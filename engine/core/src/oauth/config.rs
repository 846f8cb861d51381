//! Who the client is, and how it gets tokens.

use std::{fmt, sync::Arc};

use http::Uri;
use serde_json::{Map, Value};
use url::Url;

use super::{
    Audience, Credentials, DpopKey, IdentityProvider, Verdict,
    assertion::Source,
    credentials::Proof,
    error::{OAuthErrorKind, Result, quote},
    opt_ins::OptIns,
    policy::{Place, Rule},
    scopes::Scopes,
};
use crate::BoxError;

/// How a client gets its tokens.
///
/// It identifies itself by the first of these that it can: its [credentials](Self::credentials),
/// its [metadata document](Self::metadata_document), or dynamic registration.
#[derive(Clone)]
#[must_use]
pub struct OAuthConfig {
    pub(super) grant: Grant,
    pub(super) credentials: Option<Credentials>,
    pub(super) metadata_document: Option<String>,
    pub(super) metadata: Map<String, Value>,
    pub(super) scopes: Scopes,
    pub(super) rule: Rule,
    pub(super) issuer: Option<String>,
    pub(super) requires_dpop: bool,
    pub(super) dpop_key: Option<DpopKey>,
    pub(super) opt_ins: OptIns,
}

#[derive(Clone)]
pub(super) enum Grant {
    AuthorizationCode { redirect_uri: String },
    ClientCredentials,
    Enterprise(IdentityProvider),
    Workload(Source),
}

impl Grant {
    pub(super) fn needs_user(&self) -> bool {
        matches!(self, Self::AuthorizationCode { .. })
    }

    /// Empty if there is no browser to redirect.
    pub(super) fn redirect_uri(&self) -> &str {
        match self {
            Self::AuthorizationCode { redirect_uri } => redirect_uri,
            _ => "",
        }
    }

    pub(super) fn identity_provider(&self) -> Option<&IdentityProvider> {
        match self {
            Self::Enterprise(provider) => Some(provider),
            _ => None,
        }
    }

    /// Stored with the tokens, so that one client's grants never stand in for each other.
    pub(super) fn assertion_kind(&self) -> Option<&'static str> {
        match self {
            Self::AuthorizationCode { .. } | Self::ClientCredentials => None,
            Self::Enterprise(_) => Some("enterprise"),
            Self::Workload(_) => Some("workload"),
        }
    }
}

impl fmt::Debug for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AuthorizationCode { redirect_uri } => {
                write!(f, "AuthorizationCode({redirect_uri:?})")
            }
            Self::ClientCredentials => f.write_str("ClientCredentials"),
            Self::Enterprise(provider) => write!(f, "Enterprise({provider:?})"),
            Self::Workload(_) => f.write_str("Workload"),
        }
    }
}

impl OAuthConfig {
    /// Acts for a user, who signs in with a browser and is shown `client_name`. The browser comes
    /// back to `redirect_uri`, which may be plain HTTP only on loopback.
    pub fn authorization_code(
        client_name: impl Into<String>,
        redirect_uri: impl Into<String>,
    ) -> Self {
        Self::new(Grant::AuthorizationCode { redirect_uri: redirect_uri.into() })
            .metadata("client_name", client_name.into())
    }

    /// Acts for itself, with no user: the extension
    /// `io.modelcontextprotocol/oauth-client-credentials`.
    pub fn client_credentials(credentials: Credentials) -> Self {
        Self::new(Grant::ClientCredentials).credentials(credentials)
    }

    /// Acts for a user whom the enterprise's identity `provider` vouches for, with no browser: the
    /// extension `io.modelcontextprotocol/enterprise-managed-authorization`. `credentials` are the
    /// client's at the MCP server's authorization server.
    ///
    /// ```
    /// use mcp_engine_core::oauth::{Credentials, IdentityProvider, OAuthConfig};
    ///
    /// # let id_token = || Ok(String::new());
    /// let at_provider = Credentials::secret("agent", "s3cret");
    /// let provider = IdentityProvider::new("https://sso.example/token", at_provider, id_token);
    /// let config = OAuthConfig::enterprise(Credentials::secret("notes-agent", "0ther"), provider);
    /// ```
    pub fn enterprise(credentials: Credentials, provider: IdentityProvider) -> Self {
        Self::new(Grant::Enterprise(provider)).credentials(credentials)
    }

    /// Acts as a workload, by the JWT that its platform gives it: workload identity federation.
    /// `jwt` is called for each new access token, and may block. It needs no client id, but sends
    /// that of any [`credentials`](Self::credentials).
    ///
    /// ```
    /// use mcp_engine_core::oauth::OAuthConfig;
    ///
    /// let config = OAuthConfig::workload(|_| Ok(std::fs::read_to_string("/var/run/tokens/mcp")?))
    ///     .issuer("https://login.example.com");
    /// ```
    pub fn workload(
        jwt: impl Fn(&Audience) -> std::result::Result<String, BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self::new(Grant::Workload(Arc::new(jwt)))
    }

    fn new(grant: Grant) -> Self {
        Self {
            grant,
            credentials: None,
            metadata_document: None,
            metadata: Map::new(),
            scopes: Scopes::default(),
            rule: Arc::new(Verdict::standard),
            issuer: None,
            requires_dpop: false,
            dpop_key: None,
            opt_ins: OptIns::default(),
        }
    }

    /// Uses a registration that was made beforehand.
    pub fn credentials(mut self, credentials: Credentials) -> Self {
        self.credentials = Some(credentials);
        self
    }

    /// The HTTPS URL where you publish this client's metadata. It is the client's id at every
    /// authorization server that takes such documents.
    pub fn metadata_document(mut self, url: impl Into<String>) -> Self {
        self.metadata_document = Some(url.into());
        self
    }

    /// Adds or replaces a field of dynamic registration, such as `logo_uri` (RFC 7591, 2).
    pub fn metadata(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.metadata.insert(name.into(), value.into());
        self
    }

    /// Asks for these scopes instead of all that the server lists. Those that it names in a
    /// challenge are still added.
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.scopes = self.scopes.with(scopes.into_iter().map(Into::<String>::into));
        self
    }

    /// Uses no authorization server but this one. Without it, a workload's JWT is bound to the
    /// first that the MCP server names, as [credentials](Credentials::issuer) are.
    pub fn issuer(mut self, issuer: impl Into<String>) -> Self {
        self.issuer = Some(issuer.into());
        self
    }

    /// Takes only tokens that are bound to a key (DPoP). By default they are asked for where the
    /// MCP server requires them, or where it and its authorization server both offer them.
    pub fn require_dpop(mut self) -> Self {
        self.requires_dpop = true;
        self
    }

    /// Binds tokens to this key, in place of one that is generated and kept in the store.
    pub fn dpop_key(mut self, key: DpopKey) -> Self {
        self.dpop_key = Some(key);
        self
    }

    /// Replaces [`Verdict::standard`]. It is given the MCP server's URL, then the URL to judge.
    ///
    /// ```
    /// use mcp_engine_core::oauth::{OAuthConfig, Verdict};
    ///
    /// let config = OAuthConfig::authorization_code("My agent", "http://127.0.0.1:8123/callback")
    ///     .policy(|server, url| match (url.scheme_str(), url.host()) {
    ///         (Some("https"), Some("login.corp.example")) => Verdict::Allow,
    ///         _ => Verdict::standard(server, url),
    ///     });
    /// ```
    pub fn policy(mut self, rule: impl Fn(&Uri, &Uri) -> Verdict + Send + Sync + 'static) -> Self {
        self.rule = Arc::new(rule);
        self
    }

    pub(super) fn may_register(&self) -> bool {
        self.grant.needs_user() && self.credentials.is_none()
    }

    pub(super) fn check(&self) -> Result<()> {
        let wrong = |text: &str, wanted: &str| {
            Err(OAuthErrorKind::Config.because(format!("{} must be {wanted}", quote(text))))
        };
        let holds = |text: &str, test: fn(&Url) -> bool| {
            Url::parse(text).is_ok_and(|url| url.fragment().is_none() && test(&url))
        };
        if let Grant::AuthorizationCode { redirect_uri } = &self.grant
            && !holds(redirect_uri, |url| {
                url.scheme() != "http" || Place::of(url) == Place::Loopback
            })
        {
            return wrong(redirect_uri, "a redirect URI with no fragment, on HTTPS or loopback");
        }
        if let Some(document) = &self.metadata_document
            && !holds(document, |url| url.scheme() == "https" && url.path() != "/")
        {
            return wrong(document, "an HTTPS URL with a path, to name a metadata document");
        }
        if let (Grant::ClientCredentials, Some(credentials)) = (&self.grant, &self.credentials)
            && matches!(credentials.proof, Proof::None)
        {
            return wrong(&credentials.id, "given a secret or a key, to act with no user");
        }
        if let Some(provider) = self.grant.identity_provider() {
            provider.endpoint()?;
        }
        self.opt_ins.check()
    }
}

impl fmt::Debug for OAuthConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuthConfig")
            .field("grant", &self.grant)
            .field("credentials", &self.credentials)
            .field("metadata_document", &self.metadata_document)
            .field("scopes", &self.scopes)
            .field("issuer", &self.issuer)
            .finish_non_exhaustive()
    }
}
