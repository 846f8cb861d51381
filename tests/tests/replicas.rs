//! A modern question outlives the process that asked it, but only for its key and its caller.

use std::{
    io::{Read, Write},
    net::TcpStream,
    time::Duration,
};

use mcp_engine::wire::RpcError;
use mcp_engine_tests::{adapter::Adapter, process::HttpServer};
use serde_json::{Value, json};

const KEY: &str = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";
const OTHER_KEY: &str = "ff0102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";

/// Only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(60);

fn replica(adapter: Adapter, key: &str) -> HttpServer {
    let tokens = ["ada-1=ada", "ada-2=ada", "bob-1=bob"].map(|grant| ["--token", grant]);
    let flags = [&["--state-key", key], tokens.as_flattened()].concat();
    HttpServer::start(env!("CARGO_BIN_EXE_fixture-server"), adapter, &flags)
}

/// One round of `greet_user`. With HTTP/1.0, the body is simply the rest of the stream.
fn greet(server: &HttpServer, token: &str, mut params: Value) -> Value {
    params["name"] = "greet_user".into();
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
    });
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let (address, body) = (server.address(), body.to_string());
    let request = format!(
        "POST /mcp HTTP/1.0\r\n\
         Host: {address}\r\n\
         Authorization: Bearer {token}\r\n\
         Accept: application/json, text/event-stream\r\n\
         MCP-Protocol-Version: 2026-07-28\r\n\
         Mcp-Method: tools/call\r\n\
         Mcp-Name: greet_user\r\n\
         Content-Type: application/json\r\n\
         Content-Length: {}\r\n\r\n{body}",
        body.len()
    );

    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    let mut lines = response.lines().map(|line| line.trim_start_matches("data:"));
    let message = lines.find_map(|line| serde_json::from_str(line).ok());
    message.unwrap_or_else(|| panic!("there is no message in: {response}"))
}

/// Has a process ask Ada and then end. Gives the parameters that answer it.
fn answer_to_a_process_that_is_gone(adapter: Adapter) -> Value {
    let asked = greet(&replica(adapter, KEY), "ada-1", json!({}));
    assert_eq!(asked["result"]["inputRequests"]["who"]["method"], "elicitation/create", "{asked}");
    let who = json!({"action": "accept", "content": {"name": "Ada"}});
    json!({"inputResponses": {"who": who}, "requestState": asked["result"]["requestState"]})
}

#[track_caller]
fn assert_greets(response: &Value) {
    assert_eq!(response["result"]["content"][0]["text"], "Hello, Ada", "{response}");
}

#[track_caller]
fn assert_refuses_the_state(response: &Value) {
    assert_eq!(response["error"]["code"], RpcError::INVALID_PARAMS, "{response}");
    assert!(response["error"]["message"].as_str().unwrap().contains("requestState"), "{response}");
}

#[test]
fn another_process_with_the_same_key_finishes_the_call() {
    for asker in Adapter::ALL {
        let answer = answer_to_a_process_that_is_gone(asker);
        for finisher in Adapter::ALL {
            assert_greets(&greet(&replica(finisher, KEY), "ada-1", answer.clone()));
        }
    }
}

#[test]
fn the_state_serves_its_principal_with_any_token_and_nobody_else() {
    for adapter in Adapter::ALL {
        let answer = answer_to_a_process_that_is_gone(adapter);
        let finisher = replica(adapter, KEY);
        assert_refuses_the_state(&greet(&finisher, "bob-1", answer.clone()));
        assert_greets(&greet(&finisher, "ada-2", answer));
    }
}

#[test]
fn a_process_with_another_key_refuses_the_state() {
    let answer = answer_to_a_process_that_is_gone(Adapter::Tokio);
    assert_refuses_the_state(&greet(&replica(Adapter::Tokio, OTHER_KEY), "ada-1", answer));
}
