//! Holds a text to the limits on depth and values before a tree is built from it.

use memchr::memchr;

use crate::{Limits, wire::RpcError};

/// `serde_json` gives an object with such a key a meaning of its own, and would parse the string
/// inside it as JSON, past these limits and past the schema that it was checked against.
const RESERVED_KEY: &str = "$serde_json::private::";

pub(super) fn too_long(limit: usize) -> RpcError {
    over_limit(format_args!("is longer than {limit} bytes"), "message_bytes")
}

pub(super) fn over_limit(fault: std::fmt::Arguments<'_>, limit: &str) -> RpcError {
    RpcError::invalid_request(format!("The message {fault}, the limit `{limit}`"))
}

/// A tree of the usual size adds nothing to a text's weight.
const FREE_TREE_BYTES: usize = 8192;

/// The text's [`weight`], if it is within the limits. It need not be well formed.
pub(crate) fn check(text: &str, limits: &Limits) -> Result<usize, RpcError> {
    walk(text, limits).map(|()| weight(text.as_bytes()))
}

/// What a text is counted as while it is held. It may be parsed into a tree, in which even an
/// empty-looking object takes hundreds of bytes.
pub(crate) fn weight(text: &[u8]) -> usize {
    let (mut tally, mut at) = (Tally::default(), 0);
    while let Some(&byte) = text.get(at) {
        at += 1;
        match byte {
            b'"' => at = end_of_string(text, at).unwrap_or(text.len()),
            b'{' => tally.objects += 1,
            b'[' => tally.arrays += 1,
            b',' => tally.commas += 1,
            _ => {}
        }
    }
    tally.weight(text.len())
}

/// What a text holds outside its strings.
#[derive(Debug, Default)]
pub(super) struct Tally {
    pub(super) objects: usize,
    pub(super) arrays: usize,
    pub(super) commas: usize,
    pub(super) deepest: usize,
    /// Some of it was not counted, or may be refused: only [`check`] can tell.
    pub(super) is_partial: bool,
}

impl Tally {
    /// Counts a `part` of the text that stands inside `depth` objects and arrays.
    pub(super) fn add(&mut self, part: &Self, depth: usize) {
        self.objects += part.objects;
        self.arrays += part.arrays;
        self.commas += part.commas;
        self.deepest = self.deepest.max(depth + part.deepest);
        self.is_partial |= part.is_partial;
    }
    pub(super) fn is_plainly_within(&self, limits: &Limits) -> bool {
        !self.is_partial
            && self.deepest <= limits.message_depth
            && self.objects + self.arrays + self.commas < limits.message_values
    }

    /// The [`weight`] of a text of this `length`.
    pub(super) fn weight(&self, length: usize) -> usize {
        let parts = [(self.objects, 512), (self.arrays, 128), (self.commas, 32)];
        let tree = parts
            .into_iter()
            .fold(0, |sum, (count, bytes)| count.saturating_mul(bytes).saturating_add(sum));
        length.saturating_add(tree.saturating_sub(FREE_TREE_BYTES))
    }
}

fn walk(text: &str, limits: &Limits) -> Result<(), RpcError> {
    let bytes = text.as_bytes();
    let (mut at, mut depth, mut values) = (0, 0_usize, 1);
    while let Some(&byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'"' => {
                let start = at - 1;
                let Some(end) = end_of_string(bytes, at) else { break };
                at = end;
                if next_byte(bytes, at) == Some(b':') && is_reserved(&bytes[start..end]) {
                    let message = format!("A key may not begin with `{RESERVED_KEY}`");
                    return Err(RpcError::invalid_request(message));
                }
            }
            b'[' | b'{' => {
                depth += 1;
                values += usize::from(!matches!(next_byte(bytes, at), Some(b']' | b'}')));
            }
            b']' | b'}' => depth = depth.saturating_sub(1),
            b',' => values += 1,
            _ => continue,
        }
        if depth > limits.message_depth {
            let limit = limits.message_depth;
            return Err(over_limit(format_args!("nests deeper than {limit}"), "message_depth"));
        }
        if values > limits.message_values {
            let limit = limits.message_values;
            let fault = format_args!("holds more than {limit} JSON values");
            return Err(over_limit(fault, "message_values"));
        }
    }
    Ok(())
}

fn next_byte(bytes: &[u8], at: usize) -> Option<u8> {
    bytes[at..].trim_ascii_start().first().copied()
}

/// The position after the quote that closes the string open at `at`.
fn end_of_string(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        let length = memchr(b'"', &bytes[at..])?;
        let before = &bytes[at..at + length];
        at += length + 1;
        if before.iter().rev().take_while(|byte| **byte == b'\\').count().is_multiple_of(2) {
            return Some(at);
        }
    }
}

/// `key` is as it is written, in its quotes.
#[cold]
pub(super) fn is_reserved(key: &[u8]) -> bool {
    matches!(key, [_, b'$' | b'\\', ..])
        && serde_json::from_slice::<String>(key).is_ok_and(|key| key.starts_with(RESERVED_KEY))
}
