//! The `mcp-engine` command: lists, calls and reads any MCP server, and serves it to hosts of either era.

mod arguments;
mod call;
mod connections;
mod failure;
mod form;
mod gateway;
mod list;
mod output;
mod questions;
mod read;
mod signals;
mod target;

use clap::Parser;

use self::{
    arguments::{Arguments, Task},
    connections::Connections,
    failure::Failure,
    signals::Signals,
};

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let arguments = Arguments::parse();
    let connections = Connections::new();
    let outcome = run(arguments.task, &connections).await;
    if let Err(failure) = &outcome {
        failure.report();
    }
    connections.close().await;
    // A thread may still wait for the terminal, and the runtime would wait for that.
    std::process::exit(outcome.map_or_else(|failure| failure.status(), |()| 0));
}

async fn run(task: Task, connections: &Connections) -> Result<(), Failure> {
    // Before any child is started.
    let mut signals = Signals::catch()?;
    match task {
        Task::List(list) => signals.interrupt(list::run(list, connections)).await,
        Task::Call(call) => signals.interrupt(call::run(call, connections)).await,
        Task::Read(read) => signals.interrupt(read::run(read, connections)).await,
        Task::Gateway(gateway) => gateway::run(gateway, connections, signals).await,
    }
}
