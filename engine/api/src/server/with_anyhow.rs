//! Carries a `HandlerError` into an `anyhow::Error`, and out again.

use std::fmt::Display;

use super::{Disclose, ErrorResult, HandlerError};
use crate::wire::RpcError;

impl From<HandlerError> for anyhow::Error {
    fn from(error: HandlerError) -> Self {
        Self::new(error.into_error())
    }
}

impl Disclose for anyhow::Error {
    /// A downcast sees through contexts, but not into sources, where an upstream server's error may be.
    fn disclose(&self) -> Option<HandlerError> {
        let protocol = self.downcast_ref::<RpcError>().cloned().map(HandlerError::from);
        protocol.or_else(|| self.downcast_ref::<ErrorResult>().cloned().map(HandlerError::from))
    }

    /// The usual boxing would keep the error hook from downcasting to the original error.
    fn into_handler_error(self) -> HandlerError {
        self.disclose()
            .unwrap_or_else(|| self.reallocate_into_boxed_dyn_error_without_backtrace().into())
    }
}

/// The methods of `anyhow::Context`, for a `Result` with a [`HandlerError`]. That trait is sealed, and
/// takes only an `Error`. Import both, and the compiler picks the one that fits.
///
/// ```
/// use mcp_engine::{Context, server::AnyhowContext as _};
///
/// async fn pause(cx: Context) -> anyhow::Result<()> {
///     cx.sleep(std::time::Duration::from_secs(1)).await.context("pausing")
/// }
/// # drop(mcp_engine::Tool::new(mcp_engine::server::fallible(pause)));
/// ```
pub trait AnyhowContext<T>: Sized {
    /// Adds `context` for the log. A deliberate error reaches the client without it.
    fn context<C: Display + Send + Sync + 'static>(self, context: C) -> anyhow::Result<T> {
        self.with_context(|| context)
    }

    /// [`context`](Self::context), made only if there is an error.
    fn with_context<C: Display + Send + Sync + 'static>(
        self,
        context: impl FnOnce() -> C,
    ) -> anyhow::Result<T>;
}

impl<T> AnyhowContext<T> for Result<T, HandlerError> {
    fn with_context<C: Display + Send + Sync + 'static>(
        self,
        context: impl FnOnce() -> C,
    ) -> anyhow::Result<T> {
        self.map_err(|error| anyhow::Error::from(error).context(context()))
    }
}
