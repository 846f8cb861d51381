//! Tools that look at their HTTP request and their session.

use std::sync::atomic::{AtomicU64, Ordering};

use mcp_engine::{Context, HandlerError, Tool, server::ServerBuilder};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Header {
    name: String,
}

#[derive(Default)]
struct Tally(AtomicU64);

fn request_header(Header { name }: Header, cx: Context) -> String {
    cx.http().and_then(|request| request.header(&name)).unwrap_or("none").to_owned()
}

fn tally(cx: Context) -> Result<String, HandlerError> {
    Ok((cx.session::<Tally>()?.0.fetch_add(1, Ordering::Relaxed) + 1).to_string())
}

pub(crate) fn add_to(server: ServerBuilder) -> ServerBuilder {
    let header =
        Tool::new(request_header).description("Answers with that header of the HTTP request");
    let tally = Tool::new(tally).description("Answers how often this session has called it");
    server.tool("request_header", header).tool("tally", tally)
}
