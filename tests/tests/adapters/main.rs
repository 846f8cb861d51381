//! One behaviour suite, run on each of the three adapters.

#![cfg(unix)]

/// Turns each function of an [`Adapter`](mcp_engine_tests::adapter::Adapter) into three tests.
macro_rules! on_every_adapter {
    ($(fn $name:ident($adapter:ident) $body:block)*) => {$(
        mod $name {
            use mcp_engine_tests::adapter::Adapter;

            use super::*;

            fn run($adapter: Adapter) $body

            #[test]
            fn tokio() {
                run(Adapter::Tokio);
            }

            #[test]
            fn smol() {
                run(Adapter::Smol);
            }

            #[test]
            fn blocking() {
                run(Adapter::Blocking);
            }
        }
    )*};
}

mod blocked;
mod client;
mod framework;
mod harness;
mod http;
mod load;
mod log;
mod peer;
mod stdio;
mod streams;
mod threads;
mod tls_relay;
