//! A server with one tool, on standard input and output: the baseline for the cost of a build.

use rmcp::{
    ServerHandler, ServiceExt, handler::server::wrapper::Parameters, tool, tool_handler,
    tool_router, transport::stdio,
};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Greet {
    /// Who to greet.
    name: String,
}

#[derive(Clone)]
struct Hello;

#[tool_router]
impl Hello {
    #[tool(description = "Say hello")]
    fn greet(&self, Parameters(g): Parameters<Greet>) -> String {
        format!("Hello, {}!", g.name)
    }
}

#[tool_handler]
impl ServerHandler for Hello {}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        Hello.serve(stdio()).await?.waiting().await?;
        Ok(())
    })
}
