//! JSON Schemas: made from types in the form that hosts accept, and checked against.

mod aliases;
mod arguments;
#[cfg(feature = "questions")]
mod form;
mod formats;
mod patch;
mod plain;
mod portable;
mod probes;
mod root;
mod rules;
mod table;
mod texts;
mod tidy;
#[cfg(feature = "validation")]
mod validator;
mod values;
mod variants;
mod walk;

use std::sync::{Arc, OnceLock};

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Value, json, value::RawValue};

pub use self::patch::Patch;
use self::{portable::Direction, table::Table};

/// A schema as it is published, and the means to hold JSON to it.
///
/// One that is generated from a type is enforced in every build. One that is written, or has a
/// keyword or pattern that the built-in checks lack, needs the `validation` feature.
#[derive(Debug)]
pub struct Schema {
    published: Value,
    /// What is checked, where that says more than could be published.
    exact: Option<Value>,
    generated: bool,
    direction: Direction,
    table: OnceLock<Result<Table, String>>,
    /// Says what is wrong once `jsonschema` has refused a value for a written schema.
    explainer: OnceLock<Result<Table, String>>,
}

impl Schema {
    /// The schema of what `T` deserializes from.
    pub fn input<T: JsonSchema>() -> Arc<Self> {
        Self::generated(generate::<T>(Direction::Input), Direction::Input)
    }

    /// The schema of what `T` serializes to, unless that could be anything.
    pub fn output<T: JsonSchema>() -> Option<Arc<Self>> {
        let schema = generate::<T>(Direction::Output);
        (schema != json!({})).then(|| Self::generated(schema, Direction::Output))
    }

    /// A schema for arguments that the author wrote. It is published as it is.
    pub fn written_input(published: Value) -> Arc<Self> {
        Self::new(published, None, false, Direction::Input)
    }

    /// A schema for results that the author wrote. It is published as it is.
    pub fn written_output(published: Value) -> Arc<Self> {
        Self::new(published, None, false, Direction::Output)
    }

    fn generated(schema: Value, direction: Direction) -> Arc<Self> {
        let (published, exact) = if direction == Direction::Input || root::is_object(&schema) {
            root::as_plain_object(schema)
        } else {
            (schema, None)
        };
        Self::new(published, exact, true, direction)
    }

    fn new(
        published: Value,
        exact: Option<Value>,
        generated: bool,
        direction: Direction,
    ) -> Arc<Self> {
        let table = OnceLock::new();
        let explainer = OnceLock::new();
        Arc::new(Self { published, exact, generated, direction, table, explainer })
    }

    /// Whether `other` publishes and checks the same, so that one can stand for both.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.generated, self.direction) == (other.generated, other.direction)
            && self.exact == other.exact
            // As text, since `serde_json` ignores the order of keys in a comparison, even where it keeps it.
            && texts_are_equal(&self.published, &other.published)
    }

    /// The schema that peers are shown.
    pub fn published(&self) -> &Value {
        &self.published
    }

    /// Compiles the checks now, so that a fault in the schema shows before the first call.
    ///
    /// # Errors
    ///
    /// If the schema is not valid; or if this build cannot enforce all of it, unless the caller
    /// `accepts_unchecked` keywords.
    pub fn prepare(&self, accepts_unchecked: bool) -> Result<(), String> {
        match &self.table()?.lacking {
            Some(keyword) if !cfg!(feature = "validation") && !accepts_unchecked => Err(format!(
                "`{keyword}` would go unchecked; turn on the `validation` feature, or call \
                 `accept_unchecked_schemas`",
            )),
            _ => Ok(()),
        }
    }

    /// Holds the text `json` to the schema exactly. [`decode`](Self::decode) also knows aliases.
    ///
    /// # Errors
    ///
    /// What is wrong with `json`, and where.
    pub fn check(&self, json: &str) -> Result<(), String> {
        if self.generated && walk::plainly_fits_as_struct(self.table()?, json) {
            return Ok(());
        }
        // The walk reads an object's syntax by itself, but only glances at other values.
        if !self.generated || !json.starts_with('{') {
            serde_json::from_str::<&RawValue>(json).map_err(|it| it.to_string())?;
        }
        let verdict = walk::check(self.table()?, json, None);
        if verdict.is_err()
            && !self.generated
            && let Ok(explainer) = self.explainer.get_or_init(|| Table::compile(&self.published))
        {
            walk::check(explainer, json, None)?;
        }
        verdict
    }

    /// The schema that values are held to. It may say more than hosts would accept in the
    /// [`published`](Self::published) one, such as which fields go with which variant of an enum.
    pub fn checked(&self) -> &Value {
        self.exact.as_ref().unwrap_or(&self.published)
    }

    fn table(&self) -> Result<&Table, String> {
        let compile = || match self.generated {
            true => Table::compile(self.checked()),
            false => Table::written(&self.published, self.direction),
        };
        self.table.get_or_init(compile).as_ref().map_err(Clone::clone)
    }
}

fn texts_are_equal(one: &Value, other: &Value) -> bool {
    serde_json::to_vec(one).ok() == serde_json::to_vec(other).ok()
}

fn generate<T: JsonSchema>(direction: Direction) -> Value {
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
    portable::rewrite(&mut schema, direction);
    schema
}

/// How deep a value may be nested, which bounds every recursion over one.
const MAX_DEPTH: usize = 256;

/// The keywords whose value is an array of alternatives or parts.
const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// The items of `schema[keyword]`, or none if that is no array.
fn list<'a>(schema: &'a Value, keyword: &str) -> &'a [Value] {
    schema[keyword].as_array().map_or(&[], Vec::as_slice)
}

/// Whether the `type` of `schema` is `name`, or a list with it.
fn has_type(schema: &Value, name: &str) -> bool {
    schema["type"] == name || list(schema, "type").iter().any(|it| it == name)
}

/// The strings that `schema` allows, if it is of a string and lists them.
fn listed_strings(schema: &Value) -> Vec<Value> {
    let values = list(schema, "enum").iter().chain(schema.get("const"));
    values.filter(|_| schema["type"] == "string").cloned().collect()
}
