//! Builds a map or a set without the sort that `collect` uses.

/// `collect` would link another copy of the sort for each kind of item, at about 10 KiB apiece.
pub(crate) fn gather<C: Default + Extend<T>, T>(items: impl IntoIterator<Item = T>) -> C {
    let mut collection = C::default();
    collection.extend(items);
    collection
}
