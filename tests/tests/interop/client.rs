//! Runs one of the programs in `tests/interop/`, and reads its report.

use std::process::Command;

use mcp_engine::{
    version::Era,
    wire::{CallToolResult, RpcError, Tool},
};
use mcp_engine_tests::{
    adapter::Adapter,
    process::{self, HttpServer},
};
use serde::Deserialize;
use serde_json::{Value, json};

const FIXTURE_SERVER: &str = env!("CARGO_BIN_EXE_fixture-server");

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
    pub questions: Vec<String>,
    pub faults: Vec<String>,
    /// What the client wrote there, and any server that it started.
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

/// `fixture-server`, as a client reaches it.
pub enum Fixture {
    /// The client starts it.
    Stdio(Adapter),
    Http(HttpServer),
    /// The example in this WebAssembly module instead, which the client starts under Node.
    Wasm(String),
}

impl Fixture {
    pub fn stdio(adapter: Adapter) -> Self {
        Self::Stdio(adapter)
    }

    pub fn http(adapter: Adapter) -> Self {
        Self::Http(HttpServer::start(FIXTURE_SERVER, adapter, &[]))
    }

    pub fn in_plan(&self) -> Value {
        match self {
            Self::Stdio(adapter) => {
                json!({"command": FIXTURE_SERVER, "args": ["--runtime", adapter.to_string()]})
            }
            Self::Http(server) => json!({"url": server.url()}),
            Self::Wasm(module) => {
                let node = process::node("../../engine/api/examples/wasm/host.mts");
                let args = node.get_args().map(|it| it.to_str()).chain([Some(&**module)]);
                json!({"command": node.get_program().to_str(), "args": Vec::from_iter(args)})
            }
        }
    }
}

pub fn era_name(era: Era) -> &'static str {
    if era == Era::Modern { "modern" } else { "legacy" }
}

impl Client {
    /// Connects, lists the tools, and makes each call in turn. It accepts each elicitation with
    /// the fields of `form`.
    pub fn run(self, era: Era, server: &Fixture, calls: &[(&str, Value)], form: &Value) -> Report {
        let calls = calls.iter().map(|(name, input)| json!({"name": name, "arguments": input}));
        let (era, server, calls) = (era_name(era), server.in_plan(), calls.collect::<Value>());
        let plan = json!({"era": era, "server": server, "calls": calls, "form": form});

        let output = process::run(self.command().arg(plan.to_string()));
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(output.status.success(), "the client ended with {}:\n{stderr}", output.status);
        Report { stderr, ..serde_json::from_slice(&output.stdout).expect("a report") }
    }

    fn command(self) -> Command {
        match self {
            Self::TypeScript => process::node("client.ts"),
            Self::Python => process::python("client.py"),
        }
    }
}
