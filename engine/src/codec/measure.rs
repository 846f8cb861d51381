//! Holds a text to the limits on depth and values before anything is built from it.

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

pub(crate) fn check(text: &str, limits: &Limits) -> Result<(), RpcError> {
    if is_plainly_within(text, limits) { Ok(()) } else { walk(text, limits) }
}

/// What a text is counted as while it is held. It may be parsed into a tree, in which even an
/// empty-looking object takes hundreds of bytes. A tree of the usual size is free.
pub(crate) fn weight(text: &[u8]) -> usize {
    const FREE_BYTES: usize = 8192;
    if tree_bytes(text) <= FREE_BYTES {
        return text.len();
    }
    // Only now is it worth leaving the strings out.
    let (mut tree, mut rest) = (0, text);
    while let Some(quote) = rest.iter().position(|byte| *byte == b'"') {
        tree += tree_bytes(&rest[..quote]);
        rest = &rest[end_of_string(rest, quote + 1).unwrap_or(rest.len())..];
    }
    text.len().saturating_add((tree + tree_bytes(rest)).saturating_sub(FREE_BYTES))
}

fn tree_bytes(text: &[u8]) -> usize {
    let of_chunk = |chunk: &[u8]| {
        let count = |byte| usize::from(chunk.iter().map(|&it| u8::from(it == byte)).sum::<u8>());
        512 * count(b'{') + 128 * count(b'[') + 32 * count(b',')
    };
    text.chunks(128).map(of_chunk).fold(0, usize::saturating_add)
}

/// Counts brackets and commas without telling strings apart, which vectorizes and errs upward.
fn is_plainly_within(text: &str, limits: &Limits) -> bool {
    let (mut opened, mut commas, mut dollars, mut escapes) = (0, 0, false, false);
    for chunk in text.as_bytes().chunks(128) {
        let count = |wanted: fn(u8) -> bool| chunk.iter().map(|&b| u8::from(wanted(b))).sum::<u8>();
        opened += usize::from(count(|byte| matches!(byte, b'[' | b'{')));
        commas += usize::from(count(|byte| byte == b','));
        dollars |= count(|byte| byte == b'$') > 0;
        escapes |= count(|byte| byte == b'\\') > 0;
    }
    opened <= limits.message_depth
        && opened + commas < limits.message_values
        && !dollars
        && !(escapes && text.contains("\\u0024"))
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
        at += bytes.get(at..)?.iter().position(|byte| matches!(byte, b'"' | b'\\'))? + 1;
        if bytes[at - 1] == b'"' {
            return Some(at);
        }
        at += 1;
    }
}

fn is_reserved(key: &str) -> bool {
    key[1..].starts_with(['$', '\\'])
        && serde_json::from_str::<String>(key).is_ok_and(|key| key.starts_with(RESERVED_KEY))
}
