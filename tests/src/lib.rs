//! What the fixture programs, `bench-server` and the tests that drive them share. Like them, it
//! uses only the public API.

pub mod adapter;
pub mod connect;
pub mod process;
pub mod services;
pub mod tools;

use mcp_engine::BoxError;

/// Fails if the command line holds anything that has not been read.
///
/// # Errors
/// Names the first such argument.
pub fn finish_arguments(arguments: pico_args::Arguments) -> Result<(), BoxError> {
    match arguments.finish().first() {
        Some(unknown) => Err(format!("unknown argument {unknown:?}").into()),
        None => Ok(()),
    }
}

/// Compiles and runs the Rust blocks of the manual.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../docs/deploying.md")]
    struct Deploying;

    #[doc = include_str!("../../docs/client.md")]
    struct Client;

    #[doc = include_str!("../../docs/http.md")]
    struct Http;

    #[doc = include_str!("../../docs/server.md")]
    struct Server;

    #[doc = include_str!("../../docs/tasks.md")]
    struct Tasks;

    #[doc = include_str!("../../docs/testing.md")]
    struct Testing;
}
