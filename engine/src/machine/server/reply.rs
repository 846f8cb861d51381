//! What user code answers a call with, in no revision's form yet.

use serde::Serialize;
use serde_json::Value;

use super::checks;
use crate::wire::{CallToolResult, RpcError, content, meta};

/// The answer to a [`Call`](super::Call). The machine puts it in the form of the peer's revision.
///
/// An [`RpcError`] converts into one, and a [`CallToolResult`] does if it is well-formed.
#[derive(Clone, Debug)]
pub struct Reply(pub(crate) Body);

#[derive(Clone, Debug)]
pub(crate) enum Body {
    Error(Box<RpcError>),
    Text(String),
    /// JSON text on one line.
    Structured(String),
    Tool(Box<CallToolResult>),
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
    pub fn structured(value: &impl Serialize) -> Result<Self, InvalidReply> {
        let json = serde_json::to_string(value).map_err(|it| InvalidReply(it.to_string()))?;
        // A `RawValue` keeps its line breaks, which would end the message early.
        let breaks = |byte: &u8| matches!(byte, b'\n' | b'\r');
        let broken = json.as_bytes().iter().fold(false, |found, byte| found | breaks(byte));
        Ok(Self(Body::Structured(if broken { json.replace(['\n', '\r'], " ") } else { json })))
    }

    /// A tool's own failure, which the model gets to read.
    pub fn tool_error(message: impl Into<String>) -> Self {
        Self(Body::Tool(Box::new(CallToolResult::new([content::text(message)]).is_error(true))))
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
        for (at, block) in result.content.iter().enumerate() {
            checks::block(block).map_err(|it| InvalidReply(format!("content block {at}: {it}")))?;
        }
        checks::meta(result.meta.as_ref()).map_err(InvalidReply)?;
        // A result that is passed on from another server still wears that server's envelope.
        result.result_type = None;
        result.extra.retain(|key, _| !matches!(key.as_str(), "ttlMs" | "cacheScope"));
        result.meta.take_if(|it| it.remove(meta::SERVER_INFO).is_some() && it.is_empty());
        if let Some(structured) = &result.structured_content {
            let says_it =
                |text| serde_json::from_str::<Value>(text).is_ok_and(|it| it == *structured);
            let mut texts = result.content.iter().filter(|block| block["type"] == "text");
            if !texts.any(|block| content::text_of(block).is_some_and(says_it)) {
                result.content.push(content::text(structured.to_string()));
            }
        }
        Ok(Self(Body::Tool(Box::new(result))))
    }
}
