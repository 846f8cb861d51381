//! The auth provider: its settings, and the order of its checks.

use std::{fmt, sync::Arc, time::Duration};

use mcp_engine::{
    runtime::{BoxFuture, Runtime, System},
    server::{AuthError, AuthMetadata, AuthProvider, BearerToken, Identity},
    transport::Fetch,
};

use crate::{
    Algorithm, ConfigError, KeysError, TokenError, cache::KeyCache, claims::Expected,
    discovery::Discovery, issuer::Issuer, token::Token,
};

const DEFAULT_OUTAGE_GRACE: Duration = Duration::from_secs(60 * 60);

/// Lets in the holders of one issuer's JWT access tokens. Clones share their keys.
///
/// The caller's [`Identity`] has `sub` as its principal, the scopes of `scope` or else `scp`, the
/// expiry of `exp`, and all the claims.
///
/// A new key is taken up when a token first needs it, with 10 seconds between fetches. A retired one
/// is refused within 5 minutes.
///
/// A key is used only as its `kty`, `crv`, `alg`, `use` and `key_ops` allow, and an RSA key needs 2,048
/// to 8,192 bits. Any other key in the set is ignored.
///
/// One fetch runs at a time. It may take 10 seconds, and each document may have 512 KiB. An idle server
/// fetches nothing.
///
/// ```
/// use mcp_engine_jwt::{Algorithm, JwtVerifier};
///
/// let verifier = JwtVerifier::new("https://auth.example.com", mcp_engine_blocking::fetcher())?
///     .algorithms([Algorithm::ES256])?
///     .advertise_scopes(["notes:read"]);
/// let server = mcp_engine::Server::builder("notes", "1.0.0").auth(verifier).build()?;
/// # Ok::<(), mcp_engine::BoxError>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct JwtVerifier {
    keys: KeyCache,
    algorithms: Vec<Algorithm>,
    audience: Option<String>,
    advertised_scopes: Vec<String>,
    outage_grace: Duration,
}

impl JwtVerifier {
    /// Trusts `issuer`, and gets its keys through `fetch` when they are first needed.
    ///
    /// # Errors
    /// Unless `issuer` is an `https` URL, or an `http` one on loopback.
    pub fn new(issuer: impl Into<String>, fetch: impl Fetch) -> Result<Self, ConfigError> {
        let discovery = Discovery { issuer: Issuer::new(issuer.into())?, fetch: Box::new(fetch) };
        Ok(Self {
            keys: KeyCache::new(Arc::new(discovery), Arc::new(System::new())),
            algorithms: Algorithm::ALL.into(),
            audience: None,
            advertised_scopes: Vec::new(),
            outage_grace: DEFAULT_OUTAGE_GRACE,
        })
    }

    /// Allows only these algorithms. The default is every [`Algorithm`].
    ///
    /// # Errors
    /// If there are none.
    pub fn algorithms(
        self,
        algorithms: impl IntoIterator<Item = Algorithm>,
    ) -> Result<Self, ConfigError> {
        let algorithms = Vec::from_iter(algorithms);
        if algorithms.is_empty() {
            return Err(ConfigError::NoAlgorithm);
        }
        Ok(Self { algorithms, ..self })
    }

    /// Requires this audience in place of the server's URL, for an issuer that knows the server by
    /// another name. It must name this server alone, and no client.
    pub fn audience(self, audience: impl Into<String>) -> Self {
        Self { audience: Some(audience.into()), ..self }
    }

    /// Sets the scopes that clients are told to ask for at first. It requires none of a token.
    pub fn advertise_scopes(self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { advertised_scopes: scopes.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets for how long after they were fetched the keys still serve while the issuer is down. The
    /// default is an hour.
    pub fn outage_grace(self, outage_grace: Duration) -> Self {
        Self { outage_grace, ..self }
    }

    /// Tells the time and runs fetches on `runtime`, in place of [`System`]. It starts with no keys.
    pub fn runtime(self, runtime: impl Runtime) -> Self {
        Self { keys: KeyCache::new(self.keys.discovery, Arc::new(runtime)), ..self }
    }

    /// Fetches the keys now, to find a wrong issuer at the start or as a check of health. Within 10
    /// seconds of the last fetch, it gives that one's outcome.
    ///
    /// # Errors
    /// If the issuer gave no usable key.
    pub async fn fetch_keys(&self) -> Result<(), KeysError> {
        self.keys.fetch_keys().await
    }

    /// Who holds `token`, for the server whose URL is `resource`. It is
    /// [`verify`](AuthProvider::verify) with the reason for a refusal.
    ///
    /// # Errors
    /// If the token is not good, or the keys to check it cannot be had.
    pub async fn check(&self, token: &str, resource: &str) -> Result<Identity, TokenError> {
        let token = Token::read(token, &self.algorithms)?;
        let expected = Expected {
            issuer: self.issuer(),
            audience: self.audience.as_deref().unwrap_or(resource),
            now: self.keys.runtime.now().unix(),
        };
        // The claims come first, so that a token which no key could save causes no fetch.
        let identity = expected.check(&token.claims)?;
        self.keys.check_signature(&token, self.outage_grace).await?;
        Ok(identity.with_claims(token.claims))
    }

    fn issuer(&self) -> &str {
        self.keys.discovery.issuer.identifier()
    }
}

impl AuthProvider for JwtVerifier {
    fn metadata(&self) -> AuthMetadata {
        AuthMetadata::new([self.issuer()]).scopes(&self.advertised_scopes)
    }

    fn verify<'a>(
        &'a self,
        token: &'a BearerToken,
        resource: &'a str,
    ) -> BoxFuture<'a, Result<Identity, AuthError>> {
        Box::pin(async move { Ok(self.check(token.reveal(), resource).await?) })
    }
}

impl fmt::Debug for JwtVerifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JwtVerifier")
            .field("issuer", &self.issuer())
            .field("audience", &self.audience)
            .field("algorithms", &self.algorithms)
            .finish_non_exhaustive()
    }
}
