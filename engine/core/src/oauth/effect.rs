//! What a flow asks for, and what it is told.

use std::{fmt, sync::Arc};

use bytes::Bytes;
use http::{Request, Response, StatusCode};

use super::{
    AssertionRequest, DpopKey, OAuthError, Revocation, Secret, SignIn, Signer, StoreKey, Token,
    error::{OAuthErrorKind, Result},
};

/// What a [`Flow`](super::Flow) needs done before its next step.
///
/// Each needs an answer, so a variant that is added later comes only to those who opt in.
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "it is matched at once")]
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
    /// Wait until no other user of the store holds this record's lock, and take it. Hold it until
    /// the flow ends or opens the browser. Answer with [`Input::Locked`]. It comes only after
    /// [`Flow::enable_locks`](super::Flow::enable_locks).
    Lock(StoreKey),
    /// Call [`DpopKey::generate`]. Answer with [`Input::Key`]. It comes only after
    /// [`Flow::enable_dpop`](super::Flow::enable_dpop), or with DPoP in the configuration.
    GenerateKey,
    /// Make this call. Answer with [`Input::Assertion`]. It comes only to a workload, or under
    /// enterprise-managed authorization.
    GetAssertion(AssertionRequest),
    /// Delete a record. Answer with [`Input::Saved`] even if that fails, so that the tokens are
    /// still revoked. It comes only when signing out.
    Remove(StoreKey),
    /// Signing out is over.
    SignedOut(Revocation),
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
    /// The lock is held.
    Locked,
    /// The new key.
    Key(DpopKey),
    /// What the call gave.
    Assertion(Secret),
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
            Self::Lock(key) => write!(f, "Lock({key:?})"),
            Self::GenerateKey => f.write_str("GenerateKey"),
            Self::GetAssertion(request) => write!(f, "GetAssertion({request:?})"),
            Self::Remove(key) => write!(f, "Remove({key:?})"),
            Self::SignedOut(revocation) => write!(f, "SignedOut({revocation:?})"),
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
            Self::Locked => f.write_str("Locked"),
            Self::Key(key) => write!(f, "Key({key:?})"),
            Self::Assertion(_) => f.write_str("Assertion(..)"),
        }
    }
}
