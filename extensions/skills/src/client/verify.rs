//! Holds what a server sent to what its entry promised ("Integrity and Verification").

use base64::{Engine, prelude::BASE64_STANDARD};
use mcp_engine::wire::{Object, ReadResourceResult, excerpt};
use serde_json::Value;

use super::{Mismatch, SkillError};
use crate::{Frontmatter, wire::SkillResource};

/// The raw bytes of the file at `uri`. A server may respell the URI of a single item.
pub(super) fn bytes_of(uri: &str, result: &ReadResourceResult) -> Result<Vec<u8>, SkillError> {
    let item = match &result.contents[..] {
        [only] => Some(only),
        items => items.iter().find(|item| item["uri"] == uri),
    };
    let bytes = item.and_then(|item| match item["text"].as_str() {
        Some(text) => Some(text.into()),
        None => BASE64_STANDARD.decode(item["blob"].as_str()?).ok(),
    });
    bytes.ok_or_else(|| SkillError::invalid(uri, "the server sent neither its text nor its base64"))
}

pub(super) fn file(listed: &SkillResource, bytes: &[u8]) -> Result<(), Mismatch> {
    let actual = bytes.len() as u64;
    if actual != listed.size {
        return Err(Mismatch::Size { listed: listed.size, actual });
    }
    if !SkillResource::of("", bytes).digest.eq_ignore_ascii_case(&listed.digest) {
        return Err(Mismatch::Digest);
    }
    Ok(())
}

pub(super) fn frontmatter(listed: &Frontmatter, skill_file: &[u8]) -> Result<(), Mismatch> {
    let actual = Frontmatter::parse(skill_file)?;
    let field = if actual.name != listed.name {
        Some("name")
    } else if actual.description != listed.description {
        Some("description")
    } else {
        differing_field(&listed.extra, &actual.extra)
    };
    field.map_or(Ok(()), |field| Err(Mismatch::Field(excerpt(field))))
}

fn differing_field<'a>(left: &'a Object, right: &'a Object) -> Option<&'a str> {
    let differs = |key: &&str| match (left.get(*key), right.get(*key)) {
        (Some(left), Some(right)) => !is_same(left, right),
        _ => true,
    };
    left.keys().chain(right.keys()).map(String::as_str).find(differs)
}

/// A server in JavaScript writes YAML's `1.0` as `1`.
fn is_same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) if left.is_f64() || right.is_f64() => {
            left.as_f64() == right.as_f64()
        }
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(left), Value::Object(right)) => differing_field(left, right).is_none(),
        _ => left == right,
    }
}
