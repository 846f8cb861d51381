//! The headers that mirror a modern request's body, as a client writes them and a server checks
//! them (basic/transports/streamable-http, "Request Metadata").

use std::borrow::Cow;

use http::{HeaderMap, HeaderName};

use super::headers::{self, decode, single};
use crate::{
    codec::{Members, Params, as_text},
    machine::{Identity, Mirror, ServerConfig},
    wire::{excerpt, meta, method, whole},
};

/// The parameter that `Mcp-Name` mirrors.
fn name_field(method: &str) -> Option<&'static str> {
    match method {
        method::TOOLS_CALL | method::PROMPTS_GET => Some("name"),
        method::RESOURCES_READ => Some("uri"),
        method::TASKS_GET | method::TASKS_UPDATE | method::TASKS_CANCEL => Some("taskId"),
        _ => None,
    }
}

/// Adds the headers for the message in `line`, given the mirrored arguments of each tool.
#[cfg(feature = "http-client")]
pub(crate) fn add_headers(
    headers: &mut HeaderMap,
    line: &[u8],
    tools: &std::collections::BTreeMap<String, Vec<Mirror>>,
) {
    use crate::codec::Incoming;

    let Ok(
        Incoming::Request { method, params, .. } | Incoming::Notification { method, params, .. },
    ) = str::from_utf8(line).map(Incoming::single)
    else {
        return;
    };
    headers.insert(&headers::METHOD, headers::encode(&method));
    let Some(Ok(Some(name))) = name_field(&method).map(|it| params.members.text(it)) else {
        return;
    };
    headers.insert(&headers::NAME, headers::encode(&name));
    let arguments = params.members.object("arguments").ok().flatten().unwrap_or("{}");
    for mirror in tools.get(&*name).filter(|_| method == method::TOOLS_CALL).into_iter().flatten() {
        let text = argument(arguments, &mirror.path).ok().flatten().and_then(header_text);
        // A server chooses how many there are, and a map holds only so many.
        if let (Ok(name), Some(text)) = (HeaderName::try_from(&mirror.header), text) {
            _ = headers.try_insert(name, headers::encode(&text));
        }
    }
}

/// What is wrong with the headers. A fault in the body itself is left for the machine to name.
pub(crate) fn check(
    headers: &HeaderMap,
    (method, params): (&str, &Params<'_>),
    config: &ServerConfig,
    caller: Option<&Identity>,
) -> Result<(), String> {
    let Ok(Some(version)) = params.meta.text(meta::PROTOCOL_VERSION) else { return Ok(()) };
    agree(
        &headers::PROTOCOL_VERSION,
        single(headers, &headers::PROTOCOL_VERSION)?,
        Some(&version),
    )?;
    // A revision that is not spoken here may have other headers.
    if config.newest(|revision| revision.as_str() == version).is_none() {
        return Ok(());
    }
    agree(&headers::METHOD, single(headers, &headers::METHOD)?, Some(method))?;
    let Some(Ok(Some(name))) = name_field(method).map(|it| params.members.text(it)) else {
        return Ok(());
    };
    agree(&headers::NAME, decoded(headers, &headers::NAME)?.as_deref(), Some(&name))?;
    let tool = config.tools.get(&name, caller).filter(|_| method == method::TOOLS_CALL);
    let (Some(tool), Ok(arguments)) = (tool, params.members.object("arguments")) else {
        return Ok(());
    };
    tool.compiled
        .iter()
        .try_for_each(|mirror| check_mirror(headers, mirror, arguments.unwrap_or("{}")))
}

fn check_mirror(headers: &HeaderMap, mirror: &Mirror, arguments: &str) -> Result<(), String> {
    let name = HeaderName::try_from(&mirror.header).map_err(|error| error.to_string())?;
    let header = decoded(headers, &name)?;
    let value = argument(arguments, &mirror.path)?;
    let text = value.and_then(header_text);
    let is_number = value.is_some_and(|it| as_text(it).is_none());
    if is_number
        && header.as_deref().and_then(integer).is_some_and(|it| Some(&*it) == text.as_deref())
    {
        return Ok(());
    }
    agree(&name, header.as_deref(), text.as_deref())
}

/// The value at `path`. A key on the way that is given twice is a fault.
fn argument<'a>(mut json: &'a str, path: &[String]) -> Result<Option<&'a str>, String> {
    let mut found = None;
    for key in path {
        let Ok(members) = Members::of(json) else { return Ok(None) };
        let Some(value) = members.raw(key).map_err(|error| error.message)? else { return Ok(None) };
        (json, found) = (value, Some(value));
    }
    Ok(found)
}

/// How a value is written in a header. An array or an object cannot be.
fn header_text(value: &str) -> Option<Cow<'_, str>> {
    let plain = || integer(value).map_or(value.into(), Cow::Owned);
    as_text(value).or_else(|| (!value.starts_with(['[', '{'])).then(plain))
}

/// `42.0` and `42` are the same integer.
fn integer(number: &str) -> Option<String> {
    whole(serde_json::from_str(number).ok()?).map(|it| it.to_string())
}

fn decoded<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Result<Option<Cow<'a, str>>, String> {
    let broken = || format!("The header `{name}` does not hold padded base64 of UTF-8");
    single(headers, name)?.map(|value| decode(value).ok_or_else(broken)).transpose()
}

fn agree(name: &HeaderName, header: Option<&str>, body: Option<&str>) -> Result<(), String> {
    let shown =
        |value: Option<&str>| value.map_or("nothing".into(), |it| format!("`{}`", excerpt(it)));
    match header {
        _ if header == body => Ok(()),
        None => Err(format!("The header `{name}` is missing; the body has {}", shown(body))),
        Some(_) => {
            Err(format!("The header `{name}` has {}, and the body {}", shown(header), shown(body)))
        }
    }
}
