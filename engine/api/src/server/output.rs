//! What a tool's handler can return.

use std::{fmt, sync::Arc};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{HandlerError, Tool, handler::Output};
use crate::{
    machine::{InvalidReply, Reply},
    schema::Schema,
    wire::{CallToolResult, content},
};

/// A typed result. The tool gets the output schema of `T`, and the value is sent as structured
/// content and as JSON text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_structs, reason = "a wrapper, to be written as `Json(value)`")]
pub struct Json<T>(pub T);

/// A successful result, put together by hand. Its type shows whether it has structured content.
///
/// ```
/// use mcp_engine::{Tool, ToolResult, wire::content};
///
/// #[derive(serde::Serialize, schemars::JsonSchema)]
/// struct Size {
///     width: u32,
/// }
///
/// let draw = Tool::new(|| {
///     ToolResult::new([content::image("R0lGODdh", "image/gif")]).structured(Size { width: 1 })
/// });
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ToolResult<S = ()> {
    result: CallToolResult,
    structured: S,
}

impl ToolResult {
    /// A result of these [`content`] blocks. They are checked when the handler returns.
    pub fn new(blocks: impl IntoIterator<Item = Value>) -> Self {
        Self { result: CallToolResult::new(Vec::from_iter(blocks)), structured: () }
    }

    /// Adds structured content, and gives the tool the output schema of `T`. Its JSON is added to
    /// the blocks as text, for clients that read only those.
    pub fn structured<T: Serialize + JsonSchema>(self, value: T) -> ToolResult<Json<T>> {
        ToolResult { result: self.result, structured: Json(value) }
    }
}

impl<S> ToolResult<S> {
    /// Adds an entry to its `_meta`.
    pub fn meta(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.result.meta.get_or_insert_default().insert(key.into(), value.into());
        self
    }
}

/// A tool's own failure, put together by hand, for the model to read. Return it as the `Err`.
#[derive(Clone, Debug)]
#[must_use]
pub struct ErrorResult {
    result: CallToolResult,
    /// Turns `result` into a reply. Plain text needs no checks of content, so only `checked` links them.
    to_reply: fn(CallToolResult) -> Result<Reply, InvalidReply>,
}

impl ErrorResult {
    /// A failure with this text.
    pub fn new(message: impl Into<String>) -> Self {
        let result = CallToolResult::new([content::text(message)]).is_error(true);
        Self { result, to_reply: |plain| Ok(Reply::tool_error(plain.text())) }
    }

    fn checked(result: CallToolResult) -> Self {
        Self { result, to_reply: Reply::try_from }
    }

    /// Adds a [`content`] block.
    pub fn block(mut self, block: Value) -> Self {
        self.result.content.push(block);
        Self::checked(self.result)
    }

    /// Adds structured content. It must satisfy the tool's output schema, as a success's must.
    pub fn structured(self, value: impl Into<Value>) -> Self {
        Self::checked(self.result.structured_content(value))
    }

    /// Adds an entry to its `_meta`.
    pub fn meta(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.result.meta.get_or_insert_default().insert(key.into(), value.into());
        Self::checked(self.result)
    }

    pub(super) fn into_reply(self) -> Result<Reply, InvalidReply> {
        (self.to_reply)(self.result)
    }
}

impl fmt::Display for ErrorResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.result.text())
    }
}

impl std::error::Error for ErrorResult {}

impl Output<Tool> for String {
    fn into_reply(self) -> Result<Reply, HandlerError> {
        Ok(Reply::text(self))
    }
}

impl Output<Tool> for &'static str {
    fn into_reply(self) -> Result<Reply, HandlerError> {
        Ok(Reply::text(self))
    }
}

impl Output<Tool> for () {
    fn into_reply(self) -> Result<Reply, HandlerError> {
        Output::<Tool>::into_reply(ToolResult::new([]))
    }
}

/// An object that happens to look like a result is still only data.
impl Output<Tool> for Value {
    fn into_reply(self) -> Result<Reply, HandlerError> {
        match self {
            Value::String(text) => Ok(Reply::text(text)),
            data => Ok(Reply::structured(data)?),
        }
    }
}

impl<T: Serialize + JsonSchema> Output<Tool> for Json<T> {
    fn schema() -> Option<Arc<Schema>> {
        Schema::output::<T>()
    }

    fn into_reply(self) -> Result<Reply, HandlerError> {
        Ok(Reply::structured(self.0)?)
    }
}

impl Output<Tool> for ToolResult {
    fn into_reply(self) -> Result<Reply, HandlerError> {
        Ok(self.result.try_into()?)
    }
}

impl<T: Serialize + JsonSchema> Output<Tool> for ToolResult<Json<T>> {
    fn schema() -> Option<Arc<Schema>> {
        <Json<T> as Output<Tool>>::schema()
    }

    fn into_reply(self) -> Result<Reply, HandlerError> {
        Ok(self.result.structured_content(serde_json::to_value(self.structured.0)?).try_into()?)
    }
}

/// For passing on another server's result.
impl Output<Tool> for CallToolResult {
    fn into_reply(self) -> Result<Reply, HandlerError> {
        Ok(self.try_into()?)
    }
}
