//! The authoring API, one module for each of its pieces.

mod access;
#[cfg(feature = "resources")]
mod apps;
mod arguments;
mod auth;
mod builder;
mod catalog;
mod client;
mod close;
mod completion;
mod connection;
mod context;
mod error_types;
mod extensions;
mod failures;
mod groups;
mod handle;
mod identities;
#[cfg(not(feature = "validation"))]
mod lean;
mod listen;
mod local;
mod logging;
mod middleware;
mod prompts;
mod providers;
#[cfg(feature = "questions")]
mod questions;
#[cfg(feature = "resources")]
mod resources;
mod results;
mod schemas;
mod sessions;
mod shared_state;
mod signatures;
mod sources;
#[cfg(feature = "resources")]
mod templates;
mod tool;
#[cfg(feature = "anyhow")]
mod with_anyhow;

use std::{
    sync::{Arc, Mutex, mpsc},
    time::Duration,
};

use mcp_engine::{
    Limits,
    runtime::{BoxFuture, Cancellation, Deferred},
    server::*,
    wire::{self, Message, Revision, RpcError, content},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use self::{client::*, connection::*};
use crate::support::*;

/// All that a client learns of an unexpected failure.
const UNEXPECTED: &str = "The tool failed unexpectedly.";

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
struct Count {
    n: i32,
}

/// Collects what handlers and hooks saw.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    fn push(&self, entry: impl ToString) {
        self.0.lock().unwrap().push(entry.to_string());
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    /// Records the causes that reach the error hook.
    fn hook(&self, builder: ServerBuilder) -> Server {
        let log = self.clone();
        builder.on_error(move |error, _| log.push(error)).build().unwrap()
    }

    /// A tool that runs until it is cancelled, and records that.
    fn waiter(&self) -> Tool {
        let log = self.clone();
        Tool::new(|cx: Context| async move {
            cx.cancellation().cancelled().await;
            log.push("cancelled");
            Ok(cx.cancellation().check()?)
        })
    }
}

fn empty() -> ServerBuilder {
    Server::builder("shop", "1.2").accept_unchecked_schemas()
}

/// A server with `tool` under the name `t`.
fn builder(tool: Tool) -> ServerBuilder {
    empty().tool("t", tool)
}

fn serve(tool: Tool) -> Server {
    builder(tool).build().unwrap()
}

fn message(json: Value) -> Message {
    serde_json::from_value(json).unwrap()
}

fn call_t(id: i32) -> Value {
    modern(call(id, "t", json!({})))
}

fn ask(server: &Server, request: Value, options: HandleOptions) -> Value {
    json!(server.handle(message(request), options).wait().unwrap().map(Message::from))
}

/// The response to a call of `t` with these arguments.
fn run_under(revision: Revision, server: &Server, arguments: Value) -> Value {
    let options = HandleOptions::new().protocol_version(revision.as_str());
    ask(server, under(revision, call(1, "t", arguments)), options)
}

fn run(server: &Server) -> Value {
    run_under(LEGACY, server, json!({}))
}

#[track_caller]
fn assert_tool_error(response: &Value, parts: &[&str]) {
    assert_eq!(response["result"]["isError"], true, "{response}");
    assert_mentions(text(response), parts);
}

#[track_caller]
fn assert_unexpected(response: &Value) {
    assert_eq!(
        response["result"],
        json!({"content": [content::text(UNEXPECTED)], "isError": true})
    );
}
