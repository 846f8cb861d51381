//! The skills and the app that the suites ask for.

use mcp_engine::server::ServerBuilder;

pub(crate) fn add_to(server: ServerBuilder) -> ServerBuilder {
    server
}
