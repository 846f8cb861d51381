//! Gives a schema the root that hosts insist on: an object with properties, and no combinator.

use serde_json::{Value, json};

use super::{COMBINATORS, list, listed_strings, variants};
use crate::wire::Object;

/// Whether only objects can satisfy `schema`.
pub(super) fn is_object(schema: &Value) -> bool {
    let all_objects = |keyword| {
        let branches = list(schema, keyword);
        !branches.is_empty() && branches.iter().all(is_object)
    };
    schema["type"] == "object" || COMBINATORS.into_iter().any(all_objects)
}

/// The schema to publish, and the one to check if that is stricter. The variants of an enum are
/// published as one object with all their fields, whose descriptions say which goes with which.
pub(super) fn as_plain_object(mut schema: Value) -> (Value, Option<Value>) {
    let says_nothing = schema.as_object().is_some_and(|it| it.keys().all(|it| it == "description"));
    if !says_nothing && !is_object(&schema) {
        return (schema, None);
    }
    let Fields { properties, required, .. } = Fields::of(&schema);
    schema["type"] = "object".into();
    let mut published = schema.clone();
    published["properties"] = properties.into();
    if !required.is_empty() {
        published["required"] = required.into();
    }
    if let Some(root) = published.as_object_mut() {
        root.retain(|keyword, _| !COMBINATORS.contains(&keyword.as_str()));
    }
    variants::describe(&mut published, &schema);
    let exact = (published != schema).then_some(schema);
    (published, exact)
}

pub(super) struct Fields {
    pub(super) properties: Object,
    pub(super) required: Vec<Value>,
    /// The schemas of a map's values, which may come under any name.
    rest: Vec<Value>,
}

impl Fields {
    pub(super) fn of(schema: &Value) -> Self {
        let own = Self {
            properties: schema["properties"].as_object().cloned().unwrap_or_default(),
            required: list(schema, "required").to_vec(),
            rest: Vec::from_iter(
                schema.get("additionalProperties").filter(|it| it.is_object()).cloned(),
            ),
        };
        let choice = |keyword| list(schema, keyword).iter().map(Self::of).reduce(Self::or);
        let parts = list(schema, "allOf").iter().map(Self::of);
        parts.chain(choice("anyOf")).chain(choice("oneOf")).fold(own, Self::and)
    }

    fn and(mut self, other: Self) -> Self {
        for (name, property) in other.properties {
            self.properties.entry(name).or_insert(property);
        }
        extend_distinct(&mut self.required, other.required);
        extend_distinct(&mut self.rest, other.rest);
        self
    }

    fn or(mut self, mut other: Self) -> Self {
        self.admit_values_of(&other);
        other.admit_values_of(&self);
        extend_distinct(&mut self.rest, other.rest);
        for (name, property) in other.properties {
            let merged = self.properties.entry(name).or_insert_with(|| property.clone());
            *merged = either(merged.take(), property);
        }
        self.required.retain(|name| other.required.contains(name));
        self
    }

    /// One variant's field may be another variant's map key.
    fn admit_values_of(&mut self, other: &Self) {
        for (name, property) in &mut self.properties {
            if !other.properties.contains_key(name) {
                *property = other.rest.iter().cloned().fold(property.take(), either);
            }
        }
    }
}

/// The tags of two variants become one `enum`. Anything else becomes `anyOf`, which keeps each
/// side's description.
fn either(first: Value, second: Value) -> Value {
    if first == second {
        return first;
    }
    let mut all = listed_strings(&first);
    let more = listed_strings(&second);
    let is_described = [&first, &second].iter().any(|it| it.get("description").is_some());
    if !is_described && !all.is_empty() && !more.is_empty() {
        extend_distinct(&mut all, more);
        return json!({"type": "string", "enum": all});
    }
    let is_bare_choice =
        first.as_object().is_some_and(|it| it.len() == 1) && first["anyOf"].is_array();
    let mut branches = if is_bare_choice { list(&first, "anyOf").to_vec() } else { vec![first] };
    extend_distinct(&mut branches, vec![second]);
    json!({"anyOf": branches})
}

fn extend_distinct(items: &mut Vec<Value>, mut more: Vec<Value>) {
    more.retain(|item| !items.contains(item));
    items.append(&mut more);
}
