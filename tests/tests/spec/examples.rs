//! The specification's examples, each read as the `wire` type that stands for its definition.

use std::{collections::BTreeMap, fmt::Debug, fs, path::PathBuf};

use mcp_engine::{BoxError, Limits, codec::Frame, version::Revision, wire::*};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{read_json, spec_dir};

type Checked = Result<(), BoxError>;

#[test]
#[ignore = "needs MCP_SPEC_DIR"]
fn every_example_decodes_and_encodes_again_to_the_same_json() {
    let mut faults = Vec::new();
    for folder in entries(spec_dir(Revision::V2026_07_28).join("examples")) {
        let definition = folder.file_name().unwrap().to_string_lossy().into_owned();
        for file in entries(folder) {
            if let Err(fault) = check(&definition, &read_json(&file)) {
                faults.push(format!("{}: {fault}", file.display()));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn an_example_of_an_unknown_definition_is_a_fault() {
    assert!(check("TeleportRequest", &json!({})).is_err());
}

#[test]
fn an_example_that_survives_only_as_unknown_fields_is_a_fault() {
    assert!(check("ServerCapabilities", &json!({"tools": {"listChanged": true}})).is_ok());
    assert!(check("ServerCapabilities", &json!({"tools": {"sorted": true}})).is_err());
}

fn entries(folder: PathBuf) -> Vec<PathBuf> {
    let entries = fs::read_dir(&folder).unwrap_or_else(|it| panic!("{}: {it}", folder.display()));
    let paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty(), "{} is empty", folder.display());
    paths
}

fn check(definition: &str, it: &Value) -> Checked {
    match definition {
        "CallToolRequest" => call::<CallToolParams>(method::TOOLS_CALL, it),
        "CompleteRequest" => call::<CompleteParams>(method::COMPLETION_COMPLETE, it),
        "DiscoverRequest" => call::<PaginatedParams>(method::SERVER_DISCOVER, it),
        "GetPromptRequest" => call::<GetPromptParams>(method::PROMPTS_GET, it),
        "ListPromptsRequest" => call::<PaginatedParams>(method::PROMPTS_LIST, it),
        "ListResourcesRequest" => call::<PaginatedParams>(method::RESOURCES_LIST, it),
        "ListResourceTemplatesRequest" => {
            call::<PaginatedParams>(method::RESOURCES_TEMPLATES_LIST, it)
        }
        "ListToolsRequest" => call::<PaginatedParams>(method::TOOLS_LIST, it),
        "ReadResourceRequest" => call::<ReadResourceParams>(method::RESOURCES_READ, it),
        "SubscriptionsListenRequest" => call::<ListenParams>(method::SUBSCRIPTIONS_LISTEN, it),

        "CancelledNotification" => call::<CancelledParams>(method::NOTIFICATIONS_CANCELLED, it),
        "LoggingMessageNotification" => {
            call::<LoggingMessageParams>(method::NOTIFICATIONS_MESSAGE, it)
        }
        "ProgressNotification" => call::<ProgressParams>(method::NOTIFICATIONS_PROGRESS, it),
        "PromptListChangedNotification" => {
            call::<Object>(method::NOTIFICATIONS_PROMPTS_LIST_CHANGED, it)
        }
        "ResourceListChangedNotification" => {
            call::<Object>(method::NOTIFICATIONS_RESOURCES_LIST_CHANGED, it)
        }
        "ResourceUpdatedNotification" => {
            call::<ResourceUpdatedParams>(method::NOTIFICATIONS_RESOURCES_UPDATED, it)
        }
        "SubscriptionsAcknowledgedNotification" => {
            call::<ListenParams>(method::NOTIFICATIONS_SUBSCRIPTIONS_ACKNOWLEDGED, it)
        }
        "ToolListChangedNotification" => {
            call::<Object>(method::NOTIFICATIONS_TOOLS_LIST_CHANGED, it)
        }

        "CallToolRequestParams" => typed::<CallToolParams>(it),
        "CancelledNotificationParams" => typed::<CancelledParams>(it),
        "CompleteRequestParams" => typed::<CompleteParams>(it),
        "CreateMessageRequestParams" => typed::<CreateMessageParams>(it),
        "ElicitRequestFormParams" | "ElicitRequestURLParams" => typed::<ElicitParams>(it),
        "GetPromptRequestParams" => typed::<GetPromptParams>(it),
        "LoggingMessageNotificationParams" => typed::<LoggingMessageParams>(it),
        "PaginatedRequestParams" => typed::<PaginatedParams>(it),
        "ProgressNotificationParams" => typed::<ProgressParams>(it),
        "ResourceUpdatedNotificationParams" => typed::<ResourceUpdatedParams>(it),

        "CallToolResult" => typed::<CallToolResult>(it),
        "CompleteResult" => typed::<CompleteResult>(it),
        "CreateMessageResult" => typed::<CreateMessageResult>(it),
        "DiscoverResult" => typed::<DiscoverResult>(it),
        "ElicitResult" => typed::<ElicitResult>(it),
        "GetPromptResult" => typed::<GetPromptResult>(it),
        "InputRequiredResult" => typed::<InputRequiredResult>(it),
        "ListPromptsResult" => typed::<ListPromptsResult>(it),
        "ListResourcesResult" => typed::<ListResourcesResult>(it),
        "ListResourceTemplatesResult" => typed::<ListResourceTemplatesResult>(it),
        "ListRootsResult" => typed::<ListRootsResult>(it),
        "ListToolsResult" => typed::<ListToolsResult>(it),
        "ReadResourceResult" => typed::<ReadResourceResult>(it),
        "SubscriptionsListenResult" => typed::<EmptyResult>(it),
        _ if definition.ends_with("ResultResponse") => {
            message(it).and(check(definition.trim_end_matches("Response"), &it["result"]))
        }

        "InternalError" => error(RpcError::INTERNAL_ERROR, it),
        "InvalidParamsError" => error(RpcError::INVALID_PARAMS, it),
        "MethodNotFoundError" => error(RpcError::METHOD_NOT_FOUND, it),
        "ParseError" => error(RpcError::PARSE_ERROR, it),
        "HeaderMismatchError" => refusal::<Value>(HEADER_MISMATCH_CODE, it),
        "MissingRequiredClientCapabilityError" => {
            refusal::<MissingClientCapability>(MISSING_CLIENT_CAPABILITY_CODE, it)
        }
        "UnsupportedProtocolVersionError" => {
            refusal::<UnsupportedProtocolVersion>(UNSUPPORTED_PROTOCOL_VERSION_CODE, it)
        }

        "CreateMessageRequest" => {
            question::<CreateMessageParams>(method::SAMPLING_CREATE_MESSAGE, it)
        }
        "ElicitRequest" => question::<ElicitParams>(method::ELICITATION_CREATE, it),
        // This example has an `id`, which its definition lacks.
        "ListRootsRequest" => same(&serde_json::from_value::<InputRequest>(it.clone())?, it)
            .and(same(&method::ROOTS_LIST, &it["method"])),
        "InputRequests" => typed::<BTreeMap<String, InputRequest>>(it),

        "ClientCapabilities" => typed::<ClientCapabilities>(it),
        "ModelPreferences" => typed::<ModelPreferences>(it),
        "Resource" => typed::<Resource>(it),
        "ResourceLink" => same(&content::resource_link(&serde_json::from_value(it.clone())?), it),
        "Root" => typed::<Root>(it),
        "ServerCapabilities" => typed::<ServerCapabilities>(it),
        "Tool" => typed::<Tool>(it),

        // `wire` keeps the rest as JSON, so each goes through the type that carries it.
        "AudioContent" | "EmbeddedResource" | "ImageContent" | "TextContent" => {
            typed::<CallToolResult>(&json!({"content": [it]}))
        }
        "BlobResourceContents" | "TextResourceContents" => {
            typed::<ReadResourceResult>(&json!({"contents": [it]}))
        }
        "InputResponses" => typed::<CallToolParams>(&json!({"name": "", "inputResponses": it})),
        "SamplingMessage" => {
            typed::<CreateMessageParams>(&json!({"messages": [it], "maxTokens": 1}))
        }
        "ToolResultContent" | "ToolUseContent" => {
            typed::<CreateMessageResult>(&json!({"role": "user", "content": it, "model": ""}))
        }
        "BooleanSchema"
        | "NumberSchema"
        | "StringSchema"
        | "TitledMultiSelectEnumSchema"
        | "TitledSingleSelectEnumSchema"
        | "UntitledMultiSelectEnumSchema"
        | "UntitledSingleSelectEnumSchema" => {
            let form = json!({"type": "object", "properties": {"field": it}});
            typed::<ElicitParams>(&json!({"message": "", "requestedSchema": form}))
        }

        _ => Err(format!("no `wire` type is named for `{definition}`").into()),
    }
}

trait Wire: DeserializeOwned + Serialize + Debug {}

impl<T: DeserializeOwned + Serialize + Debug> Wire for T {}

fn same(ours: &impl Serialize, theirs: &Value) -> Checked {
    let ours = serde_json::to_value(ours)?;
    if ours == *theirs { Ok(()) } else { Err(format!("{theirs} became {ours}").into()) }
}

fn typed<T: Wire>(example: &Value) -> Checked {
    let decoded: T = serde_json::from_str(&example.to_string())?;
    // A misnamed field would survive in some nested `extra`. Only `Debug` shows all of those.
    let shown = format!("{decoded:?}");
    if shown.contains(r#"extra: {""#) {
        return Err(format!("some fields are unknown: {shown}").into());
    }
    same(&decoded, example)
}

/// A whole message, through both decoders.
fn message(example: &Value) -> Checked {
    let decoded = Frame::from_bytes(example.to_string().into_bytes()).decode(&Limits::default())?;
    typed::<Message>(example).and(same(&decoded, &json!([example])))
}

/// A request or a notification.
fn call<Params: Wire>(method: &str, example: &Value) -> Checked {
    message(example).and(same(&method, &example["method"])).and(typed::<Params>(&example["params"]))
}

/// A request that is embedded in a result.
fn question<Params: Wire>(method: &str, example: &Value) -> Checked {
    typed::<InputRequest>(example)?;
    same(&method, &example["method"]).and(typed::<Params>(&example["params"]))
}

fn error(code: i64, example: &Value) -> Checked {
    typed::<RpcError>(example).and(same(&code, &example["code"]))
}

/// A whole response with an error.
fn refusal<Data: Wire>(code: i64, example: &Value) -> Checked {
    message(example)?;
    error(code, &example["error"]).and(typed::<Data>(&example["error"]["data"]))
}
