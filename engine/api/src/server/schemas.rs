//! Lets all handlers of one type share its schema, which would else be most of what a tool holds.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::{Arc, Mutex, Weak},
};

use crate::{
    runtime::{OwnKeys, lock},
    schema::Schema,
};

/// By the hash of what they publish.
static SHARED: Mutex<OwnKeys<u64, Weak<Schema>>> =
    Mutex::new(OwnKeys::with_hasher(BuildHasherDefault::new()));

/// A generated schema that is in use and is like `schema`, or else that itself.
pub(super) fn share(schema: Arc<Schema>) -> Arc<Schema> {
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(schema.published());
    let mut shared = lock(&SHARED);
    if let Some(known) = shared.get(&hash).and_then(Weak::upgrade).filter(|it| it.is_like(&schema))
    {
        return known;
    }
    // A type may make its schema at run time, so those that are gone are forgotten now and then.
    if shared.len().is_multiple_of(1024) {
        shared.retain(|_, known| known.strong_count() > 0);
    }
    shared.insert(hash, Arc::downgrade(&schema));
    schema
}
