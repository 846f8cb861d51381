//! Ways to add to the protocol from outside: methods of your own, and code around every call.

use std::{fmt, sync::Arc};

use serde::Serialize;
use serde_json::Value;

use super::{
    BuildError, Context, HandlerError, Json, ServerBuilder,
    error::catch_async,
    handler::{Outcome, Output, Started},
    registry::Registry,
};
use crate::{
    machine::Reply,
    runtime::{BoxFuture, Deferred},
    wire::{Object, to_object},
};

/// The kind of a [`Handler`](super::Handler) for a method or notification of your own. Its input is
/// the parameters. It returns `()`, or an object as [`Json<T>`] or [`Value`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Method;

impl Output<Method> for () {
    fn into_reply(self) -> Outcome {
        Ok(Object::new().into())
    }
}

impl<T: Serialize> Output<Method> for Json<T> {
    fn into_reply(self) -> Outcome {
        Ok(to_object(self.0)?.into())
    }
}

impl Output<Method> for Value {
    fn into_reply(self) -> Outcome {
        Output::<Method>::into_reply(Json(self))
    }
}

impl ServerBuilder {
    /// Makes [`build`](Self::build) fail with `error`. So a builder method of another crate can
    /// report a fault as the built-in ones do.
    ///
    /// ```
    /// use mcp_engine::{Server, server::BuildError};
    ///
    /// let fault = BuildError::Invalid("the index is missing".into());
    /// let built = Server::builder("search", "1.0.0").fail_build(fault.clone()).build();
    /// assert_eq!(built.unwrap_err(), fault);
    /// ```
    pub fn fail_build(self, error: BuildError) -> Self {
        self.add("", move |_, _| Err(error.clone()))
    }
}

pub(super) type Middleware =
    Arc<dyn Fn(Context, Next) -> BoxFuture<'static, Outcome> + Send + Sync>;

/// The rest of a call, as [`middleware`](super::ServerBuilder::middleware) gets it. Drop it to
/// refuse the call.
pub struct Next {
    registry: Arc<Registry>,
    cx: Context,
    arguments: Arc<str>,
    /// How many middlewares the call has entered.
    depth: usize,
}

impl Next {
    pub(super) fn new(registry: Arc<Registry>, cx: Context, arguments: Arc<str>) -> Self {
        Self { registry, cx, arguments, depth: 0 }
    }

    /// The arguments, not yet checked, as the text of a JSON object.
    pub fn arguments(&self) -> &str {
        &self.arguments
    }

    /// Runs the later middlewares and the handler. A panic in them comes back as an error.
    pub fn run(self) -> Deferred<Result<Reply, HandlerError>> {
        Deferred::new(async move { catch_async(async { self.start()?.outcome().await }).await? })
    }

    pub(super) fn start(self) -> Result<Started, HandlerError> {
        let cx = self.cx.clone();
        match cx.server().shared.middleware.get(self.depth) {
            Some(middleware) => {
                Ok(Started::Running(middleware(cx.clone(), Self { depth: self.depth + 1, ..self })))
            }
            None => self.registry.start(&cx, self.arguments),
        }
    }
}

impl fmt::Debug for Next {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Next").finish_non_exhaustive()
    }
}
