//! Reads the JSON that servers publish as it was meant, where a slip leaves no doubt.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};

/// Why a body is not the document that was due. It never quotes a value, which may be a secret.
#[derive(Debug, thiserror::Error)]
pub(super) enum Malformed {
    #[error("it is not a JSON object")]
    NotAnObject,
    #[error("its JSON breaks off at line {0}, column {1}")]
    Syntax(usize, usize),
    #[error("{0}")]
    Missing(serde_json::Error),
    #[error("`{0}` has the wrong type")]
    Mistyped(String),
}

pub(super) fn read<T: DeserializeOwned>(body: &[u8]) -> Result<T, Malformed> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii();
    let members = match serde_json::from_slice(body) {
        Ok(value @ (Value::Object(_) | Value::Array(_))) => match as_meant(value) {
            None => Map::new(),
            Some(Value::Object(members)) => members,
            Some(_) => return Err(Malformed::NotAnObject),
        },
        Err(error) if body.starts_with(b"{") => {
            return Err(Malformed::Syntax(error.line(), error.column()));
        }
        _ => return Err(Malformed::NotAnObject),
    };
    serde_path_to_error::deserialize(Value::Object(members)).map_err(|error| {
        let field = error.path().iter().next().map(ToString::to_string);
        match field {
            Some(field) => Malformed::Mistyped(field),
            None => Malformed::Missing(error.into_inner()),
        }
    })
}

/// Whatever is null or empty is absent, and a list of one is its value.
fn as_meant(value: Value) -> Option<Value> {
    match value {
        Value::Null => None,
        Value::String(text) if text.is_empty() => None,
        Value::Array(items) => {
            let mut items = Vec::from_iter(items.into_iter().filter_map(as_meant));
            if items.len() > 1 { Some(Value::Array(items)) } else { items.pop() }
        }
        Value::Object(members) => {
            let present = |(name, value)| Some((name, as_meant(value)?));
            let members = Map::from_iter(members.into_iter().filter_map(present));
            (!members.is_empty()).then_some(Value::Object(members))
        }
        other => Some(other),
    }
}

/// A list of names. It is empty if the document has none.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "OneOrMany")]
pub(super) struct List(pub(super) Vec<String>);

#[derive(Deserialize)]
#[serde(untagged)]
enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl From<OneOrMany> for List {
    fn from(given: OneOrMany) -> Self {
        match given {
            OneOrMany::One(item) => Self(vec![item]),
            OneOrMany::Many(items) => Self(items),
        }
    }
}

impl List {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn has(&self, item: &str) -> bool {
        self.0.iter().any(|listed| listed == item)
    }

    /// A server that lists nothing rules nothing out.
    pub(super) fn allows(&self, item: &str) -> bool {
        self.is_empty() || self.has(item)
    }
}

/// A boolean, which some servers send as text or as a number.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(from = "Value")]
pub(super) struct Flag(pub(super) bool);

impl From<Value> for Flag {
    fn from(value: Value) -> Self {
        Self(value == true || value == "true" || value == 1)
    }
}

/// A count of seconds, which some servers send as text or with a fraction. Zero means no limit.
pub(super) fn seconds(value: Value) -> Option<u64> {
    let seconds = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
    (seconds > 0.0).then_some(seconds.ceil() as u64)
}
