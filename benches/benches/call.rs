//! The cost of one `add` call, through the bare machine and through `Server::handle`.

use std::{hint::black_box, sync::Arc};

use criterion::Criterion;
use mcp_engine::{
    Now, Server, Tool,
    codec::Frame,
    machine::{Effect, Lane, Reply, ServerConfig, ServerMachine},
    server::HandleOptions,
    wire::{self, Message, Request, meta, method},
};
use mcp_engine_tests::tools;
use serde_json::json;

fn request() -> Message {
    let meta =
        json!({meta::PROTOCOL_VERSION: wire::LATEST_MODERN_VERSION, meta::CLIENT_CAPABILITIES: {}});
    let params = json!({"name": "add", "arguments": {"a": 20, "b": 22}, "_meta": meta});
    Request::new(1, method::TOOLS_CALL).params(params).unwrap().into()
}

fn bare_machine(criterion: &mut Criterion) {
    let mut config = ServerConfig::new(wire::Implementation::new("bench", "1"));
    config.add_tool(wire::Tool::new("add", json!({"type": "object"}))).unwrap();
    let mut machine = ServerMachine::new(Arc::new(config));
    let (line, mut out, now) =
        (serde_json::to_vec(&request()).unwrap(), Vec::new(), Now::default());
    criterion.bench_function("call/machine", |bencher| {
        bencher.iter(|| {
            machine.receive(now, Lane::MAIN, Frame::from_bytes(black_box(&line[..])));
            let Some(Effect::Call(call)) = machine.poll_effect() else { panic!("no call") };
            let sum = tools::add(serde_json::from_str(call.arguments()).unwrap()).unwrap();
            machine.respond(now, call.id(), Reply::structured(&sum.0).unwrap());
            out.clear();
            machine.poll_transmit(Lane::MAIN, &mut out).unwrap()
        });
    });
}

fn handle(criterion: &mut Criterion) {
    let server = Server::builder("bench", "1").tool("add", Tool::new(tools::add).inline());
    let (server, request) = (server.build().unwrap(), request());
    criterion.bench_function("call/handle", |bencher| {
        bencher.iter(|| {
            let response = server.handle(request.clone(), HandleOptions::new()).wait();
            response.unwrap().unwrap().outcome.unwrap()
        });
    });
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    bare_machine(&mut criterion);
    handle(&mut criterion);
    criterion.final_summary();
}
