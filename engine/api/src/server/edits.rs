//! Changes to what a server offers, gathered so that they are made as one.

use std::{collections::BTreeSet, fmt, sync::Arc};

use super::{BuildError, Change, List, Prompt, Tool, parts::Parts, registry::Registry};

/// Says whether it has changed anything.
type Edit = Box<dyn Fn(&mut Registry) -> Result<bool, BuildError> + Send + Sync>;

/// Changes that [`Catalog::apply`](super::Catalog::apply) makes in their order, all or none. No client
/// sees only some of them, and each list that has changed is announced once.
///
/// ```
/// use mcp_engine::{Server, Tool, server::{Edits, List}};
///
/// let server = Server::builder("plugins", "1.0.0")
///     .changing(List::Tools)
///     .tool("old", Tool::new(|| "1"))
///     .build()?;
/// server.catalog().apply(Edits::new().remove_tool("old").add_tool("new", Tool::new(|| "2")))?;
/// assert_eq!(server.tools()[0].name, "new");
/// # Ok::<(), mcp_engine::BoxError>(())
/// ```
#[derive(Default)]
#[must_use = "nothing changes until it is given to `Catalog::apply`"]
pub struct Edits {
    edits: Vec<(List, Edit)>,
    /// The resources that are replaced, whose own subscribers are told too.
    replaced: Vec<Change>,
}

/// The three edits of one kind of entry.
macro_rules! edits {
    ($kind:ty, $list:ident, $key:ident, $add:ident, $replace:ident, $remove:ident $(, $change:path)?) => {
        #[doc = concat!("Adds one at the end of its list. Its `", stringify!($key), "` must be free.")]
        pub fn $add(self, $key: impl Into<String>, entry: $kind) -> Self {
            let $key = $key.into();
            self.then(List::$list, move |registry| entry.add_to(registry, &$key).map(|()| true))
        }

        #[doc = concat!("Puts one in the place of any that has this `", stringify!($key), "`, or else adds it.")]
        pub fn $replace(self, $key: impl Into<String>, mut entry: $kind) -> Self {
            let $key = $key.into();
            let Parts { entry: listed, handler } = Arc::unwrap_or_clone(entry.0);
            entry.0 = Arc::new(Parts { entry: listed.replacing(), handler });
            self.$add(&$key, entry)$(.announcing($change($key.into())))?
        }

        #[doc = concat!("Removes any that has this `", stringify!($key), "`.")]
        pub fn $remove(self, $key: impl Into<String>) -> Self {
            let $key = $key.into();
            self.then(List::$list, move |registry| Ok(registry.config().$remove(&$key)))
        }
    };
}

impl Edits {
    /// No changes yet.
    pub fn new() -> Self {
        Self::default()
    }

    edits!(Tool, Tools, name, add_tool, replace_tool, remove_tool);
    edits!(Prompt, Prompts, name, add_prompt, replace_prompt, remove_prompt);
    #[cfg(feature = "resources")]
    edits!(
        super::Resource,
        Resources,
        uri,
        add_resource,
        replace_resource,
        remove_resource,
        Change::Resource
    );
    #[cfg(feature = "resources")]
    edits!(
        super::ResourceTemplate,
        Resources,
        uri_template,
        add_resource_template,
        replace_resource_template,
        remove_resource_template
    );

    fn then(
        mut self,
        list: List,
        edit: impl Fn(&mut Registry) -> Result<bool, BuildError> + Send + Sync + 'static,
    ) -> Self {
        self.edits.push((list, Box::new(edit)));
        self
    }

    #[cfg(feature = "resources")]
    fn announcing(mut self, change: Change) -> Self {
        self.replaced.push(change);
        self
    }

    /// Gives what has changed.
    pub(super) fn make(&self, registry: &mut Registry) -> Result<BTreeSet<Change>, BuildError> {
        let mut changed = BTreeSet::from_iter(self.replaced.clone());
        for (list, edit) in &self.edits {
            registry.check_changing(*list)?;
            if edit(registry)? {
                changed.insert(Change::List(*list));
            }
        }
        registry.config.check_app_links()?;
        Ok(changed)
    }
}

impl fmt::Debug for Edits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Edits").field(&self.edits.len()).finish()
    }
}
