//! Error types other than `HandlerError`, and what the client may learn of them.

use std::{convert::Infallible, io};

use super::{ErrorResult, HandlerError};
use crate::{BoxError, wire::RpcError};

/// An error type of a [`fallible`](super::fallible) handler, which says what the client may learn.
///
/// | Type | The client gets |
/// |---|---|
/// | `String`, `&str` | that text, as a tool error |
/// | [`ErrorResult`], [`RpcError`] | that error |
/// | `anyhow::Error` (feature `anyhow`), [`BoxError`], [`io::Error`] | one fixed text |
/// | one of your own | what [`disclose`](Self::disclose) gives, or else that fixed text |
///
/// Whatever is hidden goes to the error hook, or the log. A deliberate [`HandlerError`] inside any
/// of these keeps its meaning at any depth, and comes before `disclose`: a pending question, a
/// cancellation, a message, a protocol error and a missing scope all survive. A `String` cannot carry one.
///
/// An `anyhow::Error` that was made from an `ErrorResult` or an `RpcError` gives that error. A bare
/// `RpcError` that is only the source of another error stays hidden, since it may be an upstream
/// server's; `disclose` can pass it on.
///
/// ```
/// use mcp_engine::{Context, HandlerError, Tool, server::{Disclose, fallible}};
///
/// #[derive(Debug, thiserror::Error)]
/// enum ShopError {
///     #[error("We are out of {0}")]
///     SoldOut(String),
///     #[error("the stock cannot be read")]
///     Stock(#[from] std::io::Error),
///     #[error(transparent)]
///     Mcp(#[from] HandlerError),
/// }
///
/// impl Disclose for ShopError {
///     fn disclose(&self) -> Option<HandlerError> {
///         matches!(self, Self::SoldOut(_)).then(|| HandlerError::message(self.to_string()))
///     }
/// }
///
/// fn buy(cx: Context) -> Result<String, ShopError> {
///     cx.sleep(std::time::Duration::from_millis(1)).wait()?;
///     Err(ShopError::SoldOut("tea".into()))
/// }
///
/// let cx = mcp_engine::server::TestContext::new().build();
/// let result = Tool::new(fallible(buy)).call(serde_json::json!({}), &cx).wait().unwrap();
/// assert_eq!(result.text(), "We are out of tea");
/// ```
#[diagnostic::on_unimplemented(
    message = "the error type `{Self}` must say what the client may learn of it",
    label = "fails with `{Self}`",
    note = "implement `mcp_engine::server::Disclose` for a type of your own",
    note = "`anyhow::Error` needs the feature `anyhow`; `HandlerError` needs no `fallible`",
    note = "for another crate's type, return `Result<_, HandlerError>` and use `?`"
)]
pub trait Disclose: Into<BoxError> {
    /// What the client is told of this error, or `None` to hide it.
    fn disclose(&self) -> Option<HandlerError>;

    /// Converts it as `fallible` does. A bare `?` into a [`HandlerError`] hides every variant,
    /// and an `RpcError` inside an `anyhow::Error`.
    fn into_handler_error(self) -> HandlerError {
        let disclosed = self.disclose();
        let converted = HandlerError::from(self);
        disclosed.filter(|_| converted.cause().is_some()).unwrap_or(converted)
    }
}

impl Disclose for String {
    fn disclose(&self) -> Option<HandlerError> {
        Some(HandlerError::message(self))
    }
}

impl Disclose for &str {
    fn disclose(&self) -> Option<HandlerError> {
        Some(HandlerError::message(*self))
    }
}

/// For the types that `?` already converts as it should.
macro_rules! disclose_nothing_more {
    ($($type:ty),*) => {$(
        impl Disclose for $type {
            fn disclose(&self) -> Option<HandlerError> {
                None
            }
        }
    )*};
}

disclose_nothing_more!(BoxError, ErrorResult, Infallible, io::Error, RpcError);
