//! The example `many_servers`, with the official everything, filesystem and time servers.

#![cfg(unix)]

use std::{
    fs,
    io::{BufRead, BufReader, Lines, Write},
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
};

use mcp_engine_tests::{process, services::eventually};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

const CONFIG: &str = r#"{
  // As people save it.
  "mcpServers": {
    "everything": {"type": "stdio", "command": "${NODE}", "args": ["${EVERYTHING}"]},
    "files": {"command": "${env:NODE}", "args": ["${FILESYSTEM}", "${workspaceFolder}/NOTES"],},
    "time": {
      "command": "${PYTHON}",
      "args": ["-m", "mcp_server_time", "--local-timezone", "${ZONE:-UTC}"],
      "cwd": "NOTES",
    },
    "missing": {"command": "./no-such-program"},
    "off": {"command": "${UNSET}", "disabled": true},
  },
}
"#;

/// Ends with its input, and its servers with it.
struct Example {
    child: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Example {
    fn start(file: &Path) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_example-many-servers"));
        for (name, package) in [("EVERYTHING", "everything"), ("FILESYSTEM", "filesystem")] {
            let script =
                format!("node_modules/@modelcontextprotocol/server-{package}/dist/index.js");
            let node = process::node(&script);
            command.env("NODE", node.get_program()).env(name, node.get_args().last().unwrap());
        }
        command.env("PYTHON", process::python("").get_program()).env_remove("ZONE").arg(file);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap()).lines();
        Self { child, answers }
    }

    fn ask(&mut self, line: &str) -> String {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
        self.answers.next().expect("it goes on").unwrap()
    }

    fn process_of(&mut self, server: &str) -> Option<i32> {
        let all = self.ask("servers");
        all.split(' ').find_map(|it| it.strip_prefix(server)?.strip_prefix('=')?.parse().ok())
    }
}

/// The merged tools, which are the same after a server has been killed.
fn run(notes: &str, save: fn(String) -> String) -> String {
    let temporary = tempfile::tempdir().unwrap();
    let workspace = temporary.path().join(notes);
    let note = workspace.join(notes).join("note");
    fs::create_dir_all(note.parent().unwrap()).unwrap();
    fs::write(&note, "Buy milk").unwrap();
    fs::write(workspace.join(".mcp.json"), save(CONFIG.replace("NOTES", notes))).unwrap();

    let mut example = Example::start(&workspace.join(".mcp.json"));
    let tools = example.ask("tools");
    let killed = example.process_of("files").unwrap();
    kill_process(Pid::from_raw(killed).unwrap(), Signal::KILL).unwrap();

    assert_eq!(example.ask(r#"everything/echo {"message": "hi"}"#), "Echo: hi");
    let time = example.ask(r#"time/get_current_time {"timezone": "Asia/Tokyo"}"#);
    assert!(time.contains("+09:00"), "{time}");
    eventually(|| example.process_of("files").filter(|it| *it != killed).ok_or("not restarted"));
    assert_eq!(example.ask(&format!("files/read_text_file {}", json!({"path": note}))), "Buy milk");
    assert_eq!(example.ask("tools"), tools);
    assert!(example.child.wait().unwrap().success());
    tools
}

#[test]
#[ignore = "needs the official servers: .ci/run interop"]
fn the_example_merges_three_servers_and_outlives_one_however_its_file_is_saved() {
    let tools = run("notes", |text| text);
    for tool in ["everything/echo", "files/read_text_file", "time/convert_time"] {
        assert!(tools.split(' ').any(|it| it == tool), "{tools}");
    }
    assert_eq!(run("notes", |text| text.replace('\n', "\r\n")), tools);
    assert_eq!(run("notes", |text| format!("\u{feff}{text}")), tools);
    assert_eq!(run("Café Żółć", |text| text), tools);
}

#[test]
fn the_example_has_at_most_sixty_lines() {
    let source = include_str!("../../../adapters/blocking/examples/many_servers.rs");
    assert!(source.lines().count() <= 60);
}
