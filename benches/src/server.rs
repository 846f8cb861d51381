//! The server that whole-process benchmarks drive:
//!
//! ```text
//! bench-server --runtime tokio|smol|blocking [--http ADDRESS]
//!              [--handlers sync|async|inline] [--tools N] [--busy-tools] [--threads N]
//! ```
//!
//! `--busy-tools` adds `block`, which holds a thread, and `spin`, which uses CPU. `--threads` is for tokio.

use std::{
    hint::black_box,
    net::SocketAddr,
    thread,
    time::{Duration, Instant},
};

use mcp_engine::{BoxError, Limits, Server, Tool};
use mcp_engine_tests::{
    adapter::Adapter,
    finish_arguments,
    tools::{self, Pause, Terms, Text},
};

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[expect(dead_code, reason = "only the schema matters")]
struct Search {
    query: String,
    limit: i64,
    ratio: f64,
    exact: bool,
    tags: Vec<String>,
}

/// Counts only the time in which it runs, so that two calls on one core take twice as long.
fn spin(Pause { ms }: Pause) -> &'static str {
    let mut left = Duration::from_millis(ms);
    while !left.is_zero() {
        let start = Instant::now();
        black_box((0..1000_u64).fold(0, |sum, it| black_box(sum ^ it)));
        let spent = start.elapsed();
        // A step that took long was interrupted.
        if spent < Duration::from_micros(20) {
            left = left.saturating_sub(spent);
        }
    }
    "done"
}

fn main() -> Result<(), BoxError> {
    let mut arguments = pico_args::Arguments::from_env();
    let adapter: Adapter = arguments.value_from_str("--runtime")?;
    let http = arguments.opt_value_from_str("--http")?;
    let handlers: Option<String> = arguments.opt_value_from_str("--handlers")?;
    let extra_tools: usize = arguments.opt_value_from_str("--tools")?.unwrap_or(0);
    let has_busy_tools = arguments.contains("--busy-tools");
    let threads: Option<usize> = arguments.opt_value_from_str("--threads")?;
    finish_arguments(arguments)?;

    let (echo, add, spin) = match handlers.as_deref().unwrap_or("sync") {
        "sync" => (Tool::new(tools::echo), Tool::new(tools::add), Tool::new(spin)),
        "inline" => (
            Tool::new(tools::echo).inline(),
            Tool::new(tools::add).inline(),
            Tool::new(spin).inline(),
        ),
        "async" => (
            Tool::new(async |input: Text| tools::echo(input)),
            Tool::new(async |input: Terms| tools::add(input)),
            Tool::new(async |input: Pause| spin(input)),
        ),
        other => return Err(format!("--handlers is sync, async or inline, not {other}").into()),
    };
    let mut server = Server::builder("bench-server", env!("CARGO_PKG_VERSION"))
        .limits(Limits::default().running_calls(10_000))
        .tool("echo", echo.description("Answers with `text`"))
        .tool("add", add.description("Adds two integers"))
        .tool("sleep", tools::sleep());
    for n in 0..extra_tools {
        let tool = Tool::new(|_: Search| ()).description("Does nothing");
        server = server.tool(format!("noop_{n:04}"), tool);
    }
    if has_busy_tools {
        let block = Tool::new(|Pause { ms }: Pause| thread::sleep(Duration::from_millis(ms)));
        server = server.tool("block", block).tool("spin", spin);
    }
    let server = server.build()?;
    match (threads, adapter) {
        (None, _) => Ok(adapter.serve(&server, http)?),
        (Some(threads), Adapter::Tokio) => serve_on_threads(server, threads, http),
        _ => Err("--threads is for tokio".into()),
    }
}

fn serve_on_threads(
    server: Server,
    threads: usize,
    http: Option<SocketAddr>,
) -> Result<(), BoxError> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    // As a task, so that no thread works but the workers.
    let serving = runtime.spawn(async move {
        let Some(address) = http else { return mcp_engine_tokio::serve_stdio(&server).await };
        let listener = tokio::net::TcpListener::bind(address).await?;
        mcp_engine_tokio::serve_http(&server, listener, Default::default()).await
    });
    Ok(runtime.block_on(serving)??)
}
