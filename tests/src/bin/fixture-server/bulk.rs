//! What is large but honest: many tools, and an image of any size.

use mcp_engine::{Tool, ToolResult, server::ServerBuilder, wire::content};
use mcp_engine_tests::tools;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Size {
    bytes: usize,
}

fn image(Size { bytes }: Size) -> ToolResult {
    ToolResult::new([content::image("AAAA".repeat(bytes.div_ceil(3)), "image/png")])
}

pub(crate) fn add_to(server: ServerBuilder, count: usize) -> ServerBuilder {
    let server = server.tool("image", Tool::new(image).description("Answers with `bytes` zeros"));
    (0..count).fold(server, |server, n| {
        server.tool(format!("add_{n}"), Tool::new(tools::add).description("Adds two integers"))
    })
}
