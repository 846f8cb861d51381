//! Holds every kind of message that the client sends to its revision's schema.

use std::{collections::BTreeSet, sync::Arc};

use mcp_engine::{
    Now,
    codec::Frame,
    machine::{Change, ClientConfig, ClientEffect, ClientMachine, List, Operation},
    version::{Era, Revision},
    wire::{LoggingLevel, Notification, meta, method},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::schema::Schema;

fn typed<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// Each question that `revision` has: its method, its result's definition, and an answer.
fn questions(revision: Revision) -> Vec<(&'static str, &'static str, Value)> {
    let sound = json!({"type": "audio", "data": "AA==", "mimeType": "audio/wav", "_meta": {}});
    let sample = json!({"role": "assistant", "model": "m", "content": [sound]});
    let mut all = vec![
        (method::ROOTS_LIST, "ListRootsResult", json!({"roots": [{"uri": "file:///a"}]})),
        (method::SAMPLING_CREATE_MESSAGE, "CreateMessageResult", sample),
        (
            method::ELICITATION_CREATE,
            "ElicitResult",
            json!({"action": "accept", "content": {"a": 1}}),
        ),
    ];
    all.truncate(if revision < Revision::V2025_06_18 { 2 } else { 3 });
    all
}

/// A server's result, if it gives one at once.
fn serve(revision: Revision, request: &Value) -> Option<Value> {
    let offer = json!({"tools": {"listChanged": true}, "resources": {"subscribe": true}, "prompts": {}, "logging": {}, "completions": {}});
    let (name, params) = (request["method"].as_str()?, &request["params"]);
    Some(match name {
        method::SERVER_DISCOVER => {
            json!({"supportedVersions": [revision.as_str()], "capabilities": offer, "resultType": "complete", "ttlMs": 0, "cacheScope": "public"})
        }
        method::INITIALIZE => {
            json!({"protocolVersion": revision.as_str(), "capabilities": offer, "serverInfo": {"name": "s", "version": "1"}})
        }
        method::TOOLS_LIST if params["cursor"].is_null() => json!({"tools": [], "nextCursor": "2"}),
        method::TOOLS_CALL if revision.era() == Era::Modern && params["requestState"].is_null() => {
            let asked = questions(revision).into_iter().map(|it| (it.1, json!({"method": it.0})));
            json!({"resultType": "input_required", "inputRequests": Value::from_iter(asked), "requestState": "s"})
        }
        method::TOOLS_CALL | method::SUBSCRIPTIONS_LISTEN => return None,
        _ => request.get("id").map(|_| json!({}))?,
    })
}

fn converse(client: &mut ClientMachine, revision: Revision, sent: &mut Vec<Value>) {
    loop {
        while let Some(effect) = client.poll_effect() {
            if let ClientEffect::Question { question, request, .. } = effect {
                let answer = questions(revision).into_iter().find(|it| it.0 == request.method);
                client.answer(Now::default(), question, Ok(typed(answer.unwrap().2)));
            }
        }
        let mut line = Vec::new();
        let Some(_) = client.poll_transmit(&mut line) else { return };
        let message: Value = serde_json::from_slice(&line).unwrap();
        if let Some(result) = serve(revision, &message) {
            receive(client, &json!({"jsonrpc": "2.0", "id": message["id"], "result": result}));
        }
        sent.push(message);
    }
}

fn receive(client: &mut ClientMachine, message: &Value) {
    client.receive(Now::default(), Frame::from_bytes(message.to_string().into_bytes()));
}

fn transcript(revision: Revision) -> Vec<Value> {
    let info = json!({"name": "host", "version": "1", "title": "Host", "description": "A host", "websiteUrl": "https://example.com", "icons": [{"src": "https://example.com/a.png"}]});
    let capabilities = json!({"elicitation": {"form": {}, "url": {}}, "sampling": {"tools": {}}, "roots": {"listChanged": true}});
    let config = ClientConfig::new(typed(info)).capabilities(typed(capabilities));
    let config = config.revisions([revision]).log_level(LoggingLevel::INFO);
    let (now, mut sent) = (Now::default(), Vec::new());
    let mut client = ClientMachine::new(Arc::new(config), now);

    let completing =
        json!({"ref": {"type": "ref/prompt", "name": "a"}, "argument": {"name": "b", "value": ""}});
    let requests = [
        (method::TOOLS_LIST, json!(null)),
        (method::TOOLS_CALL, json!({"name": "a", "arguments": {}})),
        (method::PROMPTS_LIST, json!(null)),
        (method::PROMPTS_GET, json!({"name": "a", "arguments": {"b": "c"}})),
        (method::RESOURCES_LIST, json!(null)),
        (method::RESOURCES_TEMPLATES_LIST, json!(null)),
        (method::RESOURCES_READ, json!({"uri": "file:///a"})),
        (method::COMPLETION_COMPLETE, completing),
    ];
    let requests =
        requests.map(|(it, params)| Operation::request(it).params(params).unwrap().progress());
    let subscription =
        Operation::subscribe([Change::List(List::Tools), Change::Resource("file:///a".into())]);
    let started =
        Vec::from_iter(requests.into_iter().chain([subscription]).map(|it| client.start(now, it)));
    converse(&mut client, revision, &mut sent);

    let live = questions(revision).into_iter().map(|it| (it.0, it.1));
    for (name, id) in live.chain([(method::PING, "EmptyResult"), ("x/y", "refused")]) {
        receive(&mut client, &json!({"jsonrpc": "2.0", "id": id, "method": name}));
    }
    client.notify(Notification::new(method::NOTIFICATIONS_ROOTS_LIST_CHANGED));
    started.into_iter().for_each(|operation| client.cancel(now, operation));
    converse(&mut client, revision, &mut sent);
    sent
}

/// The name of the definition that `message` was held to.
fn check(schema: &Schema, revision: Revision, mut message: Value) -> String {
    schema.assert_valid("JSONRPCMessage", &message);
    if message["method"].is_null() {
        // Each of the server's requests has its result's definition for an id.
        let name = message["id"].as_str().unwrap();
        message.get("result").into_iter().for_each(|result| schema.assert_valid(name, result));
        return name.into();
    }
    let union = if message["id"].is_null() { "ClientNotification" } else { "ClientRequest" };
    let members = schema.definition(union)["anyOf"].as_array().into_iter().flatten();
    let name = members
        .filter_map(|it| it["$ref"].as_str()?.rsplit('/').next())
        .chain([union])
        .find(|it| schema.definition(it)["properties"]["method"]["const"] == message["method"])
        .unwrap_or_else(|| panic!("no client of {revision} sends {message}"));
    // The older schemas have the envelope and `_meta` only in `JSONRPCMessage`.
    if schema.definition(name)["properties"].get("jsonrpc").is_none() {
        message.as_object_mut().unwrap().retain(|key, _| key != "jsonrpc" && key != "id");
        let params = message.get_mut("params").and_then(Value::as_object_mut);
        if let Some(found) = params.and_then(|it| it.remove("_meta")) {
            assert_eq!(Vec::from_iter(found.as_object().unwrap().keys()), [meta::PROGRESS_TOKEN]);
        }
    }
    schema.assert_valid(name, &message);
    name.into()
}

#[test]
#[ignore = "needs MCP_SPEC_DIR"]
fn all_that_the_client_sends_is_valid_in_its_revision() {
    let kinds = Revision::all().map(|revision| {
        let schema = Schema::of(revision);
        BTreeSet::from_iter(transcript(revision).into_iter().map(|it| check(&schema, revision, it)))
            .len()
    });
    assert_eq!(Vec::from_iter(kinds), [11, 20, 20, 19, 19]);
}
