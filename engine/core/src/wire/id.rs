//! Request ids and progress tokens.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

/// What ties a response to its request: a string or a 64-bit integer. `7` and `"7"` differ.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(transparent)]
pub struct RequestId(Repr);

/// What ties progress to its request. It takes the same values as an id.
pub type ProgressToken = RequestId;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(untagged)]
enum Repr {
    Negative(i64),
    Natural(u64),
    Text(Box<str>),
}

impl RequestId {
    /// The id that a JSON value stands for. `3.0` is the id `3`; `3.5` and `null` are no id.
    pub fn from_value(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => Some(text.as_str().into()),
            Value::Number(number) => number
                .as_u64()
                .map(Self::from)
                .or_else(|| number.as_i64().or_else(|| whole(number.as_f64()?)).map(Self::from)),
            _ => None,
        }
    }

    /// The text, if it is a string.
    pub fn as_str(&self) -> Option<&str> {
        match &self.0 {
            Repr::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The number, if it is an integer that is not negative.
    pub fn as_u64(&self) -> Option<u64> {
        match self.0 {
            Repr::Natural(number) => Some(number),
            _ => None,
        }
    }
}

/// The integer that `number` equals, if it is small enough to have been read without rounding.
pub(crate) fn whole(number: f64) -> Option<i64> {
    const FIRST_INEXACT: f64 = (1_u64 << 53) as f64;
    (number.fract() == 0.0 && number.abs() < FIRST_INEXACT).then_some(number as i64)
}

impl From<u64> for RequestId {
    fn from(number: u64) -> Self {
        Self(Repr::Natural(number))
    }
}

impl From<i64> for RequestId {
    fn from(number: i64) -> Self {
        Self(u64::try_from(number).map_or(Repr::Negative(number), Repr::Natural))
    }
}

impl From<i32> for RequestId {
    fn from(number: i32) -> Self {
        i64::from(number).into()
    }
}

impl From<&str> for RequestId {
    fn from(text: &str) -> Self {
        Self(Repr::Text(text.into()))
    }
}

impl From<String> for RequestId {
    fn from(text: String) -> Self {
        Self(Repr::Text(text.into()))
    }
}

impl From<RequestId> for Value {
    fn from(id: RequestId) -> Self {
        match id.0 {
            Repr::Negative(number) => number.into(),
            Repr::Natural(number) => number.into(),
            Repr::Text(text) => text.into_string().into(),
        }
    }
}

impl<'de> Deserialize<'de> for RequestId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_value(&Value::deserialize(deserializer)?)
            .ok_or_else(|| de::Error::custom("an id must be a string or a 64-bit integer"))
    }
}

/// As JSON, so that a string shows its quotes.
impl fmt::Display for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&Value::from(self.clone()), f)
    }
}

impl fmt::Debug for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
