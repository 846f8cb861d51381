//! The two ways to read the outer object: whole and borrowed, or only as far as it can be read.

use std::{borrow::Cow, fmt};

use serde::{
    Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{
    cursor::{Cursor, Key, Unfit},
    incoming::is_null,
    measure::Tally,
    params::{Params, as_id},
    repeats::Repeats,
};
use crate::wire::RequestId;

/// The members of a well-formed message. A `null` is kept, so it can be told from absence.
#[derive(Default)]
pub(super) struct Envelope<'a> {
    pub(super) jsonrpc: Option<&'a str>,
    pub(super) id: Option<&'a str>,
    pub(super) method: Option<&'a str>,
    pub(super) params: Option<Params<'a>>,
    pub(super) result: Option<&'a str>,
    pub(super) error: Option<&'a str>,
}

impl<'a> Envelope<'a> {
    /// Reads `text` into this empty one, unless that has more than `max_commas`.
    pub(super) fn read(
        &mut self,
        text: &'a str,
        max_commas: usize,
        repeats: Option<&Repeats>,
    ) -> Result<Tally, Unfit> {
        let mut cursor = Cursor::new(text, max_commas);
        cursor.object("a message", |key, cursor| self.read_member(key, cursor, repeats))?;
        cursor.finish()
    }

    #[inline]
    fn read_member(
        &mut self,
        key: Cow<'a, str>,
        cursor: &mut Cursor<'a>,
        repeats: Option<&Repeats>,
    ) -> Result<(), Unfit> {
        let repeated = match &*key {
            "jsonrpc" => self.jsonrpc.replace(cursor.value()?).is_some(),
            "id" => self.id.replace(cursor.value()?).is_some(),
            "method" => self.method.replace(cursor.value()?).is_some(),
            "result" => self.result.replace(cursor.value()?).is_some(),
            "error" => self.error.replace(cursor.value()?).is_some(),
            "params" if cursor.take_null() => self.params.replace(Params::default()).is_some(),
            "params" => self.params.replace(Params::read(cursor, "`params`", repeats)?).is_some(),
            _ => cursor.value().map(|_| false)?,
        };
        if repeated { Err(Unfit::Repeated(key.into())) } else { Ok(()) }
    }
}

/// The method of a message, found without reading what follows it.
#[cfg(feature = "http")]
pub(crate) fn peek_method(bytes: &[u8]) -> Option<String> {
    struct Peek<'a>(&'a mut Option<String>);

    impl<'de> Visitor<'de> for Peek<'_> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a JSON-RPC object")
        }

        fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
            while let Some(Key(name)) = map.next_key()? {
                match &*name {
                    "method" => return map.next_value().map(|method| *self.0 = method),
                    "result" | "error" => break,
                    _ => drop(map.next_value::<serde::de::IgnoredAny>()?),
                }
            }
            Ok(())
        }
    }

    let mut method = None;
    drop(serde_json::Deserializer::from_slice(bytes).deserialize_map(Peek(&mut method)));
    method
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
        f.write_str("a JSON-RPC object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        let mut key = map.next_key()?;
        while let Some(Key(name)) = key {
            self.has_method |= name == "method";
            self.has_outcome |= name == "result" || name == "error";
            let value = map.next_value::<&RawValue>()?.get();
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
