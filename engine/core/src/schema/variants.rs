//! Says in descriptions what is lost when an enum's variants are published as one object: their
//! doc comments, and which field goes with which.

use serde_json::Value;

use super::{COMBINATORS, list, root::Fields};

/// Describes in `published` each choice that `exact` has at its root.
pub(super) fn describe(published: &mut Value, exact: &Value) {
    for keyword in COMBINATORS {
        let parts = list(exact, keyword);
        if keyword != "allOf" && !parts.is_empty() {
            describe_choice(published, parts);
        }
        for part in parts {
            describe(published, part);
        }
    }
}

struct Variant<'a> {
    /// The value of its tag.
    name: Option<&'a str>,
    comment: Option<&'a str>,
    /// All but its tag.
    fields: Fields,
}

fn describe_choice(published: &mut Value, branches: &[Value]) {
    let tag = common_tag(branches);
    let variants = Vec::from_iter(branches.iter().map(|branch| Variant::new(branch, tag)));
    let lines = Vec::from_iter(variants.iter().map(Variant::line)).join("\n");
    let Some(tag) = tag else {
        return append(published, &format!("Has the fields of one of these forms:\n{lines}"));
    };
    for (field, property) in published["properties"].as_object_mut().into_iter().flatten() {
        if field == tag {
            append(property, &lines);
            continue;
        }
        // A field whose type differs between variants has an alternative for each type.
        for alternative in
            property.get_mut("anyOf").and_then(Value::as_array_mut).into_iter().flatten()
        {
            let offers =
                |own: &Value| own == alternative || list(own, "anyOf").contains(alternative);
            let owners =
                names(&variants, |fields| fields.properties.get(field).is_some_and(offers));
            name_owners(alternative, tag, &owners);
        }
        let owners = names(&variants, |fields| fields.properties.contains_key(field));
        if owners.len() < variants.len() {
            name_owners(property, tag, &owners);
        }
    }
}

/// The property that has a fixed text in every branch.
fn common_tag(branches: &[Value]) -> Option<&str> {
    let names = branches.first()?["properties"].as_object()?.keys();
    let is_tag =
        |name: &&str| branches.iter().all(|it| it["properties"][name]["const"].is_string());
    names.map(String::as_str).find(is_tag)
}

impl<'a> Variant<'a> {
    fn new(branch: &'a Value, tag: Option<&str>) -> Self {
        let mut fields = Fields::of(branch);
        fields.properties.retain(|name, _| Some(name.as_str()) != tag);
        let name = tag.and_then(|tag| branch["properties"][tag]["const"].as_str());
        Self { name, comment: branch["description"].as_str(), fields }
    }

    /// Such as "- circle (fields: `radius`, optional `label`): A round one."
    fn line(&self) -> String {
        let Fields { properties, required, .. } = &self.fields;
        let required = Vec::from_iter(required.iter().filter_map(Value::as_str));
        let mandatory = required.iter().filter(|name| properties.contains_key(**name));
        let optional = properties.keys().filter(|name| !required.contains(&name.as_str()));
        let mut names = Vec::from_iter(mandatory.map(|name| format!("`{name}`")));
        names.extend(optional.map(|name| format!("optional `{name}`")));
        let names = if names.is_empty() { "none".into() } else { names.join(", ") };
        let head = match self.name {
            Some(name) => format!("- {name} (fields: {names})"),
            None => format!("- {names}"),
        };
        match self.comment {
            Some(comment) => format!("{head}: {comment}"),
            None => head,
        }
    }
}

fn names<'a>(variants: &[Variant<'a>], has_field: impl Fn(&Fields) -> bool) -> Vec<&'a str> {
    variants.iter().filter(|it| has_field(&it.fields)).filter_map(|it| it.name).collect()
}

fn name_owners(schema: &mut Value, tag: &str, owners: &[&str]) {
    if !owners.is_empty() {
        append(schema, &format!("For when `{tag}` is {}.", owners.join(" or ")));
    }
}

fn append(schema: &mut Value, text: &str) {
    let Some(keywords) = schema.as_object_mut() else { return };
    let description = match keywords.get("description").and_then(Value::as_str) {
        Some(own) => format!("{own}\n{text}"),
        None => text.to_owned(),
    };
    keywords.insert("description".into(), description.into());
}
