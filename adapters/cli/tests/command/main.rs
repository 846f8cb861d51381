//! The command, run as a user or a script would run it.

mod gateway;
#[cfg(target_os = "linux")]
mod processes;
mod requests;
#[path = "../support/mod.rs"]
mod support;

use std::process::Command;

/// How a run has ended.
#[derive(Debug)]
struct Ran {
    status: i32,
    stdout: String,
    stderr: String,
}

fn run(command: &mut Command) -> Ran {
    let output = mcp_engine_tests::process::run(command);
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    Ran { status: output.status.code().unwrap(), stdout, stderr }
}

/// Runs the command with `fixture-server` as its child.
fn run_on_fixture(arguments: &[&str]) -> Ran {
    run(support::command(arguments).args(support::child()))
}
