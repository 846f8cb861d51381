//! Newline framing, as stdio and other byte streams use it.

use std::io::BufRead;

use super::Frame;
use crate::Limits;

/// The buffer is cut back to this size once a larger message is done with.
const KEPT_CAPACITY: usize = 256 * 1024;

/// Splits a byte stream into frames, however the reads happen to fall.
///
/// CRLF, a byte-order mark, blank lines and a missing final newline make no difference. A line
/// past [`Limits::message_bytes`] gives one frame, which a machine refuses, and the rest of it is
/// skipped. Memory stays bounded as long as the frames are taken before more is fed.
///
/// ```
/// use mcp_engine::{Limits, codec::LineDecoder};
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
}

impl LineDecoder {
    /// A decoder at the start of a stream.
    pub fn new(limits: &Limits) -> Self {
        let limit = limits.message_bytes;
        Self { limit, buffer: Vec::new(), start: 0, scanned: 0, skipping: false }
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
            self.start = self.scanned;
            match std::mem::replace(&mut self.skipping, !ended) {
                true if ended => {}
                true => {
                    self.compact();
                    return None;
                }
                false if length > self.limit => {
                    return Some(Frame::cut(&self.buffer[start..][..self.limit], self.limit));
                }
                false if blank => {}
                false => return Some(Frame::from_bytes(&self.buffer[start..][..length])),
            }
        }
    }

    /// Moves `scanned` past the next newline, and says whether there was one.
    fn scan(&mut self) -> bool {
        let mut unscanned = &self.buffer[self.scanned..];
        // The standard library's only public door to `memchr`. Reading a slice cannot fail.
        let length = unscanned.skip_until(b'\n').unwrap_or_default();
        self.scanned += length;
        length > 0 && self.buffer[self.scanned - 1] == b'\n'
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

fn is_blank(line: &[u8]) -> bool {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii_start().is_empty()
}
