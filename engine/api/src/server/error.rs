//! How handlers fail, who is told what, and why serving can end.

use std::{
    any::Any,
    error::Error,
    fmt, io, iter,
    ops::Deref,
    panic::{self, AssertUnwindSafe},
    pin::pin,
    sync::Arc,
};

use super::{ErrorResult, RequestInfo, Server};
use crate::{BoxError, machine::Diagnostic, runtime::without_blocking, wire::RpcError};

pub(crate) type ErrorHook =
    Arc<dyn Fn(&(dyn Error + Send + Sync + 'static), ErrorDetails<'_>) + Send + Sync>;
pub(crate) type DiagnosticHook = Arc<dyn Fn(&Diagnostic) + Send + Sync>;

/// Why a handler failed. `?` turns any error into one.
///
/// | Made from | The client gets |
/// |---|---|
/// | [`HandlerError::message`] or an [`ErrorResult`] | a tool error, as written |
/// | an [`RpcError`] | that protocol error |
/// | anything else | one fixed tool error; the cause goes only to the error hook, or the log |
///
/// Only a tool has failures of its own. For other handlers they are internal errors, with the same
/// text.
///
/// It is no [`Error`] itself, or it could not take every one. It dereferences to one, so it can be a
/// `#[from]` or `#[error(transparent)]` variant of a `thiserror` enum, and with the feature `anyhow`,
/// `?` makes an `anyhow::Error` of it. A deliberate one keeps its meaning inside those. To return
/// them from a handler, see [`fallible`](super::fallible).
///
/// ```
/// use mcp_engine::HandlerError;
///
/// fn port(text: &str) -> Result<u16, HandlerError> {
///     if text.is_empty() {
///         return Err(HandlerError::message("Give a port, such as 8080"));
///     }
///     Ok(text.parse()?)
/// }
/// assert!(port("").unwrap_err().cause().is_none());
/// assert!(port("x").unwrap_err().cause().is_some());
/// ```
#[derive(Clone)]
pub struct HandlerError(pub(super) Carrier);

/// A failure as an [`Error`]. A transparent wrapper hides its type and passes on only its source, so a
/// deliberate failure is that source, where it can be found again.
#[derive(Clone)]
pub(super) struct Carrier(pub(super) Failure);

#[derive(Clone, Debug, thiserror::Error)]
#[error("meant for the client")]
pub(super) enum Failure {
    Shown(Box<ErrorResult>),
    Protocol(Box<RpcError>),
    Forbidden(Arc<[String]>),
    Unexpected(Arc<dyn Error + Send + Sync>),
}

impl HandlerError {
    /// A failure that the model is meant to read, and perhaps to recover from.
    pub fn message(message: impl Into<String>) -> Self {
        ErrorResult::new(message).into()
    }

    /// The caller needs all these scopes. Over HTTP the client is challenged to get them, if the
    /// response has not begun.
    pub fn insufficient_scope(scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(Carrier(Failure::Forbidden(scopes.into_iter().map(Into::into).collect())))
    }

    /// The protocol error, if it is one.
    pub fn rpc_error(&self) -> Option<&RpcError> {
        match &self.0.0 {
            Failure::Protocol(error) => Some(error),
            _ => None,
        }
    }

    /// The original error, if the failure was unexpected.
    pub fn cause(&self) -> Option<&(dyn Error + Send + Sync + 'static)> {
        match &self.0.0 {
            Failure::Unexpected(cause) => Some(&**cause),
            _ => None,
        }
    }

    /// Makes an [`Error`] of it, so that `?` takes it into a [`BoxError`] or a report of any library.
    /// It keeps its meaning if it comes back.
    pub fn into_error(self) -> impl Error + Send + Sync + 'static {
        self.0
    }

    pub(super) fn into_failure(self) -> Failure {
        self.0.0
    }
}

/// An [`RpcError`] is deliberate only as the error itself, never as its source: an upstream server's
/// protocol error must not pass for ours. A `HandlerError` is ours at any depth.
impl<E: Into<BoxError>> From<E> for HandlerError {
    fn from(error: E) -> Self {
        let failure = error.into().downcast().map(Failure::Protocol);
        let failure = failure.or_else(|error| error.downcast().map(Failure::Shown));
        let failure = failure.or_else(|error| error.downcast::<Carrier>().map(|it| it.0));
        Self(Carrier(failure.unwrap_or_else(|error| {
            let carried = chain(&*error).find_map(|it| it.downcast_ref::<Failure>()).cloned();
            carried.unwrap_or_else(|| Failure::Unexpected(error.into()))
        })))
    }
}

/// An error and its sources. The bound ends a chain that leads back to itself.
pub(super) fn chain<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |error| (*error).source()).take(64)
}

impl Deref for HandlerError {
    type Target = dyn Error + Send + Sync;

    fn deref(&self) -> &Self::Target {
        self.cause().unwrap_or(&self.0)
    }
}

impl Error for Carrier {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match &self.0 {
            Failure::Unexpected(cause) => cause.source(),
            deliberate => Some(deliberate),
        }
    }
}

impl fmt::Display for Carrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Failure::Shown(error) => error.fmt(f),
            Failure::Protocol(error) => error.fmt(f),
            Failure::Forbidden(scopes) => write!(f, "needs the scopes: {}", scopes.join(" ")),
            Failure::Unexpected(error) => error.fmt(f),
        }
    }
}

impl fmt::Debug for Carrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl fmt::Display for HandlerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for HandlerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("panicked: {0}")]
pub(crate) struct Panicked(String);

/// Runs user code, and turns its panic into an unexpected failure.
pub(crate) fn catch<T>(work: impl FnOnce() -> T) -> Result<T, HandlerError> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload: Box<dyn Any + Send>| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        Panicked(text.unwrap_or("no message").into()).into()
    })
}

/// Runs user code on a driver's thread, which it may neither block nor unwind.
pub(crate) fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, HandlerError> {
    catch(|| without_blocking(work))
}

/// Drops a user's value on a driver's thread. Its `Drop` is user code too.
pub(crate) fn discard<T>(value: T) {
    drop(guarded(|| drop(value)));
}

pub(crate) async fn catch_async<T>(work: impl Future<Output = T>) -> Result<T, HandlerError> {
    let mut work = pin!(work);
    std::future::poll_fn(|cx| catch(|| work.as_mut().poll(cx))?.map(Ok)).await
}

/// Where an unexpected failure happened. It holds neither the arguments nor the identity, so it
/// can be logged whole.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ErrorDetails<'a> {
    /// The request, with the name of what it called.
    pub request: &'a RequestInfo,
    /// The server, in case the failure is reason to close it.
    pub server: &'a Server,
}

/// Why a server did not serve, or stopped.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServeError {
    /// It has been closed, and does not start again.
    #[error("the server is closed")]
    Closed,
    /// It has an auth provider, and was given no scope that it issued itself.
    #[error("the server has an auth provider: give `handle` a scope from its own `authorize`")]
    Unauthorized,
    /// It has an auth provider, and the transport carries no tokens.
    #[error(
        "a server with an auth provider cannot listen on a transport that carries no tokens: name its caller with `local_identity`"
    )]
    UnauthenticatedTransport,
    /// The `system` feature is off, and it was given no runtime.
    #[error("the server has no runtime: call `with_runtime`, or turn on the `system` feature")]
    NoRuntime,
    /// The options of a transport cannot work, for this reason.
    #[error("{0}")]
    InvalidOptions(String),
    /// The transport failed. A peer that merely hangs up is no failure.
    #[error("the transport failed: {0}")]
    Io(#[from] io::Error),
}
