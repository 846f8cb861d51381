//! Mends two habits of clients that serde would refuse: `2.0` for an integer, and null for an
//! argument that is left out. Nothing else is coerced.

use serde_json::Value;

use super::{COMBINATORS, list};
use crate::wire::whole;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Nulls {
    Keep,
    Drop,
}

pub(super) fn tidy(root: &Value, value: &mut Value, nulls: Nulls) {
    Tidier { root, nulls }.visit(&mut [root].into_iter(), value);
}

struct Tidier<'a> {
    root: &'a Value,
    nulls: Nulls,
}

impl<'a> Tidier<'a> {
    /// All the schemas that may apply are walked together, so each value is visited once.
    fn visit(&self, schemas: &mut dyn Iterator<Item = &'a Value>, value: &mut Value) {
        if !(value.is_f64() || value.is_array() || value.is_object()) {
            return;
        }
        let schemas = self.expand(schemas);
        match value {
            Value::Array(items) => {
                for (at, item) in items.iter_mut().enumerate() {
                    let of_item =
                        |it: &&'a Value| list(it, "prefixItems").get(at).or(it.get("items"));
                    self.visit(&mut schemas.iter().filter_map(of_item), item);
                }
            }
            Value::Object(members) => members.retain(|name, member| {
                self.visit(&mut schemas.iter().flat_map(|it| of_member(it, name)), member);
                !(member.is_null() && self.nulls == Nulls::Drop && self.is_optional(&schemas, name))
            }),
            number => {
                if let Some(integer) = number.as_f64().and_then(whole)
                    && schemas.iter().any(|it| allows(it, "integer"))
                {
                    *number = integer.into();
                }
            }
        }
    }

    /// A property that some schema lets be left out, and none lets be null.
    fn is_optional(&self, schemas: &[&'a Value], name: &str) -> bool {
        let declaring =
            || schemas.iter().copied().filter(|it| it["properties"].get(name).is_some());
        let properties = declaring().map(|it| &it["properties"][name]);
        declaring().any(|it| !list(it, "required").iter().any(|required| required == name))
            && !self.expand(properties).iter().any(|it| allows(it, "null"))
    }

    /// `schemas`, with all that they combine or refer to.
    fn expand(&self, schemas: impl IntoIterator<Item = &'a Value>) -> Vec<&'a Value> {
        let mut unseen: Vec<_> = schemas.into_iter().collect();
        let mut all: Vec<&Value> = Vec::new();
        while let Some(schema) = unseen.pop() {
            if !all.iter().any(|seen| std::ptr::eq(*seen, schema)) {
                all.push(schema);
                unseen.extend(COMBINATORS.iter().flat_map(|keyword| list(schema, keyword)));
                let pointer = schema["$ref"].as_str().and_then(|it| it.strip_prefix('#'));
                unseen.extend(pointer.and_then(|pointer| self.root.pointer(pointer)));
            }
        }
        all
    }
}

/// The schemas that the member `name` may have. Any pattern is taken to match.
fn of_member<'a>(schema: &'a Value, name: &str) -> impl Iterator<Item = &'a Value> {
    let declared = schema["properties"].get(name);
    let patterns = schema["patternProperties"].as_object().into_iter().flat_map(|it| it.values());
    let rest = schema.get("additionalProperties").or(schema.get("unevaluatedProperties"));
    declared.into_iter().chain(patterns.chain(rest).filter(move |_| declared.is_none()))
}

fn allows(schema: &Value, name: &str) -> bool {
    schema["type"] == name || list(schema, "type").iter().any(|it| it == name)
}
