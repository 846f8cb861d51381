//! A loop keeps a task in a store of its own.

use std::{sync::Arc, time::Duration};

use mcp_engine_core::{
    Now,
    codec::Frame,
    machine::{
        tasks::{Ending, StoredTask},
        *,
    },
    wire::Implementation,
};
use serde_json::json;

const MINUTE: Duration = Duration::from_secs(60);

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Number {
    value: u32,
}

#[test]
fn a_call_becomes_a_record_whose_run_gives_its_result() {
    let mut config = ServerConfig::new(Implementation::new("sums", "1"));
    config.offer_tasks();
    let double = config.tool::<Number, String>("double", "Doubles a number").unwrap();
    let (config, now) = (Arc::new(config), Now::default());
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {
        "name": "double",
        "arguments": {"value": 21},
        "_meta": {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {"extensions": {"io.modelcontextprotocol/tasks": {}}},
        },
    }});
    let (call, _open) = ServerMachine::new(config.clone())
        .admit(now, Lane::MAIN, Frame::from_bytes(request.to_string().as_bytes()))
        .unwrap();
    let record =
        StoredTask::new(now, &call, Conversation::default(), MINUTE, MINUTE).unwrap().record(1);

    let mut task = StoredTask::read(&record).unwrap();
    let run = task.current_run().unwrap();
    let (mut call, open) = task.call(now, &config).unwrap();
    let reply = double.reply((call.of(double).unwrap().value * 2).to_string());
    let ending = Ending::new(&config, &open, std::mem::take(call.conversation()), reply);
    assert!(task.end_run(now, run, ending));

    let view = json!(StoredTask::read(&task.record(2)).unwrap().view("id", MINUTE));
    assert_eq!(view["status"], "completed");
    assert_eq!(view["result"]["content"][0]["text"], "42");
}
