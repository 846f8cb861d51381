//! What the `mcp-engine` adapters share for HTTP/1.1, on hyper and on no particular runtime.
//! Depend on it only to write an adapter of your own.

#![cfg(any(feature = "client", feature = "server"))]

mod alarm;
#[cfg(feature = "client")]
mod client;
#[cfg(feature = "server")]
mod server;
mod socket;

#[cfg(feature = "client")]
pub use self::client::{Fetcher, connect};
#[cfg(feature = "server")]
pub use self::server::{Listener, serve};
