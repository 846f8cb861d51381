//! What user code answers a call with, in no revision's form yet.

use std::{collections::BTreeMap, sync::Arc};

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    RequestInfo, checks,
    forwarding::ForwardedResult,
    listing::{Listed, Page},
};
use crate::{
    gather::gather,
    machine::{CacheHint, Identity, rules::Shape},
    version::Era,
    wire::{
        CacheScope, CallToolResult, Completion, GetPromptResult, InputRequiredResult,
        ListPromptsResult, ListResourcesResult, Object, ReadResourceResult, RpcError, Task,
        content, meta,
    },
};

/// The answer to a [`Call`](super::Call). The machine puts it in the form of the peer's revision.
///
/// An [`RpcError`] converts into one, and so does each result that [`Call`](super::Call) lists, if
/// it is well-formed. A result of another method than the call's is sent as an internal error.
#[derive(Clone, Debug)]
pub struct Reply(pub(crate) Body);

#[derive(Clone, Debug)]
pub(crate) enum Body {
    Error(Box<RpcError>),
    Forbidden(Vec<String>),
    Text(String),
    /// JSON text on one line.
    Structured(String),
    Tool(Box<CallToolResult>),
    Prompt(Box<GetPromptResult>),
    /// With the media type for the items that lack a `uri`, unless the entry has one.
    Contents(Box<ReadResourceResult>, Option<&'static str>),
    Completion(Box<Completion>),
    /// A source's entries, and its next cursor.
    Page(Box<(Shape, Vec<Value>, Option<String>)>),
    /// A list as it stands after its call was admitted.
    FirstPage(Box<Page<'static>>),
    Forwarded(Box<ForwardedResult>),
    InputRequired(Box<InputRequiredResult>),
    Task(Box<Task>),
    Object(Object),
    /// With the cause to report, unless its author has.
    Unexpected(Option<String>),
    /// The call has questions that lack their answers.
    #[cfg(feature = "questions")]
    Unanswered,
}

/// The kind of reply that a call needs, with what the machine adds to it.
#[derive(Debug)]
pub(super) enum Expected {
    Tool(Option<Arc<dyn super::call::Typed>>),
    Prompt,
    Contents(Box<Contents>),
    Completion,
    /// The entries that come before the source's, rendered, and who asks.
    Page(Box<(Shape, String, Option<Arc<Identity>>)>),
    Any,
    /// It came as a notification.
    Nothing,
}

/// What a resource's handler need not say itself.
#[derive(Debug)]
pub(super) struct Contents {
    pub(super) uri: Arc<str>,
    pub(super) mime_type: Option<String>,
    /// The `_meta.ui` of its entry.
    pub(super) ui: Option<Value>,
    pub(super) hint: CacheHint,
    pub(super) reuse: Reuse,
}

/// The widest reuse that a result may allow, whatever its handler says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reuse {
    Anyone,
    SameCaller,
    Never,
}

impl Expected {
    /// basic/patterns/mrtr, "Supported Requests".
    pub(super) fn allows_questions(&self) -> bool {
        matches!(self, Self::Tool(_) | Self::Prompt | Self::Contents(..))
    }

    pub(super) fn bytes(&self) -> usize {
        if let Self::Page(page) = self { page.1.len() } else { 0 }
    }
}

/// A result that no peer could read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid result: {0}")]
pub struct InvalidReply(pub(crate) String);

impl Reply {
    /// A tool's result of one text block.
    pub fn text(text: impl Into<String>) -> Self {
        Self(Body::Text(text.into()))
    }

    /// A tool's result as structured content, and the same JSON as text.
    ///
    /// # Errors
    /// If `value` does not serialize to JSON.
    pub fn structured(value: impl Serialize) -> Result<Self, InvalidReply> {
        let json = serde_json::to_string(&value).map_err(|it| InvalidReply(it.to_string()))?;
        // A `RawValue` keeps its line breaks, which would end the message early.
        let breaks = |byte: &u8| matches!(byte, b'\n' | b'\r');
        let broken = json.as_bytes().iter().fold(false, |found, byte| found | breaks(byte));
        Ok(Self(Body::Structured(if broken { json.replace(['\n', '\r'], " ") } else { json })))
    }

    /// A failure that the model gets to read. For anything but a tool it is an internal error.
    pub fn tool_error(message: impl Into<String>) -> Self {
        Self(Body::Tool(Box::new(CallToolResult::new([content::text(message)]).is_error(true))))
    }

    /// The fixed text for a failure whose cause is not for the peer.
    pub fn unexpected() -> Self {
        Self(Body::Unexpected(None))
    }

    /// What has been read from a resource. An item with no `uri` gets the one that was asked for,
    /// and the entry's media type.
    ///
    /// # Errors
    /// If an item or the `_meta` is malformed.
    pub fn contents(mut result: ReadResourceResult) -> Result<Self, InvalidReply> {
        check("contents", &result.contents, checks::unaddressed_contents, result.meta.as_ref())?;
        result.result_type = None;
        result.ttl_ms = result.ttl_ms.map(|ttl| ttl.max(0));
        result.meta = unsigned(result.meta);
        result.extra = without_hints(result.extra);
        Ok(Self(Body::Contents(Box::new(result), None)))
    }

    /// A resource's text, of the entry's media type or else `default_type`.
    pub fn resource_text(text: impl Into<String>, default_type: &'static str) -> Self {
        Self::one_item("text", text.into(), default_type)
    }

    /// A resource's bytes, given in padded base64, of the entry's media type or else a generic one.
    pub fn resource_blob(base64: impl Into<String>) -> Self {
        Self::one_item("blob", base64.into(), "application/octet-stream")
    }

    fn one_item(field: &str, value: String, default_type: &'static str) -> Self {
        let item = Value::from(gather::<Object, _>([(field.into(), value.into())]));
        Self(Body::Contents(Box::new(ReadResourceResult::new([item])), Some(default_type)))
    }

    /// Says that the resource which was asked for does not exist.
    pub fn not_found() -> Self {
        RpcError::resource_not_found("").into()
    }

    /// Tells the caller that the request needs all these scopes. On HTTP that is a challenge.
    pub fn insufficient_scope(scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(Body::Forbidden(scopes.into_iter().map(Into::into).collect()))
    }

    /// Ends a modern call with questions, which its client answers in a retry.
    ///
    /// # Errors
    /// If the client of `request` cannot answer them: that error is fit to be the reply instead.
    pub fn input_required(
        request: &RequestInfo,
        mut result: InputRequiredResult,
    ) -> Result<Self, RpcError> {
        if request.revision().era() == Era::Legacy {
            return Err(RpcError::internal("A legacy client must be asked while its call runs"));
        }
        for question in result.input_requests.iter_mut().flat_map(|all| all.values_mut()) {
            *question = request.revision().pose(question.clone(), request.client_capabilities())?;
        }
        Ok(Self(Body::InputRequired(Box::new(result))))
    }

    /// A task: the handle that a `tools/call` ends with, or the result of `tasks/get`. Store a
    /// task before you give its handle.
    ///
    /// # Errors
    /// If the client of `request` lacks the extension: that error is fit to be the reply instead.
    pub fn task(request: &RequestInfo, task: Task) -> Result<Self, RpcError> {
        request.check_takes_tasks()?;
        Ok(Self(Body::Task(Box::new(Task { meta: unsigned(task.meta), ..task }))))
    }

    /// Keeps it out of shared caches, whatever its hint says. Use it for a result that depends on
    /// who asked. The machine does so itself for a restricted resource.
    #[must_use]
    pub fn private(mut self) -> Self {
        match &mut self.0 {
            Body::Contents(read, _) => read.cache_scope = Some(CacheScope::PRIVATE),
            Body::Forwarded(result) => result.is_public = false,
            Body::Object(result) if result.contains_key("cacheScope") => {
                result["cacheScope"] = json!(CacheScope::PRIVATE);
            }
            _ => {}
        }
        self
    }

    /// About how large it is once encoded.
    pub(super) fn bytes(&self) -> usize {
        let all = |values: &[Value]| values.iter().map(value_bytes).sum::<usize>();
        match &self.0 {
            Body::Text(text) => text.len(),
            Body::Structured(json) => 2 * json.len(),
            Body::Tool(result) => all(&result.content) + all(result.structured_content.as_slice()),
            Body::Prompt(prompt) => all(&prompt.messages),
            Body::Contents(read, _) => all(&read.contents),
            Body::Page(page) => all(&page.1),
            Body::FirstPage(page) => page.items.len(),
            Body::Forwarded(result) => {
                result.members.iter().map(String::len).sum::<usize>() + result.meta.len()
            }
            Body::Task(task) => {
                all(task.result.as_slice())
                    + task.status_message.as_ref().map_or(0, String::len)
                    + task
                        .input_requests
                        .iter()
                        .flat_map(BTreeMap::values)
                        .map(question_bytes)
                        .sum::<usize>()
                    + task.error.as_ref().map_or(0, error_bytes)
            }
            Body::InputRequired(asked) => {
                asked.request_state.as_ref().map_or(0, String::len)
                    + asked
                        .input_requests
                        .iter()
                        .flat_map(BTreeMap::values)
                        .map(question_bytes)
                        .sum::<usize>()
            }
            Body::Error(error) => error_bytes(error),
            Body::Object(object) => object_bytes(object),
            _ => 0,
        }
    }

    /// Whether it is a protocol error or a tool's own failure.
    pub fn is_error(&self) -> bool {
        match &self.0 {
            Body::Tool(result) => result.failed(),
            Body::Forwarded(result) => result.members.iter().any(|it| it == r#""isError":true"#),
            body => matches!(body, Body::Error(_) | Body::Forbidden(_) | Body::Unexpected(_)),
        }
    }
}

impl From<RpcError> for Reply {
    fn from(error: RpcError) -> Self {
        Self(Body::Error(Box::new(error)))
    }
}

/// Checks the blocks and `_meta`. Structured content is added as text too, unless it is there.
impl TryFrom<CallToolResult> for Reply {
    type Error = InvalidReply;

    fn try_from(mut result: CallToolResult) -> Result<Self, InvalidReply> {
        check("content block", &result.content, checks::block, result.meta.as_ref())?;
        result.result_type = None;
        result.extra = without_hints(result.extra);
        result.meta = unsigned(result.meta);
        if let Some(structured) = &result.structured_content {
            say_as_text(&mut result.content, structured);
        }
        Ok(Self(Body::Tool(Box::new(result))))
    }
}

impl TryFrom<GetPromptResult> for Reply {
    type Error = InvalidReply;

    fn try_from(result: GetPromptResult) -> Result<Self, InvalidReply> {
        check("message", &result.messages, checks::message, result.meta.as_ref())?;
        Ok(Self(Body::Prompt(Box::new(GetPromptResult {
            result_type: None,
            meta: unsigned(result.meta),
            extra: without_hints(result.extra),
            ..result
        }))))
    }
}

impl TryFrom<ReadResourceResult> for Reply {
    type Error = InvalidReply;

    fn try_from(result: ReadResourceResult) -> Result<Self, InvalidReply> {
        check("contents", &result.contents, checks::contents, None)?;
        Self::contents(result)
    }
}

/// The fixed text, with the cause as a diagnostic.
impl From<InvalidReply> for Reply {
    fn from(fault: InvalidReply) -> Self {
        Self(Body::Unexpected(Some(fault.to_string())))
    }
}

impl<T: Into<Self>, E: Into<Self>> From<Result<T, E>> for Reply {
    fn from(outcome: Result<T, E>) -> Self {
        outcome.map_or_else(Into::into, Into::into)
    }
}

/// A tool's result as its client would get it in the newest revision.
impl TryFrom<Reply> for CallToolResult {
    type Error = InvalidReply;

    fn try_from(reply: Reply) -> Result<Self, InvalidReply> {
        match reply.0 {
            Body::Text(text) => Ok(Self::new([content::text(text)])),
            Body::Structured(json) => {
                let value: Value =
                    serde_json::from_str(&json).map_err(|it| InvalidReply(it.to_string()))?;
                Ok(Self::new([content::text(json)]).structured_content(value))
            }
            Body::Tool(result) => Ok(*result),
            _ => Err(InvalidReply("it is no tool's result".into())),
        }
    }
}

/// More values than a response may hold are cut off, and counted (server/utilities/completion).
impl From<Completion> for Reply {
    fn from(mut completion: Completion) -> Self {
        const MAX_VALUES: usize = 100;
        if completion.values.len() > MAX_VALUES {
            completion.total.get_or_insert(completion.values.len() as u64);
            completion.has_more = Some(true);
            completion.values.truncate(MAX_VALUES);
        }
        Self(Body::Completion(Box::new(completion)))
    }
}

impl TryFrom<ListPromptsResult> for Reply {
    type Error = InvalidReply;

    fn try_from(page: ListPromptsResult) -> Result<Self, InvalidReply> {
        source_page(&page.prompts, page.next_cursor)
    }
}

impl TryFrom<ListResourcesResult> for Reply {
    type Error = InvalidReply;

    fn try_from(page: ListResourcesResult) -> Result<Self, InvalidReply> {
        source_page(&page.resources, page.next_cursor)
    }
}

/// The result of a method of your own.
impl From<Object> for Reply {
    fn from(result: Object) -> Self {
        Self(Body::Object(result))
    }
}

/// Adds structured content to `blocks` as text, unless it is there.
pub(super) fn say_as_text(blocks: &mut Vec<Value>, structured: &Value) {
    let says_it = |text| serde_json::from_str::<Value>(text).is_ok_and(|it| it == *structured);
    let mut texts = blocks.iter().filter(|block| block["type"] == "text");
    if !texts.any(|block| content::text_of(block).is_some_and(says_it)) {
        blocks.push(content::text(structured.to_string()));
    }
}

fn question_bytes(question: &crate::wire::InputRequest) -> usize {
    question.params.iter().flat_map(Object::values).map(value_bytes).sum()
}

fn error_bytes(error: &RpcError) -> usize {
    error.message.len() + error.data.as_ref().map_or(0, value_bytes)
}

fn value_bytes(value: &Value) -> usize {
    8 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(value_bytes).sum(),
        Value::Object(members) => object_bytes(members),
        _ => 0,
    }
}

/// About how large it is once encoded.
pub(super) fn object_bytes(members: &Object) -> usize {
    members.iter().map(|(key, it)| key.len() + value_bytes(it)).sum()
}

/// A hint among the unknown fields would get past the rules on reuse.
fn without_hints(mut extra: Object) -> Object {
    extra.retain(|key, _| !matches!(key.as_str(), "ttlMs" | "cacheScope"));
    extra
}

/// `meta` without the signature of another server that it may have come from.
pub(super) fn unsigned(mut meta: Option<Object>) -> Option<Object> {
    meta.take_if(|it| it.remove(meta::SERVER_INFO).is_some() && it.is_empty());
    meta
}

fn source_page<T: Listed>(items: &[T], next: Option<String>) -> Result<Reply, InvalidReply> {
    let render = |item: &T| item.compile().map(|_| json!(item));
    let items = items.iter().map(render).collect::<Result<_, _>>();
    let items = items.map_err(|error| InvalidReply(error.to_string()))?;
    Ok(Reply(Body::Page(Box::new((T::SHAPE, items, next)))))
}

fn check(
    kind: &str,
    items: &[Value],
    check: fn(&Value) -> Result<(), String>,
    meta: Option<&Object>,
) -> Result<(), InvalidReply> {
    for (at, item) in items.iter().enumerate() {
        check(item).map_err(|fault| InvalidReply(format!("{kind} {at}: {fault}")))?;
    }
    checks::meta(meta).map_err(InvalidReply)
}
