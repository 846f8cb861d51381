//! What the official clients do not exercise.

mod support;

use std::{
    io::{Read, Write},
    net::TcpStream,
    sync::Arc,
    time::Duration,
};

use mcp_engine_core::{Now, machine::*, wire::Implementation};
use serde_json::json;

use crate::support::{MODERN, http_server};

/// All that the server sends before it hangs up.
fn exchange(requests: &str) -> String {
    let server = http_server();
    let mut stream = TcpStream::connect(server.address()).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
    stream.write_all(requests.as_bytes()).unwrap();
    let mut responses = String::new();
    stream.read_to_string(&mut responses).unwrap();
    responses
}

fn head(tool: &str, more: &str) -> String {
    format!(
        "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n\
         mcp-protocol-version: {MODERN}\r\nmcp-method: tools/call\r\nmcp-name: {tool}\r\n{more}\r\n\r\n"
    )
}

fn echo(text: &str) -> String {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": MODERN,
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({"name": "echo", "arguments": {"text": text}, "_meta": meta});
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).to_string()
}

#[test]
fn a_chunked_request_and_the_one_behind_it_are_answered_in_order() {
    let mut requests = head("echo", "transfer-encoding: chunked");
    let first = echo("first");
    for chunk in [&first[..20], &first[20..], ""] {
        requests += &format!("{:x}\r\n{chunk}\r\n", chunk.len());
    }
    let long = "x".repeat(3_000_000);
    let second = echo(&long);
    requests += &head("echo", &format!("connection: close\r\ncontent-length: {}", second.len()));
    let responses = exchange(&(requests + &second));
    let [_, first, second] = Vec::from_iter(responses.split("HTTP/1.1 200 OK"))[..] else {
        panic!("{responses:.1000}");
    };
    assert!(first.contains("first") && second.contains(&long));
}

#[test]
fn what_is_too_long_or_badly_framed_is_refused_and_ends_the_connection() {
    for (more, body, status) in [
        ("content-length: 999999999999", "", 413),
        (&format!("padding: {}", "x".repeat(100_000)), "", 431),
        ("content-length: 5\r\ntransfer-encoding: chunked", "0\r\n\r\n", 400),
        ("transfer-encoding: chunked", "1\r\nlong\r\n", 400),
    ] {
        let response = exchange(&(head("echo", more) + body));
        assert!(response.starts_with(&format!("HTTP/1.1 {status}")), "{more:.50}: {response}");
    }
}

/// Or the loop would spin while a client is behind with its reading.
#[test]
fn a_lane_whose_output_is_not_taken_is_named_once() {
    let config = Arc::new(ServerConfig::new(Implementation::new("empty", "1.0.0")));
    let endpoint = HttpEndpoint::new(&config, EndpointOptions::new().sessionless(), None).unwrap();
    let head =
        http::Request::post("http://localhost/mcp").header("content-type", "application/json");
    let Accepted::Request(mut request) = endpoint.accept(head.body(()).unwrap().into_parts().0)
    else {
        panic!("it is refused");
    };
    request.push(br#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#).unwrap();
    let mut connection = request.open(Now::default(), config).unwrap();
    assert_eq!(connection.poll_ready(Now::default()), Some(HttpConnection::FIRST));
    assert_eq!(connection.poll_ready(Now::default()), None);
}
