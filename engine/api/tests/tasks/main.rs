//! Tasks, through HTTP and our own client. Only `threads` uses real time.

mod access;
mod calls;
#[path = "../http/clock.rs"]
mod clock;
mod contract;
mod deadlines;
#[expect(dead_code, reason = "it is shared with the other test binaries")]
#[path = "../http/client.rs"]
mod exchange;
mod faults;
mod format;
mod limits;
mod listen;
mod polling;
mod questions;
mod replicas;
mod shares;
mod store;
#[expect(dead_code, reason = "it is shared with the other test binaries")]
#[path = "../engine/support.rs"]
mod support;
mod threads;
mod world;

use std::sync::{Arc, Mutex};

use mcp_engine::{server::*, tasks::*, wire::meta};
use serde_json::{Value, json};

use self::{
    clock::Clock,
    exchange::{Exchange, post},
    store::*,
    support::{
        LEGACY, MODERN, assert_error, assert_mentions, call, column, keys, modern, only, request,
        text, with_meta,
    },
    world::*,
};
