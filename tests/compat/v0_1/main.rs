//! Programs written against 0.1. What needs a process's own streams, a network or a database is
//! only compiled.

#![allow(
    warnings,
    reason = "a later release or compiler may warn of these, and they cannot change"
)]

mod adapters;
mod client;
mod handlers;
mod machines;
mod server;
mod signatures;
mod traits;

use mcp_engine::{Client, server::ServerBuilder};

#[derive(Debug, PartialEq, serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
struct Word {
    word: String,
}

fn word(word: &str) -> Word {
    Word { word: word.into() }
}

fn connect(server: ServerBuilder) -> Client {
    Client::builder("client", "1").connect(server.build().unwrap()).wait().unwrap()
}
