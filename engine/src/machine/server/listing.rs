//! A list that a server offers: its entries by key, and its pages as ready-made JSON.

use std::{
    borrow::Cow,
    collections::HashMap,
    hash::{BuildHasherDefault, DefaultHasher},
    sync::{Arc, OnceLock},
};

use serde::Serialize;

use super::Entry;
use crate::{
    machine::rules::Shape,
    version::Revision,
    wire::{self, RpcError, excerpt},
};

pub(crate) trait Listed: Serialize {
    /// The member of the list's result that holds the entries.
    const FIELD: &str;
    const SHAPE: Shape;

    fn key(&self) -> &str;
}

impl Listed for wire::Tool {
    const FIELD: &str = "tools";
    const SHAPE: Shape = Shape::Tool;

    fn key(&self) -> &str {
        &self.name
    }
}

/// The keys are the author's, not a peer's, so a fixed hash seed is safe.
pub(crate) type ByName<T> = HashMap<Arc<str>, T, BuildHasherDefault<DefaultHasher>>;

#[derive(Clone, Debug)]
pub(crate) struct Listing<T> {
    /// In the order they were added.
    entries: Vec<Arc<Entry<T>>>,
    positions: ByName<usize>,
    rendered: [OnceLock<Arc<Rendered>>; Revision::COUNT],
}

/// Every entry in one revision's form, each followed by a comma.
#[derive(Debug)]
struct Rendered {
    json: String,
    /// Where each entry starts, and where the last one ends.
    bounds: Vec<usize>,
}

pub(super) struct Page<'a> {
    pub(super) field: &'static str,
    /// The inside of the JSON array.
    pub(super) items: Cow<'a, str>,
    pub(super) next_cursor: Option<&'a str>,
}

impl<T> Default for Listing<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), positions: ByName::default(), rendered: Default::default() }
    }
}

impl<T: Listed> Listing<T> {
    /// Says whether the key was free.
    pub(super) fn add(&mut self, entry: Entry<T>) -> bool {
        let key = entry.definition.key();
        if self.positions.contains_key(key) {
            return false;
        }
        self.positions.insert(key.into(), self.entries.len());
        self.entries.push(Arc::new(entry));
        self.rendered = Default::default();
        true
    }

    pub(crate) fn get(&self, key: &str) -> Option<(&Arc<str>, &Entry<T>)> {
        self.positions.get_key_value(key).map(|(key, &at)| (key, &*self.entries[at]))
    }

    pub(super) fn definitions(&self) -> impl Iterator<Item = &T> {
        self.entries.iter().map(|entry| &entry.definition)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// A cursor is the key of its page's first entry, so it holds on every replica.
    pub(super) fn page(
        &self,
        revision: Revision,
        cursor: Option<&str>,
        size: usize,
    ) -> Result<Page<'_>, RpcError> {
        let start = match cursor {
            // Some clients ask for the first page with an empty cursor.
            None | Some("") => 0,
            Some(cursor) => *self.positions.get(cursor).ok_or_else(|| {
                let cursor = excerpt(cursor);
                RpcError::invalid_params(format!("Invalid cursor `{cursor}`; list from the start"))
            })?,
        };
        let end = start.saturating_add(size).min(self.entries.len());
        let Rendered { json, bounds } = self.rendered(revision);
        Ok(Page {
            field: T::FIELD,
            items: json[bounds[start]..bounds[end]].trim_end_matches(',').into(),
            next_cursor: self.entries.get(end).map(|entry| entry.definition.key()),
        })
    }

    fn rendered(&self, revision: Revision) -> &Rendered {
        self.rendered[revision.index()].get_or_init(|| {
            let (mut json, mut bounds) = (String::new(), vec![0]);
            for definition in self.definitions() {
                json.extend([&revision.render(T::SHAPE, definition).to_string(), ","]);
                bounds.push(json.len());
            }
            Arc::new(Rendered { json, bounds })
        })
    }
}
