//! Mends two habits of clients that serde would refuse: `2.0` for an integer, and null for an
//! argument that is left out. Nothing else is coerced.
//!
//! It goes from text to text, since a tree can take a hundred times the room.

use std::collections::BTreeSet;

use serde_json::{Value, value::RawValue};

use super::{COMBINATORS, list};
use crate::{codec::Members, wire::whole};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Nulls {
    Keep,
    Drop,
}

pub(super) fn tidy(root: &Value, json: &str, nulls: Nulls) -> serde_json::Result<String> {
    let mut tidier = Tidier { root, nulls, out: String::with_capacity(json.len()) };
    tidier.visit(&mut [root].into_iter(), json).map(|()| tidier.out)
}

struct Tidier<'a> {
    root: &'a Value,
    nulls: Nulls,
    out: String,
}

impl<'a> Tidier<'a> {
    /// All the schemas that may apply are walked together, so each value is visited once.
    fn visit(
        &mut self,
        schemas: &mut dyn Iterator<Item = &'a Value>,
        json: &str,
    ) -> serde_json::Result<()> {
        let (first, integer) = (json.bytes().next(), as_integer(json));
        let mendable = matches!(first, Some(b'[' | b'{')) || integer.is_some();
        let schemas = if mendable { self.expand(schemas) } else { Vec::new() };
        match (first, integer) {
            (Some(b'['), _) if !schemas.is_empty() => self.visit_array(&schemas, json)?,
            (Some(b'{'), _) if !schemas.is_empty() => self.visit_object(&schemas, json)?,
            (_, Some(integer)) if schemas.iter().any(|it| allows(it, "integer")) => {
                self.out.push_str(&integer);
            }
            _ => self.out.push_str(json),
        }
        Ok(())
    }

    fn visit_array(&mut self, schemas: &[&'a Value], json: &str) -> serde_json::Result<()> {
        self.out.push('[');
        for (at, item) in serde_json::from_str::<Vec<&RawValue>>(json)?.into_iter().enumerate() {
            self.out.extend((at > 0).then_some(','));
            let of_item = |it: &&'a Value| list(it, "prefixItems").get(at).or(it.get("items"));
            self.visit(&mut schemas.iter().filter_map(of_item), item.get())?;
        }
        self.out.push(']');
        Ok(())
    }

    /// Of a repeated key the last is kept, which is the one that the validator reads.
    fn visit_object(&mut self, schemas: &[&'a Value], json: &str) -> serde_json::Result<()> {
        let (members, mut seen) =
            (Members::of(json).map_err(serde::de::Error::custom)?, BTreeSet::new());
        let is_left_out = |(name, value): &(&str, &str)| {
            *value == "null" && self.nulls == Nulls::Drop && self.is_optional(schemas, name)
        };
        let kept =
            members.iter().rev().filter(|it| seen.insert(it.0)).filter(|it| !is_left_out(it));
        let kept = Vec::from_iter(kept);
        self.out.push('{');
        for (at, (name, value)) in kept.into_iter().rev().enumerate() {
            self.out.extend([if at > 0 { "," } else { "" }, &serde_json::to_string(name)?, ":"]);
            self.visit(&mut schemas.iter().flat_map(|it| of_member(it, name)), value)?;
        }
        self.out.push('}');
        Ok(())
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

/// The plain spelling of a whole number that has a fraction or an exponent.
fn as_integer(json: &str) -> Option<String> {
    if !json.starts_with(|first: char| first == '-' || first.is_ascii_digit()) {
        return None;
    }
    if json.contains(['e', 'E']) {
        return whole(json.parse().ok()?).map(|integer| integer.to_string());
    }
    let (digits, fraction) = json.split_once('.').unwrap_or((json, ""));
    let integer = digits.parse::<i128>().ok().filter(|_| fraction.bytes().all(|it| it == b'0'));
    integer.map(|integer| integer.to_string()).filter(|plain| plain != json)
}
