//! Turns a bearer token into a verified identity, through the author's provider.

use std::{
    fmt,
    sync::{Arc, Weak},
};

use super::{AuthError, AuthMetadata, BuildError, Identity, Server, Shared, error::catch_async};
use crate::runtime::{BoxFuture, Cancellation, Deferred};

/// Verifies tokens, and says where to get them.
///
/// ```
/// use mcp_engine::{runtime::BoxFuture, server::*};
///
/// struct OneToken;
///
/// impl AuthProvider for OneToken {
///     fn metadata(&self) -> AuthMetadata {
///         AuthMetadata::new(["https://auth.example.com"])
///     }
///
///     fn verify<'a>(&'a self, token: &'a BearerToken, _: &'a str) -> BoxFuture<'a, Result<Identity, AuthError>> {
///         let known = token.reveal() == "for-tests-only";
///         Box::pin(async move { known.then(|| Identity::new("tester")).ok_or(AuthError::InvalidToken) })
///     }
/// }
/// ```
pub trait AuthProvider: Send + Sync + 'static {
    /// Its authorization servers and scopes. Read once, when the server is built.
    fn metadata(&self) -> AuthMetadata;

    /// Who holds `token`. It must refuse a token that was issued for another `resource`, or any
    /// server that a user signs in to could act as that user here. Give the identity the token's
    /// [expiry](Identity::with_expiry), or its streams end after an hour.
    fn verify<'a>(
        &'a self,
        token: &'a BearerToken,
        resource: &'a str,
    ) -> BoxFuture<'a, Result<Identity, AuthError>>;
}

/// A bearer token. It has no `Display`, and its `Debug` hides it.
pub struct BearerToken(String);

impl BearerToken {
    pub(super) fn new(token: &str) -> Self {
        Self(token.to_owned())
    }

    /// The token itself. Keep it out of logs and errors.
    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for BearerToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("BearerToken(..)")
    }
}

/// Leave to have one message [handled](Server::handle), by the server that issued it. It cannot
/// be cloned, and dropping it gives it up.
#[derive(Debug)]
pub struct AuthScope {
    issuer: Weak<Shared>,
    identity: Identity,
}

impl AuthScope {
    /// Whom it was issued to.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    pub(super) fn redeem(self, server: &Server) -> Option<Identity> {
        (self.issuer.as_ptr() == Arc::as_ptr(&server.shared)).then_some(self.identity)
    }
}

pub(super) struct Auth {
    provider: Arc<dyn AuthProvider>,
    metadata: AuthMetadata,
}

impl Auth {
    pub(super) fn new(provider: Arc<dyn AuthProvider>) -> Result<Self, BuildError> {
        let metadata = provider.metadata();
        metadata.check()?;
        Ok(Self { provider, metadata })
    }
}

impl Server {
    /// What the auth provider says of itself, if there is one.
    pub fn auth_metadata(&self) -> Option<&AuthMetadata> {
        self.shared.auth.as_ref().map(|auth| &auth.metadata)
    }

    /// Has the auth provider verify `token` for `resource`, the URL that this server is known by.
    ///
    /// It stops when `cancellation` is given, the server closes or the result is dropped. A server
    /// without a provider cannot check tokens, and a provider's panic counts as its being down.
    pub fn authorize(
        &self,
        token: &str,
        resource: &str,
        cancellation: &Cancellation,
    ) -> Deferred<Result<AuthScope, AuthError>> {
        let (server, cancellation) = (self.clone(), cancellation.clone());
        let (token, resource) = (BearerToken::new(token), resource.to_owned());
        Deferred::new(async move {
            let verified = cancellation.guard(server.verify(token, &resource)).await;
            let identity = verified.map_err(|_| AuthError::Cancelled)??;
            Ok(AuthScope { issuer: Arc::downgrade(&server.shared), identity })
        })
    }

    pub(super) async fn verify(
        &self,
        token: BearerToken,
        resource: &str,
    ) -> Result<Identity, AuthError> {
        let no_provider = || AuthError::Unavailable("the server has no auth provider".into());
        let auth = self.shared.auth.as_ref().ok_or_else(no_provider)?;
        if token.0.is_empty() || !token.0.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(AuthError::Malformed);
        }
        let verified = catch_async(async { auth.provider.verify(&token, resource).await });
        let verified = match self.shared.closed.guard(verified).await {
            Ok(Ok(identity)) => identity,
            Ok(Err(panic)) => Err(AuthError::Unavailable(panic.to_string().into())),
            Err(_) => Err(AuthError::Cancelled),
        };
        if let Err(error @ AuthError::Unavailable(cause)) = &verified {
            let fault = format!("{error}: {cause}").replace(&token.0, "(the token)");
            self.diagnose(&super::Diagnostic::Transport(fault));
        }
        verified
    }
}
