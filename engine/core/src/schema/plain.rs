//! A quick check for the usual value: structs and scalars with one shape each, under their published keys.
//! It reads the text once. Whatever it does not pass is left to the walk, which is the judge.

use super::{
    rules::Rule,
    table::{NodeId, Table},
    values::{OBJECT, Types, type_of},
};
use crate::codec::{Cursor, Unfit};

/// An object of more fields is left to the walk, since each has a bit.
const MAX_FIELDS: usize = 64;
const MAX_DEPTH: usize = 16;

/// A node that combines no others, and says nothing of items or of keys beyond its fields.
#[derive(Debug)]
pub(super) struct Plain {
    types: Types,
    fields: Vec<(String, NodeId)>,
    /// A bit for each of the fields.
    required: u64,
}

impl Plain {
    pub(super) fn of(table: &Table, id: NodeId) -> Option<Self> {
        let (node, [shape]) = (&table.nodes[id], &table.shapes[id][..]) else { return None };
        #[cfg(feature = "validation")]
        if node.validator.is_some() {
            return None;
        }
        let is_plain = shape.nodes == [id]
            && node.patterns.is_empty()
            && node.items.is_none()
            && node.prefix_items.is_empty()
            && node.properties.len() <= MAX_FIELDS;
        if !is_plain {
            return None;
        }
        let fields =
            Vec::from_iter(node.properties.iter().map(|(name, inner)| (name.clone(), *inner)));
        let mut required = 0;
        for key in &shape.required {
            required |= 1 << fields.iter().position(|(name, _)| name == key)?;
        }
        Some(Self { types: !shape.refused_types, fields, required })
    }

    /// Judges a value that is no object.
    #[inline]
    fn takes(&self, rules: &[Rule], json: &str) -> bool {
        self.types & type_of(json) != 0 && rules.iter().all(|rule| rule.holds(json))
    }
}

/// Whether `json` is an object that fits, and has no unknown key. `fits` judges the values that are not plain.
pub(super) fn object_fits(
    table: &Table,
    json: &str,
    fits: &mut dyn FnMut(NodeId, &str) -> bool,
) -> bool {
    let is_plain =
        table.plain[0].is_some() && table.nodes[0].rules.is_empty() && json.starts_with('{');
    is_plain && Cursor::whole(json, |cursor| value(table, 0, cursor, 0, fits)).is_ok()
}

fn value(
    table: &Table,
    id: NodeId,
    cursor: &mut Cursor<'_>,
    depth: usize,
    fits: &mut dyn FnMut(NodeId, &str) -> bool,
) -> Result<(), Unfit> {
    let require = |holds: bool| if holds { Ok(()) } else { Err(Unfit::Syntax) };
    let rules = &table.nodes[id].rules;
    let is_object = cursor.peek() == Some(b'{');
    match &table.plain[id] {
        Some(plain) if !is_object => require(plain.takes(rules, cursor.value()?)),
        Some(plain)
            if plain.types & OBJECT != 0
                && rules.is_empty()
                && depth < MAX_DEPTH
                && (depth == 0 || !plain.fields.is_empty()) =>
        {
            let mut given = 0_u64;
            cursor.object("it", |key, cursor| {
                let position =
                    plain.fields.iter().position(|(name, _)| *name == key).ok_or(Unfit::Syntax)?;
                given |= 1 << position;
                let field = plain.fields[position].1;
                match &table.plain[field] {
                    Some(plain) if plain.types & OBJECT == 0 => {
                        require(plain.takes(&table.nodes[field].rules, cursor.value()?))
                    }
                    _ => value(table, field, cursor, depth + 1, fits),
                }
            })?;
            require(plain.required & !given == 0)
        }
        _ => require(fits(id, cursor.value()?)),
    }
}
