//! A client for tests to drive from outside.
//!
//! ```text
//! fixture-client --runtime tokio|smol|blocking URL
//! fixture-client --runtime tokio|smol|blocking call TOOL JSON URL
//! fixture-client --runtime tokio|smol|blocking call TOOL JSON -- COMMAND...
//! ```
//!
//! The first form plays the conformance scenario that its environment names. With `--status`, a
//! call ends by copying Linux's figures for this process to standard error. With
//! `--credentials FILE`, a call to a URL uses and refreshes the tokens that are stored there.

mod auth;
mod scenarios;
mod skills;

use std::{
    env, fs,
    path::PathBuf,
    process::{Command, ExitCode},
};

use mcp_engine::{
    BoxError,
    client::{Client, ClientBuilder, HttpTarget},
};
use mcp_engine_tests::{adapter::Adapter, connect::Destination, finish_arguments};
use serde_json::{Value, json};

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run() -> Result<(), BoxError> {
    // The child's flags may have the same names as ours.
    let mut words = env::args_os().skip(1);
    let own = words.by_ref().take_while(|word| word != "--").collect();
    let mut arguments = pico_args::Arguments::from_vec(own);
    let adapter: Adapter = arguments.value_from_str("--runtime")?;
    let shows_status = arguments.contains("--status");
    let credentials: Option<PathBuf> = arguments.opt_value_from_str("--credentials")?;
    let first: String = arguments.free_from_str()?;
    if first != "call" {
        finish_arguments(arguments)?;
        return adapter.block_on(scenarios::play(adapter, HttpTarget::new(first)))?;
    }

    let (tool, input) = (arguments.free_from_str()?, arguments.free_from_str()?);
    let destination = match words.next() {
        Some(program) => {
            let mut command = Command::new(program);
            command.args(words);
            command.into()
        }
        None => {
            let target = HttpTarget::new(arguments.free_from_str::<String>()?);
            match credentials {
                Some(file) => auth::stay_signed_in(target, &file)?.into(),
                None => target.into(),
            }
        }
    };
    finish_arguments(arguments)?;
    let outcome = adapter.block_on(call(adapter, destination, tool, input))?;
    if shows_status {
        eprint!("{}", fs::read_to_string("/proc/self/status")?);
    }
    outcome
}

fn builder() -> ClientBuilder {
    Client::builder("fixture-client", env!("CARGO_PKG_VERSION"))
}

async fn call(
    adapter: Adapter,
    destination: Destination,
    tool: String,
    input: Value,
) -> Result<(), BoxError> {
    let client = adapter.connect(builder(), destination).await?;
    let result = async {
        client.list_tools().await?;
        client.call_tool(&tool, input).await
    };
    let (result, revision) = (result.await, client.server().revision.to_string());
    client.close().await;
    println!("{}", json!({"protocolVersion": revision, "result": result?}));
    Ok(())
}
