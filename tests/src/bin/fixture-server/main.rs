//! A server for tests to drive from outside. The conformance suite dictates the names that start
//! with `test`, and much of what they answer.
//!
//! ```text
//! fixture-server --runtime tokio|smol|blocking [--http ADDRESS]
//!                [--bulk TOOLS] [--state-key HEX] [--token TOKEN=PRINCIPAL]...
//!                [--tasks sqlite:PATH|redis://HOST:PORT] [--jwt ISSUER]
//! ```

mod auth;
mod basics;
mod bulk;
mod changes;
mod content;
mod forms;
mod media;
mod prompts;
mod questions;
mod requests;
mod resources;
mod schemas;
mod skills;
mod streams;
mod tasks;

use mcp_engine::{BoxError, Server};
use mcp_engine_tests::{adapter::Adapter, finish_arguments};

fn main() -> Result<(), BoxError> {
    let mut arguments = pico_args::Arguments::from_env();
    let adapter: Adapter = arguments.value_from_str("--runtime")?;
    let http = arguments.opt_value_from_str("--http")?;
    let state_key = arguments.opt_value_from_fn("--state-key", parse_key)?;
    let grants = arguments.values_from_fn("--token", auth::parse_grant)?;
    let issuer: Option<String> = arguments.opt_value_from_str("--jwt")?;
    let store = arguments.opt_value_from_str("--tasks")?;
    let bulk = arguments.opt_value_from_str("--bulk")?;
    finish_arguments(arguments)?;

    let mut server = Server::builder("fixture-server", env!("CARGO_PKG_VERSION"));
    if let Some(key) = state_key {
        server = server.state_keys(key, []);
    }
    if let Some(issuer) = issuer {
        if !grants.is_empty() {
            return Err("give either --jwt or --token".into());
        }
        server = server.auth(mcp_engine_jwt::JwtVerifier::new(issuer, adapter.fetcher())?);
    }
    if !grants.is_empty() {
        server = server.auth(auth::Tokens(grants.into_iter().collect()));
    }
    server = tasks::keep_in(server, store)?;
    if let Some(count) = bulk {
        server = bulk::add_to(server, count);
    }
    let topics = [
        basics::add_to,
        changes::add_to,
        content::add_to,
        forms::add_to,
        prompts::add_to,
        questions::add_to,
        requests::add_to,
        resources::add_to,
        schemas::add_to,
        skills::add_to,
        streams::add_to,
        tasks::add_to,
    ];
    let server = topics.into_iter().fold(server, |server, add_to| add_to(server));
    Ok(adapter.serve(&server.build()?, http)?)
}

fn parse_key(hex: &str) -> Result<[u8; 32], &'static str> {
    let digits: Option<Vec<_>> = hex.chars().map(|digit| digit.to_digit(16)).collect();
    let digits = digits.filter(|all| all.len() == 64).ok_or("a key is 64 hexadecimal digits")?;
    Ok(std::array::from_fn(|n| (digits[2 * n] * 16 + digits[2 * n + 1]) as u8))
}
