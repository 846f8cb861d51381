//! Rewrites a schema so that, where no alternative fits, only the one that was meant is blamed.
//!
//! Left alone, the validator says only that nothing fits, and first gathers the faults of every
//! alternative. For a recursive enum that takes time exponential in the depth of the input.

use serde_json::{Value, json};

use super::list;
use crate::wire::Object;

/// `schema`, with a chain of `if` in the place of each `anyOf` and `oneOf`. It explains, and does
/// not judge: it lets through a value that fits two alternatives of a `oneOf`.
pub(super) fn decided(schema: &Value) -> Value {
    let object = match schema {
        Value::Array(items) => return items.iter().map(decided).collect(),
        Value::Object(object) => object,
        other => return other.clone(),
    };
    let mut object: Object = object.iter().map(|(key, it)| (key.clone(), decided(it))).collect();
    for keyword in ["anyOf", "oneOf"] {
        if let Some(choice) = object.get(keyword).and_then(Value::as_array).map(|it| decide(it)) {
            object.remove(keyword);
            if let Value::Array(parts) = object.entry("allOf").or_insert(json!([])) {
                parts.push(choice);
            }
        }
    }
    object.into()
}

fn decide(branches: &[Value]) -> Value {
    let outline = outline(branches);
    let none_meant = json!({"if": outline, "then": {"not": true}, "else": outline});
    let meant = branches.iter().rfold(
        none_meant,
        |otherwise, branch| json!({"if": sign(branch), "then": branch, "else": otherwise}),
    );
    json!({"if": {"anyOf": branches}, "else": meant})
}

/// What shows that a value was meant for `branch`: its type, and its tag or else its fields.
fn sign(branch: &Value) -> Value {
    let mut sign = match tag(branch) {
        Some((name, value)) => json!({"required": [name], "properties": {name: {"const": value}}}),
        None => json!({"required": list(branch, "required")}),
    };
    if let Some(names) = branch.get("type") {
        sign["type"] = names.clone();
    }
    sign
}

/// What all the `branches` ask for: one of their types, and one of their tags.
fn outline(branches: &[Value]) -> Value {
    let mut outline = json!({});
    if let Some(mut types) =
        branches.iter().map(|it| it["type"].as_str()).collect::<Option<Vec<_>>>()
    {
        types.sort_unstable();
        types.dedup();
        outline["type"] = types.into();
    }
    if let Some((names, values)) = branches.iter().map(tag).collect::<Option<(Vec<_>, Vec<_>)>>()
        && let Some(&name) = names.first().filter(|first| names.iter().all(|it| it == *first))
    {
        outline["required"] = json!([name]);
        outline["properties"] = json!({name: {"enum": values}});
    }
    outline
}

/// The required property with a fixed value, if there is one.
fn tag(branch: &Value) -> Option<(&str, &Value)> {
    let mut required = list(branch, "required").iter().filter_map(Value::as_str);
    required.find_map(|name| Some((name, branch["properties"][name].get("const")?)))
}
