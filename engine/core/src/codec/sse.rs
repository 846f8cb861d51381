//! Server-sent events, as Streamable HTTP uses them.

use std::fmt::Display;

use super::escape_line_breaks;

/// A comment, which keeps a quiet connection open and finds a dead one.
pub(crate) const KEEP_ALIVE: &[u8] = b":\n\n";

/// The event that carries `line`, one JSON message with its newline.
pub(crate) fn message(id: Option<&dyn Display>, line: &[u8]) -> Vec<u8> {
    let mut event = Vec::with_capacity(line.len() + 64);
    if let Some(id) = id {
        event.extend_from_slice(format!("id: {id}\n").as_bytes());
    }
    event.extend_from_slice(b"event: message\ndata: ");
    let escaped = escape_line_breaks(&String::from_utf8_lossy(line));
    event.extend_from_slice(escaped.as_ref().map_or(line, String::as_bytes));
    event.push(b'\n');
    event
}

/// The empty event that gives a client an id to resume from, and says how soon to do so.
pub(crate) fn priming(id: impl Display, retry_ms: u128) -> Vec<u8> {
    format!("id: {id}\nretry: {retry_ms}\ndata: \n\n").into_bytes()
}
