//! Checks a value against a schema that a peer wrote, at a bounded cost.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use jsonschema::{PatternOptions, Validator};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::outputs::Verdict;
use crate::wire::excerpt;

const SCHEMA_BYTES: usize = 256 * 1024;
const REGEX_BYTES: usize = 1 << 20;
const PATTERNS: usize = 64;
/// How many times some part of the schema may meet some part of the value.
const STEPS: usize = 8_000_000;
const DEPTH: usize = 256;
/// The memory that compiled schemas may take, by estimate.
const KEPT_BYTES: usize = 128 << 20;
const TOO_COSTLY: &str = "its schema is too costly to check";

/// The schemas that have been used, by their text, so that each is compiled once.
#[derive(Debug, Default)]
pub(super) struct Checker {
    schemas: BTreeMap<Arc<str>, Result<ForeignSchema, String>>,
    bytes: usize,
}

#[derive(Debug)]
struct ForeignSchema {
    schema: Value,
    patterns: usize,
    /// It is compiled only once a value has passed the estimate.
    validator: OnceLock<Result<Validator, String>>,
}

impl Checker {
    /// Holds `json` to `schema`. Nothing is fetched, and patterns run on an engine that never
    /// backtracks. One that it cannot compile, such as a lookahead, is skipped.
    pub(super) fn check(&mut self, schema: &Arc<str>, json: &str) -> Verdict {
        if schema.len() > SCHEMA_BYTES {
            return Verdict::Unknown(format!("its schema is longer than {SCHEMA_BYTES} bytes"));
        }
        if !self.schemas.contains_key(schema) {
            self.keep(schema);
        }
        match &self.schemas[schema] {
            Ok(schema) => schema.check(json).unwrap_or_else(Verdict::Unknown),
            Err(reason) => Verdict::Unknown(reason.clone()),
        }
    }

    fn keep(&mut self, text: &Arc<str>) {
        let schema = ForeignSchema::parse(text);
        let patterns = schema.as_ref().map_or(0, |it| it.patterns);
        // Trees take many times the room of their text, and a pattern has a program and a cache.
        let bytes = 1024 + 128 * text.len() + 2 * REGEX_BYTES * patterns;
        if self.bytes + bytes > KEPT_BYTES {
            *self = Self::default();
        }
        self.bytes += bytes;
        self.schemas.insert(text.clone(), schema);
    }
}

impl ForeignSchema {
    fn parse(text: &str) -> Result<Self, String> {
        let schema: Value = serde_json::from_str(text).map_err(|cause| cause.to_string())?;
        let own_patterns = |it: &Value| {
            usize::from(it["pattern"].is_string())
                + it["patternProperties"].as_object().map_or(0, |all| all.len())
        };
        let patterns = nodes(&schema).map(own_patterns).sum();
        if patterns > PATTERNS {
            return Err(format!("its schema has over {PATTERNS} patterns"));
        }
        if holds_another(&schema) {
            return Err("its schema holds another".into());
        }
        Ok(Self { schema, patterns, validator: OnceLock::new() })
    }

    /// Fails with the reason why nothing can be told.
    fn check(&self, json: &str) -> Result<Verdict, String> {
        let value: Value = serde_json::from_str(json).map_err(|cause| cause.to_string())?;
        Estimate { root: &self.schema, steps: STEPS }.walk(&self.schema, &value, DEPTH)?;
        let validator = self.validator.get_or_init(|| compile_leniently(&self.schema)).as_ref()?;
        let Err(error) = validator.validate(&value) else { return Ok(Verdict::Fits) };
        let path = excerpt(error.instance_path().as_str());
        let fault = excerpt(&error.masked_with("the value").to_string());
        Ok(Verdict::Breaks(format!("at `{path}`: {fault}")))
    }
}

/// Under an id, a reference would lead elsewhere than the estimate thinks.
fn holds_another(schema: &Value) -> bool {
    let is_draft_4 = schema["$schema"].as_str().is_some_and(|it| it.contains("draft-04"));
    let id = if is_draft_4 { "id" } else { "$id" };
    let is_root =
        |it: &Value| it[id].is_string() || it["$schema"].is_string() && it["id"].is_string();
    nodes(schema).skip(1).any(is_root)
}

fn compile_leniently(schema: &Value) -> Result<Validator, String> {
    compile(schema).or_else(|_| {
        let mut schema = schema.clone();
        skip_patterns(&mut schema);
        compile(&schema)
    })
}

fn compile(schema: &Value) -> Result<Validator, String> {
    let patterns = PatternOptions::regex().size_limit(REGEX_BYTES).dfa_size_limit(REGEX_BYTES);
    let validator = jsonschema::options().offline().with_pattern_options(patterns).build(schema);
    validator.map_err(|error| format!("its schema is unusable: {}", excerpt(&error.to_string())))
}

/// Takes out the patterns that do not compile, and the keywords that would reject more for the lack
/// of them. Says whether `schema` may now accept more, as it may if it has a reference.
fn skip_patterns(schema: &mut Value) -> bool {
    fn in_each<'a>(schemas: impl Iterator<Item = &'a mut Value>) -> bool {
        schemas.map(skip_patterns).filter(|is_looser| *is_looser).count() > 0
    }
    let compiles = |pattern: &str| compile(&json!({"pattern": pattern})).is_ok();
    let keywords = match schema {
        Value::Object(keywords) => keywords,
        Value::Array(schemas) => return in_each(schemas.iter_mut()),
        _ => return false,
    };
    let mut looser = Vec::new();
    for (keyword, inner) in keywords.iter_mut() {
        let is_looser = match (keyword.as_str(), inner) {
            ("const" | "enum" | "default" | "examples", _) => false,
            ("$ref", _) => true,
            ("pattern", Value::String(pattern)) => !compiles(pattern),
            (
                "properties" | "patternProperties" | "$defs" | "definitions" | "dependentSchemas"
                | "dependencies",
                Value::Object(named),
            ) => in_each(named.values_mut()),
            (_, inner) => skip_patterns(inner),
        };
        looser.extend(is_looser.then(|| keyword.clone()));
    }
    if let Some(Value::Object(named)) = keywords.get_mut("patternProperties") {
        let count = named.len();
        named.retain(|pattern, _| compiles(pattern));
        if named.len() < count {
            keywords.remove("additionalProperties");
            looser.push("patternProperties".into());
        }
    }
    for keyword in &looser {
        match keyword.as_str() {
            "pattern" | "not" | "if" => drop(keywords.remove(keyword)),
            "contains" => drop(keywords.remove("maxContains")),
            "oneOf" => {
                let branches = keywords.remove(keyword).unwrap_or_default();
                keywords.entry("anyOf").or_insert(branches);
            }
            _ => {}
        }
    }
    if !looser.is_empty() {
        keywords.retain(|keyword, _| !keyword.starts_with("unevaluated"));
    }
    !looser.is_empty()
}

/// `root` first, and then all that it holds.
fn nodes(root: &Value) -> impl Iterator<Item = &Value> {
    let mut pending = vec![root];
    std::iter::from_fn(move || pending.pop().inspect(|node| pending.extend(parts(node))))
}

fn parts(value: &Value) -> impl Iterator<Item = &Value> {
    let members = value.as_object().into_iter().flat_map(|it| it.values());
    value.as_array().into_iter().flatten().chain(members)
}

/// The JSON pointer in a reference to a part of the same schema.
fn pointer(reference: &str) -> Option<Cow<'_, str>> {
    let pointer = percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?;
    // Readers differ on whether an encoded slash separates.
    (pointer.matches('/').count() == reference.matches('/').count()).then_some(pointer)
}

/// The steps that it takes to read all of a value.
fn weight(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len() / 64,
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(members) => {
            members.iter().map(|(name, it)| name.len() / 64 + weight(it)).sum()
        }
        _ => 0,
    }
}

/// Goes every way that a validator might, since references let a short schema take for ever.
struct Estimate<'a> {
    root: &'a Value,
    steps: usize,
}

impl Estimate<'_> {
    fn spend(&mut self, steps: usize) -> Result<(), String> {
        self.steps = self.steps.checked_sub(steps).ok_or(TOO_COSTLY)?;
        Ok(())
    }

    fn walk(&mut self, schema: &Value, value: &Value, depth: usize) -> Result<(), String> {
        self.spend(1 + value.as_str().map_or(0, |text| text.len() / 64))?;
        let depth = depth.checked_sub(1).ok_or(TOO_COSTLY)?;
        if let Value::Array(schemas) = schema {
            return schemas.iter().try_for_each(|schema| self.walk(schema, value, depth));
        }
        // To learn what is unevaluated, a validator goes through the other keywords again.
        let repeats =
            ["unevaluatedItems", "unevaluatedProperties"].iter().filter_map(|it| schema.get(it));
        (0..=repeats.count()).try_for_each(|_| self.apply(schema, value, depth))
    }

    fn apply(&mut self, schema: &Value, value: &Value, depth: usize) -> Result<(), String> {
        let names = || value.as_object().into_iter().flat_map(|it| it.keys());
        for (keyword, inner) in schema.as_object().into_iter().flatten() {
            let named = || inner.as_object().into_iter().flatten();
            self.spend(1)?;
            match keyword.as_str() {
                "$ref" => {
                    self.spend(inner.as_str().map_or(0, str::len))?;
                    let target = inner.as_str().and_then(|it| self.root.pointer(&pointer(it)?));
                    let foreign = || {
                        format!(
                            "its schema refers to {}, which is no part of it",
                            excerpt(&inner.to_string())
                        )
                    };
                    self.walk(target.ok_or_else(foreign)?, value, depth)?;
                }
                "$dynamicRef" | "$recursiveRef" => {
                    return Err(format!("its schema uses `{keyword}`"));
                }
                "const" | "enum" | "required" | "dependentRequired" => self.spend(weight(inner))?,
                "uniqueItems" => self.spend(weight(value))?,
                "propertyNames" => {
                    names().try_for_each(|name| self.walk(inner, &name.as_str().into(), depth))?;
                }
                "properties" => {
                    for (name, schema) in named() {
                        self.walk(
                            value.get(name).map_or(&Value::Null, |_| schema),
                            &value[name],
                            depth,
                        )?;
                    }
                }
                "dependentSchemas" | "dependencies" => {
                    named().try_for_each(|(_, it)| self.walk(it, value, depth))?
                }
                "patternProperties" => {
                    named().try_for_each(|(_, it)| {
                        self.spend(names().map(|name| name.len() / 64).sum())?;
                        parts(value).try_for_each(|part| self.walk(it, part, depth))
                    })?;
                }
                "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else" => {
                    self.walk(inner, value, depth)?;
                }
                "items"
                | "prefixItems"
                | "additionalItems"
                | "unevaluatedItems"
                | "contains"
                | "additionalProperties"
                | "unevaluatedProperties" => {
                    parts(value).try_for_each(|part| self.walk(inner, part, depth))?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schema_is_compiled_once_and_only_so_many_are_kept() {
        let mut checker = Checker::default();
        let schema = |n: usize| Arc::from(json!({"pattern": format!("^{n}$")}).to_string());
        for _ in 0..2 {
            assert!(matches!(checker.check(&schema(0), r#""0""#), Verdict::Fits));
        }
        assert!(checker.bytes < 3 * REGEX_BYTES);
        assert!(checker.schemas[&schema(0)].as_ref().unwrap().validator.get().is_some());
        for n in 1..200 {
            assert!(matches!(checker.check(&schema(n), r#""0""#), Verdict::Breaks(_)));
            assert!(checker.schemas.len() <= PATTERNS);
        }
    }
}
