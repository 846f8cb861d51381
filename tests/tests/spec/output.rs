//! What the server sends fits the schema of the peer's revision, and has no field that it lacks.
//!
//! [`Peer`] makes that check on every message. The assertions here show that the message checked
//! was the one intended.

use mcp_engine::{
    version::{Era, Revision},
    wire::{RpcError, meta, method},
};
use serde_json::{Value, json};

use crate::{server, transcript::Peer};

fn call(peer: &Peer, tool: &str) -> Value {
    peer.result(method::TOOLS_CALL, json!({"name": tool}))
}

/// The tests' server sets every field, so one that is absent was dropped for no reason.
#[track_caller]
pub fn assert_complete(peer: &Peer, definition: &str, value: &Value, except: &[&str]) {
    for field in peer.schema.definition(definition)["properties"].as_object().unwrap().keys() {
        let present = value.get(field).is_some() || except.contains(&field.as_str());
        assert!(present, "a {definition} of {} lacks `{field}`: {value}", peer.revision);
    }
}

#[test]
#[ignore = "needs MCP_SPEC_DIR"]
fn the_handshake_and_ping_fit_every_legacy_schema() {
    for peer in Peer::in_every_revision().filter(|peer| peer.revision.era() == Era::Legacy) {
        let result = peer.result(method::INITIALIZE, peer.initialize_params());
        assert_eq!(result["protocolVersion"], peer.revision.as_str());
        assert_complete(&peer, "InitializeResult", &result, &["_meta"]);
        assert_complete(&peer, "Implementation", &result["serverInfo"], &[]);
        assert_eq!(peer.result(method::PING, json!({})), json!({}));
    }
}

#[test]
#[ignore = "needs MCP_SPEC_DIR"]
fn discovery_and_a_refused_version_fit_every_modern_schema() {
    for peer in Peer::in_every_revision().filter(|peer| peer.revision.era() == Era::Modern) {
        let result = peer.result(method::SERVER_DISCOVER, json!({}));
        assert_complete(&peer, "DiscoverResult", &result, &[]);
        assert_complete(&peer, "Implementation", &result["_meta"][meta::SERVER_INFO], &[]);

        let params = json!({"_meta": {meta::PROTOCOL_VERSION: "2099-01-01"}});
        let sent = peer.exchange(&peer.request(1, method::SERVER_DISCOVER, params));
        peer.schema.assert_valid("UnsupportedProtocolVersionError", &sent[0]);
    }
}

#[test]
#[ignore = "needs MCP_SPEC_DIR"]
fn each_page_of_tools_fits_every_schema() {
    for peer in Peer::in_every_revision() {
        let mut page = peer.result(method::TOOLS_LIST, json!({}));
        assert_complete(&peer, "ListToolsResult", &page, &["_meta"]);
        // `execution` belongs to the experimental tasks of 2025-11-25.
        assert_complete(&peer, "Tool", &page["tools"][0], &["execution"]);
        let mut listed = page["tools"].as_array().unwrap().len();
        while let Some(cursor) = page.get("nextCursor") {
            page = peer.result(method::TOOLS_LIST, json!({"cursor": cursor}));
            listed += page["tools"].as_array().unwrap().len();
        }
        assert_eq!(listed, server::build().tools().len());
    }
}

#[test]
#[ignore = "needs MCP_SPEC_DIR"]
fn plain_and_structured_results_fit_every_schema() {
    let texts = [
        ("text", json!("text")),
        ("nothing", Value::Null),
        ("boolean_schemas", json!(r#"{"any":1}"#)),
        ("array", json!("[1,2]")),
        ("number", json!("1.5")),
        ("null", json!("null")),
    ];
    for peer in Peer::in_every_revision() {
        for (tool, text) in &texts {
            assert_eq!(call(&peer, tool)["content"][0]["text"], *text);
        }
    }
}

#[test]
#[ignore = "needs MCP_SPEC_DIR"]
fn each_kind_of_block_with_all_its_metadata_fits_every_schema() {
    let kinds = ["TextContent", "ImageContent", "AudioContent", "ResourceLink", "EmbeddedResource"];
    for peer in Peer::in_every_revision() {
        let result = call(&peer, "blocks");
        assert_complete(&peer, "CallToolResult", &result, &["isError"]);
        for (at, kind) in kinds.into_iter().enumerate() {
            let kind = if peer.schema.definition(kind).is_null() { "TextContent" } else { kind };
            assert_complete(&peer, kind, &result["content"][at], &[]);
        }
        assert_complete(&peer, "TextResourceContents", &result["content"][4]["resource"], &[]);
        assert_complete(&peer, "BlobResourceContents", &result["content"][5]["resource"], &[]);

        let result = call(&peer, "blocks_and_array");
        assert_eq!(result["content"][server::blocks().len()]["text"], "[1,2]");
    }
}

#[test]
#[ignore = "needs MCP_SPEC_DIR"]
fn failures_of_a_tool_fit_every_schema() {
    for peer in Peer::in_every_revision() {
        assert_complete(&peer, "CallToolResult", &call(&peer, "refuses"), &[]);
        // `add` is called without its arguments.
        for tool in ["refuses", "add", "fails", "panics", "bad_output"] {
            assert_eq!(call(&peer, tool)["isError"], true, "{tool}");
        }
    }
}

#[test]
#[ignore = "needs MCP_SPEC_DIR"]
fn protocol_errors_fit_every_schema() {
    let cases = [
        ("no/such/method", json!({}), RpcError::METHOD_NOT_FOUND),
        (method::TOOLS_CALL, json!({}), RpcError::INVALID_PARAMS),
        (method::TOOLS_CALL, json!({"name": "missing"}), RpcError::INVALID_PARAMS),
        (method::TOOLS_CALL, json!({"name": "endless"}), RpcError::INTERNAL_ERROR),
        (method::TOOLS_LIST, json!({"cursor": "stale"}), RpcError::INVALID_PARAMS),
    ];
    for peer in Peer::in_every_revision() {
        for (method, params, code) in &cases {
            assert_eq!(peer.error(method, params.clone())["code"], *code, "{method} {params}");
        }
        let sent = peer.exchange(&json!({"jsonrpc": "1.0", "id": "a", "method": method::PING}));
        assert_eq!(sent[0]["error"]["code"], RpcError::INVALID_REQUEST);
    }
}

/// The three oldest schemas demand an id, so no answer to such a message could fit them.
#[test]
#[ignore = "needs MCP_SPEC_DIR"]
fn an_error_for_an_unreadable_id_lacks_nothing_but_the_id() {
    let cases = [
        ("{", RpcError::PARSE_ERROR),
        ("[]", RpcError::INVALID_REQUEST),
        (r#"{"jsonrpc":"2.0","id":1.5,"method":"ping"}"#, RpcError::INVALID_REQUEST),
    ];
    for peer in Peer::in_every_revision() {
        for (line, code) in cases {
            let [mut response] = peer.exchange_unchecked(line).try_into().unwrap();
            assert_eq!((response.get("id"), &response["error"]["code"]), (None, &json!(code)));
            if peer.revision < Revision::V2025_11_25 {
                response["id"] = 0.into();
            }
            peer.schema.assert_valid("JSONRPCMessage", &response);
        }
    }
}

#[test]
#[ignore = "needs MCP_SPEC_DIR"]
fn progress_fits_every_schema() {
    for peer in Peer::in_every_revision() {
        for token in [json!(7), json!("seven")] {
            let params = json!({"name": "progress", "_meta": {meta::PROGRESS_TOKEN: token}});
            let sent = peer.exchange(&peer.request(1, method::TOOLS_CALL, params));
            let [progress, _result] = sent.try_into().unwrap();
            assert_eq!(progress["params"]["progressToken"], token);
            let has_message = progress["params"].get("message").is_some();
            assert_eq!(has_message, peer.revision >= Revision::V2025_03_26);
        }
    }
}

#[test]
#[ignore = "needs MCP_SPEC_DIR"]
fn a_batch_is_answered_with_a_batch_only_where_the_schema_has_one() {
    for peer in Peer::in_every_revision() {
        let batch = json!([
            peer.request(1, method::TOOLS_LIST, json!({})),
            peer.request(2, method::TOOLS_CALL, json!({"name": "blocks"})),
            peer.request(3, "no/such/method", json!({})),
        ]);
        if peer.schema.definition("JSONRPCBatchResponse").is_null() {
            let [refusal] = peer.exchange_unchecked(&batch.to_string()).try_into().unwrap();
            assert_eq!(refusal["error"]["code"], RpcError::INVALID_REQUEST);
        } else {
            let [responses] = peer.exchange(&batch).try_into().unwrap();
            peer.schema.assert_valid("JSONRPCBatchResponse", &responses);
            assert_eq!(responses.as_array().unwrap().len(), 3);
        }
    }
}
