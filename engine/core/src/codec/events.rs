//! Reads server-sent events (the HTML standard, "Interpreting an event stream").

use std::time::Duration;

use crate::Limits;

/// Room for a field's name, beside a message of the largest size.
const FIELD_BYTES: usize = 16;
/// A longer id or type is ignored.
const NAME_BYTES: usize = 1024;
/// The buffer is cut back to this size once a larger line is done with.
const KEPT_CAPACITY: usize = 64 * 1024;

/// One event that has data.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// Its type, if it names one.
    pub kind: Option<String>,
    /// Its data, with a newline between the lines.
    pub data: Vec<u8>,
}

/// An event passed [`Limits::message_bytes`]. The stream cannot be read any further.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an event is longer than {0} bytes, the limit `message_bytes`")]
pub struct EventTooLong(usize);

/// Splits an event stream into events, however the reads happen to fall. Only CR, LF and CRLF end
/// a line.
///
/// ```
/// let mut events = mcp_engine_core::codec::EventDecoder::new(&Default::default());
/// let mut input = &b"id: 7\r\ndata: {}\r\n\r\n"[..];
/// assert_eq!(events.next_event(&mut input)?.unwrap().data, b"{}");
/// assert_eq!(events.last_id(), Some("7"));
/// # Ok::<(), mcp_engine_core::BoxError>(())
/// ```
#[derive(Debug)]
pub struct EventDecoder {
    limit: usize,
    line: Vec<u8>,
    event: Event,
    /// It counts only once its event is whole.
    next_id: Option<String>,
    last_id: Option<String>,
    retry: Option<Duration>,
    follows_cr: bool,
    has_begun: bool,
}

impl EventDecoder {
    /// A decoder at the start of a stream.
    pub fn new(limits: &Limits) -> Self {
        Self::within(limits.message_bytes)
    }

    fn within(limit: usize) -> Self {
        Self {
            limit,
            line: Vec::new(),
            event: Event::default(),
            next_id: None,
            last_id: None,
            retry: None,
            follows_cr: false,
            has_begun: false,
        }
    }

    /// Takes bytes off the front of `input` up to the end of the next event, or all of them.
    ///
    /// # Errors
    /// If an event is too long.
    pub fn next_event(&mut self, input: &mut &[u8]) -> Result<Option<Event>, EventTooLong> {
        while let Some(&first) = input.first() {
            if std::mem::take(&mut self.follows_cr) && first == b'\n' {
                *input = &input[1..];
                continue;
            }
            let end = memchr::memchr2(b'\r', b'\n', input);
            let (piece, rest) = input.split_at(end.unwrap_or(input.len()));
            if self.event.data.len() + self.line.len() + piece.len()
                > self.limit.saturating_add(FIELD_BYTES)
            {
                return Err(EventTooLong(self.limit));
            }
            self.line.extend_from_slice(piece);
            *input = rest.get(1..).unwrap_or_default();
            self.follows_cr = rest.first() == Some(&b'\r');
            if let Some(event) = end.and_then(|_| self.end_line()) {
                return Ok(Some(event));
            }
        }
        Ok(None)
    }

    /// The id to resume from.
    pub fn last_id(&self) -> Option<&str> {
        self.last_id.as_deref().filter(|id| !id.is_empty())
    }

    /// How long the server wants a client to wait before it resumes.
    pub fn retry(&self) -> Option<Duration> {
        self.retry
    }

    /// Drops what a broken connection left unfinished, to read on from a new one.
    pub fn reconnect(&mut self) {
        *self =
            Self { last_id: self.last_id.take(), retry: self.retry, ..Self::within(self.limit) };
    }

    fn end_line(&mut self) -> Option<Event> {
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        let line = self
            .line
            .strip_prefix("\u{feff}".as_bytes())
            .filter(|_| is_first)
            .unwrap_or(&self.line);
        let mut parts = line.splitn(2, |byte| *byte == b':');
        let (field, value) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let value = value.strip_prefix(b" ").unwrap_or(value);
        let name = || {
            (value.len() <= NAME_BYTES && !value.contains(&0))
                .then(|| String::from_utf8_lossy(value).into_owned())
        };
        let mut whole = None;
        match field {
            b"" if line.is_empty() => {
                self.last_id = self.next_id.take().or(self.last_id.take());
                let mut event = std::mem::take(&mut self.event);
                event.data.pop();
                whole = Some(event).filter(|event| !event.data.trim_ascii().is_empty());
            }
            b"data" => {
                self.event.data.reserve(value.len() + 1);
                self.event.data.extend_from_slice(value);
                self.event.data.push(b'\n');
            }
            b"event" => self.event.kind = name().filter(|kind| !kind.is_empty()),
            b"id" => self.next_id = name().or(self.next_id.take()),
            b"retry" => {
                self.retry =
                    name().and_then(|it| it.parse().ok()).map(Duration::from_millis).or(self.retry)
            }
            _ => {}
        }
        self.line.clear();
        self.line.shrink_to(KEPT_CAPACITY);
        whole
    }
}
