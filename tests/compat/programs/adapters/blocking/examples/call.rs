//! Starts a server as a child process, calls its tool, and prints the result.

use std::{env, process::Command};

use mcp_engine::{BoxError, Client, Server, Tool};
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
    command.arg("serve");
    let client = mcp_engine_blocking::connect_child(Client::builder("caller", "1.0.0"), command)?;
    println!("{}", client.call_tool("greet", json!({"name": "Ada"})).wait()?.text());
    client.close().wait();
    Ok(())
}

fn main() -> Result<(), BoxError> {
    if env::args().nth(1).is_some_and(|it| it == "serve") { serve() } else { call() }
}
