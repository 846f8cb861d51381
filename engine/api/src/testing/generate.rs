//! Makes JSON that fits a schema, from a fuzzer's bytes. What it does not follow, such as
//! `pattern`, is left for the fuzzer to find.

use arbitrary::{Result, Unstructured};
use serde_json::{Value, json};

use crate::wire::Object;

/// Past this depth only what is required is made, and past twice this nothing is.
const DEPTH: usize = 8;
/// How many items or characters there are at most, whatever the schema demands.
const MAX_LENGTH: usize = 1024;
const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];

pub(super) fn value_for(schema: &Value, bytes: &mut Unstructured<'_>) -> Value {
    Generator { root: schema, bytes, fuel: 16 * MAX_LENGTH }.value(schema, 0).unwrap_or_default()
}

/// Short text is the more useful, and leaves bytes for what follows.
pub(super) fn text(bytes: &mut Unstructured<'_>) -> Result<String> {
    let length = bytes.int_in_range(0..=63)?.min(bytes.len());
    Ok(String::from_utf8_lossy(bytes.bytes(length)?).into_owned())
}

struct Generator<'a, 'b> {
    root: &'a Value,
    bytes: &'a mut Unstructured<'b>,
    /// How many more values may be made, since a recursive schema can demand any number.
    fuel: usize,
}

impl Generator<'_, '_> {
    fn value(&mut self, schema: &Value, depth: usize) -> Result<Value> {
        if depth > 2 * DEPTH || self.fuel == 0 {
            return Ok(Value::Null);
        }
        self.fuel -= 1;
        if let Some(constant) = schema.get("const") {
            return Ok(constant.clone());
        }
        if let Some(choices) = schema["enum"].as_array() {
            return self.bytes.choose(choices).cloned();
        }
        let examples = Vec::from_iter(items(&schema["examples"]).chain(schema.get("default")));
        if !examples.is_empty() && self.bytes.ratio(1, 4)? {
            return Ok(Value::clone(self.bytes.choose(&examples)?));
        }

        let mut parts = Vec::from_iter(items(&schema["allOf"]));
        parts.extend(
            schema["$ref"].as_str().and_then(|it| self.root.pointer(it.strip_prefix('#')?)),
        );
        for choices in ["anyOf", "oneOf"].iter().filter_map(|key| schema[key].as_array()) {
            parts.push(self.bytes.choose(choices)?);
        }
        let mut value = match parts.is_empty() || schema.get("properties").is_some() {
            true => self.typed(schema, depth)?,
            false => Value::Null,
        };
        for part in parts {
            match (&mut value, self.value(part, depth + 1)?) {
                (Value::Object(object), Value::Object(more)) => object.extend(more),
                (Value::Null, other) => value = other,
                _ => {}
            }
        }
        Ok(value)
    }

    fn typed(&mut self, schema: &Value, depth: usize) -> Result<Value> {
        let kind = match &schema["type"] {
            Value::String(kind) => kind,
            Value::Array(kinds) => self.bytes.choose(kinds)?.as_str().unwrap_or_default(),
            _ if schema.get("properties").is_some() => "object",
            _ => self.bytes.choose(&TYPES)?,
        };
        Ok(match kind {
            "boolean" => self.bytes.arbitrary::<bool>()?.into(),
            "integer" => self.integer(schema)?,
            "number" => {
                let number = Some(self.bytes.arbitrary::<f64>()?).filter(|it| it.is_finite());
                let low = schema["minimum"].as_f64().unwrap_or(f64::MIN);
                let high = schema["maximum"].as_f64().unwrap_or(f64::MAX);
                number.unwrap_or_default().max(low).min(high).into()
            }
            "string" => {
                let (text, (least, most)) = (text(self.bytes)?, lengths(schema, "Length"));
                let length = text.chars().count().max(least).min(most);
                String::from_iter(text.chars().chain(std::iter::repeat('a')).take(length)).into()
            }
            "array" => {
                let (least, most) = lengths(schema, "Items");
                let extra = if depth < DEPTH { self.bytes.int_in_range(0..=4)? } else { 0 };
                let item = |at| schema["prefixItems"].get(at).unwrap_or(&schema["items"]);
                let all = (0..most.min(least + extra)).map(|at| self.value(item(at), depth + 1));
                all.collect::<Result<_>>()?
            }
            "object" => self.object(schema, depth)?.into(),
            _ => Value::Null,
        })
    }

    /// Small values and the ends of the range are as likely as all the rest.
    fn integer(&mut self, schema: &Value) -> Result<Value> {
        let bound = |key: &str| schema[key].as_number().and_then(|it| it.as_i128());
        let (least, most): (i128, i128) = match schema["format"].as_str() {
            Some("int32") => (i32::MIN.into(), i32::MAX.into()),
            Some("uint32") => (0, u32::MAX.into()),
            Some("uint" | "uint64") => (0, u64::MAX.into()),
            _ => (i64::MIN.into(), i64::MAX.into()),
        };
        let low = bound("minimum").or(bound("exclusiveMinimum").map(|it| it + 1)).unwrap_or(least);
        let high = bound("maximum").or(bound("exclusiveMaximum").map(|it| it - 1)).unwrap_or(most);
        let high = high.max(low);
        let number = match self.bytes.int_in_range(0..=3)? {
            0 => i128::from(self.bytes.arbitrary::<i8>()?).clamp(low, high),
            1 => low,
            2 => high,
            _ => self.bytes.int_in_range(low..=high)?,
        };
        let step = bound("multipleOf").filter(|step| *step > 0).unwrap_or(1);
        Ok(json!(serde_json::Number::from_i128(number - number % step)))
    }

    fn object(&mut self, schema: &Value, depth: usize) -> Result<Object> {
        let mut object = Object::new();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let is_required = items(&schema["required"]).any(|it| it == name);
            if is_required || depth < DEPTH && self.bytes.arbitrary()? {
                object.insert(name.clone(), self.value(property, depth + 1)?);
            }
        }
        let others = &schema["additionalProperties"];
        let is_map = others.is_object() || (*others != false && schema.get("properties").is_none());
        while is_map && depth < DEPTH && self.bytes.arbitrary()? {
            let (name, value) = (text(self.bytes)?, self.value(others, depth + 1)?);
            object.entry(name).or_insert(value);
        }
        Ok(object)
    }
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn lengths(schema: &Value, of: &str) -> (usize, usize) {
    let bound = |end| Some(schema[format!("{end}{of}")].as_u64()?.min(MAX_LENGTH as u64) as usize);
    (bound("min").unwrap_or(0), bound("max").unwrap_or(MAX_LENGTH))
}
