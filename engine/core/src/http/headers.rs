//! The protocol's headers, and how any text fits in one (basic/transports/streamable-http, "Value
//! Encoding").

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, HeaderName, HeaderValue};

pub(crate) static PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub(crate) static METHOD: HeaderName = HeaderName::from_static("mcp-method");
pub(crate) static NAME: HeaderName = HeaderName::from_static("mcp-name");
pub(crate) static SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
pub(crate) static LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");

pub(crate) const JSON: &str = "application/json";
pub(crate) const EVENT_STREAM: &str = "text/event-stream";

const ENCODED: (&str, &str) = ("=?base64?", "?=");

/// The one value of a header. Two that differ are a fault, since a proxy might act on the other.
pub(crate) fn single<'a>(
    headers: &'a HeaderMap,
    name: &HeaderName,
) -> Result<Option<&'a str>, String> {
    let mut values = headers.get_all(name).iter();
    let Some(first) = values.next() else { return Ok(None) };
    if values.any(|other: &HeaderValue| other != first) {
        return Err(format!("The header `{name}` is given twice, with different values"));
    }
    let text = first.to_str().map_err(|_| format!("The header `{name}` is not printable ASCII"))?;
    Ok(Some(text.trim_ascii()))
}

/// The text that a value stands for, unless its encoding is broken.
pub(crate) fn decode(value: &str) -> Option<Cow<'_, str>> {
    match value.strip_prefix(ENCODED.0).and_then(|rest| rest.strip_suffix(ENCODED.1)) {
        Some(encoded) => {
            String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok().map(Cow::Owned)
        }
        None => Some(value.into()),
    }
}

/// Any text as a value: as it is if that is safe, and encoded if not.
#[cfg(feature = "http-client")]
pub(crate) fn encode(text: &str) -> HeaderValue {
    let is_printable = text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    let looks_encoded = text.starts_with(ENCODED.0) && text.ends_with(ENCODED.1);
    let value = match is_printable && !looks_encoded && text.trim_ascii() == text {
        true => HeaderValue::try_from(text),
        false => format!("{}{}{}", ENCODED.0, BASE64_STANDARD.encode(text), ENCODED.1).try_into(),
    };
    value.expect("printable ASCII fits in a header")
}
