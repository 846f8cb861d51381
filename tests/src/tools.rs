//! The three tools that both servers have.

use std::time::Duration;

use mcp_engine::{Context, HandlerError, Json, Tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "a doc comment would be published in the schema")]
pub struct Text {
    pub text: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "a doc comment would be published in the schema")]
pub struct Terms {
    pub a: i64,
    pub b: i64,
}

#[derive(Debug, Serialize, JsonSchema)]
#[expect(missing_docs, reason = "a doc comment would be published in the schema")]
pub struct Sum {
    pub sum: i64,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "a doc comment would be published in the schema")]
pub struct Pause {
    pub ms: u64,
}

/// The handler of `echo`.
pub fn echo(input: Text) -> String {
    input.text
}

/// The handler of `add`.
///
/// # Errors
/// If the sum does not fit.
pub fn add(Terms { a, b }: Terms) -> Result<Json<Sum>, HandlerError> {
    let sum = a.checked_add(b).ok_or_else(|| HandlerError::message("The sum is out of range"))?;
    Ok(Json(Sum { sum }))
}

/// The tool `sleep`.
pub fn sleep() -> Tool {
    Tool::new(async |Pause { ms }: Pause, cx: Context| {
        cx.sleep(Duration::from_millis(ms)).await?;
        Ok("done")
    })
    .description("Waits for `ms` milliseconds")
}
