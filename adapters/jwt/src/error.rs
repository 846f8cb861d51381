//! What can be wrong with the set-up, with a token, or with the issuer. No error holds any part of a
//! token. Each message includes its cause, since a server's diagnostics show only the message.

use std::{io, sync::Arc, time::Duration};

use mcp_engine::server::AuthError;

/// Why a verifier cannot be set up as asked.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// The issuer is not a URL that keys can safely be fetched from.
    #[error(
        "the issuer {0:?} must be an https URL, or http on loopback, with no user, query or fragment"
    )]
    Issuer(String),
    /// The list of algorithms is empty.
    #[error("no algorithm is allowed, so no token could pass; allow at least one")]
    NoAlgorithm,
}

/// Why a token was not accepted. A client is told only that it is invalid, or could not be checked.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TokenError {
    /// It is too long, is no signed JWT, or has a header that cannot be honoured.
    #[error("the token is not a signed JWT that can be read")]
    Malformed,
    /// Its `alg` is not among those allowed.
    #[error("the token's algorithm is not allowed")]
    Algorithm,
    /// Its `typ` is that of another kind of JWT, or a `cnf` claim binds it to a key.
    #[error("the token is not a bearer access token")]
    Kind,
    /// This claim is required and missing, or has the wrong type.
    #[error("the token's claim `{0}` is missing or has the wrong type")]
    Claim(&'static str),
    /// Its `iss` is another issuer.
    #[error("the token is from another issuer")]
    Issuer,
    /// Its `aud` does not name this server.
    #[error("the token is for another audience")]
    Audience,
    /// Its `exp` has come.
    #[error("the token has expired")]
    Expired,
    /// Its `nbf` has not come.
    #[error("the token is not valid yet")]
    NotYetValid,
    /// None of the issuer's keys has signed it.
    #[error("the token is not signed by a key of the issuer")]
    Signature,
    /// The issuer's keys cannot be had, so the token may well be good.
    #[error(transparent)]
    Unavailable(#[from] KeysError),
}

impl From<TokenError> for AuthError {
    fn from(error: TokenError) -> Self {
        match error {
            TokenError::Unavailable(cause) => Self::Unavailable(cause.into()),
            _ => Self::InvalidToken,
        }
    }
}

/// Why the issuer's keys could not be fetched.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot get the issuer's keys: {0}")]
pub struct KeysError(#[source] Arc<Fault>);

impl From<Fault> for KeysError {
    fn from(fault: Fault) -> Self {
        Self(Arc::new(fault))
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("discovery failed: {}", list(.0))]
    Discovery(Vec<DocumentError>),
    #[error(transparent)]
    KeySet(DocumentError),
    #[error("its key set has no usable signing key")]
    NoUsableKey,
    #[error("it did not answer within {0:?}")]
    TimedOut(Duration),
    #[error("the fetch panicked, or its runtime has stopped")]
    Abandoned,
}

#[derive(Debug, thiserror::Error)]
#[error("{url:.300} {problem}")]
pub(crate) struct DocumentError {
    pub(crate) url: String,
    #[source]
    pub(crate) problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("cannot be read: {0}")]
    Io(#[from] io::Error),
    #[error("answers with status {0}")]
    Status(http::StatusCode),
    #[error("is longer than {0} bytes")]
    TooLong(usize),
    #[error("is malformed: {:.200}", .0.to_string())]
    Malformed(#[from] serde_json::Error),
    #[error("names another issuer, {:.200}", format!("{:?}", .0))]
    OtherIssuer(String),
    #[error("has a `jwks_uri` that is not an https URL, or leads to loopback, {:.200}", format!("{:?}", .0))]
    InsecureKeySet(String),
}

fn list(errors: &[DocumentError]) -> String {
    errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
}
