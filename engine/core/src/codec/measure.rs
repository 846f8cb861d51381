//! Holds a text to the limits on depth and values before anything is built from it.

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

/// The text's [`weight`], if it is within the limits.
pub(crate) fn check(text: &str, limits: &Limits) -> Result<usize, RpcError> {
    let census = Census::of(text.as_bytes());
    let opened = census.objects + census.arrays;
    let is_plainly_within = opened <= limits.message_depth
        && opened + census.commas < limits.message_values
        && !census.has_dollar
        && !(census.has_escape && text.contains("\\u0024"));
    if !is_plainly_within {
        walk(text, limits)?;
    }
    Ok(census.weight(text.as_bytes()))
}

/// What a text is counted as while it is held. It may be parsed into a tree, in which even an
/// empty-looking object takes hundreds of bytes.
pub(crate) fn weight(text: &[u8]) -> usize {
    Census::of(text).weight(text)
}

/// Counts brackets and commas without telling strings apart, which vectorizes and errs upward.
#[derive(Default)]
struct Census {
    objects: usize,
    arrays: usize,
    commas: usize,
    has_dollar: bool,
    has_escape: bool,
}

impl Census {
    fn of(text: &[u8]) -> Self {
        /// Few enough for a count to fit in a byte. A fixed size leaves no remainder to loop over.
        const BLOCK: usize = 64;
        let (mut census, mut last) = (Self::default(), [0; BLOCK]);
        let (blocks, rest) = text.as_chunks::<BLOCK>();
        last[..rest.len()].copy_from_slice(rest);
        for block in blocks.iter().chain([&last]) {
            let count =
                |byte| usize::from(block.iter().map(|&it| u8::from(it == byte)).sum::<u8>());
            census.objects += count(b'{');
            census.arrays += count(b'[');
            census.commas += count(b',');
            census.has_dollar |= count(b'$') > 0;
            census.has_escape |= count(b'\\') > 0;
        }
        census
    }

    fn tree_bytes(&self) -> usize {
        let parts = [(self.objects, 512), (self.arrays, 128), (self.commas, 32)];
        parts
            .into_iter()
            .fold(0, |sum, (count, bytes)| count.saturating_mul(bytes).saturating_add(sum))
    }

    fn weight(&self, text: &[u8]) -> usize {
        if self.tree_bytes() <= FREE_TREE_BYTES {
            return text.len();
        }
        // Only now is it worth leaving the strings out.
        let (mut exact, mut at) = (Self::default(), 0);
        while let Some(&byte) = text.get(at) {
            at += 1;
            match byte {
                b'"' => at = end_of_string(text, at).unwrap_or(text.len()),
                b'{' => exact.objects += 1,
                b'[' => exact.arrays += 1,
                b',' => exact.commas += 1,
                _ => {}
            }
        }
        text.len().saturating_add(exact.tree_bytes().saturating_sub(FREE_TREE_BYTES))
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
                if next_byte(bytes, at) == Some(b':') && is_reserved(&text[start..end]) {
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

fn is_reserved(key: &str) -> bool {
    key[1..].starts_with(['$', '\\'])
        && serde_json::from_str::<String>(key).is_ok_and(|key| key.starts_with(RESERVED_KEY))
}
