//! Messages and assertions that every topic uses.

use std::fmt::Display;

use mcp_engine::{version::*, wire::meta};
use serde_json::{Value, json};

pub const MODERN: Revision = Revision::V2026_07_28;
pub const LEGACY: Revision = Revision::V2025_11_25;
pub const BATCHING: Revision = Revision::V2025_03_26;

pub fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params})
}

pub fn ping(id: impl Into<Value>) -> Value {
    request(id, "ping", json!({}))
}

pub fn initialize(version: impl Display) -> Value {
    let params = json!({
        "protocolVersion": version.to_string(),
        "capabilities": {"roots": {}},
        "clientInfo": {"name": "host", "version": "3"},
    });
    request("init", "initialize", params)
}

pub fn call(id: impl Into<Value>, tool: &str, arguments: Value) -> Value {
    request(id, "tools/call", json!({"name": tool, "arguments": arguments}))
}

pub fn cancel(id: impl Into<Value>) -> Value {
    let params = json!({"requestId": id.into()});
    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params})
}

pub fn read(uri: &str) -> Value {
    request(1, "resources/read", json!({"uri": uri}))
}

pub fn listen(id: impl Into<Value>, filter: Value) -> Value {
    modern(request(id, "subscriptions/listen", json!({"notifications": filter})))
}

pub fn with_meta(mut request: Value, key: &str, value: impl Into<Value>) -> Value {
    request["params"]["_meta"][key] = value.into();
    request
}

pub fn modern(request: Value) -> Value {
    let request = with_meta(request, meta::PROTOCOL_VERSION, MODERN.as_str());
    with_meta(request, meta::CLIENT_CAPABILITIES, json!({}))
}

/// `request` as a client of `revision` writes it.
pub fn under(revision: Revision, request: Value) -> Value {
    if revision.era() == Era::Modern { modern(request) } else { request }
}

/// The text of a response's first content block.
#[track_caller]
pub fn text(response: &Value) -> &str {
    response["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{response}"))
}

/// The keys of an object, sorted.
#[track_caller]
pub fn keys(object: &Value) -> Vec<&str> {
    let members = object.as_object().unwrap_or_else(|| panic!("not an object: {object}"));
    let mut keys: Vec<_> = members.keys().map(String::as_str).collect();
    keys.sort_unstable();
    keys
}

pub fn ids(responses: &[Value]) -> Value {
    column(responses, "/id")
}

/// What each item has at this JSON pointer, or null.
pub fn column(items: &[Value], pointer: &str) -> Value {
    items.iter().map(|item| item.pointer(pointer).cloned()).collect()
}

#[track_caller]
pub fn only<T: std::fmt::Debug>(mut items: Vec<T>) -> T {
    assert_eq!(items.len(), 1, "{items:?}");
    items.remove(0)
}

#[track_caller]
pub fn assert_mentions(text: impl Display, parts: &[&str]) {
    let text = text.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{text:?} lacks one of {parts:?}");
}

/// `response` is a protocol error with this code, whose message has all the `parts`.
#[track_caller]
pub fn assert_error(response: &Value, code: i64, parts: &[&str]) {
    assert_eq!(response["error"]["code"], code, "{response}");
    assert!(response.get("result").is_none(), "{response}");
    assert_mentions(response["error"]["message"].as_str().unwrap(), parts);
}
