//! JSON as PHP, Lua and Go write it.

use super::*;

#[test]
fn empty_lists_among_the_capabilities_are_objects() {
    let offer = json!({"tools": [], "experimental": [], "logging": null});
    let script = Script::ready(config(), LEGACY, offer);
    let capabilities = &script.machine.server().unwrap().capabilities;
    assert_eq!(json!(capabilities), json!({"tools": {}, "experimental": {}}));
}

#[test]
fn a_tool_with_such_slips_is_listed_as_it_was_meant() {
    let mut script = Script::of(LEGACY);
    script.start(Operation::request("tools/list"));
    let tool = |empty: Value| {
        let options = json!({"type": "object", "properties": empty, "default": []});
        let schema = json!({"properties": {"options": options}, "required": []});
        json!({"name": "t", "inputSchema": schema, "annotations": empty})
    };
    script.reply("tools/list", json!({"tools": [tool(json!([]))], "nextCursor": null}));
    assert_eq!(script.outcome().unwrap(), json!({"tools": [tool(json!({}))]}));
}

#[test]
fn a_results_own_data_is_never_changed() {
    let written = json!({"content": null, "_meta": [], "structuredContent": {"a": [], "b": null}});
    let read: wire::CallToolResult = wire::from_peer(written).unwrap();
    let meant = json!({"content": [], "_meta": {}, "structuredContent": {"a": [], "b": null}});
    assert_eq!(json!(read), meant);
    assert!(wire::from_peer::<wire::CallToolResult>(json!({"_meta": [1]})).is_err());
}
