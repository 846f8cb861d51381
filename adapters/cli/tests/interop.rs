//! The command among the official clients and servers. `tests/interop/README.md` says what these tests need.

#[path = "../../../tests/tests/interop/browser.rs"]
mod browser;
mod support;

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use mcp_engine_tests::process::{self, HttpServer};
use serde_json::{Value, json};

use crate::support::{COMMAND, LEGACY, MODERN, command};

fn entry(command: &Command, more: &[&str]) -> Value {
    let arguments = command.get_args().map(|it| it.to_str().unwrap()).chain(more.iter().copied());
    json!({"command": command.get_program().to_str(), "args": Vec::from_iter(arguments)})
}

#[test]
#[ignore = "needs the official clients and servers: .ci/run interop"]
fn the_official_clients_use_three_real_servers_through_one_gateway_in_both_eras() {
    let folder = tempfile::tempdir().unwrap();
    let (note, config) = (folder.path().join("note"), folder.path().join("mcp.json"));
    fs::write(&note, "Buy milk").unwrap();
    let package = |name| {
        process::node(&format!("node_modules/@modelcontextprotocol/server-{name}/dist/index.js"))
    };
    let python = Command::new(process::python("").get_program());
    let servers = json!({"mcpServers": {
        "everything": entry(&package("everything"), &[]),
        "files": entry(&package("filesystem"), &[folder.path().to_str().unwrap()]),
        "time": entry(&python, &["-m", "mcp_server_time", "--local-timezone", "UTC"]),
    }});
    fs::write(&config, servers.to_string()).unwrap();
    let arguments = ["gateway", "--config", config.to_str().unwrap()];
    let gateway = HttpServer::of(command(&arguments).args(["--http", "127.0.0.1:0"]));

    let calls = [
        ("everything__echo", json!({"message": "żółć"}), "Echo: żółć"),
        ("everything__get-structured-content", json!({"location": "Chicago"}), "temperature"),
        ("everything__trigger-elicitation-request", json!({}), "Ada"),
        ("files__read_text_file", json!({"path": note}), "Buy milk"),
        ("time__get_current_time", json!({"timezone": "Asia/Tokyo"}), "+09:00"),
    ];
    let planned = Value::from_iter(
        calls.iter().map(|(name, input, _)| json!({"name": name, "arguments": input})),
    );
    for server in [json!({"url": gateway.url()}), json!({"command": COMMAND, "args": arguments})] {
        for (era, revision) in [("legacy", LEGACY), ("modern", MODERN)] {
            for mut client in [process::node("client.ts"), process::python("client.py")] {
                let plan = json!({"era": era, "server": server, "calls": planned, "form": {"name": "Ada"}});
                let output = process::run(client.arg(plan.to_string()));
                assert!(
                    output.status.success(),
                    "{client:?}: {}",
                    String::from_utf8_lossy(&output.stderr)
                );
                let report: Value = serde_json::from_slice(&output.stdout).expect("a report");
                assert_eq!(
                    (&report["protocolVersion"], &report["faults"]),
                    (&json!(revision), &json!([])),
                    "{client:?}"
                );
                assert_eq!(report["questions"].as_array().unwrap().len(), 1, "{client:?}");
                for (index, (name, _, text)) in calls.iter().enumerate() {
                    let result = &report["outcomes"][index]["result"];
                    assert!(
                        report["tools"]
                            .as_array()
                            .unwrap()
                            .iter()
                            .any(|tool| tool["name"] == *name),
                        "{name}"
                    );
                    assert!(
                        result["isError"] != true && result["content"].to_string().contains(text),
                        "{client:?}: {}",
                        report["outcomes"][index]
                    );
                }
            }
        }
    }
}

#[test]
#[ignore = "needs the Python SDK: .ci/run interop"]
fn it_signs_in_when_a_server_asks_and_remembers_that() {
    let server = HttpServer::of(process::python("protected.py").arg("default-scopes"));
    let home = tempfile::tempdir().unwrap();
    let add = |flags: &[&str]| {
        let mut add = command(&["call", "add", r#"{"a": 40, "b": 2}"#, server.url()]);
        add.args(flags).env("XDG_DATA_HOME", home.path()).env("BROWSER", "true");
        add.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    assert_eq!(add(&["--no-browser"]).wait().unwrap().code(), Some(4));

    let mut first = add(&[]);
    let mut lines = BufReader::new(first.stderr.take().unwrap()).lines().map(Result::unwrap);
    browser::visit(
        &lines.find_map(|line| line.strip_prefix("Sign in at ").map(String::from)).unwrap(),
    )
    .unwrap();
    for output in
        [first.wait_with_output().unwrap(), add(&["--no-browser"]).wait_with_output().unwrap()]
    {
        assert!(
            output.status.success() && String::from_utf8_lossy(&output.stdout).contains("42"),
            "{output:?}"
        );
    }
}
