//! A peer gets only what its revision defines. Each table runs from the oldest revision on.

use mcp_engine::wire::{CallToolResult, Icon, Resource, ToolAnnotations, content};

use super::*;

fn each_revision<T>(expected: [T; 5]) -> impl Iterator<Item = (Revision, T)> {
    Revision::all().rev().zip(expected)
}

fn listed(revision: Revision, tool: wire::Tool) -> Value {
    let mut config = config(Limits::default());
    config.add_tool(tool).unwrap();
    let request = under(revision, request(1, "tools/list", json!({})));
    Peer::of(config, revision).ask(request)["result"]["tools"][1].take()
}

fn answered(revision: Revision, reply: Reply) -> Value {
    let mut peer = Peer::of(config(Limits::default()), revision);
    let call = peer.start(under(revision, work(1)));
    peer.machine.respond(peer.now, call.id(), reply);
    only(peer.output())["result"].take()
}

fn sent_block(revision: Revision, block: &Value) -> Value {
    answered(revision, CallToolResult::new([block.clone()]).try_into().unwrap())["content"][0]
        .take()
}

fn icons() -> [Icon; 1] {
    [Icon::new("https://example.com/a.png")]
}

#[test]
fn a_tool_loses_the_fields_that_came_later() {
    let full = tool("full")
        .title("t")
        .description("d")
        .icons(icons())
        .output_schema(json!({"type": "object"}))
        .annotations(ToolAnnotations::new())
        .meta(wire::Object::new());
    for (revision, expected) in each_revision([
        "description inputSchema name",
        "annotations description inputSchema name",
        "_meta annotations description inputSchema name outputSchema title",
        "_meta annotations description icons inputSchema name outputSchema title",
        "_meta annotations description icons inputSchema name outputSchema title",
    ]) {
        assert_eq!(keys(&listed(revision, full.clone())).join(" "), expected, "{revision}");
    }
}

#[test]
fn only_a_modern_peer_sees_an_output_schema_that_is_no_object() {
    for (revision, seen) in each_revision([false, false, false, false, true]) {
        let tool = listed(revision, tool("list").output_schema(json!({"type": "array"})));
        assert_eq!(tool.get("outputSchema").is_some(), seen, "{revision}");
    }
}

#[test]
fn a_legacy_peer_gets_an_object_for_a_boolean_property() {
    let schema = json!({"type": "object", "properties": {"any": true, "none": false}});
    let tool = wire::Tool::new("t", schema.clone());
    assert_eq!(listed(MODERN, tool.clone())["inputSchema"], schema);
    let properties = json!({"any": {}, "none": {"not": {}}});
    assert_eq!(listed(LEGACY, tool)["inputSchema"]["properties"], properties);
}

#[test]
fn the_servers_info_loses_the_fields_that_came_later() {
    let info = Implementation::new("n", "1").title("t").description("d").website_url("https://a");
    let config = Arc::new(ServerConfig::new(info.icons(icons())));
    let all = "description icons name title version websiteUrl";
    let expected = ["name version", "name version", "name title version", all];
    for (revision, expected) in Revision::all().rev().zip(expected) {
        let response = Peer::of((*config).clone(), MODERN).ask(initialize(revision));
        assert_eq!(keys(&response["result"]["serverInfo"]).join(" "), expected);
    }
}

#[test]
fn structured_content_is_sent_where_defined_and_its_text_always() {
    for (data, expected) in [
        (json!({"a": 1}), [false, false, true, true, true]),
        (json!([1]), [false, false, false, false, true]),
        (json!(null), [false, false, false, false, true]),
    ] {
        let explicit = Reply::try_from(CallToolResult::new([]).structured_content(data.clone()));
        for reply in [Reply::structured(&data).unwrap(), explicit.unwrap()] {
            for (revision, sent) in each_revision(expected) {
                let result = answered(revision, reply.clone());
                assert_eq!(result.get("structuredContent"), sent.then_some(&data), "{revision}");
                assert_eq!(result["content"], json!([content::text(data.to_string())]));
            }
        }
    }
}

#[test]
fn a_modern_result_passed_on_to_a_legacy_peer_loses_its_envelope() {
    let relayed =
        json!({"content": [], "resultType": "complete", "ttlMs": 5, "cacheScope": "public"});
    let relayed: CallToolResult = serde_json::from_value(relayed).unwrap();
    assert_eq!(answered(LEGACY, relayed.try_into().unwrap()), json!({"content": []}));
}

#[test]
fn a_content_kind_that_came_later_becomes_text() {
    let audio = content::audio("AA==", "audio/wav");
    let link = content::resource_link(&Resource::new("file:///a", "a"));
    for (block, mention, expected) in [
        (audio, "audio/wav", [false, true, true, true, true]),
        (link, "file:///a", [false, false, true, true, true]),
    ] {
        for (revision, kept) in each_revision(expected) {
            let sent = sent_block(revision, &block);
            if kept {
                assert_eq!(sent, block);
            } else {
                assert_eq!(keys(&sent), ["text", "type"]);
                assert_mentions(&sent["text"], &[mention]);
            }
        }
    }
}

#[test]
fn a_block_loses_the_fields_that_came_later() {
    let old = json!({
        "type": "resource",
        "resource": {"uri": "a:b", "text": ""},
        "annotations": {"priority": 0.5},
    });
    let mut new = old.clone();
    new["_meta"] = json!({});
    new["resource"]["_meta"] = json!({});
    new["annotations"]["lastModified"] = "2025-01-01T00:00:00Z".into();
    for (revision, expected) in each_revision([&old, &old, &new, &new, &new]) {
        assert_eq!(sent_block(revision, &new), *expected, "{revision}");
    }
    let link = content::resource_link(&Resource::new("a:b", "a").icons(icons()));
    assert_eq!(keys(&sent_block(Revision::V2025_06_18, &link)), ["name", "type", "uri"]);
}

#[test]
fn progress_has_no_message_in_the_first_revision() {
    for (revision, kept) in each_revision([false, true, true, true, true]) {
        let mut peer = Peer::of(config(Limits::default()), revision);
        let call = peer.start(under(revision, with_meta(work(1), "progressToken", 1)));
        peer.machine.progress(call.id(), Progress::new(1).message("m"));
        assert_eq!(only(peer.output())["params"].get("message").is_some(), kept);
    }
}
