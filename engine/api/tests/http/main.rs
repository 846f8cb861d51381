//! Streamable HTTP, through `HttpService::respond`. There are no sockets, threads or real time.

mod accept;
mod auth;
mod cancels;
mod client;
mod clock;
#[cfg(feature = "resources")]
mod expiry;
mod fairness;
mod heads;
mod identities;
mod limits;
mod modern;
mod mounted;
#[cfg(feature = "questions")]
mod questions;
mod resumption;
mod routing;
mod session_state;
mod sessionless;
mod sessions;
mod shutdown;
mod site;
#[expect(dead_code, reason = "it is shared with the other test binary")]
#[path = "../engine/support.rs"]
mod support;
mod world;

use mcp_engine::{
    Limits,
    server::*,
    wire::{RpcError, meta},
};
use serde_json::{Value, json};

use self::{
    client::*,
    support::{
        BATCHING, LEGACY, MODERN, assert_error, assert_mentions, call, cancel, ids, initialize,
        modern, only, ping, request, text, with_meta,
    },
    world::*,
};
