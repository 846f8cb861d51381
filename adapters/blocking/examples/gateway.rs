//! Offers another server's tools, resources and prompts beside a tool of its own, to hosts of either era.
//!
//! Give it the command that starts that server.

use std::{env, process::Command};

use mcp_engine::{BoxError, Client, Server, Tool};

fn main() -> Result<(), BoxError> {
    let mut words = env::args_os().skip(1);
    let mut command = Command::new(words.next().ok_or("give the command that starts a server")?);
    command.args(words);
    let builder = Client::builder("gateway", "1.0.0").for_gateway();
    let upstream = mcp_engine_blocking::connect_child(builder, command)?;

    let server = Server::builder("gateway", "1.0.0")
        .tool(
            "motto",
            Tool::new(|| "One door for all").description("Says what this gateway is for"),
        )
        .forward("upstream", upstream.clone())
        .build()?;
    mcp_engine_blocking::serve_stdio(&server)?;
    upstream.close().wait();
    Ok(())
}
