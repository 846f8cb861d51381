//! Sorts a frame into what JSON-RPC says it is, borrowing from its text.

use std::{borrow::Cow, fmt::Display};

use serde::de::IgnoredAny;
use serde_json::{Value, value::RawValue};

use super::{
    envelope::{Envelope, Outline},
    lines::stub_of,
    measure::{check, over_limit, weight},
    params::{Params, as_id, as_text},
    repeats::Repeats,
};
use crate::{
    Limits,
    wire::{RequestId, RpcError, excerpt},
};

pub(crate) enum Incoming<'a> {
    Request {
        id: RequestId,
        method: Cow<'a, str>,
        params: Params<'a>,
        bytes: usize,
    },
    Notification {
        method: Cow<'a, str>,
        params: Params<'a>,
        bytes: usize,
    },
    Response {
        id: Option<RequestId>,
        outcome: Outcome<'a>,
    },
    Batch(Vec<&'a RawValue>),
    /// To be answered with this error.
    Invalid {
        id: Option<RequestId>,
        error: RpcError,
    },
    /// A faulty notification. Like a response, it is never answered, or two peers would loop.
    Unanswerable(RpcError),
}

pub(crate) enum Outcome<'a> {
    Result(&'a str),
    Error(RpcError),
    /// Neither can be read, for this reason.
    Malformed(RpcError),
}

impl<'a> Incoming<'a> {
    fn batch(text: &'a str, limits: &Limits) -> Self {
        let error = match serde_json::from_str::<Vec<&RawValue>>(text) {
            Err(error) => return Self::unreadable(error),
            Ok(members) if members.is_empty() => RpcError::invalid_request("The batch is empty"),
            Ok(members) if members.len() <= limits.batch_messages => return Self::Batch(members),
            Ok(_) => over_limit(
                format_args!("is a batch of more than {}", limits.batch_messages),
                "batch_messages",
            ),
        };
        Self::Invalid { id: None, error }
    }

    /// One message or a batch, held to the limits.
    pub(super) fn within(text: &'a str, limits: &Limits, repeats: Option<&Repeats>) -> Self {
        let mut envelope = Envelope::default();
        if let Ok(tally) = envelope.read(text, limits.message_values, repeats)
            && tally.is_plainly_within(limits)
        {
            return Self::sort(envelope, tally.weight(text.len()));
        }
        drop(envelope);
        match check(text, limits) {
            Err(error) => Self::refused(text.as_bytes(), error),
            Ok(_) if text.starts_with('[') => Self::batch(text, limits),
            Ok(_) => Self::single(text),
        }
    }

    /// A message that is known to be within the limits.
    pub(crate) fn single(text: &'a str) -> Self {
        let mut envelope = Envelope::default();
        let error = match envelope.read(text, usize::MAX, None) {
            Ok(tally) if tally.is_partial => return Self::sort(envelope, weight(text.as_bytes())),
            Ok(tally) => return Self::sort(envelope, tally.weight(text.len())),
            Err(error) => error,
        };
        match serde_json::from_str::<IgnoredAny>(text) {
            Ok(_) => Self::refused(text.as_bytes(), invalid(&excerpt(&error.to_string()))),
            Err(error) => Self::unreadable(error),
        }
    }

    pub(super) fn unreadable(cause: impl Display) -> Self {
        Self::Invalid { id: None, error: RpcError::parse_error(format!("Parse error: {cause}")) }
    }

    pub(super) fn refused(bytes: &[u8], error: RpcError) -> Self {
        let Outline { id, has_id, has_method, has_outcome, whole } = Outline::of(bytes);
        if has_outcome && !has_method {
            Self::Response { id, outcome: Outcome::Malformed(error) }
        } else if has_method && whole && !has_id {
            Self::Unanswerable(error)
        } else {
            Self::Invalid { id, error }
        }
    }

    /// What a line that is no JSON still shows of itself, at either end.
    pub(crate) fn damaged(line: &[u8], error: RpcError) -> Self {
        Self::refused(stub_of(line).as_deref().unwrap_or(line), error)
    }

    fn sort(envelope: Envelope<'a>, bytes: usize) -> Self {
        let id = envelope.id.and_then(as_id);
        let versioned = envelope
            .jsonrpc
            .is_some_and(|it| it == r#""2.0""# || as_text(it).as_deref() == Some("2.0"));
        if envelope.method.is_none_or(is_null)
            && (envelope.result.is_some() || envelope.error.is_some())
        {
            let id_is_sound = id.is_some() || envelope.id.is_none_or(is_null);
            let outcome = Outcome::of(&envelope).filter(|_| versioned && id_is_sound);
            let malformed = || Outcome::Malformed(invalid("the response is malformed"));
            return Self::Response { id, outcome: outcome.unwrap_or_else(malformed) };
        }
        let params = envelope.params.unwrap_or_default();
        let (id, fault) = match (id, envelope.method.and_then(as_text)) {
            (id, _) if !versioned => (id, r#"`jsonrpc` must be "2.0""#),
            (id, None) => (id, "`method` must be a string"),
            (Some(id), Some(method)) => return Self::Request { id, method, params, bytes },
            (None, Some(method)) if envelope.id.is_none() => {
                return Self::Notification { method, params, bytes };
            }
            (None, Some(_)) => (None, "`id` must be a string or a 64-bit integer"),
        };
        Self::Invalid { id, error: invalid(fault) }
    }
}

impl<'a> Outcome<'a> {
    pub(crate) fn into_value(self) -> Result<Value, RpcError> {
        match self {
            Self::Result(result) => serde_json::from_str(result)
                .map_err(|error| RpcError::parse_error(error.to_string())),
            Self::Error(error) | Self::Malformed(error) => Err(error),
        }
    }

    /// Some peers write both members, and null for the one that does not apply.
    fn of(envelope: &Envelope<'a>) -> Option<Self> {
        match (envelope.result, envelope.error.filter(|error| !is_null(error))) {
            (Some(result), None) => Some(Self::Result(result)),
            (result, Some(error)) if result.is_none_or(is_null) => {
                serde_json::from_str(error).ok().map(Self::Error)
            }
            _ => None,
        }
    }
}

pub(super) fn is_null(raw: &str) -> bool {
    raw == "null"
}

fn invalid(fault: &str) -> RpcError {
    RpcError::invalid_request(format!("Invalid message: {fault}"))
}
