//! What a server says of its authorization, and why it may refuse a token.

use super::{BuildError, checks};
use crate::BoxError;

/// What a client needs to know to get a token.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AuthMetadata {
    /// The issuer URL of each authorization server.
    pub authorization_servers: Vec<String>,
    /// The scopes that a client should ask for at first.
    pub scopes: Vec<String>,
    /// The headers beside the standard ones that carry credentials, and so are withheld from handlers.
    pub credential_headers: Vec<String>,
    is_without_issuer: bool,
}

impl AuthMetadata {
    /// Names the authorization servers, of which there must be at least one.
    pub fn new(authorization_servers: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let authorization_servers = authorization_servers.into_iter().map(Into::into).collect();
        let (scopes, credential_headers) = Default::default();
        Self { authorization_servers, scopes, credential_headers, is_without_issuer: false }
    }

    /// For credentials that no authorization server issues, such as API keys. Clients are then pointed to
    /// none, and the endpoint needs no `url`.
    pub fn without_issuer() -> Self {
        Self { is_without_issuer: true, ..Self::new([""; 0]) }
    }

    /// Whether it names an authorization server.
    pub fn has_issuer(&self) -> bool {
        !self.authorization_servers.is_empty()
    }

    /// Adds a header that carries credentials.
    #[must_use]
    pub fn credential_header(mut self, name: impl Into<String>) -> Self {
        self.credential_headers.push(name.into());
        self
    }

    /// Checks that a client could use it.
    ///
    /// # Errors
    /// If it names no authorization server, or a scope is malformed.
    pub fn check(&self) -> Result<(), BuildError> {
        if !self.has_issuer() && !self.is_without_issuer {
            return Err(BuildError::Invalid(
                "the auth provider names no authorization server; if it has none, use `AuthMetadata::without_issuer`".into(),
            ));
        }
        checks::scopes(&self.scopes)
    }

    /// Sets the scopes that a client should ask for at first.
    #[must_use]
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.scopes = scopes.into_iter().map(Into::into).collect();
        self
    }
}

/// Why a caller was not let in.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AuthError {
    /// The request has no credentials.
    #[error("there are no credentials")]
    Missing,
    /// The credentials are not a bearer token.
    #[error("the credentials are malformed")]
    Malformed,
    /// The token is unknown, expired or meant for another resource.
    #[error("the token is not valid")]
    InvalidToken,
    /// The token is good, but its holder may not use this server.
    #[error("access is denied")]
    Denied,
    /// The token lacks some of these scopes, which are all needed.
    #[error("the token needs the scopes: {}", .0.join(" "))]
    InsufficientScope(Vec<String>),
    /// The token could not be checked. The cause is not for the client.
    #[error("the token could not be checked")]
    Unavailable(#[source] BoxError),
    /// The check was cancelled, or the server closed.
    #[error("the check of the token was cancelled")]
    Cancelled,
}

impl AuthError {
    /// The HTTP status that stands for it.
    pub fn status(&self) -> u16 {
        match self {
            Self::Malformed => 400,
            Self::Missing | Self::InvalidToken => 401,
            Self::Denied | Self::InsufficientScope(_) => 403,
            Self::Unavailable(_) | Self::Cancelled => 503,
        }
    }
}
