//! The arguments of prompts and the variables of templates, which always arrive as strings.

use serde_json::{Value, json};

use super::{
    Schema, list,
    values::{member, object},
};
use crate::{codec::Members, wire::PromptArgument};

impl Schema {
    /// Its properties as a prompt lists them, the required ones first.
    pub fn prompt_arguments(&self) -> Vec<PromptArgument> {
        let required = list(&self.published, "required");
        let mut properties =
            Vec::from_iter(self.published["properties"].as_object().into_iter().flatten());
        let rank = |name: &str| required.iter().position(|it| it == name);
        properties.sort_by_key(|(name, _)| rank(name).unwrap_or(usize::MAX));
        let describe = |(name, property): (&String, &Value)| PromptArgument {
            title: property["title"].as_str().map(Into::into),
            description: property["description"].as_str().map(Into::into),
            ..PromptArgument::new(name).required(rank(name).is_some())
        };
        properties.into_iter().map(describe).collect()
    }

    /// The object `json`, with each string read as the type that its property has. One that cannot
    /// be is left for [`decode`](Self::decode) to explain.
    pub fn read_texts(&self, json: &str) -> String {
        let members = Members::of(json).unwrap_or_default();
        let read = |(name, value): (&str, &str)| {
            let property = &self.published["properties"][name];
            let is_typed = property["type"].as_str().is_some_and(|it| it != "string");
            let texts = || match serde_json::from_str::<String>(value) {
                Ok(text) => Some(json!(text)),
                Err(_) => serde_json::from_str::<Vec<String>>(value).ok().map(Value::from),
            };
            match is_typed.then(texts).flatten() {
                // Hosts send the fields that the user left blank.
                Some(text) if text == "" => None,
                Some(text) => Some(member(name, &typed(property, text).to_string())),
                None => Some(member(name, value)),
            }
        };
        object(members.iter().filter_map(read))
    }
}

fn typed(schema: &Value, value: Value) -> Value {
    const MAX_ITEMS: usize = 10_000;
    match (schema["type"].as_str(), value) {
        (Some("array"), Value::Array(items)) => {
            items.into_iter().map(|it| typed(&schema["items"], it)).collect()
        }
        (Some("array"), Value::String(text)) if text.split(',').nth(MAX_ITEMS).is_none() => {
            typed(schema, text.split(',').map(str::trim).collect())
        }
        (Some("boolean"), Value::String(text)) => {
            text.trim().parse().map_or(Value::String(text), Value::Bool)
        }
        (Some("integer" | "number"), Value::String(text)) => {
            text.trim().parse().map_or(Value::String(text), Value::Number)
        }
        (_, value) => value,
    }
}
