//! The two ways to read the outer object: whole and borrowed, or only as far as it can be read.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{
    incoming::is_null,
    params::{Key, Params, as_id},
};
use crate::wire::RequestId;

/// The members of a well-formed message. A `null` is kept, so it can be told from absence.
#[derive(Default)]
pub(super) struct Envelope<'a> {
    pub(super) jsonrpc: Option<&'a RawValue>,
    pub(super) id: Option<&'a RawValue>,
    pub(super) method: Option<&'a RawValue>,
    pub(super) params: Option<Params<'a>>,
    pub(super) result: Option<&'a RawValue>,
    pub(super) error: Option<&'a RawValue>,
}

impl<'de> Deserialize<'de> for Envelope<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(EnvelopeVisitor)
    }
}

struct EnvelopeVisitor;

impl<'de> Visitor<'de> for EnvelopeVisitor {
    type Value = Envelope<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON-RPC object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Envelope<'de>, M::Error> {
        let mut envelope = Envelope::default();
        while let Some(Key(key)) = map.next_key()? {
            let repeated = match &*key {
                "jsonrpc" => envelope.jsonrpc.replace(map.next_value()?).is_some(),
                "id" => envelope.id.replace(map.next_value()?).is_some(),
                "method" => envelope.method.replace(map.next_value()?).is_some(),
                "result" => envelope.result.replace(map.next_value()?).is_some(),
                "error" => envelope.error.replace(map.next_value()?).is_some(),
                "params" => {
                    let params = map.next_value::<Option<Params<'_>>>()?;
                    envelope.params.replace(params.unwrap_or_default()).is_some()
                }
                _ => map.next_value::<de::IgnoredAny>().map(|_| false)?,
            };
            if repeated {
                return Err(de::Error::custom(format_args!("`{key}` is given twice")));
            }
        }
        Ok(envelope)
    }
}

/// What a message that cannot be served still shows of itself, which decides who is told.
#[derive(Default)]
pub(super) struct Outline {
    pub(super) id: Option<RequestId>,
    pub(super) has_id: bool,
    pub(super) has_method: bool,
    pub(super) has_outcome: bool,
    /// It was read to its end, so what it lacks is really missing.
    pub(super) whole: bool,
}

impl Outline {
    /// Builds no tree and does not recurse, so any size and depth is safe.
    pub(super) fn of(bytes: &[u8]) -> Self {
        let mut outline = Self::default();
        let first_member = bytes.trim_ascii_start().strip_prefix(b"[");
        let mut text = serde_json::Deserializer::from_slice(first_member.unwrap_or(bytes));
        outline.whole = text.deserialize_map(&mut outline).is_ok();
        match first_member {
            // A batch holds responses or holds none, and has no id of its own.
            Some(_) => {
                Self { has_outcome: outline.has_outcome && !outline.has_method, ..Self::default() }
            }
            None => outline,
        }
    }
}

impl<'de> Visitor<'de> for &mut Outline {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        EnvelopeVisitor.expecting(f)
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        let mut key = map.next_key()?;
        while let Some(Key(name)) = key {
            self.has_method |= name == "method";
            self.has_outcome |= name == "result" || name == "error";
            let value = map.next_value()?;
            self.has_method &= name != "method" || !is_null(value);
            // Only what follows a number shows that it was not cut short.
            key = map.next_key()?;
            if name == "id" {
                self.id = as_id(value).filter(|_| !self.has_id);
                self.has_id = true;
            }
        }
        Ok(())
    }
}
