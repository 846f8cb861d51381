//! Auth providers that need no authorization server.

use std::{fmt, future::ready};

use subtle::ConstantTimeEq;

use crate::{
    runtime::BoxFuture,
    server::{AuthError, AuthMetadata, AuthProvider, BearerToken, Credentials, Identity},
};

type Verdict<'a> = BoxFuture<'a, Result<Identity, AuthError>>;

/// Lets in whoever has one of a fixed set of keys, sent as a bearer token or in a header of your choice.
/// For keys in a database, write an [`AuthProvider`] with [`AuthMetadata::without_issuer`].
///
/// ```
/// use mcp_engine::{Server, server::{ApiKeys, Identity}};
///
/// let keys = ApiKeys::new().header("x-api-key").key("for-tests-only", Identity::new("ada"));
/// let server = Server::builder("notes", "1.0.0").auth(keys).build()?;
/// # Ok::<(), mcp_engine::BoxError>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct ApiKeys {
    keys: Vec<(String, Identity)>,
    headers: Vec<String>,
}

impl ApiKeys {
    /// No keys yet, so nobody is let in.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes whoever sends `key` for `identity`. Blank space around it is no part of it, so a key can be
    /// read from a file, and an empty one lets nobody in. Unless the identity has an expiry, it never expires.
    pub fn key(mut self, key: impl AsRef<str>, identity: Identity) -> Self {
        let expiry = identity.expiry().unwrap_or(std::time::Duration::MAX);
        self.keys.push((key.as_ref().trim().into(), identity.with_expiry(expiry)));
        self
    }

    /// Also takes a key from this header, which handlers are then not shown.
    pub fn header(mut self, name: impl Into<String>) -> Self {
        self.headers.push(name.into());
        self
    }

    fn holder(&self, sent: &str) -> Result<Identity, AuthError> {
        let matches =
            |key: &str| !key.is_empty() && bool::from(key.as_bytes().ct_eq(sent.as_bytes()));
        let found = self.keys.iter().find(|(key, _)| matches(key));
        found.map(|(_, identity)| identity.clone()).ok_or(AuthError::InvalidToken)
    }
}

impl AuthProvider for ApiKeys {
    fn metadata(&self) -> AuthMetadata {
        self.headers.iter().fold(AuthMetadata::without_issuer(), AuthMetadata::credential_header)
    }

    fn verify<'a>(&'a self, token: &'a BearerToken, _: &'a str) -> Verdict<'a> {
        Box::pin(ready(self.holder(token.reveal())))
    }

    fn identify<'a>(&'a self, credentials: &'a Credentials<'a>) -> Verdict<'a> {
        let head = credentials.head();
        let own = self.headers.iter().filter_map(|name| head.header(name));
        let sent = own.chain(head.bearer_token()).map(|key| self.holder(key));
        let verdict = sent.reduce(|earlier, later| earlier.or(later));
        Box::pin(ready(verdict.unwrap_or(Err(AuthError::Missing))))
    }
}

impl fmt::Debug for ApiKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ApiKeys").field("count", &self.keys.len()).finish_non_exhaustive()
    }
}

type Convert = Box<dyn Fn(&http::Extensions) -> Option<Identity> + Send + Sync>;

/// Trusts what a layer in front of the service has put among a request's extensions, where no peer can put
/// anything. A request that lacks it gets 401.
///
/// ```
/// use mcp_engine::{Server, server::{Identity, VerifiedByLayer}};
///
/// #[derive(Clone)]
/// struct User {
///     id: u64,
/// }
///
/// let users = VerifiedByLayer::new(|user: &User| Identity::new(user.id.to_string()));
/// let server = Server::builder("notes", "1.0.0").auth(users).build()?;
/// # Ok::<(), mcp_engine::BoxError>(())
/// ```
#[must_use]
pub struct VerifiedByLayer {
    convert: Convert,
    metadata: AuthMetadata,
}

impl VerifiedByLayer {
    /// Takes the extension of type `T` for the caller that `identity` makes of it.
    pub fn new<T: Send + Sync + 'static>(
        identity: impl Fn(&T) -> Identity + Send + Sync + 'static,
    ) -> Self {
        let convert =
            Box::new(move |extensions: &http::Extensions| extensions.get().map(&identity));
        Self { convert, metadata: AuthMetadata::without_issuer() }
    }

    /// Sets what clients are told, if the layer checks the tokens of an authorization server.
    pub fn metadata(self, metadata: AuthMetadata) -> Self {
        Self { metadata, ..self }
    }
}

impl AuthProvider for VerifiedByLayer {
    fn metadata(&self) -> AuthMetadata {
        self.metadata.clone()
    }

    fn verify<'a>(&'a self, _: &'a BearerToken, _: &'a str) -> Verdict<'a> {
        Box::pin(ready(Err(AuthError::InvalidToken)))
    }

    fn identify<'a>(&'a self, credentials: &'a Credentials<'a>) -> Verdict<'a> {
        Box::pin(ready((self.convert)(credentials.head().extensions()).ok_or(AuthError::Missing)))
    }
}

impl fmt::Debug for VerifiedByLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("VerifiedByLayer").finish_non_exhaustive()
    }
}
