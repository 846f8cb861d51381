//! The servers, clients, operations and replies that a script chooses among.

use std::{
    sync::{Arc, LazyLock, OnceLock},
    time::Duration,
};

use mcp_engine::{
    Limits,
    machine::*,
    testing::Invariants,
    version::Revision,
    wire::{self, InputRequest, Object, RpcError, method},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Client, Server, pick};

pub const TEMPLATE: &str = "note://{folder}/{id}{?lines}";

fn read<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

static OFFER: LazyLock<ServerConfig> = LazyLock::new(|| {
    let (icons, minute) = (json!([{"src": "https://a.example/i"}]), Duration::from_secs(60));
    let info = json!({"name": "server", "version": "1", "title": "Server", "icons": icons});
    let mut config = ServerConfig::new(read(info));
    let tool = |name: &str| -> Entry<wire::Tool> {
        let fields = json!({"region": {"type": "string", "x-mcp-header": "Region"}, "any": true});
        let schema = json!({"type": "object", "properties": fields});
        let tool =
            json!({"name": name, "title": "T", "inputSchema": schema, "outputSchema": schema});
        read::<wire::Tool>(tool).into()
    };
    config.add_tool(tool("plain")).unwrap();
    config.add_tool(tool("brief").timeout(Duration::from_secs(1))).unwrap();
    config.add_tool(tool("guarded").scopes(["admin"])).unwrap();
    config.add_tool(tool("hidden").visible_to(|it| it.principal() == "ada")).unwrap();
    let prompt =
        json!({"name": "greet", "icons": icons, "arguments": [{"name": "a", "title": "A"}]});
    config.add_prompt(read::<wire::Prompt>(prompt)).unwrap();
    let note: wire::Resource = read(json!({"uri": "note://a", "name": "a", "title": "A"}));
    config.add_resource(Entry::from(note).cache(CacheHint::public(minute))).unwrap();
    let secret: wire::Resource = read(json!({"uri": "note://secret", "name": "secret"}));
    config.add_resource(Entry::from(secret).scopes(["admin"])).unwrap();
    let template = json!({"uriTemplate": TEMPLATE, "name": "notes"});
    config.add_resource_template(read::<wire::ResourceTemplate>(template)).unwrap();
    for list in [List::Tools, List::Prompts, List::Resources] {
        config.offer_changes(list);
    }
    config.set_instructions("Be brief");
    config.set_list_cache(CacheHint::private(minute));
    config.offer_completions();
    config.offer_logging();
    config.offer_tasks();
    config.offer_method("x/own").unwrap();
    config.offer_notification("x/poke").unwrap();
    config.offer_extension("x.example/own", Object::new()).unwrap();
    config.report_served();
    config
});

/// `OFFER` for each mask of revisions, with or without tight limits and sources.
static OFFERS: [OnceLock<Option<Arc<ServerConfig>>>; 128] = [const { OnceLock::new() }; 128];

/// The first two bytes are masks of the server's and the client's revisions. The third has flags
/// for tight limits, sources and a client that answers nothing, and then the channel.
pub fn configs(line: &[u8]) -> Option<(Server, Client)> {
    let [served, spoken, flags, ..] = *line else { return None };
    let chosen = |mask: u8| {
        let chosen = Revision::all().enumerate().filter(move |(bit, _)| mask >> bit & 1 == 1);
        Vec::from_iter(chosen.map(|(_, revision)| revision))
    };
    let limits = match flags & 1 {
        0 => Limits::default(),
        _ => (Limits::default().running_calls(2).queued_calls(2).call_bytes(1500))
            .message_bytes(1500)
            .batch_messages(4)
            .unsent_bytes(600)
            .subscription_bytes(700)
            .uri_bytes(32)
            .page_size(1)
            .list_pages(3)
            .input_rounds(2)
            .open_questions(2)
            .cache_bytes(700),
    };
    let build = || {
        let mut offer = OFFER.clone();
        offer.set_revisions(chosen(served)).ok()?;
        offer.set_limits(limits.clone());
        if flags & 2 != 0 {
            offer.offer_prompt_source();
            offer.offer_resource_source();
        }

        Some(Arc::new(offer))
    };
    let offer = OFFERS[usize::from(served % 32 * 4 + flags % 4)].get_or_init(build).clone()?;
    let answers = json!({
        "roots": {"listChanged": true},
        "sampling": {"tools": {}},
        "elicitation": {"form": {}, "url": {}},
    });
    let channels = [Channel::Shared, Channel::Restartable, Channel::Exchanges];
    let client = ClientConfig::new(wire::Implementation::new("client", "1"))
        .capabilities(read(if flags & 4 == 0 { answers } else { json!({"sampling": {}}) }))
        .revisions(chosen(spoken))
        .limits(limits.clone())
        .channel(pick(&channels, usize::from(flags >> 3 & 3))?)
        .log_level(wire::LoggingLevel::INFO);
    let checks = |of: Invariants, mask| of.revisions(chosen(mask)).limits(limits.clone());
    Some((
        Server::new(offer, checks(Invariants::of_server(), served)),
        Client::new(client, checks(Invariants::of_client(), spoken)),
    ))
}

/// The `text`, if it is JSON, takes the place of the parameters.
pub fn operation(choice: usize, options: usize, text: &[u8]) -> Option<Operation> {
    let complete = |of| json!({"ref": of, "argument": {"name": "a", "value": ""}});
    let (method, params) = match choice % 20 {
        0 => (method::TOOLS_CALL, json!({"name": "plain", "arguments": {"region": "eu"}})),
        1 => (method::TOOLS_CALL, json!({"name": "brief"})),
        2 => (method::TOOLS_CALL, json!({"name": "guarded"})),
        3 => (method::PROMPTS_GET, json!({"name": "greet"})),
        4 => (method::RESOURCES_READ, json!({"uri": "note://a"})),
        5 => (method::RESOURCES_READ, json!({"uri": "note://f/7?lines=2"})),
        6 => (method::TOOLS_LIST, json!({})),
        7 => (method::PROMPTS_LIST, json!({})),
        8 => (method::RESOURCES_LIST, json!({})),
        9 => (method::RESOURCES_TEMPLATES_LIST, json!({})),
        10 => {
            (method::COMPLETION_COMPLETE, complete(json!({"type": "ref/prompt", "name": "greet"})))
        }
        11 => (
            method::COMPLETION_COMPLETE,
            complete(json!({"type": "ref/resource", "uri": TEMPLATE})),
        ),
        12 => ("x/own", json!({"a": 1})),
        13 => (method::PING, json!({})),
        14 => (method::TASKS_CANCEL, json!({"taskId": "t"})),
        15 => (method::RESOURCES_READ, json!({"uri": "note://secret"})),
        16 => return Some(Operation::await_task("t")),
        _ => {
            return Some(Operation::subscribe(
                (0..6).filter(|it| options >> it & 1 == 1).map(change),
            ));
        }
    };
    let params = serde_json::from_slice(text).unwrap_or(params);
    let operation = Operation::request(method).params(params).ok()?;
    Some(match options % 7 {
        0 => operation,
        1 => operation.progress(),
        2 => operation.idempotent(),
        3 => operation.fresh(),
        4 => operation.hand_over_task(),
        5 => operation.timeout(Duration::from_secs(2)),
        _ => operation.meta("traceparent", "00-1"),
    })
}

pub fn change(choice: usize) -> Change {
    match choice % 6 {
        0 => Change::List(List::Tools),
        1 => Change::Resource("note://a".into()),
        2 => Change::Task("t".into()),
        3 => Change::List(List::Prompts),
        4 => Change::List(List::Resources),
        _ => Change::Resource("note://secret".into()),
    }
}

fn blocks() -> Value {
    let annotations = json!({"priority": 0.5, "audience": ["user"], "lastModified": "x"});
    json!([
        {"type": "text", "text": "t", "_meta": {"a": 1}, "annotations": annotations},
        {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"},
        {"type": "resource_link", "uri": "note://a", "name": "a"},
        {"type": "resource", "resource": {"uri": "note://a", "blob": "AAAA", "_meta": {}}},
    ])
}

pub fn question(choice: usize) -> InputRequest {
    let schema = |field| json!({"type": "object", "properties": {"a": field}});
    let form = |field| json!({"message": "m", "requestedSchema": schema(field)});
    let messages = json!([{"role": "user", "content": [blocks()[0], blocks()[1]]}]);
    let (method, params) = match choice % 6 {
        0 => (
            method::ELICITATION_CREATE,
            form(
                json!({"type": "string", "default": "x", "oneOf": [{"const": "x", "title": "X"}]}),
            ),
        ),
        1 => (method::ELICITATION_CREATE, form(json!({"type": "array", "items": {"enum": ["x"]}}))),
        2 => (
            method::ELICITATION_CREATE,
            json!({"mode": "url", "message": "m", "url": "https://a.example"}),
        ),
        3 => (method::SAMPLING_CREATE_MESSAGE, json!({"messages": messages, "maxTokens": 1})),
        4 => {
            (method::SAMPLING_CREATE_MESSAGE, json!({"messages": [], "maxTokens": 1, "tools": []}))
        }
        _ => (method::ROOTS_LIST, json!({})),
    };
    read(json!({"method": method, "params": params}))
}

pub fn answer(method: &str, choice: usize) -> Object {
    read(match method {
        method::ELICITATION_CREATE => json!({"action": pick(&["accept", "decline"], choice)}),
        method::ROOTS_LIST => json!({"roots": []}),
        _ => json!({"role": "assistant", "model": "m", "content": vec![&blocks()[0]; choice]}),
    })
}

pub fn task(choice: usize) -> wire::Task {
    let status = pick(&["working", "input_required", "completed", "failed", "cancelled"], choice);
    let mut task = json!({
        "taskId": "t", "status": status, "createdAt": "x", "lastUpdatedAt": "x",
        "ttlMs": 1, "pollIntervalMs": 20,
    });
    match choice % 5 {
        1 => task["inputRequests"] = json!({"q": question(choice / 5)}),
        2 => task["result"] = json!({"content": []}),
        3 => task["error"] = json!({"code": 1, "message": "m"}),
        _ => {}
    }
    read(task)
}

/// The `text`, if it is JSON, takes the place of the usual result.
pub fn reply(call: &Call, choice: usize, text: &[u8]) -> Reply {
    let request = call.request();
    let asking = |result| Reply::input_required(request, read(result));
    let reply = match choice % 10 {
        0 | 1 => Ok(result(call, choice, text).unwrap_or_else(|| Reply::tool_error("unfit"))),
        2 => Ok(Reply::text("text")),
        3 => Ok(Reply::structured(pick(&[json!({"a": 1}), json!([1])], choice / 10)).unwrap()),
        4 => asking(
            json!({"resultType": "input_required", "inputRequests": {"q": question(choice / 10)}}),
        ),
        5 => asking(json!({"resultType": "input_required", "requestState": "s"})),
        6 => Reply::task(request, task(choice / 10)),
        7 => Ok(Reply::insufficient_scope(["admin"])),
        8 => Err(RpcError::resource_not_found("note://b")),
        _ => {
            Err(pick(&[RpcError::internal("m"), RpcError::header_mismatch("m")], choice / 10)
                .unwrap())
        }
    };
    reply.unwrap_or_else(Reply::from)
}

fn result(call: &Call, choice: usize, text: &[u8]) -> Option<Reply> {
    fn checked<T: DeserializeOwned + TryInto<Reply>>(text: &[u8], usual: Value) -> Option<Reply> {
        serde_json::from_slice::<T>(text).unwrap_or_else(|_| read(usual)).try_into().ok()
    }
    let cursor = (choice % 10 == 1).then_some("next");
    match call.request().method() {
        method::TOOLS_CALL => checked::<wire::CallToolResult>(
            text,
            json!({"content": blocks(), "structuredContent": {}}),
        ),
        method::PROMPTS_GET => checked::<wire::GetPromptResult>(
            text,
            json!({"messages": [{"role": "user", "content": blocks()[1]}]}),
        ),
        method::RESOURCES_READ => checked::<wire::ReadResourceResult>(
            text,
            json!({"contents": [{"uri": "note://a", "text": "t"}]}),
        ),
        method::PROMPTS_LIST => checked::<wire::ListPromptsResult>(
            text,
            json!({"prompts": [{"name": "more"}], "nextCursor": cursor}),
        ),
        method::RESOURCES_LIST => checked::<wire::ListResourcesResult>(
            text,
            json!({"resources": [{"uri": "x:y", "name": "y"}], "nextCursor": cursor}),
        ),
        method::COMPLETION_COMPLETE => {
            checked::<wire::Completion>(text, json!({"values": vec!["v"; choice]}))
        }
        _ => Some(Object::new().into()),
    }
}
