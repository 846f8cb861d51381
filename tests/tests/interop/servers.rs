//! `fixture-client` against the official servers. Each test runs it on every adapter.

use std::{ffi::OsStr, fs, path::Path, process::Command};

use mcp_engine::wire::CallToolResult;
use mcp_engine_tests::{
    adapter::Adapter,
    process::{self, HttpServer},
};
use serde_json::{Value, json};

const MODERN: &str = "2026-07-28";
const LEGACY: &str = "2025-11-25";

#[track_caller]
fn assert_calls(server: &[&OsStr], revision: &str, (tool, arguments): (&str, Value), text: &str) {
    for adapter in [Adapter::Tokio, Adapter::Smol, Adapter::Blocking] {
        let mut client = Command::new(env!("CARGO_BIN_EXE_fixture-client"));
        client.args(["--runtime", &adapter.to_string(), "call", tool, &arguments.to_string()]);
        let output = process::run(client.args(server));
        assert!(output.status.success(), "{adapter}: {}", String::from_utf8_lossy(&output.stderr));

        let mut report: Value = serde_json::from_slice(&output.stdout).expect("a report");
        assert_eq!(report["protocolVersion"], revision, "{adapter}");
        let result: CallToolResult = serde_json::from_value(report["result"].take()).unwrap();
        assert!(!result.failed() && result.text().contains(text), "{adapter}: {result:?}");
    }
}

fn child(command: &Command) -> Vec<&OsStr> {
    [OsStr::new("--"), command.get_program()].into_iter().chain(command.get_args()).collect()
}

fn package(name: &str) -> Command {
    process::node(&format!("node_modules/@modelcontextprotocol/{name}/dist/index.js"))
}

#[test]
#[ignore = "needs the official servers: .ci/run interop"]
fn calls_the_everything_server() {
    let call = ("echo", json!({"message": "żółć\n🦀"}));
    assert_calls(&child(&package("server-everything")), LEGACY, call, "Echo: żółć\n🦀");
}

#[test]
#[ignore = "needs the official servers: .ci/run interop"]
fn calls_the_filesystem_server() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("filesystem");
    fs::create_dir_all(&folder).unwrap();
    let text = "Longer than a pipe holds. ".repeat(10_000);
    fs::write(folder.join("note"), &text).unwrap();
    let call = ("read_text_file", json!({"path": folder.join("note")}));
    assert_calls(&child(package("server-filesystem").arg(&folder)), LEGACY, call, &text);
}

#[test]
#[ignore = "needs the official servers: .ci/run interop"]
fn calls_the_time_server() {
    let mut server = Command::new(process::python("").get_program());
    server.args(["-m", "mcp_server_time", "--local-timezone", "UTC"]);
    let zones = json!({"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"});
    assert_calls(&child(&server), MODERN, ("convert_time", zones), "T21:00:00+09:00");
}

macro_rules! over_http {
    ($($name:ident: $interpreter:ident $script:literal $mode:literal, $revision:ident;)*) => {$(
        #[test]
        #[ignore = "needs the official servers: .ci/run interop"]
        fn $name() {
            let server = HttpServer::of(process::$interpreter($script).arg($mode));
            let call = ("add", json!({"a": 40, "b": 2}));
            assert_calls(&[server.url().as_ref()], $revision, call, "42");
        }
    )*};
}

over_http! {
    calls_a_modern_typescript_server: node "server.ts" "modern", MODERN;
    calls_a_legacy_typescript_server: node "server.ts" "legacy", LEGACY;
    calls_a_typescript_server_over_sse: node "server.ts" "sse", LEGACY;
    calls_a_modern_python_server: python "server.py" "modern", MODERN;
    calls_a_legacy_python_server: python "server.py" "legacy", LEGACY;
    calls_a_python_server_over_sse: python "server.py" "sse", LEGACY;
}
