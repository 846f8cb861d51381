//! A list that a server offers: its entries by key, and its pages as ready-made JSON.

use std::{
    borrow::Cow,
    fmt::Debug,
    sync::{Arc, OnceLock},
};

use serde::Serialize;
use serde_json::json;

use super::{
    BuildError, Entry, checks,
    entry::Settings,
    name_map::NameMap,
    output::ResultSize,
    spelling::{Folded, FoldedTemplate},
    template::UriTemplate,
};
use crate::{
    machine::{Identity, Mirror, mirrors, rules::Shape},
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

    /// What can be worked out from a definition that breaks a rule.
    fn compile_loosely(&self) -> Self::Compiled;
}

macro_rules! listed {
    ($($type:ident: $kind:literal, $field:literal, $key:ident, $check:path, $loose:expr => $compiled:ty;)*) => {$(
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

            fn compile_loosely(&self) -> $compiled {
                $loose(self)
            }
        }
    )*};
}

listed! {
    Tool: "tool", "tools", name, checks::tool,
        |tool: &wire::Tool| mirrors(&tool.input_schema).unwrap_or_default() => Vec<Mirror>;
    Prompt: "prompt", "prompts", name, checks::prompt, |_| () => ();
    Resource: "resource", "resources", uri, checks::resource,
        |resource: &wire::Resource| Folded::new(&resource.uri) => Folded;
    ResourceTemplate: "resource template", "resourceTemplates", uri_template, checks::template,
        Matchers::loose => Matchers;
}

#[derive(Debug)]
pub(crate) struct Matchers {
    pub(super) exact: UriTemplate,
    pub(super) folded: FoldedTemplate,
}

impl Matchers {
    pub(super) fn new(exact: UriTemplate) -> Self {
        Self { folded: FoldedTemplate::new(&exact), exact }
    }

    /// A template that cannot be read matches no URI.
    fn loose(template: &wire::ResourceTemplate) -> Self {
        Self::new(UriTemplate::parse(&template.uri_template).unwrap_or_default())
    }
}

#[derive(Debug)]
pub(crate) struct Item<T: Listed> {
    pub(crate) key: Arc<str>,
    pub(crate) definition: T,
    pub(crate) settings: Settings,
    pub(crate) compiled: T::Compiled,
    pub(super) results: Arc<ResultSize>,
    /// Its place in the list: a later addition has a higher one.
    rank: u64,
}

/// A clone shares its entries, and an edit takes the same time however many there are.
#[derive(Clone, Debug)]
pub(crate) struct Listing<T: Listed> {
    items: NameMap<Arc<Item<T>>>,
    count: usize,
    last_rank: u64,
    /// By rank. Like `rendered`, it is made when it is first needed after an edit.
    ordered: OnceLock<Arc<[Arc<Item<T>>]>>,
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

#[derive(Clone, Debug)]
pub(crate) struct Page<'a> {
    pub(super) field: &'static str,
    /// The inside of the JSON array.
    pub(super) items: Cow<'a, str>,
    pub(super) next_cursor: Option<Cow<'a, str>>,
    pub(super) depends_on_caller: bool,
}

impl Page<'_> {
    pub(super) fn into_owned(self) -> Page<'static> {
        Page {
            field: self.field,
            items: self.items.into_owned().into(),
            next_cursor: self.next_cursor.map(|cursor| cursor.into_owned().into()),
            depends_on_caller: self.depends_on_caller,
        }
    }
}

impl<T: Listed> Default for Listing<T> {
    fn default() -> Self {
        let (items, count, last_rank, ordered, filtered, restricted, rendered) = Default::default();
        Self { items, count, last_rank, ordered, filtered, restricted, rendered }
    }
}

/// A forwarded entry is another server's, and is listed even if it breaks a rule.
pub(super) fn compile<T: Listed>(entry: &Entry<T>) -> Result<T::Compiled, BuildError> {
    if entry.settings.is_forwarded {
        return Ok(entry.definition.compile_loosely());
    }
    entry.definition.compile()
}

impl<T: Listed> Listing<T> {
    pub(super) fn add(&mut self, entry: Entry<T>) -> Result<Arc<Item<T>>, BuildError> {
        let compiled = compile(&entry)?;
        self.insert(entry, compiled)
    }

    /// Adds an entry whose definition has been checked.
    pub(super) fn insert(
        &mut self,
        Entry { definition, settings }: Entry<T>,
        compiled: T::Compiled,
    ) -> Result<Arc<Item<T>>, BuildError> {
        let key = Arc::<str>::from(definition.key());
        checks::scopes(&settings.scopes)?;
        let rank = match self.items.get(&key) {
            Some(earlier) if settings.replaces => earlier.rank,
            Some(_) => return Err(BuildError::Duplicate { kind: T::KIND, name: key.to_string() }),
            None => self.last_rank + 1,
        };
        self.remove(&key);
        self.last_rank = self.last_rank.max(rank);
        self.count += 1;
        self.filtered += usize::from(settings.filter.is_some());
        self.restricted += usize::from(settings.depends_on_caller());
        let results = Arc::default();
        let item =
            Arc::new(Item { key: key.clone(), definition, settings, compiled, results, rank });
        self.items.set(&key, Some(item.clone()));
        (self.ordered, self.rendered) = Default::default();
        Ok(item)
    }

    pub(super) fn remove(&mut self, key: &str) -> bool {
        let Some(removed) = self.items.set(key, None) else { return false };
        self.count -= 1;
        self.filtered -= usize::from(removed.settings.filter.is_some());
        self.restricted -= usize::from(removed.settings.depends_on_caller());
        (self.ordered, self.rendered) = Default::default();
        true
    }

    pub(super) fn remove_forwarded(&mut self) {
        let forwarded = self.items().filter(|item| item.settings.is_forwarded);
        for key in Vec::from_iter(forwarded.map(|item| item.key.clone())) {
            self.remove(&key);
        }
    }

    pub(crate) fn get(&self, key: &str, caller: Option<&Identity>) -> Option<&Item<T>> {
        self.get_unfiltered(key).filter(|item| item.settings.is_visible(caller))
    }

    pub(super) fn get_unfiltered(&self, key: &str) -> Option<&Item<T>> {
        self.items.get(key).map(|item| &**item)
    }

    pub(super) fn contains(&self, key: &str) -> bool {
        self.items.get(key).is_some()
    }

    pub(super) fn items(&self) -> impl Iterator<Item = &Item<T>> {
        self.ordered().iter().map(|item| &**item)
    }

    fn ordered(&self) -> &[Arc<Item<T>>] {
        self.ordered.get_or_init(|| {
            let mut all = Vec::with_capacity(self.count);
            self.items.collect_into(&mut all);
            // Sorting pairs of numbers lets the four kinds of list share one copy of the sort.
            let mut places = Vec::from_iter(all.iter().map(|item| item.rank).zip(0_usize..));
            places.sort_unstable();
            places.into_iter().map(|(_, at)| all[at].clone()).collect()
        })
    }

    pub(super) fn has_restricted(&self) -> bool {
        self.restricted > 0
    }

    pub(super) fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// A cursor is the key of its page's first entry, so it holds on every replica.
    pub(super) fn page(
        &self,
        revision: Revision,
        cursor: Option<&str>,
        size: usize,
        caller: Option<&Identity>,
    ) -> Result<Page<'_>, RpcError> {
        let all = self.ordered();
        // Some clients ask for the first page with an empty cursor.
        let start = match cursor.filter(|it| !it.is_empty()) {
            None => 0,
            Some(cursor) => {
                let first = self.get(cursor, caller).ok_or_else(|| {
                    let cursor = excerpt(cursor);
                    RpcError::invalid_params(format!(
                        "Invalid cursor `{cursor}`; list from the start"
                    ))
                })?;
                all.partition_point(|item| item.rank < first.rank)
            }
        };
        let Rendered { json, bounds } = self.rendered(revision);
        let (items, next) = if self.filtered == 0 {
            let end = start.saturating_add(size).min(all.len());
            (json[bounds[start]..bounds[end]].trim_end_matches(',').into(), all.get(end))
        } else {
            let is_visible = |at: &usize| all[*at].settings.is_visible(caller);
            let mut visible = (start..all.len()).filter(is_visible);
            let shown = visible.by_ref().take(size).map(|at| &json[bounds[at]..bounds[at + 1] - 1]);
            (Vec::from_iter(shown).join(",").into(), visible.next().map(|at| &all[at]))
        };
        let next_cursor = next.map(|item| Cow::from(&*item.key));
        Ok(Page { field: T::FIELD, items, next_cursor, depends_on_caller: self.filtered > 0 })
    }

    fn rendered(&self, revision: Revision) -> &Rendered {
        self.rendered[revision.index()].get_or_init(|| {
            let (mut json, mut bounds) = (String::new(), vec![0]);
            for item in self.items() {
                let mut definition = json!(item.definition);
                if let Some((input, output)) = item.settings.shared_schemas() {
                    definition["inputSchema"] = input.clone();
                    if let Some(output) = output {
                        definition["outputSchema"] = output.clone();
                    }
                }
                revision.convert(T::SHAPE, &mut definition);
                json.extend([&definition.to_string(), ","]);
                bounds.push(json.len());
            }
            Arc::new(Rendered { json, bounds })
        })
    }
}
