//! Rewrites a generated schema into the plain form that every host accepts. One property that a
//! host dislikes can hide all of a server's tools.

use serde_json::{Value, json};

use super::{COMBINATORS, list};
use crate::wire::Object;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Direction {
    Input,
    Output,
}

pub(super) fn rewrite(schema: &mut Value, direction: Direction) {
    if *schema == true {
        *schema = json!({});
    }
    if direction == Direction::Input {
        make_optional_properties_plain(schema);
    }
    let Some(object) = schema.as_object_mut() else { return };
    for (keyword, value) in object.iter_mut() {
        match (keyword.as_str(), value) {
            ("properties" | "patternProperties" | "$defs", Value::Object(schemas)) => {
                schemas.values_mut().for_each(|inner| rewrite(inner, direction));
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(schemas)) => {
                schemas.iter_mut().for_each(|inner| rewrite(inner, direction));
            }
            ("items" | "contains" | "propertyNames" | "not" | "if" | "then" | "else", inner)
            | ("additionalProperties" | "unevaluatedProperties" | "unevaluatedItems", inner) => {
                rewrite(inner, direction);
            }
            _ => {}
        }
    }
    object.remove("nullable");
    for (keyword, bound) in take_width(object) {
        object.entry(keyword).or_insert(bound);
    }
    if has_type(object, "object") {
        object.entry("properties").or_insert(json!({}));
    }
    if has_type(object, "array") {
        object.entry("items").or_insert(json!({}));
    }
    make_enum_plain(schema);
    split_type_list(schema);
}

fn has_type(schema: &Object, name: &str) -> bool {
    match schema.get("type") {
        Some(Value::Array(names)) => names.iter().any(|it| it == name),
        other => other.is_some_and(|it| it == name),
    }
}

/// Removes a format such as `uint32`, and returns the bounds it stood for. Those of 64 bits are
/// left to serde, since a JavaScript host would round them.
fn take_width(schema: &mut Object) -> Vec<(&'static str, Value)> {
    if !has_type(schema, "integer") && !has_type(schema, "number") {
        return Vec::new();
    }
    let (minimum, maximum): (i64, i64) =
        match schema.remove("format").as_ref().and_then(Value::as_str) {
            Some("int8") => (i8::MIN.into(), i8::MAX.into()),
            Some("int16") => (i16::MIN.into(), i16::MAX.into()),
            Some("int32") => (i32::MIN.into(), i32::MAX.into()),
            Some("uint8") => (0, u8::MAX.into()),
            Some("uint16") => (0, u16::MAX.into()),
            Some("uint32") => (0, u32::MAX.into()),
            Some("uint" | "uint64" | "uint128") => return vec![("minimum", 0.into())],
            _ => return Vec::new(),
        };
    vec![("minimum", minimum.into()), ("maximum", maximum.into())]
}

/// An optional input is left out of `required`, and has its plain type, unless it is marked
/// `nullable`, as a `Patch` is.
fn make_optional_properties_plain(schema: &mut Value) {
    let required = list(schema, "required").to_vec();
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for (name, property) in properties.into_iter().flatten() {
        if let Some(property) =
            property.as_object_mut().filter(|_| !required.contains(&json!(name)))
        {
            property.retain(|keyword, value| keyword != "default" || !value.is_null());
            if property.get("nullable") != Some(&Value::Bool(true)) {
                forbid_null(property);
            }
        }
    }
}

fn forbid_null(schema: &mut Object) {
    let mut drop_from = |keyword: &str, is_null: fn(&Value) -> bool| {
        let items = schema.get_mut(keyword)?.as_array_mut().filter(|items| items.len() > 1)?;
        items.retain(|item| !is_null(item));
        (items.len() == 1).then(|| items[0].clone())
    };
    drop_from("enum", Value::is_null);
    let only_type = drop_from("type", |name| name == "null");
    let only_branch = drop_from("anyOf", |branch| branch["type"] == "null");
    drop_from("oneOf", |branch| branch["type"] == "null");
    if let Some(name) = only_type {
        schema.insert("type".into(), name);
    }
    if let Some(Value::Object(branch)) = only_branch {
        schema.remove("anyOf");
        for (keyword, value) in branch {
            schema.entry(keyword).or_insert(value);
        }
    }
}

/// Documented variants come as a `oneOf` of constants. Their texts move to the description.
fn make_enum_plain(schema: &mut Value) {
    let is_names =
        |it: &Value| it["type"] == "string" && (it["const"].is_string() || it["enum"].is_array());
    let variants = list(schema, "oneOf");
    if variants.is_empty() || !variants.iter().all(is_names) {
        return;
    }
    let names = variants.iter().flat_map(|it| list(it, "enum").iter().chain(it.get("const")));
    let names: Value = names.cloned().collect();
    let documented =
        |it: &Value| Some(format!("- {}: {}", it["const"].as_str()?, it["description"].as_str()?));
    let own = schema["description"].as_str().map(str::to_owned);
    let lines: Vec<_> = own.into_iter().chain(variants.iter().filter_map(documented)).collect();
    schema.as_object_mut().map(|it| it.remove("oneOf"));
    schema["type"] = "string".into();
    schema["enum"] = names;
    if !lines.is_empty() {
        schema["description"] = lines.join("\n").into();
    }
}

/// `"type": ["string", "null"]` becomes `anyOf`, since some hosts take only one type.
fn split_type_list(schema: &mut Value) {
    const SHARED: [&str; 6] =
        ["$defs", "default", "deprecated", "description", "examples", "title"];
    let names = list(schema, "type").to_vec();
    let plain = !names.is_empty() && COMBINATORS.iter().all(|it| schema.get(it).is_none());
    let Some(object) = schema.as_object_mut().filter(|_| plain) else { return };
    let (shared, mut own): (Object, Object) = std::mem::take(object)
        .into_iter()
        .partition(|(keyword, _)| SHARED.contains(&keyword.as_str()));
    if let Some(Value::Array(values)) = own.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    let branches = names.into_iter().map(|name| {
        let mut branch = if name == "null" { Object::new() } else { own.clone() };
        branch.insert("type".into(), name);
        branch
    });
    *object = shared;
    object.insert("anyOf".into(), branches.collect());
}
