//! JSON Schemas: made from types in the form that hosts accept, and checked against.

mod arguments;
#[cfg(feature = "validation")]
mod choices;
#[cfg(feature = "questions")]
mod form;
mod patch;
mod portable;
mod root;
mod texts;
mod tidy;
mod validator;
mod variants;

use std::sync::{Arc, OnceLock};

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Value, json};

pub use self::patch::Patch;
use self::{portable::Direction, validator::Validator};

/// A schema as it is published, and the means to hold JSON to it.
#[derive(Debug)]
pub(crate) struct Schema {
    published: Value,
    /// What is checked, where that says more than could be published.
    exact: Option<Value>,
    generated: bool,
    /// A keyword that only the validator enforces, not serde.
    constraint: Option<String>,
    validator: OnceLock<Result<Validator, String>>,
}

impl Schema {
    /// The schema of what `T` deserializes from.
    pub(crate) fn input<T: JsonSchema>() -> Arc<Self> {
        let (schema, constraint) = generate::<T>(Direction::Input);
        let (published, exact) = root::as_plain_object(schema);
        Arc::new(Self { published, exact, generated: true, constraint, validator: OnceLock::new() })
    }

    /// The schema of what `T` serializes to, unless that could be anything.
    pub(crate) fn output<T: JsonSchema>() -> Option<Arc<Self>> {
        let (schema, constraint) = generate::<T>(Direction::Output);
        let (published, exact) = match schema {
            schema if schema == json!({}) => return None,
            schema if root::is_object(&schema) => root::as_plain_object(schema),
            schema => (schema, None),
        };
        let validator = OnceLock::new();
        Some(Arc::new(Self { published, exact, generated: true, constraint, validator }))
    }

    pub(crate) fn written_input(published: Value) -> Arc<Self> {
        Self::written(published, Direction::Input)
    }

    pub(crate) fn written_output(published: Value) -> Arc<Self> {
        Self::written(published, Direction::Output)
    }

    /// A schema that the author wrote, which stays as it is.
    fn written(published: Value, direction: Direction) -> Arc<Self> {
        let says_nothing = |(key, value): &(&String, &Value)| match key.as_str() {
            "$schema" | "title" | "description" => true,
            // The machine sees to it that arguments are an object. A result can be anything.
            "type" => direction == Direction::Input && *value == "object",
            "properties" => **value == json!({}),
            _ => false,
        };
        let mut keywords = published.as_object().into_iter().flatten();
        let constraint = keywords.find(|it| !says_nothing(it)).map(|(key, _)| key.clone());
        let validator = OnceLock::new();
        Arc::new(Self { published, exact: None, generated: false, constraint, validator })
    }

    pub(crate) fn published(&self) -> &Value {
        &self.published
    }

    /// Whether the schema can be enforced, so that a fault shows before the first call.
    pub(crate) fn prepare(&self, accepts_unchecked: bool) -> Result<(), String> {
        match &self.constraint {
            Some(keyword) if !Validator::CHECKS && !accepts_unchecked => Err(format!(
                "`{keyword}` would go unchecked; turn on the `validation` feature, or call \
                 `accept_unchecked_schemas` on the builder",
            )),
            _ => self.validator().map(drop),
        }
    }

    /// What is wrong with `json`, and where.
    pub(crate) fn check(&self, json: &str) -> Result<(), String> {
        self.validator()?.check(self.checked(), json)
    }

    fn checked(&self) -> &Value {
        self.exact.as_ref().unwrap_or(&self.published)
    }

    fn validator(&self) -> Result<&Validator, String> {
        self.validator.get_or_init(|| Validator::new(self.checked())).as_ref().map_err(Clone::clone)
    }
}

fn generate<T: JsonSchema>(direction: Direction) -> (Value, Option<String>) {
    let mut settings = match direction {
        Direction::Input => SchemaSettings::draft2020_12().for_deserialize(),
        Direction::Output => SchemaSettings::draft2020_12().for_serialize(),
    };
    settings.meta_schema = None;
    settings.inline_subschemas = true;
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    // The name of a Rust type tells a model nothing.
    if let Some(root) =
        schema.as_object_mut().filter(|root| root.get("title") == Some(&T::schema_name().into()))
    {
        root.remove("title");
    }
    let constraint = portable::rewrite(&mut schema, direction);
    (schema, constraint)
}

/// The keywords whose value is an array of alternatives or parts.
const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// The items of `schema[keyword]`, or none if that is no array.
fn list<'a>(schema: &'a Value, keyword: &str) -> &'a [Value] {
    schema[keyword].as_array().map_or(&[], Vec::as_slice)
}
