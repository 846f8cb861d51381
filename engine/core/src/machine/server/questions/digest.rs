//! A digest of JSON that does not depend on how it is spelled. Sealed state holds these, so the
//! method is part of its format.

use std::collections::BTreeMap;

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{gather::gather, wire::whole};

pub(super) fn digest(value: &Value) -> [u8; 32] {
    let mut hasher = Sha256::new();
    feed(&mut hasher, value);
    hasher.finalize().into()
}

fn feed(hasher: &mut Sha256, value: &Value) {
    match value {
        Value::Null => head(hasher, b'0', 0),
        Value::Bool(flag) => head(hasher, b'?', usize::from(*flag)),
        Value::Number(number) => {
            let float = number.as_f64().unwrap_or(f64::INFINITY);
            let integer = number.as_i64().or_else(|| whole(float)).map(i128::from);
            let integer = number.as_u64().map(i128::from).or(integer);
            text(hasher, b'#', &integer.map_or_else(|| format!("{float:e}"), |it| it.to_string()));
        }
        Value::String(string) => text(hasher, b'"', string),
        Value::Array(items) => {
            head(hasher, b'[', items.len());
            items.iter().for_each(|item| feed(hasher, item));
        }
        Value::Object(members) => {
            head(hasher, b'{', members.len());
            for (key, member) in gather::<BTreeMap<_, _>, _>(members) {
                text(hasher, b':', key);
                feed(hasher, member);
            }
        }
    }
}

fn head(hasher: &mut Sha256, kind: u8, length: usize) {
    hasher.update([kind]);
    hasher.update((length as u64).to_be_bytes());
}

fn text(hasher: &mut Sha256, kind: u8, text: &str) {
    head(hasher, kind, text.len());
    hasher.update(text);
}
