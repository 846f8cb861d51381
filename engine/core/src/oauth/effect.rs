//! What a flow asks for, and what it is told.

use std::{fmt, sync::Arc};

use bytes::Bytes;
use http::{Request, Response, StatusCode};

use super::{
    OAuthError, Secret, SignIn, Signer, StoreKey, Token,
    error::{OAuthErrorKind, Result},
};

/// What a [`Flow`](super::Flow) needs done before its next step.
///
/// Each needs an answer, so a variant that is added later comes only to those who opt in.
#[non_exhaustive]
pub enum Effect {
    /// Send this, following no redirect, and heed a [`PublicOnly`](crate::machine::PublicOnly)
    /// among its extensions. Answer with [`Input::Fetched`] or [`Input::Unreachable`].
    Fetch(Request<Bytes>),
    /// Send the user there. Answer with [`Input::Redirected`].
    OpenBrowser(SignIn),
    /// Have the signer sign these bytes. Answer with [`Input::Signed`].
    Sign(Arc<dyn Signer>, Vec<u8>),
    /// Read a record. Answer with [`Input::Loaded`].
    Load(StoreKey),
    /// Write a record. Answer with [`Input::Saved`] even if that fails, or a token may be lost.
    Save(StoreKey, Secret),
    /// The flow is over. Use this token in place of the last.
    Done(Token),
}

/// What came of the last [`Effect`].
#[non_exhaustive]
pub enum Input {
    /// There has been none yet.
    Start,
    /// The response, whatever its status.
    Fetched(Response<Vec<u8>>),
    /// Why there was no response.
    Unreachable(String),
    /// The URL that the browser came back to, whole or from its path on.
    Redirected(String),
    /// The signature.
    Signed(Vec<u8>),
    /// The record, if there is one.
    Loaded(Option<Secret>),
    /// The write is over.
    Saved,
}

impl Input {
    /// A response from `what` that asking again would not change.
    pub(super) fn response(self, what: &str) -> Result<Response<Vec<u8>>> {
        let passing = |status: StatusCode| {
            status.is_server_error()
                || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
        };
        let message = match self {
            Self::Fetched(response) if !passing(response.status()) => return Ok(response),
            Self::Fetched(response) => format!("{what} answered {}", response.status()),
            Self::Unreachable(why) => format!("cannot reach {what}: {why}"),
            other => return Err(other.unexpected()),
        };
        Err(OAuthErrorKind::Unavailable.because(message))
    }

    pub(super) fn unexpected(&self) -> OAuthError {
        OAuthErrorKind::Config.because(format!("{self:?} does not answer the flow's last effect"))
    }
}

impl fmt::Debug for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fetch(request) => write!(f, "Fetch({} {})", request.method(), request.uri()),
            Self::OpenBrowser(sign_in) => write!(f, "OpenBrowser({sign_in:?})"),
            Self::Sign(signer, _) => write!(f, "Sign({})", signer.algorithm()),
            Self::Load(key) => write!(f, "Load({key:?})"),
            Self::Save(key, _) => write!(f, "Save({key:?})"),
            Self::Done(token) => write!(f, "Done({token:?})"),
        }
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Start => f.write_str("Start"),
            Self::Fetched(response) => write!(f, "Fetched({})", response.status()),
            Self::Unreachable(why) => write!(f, "Unreachable({why:?})"),
            Self::Redirected(_) => f.write_str("Redirected(..)"),
            Self::Signed(_) => f.write_str("Signed(..)"),
            Self::Loaded(record) => write!(f, "Loaded({record:?})"),
            Self::Saved => f.write_str("Saved"),
        }
    }
}
