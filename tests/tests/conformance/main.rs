//! The official conformance suite against the fixture programs, with a module for each side.
//! `tests/interop/README.md` says what these tests need.

/// Turns each function of an [`Adapter`](mcp_engine_tests::adapter::Adapter) into three tests.
macro_rules! on_every_adapter {
    ($(fn $name:ident($adapter:ident) $body:block)*) => {$(
        mod $name {
            use super::*;

            fn run($adapter: mcp_engine_tests::adapter::Adapter) $body

            on_every_adapter!(@each tokio = Tokio, smol = Smol, blocking = Blocking);
        }
    )*};
    (@each $($name:ident = $adapter:ident),*) => {$(
        #[test]
        #[ignore = "needs the conformance suite: .ci/run conformance"]
        fn $name() {
            run(mcp_engine_tests::adapter::Adapter::$adapter);
        }
    )*};
}

mod client;
mod client_skills;
mod server;
mod suite;

use mcp_engine_tests::process;
