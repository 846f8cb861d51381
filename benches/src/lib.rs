//! The work that the benchmarks time and that the allocation guard counts. It uses only the public
//! API, and panics if an answer is wrong.

use std::{
    collections::VecDeque,
    io::{self, Read},
    pin::{Pin, pin},
    sync::{Arc, Mutex},
    task::{Context, Poll, Waker},
};

use http_body::Body;
use mcp_engine::{
    Now, Server, Tool,
    codec::Frame,
    machine::{Lane, Reply, ServerConfig, ServerEffect, ServerMachine},
    runtime::Deferred,
    server::{HandleOptions, HttpService, ServeError},
    transport::{ByteSink, ByteSource, Streams},
    wire::{self, Message, Request, meta, method},
};
use mcp_engine_tests::tools;
use serde_json::{Value, json};

/// A modern request, whose `_meta` gains the keys that `mcp-load` sends unless it has them.
pub fn modern(method: &str, mut params: Value) -> Message {
    for (key, value) in [
        (meta::PROTOCOL_VERSION, json!(wire::LATEST_MODERN_VERSION)),
        (meta::CLIENT_CAPABILITIES, json!({"elicitation": {"form": {}, "url": {}}, "roots": {}})),
        (meta::CLIENT_INFO, json!({"name": "bench", "version": "0"})),
    ] {
        if params["_meta"][key].is_null() {
            params["_meta"][key] = value;
        }
    }
    legacy(method, params)
}

/// A request with exactly these parameters.
pub fn legacy(method: &str, params: Value) -> Message {
    Request::new(1, method).params(params).unwrap().into()
}

/// The parameters of a call of `add` whose answer [`assert_sum`] accepts.
pub fn add() -> Value {
    json!({"name": "add", "arguments": {"a": 20, "b": 22}})
}

/// Checks the JSON text of an answer to [`add`], without allocating.
#[track_caller]
pub fn assert_sum(answer: &[u8]) {
    let answer = str::from_utf8(answer).unwrap();
    assert!(answer.contains(r#""structuredContent":{"sum":42}"#), "{answer}");
}

/// A message as a line of a byte stream.
pub fn line(message: &Message) -> String {
    serde_json::to_string(message).unwrap() + "\n"
}

/// A server with one tool, `add`, which runs inline.
pub fn adder() -> Server {
    Server::builder("bench", "1").tool("add", Tool::new(tools::add).inline()).build().unwrap()
}

/// The result that [`Server::handle`] gives for `request`.
pub fn handle(server: &Server, request: Message) -> Value {
    let response = finish(server.handle(request, HandleOptions::new()));
    response.unwrap().unwrap().outcome.unwrap()
}

/// Polls a future that needs no other thread, so that no executor's work is measured with it.
fn finish<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    spin(|cx| future.as_mut().poll(cx))
}

fn spin<T>(mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>) -> T {
    for _ in 0..10_000 {
        if let Poll::Ready(output) = poll(&mut Context::from_waker(Waker::noop())) {
            return output;
        }
    }
    panic!("the work waits for something outside this thread")
}

/// A configuration with `count` tools. One is `add`, and the others have five parameters.
pub fn config(count: usize) -> Arc<ServerConfig> {
    let mut config = ServerConfig::new(wire::Implementation::new("bench", "1"));
    config.add_tool(wire::Tool::new("add", json!({"type": "object"}))).unwrap();
    let schema = json!({
        "type": "object",
        "properties": {
            "query": {"type": "string"},
            "limit": {"type": "integer"},
            "ratio": {"type": "number"},
            "exact": {"type": "boolean"},
            "tags": {"type": "array", "items": {"type": "string"}},
        },
        "required": ["query", "limit", "ratio", "exact", "tags"],
    });
    for n in 1..count {
        // The names fall on both sides of `add`, so a search from either end has to pass half.
        let name = format!("{}_{n:04}", ["accept", "noop"][n % 2]);
        config.add_tool(wire::Tool::new(name, schema.clone())).unwrap();
    }
    Arc::new(config)
}

/// A machine driven by hand, with no validation and no driver.
#[derive(Debug)]
pub struct BareMachine {
    machine: ServerMachine,
    out: Vec<u8>,
}

impl BareMachine {
    /// A machine that has seen no input.
    pub fn new(config: Arc<ServerConfig>) -> Self {
        Self { machine: ServerMachine::new(config), out: Vec::new() }
    }

    /// The answer to one request. Any call is taken for one of `add`.
    pub fn answer(&mut self, request: &str) -> &[u8] {
        let now = Now::default();
        self.machine.receive(now, Lane::MAIN, Frame::from_bytes(request.as_bytes()));
        while let Some(effect) = self.machine.poll_effect() {
            let ServerEffect::Call(call) = effect else { panic!("unexpected {effect:?}") };
            let sum = tools::add(serde_json::from_str(call.arguments()).unwrap()).unwrap();
            self.machine.respond(now, call.id(), Reply::structured(sum.0).unwrap());
        }
        self.out.clear();
        self.machine.poll_transmit(Lane::MAIN, &mut self.out).expect("an answer");
        &self.out
    }
}

/// One direction of a byte stream in memory. It wakes nobody, since its reader is polled by hand.
#[derive(Clone, Debug, Default)]
struct Pipe(Arc<Mutex<VecDeque<u8>>>);

impl ByteSource for Pipe {
    fn poll_read(&mut self, _: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let mut bytes = self.0.lock().unwrap();
        if bytes.is_empty() { Poll::Pending } else { Poll::Ready(bytes.read(buffer)) }
    }
}

impl ByteSink for Pipe {
    fn poll_write(&mut self, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.0.lock().unwrap().extend(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

/// A server that listens on byte streams in memory: stdio without the system calls.
#[derive(Debug)]
pub struct Connection {
    serving: Deferred<Result<(), ServeError>>,
    input: Pipe,
    output: Pipe,
    answer: Vec<u8>,
}

impl Connection {
    /// A connection for modern requests.
    pub fn modern(server: &Server) -> Self {
        let (input, output) = (Pipe::default(), Pipe::default());
        let streams = Streams::new(Box::new(input.clone()), Box::new(output.clone()));
        Self { serving: server.listen(streams), input, output, answer: Vec::new() }
    }

    /// A connection whose legacy handshake is done.
    pub fn legacy(server: &Server) -> Self {
        let mut connection = Self::modern(server);
        let client = json!({"name": "bench", "version": "0"});
        let params =
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
        connection.answer(&line(&legacy(method::INITIALIZE, params)));
        connection.send(&line(&wire::Notification::new("notifications/initialized").into()));
        connection
    }

    fn send(&self, line: &str) {
        self.input.0.lock().unwrap().extend(line.as_bytes());
    }

    /// The answer to one request, which must end its line.
    pub fn answer(&mut self, request: &str) -> &[u8] {
        self.send(request);
        self.answer.clear();
        spin(|cx| {
            assert!(Pin::new(&mut self.serving).poll(cx).is_pending(), "the connection has ended");
            self.output.0.lock().unwrap().read_to_end(&mut self.answer).unwrap();
            if self.answer.ends_with(b"\n") { Poll::Ready(()) } else { Poll::Pending }
        });
        &self.answer
    }
}

/// The HTTP request for a modern `tools/call` with these parameters.
pub fn post(params: Value) -> http::Request<String> {
    http::Request::post("/mcp")
        .header("host", "127.0.0.1")
        .header("content-type", "application/json")
        .header("accept", "application/json, text/event-stream")
        .header("mcp-protocol-version", wire::LATEST_MODERN_VERSION)
        .header("mcp-method", method::TOOLS_CALL)
        .header("mcp-name", params["name"].as_str().unwrap())
        .body(line(&modern(method::TOOLS_CALL, params)))
        .unwrap()
}

/// Serves `request`, and puts the response's whole body in `out`.
pub fn respond(service: &HttpService, request: http::Request<String>, out: &mut Vec<u8>) {
    let response = finish(service.respond(request));
    assert_eq!(response.status(), 200);
    let mut body = pin!(response.into_body());
    out.clear();
    while let Some(frame) = spin(|cx| body.as_mut().poll_frame(cx)) {
        out.extend_from_slice(frame.unwrap().data_ref().unwrap());
    }
}
