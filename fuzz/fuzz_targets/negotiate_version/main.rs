//! Any openings, on either side, end in a revision that both support or in a clear failure.
//!
//! The low five bits of the first byte choose our revisions, newest first. If its top bit is clear,
//! the rest goes to our server; if it is set, to our client, and the other two choose the channel.

#![no_main]

mod client;
mod server;

use std::sync::{Arc, OnceLock};

use mcp_engine::{
    machine::{Channel, ServerConfig, ServerMachine},
    version::Revision,
    wire,
};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&mask, script)) = input.split_first() else { return };
    match mask >> 5 {
        0..4 => server::run(mask, script),
        4 => client::run(revisions(mask), Channel::Restartable, script),
        5 => client::run(revisions(mask), Channel::Exchanges, script),
        _ => client::run(revisions(mask), Channel::Shared, script),
    }
});

/// A server with the revisions of `mask`, if there are any.
fn server(mask: u8) -> Option<ServerMachine> {
    static CONFIGS: [OnceLock<Option<Arc<ServerConfig>>>; 32] = [const { OnceLock::new() }; 32];
    let build = || {
        let mut config = ServerConfig::new(wire::Implementation::new("server", "1"));
        config
            .add_tool(wire::Tool::new("revision", serde_json::json!({"type": "object"})))
            .unwrap();
        config.set_revisions(revisions(mask)).ok()?;
        Some(Arc::new(config))
    };
    CONFIGS[usize::from(mask % 32)].get_or_init(build).clone().map(ServerMachine::new)
}

fn revisions(mask: u8) -> Vec<Revision> {
    let chosen = Revision::all().enumerate().filter(|(bit, _)| mask >> bit & 1 == 1);
    chosen.map(|(_, revision)| revision).collect()
}
