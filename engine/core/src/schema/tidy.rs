//! Mends two habits of clients that serde would refuse: `2.0` for an integer, and null for an
//! argument that is left out. Nothing else is coerced.
//!
//! It goes from text to text, since a tree can take a hundred times the room.

use std::collections::BTreeSet;

use serde_json::{Value, value::RawValue};

use super::{COMBINATORS, MAX_DEPTH, has_type, list};
use crate::{codec::Members, wire::whole};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    /// For a written schema: nulls stay, and no key is an alias.
    Written,
    KeepNulls,
    /// Drops the null of an optional field, or of a key that may be an alias of one. Such a key
    /// stays where unknown keys are denied.
    DropNulls,
    /// Drops it there too.
    DropDeniedNulls,
}

pub(super) fn tidy(root: &Value, json: &str, mode: Mode) -> serde_json::Result<String> {
    let mut tidier = Tidier { root, mode, depth: 0, out: String::new() };
    tidier.visit(&mut [root].into_iter(), json.trim_ascii()).map(|()| tidier.out)
}

struct Tidier<'a> {
    root: &'a Value,
    mode: Mode,
    depth: usize,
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
        self.depth += 1;
        let schemas =
            if mendable && self.depth < MAX_DEPTH { self.expand(schemas) } else { Vec::new() };
        match (first, integer) {
            (Some(b'['), _) if !schemas.is_empty() => self.visit_array(&schemas, json)?,
            (Some(b'{'), _) if !schemas.is_empty() => self.visit_object(&schemas, json)?,
            (_, Some(integer)) if schemas.iter().any(|it| has_type(it, "integer")) => {
                self.out.push_str(&integer);
            }
            _ => self.out.push_str(json),
        }
        self.depth -= 1;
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

    /// Of a repeated key the last is kept, as most readers of JSON would.
    fn visit_object(&mut self, schemas: &[&'a Value], json: &str) -> serde_json::Result<()> {
        let members = Members::of(json).map_err(serde::de::Error::custom)?;
        let mut seen = BTreeSet::new();
        let distinct = Vec::from_iter(members.iter().rev().filter(|it| seen.insert(it.0)));
        // A key that no schema describes may be an alias of any field that is absent.
        let fields = schemas.iter().filter_map(|it| it["properties"].as_object()).flatten();
        let absent = Vec::from_iter(fields.filter(|(name, _)| !seen.contains(name.as_str())));
        let drops_nulls = matches!(self.mode, Mode::DropNulls | Mode::DropDeniedNulls);
        self.out.push('{');
        let start = self.out.len();
        for (name, value) in distinct.into_iter().rev() {
            let mut own = Vec::from_iter(schemas.iter().flat_map(|it| of_member(it, name)));
            let is_unknown = self.mode != Mode::Written && own.iter().all(|it| **it == false);
            if value == "null" && drops_nulls {
                let may_be_alias =
                    is_unknown && absent.iter().any(|(name, _)| self.is_optional(schemas, name));
                let may_go = own.is_empty() || self.mode == Mode::DropDeniedNulls;
                if self.is_optional(schemas, name) || may_be_alias && may_go {
                    continue;
                }
            }
            if is_unknown {
                own.extend(absent.iter().map(|(_, schema)| *schema));
            }
            let separator = if self.out.len() > start { "," } else { "" };
            self.out.extend([separator, &serde_json::to_string(name)?, ":"]);
            self.visit(&mut own.into_iter(), value)?;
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
            && !self.expand(properties).iter().any(|it| has_type(it, "null"))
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
