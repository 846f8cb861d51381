//! Checks a value against a schema that a peer wrote, at a bounded cost.

use jsonschema::PatternOptions;
use serde_json::Value;

use crate::wire::excerpt;

const SCHEMA_BYTES: usize = 256 * 1024;
const REGEX_BYTES: usize = 1 << 20;
const PATTERNS: usize = 64;
/// How many times some part of the schema may meet some part of the value.
const STEPS: usize = 4_000_000;
const DEPTH: usize = 256;

/// What is wrong with `value`, or why it cannot be told. Nothing is fetched, and patterns run on an
/// engine that never backtracks.
pub(crate) fn check_foreign(schema: &Value, value: &Value) -> Result<(), String> {
    let text = schema.to_string();
    if text.len() > SCHEMA_BYTES || text.matches(r#""pattern"#).count() > PATTERNS {
        return Err(format!(
            "its schema is longer than {SCHEMA_BYTES} bytes, or has over {PATTERNS} patterns"
        ));
    }
    Estimate { root: schema, steps: STEPS }.walk(schema, value, DEPTH)?;
    let patterns = PatternOptions::regex().size_limit(REGEX_BYTES).dfa_size_limit(REGEX_BYTES);
    let validator = jsonschema::options().offline().with_pattern_options(patterns).build(schema);
    let validator = validator
        .map_err(|error| format!("its schema is unusable: {}", excerpt(&error.to_string())))?;
    validator.validate(value).map_err(|error| {
        let (path, fault) =
            (error.instance_path().as_str(), error.masked_with("the value").to_string());
        format!("at `{}`: {}", excerpt(path), excerpt(&fault))
    })
}

/// Goes every way that a validator might, since references let a short schema take for ever.
struct Estimate<'a> {
    root: &'a Value,
    steps: usize,
}

impl Estimate<'_> {
    fn walk(&mut self, schema: &Value, value: &Value, depth: usize) -> Result<(), String> {
        let too_costly = || "its schema is too costly to check".to_owned();
        let cost = 1 + value.as_str().map_or(0, |text| text.len() / 64);
        self.steps = self.steps.checked_sub(cost).ok_or_else(too_costly)?;
        let depth = depth.checked_sub(1).ok_or_else(too_costly)?;
        if let Value::Array(schemas) = schema {
            return schemas.iter().try_for_each(|schema| self.walk(schema, value, depth));
        }
        let parts = || {
            value
                .as_array()
                .into_iter()
                .flatten()
                .chain(value.as_object().into_iter().flat_map(|it| it.values()))
        };
        for (keyword, inner) in schema.as_object().into_iter().flatten() {
            let named = || inner.as_object().into_iter().flatten();
            match keyword.as_str() {
                "$ref" => {
                    let target =
                        inner.as_str().and_then(|it| self.root.pointer(it.strip_prefix('#')?));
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
                "$id" if !std::ptr::eq(schema, self.root) => {
                    return Err("its schema holds another".into());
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
                        parts().try_for_each(|part| self.walk(it, part, depth))
                    })?;
                }
                "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else" | "enum"
                | "required" => {
                    self.walk(inner, value, depth)?;
                }
                "items"
                | "prefixItems"
                | "additionalItems"
                | "unevaluatedItems"
                | "contains"
                | "uniqueItems"
                | "additionalProperties"
                | "unevaluatedProperties"
                | "propertyNames" => {
                    parts().try_for_each(|part| self.walk(inner, part, depth))?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}
