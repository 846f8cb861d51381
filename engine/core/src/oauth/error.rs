//! Why no token could be had.

use crate::machine::{ClientError, ClientErrorKind};

/// Which step of authorization failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OAuthErrorKind {
    /// The client's own settings are wrong, or do not suit this authorization server.
    Config,
    /// Metadata is missing, malformed, or about another server.
    Discovery,
    /// The policy refused a URL.
    Policy,
    /// A server could not be reached, or failed. Trying later may help.
    Unavailable,
    /// The authorization server would not register the client.
    Registration,
    /// The user said no, or the redirect did not answer this sign-in.
    SignIn,
    /// No token was issued, or the MCP server refuses the best that can be had.
    Token,
    /// A stored record cannot be read.
    Store,
}

/// A failure to get a token. It never holds a secret.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct OAuthError {
    kind: OAuthErrorKind,
    message: String,
}

impl OAuthError {
    /// Which step failed.
    pub fn kind(&self) -> OAuthErrorKind {
        self.kind
    }
}

impl From<OAuthError> for ClientError {
    fn from(error: OAuthError) -> Self {
        Self::new(ClientErrorKind::Authorization, error.to_string())
    }
}

impl OAuthErrorKind {
    pub(super) fn because(self, message: impl Into<String>) -> OAuthError {
        OAuthError { kind: self, message: message.into() }
    }
}

pub(super) type Result<T> = std::result::Result<T, OAuthError>;

/// A peer's words, made fit for a terminal or a log.
pub(super) fn quote(text: &str) -> String {
    const LONGEST: usize = 300;
    format!("{:?}", String::from_iter(text.chars().take(LONGEST)))
}

/// An error response (RFC 6749, 5.2), less any of `secrets` that it repeats.
pub(super) fn describe(code: &str, description: Option<&str>, secrets: &[&str]) -> String {
    let text = description.map_or_else(|| code.to_owned(), |text| format!("{code}: {text}"));
    let secrets = secrets.iter().filter(|secret| !secret.is_empty());
    quote(&secrets.fold(text, |text, secret| text.replace(secret, "[secret]")))
}
