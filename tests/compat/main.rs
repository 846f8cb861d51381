//! The examples that the release's manual links, with their own tests. They are modules of one
//! binary, since linking takes most of the time.

#![allow(warnings, reason = "nothing calls their `main`, and a new lint must not force a change")]

#[path = "programs/adapters/tokio/examples/axum.rs"]
mod axum;
#[path = "programs/adapters/blocking/examples/game_loop.rs"]
mod game_loop;
#[path = "programs/engine/examples/handle.rs"]
mod handle;
#[path = "programs/adapters/tokio/examples/jwt.rs"]
mod jwt;
#[path = "programs/engine/examples/message_transport.rs"]
mod message_transport;
#[path = "programs/engine/examples/mio_loop.rs"]
mod mio_loop;
#[path = "programs/adapters/blocking/examples/notes/main.rs"]
mod notes;
#[path = "programs/engine/examples/rate_limit.rs"]
mod rate_limit;
#[path = "programs/engine/examples/request_transport.rs"]
mod request_transport;
#[path = "programs/adapters/blocking/examples/sign_in.rs"]
mod sign_in;

/// This example starts its own executable as the server, so it needs a binary to itself.
#[test]
fn call_greets_through_a_child_process() {
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_compat-call")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(output.stdout, b"Hello, Ada!\n");
}
