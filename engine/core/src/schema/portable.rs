//! Rewrites a generated schema into the plain form that strict hosts require. One property that a
//! host dislikes can hide all of a server's tools.

use serde_json::{Value, json};

use super::{COMBINATORS, has_type, list, listed_strings};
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
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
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
    let is_number = has_type(schema, "integer") || has_type(schema, "number");
    let is_object = has_type(schema, "object");
    let is_array = has_type(schema, "array");
    let Some(object) = schema.as_object_mut() else { return };
    object.remove("nullable");
    if is_number {
        replace_width(object);
    }
    if is_object {
        object.entry("properties").or_insert(json!({}));
    }
    if is_array {
        object.entry("items").or_insert(json!({}));
    }
    make_enum_plain(schema);
    split_type_list(schema);
}

/// Puts bounds in the place of a format such as `uint32`. Narrower types come with theirs. Those of
/// 64 bits are left to serde, since a JavaScript host would round them.
fn replace_width(schema: &mut Object) {
    let (minimum, maximum) = match schema.remove("format").as_ref().and_then(Value::as_str) {
        Some("int32") => (json!(i32::MIN), json!(i32::MAX)),
        Some("uint32") => (json!(0), json!(u32::MAX)),
        _ => return,
    };
    schema.entry("minimum").or_insert(minimum);
    schema.entry("maximum").or_insert(maximum);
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
    let variants = list(schema, "oneOf");
    let names = Vec::from_iter(variants.iter().map(listed_strings));
    if names.is_empty() || names.iter().any(Vec::is_empty) {
        return;
    }
    let documented =
        |it: &Value| Some(format!("- {}: {}", it["const"].as_str()?, it["description"].as_str()?));
    let own = schema["description"].as_str().map(str::to_owned);
    let lines: Vec<_> = own.into_iter().chain(variants.iter().filter_map(documented)).collect();
    schema.as_object_mut().map(|it| it.remove("oneOf"));
    schema["type"] = "string".into();
    schema["enum"] = names.concat().into();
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
