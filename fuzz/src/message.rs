//! Reads a fuzzer's bytes as text, or as an HTTP message.

use http::{HeaderMap, HeaderName, HeaderValue};

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Reads what looks like an HTTP message: a first line, headers, an empty line and a body.
pub fn split_message(mut bytes: &[u8]) -> (String, HeaderMap, &[u8]) {
    let mut next_line = || {
        let end = bytes.iter().position(|&byte| byte == b'\n').unwrap_or(bytes.len());
        let line = &bytes[..end];
        bytes = bytes.get(end + 1..).unwrap_or_default();
        Some(line).filter(|line| !line.is_empty())
    };
    let first = text(next_line().unwrap_or_default());
    let headers = std::iter::from_fn(next_line).filter_map(header).collect();
    (first, headers, bytes)
}

pub(crate) fn header(line: &[u8]) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = line.split_at(line.iter().position(|&byte| byte == b':')?);
    Some((HeaderName::from_bytes(name).ok()?, HeaderValue::from_bytes(&value[1..]).ok()?))
}
