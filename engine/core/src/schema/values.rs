//! Reads the text of a JSON value as JSON Schema sees it: its type, its size and what it equals.

use std::{borrow::Cow, cmp::Ordering, collections::BTreeMap};

use serde_json::{Value, value::RawValue};

use super::MAX_DEPTH;
use crate::codec::Members;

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

/// A number that is exact if it is whole, since a float would round those beyond 2^53.
#[derive(Clone, Copy, Debug)]
pub(super) enum Number {
    Whole(i128),
    Float(f64),
}

impl Number {
    pub(super) fn of(json: &str) -> Option<Self> {
        if let Ok(whole) = json.parse() {
            return Some(Self::Whole(whole));
        }
        let float: f64 = json.parse().ok()?;
        let is_whole = float.fract() == 0.0 && float.abs() < i128::MAX as f64;
        Some(if is_whole { Self::Whole(float as i128) } else { Self::Float(float) })
    }

    pub(super) fn compare(self, other: Self) -> Ordering {
        match (self, other) {
            (Self::Whole(left), Self::Whole(right)) => left.cmp(&right),
            (Self::Whole(left), Self::Float(right)) => (left as f64).total_cmp(&right),
            (Self::Float(left), Self::Whole(right)) => left.total_cmp(&(right as f64)),
            (Self::Float(left), Self::Float(right)) => left.total_cmp(&right),
        }
    }
}

pub(super) fn as_text(json: &str) -> Option<Cow<'_, str>> {
    let inside = json.strip_prefix('"')?.strip_suffix('"')?;
    if inside.contains('\\') { serde_json::from_str(json).ok() } else { Some(inside.into()) }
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
            let mut text = String::from("{");
            for (key, value) in BTreeMap::from_iter(members.iter()) {
                text.extend([&quoted(key), ":", &canonical(value, depth + 1)?, ","]);
            }
            text + "}"
        }
        STRING => quoted(&as_text(json)?),
        _ => match Number::of(json) {
            Some(Number::Whole(whole)) => whole.to_string(),
            Some(Number::Float(float)) => format!("{float:e}"),
            None => json.to_owned(),
        },
    })
}

pub(super) fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}
