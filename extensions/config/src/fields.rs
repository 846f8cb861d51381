//! Typed access to the fields of a JSON object. Null is absent, and of two fields the later holds.

use jsonc_parser::ast::{Object, Value};
use serde_json::Map;

use crate::Fault;

pub(crate) fn get<'a>(object: &'a Object<'a>, key: &str) -> Option<&'a Value<'a>> {
    let value = &object.properties.iter().rfind(|it| it.name.as_str() == key)?.value;
    value.as_null_keyword().is_none().then_some(value)
}

/// People write a port or a flag without quotes. It is taken as it was written.
pub(crate) fn text_of<'a>(value: &'a Value<'a>) -> Option<&'a str> {
    match value {
        Value::StringLit(text) => Some(&text.value),
        Value::NumberLit(number) => Some(number.value),
        Value::BooleanLit(flag) => Some(if flag.value { "true" } else { "false" }),
        _ => None,
    }
}

pub(crate) fn elements<'a>(value: Option<&'a Value<'a>>) -> &'a [Value<'a>] {
    value.and_then(Value::as_array).map_or(&[], |array| &array.elements)
}

/// The first of these spellings that `object` has.
pub(crate) fn text<'a>(object: &'a Object<'a>, keys: &[&str]) -> Result<Option<&'a str>, Fault> {
    match keys.iter().find_map(|&key| Some((key, get(object, key)?))) {
        Some((_, Value::StringLit(text))) => Ok(Some(&text.value)),
        Some((key, _)) => Err(Fault::field(key, "a string")),
        None => Ok(None),
    }
}

pub(crate) fn flag(object: &Object<'_>, key: &str) -> Result<Option<bool>, Fault> {
    let read = |value| text_of(value).and_then(|it| it.parse().ok());
    let unfit = || Fault::field(key, "`true` or `false`");
    get(object, key).map(|value| read(value).ok_or_else(unfit)).transpose()
}

pub(crate) fn list<'a>(object: &'a Object<'a>, key: &str) -> Result<Vec<&'a str>, Fault> {
    let Some(value) = get(object, key) else { return Ok(Vec::new()) };
    let texts = value.as_array().and_then(|array| array.elements.iter().map(text_of).collect());
    texts.ok_or_else(|| Fault::field(key, "a list of strings"))
}

/// That is how some programs write an empty object.
pub(crate) fn is_empty_list(value: &Value<'_>) -> bool {
    value.as_array().is_some_and(|it| it.elements.is_empty())
}

/// The names and values under `key`. A value may be null.
pub(crate) fn pairs<'a>(
    object: &'a Object<'a>,
    key: &str,
) -> Result<Vec<(&'a str, Option<&'a str>)>, Fault> {
    let Some(value) = get(object, key) else { return Ok(Vec::new()) };
    if is_empty_list(value) {
        return Ok(Vec::new());
    }
    let unfit = || Fault::field(key, "an object whose values are strings");
    let mut pairs = Vec::new();
    for field in &value.as_object().ok_or_else(unfit)?.properties {
        let text = match &field.value {
            Value::NullKeyword(_) => None,
            value => Some(text_of(value).ok_or_else(unfit)?),
        };
        pairs.push((field.name.as_str(), text));
    }
    Ok(pairs)
}

/// The fields of `object` but the `known` ones.
pub(crate) fn others(object: &Object<'_>, known: &[&str]) -> Map<String, serde_json::Value> {
    let others = object.properties.iter().filter(|it| !known.contains(&it.name.as_str()));
    others.map(|it| (it.name.as_str().into(), to_json(&it.value))).collect()
}

fn to_json(value: &Value<'_>) -> serde_json::Value {
    match value {
        Value::StringLit(text) => text.value.to_string().into(),
        Value::NumberLit(number) => number.value.parse().unwrap_or_default(),
        Value::BooleanLit(flag) => flag.value.into(),
        Value::Object(object) => others(object, &[]).into(),
        Value::Array(array) => array.elements.iter().map(to_json).collect(),
        Value::NullKeyword(_) => serde_json::Value::Null,
    }
}
