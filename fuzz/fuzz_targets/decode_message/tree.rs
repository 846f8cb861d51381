//! The shape of a JSON text. Unlike `Value`, it keeps repeated keys and treats no key as special.

use std::{fmt, iter, slice};

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

pub enum Tree {
    Null,
    Scalar,
    Array(Vec<Tree>),
    Object(Vec<(String, Tree)>),
}

impl Tree {
    /// The members of a batch, or else itself.
    pub fn messages(&self) -> &[Self] {
        match self {
            Self::Array(items) => items,
            single => slice::from_ref(single),
        }
    }

    /// Every value given for `key`.
    pub fn get(&self, key: &str) -> impl Iterator<Item = &Self> {
        self.members().iter().filter(move |(name, _)| name == key).map(|(_, value)| value)
    }

    pub fn repeats(&self, key: &str) -> bool {
        self.get(key).count() > 1
    }

    /// An empty list will do for an object.
    pub fn is_object_or_null(&self) -> bool {
        matches!(self, Self::Object(_) | Self::Null)
            || matches!(self, Self::Array(items) if items.is_empty())
    }

    pub fn depth(&self) -> usize {
        match self {
            Self::Null | Self::Scalar => 0,
            _ => 1 + self.children().map(Self::depth).max().unwrap_or(0),
        }
    }

    pub fn values(&self) -> usize {
        1 + self.children().map(Self::values).sum::<usize>()
    }

    pub fn has_key_beginning(&self, prefix: &str) -> bool {
        self.members().iter().any(|(key, _)| key.starts_with(prefix))
            || self.children().any(|child| child.has_key_beginning(prefix))
    }

    fn members(&self) -> &[(String, Self)] {
        if let Self::Object(members) = self { members } else { &[] }
    }

    fn children(&self) -> impl Iterator<Item = &Self> {
        let items: &[Self] = if let Self::Array(items) = self { items } else { &[] };
        items.iter().chain(self.members().iter().map(|(_, value)| value))
    }
}

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TreeVisitor)
    }
}

struct TreeVisitor;

macro_rules! scalars {
    ($($visit:ident: $type:ty),*) => {$(
        fn $visit<E>(self, _: $type) -> Result<Tree, E> {
            Ok(Tree::Scalar)
        }
    )*};
}

impl<'de> Visitor<'de> for TreeVisitor {
    type Value = Tree;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Tree, E> {
        Ok(Tree::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Tree, A::Error> {
        iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Tree::Array)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Tree, A::Error> {
        iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Tree::Object)
    }
}
