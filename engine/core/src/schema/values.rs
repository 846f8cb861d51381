//! Reads the text of a JSON value as JSON Schema sees it: its type, its size and what it equals.

use std::collections::BTreeMap;

use serde_json::{Value, value::RawValue};

use super::MAX_DEPTH;
use crate::{
    codec::{Members, as_text},
    gather::gather,
};

/// A set of JSON types, one to a bit.
pub(super) type Types = u8;

pub(super) const ARRAY: Types = 1;
const BOOLEAN: Types = 2;
const INTEGER: Types = 4;
const NULL: Types = 8;
const FRACTION: Types = 16;
pub(super) const OBJECT: Types = 32;
pub(super) const STRING: Types = 64;

pub(super) const TYPE_NAMES: [(&str, Types); 7] = [
    ("array", ARRAY),
    ("boolean", BOOLEAN),
    ("integer", INTEGER),
    ("null", NULL),
    ("number", INTEGER | FRACTION),
    ("object", OBJECT),
    ("string", STRING),
];

#[inline]
pub(super) fn type_of(json: &str) -> Types {
    match json.bytes().next() {
        Some(b'[') => ARRAY,
        Some(b't' | b'f') => BOOLEAN,
        Some(b'n') => NULL,
        Some(b'{') => OBJECT,
        Some(b'"') => STRING,
        _ if json.bytes().all(|it| it == b'-' || it.is_ascii_digit()) => INTEGER,
        _ if json.parse().is_ok_and(|number: f64| number.fract() == 0.0) => INTEGER,
        _ => FRACTION,
    }
}

/// A number. Floats round beyond 2^53, so the whole part decides between two that round alike.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(super) struct Number {
    rounded: f64,
    whole: i128,
}

impl Number {
    pub(super) fn of(json: &str) -> Option<Self> {
        match json.parse::<i64>() {
            Ok(whole) => Some(Self { rounded: whole as f64, whole: whole.into() }),
            Err(_) => {
                let rounded = json.parse().ok()?;
                Some(Self { rounded, whole: json.parse().unwrap_or(rounded as i128) })
            }
        }
    }
}

pub(super) fn items(json: &str) -> Option<Vec<&RawValue>> {
    serde_json::from_str(json).ok()
}

/// One spelling for all texts that are equal as JSON, such as `1.0` and `1`.
pub(super) fn canonical(json: &str, depth: usize) -> Option<String> {
    let inner = |json| canonical(json, depth + 1);
    Some(match type_of(json) {
        _ if depth > MAX_DEPTH => return None,
        ARRAY => {
            let items: Option<Vec<_>> = items(json)?.iter().map(|it| inner(it.get())).collect();
            format!("[{}]", items?.join(","))
        }
        OBJECT => {
            let members = Members::of(json).ok()?;
            let sorted = gather::<BTreeMap<_, _>, _>(members.iter()).into_iter();
            let texts = sorted.map(|(key, it)| Some(member(key, &canonical(it, depth + 1)?)));
            object(texts.collect::<Option<Vec<_>>>()?)
        }
        STRING => quoted(&as_text(json)?),
        _ => match Number::of(json) {
            Some(Number { rounded, whole }) if rounded == whole as f64 => whole.to_string(),
            Some(Number { rounded, .. }) => format!("{rounded:e}"),
            None => json.to_owned(),
        },
    })
}

pub(super) fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

pub(super) fn member(key: &str, value: &str) -> String {
    format!("{}:{value}", quoted(key))
}

/// The text of the object with these [`member`]s.
pub(super) fn object(members: impl IntoIterator<Item = String>) -> String {
    format!("{{{}}}", Vec::from_iter(members).join(","))
}
