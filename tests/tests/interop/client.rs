//! Runs one of the programs in `tests/interop/`, and reads its report.

use std::{env, path::Path, process::Command};

use mcp_engine::{
    version::Era,
    wire::{CallToolResult, RpcError, Tool},
};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Clone, Copy)]
pub enum Client {
    TypeScript,
    Python,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub protocol_version: String,
    pub tools: Vec<Tool>,
    pub outcomes: Vec<Outcome>,
    pub faults: Vec<String>,
    /// What the client and the server wrote there.
    #[serde(skip)]
    pub stderr: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Result(CallToolResult),
    Error(RpcError),
}

impl Outcome {
    #[track_caller]
    pub fn success(&self) -> &CallToolResult {
        match self {
            Self::Result(result) if !result.failed() => result,
            other => panic!("expected a success, got {other:?}"),
        }
    }

    /// The text of a tool's own failure.
    #[track_caller]
    pub fn failure(&self) -> String {
        match self {
            Self::Result(result) if result.failed() => result.text(),
            other => panic!("expected a tool's failure, got {other:?}"),
        }
    }

    #[track_caller]
    pub fn error(&self) -> &RpcError {
        match self {
            Self::Error(error) => error,
            other => panic!("expected a protocol error, got {other:?}"),
        }
    }
}

/// The plan's `server`, for `fixture-server` as a child process.
pub fn over_stdio(runtime: &str) -> Value {
    json!({"command": env!("CARGO_BIN_EXE_fixture-server"), "args": ["--runtime", runtime]})
}

impl Client {
    /// Connects, lists the tools, and makes each call in turn.
    pub fn run(self, era: Era, server: &Value, calls: &[(&str, Value)]) -> Report {
        let era = if era == Era::Modern { "modern" } else { "legacy" };
        let calls = calls.iter().map(|(name, input)| json!({"name": name, "arguments": input}));
        let plan = json!({"era": era, "server": server, "calls": calls.collect::<Value>()});

        let mut command = self.command();
        let output = command.arg(plan.to_string()).output();
        let output = output.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(output.status.success(), "the client ended with {}:\n{stderr}", output.status);
        Report { stderr, ..serde_json::from_slice(&output.stdout).expect("a report") }
    }

    fn command(self) -> Command {
        let (variable, default, script) = match self {
            Self::TypeScript => ("MCP_INTEROP_NODE", "node", "client.ts"),
            Self::Python => ("MCP_INTEROP_PYTHON", "python3", "client.py"),
        };
        let mut command = Command::new(env::var_os(variable).unwrap_or_else(|| default.into()));
        command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("interop").join(script));
        command
    }
}
