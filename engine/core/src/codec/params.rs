//! A message's parameters, borrowed from its text and parsed only when asked for.

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    cursor::{Cursor, Unfit, unescaped},
    repeats::Repeats,
    strings::has_special,
};
use crate::wire::{Object, RequestId, RpcError, excerpt, from_peer, from_peer_text};

/// Room for these is made at once, which costs less than growing to it.
const USUAL_MEMBERS: usize = 4;

/// The members of one object, in order and with any repeats.
#[derive(Default)]
pub(crate) struct Members<'a>(Vec<(Cow<'a, str>, &'a str)>);

/// `params` and its `_meta`, both split in the one pass that reads the envelope.
#[derive(Default)]
pub(crate) struct Params<'a> {
    pub(crate) members: Members<'a>,
    pub(crate) meta: Members<'a>,
    present: bool,
    has_meta: bool,
}

impl<'a> Members<'a> {
    pub(crate) fn of(json: &'a str) -> Result<Self, Unfit> {
        Cursor::whole(json, |cursor| Self::read(cursor, "it", None))
    }

    fn read(
        cursor: &mut Cursor<'a>,
        name: &'static str,
        repeats: Option<&Repeats>,
    ) -> Result<Self, Unfit> {
        let mut members = Vec::with_capacity(USUAL_MEMBERS);
        cursor.object(name, |key, cursor| {
            match repeats.and_then(|repeats| cursor.take_run(&key, repeats)) {
                Some((run, text)) => {
                    members.push((key, &text[run.first_value.clone()]));
                    for (key, value) in &run.others {
                        members.push((Cow::Borrowed(&text[key.clone()]), &text[value.clone()]));
                    }
                }
                None => members.push((key, cursor.value()?)),
            }
            Ok(())
        })?;
        Ok(Self(members))
    }

    /// Null reads as absent. A repeat is refused, since a proxy might have read the other one.
    #[inline]
    pub(crate) fn raw(&self, key: &str) -> Result<Option<&'a str>, RpcError> {
        let mut found = None;
        for (name, value) in &self.0 {
            if name == key && found.replace(*value).is_some() {
                return Err(given_twice(key));
            }
        }
        Ok(found.filter(|value| *value != "null"))
    }

    #[inline]
    pub(crate) fn text(&self, key: &str) -> Result<Option<Cow<'a, str>>, RpcError> {
        let read = |raw| as_text(raw).ok_or_else(|| wrong_type(key, "a string"));
        self.raw(key)?.map(read).transpose()
    }

    pub(crate) fn required_text(&self, key: &str) -> Result<Cow<'a, str>, RpcError> {
        self.text(key)?.ok_or_else(|| missing(key))
    }

    /// The text of an object. Asking serde for a struct would let an array through.
    #[inline]
    pub(crate) fn object(&self, key: &str) -> Result<Option<&'a str>, RpcError> {
        match self.raw(key)? {
            Some(text) if !text.starts_with('{') => match Self::of(text) {
                Ok(_) => Ok(Some("{}")),
                Err(_) => Err(wrong_type(key, "an object")),
            },
            text => Ok(text),
        }
    }

    pub(crate) fn required_object(&self, key: &str) -> Result<&'a str, RpcError> {
        self.object(key)?.ok_or_else(|| missing(key))
    }

    pub(crate) fn id(&self, key: &str) -> Result<Option<RequestId>, RpcError> {
        let read = |raw| as_id(raw).ok_or_else(|| wrong_type(key, "a string or a 64-bit integer"));
        self.raw(key)?.map(read).transpose()
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, RpcError> {
        self.raw(key)?.map(|raw| parse(key, raw)).transpose()
    }

    pub(crate) fn parse_all<T: DeserializeOwned>(&self) -> Result<T, RpcError> {
        from_peer(self.to_object()?).map_err(|error| {
            RpcError::invalid_params(format!(
                "`params` is malformed: {}",
                excerpt(&error.to_string())
            ))
        })
    }

    /// Each key, and the text of its value.
    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = (&str, &str)> + Clone {
        self.0.iter().map(|(key, value)| (&**key, *value))
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.iter().map(|(key, _)| key)
    }

    /// The members that `keep` accepts as the text of an object, or nothing if there are none.
    pub(crate) fn to_text(&self, keep: impl Fn(&str) -> bool) -> String {
        let mut text = String::new();
        for (key, value) in self.0.iter().filter(|(key, _)| keep(key)) {
            let separator = if text.is_empty() { "{" } else { "," };
            text.extend([separator, &Value::from(&**key).to_string(), ":", value]);
        }
        text.extend((!text.is_empty()).then_some('}'));
        text
    }

    fn to_object(&self) -> Result<Object, RpcError> {
        let mut object = Object::new();
        for (key, raw) in self.iter() {
            object.insert(key.into(), parse(key, raw)?);
        }
        Ok(object)
    }
}

impl<'a> Params<'a> {
    pub(crate) fn of(json: &'a str) -> Result<Self, Unfit> {
        Cursor::whole(json, |cursor| Self::read(cursor, "it", None))
    }

    pub(super) fn read(
        cursor: &mut Cursor<'a>,
        name: &'static str,
        repeats: Option<&Repeats>,
    ) -> Result<Self, Unfit> {
        let members = Members(Vec::with_capacity(USUAL_MEMBERS));
        let mut params = Self { members, present: true, ..Self::default() };
        let mut seen_meta = false;
        cursor.object(name, |key, cursor| {
            if key != "_meta" {
                params.members.0.push((key, cursor.value()?));
            } else if std::mem::replace(&mut seen_meta, true) {
                return Err(Unfit::Repeated(key.into()));
            } else if !cursor.take_null() {
                params.meta = Members::read(cursor, "`_meta`", repeats)?;
                params.has_meta = true;
            }
            Ok(())
        })?;
        Ok(params)
    }

    pub(crate) fn to_object(&self) -> Result<Option<Object>, RpcError> {
        let mut object = self.members.to_object()?;
        if self.has_meta {
            object.insert("_meta".into(), self.meta.to_object()?.into());
        }
        Ok(self.present.then_some(object))
    }
}

#[inline]
pub(crate) fn as_text(raw: &str) -> Option<Cow<'_, str>> {
    let inner = raw.strip_prefix('"')?.strip_suffix('"')?;
    if has_special(inner) { unescaped(raw) } else { Some(inner.into()) }
}

pub(super) fn as_id(raw: &str) -> Option<RequestId> {
    match raw.as_bytes().first()? {
        b'"' => Some(as_text(raw)?.into_owned().into()),
        b'-' | b'0'..=b'9' => match raw.parse::<u64>() {
            Ok(number) => Some(number.into()),
            Err(_) => serde_json::from_str(raw).ok(),
        },
        _ => None,
    }
}

fn parse<T: DeserializeOwned>(key: &str, raw: &str) -> Result<T, RpcError> {
    from_peer_text(raw).map_err(|error| {
        let (key, error) = (excerpt(key), excerpt(&error.to_string()));
        RpcError::invalid_params(format!("`{key}` is malformed: {error}"))
    })
}

#[cold]
fn given_twice(key: &str) -> RpcError {
    RpcError::invalid_params(format!("`{key}` is given twice"))
}

#[cold]
fn wrong_type(key: &str, wanted: &str) -> RpcError {
    RpcError::invalid_params(format!("`{key}` must be {wanted}"))
}

#[cold]
fn missing(key: &str) -> RpcError {
    RpcError::invalid_params(format!("`{key}` is required"))
}
