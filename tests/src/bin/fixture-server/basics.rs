//! Tools that work, and tools that go wrong in each way that a tool can.

use mcp_engine::{HandlerError, Tool, server::ServerBuilder};
use mcp_engine_tests::tools;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "only the checks matter")]
struct Bounded {
    #[schemars(range(min = 1, max = 5))]
    n: u32,
    #[schemars(regex(pattern = "^[a-z]{3}$"))]
    code: String,
    note: Option<String>,
    shape: Option<Shape>,
    mode: Option<Mode>,
    extra: Option<Value>,
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "only the checks matter")]
struct Shape {
    width: u32,
    height: u32,
}

/// How to go about it.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    /// Soon, if roughly.
    Fast,
    /// Exactly, if late.
    Careful,
}

fn fail() -> Result<String, HandlerError> {
    Err(std::io::Error::other("the password hunter2 was refused").into())
}

fn panic() -> String {
    panic!("the password is hunter2")
}

fn noisy() -> &'static str {
    println!("this line is not a message");
    "ok"
}

pub(crate) fn add_to(server: ServerBuilder) -> ServerBuilder {
    let sum = json!({"type": "integer"});
    let schema = json!({"type": "object", "properties": {"sum": sum}, "required": ["sum"]});
    let bad_output = Tool::new(|| json!({"sum": "many"})).output_schema(schema);
    server
        .tool("echo", Tool::new(tools::echo).description("Answers with `text`"))
        .tool("add", Tool::new(tools::add).description("Adds two integers"))
        .tool("sleep", tools::sleep())
        .tool("bounded", Tool::new(|_: Bounded| "ok").description("Takes constrained input"))
        .tool("fail", Tool::new(fail).description("Fails unexpectedly"))
        .tool("panic", Tool::new(panic).description("Panics"))
        .tool("bad_output", bad_output.description("Breaks its output schema"))
        .tool("noisy", Tool::new(noisy).description("Prints to standard output"))
}
