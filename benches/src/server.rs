//! The server that whole-process benchmarks drive:
//!
//! ```text
//! bench-server --runtime tokio|smol|blocking [--http ADDRESS]
//!              [--handlers sync|async|inline] [--tools N]
//! ```

use mcp_engine::{BoxError, Limits, Server, Tool};
use mcp_engine_tests::{
    adapter::Adapter,
    finish_arguments,
    tools::{self, Terms, Text},
};

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[expect(dead_code, reason = "only the schema matters")]
struct Search {
    query: String,
    limit: i64,
    ratio: f64,
    exact: bool,
    tags: Vec<String>,
}

fn main() -> Result<(), BoxError> {
    let mut arguments = pico_args::Arguments::from_env();
    let adapter: Adapter = arguments.value_from_str("--runtime")?;
    let http = arguments.opt_value_from_str("--http")?;
    let handlers: Option<String> = arguments.opt_value_from_str("--handlers")?;
    let extra_tools: usize = arguments.opt_value_from_str("--tools")?.unwrap_or(0);
    finish_arguments(arguments)?;

    let (echo, add) = match handlers.as_deref().unwrap_or("sync") {
        "sync" => (Tool::new(tools::echo), Tool::new(tools::add)),
        "inline" => (Tool::new(tools::echo).inline(), Tool::new(tools::add).inline()),
        "async" => (
            Tool::new(async |input: Text| tools::echo(input)),
            Tool::new(async |input: Terms| tools::add(input)),
        ),
        other => return Err(format!("--handlers is sync, async or inline, not {other}").into()),
    };
    let mut server = Server::builder("bench-server", env!("CARGO_PKG_VERSION"))
        .limits(Limits::default().running_calls(10_000))
        .tool("echo", echo.description("Answers with `text`"))
        .tool("add", add.description("Adds two integers"))
        .tool("sleep", tools::sleep());
    for n in 0..extra_tools {
        let tool = Tool::new(|_: Search| ()).description("Does nothing");
        server = server.tool(format!("noop_{n:04}"), tool);
    }
    Ok(adapter.serve(&server.build()?, http)?)
}
