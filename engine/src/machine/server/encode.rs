//! Writes outgoing messages in the form of the peer's revision. The common ones need no JSON tree.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

use super::{
    ServerConfig,
    listing::Page,
    reply::{Body, Reply},
};
use crate::{
    machine::{
        Transmit, TransmitKind,
        rules::{Feature, Shape},
    },
    version::Revision,
    wire::{
        CallToolResult, Message, Object, ProgressParams, RequestId, Response, ResultType, RpcError,
        meta, method,
    },
};

/// One message, on one line.
#[derive(Debug)]
pub(super) struct Encoded {
    pub(super) json: Vec<u8>,
    pub(super) kind: TransmitKind,
}

impl Encoded {
    /// Opens the envelope, with room for about `payload` more bytes.
    fn begin(kind: TransmitKind, id: Option<&RequestId>, payload: usize) -> Self {
        let mut message = Self { json: Vec::with_capacity(256 + payload), kind };
        message.raw(r#"{"jsonrpc":"2.0""#);
        if let Some(id) = id {
            message.raw(r#","id":"#).value(id);
        }
        message
    }

    fn raw(&mut self, json: &str) -> &mut Self {
        self.json.extend_from_slice(json.as_bytes());
        self
    }

    fn value(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self {
        serde_json::to_writer(&mut self.json, value).expect("plain JSON always serializes");
        self
    }

    fn end(mut self) -> Self {
        self.json.push(b'}');
        self
    }

    /// Closes a result that already has a member.
    fn end_result(mut self, revision: Revision, config: &ServerConfig) -> Self {
        if revision.has(Feature::ResultEnvelope) {
            self.raw(&config.result_trailer);
        }
        self.end().end()
    }

    pub(super) fn append_line(self, out: &mut Vec<u8>) -> Transmit {
        if out.is_empty() && out.capacity() <= self.json.len() {
            *out = self.json;
        } else {
            out.extend_from_slice(&self.json);
        }
        out.push(b'\n');
        Transmit { kind: self.kind }
    }
}

/// An id that could not be read is left out. The three oldest schemas allow neither that nor null.
pub(super) fn error(id: Option<&RequestId>, error: &RpcError) -> Encoded {
    let mut message = Encoded::begin(TransmitKind::Error(error.code), id, 0);
    message.raw(r#","error":"#).value(error);
    message.end()
}

/// A result exactly as given.
pub(super) fn bare_result(id: &RequestId, result: &Object) -> Encoded {
    let mut message = Encoded::begin(TransmitKind::Result, Some(id), 0);
    message.raw(r#","result":"#).value(result);
    message.end()
}

/// A result, with what a modern one must add (basic/index, "ResultType" and "_meta").
pub(super) fn result(
    id: &RequestId,
    revision: Revision,
    config: &ServerConfig,
    mut result: Object,
) -> Encoded {
    if revision.has(Feature::ResultEnvelope) {
        result.entry("resultType").or_insert_with(|| json!(ResultType::COMPLETE));
        if let Value::Object(meta) = result.entry("_meta").or_insert_with(|| json!({})) {
            meta.entry(meta::SERVER_INFO).or_insert_with(|| config.signature());
        }
    }
    bare_result(id, &result)
}

pub(super) fn page(
    id: &RequestId,
    revision: Revision,
    config: &ServerConfig,
    page: &Page<'_>,
) -> Encoded {
    let mut message = Encoded::begin(TransmitKind::Result, Some(id), page.items.len());
    message.raw(r#","result":{"#).value(page.field).raw(":[").raw(&page.items).raw("]");
    if let Some(cursor) = page.next_cursor {
        message.raw(r#","nextCursor":"#).value(cursor);
    }
    if revision.has(Feature::ResultEnvelope) {
        message.raw(r#","ttlMs":0,"cacheScope":"private""#);
    }
    message.end_result(revision, config)
}

pub(super) fn reply(
    id: &RequestId,
    revision: Revision,
    config: &ServerConfig,
    reply: Reply,
) -> Encoded {
    let (text, structured) = match reply.0 {
        Body::Text(ref text) => (text, None),
        Body::Structured(ref json) => {
            (json, Some(json).filter(|json| revision.takes_structured(json.starts_with('{'))))
        }
        Body::Error(failure) => return error(Some(id), &failure),
        Body::Tool(tool) => return result(id, revision, config, tool_result(revision, *tool)),
    };
    let escaped_size = text.len() + text.len() / 8 + structured.map_or(0, String::len);
    let mut message = Encoded::begin(TransmitKind::Result, Some(id), escaped_size);
    message.raw(r#","result":{"content":[{"type":"text","text":"#).value(text).raw("}]");
    if let Some(json) = structured {
        message.raw(r#","structuredContent":"#).raw(json);
    }
    message.end_result(revision, config)
}

fn tool_result(revision: Revision, result: CallToolResult) -> Object {
    let CallToolResult { mut content, structured_content, is_error, meta, mut extra, .. } = result;
    content.iter_mut().for_each(|block| revision.convert(Shape::Block, block));
    let structured = structured_content.filter(|it| revision.takes_structured(it.is_object()));
    let members = [
        ("content", Some(content.into())),
        ("structuredContent", structured),
        ("isError", is_error.map(Value::from)),
        ("_meta", meta.map(Value::from)),
    ];
    extra.extend(members.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
    extra
}

pub(super) fn progress(params: ProgressParams, revision: Revision) -> Encoded {
    notification(method::NOTIFICATIONS_PROGRESS, &revision.render(Shape::Progress, &params))
}

fn notification(method: &str, params: &Value) -> Encoded {
    let mut message = Encoded::begin(TransmitKind::Notification, None, 0);
    message.raw(r#","method":"#).value(method).raw(r#","params":"#).value(params);
    message.end()
}

/// Decodes what was encoded here. Only a result nested deeper than `serde_json` reads can fail.
pub(super) fn read_back(line: &[u8]) -> Message {
    #[derive(Deserialize)]
    struct Head<'a> {
        #[serde(borrow)]
        id: &'a RawValue,
    }
    serde_json::from_slice(line).unwrap_or_else(|cause| {
        let head = serde_json::from_slice::<Head<'_>>(line);
        let id = head.and_then(|head| serde_json::from_str(head.id.get())).ok();
        Response::error(id, RpcError::internal(format!("The result is unreadable: {cause}"))).into()
    })
}
