//! Newline framing, as stdio and other byte streams use it.

use memchr::memchr;
use serde::de::IgnoredAny;

use super::{Frame, envelope::Outline};
use crate::Limits;

/// The buffer is cut back to this size once a larger message is done with.
const KEPT_CAPACITY: usize = 256 * 1024;
/// How much of the end of a skipped line is searched for its id.
const TAIL: usize = 256;

/// Splits a byte stream into frames, however the reads happen to fall.
///
/// CRLF, a byte-order mark, blank lines and a missing final newline make no difference. A line
/// past [`Limits::message_bytes`] gives a frame at once, which a machine refuses, and the rest of
/// it is skipped. If its id comes last, as some SDKs write it, its end gives a second frame, so that
/// the sender learns which message was refused. Memory stays bounded as long as the frames are
/// taken before more is fed.
///
/// ```
/// use mcp_engine_core::{Limits, codec::LineDecoder};
///
/// let mut lines = LineDecoder::new(&Limits::default());
/// lines.feed(b"{\"jsonrpc\":");
/// assert!(lines.next_frame().is_none());
/// lines.feed(b"\"2.0\"}\r\n");
/// assert_eq!(lines.next_frame().unwrap().as_bytes(), br#"{"jsonrpc":"2.0"}"#);
/// ```
#[derive(Debug)]
pub struct LineDecoder {
    limit: usize,
    buffer: Vec<u8>,
    /// Where the current line starts.
    start: usize,
    /// How far it is known to hold no newline.
    scanned: usize,
    /// It was too long, and has been reported.
    skipping: bool,
    /// It has shown no id yet. This opens a message of the same kind.
    opening: Option<&'static str>,
}

impl LineDecoder {
    /// A decoder at the start of a stream.
    pub fn new(limits: &Limits) -> Self {
        let limit = limits.message_bytes;
        Self { limit, buffer: Vec::new(), start: 0, scanned: 0, skipping: false, opening: None }
    }

    /// Takes the next bytes of the stream.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// Marks the end of the stream, which also ends its last line.
    pub fn finish(&mut self) {
        self.feed(b"\n");
    }

    /// The next frame, or `None` until more is fed.
    pub fn next_frame(&mut self) -> Option<Frame<'_>> {
        loop {
            let ended = self.scan();
            let start = self.start;
            let line = &self.buffer[start..self.scanned];
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            let (length, blank) = (line.len(), ended && is_blank(line));
            if !ended && !self.skipping && length <= self.limit {
                self.compact();
                return None;
            }
            let tail = start + length.saturating_sub(TAIL)..start + length;
            if self.skipping && !ended {
                self.start = tail.start;
                self.compact();
                return None;
            }
            if !self.skipping && length > self.limit {
                // Its newline, if that is here already, is found again.
                (self.start, self.scanned, self.skipping) = (tail.start, tail.end, true);
                let head = &self.buffer[start..][..self.limit];
                self.opening = opening_without_id(head);
                return Some(Frame::cut(head, self.limit));
            }
            self.start = self.scanned;
            if std::mem::take(&mut self.skipping) {
                if let Some(stub) = self.opening.and_then(|it| stub_with_id(it, &self.buffer[tail]))
                {
                    return Some(Frame::cut(stub, self.limit));
                }
            } else if !blank && length > KEPT_CAPACITY.max(self.buffer.len() / 2) {
                return Some(Frame::from_bytes(self.give_away(start, length)));
            } else if !blank {
                return Some(Frame::from_bytes(&self.buffer[start..][..length]));
            }
        }
    }

    /// Moves `scanned` past the next newline, and says whether there was one.
    fn scan(&mut self) -> bool {
        let newline = memchr(b'\n', &self.buffer[self.scanned..]);
        self.scanned = newline.map_or(self.buffer.len(), |at| self.scanned + at + 1);
        newline.is_some()
    }

    /// A large line takes the buffer with it, which is then freed before its handler runs.
    fn give_away(&mut self, start: usize, length: usize) -> Vec<u8> {
        let rest = self.buffer.split_off(self.scanned);
        let mut line = std::mem::replace(&mut self.buffer, rest);
        (self.start, self.scanned) = (0, 0);
        line.truncate(start + length);
        line.drain(..start);
        line
    }

    fn compact(&mut self) {
        if self.start > 0 {
            self.buffer.drain(..self.start);
            self.scanned -= self.start;
            self.start = 0;
            self.buffer.shrink_to(KEPT_CAPACITY);
        }
    }
}

/// A large message is moved, not copied, if `out` is empty.
pub(crate) fn append_line(out: &mut Vec<u8>, json: Vec<u8>) {
    if out.is_empty() && out.capacity() <= json.len() {
        *out = json;
    } else {
        out.extend_from_slice(&json);
    }
    out.push(b'\n');
}

/// A short message of the same kind as `line`, if its id cannot be reached but stands at its end.
pub(super) fn stub_of(line: &[u8]) -> Option<Vec<u8>> {
    stub_with_id(opening_without_id(line)?, &line[line.len().saturating_sub(TAIL)..])
}

fn opening_without_id(head: &[u8]) -> Option<&'static str> {
    let Outline { has_id, has_method, has_outcome, .. } = Outline::of(head);
    match (has_id, has_outcome && !has_method) {
        (true, _) => None,
        (false, true) => Some(r#"{"result":0"#),
        (false, false) => Some(r#"{"params":0"#),
    }
}

/// A short message with the last members of a long one, if its id is among them.
fn stub_with_id(opening: &str, tail: &[u8]) -> Option<Vec<u8>> {
    let commas = (0..tail.len()).filter(|at| tail[*at] == b',');
    commas.map(|at| [opening.as_bytes(), &tail[at..]].concat()).find(|stub| {
        serde_json::from_slice::<IgnoredAny>(stub).is_ok() && Outline::of(stub).id.is_some()
    })
}

fn is_blank(line: &[u8]) -> bool {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii_start().is_empty()
}

/// `json` without the characters that some clients take for the end of a line, if it has any. They can
/// only stand inside a string.
pub(crate) fn escape_line_breaks(json: &str) -> Option<String> {
    json.contains(['\u{85}', '\u{2028}', '\u{2029}']).then(|| {
        let json = json.replace('\u{85}', r"\u0085").replace('\u{2028}', r"\u2028");
        json.replace('\u{2029}', r"\u2029")
    })
}
