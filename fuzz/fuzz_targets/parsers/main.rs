//! Every other parser of ours, through the public API. The first byte chooses one, and NUL bytes
//! split the rest into its parts. Nothing here touches a network.

#![no_main]

mod http_client;
mod http_server;
mod names;
mod oauth;
mod stored;

use std::time::Duration;

use mcp_engine::{
    Server,
    server::HandleOptions,
    testing::Clock,
    version::TASKS_EXTENSION,
    wire::{Request, RpcError, meta},
};
use mcp_engine_fuzz::{split_message, text};
use serde_json::{Value, json};

const MAX_PARTS: usize = 12;
/// Longer than any default timeout that a request can meet.
const PATIENCE: Duration = Duration::from_secs(3600);

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((parser, rest)) = input.split_first() else { return };
    let parts = Vec::from_iter(rest.split(|&byte| byte == 0).take(MAX_PARTS));
    match parser {
        b'H' => http_server::run(&parts, false),
        b'A' => http_server::run(&parts, true),
        b'C' => http_client::run(&parts),
        b'O' => oauth::run(&parts),
        b'K' => drop(mcp_engine::oauth::PrivateKey::from_pem(rest)),
        b'S' => stored::sealed_state(rest),
        b'R' => stored::task_record(rest),
        b'B' => stored::bus_message(&text(rest)),
        b'T' => names::template(&parts),
        b'J' => names::schema(&parts),
        b'U' => names::url(&text(rest)),
        _ => {}
    }
});

/// The response to one modern request, which must come.
fn ask(server: &Server, clock: &Clock, method: &str, mut params: Value) -> Result<Value, RpcError> {
    params["_meta"] = json!({
        meta::PROTOCOL_VERSION: "2026-07-28",
        meta::CLIENT_CAPABILITIES: {"roots": {}, "extensions": {TASKS_EXTENSION: {}}},
    });
    let request = Request::new(1, method).params(params).unwrap();
    let response = clock.run(PATIENCE, server.handle(request, HandleOptions::new()));
    response.expect("the request hangs").unwrap().expect("a request has a response").outcome
}
