//! One thing that a server lists, and who may use it.

use std::{any::Any, fmt, sync::Arc, time::Duration};

use serde_json::Value;

use crate::machine::{CacheHint, Identity};

/// Something that a server lists, with the settings that stay on this side.
#[derive(Clone, Debug)]
pub struct Entry<T> {
    /// What clients are shown.
    pub definition: T,
    pub(crate) settings: Settings,
}

type Filter = Arc<dyn Fn(&Identity) -> bool + Send + Sync>;

type UriFilter = Arc<dyn Fn(Option<&Identity>, &str) -> bool + Send + Sync>;

/// Says who may subscribe to which URI.
#[derive(Clone)]
pub(super) struct Subscribable(pub(super) UriFilter);

impl fmt::Debug for Subscribable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscribable").finish_non_exhaustive()
    }
}

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub(crate) timeout: Option<Duration>,
    pub(crate) scopes: Vec<String>,
    pub(crate) filter: Option<Filter>,
    pub(crate) cache: CacheHint,
    pub(super) replaces: bool,
    pub(super) is_forwarded: bool,
    pub(super) attachment: Option<Arc<dyn Any + Send + Sync>>,
    pub(super) typed: Option<Arc<dyn super::call::Typed>>,
    /// A tool's schemas, which its definition then lacks, since many tools may have the same.
    #[cfg(feature = "schema")]
    pub(super) schemas: Option<(Arc<crate::schema::Schema>, Option<Arc<crate::schema::Schema>>)>,
}

impl<T> From<T> for Entry<T> {
    fn from(definition: T) -> Self {
        Self { definition, settings: Settings::default() }
    }
}

impl<T> Entry<T> {
    /// Replaces [`Limits::call_timeout`](crate::Limits::call_timeout) for its calls.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = Some(timeout);
        self
    }

    /// Lets only callers with all these scopes use it. Others see it, and are told what they need.
    #[must_use]
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.settings.scopes = scopes.into_iter().map(Into::into).collect();
        self
    }

    /// Makes it exist only for the verified callers that `filter` accepts.
    #[must_use]
    pub fn visible_to(
        mut self,
        filter: impl Fn(&Identity) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.settings.filter = Some(Arc::new(filter));
        self
    }

    /// Lets it take the place of an entry with the same name or URI, where adding it would otherwise fail.
    #[must_use]
    pub fn replacing(mut self) -> Self {
        self.settings.replaces = true;
        self
    }

    /// Marks it as another server's, which is its judge. It is listed however loose its definition is.
    #[must_use]
    pub fn forwarded(mut self) -> Self {
        self.settings.is_forwarded = true;
        self
    }

    /// Keeps a value of yours with it, such as its handler, for
    /// [`attachment`](super::ServerConfig::attachment) to find.
    #[must_use]
    pub fn attach(mut self, value: Arc<dyn Any + Send + Sync>) -> Self {
        self.settings.attachment = Some(value);
        self
    }

    /// Whether it has scopes or a filter.
    pub fn is_restricted(&self) -> bool {
        self.settings.depends_on_caller()
    }

    /// Sets the hint on what is read from a resource or a template.
    #[must_use]
    pub fn cache(mut self, hint: CacheHint) -> Self {
        self.settings.cache = hint;
        self
    }
}

impl Settings {
    /// The input and output schemas that belong in its definition.
    pub(super) fn shared_schemas(&self) -> Option<(&Value, Option<&Value>)> {
        #[cfg(feature = "schema")]
        if let Some((input, output)) = &self.schemas {
            return Some((input.published(), output.as_ref().map(|it| it.published())));
        }
        None
    }

    pub(super) fn is_visible(&self, caller: Option<&Identity>) -> bool {
        self.filter.as_ref().is_none_or(|filter| caller.is_some_and(|caller| filter(caller)))
    }

    pub(super) fn admits(&self, caller: Option<&Identity>) -> bool {
        self.scopes.iter().all(|scope| caller.is_some_and(|caller| caller.has_scope(scope)))
    }

    pub(crate) fn depends_on_caller(&self) -> bool {
        self.filter.is_some() || !self.scopes.is_empty()
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings").field("scopes", &self.scopes).finish_non_exhaustive()
    }
}
