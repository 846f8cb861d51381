//! A server with one tool, on standard input and output.

use mcp_engine::{Server, Tool};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Greet {
    /// Who to greet.
    name: String,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let greet = Tool::new(|g: Greet| format!("Hello, {}!", g.name)).description("Say hello");
    let server = Server::builder("hello", "1.0.0").tool("greet", greet).build()?;
    Ok(mcp_engine_blocking::serve_stdio(&server)?)
}
