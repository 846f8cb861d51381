//! A server for tests to drive from outside: `fixture-server --runtime tokio|smol|blocking`.

mod basics;

use mcp_engine::{BoxError, Server};
use mcp_engine_tests::{adapter::Adapter, finish_arguments};

fn main() -> Result<(), BoxError> {
    let mut arguments = pico_args::Arguments::from_env();
    let adapter: Adapter = arguments.value_from_str("--runtime")?;
    finish_arguments(arguments)?;

    let server = Server::builder("fixture-server", env!("CARGO_PKG_VERSION"))
        .on_error(|error, details| eprintln!("{:?} failed: {error}", details.request.name()));
    Ok(adapter.serve_stdio(&basics::add_to(server).build()?)?)
}
