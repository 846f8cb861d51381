//! The flat schemas that a form may have (client/elicitation, "Requested Schema").

use serde_json::{Value, json};

use super::{Schema, list};

impl Schema {
    /// What to send as `requestedSchema`. A generated schema loses the keywords that forms lack;
    /// they are still checked.
    pub(crate) fn as_form(&self) -> Result<Value, String> {
        let mut form = self.published.clone();
        if form["type"] != "object" || !form["properties"].is_object() {
            return Err(
                "a form's schema must be an object with `properties`, as a struct's is".into()
            );
        }
        if self.generated {
            retain(&mut form, &["type", "properties", "required"]);
        }
        for (name, field) in form["properties"].as_object_mut().into_iter().flatten() {
            let keywords = keywords_of(field).ok_or_else(|| {
                format!("the form's field `{name}` is no string, number, boolean, choice or list of choices")
            })?;
            if self.generated {
                retain(field, &[&["type", "title", "description", "default"], keywords].concat());
                if let Some(items) = field.get_mut("items") {
                    *items = json!({"type": "string", "enum": items["enum"]});
                }
            }
        }
        Ok(form)
    }
}

fn keywords_of(field: &Value) -> Option<&'static [&'static str]> {
    let is_choice =
        |it: &Value| ["enum", "oneOf", "anyOf"].iter().any(|key| !list(it, key).is_empty());
    let has_format =
        matches!(field["format"].as_str(), Some("email" | "uri" | "date" | "date-time"));
    Some(match field["type"].as_str()? {
        "string" if is_choice(field) => &["enum"],
        "string" if has_format => &["minLength", "maxLength", "format"],
        "string" => &["minLength", "maxLength"],
        "number" | "integer" => &["minimum", "maximum"],
        "boolean" => &[],
        "array" if is_choice(&field["items"]) => &["minItems", "maxItems", "items"],
        _ => return None,
    })
}

fn retain(schema: &mut Value, keywords: &[&str]) {
    if let Some(schema) = schema.as_object_mut() {
        schema.retain(|keyword, _| keywords.contains(&keyword.as_str()));
    }
}
