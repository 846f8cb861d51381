//! The flat schemas that a form may have (client/elicitation, "Requested Schema").

use serde::{
    Deserializer,
    de::{self, DeserializeOwned, Visitor},
};
use serde_json::{Value, json};

use super::{Schema, list};

impl Schema {
    /// The fields of `T` in the order of their declaration, which a schema's map has lost. A type
    /// with `flatten` shows only the order of its required ones.
    pub fn field_order<T: DeserializeOwned>(&self) -> Vec<String> {
        let mut declared: &[&str] = &[];
        drop(T::deserialize(FieldNames(&mut declared)));
        let required = list(&self.published, "required").iter().filter_map(Value::as_str);
        let required = required.filter(|name| !declared.contains(name));
        declared.iter().copied().chain(required).map(String::from).collect()
    }

    /// What to send as `requestedSchema`. A generated schema loses the keywords that forms lack;
    /// they are still checked.
    ///
    /// # Errors
    ///
    /// If the schema is no object, or has a field that no form can show.
    pub fn as_form(&self) -> Result<Value, String> {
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

/// Learns the names of a struct's fields, and gives it no value.
struct FieldNames<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for FieldNames<'_> {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("there is no value"))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct seq tuple tuple_struct map enum identifier ignored_any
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
