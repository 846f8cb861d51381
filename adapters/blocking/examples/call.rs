//! Starts a server as a child process, calls its tool, and prints the result.

use std::{
    env,
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use mcp_engine::{
    BoxError, Server, Tool,
    wire::{self, CallToolResult, Message, Request, meta, method},
};
use serde_json::json;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Greet {
    /// Who to greet.
    name: String,
}

fn serve() -> Result<(), BoxError> {
    let greet = Tool::new(|g: Greet| format!("Hello, {}!", g.name));
    let server = Server::builder("hello", "1.0.0").tool("greet", greet).build()?;
    Ok(mcp_engine_blocking::serve_stdio(&server)?)
}

fn call() -> Result<(), BoxError> {
    let mut command = Command::new(env::current_exe()?);
    let mut child = command.arg("serve").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let request = Request::new(1, method::TOOLS_CALL).params(json!({
        "name": "greet",
        "arguments": {"name": "Ada"},
        "_meta": {
            meta::PROTOCOL_VERSION: wire::LATEST_MODERN_VERSION,
            meta::CLIENT_CAPABILITIES: {},
        },
    }))?;
    writeln!(child.stdin.take().ok_or("no stdin")?, "{}", json!(Message::from(request)))?;

    let mut line = String::new();
    BufReader::new(child.stdout.take().ok_or("no stdout")?).read_line(&mut line)?;
    child.wait()?;
    let Message::Response(response) = serde_json::from_str(&line)? else {
        return Err("the server sent no response".into());
    };
    println!("{}", serde_json::from_value::<CallToolResult>(response.outcome?)?.text());
    Ok(())
}

fn main() -> Result<(), BoxError> {
    if env::args().nth(1).is_some_and(|it| it == "serve") { serve() } else { call() }
}
