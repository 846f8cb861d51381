//! Short transcripts on standard input and output.

#![cfg(unix)]

mod support;

use std::{
    io::{BufRead, BufReader, Lines, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use serde_json::{Value, json};

use crate::support::{LEGACY, LOOP_SERVER, MODERN};

/// The server ends with its input, so a test that fails leaves none behind.
struct Peer {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Peer {
    fn start() -> Self {
        let mut command = Command::new(LOOP_SERVER);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self { child, lines }
    }

    /// Sends one message, and reads the next.
    fn exchange(&mut self, mut message: Value) -> Value {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.child.stdin.as_mut().unwrap(), "{message}").unwrap();
        serde_json::from_str(&self.lines.next().expect("a message").unwrap()).unwrap()
    }

    fn call_modern(&mut self, mut params: Value) -> Value {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": MODERN,
            "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
        });
        self.exchange(json!({"id": 1, "method": "tools/call", "params": params}))["result"].take()
    }

    fn assert_ends_with_its_input(mut self) {
        assert!(self.child.wait().unwrap().success());
    }
}

fn ada() -> Value {
    json!({"action": "accept", "content": {"name": "Ada"}})
}

#[test]
fn a_number_over_its_maximum_is_refused() {
    let mut peer = Peer::start();
    let bounded = |n| json!({"name": "bounded", "arguments": {"n": n, "code": "abc"}});
    let refused = peer.call_modern(bounded(999));
    assert_eq!(refused["isError"], true);
    assert!(refused["content"][0]["text"].as_str().unwrap().contains("maximum"), "{refused}");
    assert_eq!(peer.call_modern(bounded(5))["content"][0]["text"], "ok");
    peer.assert_ends_with_its_input();
}

#[test]
fn a_modern_client_answers_with_a_retry() {
    let mut peer = Peer::start();
    let asked = peer.call_modern(json!({"name": "greet_user"}));
    assert_eq!(asked["inputRequests"]["who"]["params"]["message"], "What is your name?");
    let greeted = peer.call_modern(json!({
        "name": "greet_user", "requestState": asked["requestState"], "inputResponses": {"who": ada()},
    }));
    assert_eq!(greeted["content"][0]["text"], "Hello, Ada");
    peer.assert_ends_with_its_input();
}

#[test]
fn a_legacy_client_answers_a_request() {
    let mut peer = Peer::start();
    peer.exchange(json!({"id": 1, "method": "initialize", "params": {
        "protocolVersion": LEGACY,
        "capabilities": {"elicitation": {}},
        "clientInfo": {"name": "test", "version": "1"},
    }}));
    let asked =
        peer.exchange(json!({"id": 2, "method": "tools/call", "params": {"name": "greet_user"}}));
    assert_eq!(asked["params"]["message"], "What is your name?");
    let greeted = peer.exchange(json!({"id": asked["id"], "result": ada()}));
    assert_eq!(greeted["id"], 2);
    assert_eq!(greeted["result"]["content"][0]["text"], "Hello, Ada");
    peer.assert_ends_with_its_input();
}
