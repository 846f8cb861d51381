//! What the `mcp-engine` adapters share for HTTP/1.1, on hyper and on no particular runtime.
//! Depend on it only to write an adapter of your own.

mod alarm;
mod server;
mod socket;

pub use self::server::{Listener, serve};
