//! A synchronous program that serves single messages, with no transport and no executor.

use mcp_engine::{
    BoxError, Json, Server, Tool,
    server::HandleOptions,
    wire::{CallToolResult, Request, method},
};
use serde_json::json;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Passage {
    text: String,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Count {
    words: usize,
}

fn count(text: &str) -> Result<CallToolResult, BoxError> {
    let count = Tool::new(|it: Passage| Json(Count { words: it.text.split_whitespace().count() }));
    let server = Server::builder("words", "1.0.0").tool("count", count).build()?;

    let call = json!({"name": "count", "arguments": {"text": text}});
    let request = Request::new(1, method::TOOLS_CALL).params(call)?;
    // No handshake has come first, so the options say which revision the request is in.
    let options = HandleOptions::new().protocol_version("2025-11-25");
    let response = server.handle(request, options).wait()?.ok_or("the request was cancelled")?;
    Ok(serde_json::from_value(response.outcome?)?)
}

fn main() -> Result<(), BoxError> {
    println!("{}", count("to be or not to be")?.text());
    Ok(())
}

#[test]
fn a_call_is_answered_with_no_transport() {
    assert_eq!(count("one two three").unwrap().structured_content, Some(json!({"words": 3})));
}
