//! A field that tells null from absence.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser::Error as _};

/// A field of an update: left out to keep the value, null to clear it, or else a new value.
///
/// An `Option` is published as its plain type, so a model never learns that it may send null. This
/// is published as the type or null. Mark it `#[serde(default)]`, or else it is required.
///
/// ```
/// use mcp_engine_core::Patch;
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Update {
///     /// Null removes the nickname.
///     #[serde(default)]
///     nickname: Patch<String>,
/// }
///
/// assert_eq!(serde_json::from_str::<Update>("{}")?.nickname, Patch::Keep);
/// assert_eq!(serde_json::from_str::<Update>(r#"{"nickname": null}"#)?.nickname, Patch::Clear);
/// # Ok::<(), mcp_engine_core::BoxError>(())
/// ```
///
/// To serialize one, add `skip_serializing_if = "Patch::is_keep"`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(clippy::exhaustive_enums, reason = "a field can be nothing else")]
pub enum Patch<T> {
    /// The field was left out.
    #[default]
    Keep,
    /// It was null.
    Clear,
    /// It had this value.
    Set(T),
}

impl<T> Patch<T> {
    /// Whether the field was left out.
    pub fn is_keep(&self) -> bool {
        matches!(self, Self::Keep)
    }

    /// Keeps, clears or sets `target`.
    pub fn apply(self, target: &mut Option<T>) {
        match self {
            Self::Keep => {}
            Self::Clear => *target = None,
            Self::Set(value) => *target = Some(value),
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Patch<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        /// Serde reads a missing field as `None` for a bare `Option`, which would clear the value.
        #[derive(Deserialize)]
        struct Present<T>(Option<T>);

        let Present(value) = Present::deserialize(deserializer)?;
        Ok(value.map_or(Self::Clear, Self::Set))
    }
}

impl<T: Serialize> Serialize for Patch<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            // Null would tell the reader to clear the value.
            Self::Keep => Err(S::Error::custom(
                "`Patch::Keep` has no value; add `skip_serializing_if = \"Patch::is_keep\"`",
            )),
            Self::Clear => serializer.serialize_none(),
            Self::Set(value) => serializer.serialize_some(value),
        }
    }
}

impl<T: JsonSchema> JsonSchema for Patch<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Patch_of_{}", T::schema_name()).into()
    }

    fn schema_id() -> Cow<'static, str> {
        format!("mcp_engine::Patch<{}>", T::schema_id()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = Option::<T>::json_schema(generator);
        // A schema that takes anything names no null, and a null that is not named gets dropped.
        if schema.as_bool() == Some(true) {
            schema = json_schema!({"anyOf": [{}, {"type": "null"}]});
        }
        // It keeps the null through the rewrite, and is not published.
        schema.insert("nullable".into(), true.into());
        schema
    }
}
