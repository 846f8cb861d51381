//! What tools, prompts, resources and templates have in common.

use std::sync::Arc;

use super::handler::Erased;
use crate::machine::Entry;

#[derive(Clone, Debug)]
pub(super) struct Parts<T> {
    /// Lacks what comes from the registration and from the handler's types.
    pub(super) entry: Entry<T>,
    pub(super) handler: Erased,
}

impl<T> Parts<T> {
    pub(super) fn new(definition: T, handler: Erased) -> Arc<Self> {
        Arc::new(Self { entry: definition.into(), handler })
    }
}

/// The setters of a type that wraps an `Arc<Parts<…>>`.
macro_rules! common_setters {
    ($definition:ty) => {
        fn edit(mut self, edit: impl FnOnce(&mut Parts<$definition>)) -> Self {
            edit(std::sync::Arc::make_mut(&mut self.0));
            self
        }

        fn edit_entry(
            self,
            edit: impl FnOnce(
                $crate::machine::Entry<$definition>,
            ) -> $crate::machine::Entry<$definition>,
        ) -> Self {
            self.edit(|it| it.entry = edit(it.entry.clone()))
        }

        /// Sets a name for people to read.
        pub fn title(self, title: impl Into<String>) -> Self {
            self.edit(|it| it.entry.definition.title = Some(title.into()))
        }

        /// Sets what a model or a person reads to decide when and how to use it.
        pub fn description(self, description: impl Into<String>) -> Self {
            self.edit(|it| it.entry.definition.description = Some(description.into()))
        }

        /// Adds an icon.
        pub fn icon(self, icon: $crate::wire::Icon) -> Self {
            self.edit(|it| it.entry.definition.icons.get_or_insert_default().push(icon))
        }

        /// Adds an entry to its `_meta`.
        pub fn meta(self, key: impl Into<String>, value: impl Into<serde_json::Value>) -> Self {
            let entry = [(key.into(), value.into())];
            self.edit(|it| it.entry.definition.meta.get_or_insert_default().extend(entry))
        }

        /// Runs the handler on the connection's own task. That is the cheapest way, but nothing else
        /// is served meanwhile, so it suits only handlers that never block.
        pub fn inline(self) -> Self {
            self.edit(|it| it.handler.settings.inline = true)
        }

        /// Replaces [`Limits::call_timeout`](crate::Limits::call_timeout) for its calls.
        pub fn timeout(self, timeout: std::time::Duration) -> Self {
            self.edit_entry(|entry| entry.timeout(timeout))
        }

        /// Lets only callers with all these scopes use it. Others still see it, and are told which
        /// scopes to ask for. The server needs an auth provider.
        pub fn scopes(self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
            self.edit_entry(|entry| entry.scopes(scopes))
        }

        /// Makes it exist only for the callers that `filter` accepts. That runs on the connection's
        /// thread, and its panic counts as a no. The server needs an auth provider.
        pub fn visible_to(
            self,
            filter: impl Fn(&$crate::machine::Identity) -> bool + Send + Sync + 'static,
        ) -> Self {
            let filter =
                move |caller: &_| super::error::guarded(|| filter(caller)).unwrap_or(false);
            self.edit_entry(|entry| entry.visible_to(filter))
        }
    };
}

pub(super) use common_setters;
