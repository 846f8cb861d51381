//! The client, through its public API alone. There are no sockets, and no test sleeps.
//!
//! `machine` holds transcripts on the bare state machine. The rest drive the typed client.

#[path = "../http/clock.rs"]
mod clock;
mod events;
mod http;
mod machine;
mod own;
mod pairings;
mod schemas;
mod supervised;
#[expect(dead_code, reason = "it is shared with the other test binaries")]
#[path = "../engine/support.rs"]
mod support;
mod typed;
mod world;

use mcp_engine::{
    Limits,
    client::{
        Change, Client, ClientBuilder, ClientError,
        ClientErrorKind::{self, *},
        List,
    },
    version::{Era, Revision},
    wire::{self, RpcError, meta},
};
use serde_json::{Value, json};

use self::{
    support::{LEGACY, MODERN, assert_mentions, column, only, request},
    world::*,
};
