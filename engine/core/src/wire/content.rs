//! Makes and reads content blocks, resource contents and prompt messages.
//!
//! They stay JSON, so that kinds newer than this crate pass through whole.
//!
//! ```
//! use mcp_engine_core::wire::content;
//!
//! let blocks = [content::text("A dot:"), content::image("R0lGODdh", "image/gif")];
//! assert_eq!(content::join_text(&blocks), "A dot:");
//! ```

use serde_json::{Value, json};

use super::{Resource, Role};
use crate::gather::gather;

/// Unlike `json!`, this moves its values, which may be megabytes long.
fn object<const N: usize>(members: [(&str, Value); N]) -> Value {
    Value::Object(gather(members.map(|(key, value)| (key.to_owned(), value))))
}

/// A block of text.
pub fn text(text: impl Into<String>) -> Value {
    object([("type", "text".into()), ("text", text.into().into())])
}

/// An image block.
pub fn image(base64: impl Into<String>, mime_type: &str) -> Value {
    media("image", base64.into(), mime_type)
}

/// An audio block.
pub fn audio(base64: impl Into<String>, mime_type: &str) -> Value {
    media("audio", base64.into(), mime_type)
}

fn media(kind: &str, base64: String, mime_type: &str) -> Value {
    object([("type", kind.into()), ("data", base64.into()), ("mimeType", mime_type.into())])
}

/// A block that points to a resource.
pub fn resource_link(resource: &Resource) -> Value {
    let mut block = json!(resource);
    block["type"] = "resource_link".into();
    block
}

/// A block that holds a resource's [`text_contents`] or [`blob_contents`].
pub fn embedded_resource(contents: Value) -> Value {
    object([("type", "resource".into()), ("resource", contents)])
}

/// The contents of a text resource.
pub fn text_contents(uri: &str, text: impl Into<String>, mime_type: &str) -> Value {
    object([("uri", uri.into()), ("text", text.into().into()), ("mimeType", mime_type.into())])
}

/// The contents of a binary resource.
pub fn blob_contents(uri: &str, base64: impl Into<String>, mime_type: &str) -> Value {
    object([("uri", uri.into()), ("blob", base64.into().into()), ("mimeType", mime_type.into())])
}

/// One message of a prompt, or of a conversation to sample from.
pub fn message(role: Role, block: Value) -> Value {
    object([("role", role.as_str().into()), ("content", block)])
}

/// The text of a text block, an embedded text resource or a resource's text contents.
pub fn text_of(item: &Value) -> Option<&str> {
    match item["type"].as_str() {
        Some("text") | None => item["text"].as_str(),
        Some("resource") => item["resource"]["text"].as_str(),
        Some(_) => None,
    }
}

/// The [`text_of`] each item that has any, on separate lines.
pub fn join_text<'a>(items: impl IntoIterator<Item = &'a Value>) -> String {
    items.into_iter().filter_map(text_of).collect::<Vec<_>>().join("\n")
}
