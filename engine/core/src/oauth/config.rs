//! Who the client is, and how it gets tokens.

use std::{fmt, sync::Arc};

use http::Uri;
use serde_json::{Map, Value};
use url::Url;

use super::{
    Secret, Signer, Verdict,
    error::{OAuthErrorKind, Result, quote},
    policy::{Place, Rule},
    scopes::Scopes,
};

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
}

#[derive(Clone, Debug)]
pub(super) enum Grant {
    AuthorizationCode { redirect_uri: String },
    ClientCredentials,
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

    fn new(grant: Grant) -> Self {
        Self {
            grant,
            credentials: None,
            metadata_document: None,
            metadata: Map::new(),
            scopes: Scopes::default(),
            rule: Arc::new(Verdict::standard),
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
        Ok(())
    }
}

impl fmt::Debug for OAuthConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuthConfig")
            .field("grant", &self.grant)
            .field("credentials", &self.credentials)
            .field("metadata_document", &self.metadata_document)
            .field("scopes", &self.scopes)
            .finish_non_exhaustive()
    }
}

/// A client id that an authorization server gave out beforehand, and the proof of it.
#[derive(Clone)]
#[must_use]
pub struct Credentials {
    pub(super) id: String,
    pub(super) proof: Proof,
    pub(super) issuer: Option<String>,
}

#[derive(Clone)]
pub(super) enum Proof {
    None,
    Secret(Secret),
    Signature(Arc<dyn Signer>),
}

impl Credentials {
    /// A public client, which has no secret.
    pub fn public(client_id: impl Into<String>) -> Self {
        Self { id: client_id.into(), proof: Proof::None, issuer: None }
    }

    /// A client with a secret: `client_secret_basic` or `client_secret_post`, as the server likes.
    pub fn secret(client_id: impl Into<String>, secret: impl Into<String>) -> Self {
        Self { proof: Proof::Secret(Secret::new(secret)), ..Self::public(client_id) }
    }

    /// A client that signs a JWT: `private_key_jwt`. See [`PrivateKey`](super::PrivateKey).
    pub fn signed(client_id: impl Into<String>, signer: impl Signer) -> Self {
        Self { proof: Proof::Signature(Arc::new(signer)), ..Self::public(client_id) }
    }

    /// The authorization server that gave them out, byte for byte; no other is shown them.
    ///
    /// Set this if you know it. Otherwise they are bound, in the store, to the first that the MCP
    /// server names.
    pub fn issuer(mut self, issuer: impl Into<String>) -> Self {
        self.issuer = Some(issuer.into());
        self
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials")
            .field("client_id", &self.id)
            .field("issuer", &self.issuer)
            .finish_non_exhaustive()
    }
}
