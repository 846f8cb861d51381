//! Values that all calls to a server share, and whose presence its build checks.

use std::{
    any::{Any, type_name},
    ops::Deref,
    sync::Arc,
};

use super::{
    BuildError, Context, HandlerError, handler::Erased, provider::Key, registry::unusable,
};
use crate::runtime::lock;

/// A handler's parameter that gets the `T` given to [`state`](super::ServerBuilder::state).
///
/// If the server has no `T`, the build fails and names the handler. So does an addition through the
/// [`Catalog`](super::Catalog). Calls run side by side, so put what changes in a `Mutex` or an atomic.
///
/// ```
/// use mcp_engine::{Server, State, Tool};
///
/// struct Club {
///     motto: String,
/// }
///
/// let motto = Tool::new(|club: State<Club>| club.motto.clone());
/// let builder = Server::builder("club", "1.0.0").tool("motto", motto);
/// assert!(builder.clone().build().is_err());
/// builder.state(Club { motto: "Onward".into() }).build()?;
/// # Ok::<(), mcp_engine::BoxError>(())
/// ```
#[derive(Debug)]
#[expect(clippy::exhaustive_structs, reason = "a wrapper, to be matched as `State(value)`")]
pub struct State<T>(pub Arc<T>);

impl<T> Clone for State<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for State<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// The shared values of one server.
#[derive(Clone, Default)]
pub(super) struct States(Vec<(Key, Arc<dyn Any + Send + Sync>)>);

impl States {
    pub(super) fn add<T: Send + Sync + 'static>(&mut self, value: T) {
        self.0.push((Key::of::<T>(), Arc::new(value)));
    }

    pub(super) fn remove<T: 'static>(&mut self) {
        self.0.retain(|(key, _)| *key != Key::of::<T>());
    }

    pub(super) fn check_unique(&self) -> Result<(), BuildError> {
        Key::check_unique("state", &self.0)
    }

    /// Checks that `handler` and its completers take only what is here. An error calls it `name`.
    pub(super) fn check_needs(&self, name: &str, handler: &Erased) -> Result<(), BuildError> {
        if let Some(missing) = handler.states.iter().find(|key| self.find(**key).is_none()) {
            let fault = format!(
                "it takes `State<{}>`, and the builder's `state` was given no value of that type",
                missing.name
            );
            return Err(unusable(name, &fault));
        }
        handler.settings.completers.handlers().try_for_each(|it| self.check_needs(name, it))
    }

    fn find(&self, key: Key) -> Option<&Arc<dyn Any + Send + Sync>> {
        self.0.iter().find(|(known, _)| *known == key).map(|(_, value)| value)
    }
}

impl Context {
    /// The server's shared `T`, for a middleware or a provider. A handler does better to take a
    /// [`State`], which the build checks.
    ///
    /// # Errors
    /// If the server has none.
    pub fn state<T: Send + Sync + 'static>(&self) -> Result<State<T>, HandlerError> {
        if self.call.inbox.is_for_test
            && let Some(preset) = lock(&self.call.provided).peek::<State<T>>()
        {
            return Ok(preset.clone());
        }
        let value = self.server().shared.states.find(Key::of::<T>());
        let value = value.and_then(|value| value.clone().downcast().ok());
        value.map(State).ok_or_else(|| {
            let name = type_name::<T>();
            format!(
                "there is no `State<{name}>`: give one to the builder's or test context's `state`"
            )
            .into()
        })
    }
}
