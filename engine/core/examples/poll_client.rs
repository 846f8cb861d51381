//! A client in a poll loop, with no future: it calls one tool of a server on a loopback port.
//!
//! `poll_client PORT TOOL [ARGUMENTS]`, where the server speaks lines of JSON-RPC over TCP.

use std::{
    io::{ErrorKind, Read, Write},
    net::TcpStream,
    sync::Arc,
    time::{Duration, Instant},
};

use mcp_engine_core::{
    BoxError, Limits, Tick,
    codec::LineDecoder,
    machine::{ClientConfig, ClientEffect, ClientMachine, Operation},
    wire::{CallToolResult, Implementation},
};

/// The longest that one turn waits for input. A game would draw a frame instead.
const TURN: Duration = Duration::from_millis(16);

fn call(port: u16, operation: Operation) -> Result<CallToolResult, BoxError> {
    let mut socket = TcpStream::connect(("127.0.0.1", port))?;
    socket.set_read_timeout(Some(TURN))?;
    socket.set_write_timeout(Some(Duration::from_secs(10)))?;
    let origin = Instant::now();
    let now = || Tick::new(origin.elapsed());

    let config = ClientConfig::new(Implementation::new("poller", "1.0.0"));
    let mut machine = ClientMachine::new(Arc::new(config), now());
    let mut lines = LineDecoder::new(&Limits::default());
    let mut input = [0; 8192];
    // It waits inside the machine until a revision is agreed.
    machine.start(now(), operation);
    loop {
        while let Some(effect) = machine.poll_effect() {
            match effect {
                ClientEffect::Finished { outcome, .. } => return Ok(outcome?.decode()?),
                ClientEffect::Diagnostic(diagnostic) => eprintln!("{diagnostic}"),
                _ => {}
            }
        }

        let mut output = Vec::new();
        while machine.poll_transmit(&mut output).is_some() {}
        socket.write_all(&output)?;

        match socket.read(&mut input) {
            Ok(0) => return Err("the server hung up".into()),
            Ok(length) => lines.feed(&input[..length]),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {}
            Err(error) => return Err(error.into()),
        }
        while let Some(frame) = lines.next_frame() {
            machine.receive(now(), frame);
        }
        machine.handle_timeout(now());
    }
}

fn main() -> Result<(), BoxError> {
    let usage = "usage: poll_client PORT TOOL [ARGUMENTS]";
    let mut words = std::env::args().skip(1);
    let port = words.next().ok_or(usage)?.parse()?;
    let tool = words.next().ok_or(usage)?;
    let arguments: serde_json::Value = words.next().as_deref().unwrap_or("{}").parse()?;
    println!("{}", call(port, Operation::call_tool(&tool, arguments)?)?.text());
    Ok(())
}

#[test]
fn it_agrees_on_a_revision_and_calls_the_tool() {
    use std::io::{BufRead, BufReader};

    use serde_json::{Value, json};

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        let (socket, _) = listener.accept().unwrap();
        for line in BufReader::new(&socket).lines() {
            let request: Value = line.unwrap().parse().unwrap();
            let result = if request["method"] == "server/discover" {
                json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}})
            } else {
                json!({"content": [{"type": "text", "text": request["params"]["arguments"]["say"]}]})
            };
            let response = json!({"jsonrpc": "2.0", "id": request["id"], "result": result});
            writeln!(&socket, "{response}").unwrap();
        }
    });
    let echo = Operation::call_tool("echo", json!({"say": "hello"})).unwrap();
    assert_eq!(call(port, echo).unwrap().text(), "hello");
}
