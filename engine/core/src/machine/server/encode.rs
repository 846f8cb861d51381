//! Writes outgoing messages in the form of the peer's revision. The common ones need no JSON tree.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

use super::{
    OpenCall, ServerConfig, TaskState, apps,
    forwarding::ForwardedResult,
    listing::{Listed, Page},
    methods::SOURCE_CURSOR,
    reply::{Body, Contents, Expected, Reply, Reuse, object_bytes},
    target::Refusal,
};
use crate::{
    codec::append_string,
    gather::gather,
    machine::{
        Change, Identity, ServerTransmit, TransmitKind,
        rules::{Feature, Shape},
    },
    version::Revision,
    wire::{
        self, CacheScope, CallToolResult, Message, Object, ProgressParams, RequestId, Response,
        ResultType, RpcError, meta, method,
    },
};

/// One message, on one line.
#[derive(Debug)]
pub(super) struct Encoded {
    pub(super) json: Vec<u8>,
    pub(super) kind: TransmitKind,
    /// The rest of a task's notification, which other streams share.
    pub(super) tail: Option<Arc<TaskState>>,
}

impl Encoded {
    pub(super) fn new(json: Vec<u8>, kind: TransmitKind) -> Self {
        Self { json, kind, tail: None }
    }
    /// Opens the envelope, with room for about `payload` more bytes.
    fn begin(kind: TransmitKind, id: Option<&RequestId>, payload: usize) -> Self {
        Self::begin_after(Vec::new(), kind, id, payload)
    }

    /// The same, at the end of what `json` already holds.
    fn begin_after(
        mut json: Vec<u8>,
        kind: TransmitKind,
        id: Option<&RequestId>,
        payload: usize,
    ) -> Self {
        json.reserve(256 + payload);
        let mut message = Self::new(json, kind);
        message.raw(r#"{"jsonrpc":"2.0""#);
        if let Some(id) = id {
            message.raw(r#","id":"#).value(id);
        }
        message
    }

    #[inline]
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

    fn end_with(mut self, method: &str, params: &impl Serialize) -> Self {
        self.raw(r#","method":"#).value(method).raw(r#","params":"#).value(params);
        self.end()
    }

    /// Closes a result that already has a member.
    fn end_result(mut self, revision: Revision, config: &ServerConfig) -> Self {
        if revision.has(Feature::ResultEnvelope) {
            self.raw(&config.result_trailer);
        }
        self.end().end()
    }

    pub(super) fn error_code(&self) -> Option<i64> {
        match self.kind {
            TransmitKind::Error(code) | TransmitKind::Malformed(code) => Some(code),
            TransmitKind::Forbidden => Some(RpcError::INVALID_REQUEST),
            _ => None,
        }
    }

    pub(super) fn append_line(mut self, out: &mut Vec<u8>) -> ServerTransmit {
        if let Some(state) = self.tail.take() {
            self.json.reserve_exact(state.tail.len() + 1);
            self.raw(&state.tail);
        }
        crate::codec::append_line(out, self.json);
        ServerTransmit { kind: self.kind }
    }
}

/// An id that could not be read is left out. The three oldest schemas allow neither that nor null.
pub(super) fn refusal(id: Option<&RequestId>, refusal: Refusal) -> Encoded {
    let (kind, error) = match refusal {
        Refusal::Error(error) => (TransmitKind::Error(error.code), error),
        Refusal::Malformed(error) => (TransmitKind::Malformed(error.code), error),
        Refusal::Forbidden(scopes) => {
            let message = format!("The token needs the scopes: {}", scopes.join(" "));
            let error = RpcError::invalid_request(message).data(json!({"requiredScopes": scopes}));
            (TransmitKind::Forbidden, error)
        }
    };
    let mut message = Encoded::begin(kind, id, 0);
    message.raw(r#","error":"#).value(&error);
    message.end()
}

/// A result exactly as given.
pub(super) fn bare_result(id: &RequestId, result: &impl Serialize) -> Encoded {
    sized_result(id, result, 0)
}

/// With room for about `bytes`, since a buffer that a large string has just filled doubles at the next byte.
fn sized_result(id: &RequestId, result: &impl Serialize, bytes: usize) -> Encoded {
    let mut message = Encoded::begin(TransmitKind::Result, Some(id), bytes);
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
    sized_result(id, &result, object_bytes(&result))
}

pub(super) fn page(
    id: &RequestId,
    revision: Revision,
    config: &ServerConfig,
    page: &Page<'_>,
) -> Encoded {
    let mut message = Encoded::begin(TransmitKind::Result, Some(id), page.items.len());
    message.raw(r#","result":{"#).value(page.field).raw(":[").raw(&page.items).raw("]");
    if let Some(cursor) = &page.next_cursor {
        message.raw(r#","nextCursor":"#).value(cursor);
    }
    if revision.has(Feature::ResultEnvelope) {
        let hint = config.list_cache.private_if(page.depends_on_caller);
        message
            .raw(r#","ttlMs":"#)
            .value(&hint.ttl_ms())
            .raw(r#","cacheScope":"#)
            .value(&hint.scope());
    }
    message.end_result(revision, config)
}

/// Appends a reply to `out` as one line. The common ones are written in place.
pub(super) fn append_reply(
    open: &OpenCall,
    config: &ServerConfig,
    given: Reply,
    out: &mut Vec<u8>,
) -> ServerTransmit {
    let (Expected::Tool(_), Body::Text(text) | Body::Structured(text)) = (&open.expected, &given.0)
    else {
        return reply(open, config, given).append_line(out);
    };
    let is_structured = matches!(given.0, Body::Structured(_));
    *out = text_result(std::mem::take(out), open, config, text, is_structured).json;
    out.push(b'\n');
    ServerTransmit { kind: TransmitKind::Result }
}

pub(super) fn reply(open: &OpenCall, config: &ServerConfig, reply: Reply) -> Encoded {
    let OpenCall { ref id, revision, ref expected, .. } = *open;
    let failure = |message: &str| match expected {
        Expected::Tool(_) => self::reply(open, config, Reply::tool_error(message)),
        _ => refusal(Some(id), RpcError::internal(message).into()),
    };
    let rendered = match (expected, reply.0) {
        (Expected::Tool(_), Body::Text(text)) => {
            return text_result(Vec::new(), open, config, &text, false);
        }
        (Expected::Tool(_), Body::Structured(json)) => {
            return text_result(Vec::new(), open, config, &json, true);
        }
        (Expected::Tool(_), Body::Tool(tool)) => tool_result(revision, *tool).into(),
        (Expected::Tool(_), Body::Unexpected(_)) => {
            return failure("The tool failed unexpectedly.");
        }
        (_, Body::Unexpected(_)) => return failure("The request failed unexpectedly."),
        (_, Body::Tool(tool)) if tool.failed() => return failure(&tool.text()),
        (Expected::Prompt, Body::Prompt(prompt)) => revision.render(Shape::PromptResult, &prompt),
        (Expected::Contents(contents), Body::Contents(read, default_type)) => {
            revision.render(Shape::ReadResult, &read_result(contents, *read, default_type))
        }
        (Expected::Contents(contents), Body::Error(error))
            if *error == RpcError::resource_not_found("") =>
        {
            let error = revision.convert_error(RpcError::resource_not_found(&contents.uri));
            return refusal(Some(id), error.into());
        }
        (Expected::Completion, Body::Completion(completion)) => json!({"completion": completion}),
        (Expected::Page(wanted), Body::Page(rest)) if wanted.0 == rest.0 => {
            let (_, head, caller) = &**wanted;
            let joined = joined_page(config, revision, caller.as_deref(), head, *rest);
            return page(id, revision, config, &joined);
        }
        (Expected::Page(_), Body::FirstPage(first)) => return page(id, revision, config, &first),
        (_, Body::Forwarded(result)) => return forwarded_result(open, config, *result),
        (Expected::Tool(_), Body::Task(task)) if revision.has_method(method::TASKS_GET) => {
            return task_result(id, config, task.result_type(ResultType::TASK));
        }
        (Expected::Any, Body::Task(task)) => {
            return task_result(id, config, task.result_type(ResultType::COMPLETE));
        }
        (Expected::Any, Body::Object(object)) => object.into(),
        (_, Body::InputRequired(mut questions)) if expected.allows_questions() => {
            sign(&mut questions.meta, config);
            return bare_result(id, &questions);
        }
        (_, Body::Error(error)) => return refusal(Some(id), revision.convert_error(*error).into()),
        (_, Body::Forbidden(scopes)) => return refusal(Some(id), Refusal::Forbidden(scopes)),
        _ => Value::Null,
    };
    match rendered {
        Value::Object(object) => result(id, revision, config, object),
        _ => refusal(Some(id), RpcError::internal("The result is another method's").into()),
    }
}

fn read_result(
    expected: &Contents,
    mut read: wire::ReadResourceResult,
    default_type: Option<&str>,
) -> wire::ReadResourceResult {
    for item in read.contents.iter_mut().filter(|item| item.get("uri").is_none()) {
        item["uri"] = (*expected.uri).into();
        if let Some(mime_type) = expected.mime_type.as_deref().or(default_type) {
            item["mimeType"] = mime_type.into();
        }
    }
    if apps::is_app(expected.mime_type.as_deref()) {
        for item in read.contents.iter_mut().filter(|item| item["uri"] == *expected.uri) {
            apps::complete_contents(item, expected.ui.as_ref());
        }
    }
    let ttl_ms = read.ttl_ms.unwrap_or(expected.hint.ttl_ms().into());
    read.ttl_ms = Some(if expected.reuse == Reuse::Never { 0 } else { ttl_ms });
    read.cache_scope = Some(match expected.reuse {
        Reuse::Anyone => read.cache_scope.unwrap_or(expected.hint.scope()),
        Reuse::SameCaller | Reuse::Never => CacheScope::PRIVATE,
    });
    read
}

/// Written without a JSON tree, which would sort the fields of its forms.
fn task_result(id: &RequestId, config: &ServerConfig, mut task: wire::Task) -> Encoded {
    sign(&mut task.meta, config);
    bare_result(id, &task)
}

fn sign(meta: &mut Option<Object>, config: &ServerConfig) {
    meta.get_or_insert_default().entry(meta::SERVER_INFO).or_insert_with(|| config.signature());
}

fn forwarded_result(open: &OpenCall, config: &ServerConfig, result: ForwardedResult) -> Encoded {
    let ForwardedResult { mut members, mut meta, mut ttl_ms, mut is_public } = result;
    if open.revision.has(Feature::ResultEnvelope) {
        if let Expected::Contents(contents) = &open.expected {
            ttl_ms = ttl_ms.filter(|_| contents.reuse != Reuse::Never).or(Some(0));
            is_public &= contents.reuse == Reuse::Anyone;
        }
        if let Some(ttl_ms) = ttl_ms {
            let scope = if is_public { CacheScope::PUBLIC } else { CacheScope::PRIVATE };
            members.push(format!(r#""ttlMs":{ttl_ms},"cacheScope":"{scope}""#));
        }
        members.push(format!(r#""resultType":"{}""#, ResultType::COMPLETE));
        let others = meta.strip_prefix('{').map_or("}".into(), |others| format!(",{others}"));
        meta = format!(r#"{{"{}":{}{others}"#, meta::SERVER_INFO, config.signature());
    }
    if !meta.is_empty() {
        members.push(format!(r#""_meta":{meta}"#));
    }
    let members = members.join(",");
    let mut message = Encoded::begin(TransmitKind::Result, Some(&open.id), members.len());
    message.raw(r#","result":{"#).raw(&members);
    message.end().end()
}

/// The added entries in `head`, and then a source's.
pub(super) fn joined_page(
    config: &ServerConfig,
    revision: Revision,
    caller: Option<&Identity>,
    head: &str,
    (shape, mut items, next): (Shape, Vec<Value>, Option<String>),
) -> Page<'static> {
    // A source does not show what an added entry hides. Scopes hide nothing.
    let is_hidden = |entry: &Value| match entry["uri"].as_str() {
        Some(uri) => matches!(config.admits_to(uri, caller), Err(Refusal::Error(_))),
        None => entry["name"].as_str().is_some_and(|name| {
            config.prompts.contains(name) && config.prompts.get(name, caller).is_none()
        }),
    };
    items.retain(|entry| !is_hidden(entry));
    let head = Some(head.to_owned()).filter(|head| !head.is_empty());
    let rest = items.into_iter().map(|item| revision.render(shape, &item).to_string());
    Page {
        field: if shape == Shape::Prompt { wire::Prompt::FIELD } else { wire::Resource::FIELD },
        items: Vec::from_iter(head.into_iter().chain(rest)).join(",").into(),
        next_cursor: next.map(|cursor| format!("{SOURCE_CURSOR}{cursor}").into()),
        depends_on_caller: true,
    }
}

fn text_result(
    earlier: Vec<u8>,
    open: &OpenCall,
    config: &ServerConfig,
    text: &str,
    is_json: bool,
) -> Encoded {
    let revision = open.revision;
    let structured = (is_json && revision.takes_structured(text.starts_with('{'))).then_some(text);
    let escaped_size = text.len() + text.len() / 8 + structured.map_or(0, str::len);
    let mut message =
        Encoded::begin_after(earlier, TransmitKind::Result, Some(&open.id), escaped_size);
    message.raw(r#","result":{"content":[{"type":"text","text":"#);
    append_string(&mut message.json, text);
    message.raw("}]");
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

/// A listen stream's notifications carry the id of its request.
pub(super) fn change(
    change: &Change,
    task: Option<Arc<TaskState>>,
    stream: Option<&RequestId>,
) -> Encoded {
    let meta = stream.map(|id| gather::<Object, _>([(meta::SUBSCRIPTION_ID.into(), json!(id))]));
    if task.is_some() {
        let mut message = Encoded::begin(TransmitKind::Notification, None, 0);
        message.raw(r#","method":"#).value(change.method());
        message.raw(r#","params":{"_meta":"#).value(&meta.unwrap_or_default());
        return Encoded { tail: task, ..message };
    }
    let mut params: Object = gather(meta.map(|meta| ("_meta".into(), meta.into())));
    if let Change::Resource(uri) = change {
        params.insert("uri".into(), (**uri).into());
    }
    notification(change.method(), &params)
}

pub(super) fn notification(method: &str, params: &impl Serialize) -> Encoded {
    Encoded::begin(TransmitKind::Notification, None, 0).end_with(method, params)
}

pub(super) fn question(id: &RequestId, question: &wire::InputRequest) -> Encoded {
    Encoded::begin(TransmitKind::Request, Some(id), 0)
        .end_with(&question.method, &question.ordered_params())
}

/// Decodes one message that a server machine has written. A result that nests deeper than `serde_json`
/// reads becomes an error.
pub fn read_back(line: &[u8]) -> Message {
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
