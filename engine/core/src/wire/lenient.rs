//! Reads a peer's JSON as it was meant, where its language has one way to write two things.
//!
//! PHP and Lua cannot tell an empty object from an empty list, and Go writes an empty list as null. A
//! field that takes any JSON, such as a tool's arguments, is read as it came.

use serde::{
    Deserialize, Deserializer,
    de::{
        DeserializeOwned, Error as _, Expected, IntoDeserializer, Unexpected, Visitor,
        value::{MapDeserializer, SeqDeserializer},
    },
    forward_to_deserialize_any,
};
use serde_json::{Error, Value};

/// Reads a wire type from what a peer has sent. `[]` will do for `{}`, and `{}` or null for `[]`.
///
/// # Errors
/// If it is no `T` even so.
pub fn from_peer<T: DeserializeOwned>(value: impl Into<Value>) -> Result<T, Error> {
    T::deserialize(Lenient(value.into()))
}

/// As [`from_peer`]. Sound text is read without a tree.
pub(crate) fn from_peer_text<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, Error> {
    serde_json::from_str(json).or_else(|fault| {
        serde_json::from_str(json).and_then(|it| T::deserialize(Lenient(it))).map_err(|_| fault)
    })
}

struct Lenient(Value);

impl IntoDeserializer<'_, Error> for Lenient {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Lenient {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.0.deserialize_any(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let members = match self.0 {
            Value::Object(members) => members,
            Value::Array(items) if items.is_empty() => Default::default(),
            other => return Err(wrong_type(other, &visitor)),
        };
        visitor
            .visit_map(MapDeserializer::new(members.into_iter().map(|(key, it)| (key, Self(it)))))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let items = match self.0 {
            Value::Array(items) => items,
            Value::Object(members) if members.is_empty() => Vec::new(),
            Value::Null => Vec::new(),
            other => return Err(wrong_type(other, &visitor)),
        };
        visitor.visit_seq(SeqDeserializer::new(items.into_iter().map(Self)))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_map(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.0.deserialize_newtype_struct(name, visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.0.deserialize_enum(name, variants, visitor)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        unit unit_struct tuple tuple_struct identifier ignored_any
    }
}

/// To leave this to `Value` would compile each visitor a second time, for its error alone.
fn wrong_type(value: Value, expected: &dyn Expected) -> Error {
    let found = match &value {
        Value::Null => Unexpected::Unit,
        Value::Bool(flag) => Unexpected::Bool(*flag),
        Value::Number(number) => match (number.as_u64(), number.as_i64()) {
            (Some(unsigned), _) => Unexpected::Unsigned(unsigned),
            (_, Some(signed)) => Unexpected::Signed(signed),
            _ => Unexpected::Float(number.as_f64().unwrap_or(f64::INFINITY)),
        },
        Value::String(text) => Unexpected::Str(text),
        Value::Array(_) => Unexpected::Seq,
        Value::Object(_) => Unexpected::Map,
    };
    Error::invalid_type(found, expected)
}

/// Turns each `[]` that stands for a schema, or for a map of them, into `{}`. Says whether there was any.
pub(crate) fn mend_schema(schema: &mut Value) -> bool {
    let mut has_mended = mend_object(schema);
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match keyword.as_str() {
            "properties" | "patternProperties" | "$defs" | "definitions" => {
                has_mended |= mend_object(value);
                for (_, member) in value.as_object_mut().into_iter().flatten() {
                    has_mended |= mend_schema(member);
                }
            }
            "items" | "additionalProperties" => has_mended |= mend_schema(value),
            "anyOf" | "oneOf" | "allOf" => {
                for branch in value.as_array_mut().into_iter().flatten() {
                    has_mended |= mend_schema(branch);
                }
            }
            _ => {}
        }
    }
    has_mended
}

fn mend_object(value: &mut Value) -> bool {
    let is_slip = value.as_array().is_some_and(Vec::is_empty);
    if is_slip {
        *value = Value::Object(Default::default());
    }
    is_slip
}
