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

    /// Who has sent an HTTP request. The default is to [`verify`](Self::verify) its bearer token. Write this
    /// to look at other headers, the peer, or what a layer has added.
    #[cfg(feature = "http")]
    fn identify<'a>(
        &'a self,
        credentials: &'a Credentials<'a>,
    ) -> BoxFuture<'a, Result<Identity, AuthError>> {
        Box::pin(
            async move { self.verify(&credentials.bearer_token()?, credentials.resource()).await },
        )
    }
}

/// An HTTP request whose caller is to be identified.
#[cfg(feature = "http")]
#[derive(Debug)]
pub struct Credentials<'a> {
    head: &'a super::RequestHead,
    resource: &'a str,
}

#[cfg(feature = "http")]
impl<'a> Credentials<'a> {
    /// Those of a request to `resource`, for calling a provider in a test.
    pub fn new(head: &'a super::RequestHead, resource: &'a str) -> Self {
        Self { head, resource }
    }

    /// The request's head, with all its headers.
    pub fn head(&self) -> &'a super::RequestHead {
        self.head
    }

    /// The URL that this server is known by, or nothing if it has no issuer and was given none.
    pub fn resource(&self) -> &'a str {
        self.resource
    }

    /// The request's bearer token.
    ///
    /// # Errors
    /// If it has none, or that is malformed.
    pub fn bearer_token(&self) -> Result<BearerToken, AuthError> {
        BearerToken::new(self.head.bearer_token()?)
    }
}

/// A bearer token. It has no `Display`, and its `Debug` hides it.
pub struct BearerToken(String);

impl BearerToken {
    fn new(token: &str) -> Result<Self, AuthError> {
        let is_token = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
        is_token.then(|| Self(token.to_owned())).ok_or(AuthError::Malformed)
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
            let (provider, token) = (server.provider()?, token?);
            let secrets = || vec![token.reveal()];
            let verifying =
                server.consult(async { provider.verify(&token, &resource).await }, secrets);
            let verified = cancellation.guard(verifying).await;
            let identity = verified.map_err(|_| AuthError::Cancelled)??;
            Ok(AuthScope { issuer: Arc::downgrade(&server.shared), identity })
        })
    }

    /// The same server, for a caller whom you know to be `identity`: the user who has started the process, or
    /// one whose connection you have checked. It holds for what is [listened](Self::listen) on or
    /// [handled](Self::handle) through the returned handle, and never for HTTP.
    #[must_use]
    pub fn with_identity(&self, identity: Identity) -> Self {
        Self { identity: Some(Arc::new(identity)), ..self.clone() }
    }

    fn provider(&self) -> Result<&dyn AuthProvider, AuthError> {
        let no_provider = || AuthError::Unavailable("the server has no auth provider".into());
        self.shared.auth.as_ref().map(|auth| &*auth.provider).ok_or_else(no_provider)
    }

    #[cfg(feature = "http")]
    pub(super) async fn identify(
        &self,
        credentials: Credentials<'_>,
    ) -> Result<Identity, AuthError> {
        let (provider, head) = (self.provider()?, credentials.head);
        let own = self.auth_metadata().map(|it| &it.credential_headers).into_iter().flatten();
        let secrets =
            || own.filter_map(|name| head.header(name)).chain(head.bearer_token()).collect();
        self.consult(async { provider.identify(&credentials).await }, secrets).await
    }

    /// Waits for the provider's verdict. An outage is reported, without the `secrets`.
    async fn consult<'a>(
        &self,
        verdict: impl Future<Output = Result<Identity, AuthError>>,
        secrets: impl FnOnce() -> Vec<&'a str>,
    ) -> Result<Identity, AuthError> {
        let verified = match self.shared.closed.guard(catch_async(verdict)).await {
            Ok(Ok(identity)) => identity,
            Ok(Err(panic)) => Err(AuthError::Unavailable(panic.to_string().into())),
            Err(_) => Err(AuthError::Cancelled),
        };
        if let Err(error @ AuthError::Unavailable(cause)) = &verified {
            let mut fault = format!("{error}: {cause}");
            for secret in secrets().into_iter().filter(|secret| !secret.is_empty()) {
                fault = fault.replace(secret, "(the token)");
            }
            self.diagnose(&super::Diagnostic::Transport(fault));
        }
        verified
    }
}
