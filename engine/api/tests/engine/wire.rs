//! The owned message types.

use mcp_engine::{Limits, codec::Frame, wire::*};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

fn decode<T: DeserializeOwned>(json: &Value) -> T {
    serde_json::from_str(&json.to_string()).unwrap_or_else(|error| panic!("{json}: {error}"))
}

/// Checks that each member has a field of its own, and that an unknown one is kept.
macro_rules! round_trips {
    ($($type:ty: $json:tt)*) => {$(
        let mut json = json!($json);
        assert!(decode::<$type>(&json).extra.is_empty(), "{json}");
        assert_round_trips::<$type>(&json);
        json["fromTheFuture"] = json!({"a": [1, 2.5, null]});
        assert_round_trips::<$type>(&json);
    )*};
}

fn assert_round_trips<T: Serialize + DeserializeOwned>(json: &Value) {
    assert_eq!(json!(decode::<T>(json)), *json);
    assert_eq!(json!(T::deserialize(json).unwrap()), *json);
}

fn task() -> Value {
    json!({"taskId": "t", "status": "working", "createdAt": "a", "lastUpdatedAt": "b", "ttlMs": 5})
}

#[test]
fn structs_are_camel_case_and_keep_unknown_fields() {
    let info = json!({"name": "n", "version": "1", "websiteUrl": "https://example.com"});
    round_trips! {
        CallToolParams: {"name": "t", "arguments": {"a": null}, "requestState": "s", "_meta": {}}
        CallToolResult: {"content": [{"type": "hologram"}], "structuredContent": null, "isError": true}
        ClientCapabilities: {"roots": {"listChanged": true}, "elicitation": {"url": {}}}
        CompleteParams: {"ref": {"type": "ref/new"}, "argument": {"name": "a", "value": ""}}
        CompleteResult: {"completion": {"values": []}, "resultType": "complete"}
        Completion: {"values": ["a"], "total": 2, "hasMore": true}
        DiscoverResult: {"supportedVersions": ["x"], "capabilities": {}, "ttlMs": 0, "cacheScope": "new"}
        GetPromptParams: {"name": "p", "arguments": {"a": "b"}, "inputResponses": {}}
        GetPromptResult: {"messages": [{"role": "narrator", "content": {"type": "smell"}}]}
        Implementation: (info)
        InitializeParams: {"protocolVersion": "x", "capabilities": {}, "clientInfo": info}
        InitializeResult: {"protocolVersion": "x", "capabilities": {}, "serverInfo": info}
        ListPromptsResult: {"prompts": [{"name": "p"}], "nextCursor": "c"}
        ListResourceTemplatesResult: {"resourceTemplates": [], "nextCursor": "c"}
        ListResourcesResult: {"resources": [], "ttlMs": 1, "cacheScope": "public"}
        ListToolsResult: {"tools": [{"name": "t", "inputSchema": {}, "new": 1}], "nextCursor": ""}
        Prompt: {"name": "p", "arguments": [{"name": "a"}], "icons": [{"src": "s"}]}
        PromptArgument: {"name": "a", "required": false}
        ReadResourceParams: {"uri": "a:b", "requestState": "s"}
        ReadResourceResult: {"contents": [{"uri": "a:b", "stream": 7}]}
        Resource: {"uri": "a:b", "name": "n", "mimeType": "a/b", "annotations": {"priority": 0.25}}
        ResourceTemplate: {"uriTemplate": "a:{b}", "name": "n", "annotations": {"priority": 1}}
        ResourceUpdatedParams: {"uri": "a:b"}
        ResourcesCapability: {"subscribe": true, "listChanged": false}
        ServerCapabilities: {"tools": {}, "logging": {}, "extensions": {"a/b": {}}}
        SubscribeParams: {"uri": "a:b"}
        Task: (task())
        Tool: {"name": "t", "inputSchema": {}, "outputSchema": {}, "annotations": {"readOnlyHint": true}}
        ToolsCapability: {"listChanged": true}
        UnsupportedProtocolVersion: {"supported": ["a"], "requested": "b"}
    }
}

#[test]
fn null_reads_as_absent_and_absent_is_never_written() {
    let params: CallToolParams = decode(&json!({"name": "t", "arguments": null, "_meta": null}));
    assert_eq!(json!(params), json!({"name": "t"}));
    assert_eq!(json!(ListToolsResult::new([])), json!({"tools": []}));
}

#[test]
fn an_array_does_not_pass_for_a_struct() {
    assert!(serde_json::from_str::<Implementation>(r#"["name","1"]"#).is_err());
}

#[test]
fn methods_have_constants() {
    assert_eq!(
        [method::TASKS_GET, method::SERVER_DISCOVER, method::RESOURCES_TEMPLATES_LIST],
        ["tasks/get", "server/discover", "resources/templates/list"],
    );
    assert_eq!(method::NOTIFICATIONS_TOOLS_LIST_CHANGED, "notifications/tools/list_changed");
}

#[test]
fn as_task_result_needs_the_result_type_and_a_whole_handle() {
    let mut result = task();
    assert_eq!(as_task_result(&result), None);
    result["resultType"] = "complete".into();
    assert_eq!(as_task_result(&result), None);
    result["resultType"] = "task".into();
    assert_eq!(as_task_result(&result).unwrap().status, TaskStatus::WORKING);
    result["taskId"] = 7.into();
    assert_eq!(as_task_result(&result), None);
    assert_eq!(as_task_result(&json!("task")), None);
}

#[test]
fn helpers_extract_text_and_pass_over_other_kinds() {
    let note = content::text_contents("a:b", "note", "text/plain");
    let blob = content::blob_contents("a:c", "AA==", "a/b");
    let blocks = [
        content::text("one"),
        content::image("AA==", "image/png"),
        json!({"type": "hologram", "text": "not text"}),
        json!(7),
        content::embedded_resource(note.clone()),
    ];
    assert_eq!(CallToolResult::new(blocks).text(), "one\nnote");
    assert_eq!(ReadResourceResult::new([blob, note]).text(), "note");
    let message = content::message(Role::USER, content::text("hi"));
    assert_eq!(GetPromptResult::new([message]).text(), "hi");
}

#[test]
fn constructors_make_the_known_kinds() {
    let audio = json!({"type": "audio", "data": "AA==", "mimeType": "audio/wav"});
    assert_eq!(content::audio("AA==", "audio/wav"), audio);
    let link = json!({"type": "resource_link", "uri": "a:b", "name": "n"});
    assert_eq!(content::resource_link(&Resource::new("a:b", "n")), link);
    let complete = |it| CompleteParams::new(it, CompleteArgument::new("a", ""));
    let (prompt, template) = (complete(prompt_ref("p")), complete(resource_ref("a:{b}")));
    assert_eq!((prompt.prompt(), prompt.resource_template()), (Some("p"), None));
    assert_eq!((template.prompt(), template.resource_template()), (None, Some("a:{b}")));
}

#[test]
fn a_tools_failure_is_a_result_and_a_protocol_error_is_not() {
    let outcome = |json| match decode(&json) {
        Message::Response(response) => response.outcome,
        other => panic!("{other:?}"),
    };
    let failed = json!({"jsonrpc": "2.0", "id": 1, "result": {"content": [], "isError": true}});
    assert!(decode::<CallToolResult>(&outcome(failed).unwrap()).failed());
    let refused = json!({"jsonrpc": "2.0", "id": 1, "error": {"code": -1, "message": "no"}});
    assert_eq!(outcome(refused), Err(RpcError::new(-1, "no")));
}

#[test]
fn capabilities_fail_closed() {
    for (declared, method, permitted) in [
        (json!({}), method::TOOLS_CALL, false),
        (json!({"tools": null}), method::TOOLS_CALL, false),
        (json!({"tools": {}}), method::TOOLS_CALL, true),
        (json!({"tools": {}}), method::PROMPTS_GET, false),
        (json!({"resources": {}}), method::RESOURCES_READ, true),
        (json!({"resources": {}}), method::RESOURCES_SUBSCRIBE, false),
        (json!({"resources": {"subscribe": false}}), method::RESOURCES_SUBSCRIBE, false),
        (json!({"resources": {"subscribe": true}}), method::RESOURCES_SUBSCRIBE, true),
        (json!({"extensions": {TASKS_EXTENSION: false}}), method::TASKS_GET, false),
        (json!({"extensions": {TASKS_EXTENSION: {}}}), method::TASKS_GET, true),
    ] {
        let capabilities: ServerCapabilities = decode(&declared);
        assert_eq!(capabilities.permits(method), permitted, "{method} under {declared}");
    }
    assert_eq!(json!(ClientCapabilities::default()), json!({}));
}

#[test]
fn updates_and_subscriptions_carry_one_uri_and_no_data() {
    assert_eq!(json!(ResourceUpdatedParams::new("a:b")), json!({"uri": "a:b"}));
    assert_eq!(json!(SubscribeParams::new("a:b")), json!({"uri": "a:b"}));
    assert!(serde_json::from_str::<SubscribeParams>(r#"{"uriTemplate":"a:{b}"}"#).is_err());
}

#[test]
fn the_owned_and_the_borrowing_decoder_agree() {
    for (members, sound) in [
        (r#""id":1,"method":"tools\/call","params":{"a":1.5,"_meta":{"b":null}}"#, true),
        (r#""id":3.0,"method":"m","params":null"#, true),
        (r#""method":"m","params":{}"#, true),
        (r#""id":"","result":null"#, true),
        (r#""id":1,"result":{},"error":null"#, true),
        (r#""id":null,"error":{"code":1,"message":"m","data":null}"#, true),
        (r#""id":null,"method":"m""#, false),
        (r#""id":1.5,"method":"m""#, false),
        (r#""id":1,"method":"m","params":[]"#, true),
        (r#""id":1,"method":"m","params":[1]"#, false),
        (r#""id":1,"result":{},"error":{"code":1,"message":"m"}"#, false),
        (r#""result":{}"#, false),
        (r#""id":1"#, false),
    ] {
        let line = format!(r#"{{"jsonrpc":"2.0",{members}}}"#);
        let owned = serde_json::from_str::<Message>(&line).ok().map(|message| vec![message]);
        assert_eq!(owned.is_some(), sound, "{line}");
        assert_eq!(Frame::from_bytes(line.as_bytes()).decode(&Limits::default()).ok(), owned);
    }
}

#[test]
fn a_setter_takes_any_number_as_a_plain_literal() {
    let preferences =
        mcp_engine::wire::ModelPreferences::new().cost_priority(0.25).speed_priority(1);
    let params = mcp_engine::wire::CreateMessageParams::new([], 100).temperature(f64::NAN);
    assert_eq!(
        json!(params.model_preferences(preferences)),
        json!({"messages": [], "maxTokens": 100, "temperature": 0,
               "modelPreferences": {"costPriority": 0.25, "speedPriority": 1}}),
    );
}
