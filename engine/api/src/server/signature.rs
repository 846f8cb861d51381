//! Which functions are handlers: what they return, and how they are called.
//!
//! Where several impls could apply and none does, the compiler cannot say why. So a function meets
//! one impl, whose bounds are the rules, each with a message of its own. The traits that are not
//! exported are public only so that `Handler` can name them.

use std::{fmt, marker::PhantomData, sync::Arc};

use serde_json::Value;

use super::{
    Disclose, HandlerError, Json, ToolResult,
    function::{CallOnce, CallShared},
    handler::{Asynchronous, Body, Erased, Outcome, Output, Synchronous},
    parameter::Parameters,
};
use crate::{schema::Schema, wire};

/// A function that can serve as the handler of a `Kind`, such as [`Tool`](super::Tool).
///
/// It may be synchronous or async. It takes up to six parameters, by value, and needs none:
///
/// - its arguments, as one struct of owned fields with `Deserialize` and `JsonSchema`
/// - any [`State`](super::State)s, before or after the arguments
/// - last, a [`Context`](super::Context)
///
/// It returns what its `Kind` documents, or a `Result` of that and [`HandlerError`]. For another
/// error type, see [`fallible`]. An async closure is cloned for each call, so it can move an `Arc`
/// into its future. `Marker` is inferred.
#[diagnostic::on_unimplemented(
    message = "this cannot be the handler of a `{Kind}`",
    label = "not a handler",
    note = "a handler is a function of at most six parameters, with their types written out",
    note = "it must be `Send + Sync + 'static` and cannot change what it captures: use \
            `Arc<Mutex<_>>`, or a `LocalHost`; an async one must be `Clone`, with a `Send` future"
)]
pub trait Handler<Kind, Marker>: Erase<Kind, Marker, OurErrors> {}

impl<F: Erase<Kind, Marker, OurErrors>, Kind, Marker> Handler<Kind, Marker> for F {}

/// A function in the shape of a [`Handler`], whose error type implements [`Disclose`].
#[diagnostic::on_unimplemented(
    message = "this cannot be the handler of a `{Kind}`",
    label = "not a handler",
    note = "a handler is a function of at most six parameters, with their types written out"
)]
pub trait FallibleFn<Kind, Marker>: Erase<Kind, Marker, OwnErrors> {}

impl<F: Erase<Kind, Marker, OwnErrors>, Kind, Marker> FallibleFn<Kind, Marker> for F {}

/// Makes a [`Handler`] of any kind from a function with another error type than [`HandlerError`]:
/// `String`, `anyhow::Error`, or one of your own. [`Disclose`] says what the client learns of each.
///
/// ```
/// use mcp_engine::{Tool, server::{TestContext, fallible}};
///
/// async fn open() -> Result<String, String> {
///     Err("The shop is closed".into())
/// }
///
/// let tool = Tool::new(fallible(open));
/// let result = tool.call(serde_json::json!({}), &TestContext::new().build()).wait().unwrap();
/// assert_eq!(result.text(), "The shop is closed");
/// ```
pub fn fallible<Kind, M>(function: impl FallibleFn<Kind, M>) -> FallibleHandler<Kind> {
    FallibleHandler(function.erase(), PhantomData)
}

/// The handler that [`fallible`] makes.
pub struct FallibleHandler<Kind>(Erased, PhantomData<fn() -> Kind>);

impl<Kind> fmt::Debug for FallibleHandler<Kind> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FallibleHandler").finish_non_exhaustive()
    }
}

pub trait Erase<Kind, Marker, Errors>: Send + Sync + 'static {
    fn erase(self) -> Erased;
}

impl<Kind: 'static> Erase<Kind, OwnErrors, OurErrors> for FallibleHandler<Kind> {
    fn erase(self) -> Erased {
        self.0
    }
}

impl<F, Kind, Errors, P, Roles, Timing, R> Erase<Kind, (P, Roles, Timing, R), Errors> for F
where
    F: CallOnce<P, Returned = R> + Send + Sync + 'static,
    P: Parameters<Roles>,
    R: Returned<Timing>,
    Errors: Conclude<Kind, R::Done>,
    Timing: Run<F, P, R::Done>,
{
    fn erase(self) -> Erased {
        let body = Timing::body::<Kind, Roles, Errors>(self);
        Erased::new(P::declare, Errors::schema(), body)
    }
}

/// Tells a result from a future of one.
#[diagnostic::on_unimplemented(
    message = "a handler cannot return `{Self}`",
    label = "returns `{Self}`",
    note = "return text as a `String`, and data as `Json<T>`, where `T` derives `Serialize` and \
            `JsonSchema`; the docs of `Tool`, `Prompt` and `Resource` list the other results"
)]
pub trait Returned<Timing> {
    type Done;
}

#[diagnostic::do_not_recommend]
impl<R: Future> Returned<Asynchronous> for R {
    type Done = R::Output;
}

/// Takes every type that is an [`Output`] of some kind, whatever its parameters.
macro_rules! immediate {
    ($([$($generic:tt)*] $type:ty),* $(,)?) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generic)*> Returned<Synchronous> for $type {
            type Done = Self;
        }
    )*};
}

immediate!(
    [] (), [] String, [] &str, [] &[u8], [] Value, [T] Json<T>, [T] ToolResult<T>,
    [T] Vec<T>, [T] Option<T>, [T, E] Result<T, E>,
    [] wire::CallToolResult, [] wire::Completion, [] wire::GetPromptResult,
    [] wire::ListPromptsResult, [] wire::ListResourcesResult, [] wire::ReadResourceResult,
);

/// The handler fails with a [`HandlerError`], if at all.
#[derive(Debug)]
pub struct OurErrors;
/// The handler fails with an error that implements [`Disclose`].
#[derive(Debug)]
pub struct OwnErrors;

/// Makes an outcome of what a handler has come to.
pub trait Conclude<Kind, Done> {
    fn schema() -> Option<Arc<Schema>>;

    fn conclude(done: Done) -> Outcome;
}

impl<Kind, Done: Output<Kind>> Conclude<Kind, Done> for OurErrors {
    fn schema() -> Option<Arc<Schema>> {
        Done::schema()
    }

    fn conclude(done: Done) -> Outcome {
        done.into_reply()
    }
}

impl<Kind, Done> Conclude<Kind, Done> for OwnErrors
where
    Done: Fallible<Value: Output<Kind>, Error: Disclose>,
{
    fn schema() -> Option<Arc<Schema>> {
        Done::Value::schema()
    }

    fn conclude(done: Done) -> Outcome {
        done.into_result().map_err(Disclose::into_handler_error)?.into_reply()
    }
}

#[diagnostic::on_unimplemented(
    message = "`fallible` takes a function that returns a `Result`, not `{Self}`",
    note = "a handler that cannot fail needs no wrapper"
)]
pub trait Fallible {
    type Value;
    type Error;

    fn into_result(self) -> Result<Self::Value, Self::Error>;
}

impl<T, E> Fallible for Result<T, E> {
    type Value = T;
    type Error = E;

    fn into_result(self) -> Self {
        self
    }
}

/// Its one impl is what lets `|x| Ok(x?)` infer its error type.
#[diagnostic::on_unimplemented(
    message = "a handler that fails with `{E}` must be wrapped in `fallible`",
    label = "its error type is not `HandlerError`",
    note = "write `fallible(handler)`, or `host.fallible(handler)` for a local one; or return \
            `Result<_, HandlerError>`, to which `?` converts any error"
)]
pub trait SameError<E> {
    fn same(error: E) -> HandlerError;
}

#[diagnostic::do_not_recommend]
impl SameError<HandlerError> for OurErrors {
    fn same(error: HandlerError) -> HandlerError {
        error
    }
}

impl<Kind, T: Output<Kind>, E> Output<Kind> for Result<T, E>
where
    OurErrors: SameError<E>,
{
    fn schema() -> Option<Arc<Schema>> {
        T::schema()
    }

    fn into_reply(self) -> Outcome {
        self.map_err(OurErrors::same)?.into_reply()
    }
}

/// How a function of this timing is called. The bounds are the compiler's own traits, since only for
/// those does it point to the capture, or to the value that is held across an `.await`.
pub trait Run<F, P, Done> {
    fn body<Kind, Roles, Errors: Conclude<Kind, Done>>(function: F) -> Body
    where
        F: Send + Sync + 'static,
        P: Parameters<Roles>;
}

impl<F: CallShared<P, Returned = Done>, P, Done> Run<F, P, Done> for Synchronous {
    fn body<Kind, Roles, Errors: Conclude<Kind, Done>>(function: F) -> Body
    where
        F: Send + Sync + 'static,
        P: Parameters<Roles>,
    {
        Body::Sync(Arc::new(move |arguments, cx| {
            Errors::conclude(function.invoke(P::extract(Some(arguments), cx)?))
        }))
    }
}

impl<F, P, Done> Run<F, P, Done> for Asynchronous
where
    F: CallOnce<P, Returned: Future<Output = Done> + Send + 'static> + Clone,
{
    fn body<Kind, Roles, Errors: Conclude<Kind, Done>>(function: F) -> Body
    where
        F: Send + Sync + 'static,
        P: Parameters<Roles>,
    {
        Body::Async(Arc::new(move |arguments, cx| {
            let parameters = P::extract(Some(arguments), cx)?;
            let running = function.clone().invoke_once(parameters);
            Ok(Box::pin(async move { Errors::conclude(running.await) }))
        }))
    }
}
