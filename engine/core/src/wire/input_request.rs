//! One question, whose form keeps its fields in order although a JSON map sorts them.

use serde::{Deserialize, Serialize, Serializer, ser::SerializeMap};
use serde_json::Value;

use super::Object;

/// One question: a request without an envelope.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(expecting = "an object")]
#[non_exhaustive]
pub struct InputRequest {
    /// `elicitation/create`, `sampling/createMessage` or `roots/list`.
    pub method: String,
    /// The method's parameters.
    #[serde(default)]
    pub params: Option<Object>,
    /// The names of a form's fields, in the order that they are written in. Those that are not
    /// named follow. A client fills it in as it reads a server's question.
    #[serde(skip)]
    pub field_order: Vec<String>,
    /// The fields that this crate does not know.
    #[serde(flatten)]
    pub extra: Object,
}

impl InputRequest {
    /// Takes the required fields, and leaves the others absent.
    pub fn new(method: impl Into<String>) -> Self {
        Self { method: method.into(), params: None, field_order: Vec::new(), extra: Object::new() }
    }

    /// The method's parameters.
    #[must_use]
    pub fn params(mut self, params: impl Into<Object>) -> Self {
        self.params = Some(params.into());
        self
    }

    pub(crate) fn ordered_params(&self) -> Option<impl Serialize> {
        let path = &["requestedSchema", "properties"];
        self.params.as_ref().map(|object| Ordered { object, path, order: &self.field_order })
    }
}

impl Serialize for InputRequest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("method", &self.method)?;
        if let Some(params) = self.ordered_params() {
            map.serialize_entry("params", &params)?;
        }
        for (key, value) in &self.extra {
            map.serialize_entry(key, value)?;
        }
        map.end()
    }
}

/// Writes `object`, with the members of the object at `path` in `order`.
struct Ordered<'a> {
    object: &'a Object,
    path: &'a [&'a str],
    order: &'a [String],
}

impl Serialize for Ordered<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let order = if self.path.is_empty() { self.order } else { &[] };
        // Two passes are much less code than a stable sort.
        let first = order.iter().enumerate().filter(|(at, key)| !order[..*at].contains(key));
        let first = first.filter_map(|(_, key)| self.object.get_key_value(key));
        let members = first.chain(self.object.iter().filter(|(key, _)| !order.contains(key)));
        let mut map = serializer.serialize_map(Some(self.object.len()))?;
        for (key, value) in members {
            match (value, self.path) {
                (Value::Object(object), [next, path @ ..]) if key == next => {
                    map.serialize_entry(key, &Ordered { object, path, order: self.order })?;
                }
                _ => map.serialize_entry(key, value)?,
            }
        }
        map.end()
    }
}
