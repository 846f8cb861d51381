//! A list that a server offers: its entries by key, and its pages as ready-made JSON.

use std::{
    borrow::Cow,
    collections::HashMap,
    fmt::Debug,
    hash::{BuildHasherDefault, DefaultHasher},
    sync::{Arc, OnceLock},
};

use serde::Serialize;

use super::{
    BuildError, Entry, checks,
    entry::Settings,
    spelling::{Folded, FoldedTemplate},
    template::UriTemplate,
};
use crate::{
    machine::{Identity, Mirror, rules::Shape},
    version::Revision,
    wire::{self, RpcError, excerpt},
};

pub(crate) trait Listed: Serialize {
    /// What errors call it.
    const KIND: &str;
    /// The member of the list's result that holds the entries.
    const FIELD: &str;
    const SHAPE: Shape;
    /// What is worked out once from the definition.
    type Compiled: Debug;

    fn key(&self) -> &str;
    fn compile(&self) -> Result<Self::Compiled, BuildError>;
}

macro_rules! listed {
    ($($type:ident: $kind:literal, $field:literal, $key:ident, $check:path => $compiled:ty;)*) => {$(
        impl Listed for wire::$type {
            const KIND: &str = $kind;
            const FIELD: &str = $field;
            const SHAPE: Shape = Shape::$type;
            type Compiled = $compiled;

            fn key(&self) -> &str {
                &self.$key
            }

            fn compile(&self) -> Result<$compiled, BuildError> {
                $check(self)
            }
        }
    )*};
}

listed! {
    Tool: "tool", "tools", name, checks::tool => Vec<Mirror>;
    Prompt: "prompt", "prompts", name, checks::prompt => ();
    Resource: "resource", "resources", uri, checks::resource => Folded;
    ResourceTemplate: "resource template", "resourceTemplates", uri_template, checks::template => Matchers;
}

#[derive(Debug)]
pub(crate) struct Matchers {
    pub(super) exact: UriTemplate,
    pub(super) folded: FoldedTemplate,
}

/// The keys are the author's, not a peer's, so a fixed hash seed is safe.
pub(crate) type ByName<T> = HashMap<Arc<str>, T, BuildHasherDefault<DefaultHasher>>;

#[derive(Debug)]
pub(crate) struct Item<T: Listed> {
    pub(crate) key: Arc<str>,
    pub(crate) definition: T,
    pub(crate) settings: Settings,
    pub(crate) compiled: T::Compiled,
}

#[derive(Clone, Debug)]
pub(crate) struct Listing<T: Listed> {
    /// In the order they were added.
    items: Vec<Arc<Item<T>>>,
    positions: ByName<usize>,
    /// How many of them some callers do not see.
    filtered: usize,
    /// How many of them some callers may not use.
    restricted: usize,
    rendered: [OnceLock<Arc<Rendered>>; Revision::COUNT],
}

/// Every entry in one revision's form, each followed by a comma.
#[derive(Debug)]
struct Rendered {
    json: String,
    /// Where each entry starts, and where the last one ends.
    bounds: Vec<usize>,
}

#[derive(Debug)]
pub(super) struct Page<'a> {
    pub(super) field: &'static str,
    /// The inside of the JSON array.
    pub(super) items: Cow<'a, str>,
    pub(super) next_cursor: Option<Cow<'a, str>>,
    pub(super) depends_on_caller: bool,
}

impl<T: Listed> Default for Listing<T> {
    fn default() -> Self {
        let (items, positions, filtered, restricted, rendered) = Default::default();
        Self { items, positions, filtered, restricted, rendered }
    }
}

impl<T: Listed> Listing<T> {
    pub(super) fn add(
        &mut self,
        Entry { definition, settings }: Entry<T>,
    ) -> Result<(), BuildError> {
        let (compiled, key) = (definition.compile()?, Arc::<str>::from(definition.key()));
        checks::scopes(&settings.scopes)?;
        if self.positions.contains_key(&key) {
            return Err(BuildError::Duplicate { kind: T::KIND, name: key.to_string() });
        }
        self.positions.insert(key.clone(), self.items.len());
        self.filtered += usize::from(settings.filter.is_some());
        self.restricted += usize::from(settings.depends_on_caller());
        self.items.push(Arc::new(Item { key, definition, settings, compiled }));
        self.rendered = Default::default();
        Ok(())
    }

    pub(super) fn remove(&mut self, key: &str) -> bool {
        let Some(at) = self.positions.remove(key) else { return false };
        let removed = self.items.remove(at);
        self.filtered -= usize::from(removed.settings.filter.is_some());
        self.restricted -= usize::from(removed.settings.depends_on_caller());
        self.positions.values_mut().filter(|later| **later > at).for_each(|later| *later -= 1);
        self.rendered = Default::default();
        true
    }

    pub(crate) fn get(&self, key: &str, caller: Option<&Identity>) -> Option<&Item<T>> {
        self.get_unfiltered(key).filter(|item| item.settings.is_visible(caller))
    }

    pub(super) fn get_unfiltered(&self, key: &str) -> Option<&Item<T>> {
        self.positions.get(key).map(|&at| &*self.items[at])
    }

    pub(super) fn contains(&self, key: &str) -> bool {
        self.positions.contains_key(key)
    }

    pub(super) fn items(&self) -> impl Iterator<Item = &Item<T>> {
        self.items.iter().map(|item| &**item)
    }

    pub(super) fn has_restricted(&self) -> bool {
        self.restricted > 0
    }

    pub(super) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// A cursor is the key of its page's first entry, so it holds on every replica.
    pub(super) fn page(
        &self,
        revision: Revision,
        cursor: Option<&str>,
        size: usize,
        caller: Option<&Identity>,
    ) -> Result<Page<'_>, RpcError> {
        let start = match cursor {
            // Some clients ask for the first page with an empty cursor.
            None | Some("") => 0,
            Some(cursor) if self.get(cursor, caller).is_some() => self.positions[cursor],
            Some(cursor) => {
                let message = format!("Invalid cursor `{}`; list from the start", excerpt(cursor));
                return Err(RpcError::invalid_params(message));
            }
        };
        let Rendered { json, bounds } = self.rendered(revision);
        let (items, next) = if self.filtered == 0 {
            let end = start.saturating_add(size).min(self.items.len());
            (json[bounds[start]..bounds[end]].trim_end_matches(',').into(), self.items.get(end))
        } else {
            let is_visible = |at: &usize| self.items[*at].settings.is_visible(caller);
            let mut visible = (start..self.items.len()).filter(is_visible);
            let shown = visible.by_ref().take(size).map(|at| &json[bounds[at]..bounds[at + 1] - 1]);
            (Vec::from_iter(shown).join(",").into(), visible.next().map(|at| &self.items[at]))
        };
        let next_cursor = next.map(|item| Cow::from(&*item.key));
        Ok(Page { field: T::FIELD, items, next_cursor, depends_on_caller: self.filtered > 0 })
    }

    fn rendered(&self, revision: Revision) -> &Rendered {
        self.rendered[revision.index()].get_or_init(|| {
            let (mut json, mut bounds) = (String::new(), vec![0]);
            for item in &self.items {
                json.extend([&revision.render(T::SHAPE, &item.definition).to_string(), ","]);
                bounds.push(json.len());
            }
            Arc::new(Rendered { json, bounds })
        })
    }
}
