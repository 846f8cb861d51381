//! An upstream that bends the rules is the judge of its own definitions and results.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
};

use futures_util::Stream;
use mcp_engine::{
    Server,
    transport::{MessageTransport, TransportEvent},
    version::Revision,
    wire::{Message, Object},
};
use serde_json::{Value, json};

use crate::world::*;

/// A legacy server whose `tools/call` answers with its arguments, and whose tools change unannounced.
struct Script {
    replies: (
        futures_channel::mpsc::UnboundedSender<Message>,
        futures_channel::mpsc::UnboundedReceiver<Message>,
    ),
    calls: usize,
}

fn loose_tool() -> Value {
    json!({
        "name": "find things/now",
        "inputSchema": {"properties": {"q": {"type": "text", "pattern": "("}}},
        "outputSchema": {"type": "object", "required": ["never"]},
        "icons": [{"src": "file:///icon"}],
        "_meta": {"bad key!": 1, "ui": {"resourceUri": "ui://nowhere"}},
        "execution": {"taskSupport": "forbidden"},
    })
}

impl MessageTransport for Script {
    fn poll_event(&mut self, cx: &mut Context<'_>) -> Poll<TransportEvent> {
        Pin::new(&mut self.replies.1).poll_next(cx).map(|it| TransportEvent::Message(it.unwrap()))
    }

    fn send(&mut self, message: Message) -> io::Result<()> {
        let message = json!(message);
        let mut reply = match message["method"].as_str().unwrap() {
            _ if message["id"].is_null() => return Ok(()),
            "initialize" => {
                let capabilities = json!({"tools": {}, "resources": {}});
                json!({"result": {"protocolVersion": "2025-11-25", "capabilities": capabilities}})
            }
            "tools/list" => {
                let mut tools = vec![loose_tool()];
                let later = json!({"name": "later", "title": "Later", "annotations": {"readOnlyHint": "true"}});
                tools.extend((self.calls > 0).then_some(later));
                json!({"result": {"tools": tools}})
            }
            "resources/list" => {
                json!({"result": {"resources": [{"uri": "no scheme", "name": "x"}]}})
            }
            "resources/read" => json!({"result": {"contents": [{"text": 7}], "x": 1}}),
            "tools/call" => {
                self.calls += 1;
                message["params"]["arguments"].clone()
            }
            _ => json!({"error": {"code": -32601, "message": "No"}}),
        };
        (reply["jsonrpc"], reply["id"]) = ("2.0".into(), message["id"].clone());
        self.replies
            .0
            .unbounded_send(serde_json::from_value(reply).unwrap())
            .map_err(io::Error::other)
    }
}

fn gateway(world: &World) -> Server {
    let script = Script { replies: futures_channel::mpsc::unbounded(), calls: 0 };
    world.gateway(world.run(world.upstream_client().connect(script)).unwrap())
}

/// What a caller of this revision gets where the upstream sends `result`, less a modern result's envelope.
fn passed(revision: Revision, result: &Value) -> Value {
    let world = World::default();
    let host = world.connect(host(revision), &gateway(&world));
    let params = json!({"name": "find things/now", "arguments": {"result": result}});
    let mut got: Object = world.run(host.request("tools/call", params)).unwrap();
    if revision == MODERN {
        assert_eq!(got.remove("resultType").unwrap(), "complete");
        let signature =
            got["_meta"].as_object_mut().unwrap().remove("io.modelcontextprotocol/serverInfo");
        assert_eq!(signature.unwrap()["name"], "gateway");
    }
    got.into()
}

#[test]
fn loose_definitions_are_listed_as_they_are_and_follow_unannounced_changes() {
    for ours in [LEGACY, MODERN] {
        let world = World::default();
        let host = world.connect(host(ours), &gateway(&world));
        assert_eq!(json!(world.run(host.list_tools()).unwrap()), json!([loose_tool()]));
        let read: Value =
            world.run(host.request("resources/read", json!({"uri": "no scheme"}))).unwrap();
        assert_eq!((&read["contents"], &read["x"]), (&json!([{"text": 7}]), &json!(1)));

        world.run(host.call_tool("find things/now", json!({"result": {}})).unchecked()).unwrap();
        let usable = json!({"name": "later", "title": "Later", "inputSchema": {"type": "object"}});
        assert_eq!(json!(world.run(host.list_tools()).unwrap()), json!([loose_tool(), usable]));
        world.run(host.call_tool("never listed", json!({"result": {}}))).unwrap();
        assert_eq!(world.reports.take(), [""; 0]);
    }
}

#[test]
fn a_result_passes_whatever_is_wrong_with_it() {
    let result = json!({
        "content": [{"type": "hologram", "x": 1}, {"type": "image", "data": "no base64!"}],
        "structuredContent": {"unlisted": 18_446_744_073_709_551_615_u64},
        "_meta": {"bad key!": true},
        "vendor": [null],
    });
    for ours in [LEGACY, MODERN] {
        assert_eq!(passed(ours, &result), result);
    }
}

#[test]
fn only_what_an_older_revision_cannot_read_is_converted() {
    let result = json!({"content": [{"type": "resource_link", "uri": "a://b", "name": "n"}], "structuredContent": {"n": 1}, "x": 2});
    let texts = json!([{"type": "text", "text": "Resource `n`: a://b"}, {"type": "text", "text": r#"{"n":1}"#}]);
    assert_eq!(passed(Revision::V2024_11_05, &result), json!({"content": texts, "x": 2}));
}

#[test]
fn a_legacy_result_cannot_pass_for_a_question_and_an_error_keeps_its_data() {
    let result = json!({"resultType": "input_required", "content": []});
    assert_eq!(passed(MODERN, &result), json!({"content": [], "_meta": {}}));

    let world = World::default();
    let host = world.connect(host(MODERN), &gateway(&world));
    let error = json!({"code": 42, "message": "Out of tea", "data": {"since": "Monday"}});
    let failure =
        world.run(host.call_tool("find things/now", json!({"error": error}))).unwrap_err();
    assert_eq!(json!(failure.rpc_error()), error);
}
