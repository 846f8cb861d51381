//! The official TypeScript and Python clients. `tests/interop/README.md` says what these tests need.

mod support;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{LEGACY, LOOP_SERVER, MODERN, http_server, process};

macro_rules! on_both_transports {
    ($($name:ident: $interpreter:ident $script:literal, $revision:ident;)*) => {$(
        mod $name {
            use super::*;

            #[test]
            #[ignore = "needs the official clients: .ci/run interop"]
            fn over_stdio() {
                let server = json!({"command": LOOP_SERVER, "args": []});
                answers_and_calls(process::$interpreter($script), $revision, &server);
            }

            #[test]
            #[ignore = "needs the official clients: .ci/run interop"]
            fn over_http() {
                let server = http_server();
                let url = json!({"url": server.url()});
                answers_and_calls(process::$interpreter($script), $revision, &url);
            }
        }
    )*};
}

on_both_transports! {
    typescript_answers_after_a_handshake: node "client.ts", LEGACY;
    typescript_answers_after_discovery: node "client.ts", MODERN;
    python_answers_after_a_handshake: python "client.py", LEGACY;
    python_answers_after_discovery: python "client.py", MODERN;
}

fn answers_and_calls(mut client: Command, revision: &str, server: &Value) {
    let text = "two\nlines, \"quoted\", żółć 🦀".repeat(1000);
    let calls = json!([
        {"name": "greet_user", "arguments": {}},
        {"name": "echo", "arguments": {"text": text}},
        {"name": "bounded", "arguments": {"n": 6, "code": "abc"}},
        {"name": "add", "arguments": {"a": 44, "b": -2}},
    ]);
    let era = if revision == MODERN { "modern" } else { "legacy" };
    let plan = json!({"era": era, "server": server, "calls": calls, "form": {"name": "Ada"}});
    let output = process::run(client.arg(plan.to_string()));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let report: Value = serde_json::from_slice(&output.stdout).expect("a report");
    assert_eq!(report["protocolVersion"], revision);
    assert_eq!(report["faults"], json!([]));
    assert_eq!(report["questions"], json!(["What is your name?"]));
    let [greet, echo, bounded, add] = [0, 1, 2, 3].map(|n| &report["outcomes"][n]["result"]);
    assert_eq!(greet["content"][0]["text"], "Hello, Ada");
    assert_eq!(echo["content"][0]["text"], text);
    assert_eq!(bounded["isError"], true);
    assert_eq!(add["structuredContent"], json!({"sum": 42}));
}
