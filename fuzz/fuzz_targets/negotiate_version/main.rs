//! Any openings, on either side, end in a revision that both support or in a clear failure.
//!
//! The low five bits of the first byte choose our revisions, newest first. If its top bit is clear,
//! the rest goes to our server; if it is set, to our client, and the other two choose the channel.

#![no_main]

mod client;
mod server;

use mcp_engine::{machine::Channel, version::Revision};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&mask, script)) = input.split_first() else { return };
    match mask >> 5 {
        0..4 => server::run(revisions(mask), script),
        4 => client::run(revisions(mask), Channel::Restartable, script),
        5 => client::run(revisions(mask), Channel::Exchanges, script),
        _ => client::run(revisions(mask), Channel::Shared, script),
    }
});

fn revisions(mask: u8) -> Vec<Revision> {
    let chosen = Revision::all().enumerate().filter(|(bit, _)| mask >> bit & 1 == 1);
    chosen.map(|(_, revision)| revision).collect()
}
