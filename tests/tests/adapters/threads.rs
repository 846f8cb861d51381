//! The threads that synchronous handlers run on.

use std::{
    collections::BTreeSet,
    os::unix::net::UnixStream,
    sync::{Arc, Barrier},
    thread,
};

use mcp_engine::{Server, Tool};
use serde_json::json;

use crate::peer::{Peer, call, text};

/// An allocator keeps freed memory for each thread, so large results must not visit them all.
#[test]
fn calls_that_come_one_by_one_stay_on_a_few_of_the_idle_threads() {
    const THREADS: u64 = 64;
    let gate = Arc::new(Barrier::new(THREADS as usize));
    let server = Server::builder("test", "1")
        .tool("meet", Tool::new(move || _ = gate.wait()))
        .tool("where", Tool::new(|| format!("{:?}", thread::current().id())));
    let (socket, theirs) = UnixStream::pair().unwrap();
    thread::spawn(move || {
        let server = server.build().unwrap();
        mcp_engine_blocking::serve_streams(&server, theirs.try_clone().unwrap(), theirs)
    });
    let mut peer = Peer::new(socket.try_clone().unwrap(), socket);
    (0..THREADS).for_each(|id| peer.send(&call(id, "meet", json!({}))));
    (0..THREADS).for_each(|_| assert!(peer.next().unwrap()["result"].is_object()));

    let ask = |id| text(&peer.ask(&call(id, "where", json!({})))).to_owned();
    let used = BTreeSet::from_iter((0..2 * THREADS).map(ask));
    assert!(used.len() as u64 <= THREADS / 2, "{used:?}");
}
