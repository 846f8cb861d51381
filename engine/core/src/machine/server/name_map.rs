//! A map whose copies share all but what has been changed, so that editing a copy of a large catalog costs
//! no more than editing a small one. It is a hash trie.

use std::{
    hash::{DefaultHasher, Hasher},
    sync::Arc,
};

/// Up to this many entries are compared one by one.
const FEW: usize = 8;
/// Each level takes this many bits of a name's hash.
const BITS: u32 = 4;

#[derive(Clone, Debug)]
pub(super) struct NameMap<V>(Arc<Node<V>>);

#[derive(Clone, Debug)]
enum Node<V> {
    Entries(Vec<(Arc<str>, V)>),
    Branches(Vec<NameMap<V>>),
}

/// The names are the author's, not a peer's, so a fixed seed is safe.
fn hash(name: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(name.as_bytes());
    hasher.finish()
}

fn branch(hash: u64, depth: u32) -> usize {
    (hash >> (depth * BITS)) as usize % (1 << BITS)
}

impl<V> Default for NameMap<V> {
    fn default() -> Self {
        Self(Arc::new(Node::Entries(Vec::new())))
    }
}

impl<V: Clone> NameMap<V> {
    pub(super) fn get(&self, name: &str) -> Option<&V> {
        let (mut map, mut depth, mut hashed) = (self, 0, None);
        loop {
            match &*map.0 {
                Node::Entries(entries) => {
                    return entries.iter().find(|it| *it.0 == *name).map(|it| &it.1);
                }
                Node::Branches(maps) => {
                    map = &maps[branch(*hashed.get_or_insert_with(|| hash(name)), depth)];
                    depth += 1;
                }
            }
        }
    }

    /// Sets or removes the value of `name`, and gives the one that it had.
    pub(super) fn set(&mut self, name: &str, value: Option<V>) -> Option<V> {
        self.set_below(0, name, value)
    }

    fn set_below(&mut self, depth: u32, name: &str, value: Option<V>) -> Option<V> {
        let node = Arc::make_mut(&mut self.0);
        let entries = match node {
            Node::Entries(entries) => entries,
            Node::Branches(maps) => {
                return maps[branch(hash(name), depth)].set_below(depth + 1, name, value);
            }
        };
        let earlier = entries.iter().position(|it| *it.0 == *name).map(|at| entries.remove(at).1);
        entries.extend(value.map(|value| (name.into(), value)));
        if entries.len() > FEW && depth * BITS < u64::BITS {
            let entries = std::mem::take(entries);
            *node = Node::Branches(vec![Self::default(); 1 << BITS]);
            for (name, value) in entries {
                self.set_below(depth, &name, Some(value));
            }
        }
        earlier
    }

    /// Adds its values to `all`, in no order.
    pub(super) fn collect_into(&self, all: &mut Vec<V>) {
        match &*self.0 {
            Node::Entries(entries) => all.extend(entries.iter().map(|it| it.1.clone())),
            Node::Branches(maps) => maps.iter().for_each(|map| map.collect_into(all)),
        }
    }
}
