//! What a handler can take, and in which order.
//!
//! Each rule is a trait of its own, so that a compile error names the one that was broken. They are
//! public only so that `Handler` can name them. No other crate can.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{Context, HandlerError, State, handler::Arguments, provider::Key};
use crate::schema::Schema;

/// What a handler's parameters need from its server.
#[derive(Debug, Default)]
pub struct Needs {
    pub(super) input: Option<Arc<Schema>>,
    pub(super) states: Vec<Key>,
    pub(super) takes_context: bool,
}

// The arguments of a handler that takes none. A doc comment would end up in its schema.
#[derive(serde::Deserialize, JsonSchema)]
struct NoArguments {}

/// The parameters of a handler, as nested pairs: `(A, (B, ()))`. `Roles` is nested likewise.
pub trait Parameters<Roles>: Sized {
    fn declare(needs: &mut Needs);

    fn extract(arguments: Option<Arguments<'_>>, cx: &Context) -> Result<Self, HandlerError>;
}

// Inlined, so that a program whose handlers all take arguments has no code for `NoArguments`.
impl Parameters<()> for () {
    #[inline]
    fn declare(needs: &mut Needs) {
        needs.input.get_or_insert_with(Schema::input::<NoArguments>);
    }

    /// Arguments that no parameter has taken are still held to the schema.
    #[cfg_attr(not(feature = "arbitrary"), expect(unused_variables, reason = "nothing watches"))]
    #[inline]
    fn extract(arguments: Option<Arguments<'_>>, cx: &Context) -> Result<Self, HandlerError> {
        if let Some(unused) = arguments {
            unused.decode::<NoArguments>()?;
        }
        // Every other parameter has been made by now, so the handler runs next.
        #[cfg(feature = "arbitrary")]
        if let Some(probe) = &cx.server().shared.probe {
            probe.note_entry();
        }
        Ok(())
    }
}

impl<First, Rest, Role, Roles> Parameters<(Role, Roles)> for (First, Rest)
where
    First: Parameter<Role>,
    Rest: Parameters<Roles>,
    Role: Extract<First> + Precedes<Roles>,
{
    fn declare(needs: &mut Needs) {
        Role::declare(needs);
        Rest::declare(needs);
    }

    fn extract(mut arguments: Option<Arguments<'_>>, cx: &Context) -> Result<Self, HandlerError> {
        Ok((Role::extract(&mut arguments, cx)?, Rest::extract(arguments, cx)?))
    }
}

#[derive(Debug)]
pub struct AsArguments;
#[derive(Debug)]
pub struct AsState;
#[derive(Debug)]
pub struct AsContext;
/// No handler can take one. It has a role so that the error can say so.
#[derive(Debug)]
pub struct AsReference;

/// Tells the role of a parameter from its type.
pub trait Parameter<Role> {}

impl<A: Decodable + Described> Parameter<AsArguments> for A {}
impl<T> Parameter<AsState> for State<T> {}
impl Parameter<AsContext> for Context {}
// Not `?Sized`: a `&str` would then have two roles, and get an error about type annotations.
impl<T> Parameter<AsReference> for &T {}
// No other `&mut`: that is how a local handler's borrowed state is told from a parameter.
impl Parameter<AsReference> for &mut Context {}

#[diagnostic::on_unimplemented(
    message = "a handler's arguments must implement `Deserialize`, and `{Self}` does not",
    label = "takes `{Self}`",
    note = "add `#[derive(serde::Deserialize)]`, and let every field own its data",
    note = "if it is a value that handlers share, take `State<{Self}>`"
)]
pub trait Decodable: Sized {
    fn decode(arguments: Arguments<'_>) -> Result<Self, HandlerError>;
}

#[diagnostic::do_not_recommend]
impl<A: DeserializeOwned> Decodable for A {
    fn decode(arguments: Arguments<'_>) -> Result<Self, HandlerError> {
        arguments.decode()
    }
}

#[diagnostic::on_unimplemented(
    message = "a handler's arguments must implement `JsonSchema`, and `{Self}` does not",
    label = "takes `{Self}`",
    note = "add `#[derive(schemars::JsonSchema)]`, from version 1 of `schemars`"
)]
pub trait Described {
    fn schema() -> Arc<Schema>;
}

#[diagnostic::do_not_recommend]
impl<A: JsonSchema> Described for A {
    fn schema() -> Arc<Schema> {
        Schema::input::<A>()
    }
}

/// How a role gets its value.
#[diagnostic::on_unimplemented(
    message = "a handler takes its parameters by value, not as `{T}`",
    label = "takes a reference",
    note = "remove the `&`: a `Context` and a `State` are cheap to clone, and arguments own their data"
)]
pub trait Extract<T> {
    fn declare(_: &mut Needs) {}

    fn extract(arguments: &mut Option<Arguments<'_>>, cx: &Context) -> Result<T, HandlerError>;
}

impl<A: Decodable + Described> Extract<A> for AsArguments {
    fn declare(needs: &mut Needs) {
        needs.input = Some(A::schema());
    }

    fn extract(arguments: &mut Option<Arguments<'_>>, _: &Context) -> Result<A, HandlerError> {
        A::decode(arguments.take().expect("`Precedes` lets only one parameter be the arguments"))
    }
}

impl<T: Send + Sync + 'static> Extract<State<T>> for AsState {
    fn declare(needs: &mut Needs) {
        needs.states.push(Key::of::<T>());
    }

    fn extract(_: &mut Option<Arguments<'_>>, cx: &Context) -> Result<State<T>, HandlerError> {
        cx.state()
    }
}

impl Extract<Context> for AsContext {
    fn declare(needs: &mut Needs) {
        needs.takes_context = true;
    }
    fn extract(_: &mut Option<Arguments<'_>>, cx: &Context) -> Result<Context, HandlerError> {
        Ok(cx.clone())
    }
}

/// The roles that may come after this one.
pub trait Precedes<Roles> {}

impl<Roles: WithoutArguments> Precedes<Roles> for AsArguments {}
impl<Roles> Precedes<Roles> for AsState {}
impl<Roles: NoParameters> Precedes<Roles> for AsContext {}
impl<Roles> Precedes<Roles> for AsReference {}

#[diagnostic::on_unimplemented(
    message = "a handler takes all its arguments as one struct",
    label = "takes several plain parameters",
    note = "make them the fields of a struct that derives `Deserialize` and `JsonSchema`",
    note = "take a value that handlers share as `State<T>`"
)]
pub trait WithoutArguments {}

#[diagnostic::do_not_recommend]
impl WithoutArguments for () {}
impl<Roles: WithoutArguments> WithoutArguments for (AsState, Roles) {}
impl<Roles: WithoutArguments> WithoutArguments for (AsContext, Roles) {}
impl<Roles: WithoutArguments> WithoutArguments for (AsReference, Roles) {}

#[diagnostic::on_unimplemented(
    message = "a handler takes its `Context` last",
    label = "has a parameter after the `Context`"
)]
pub trait NoParameters {}

#[diagnostic::do_not_recommend]
impl NoParameters for () {}
