//! One unit of input, as a transport delivers it.

use std::borrow::Cow;

use memchr::memchr;

use super::{Incoming, Outcome, Repeats, measure};
use crate::{
    Limits,
    wire::{Message, Notification, Request, Response, RpcError, excerpt},
};

/// One message or batch, as it arrived. It may be malformed: a machine answers that too.
///
/// Make one from bytes, from a [`Message`], or with a [`LineDecoder`](super::LineDecoder).
#[derive(Clone, Debug)]
pub struct Frame<'a> {
    bytes: Cow<'a, [u8]>,
    /// What the transport already found wrong with it.
    fault: Option<Box<RpcError>>,
}

impl<'a> Frame<'a> {
    /// The frame with this JSON text, borrowed or owned.
    pub fn from_bytes(bytes: impl Into<Cow<'a, [u8]>>) -> Self {
        Self { bytes: bytes.into(), fault: None }
    }

    pub(crate) fn cut(part: impl Into<Cow<'a, [u8]>>, limit: usize) -> Self {
        Self { bytes: part.into(), fault: Some(Box::new(measure::too_long(limit))) }
    }

    /// Stands for input that a transport could not parse, so that the peer is told.
    pub fn unparsed(cause: &str) -> Self {
        let fault = RpcError::parse_error(format!("Parse error: {}", excerpt(cause)));
        Self { bytes: Cow::default(), fault: Some(Box::new(fault)) }
    }

    /// The bytes it holds. For a line that passed the size limit, that is only a part.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The messages that a machine reads in this frame: one, or the members of a batch. Unknown
    /// fields of the envelope itself are left out.
    ///
    /// # Errors
    /// The first fault found, if a message is malformed or passes one of the `limits`.
    pub fn decode(&self, limits: &Limits) -> Result<Vec<Message>, RpcError> {
        match self.read(limits) {
            Incoming::Batch(members) => {
                members.into_iter().map(|it| to_message(Incoming::single(it.get()))).collect()
            }
            single => Ok(vec![to_message(single)?]),
        }
    }

    /// Replaces each escape of half a surrogate pair with that of U+FFFD. JavaScript writes one
    /// when a string is cut inside a character, and no `String` can hold it.
    pub(crate) fn mend_surrogates(&mut self) {
        let mut at = 0;
        while let Some(length) = self.bytes.get(at..).and_then(|rest| memchr(b'\\', rest)) {
            at += length + 1;
            let rest = &self.bytes[at..];
            at += match code_unit(rest) {
                Some(0xD800..0xDC00)
                    if matches!(
                        rest[5..].strip_prefix(b"\\").and_then(code_unit),
                        Some(0xDC00..0xE000)
                    ) =>
                {
                    11
                }
                Some(0xD800..0xE000) => {
                    self.bytes.to_mut()[at..at + 5].copy_from_slice(b"ufffd");
                    5
                }
                _ => 1,
            };
        }
    }

    pub(crate) fn read(&self, limits: &Limits) -> Incoming<'_> {
        self.read_expecting(limits, None)
    }

    /// Gives the same as [`read`](Self::read), and sooner if `_meta` has one of the `repeats`.
    pub(crate) fn read_expecting(
        &self,
        limits: &Limits,
        repeats: Option<&Repeats>,
    ) -> Incoming<'_> {
        if let Some(fault) = &self.fault {
            return Incoming::refused(&self.bytes, RpcError::clone(fault));
        }
        if self.bytes.len() > limits.message_bytes {
            return Incoming::refused(&self.bytes, measure::too_long(limits.message_bytes));
        }
        let text = match str::from_utf8(&self.bytes) {
            Ok(text) => text.trim_start_matches('\u{feff}').trim_ascii_start(),
            Err(error) => return Incoming::unreadable(format_args!("not UTF-8: {error}")),
        };
        Incoming::within(text, limits, repeats)
    }
}

impl From<&Message> for Frame<'static> {
    fn from(message: &Message) -> Self {
        Self::from_bytes(serde_json::to_vec(message).expect("a message holds only JSON"))
    }
}

/// What an escape stands for, if `u` and four digits follow its backslash.
fn code_unit(escape: &[u8]) -> Option<u32> {
    let digits = escape.strip_prefix(b"u")?.get(..4)?;
    digits.iter().try_fold(0, |unit, digit| Some(unit * 16 + char::from(*digit).to_digit(16)?))
}

fn to_message(incoming: Incoming<'_>) -> Result<Message, RpcError> {
    Ok(match incoming {
        Incoming::Request { id, method, params, .. } => {
            Request { params: params.to_object()?, ..Request::new(id, method) }.into()
        }
        Incoming::Notification { method, params, .. } => {
            Notification { params: params.to_object()?, ..Notification::new(method) }.into()
        }
        Incoming::Response { id, outcome } => match (id, outcome) {
            (id, Outcome::Error(error)) => Response::error(id, error).into(),
            (Some(id), result @ Outcome::Result(_)) => {
                Response::result(id, result.into_value()?).into()
            }
            (None, Outcome::Result(_)) => {
                return Err(RpcError::invalid_request("a result needs an `id`"));
            }
            (_, Outcome::Malformed(error)) => return Err(error),
        },
        Incoming::Invalid { error, .. } | Incoming::Unanswerable(error) => return Err(error),
        Incoming::Batch(_) => return Err(RpcError::invalid_request("batches do not nest")),
    })
}
