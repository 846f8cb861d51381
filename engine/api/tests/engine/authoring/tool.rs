//! Tools as values, and the functions that can be their handlers.

use super::*;

#[test]
fn a_handler_is_sync_or_async_with_or_without_arguments_and_context() {
    async fn named(count: Count) -> Result<String, HandlerError> {
        Ok(count.n.to_string())
    }
    let shared = Arc::new(1);
    for tool in [
        Tool::new(|| "1"),
        Tool::new(|| "1").inline(),
        Tool::new(|count: Count| count.n.to_string()),
        Tool::new(|cx: Context| cx.request().id().to_string()),
        Tool::new(|count: Count, _: Context| Ok(count.n.to_string())),
        Tool::new(|| async move { shared.to_string() }),
        Tool::new(named),
        Tool::new(|cx: Context| async move { cx.request().id().to_string() }),
        Tool::new(async |count: Count, _: Context| count.n.to_string()),
    ] {
        assert_eq!(text(&run_under(MODERN, &serve(tool), json!({"n": 1}))), "1");
    }
}

#[test]
fn one_tool_serves_several_servers_under_different_names() {
    let tool = Tool::new(|cx: Context| cx.request().name().unwrap().to_owned());
    for name in ["first", "second"] {
        let server = Server::builder(name, "1").tool(name, tool.clone()).build().unwrap();
        assert_eq!(text(&ask(&server, call(1, name, json!({})), HandleOptions::new())), name);
    }
}

#[test]
fn describing_a_clone_leaves_the_original_as_it_was() {
    let plain = Tool::new(|| ());
    let described = (plain.clone().title("T").description("D").meta("com.example/k", 1))
        .annotations(wire::ToolAnnotations::new().read_only_hint(true))
        .icon(wire::Icon::new("data:image/png;base64,AA=="));
    let expected = json!({
        "name": "t",
        "title": "T",
        "description": "D",
        "inputSchema": {"type": "object", "properties": {}},
        "annotations": {"readOnlyHint": true},
        "icons": [{"src": "data:image/png;base64,AA=="}],
        "_meta": {"com.example/k": 1},
    });
    assert_eq!(json!(serve(described).tools()[0]), expected);
    assert_eq!(keys(&json!(serve(plain).tools()[0])), ["inputSchema", "name"]);
}

#[test]
fn a_direct_call_has_a_modern_context_with_id_zero() {
    let tool = Tool::new(|count: Count, cx: Context| {
        json!([count.n, cx.request().id(), cx.request().revision().as_str()])
    });
    let result = tool.call(json!({"n": 4}), &TestContext::new().build()).wait().unwrap();
    assert_eq!(result.structured_content, Some(json!([4, 0, "2026-07-28"])));
}

#[test]
fn a_direct_call_checks_arguments_and_does_not_disguise_errors() {
    let tool = Tool::new(|count: Count| async move { Ok(u8::try_from(count.n)?.to_string()) });
    let call = |n: Value| tool.call(json!({"n": n}), &TestContext::new().build()).wait();
    assert!(call("1".into()).unwrap().failed());
    assert!(call(256.into()).unwrap_err().cause().unwrap().is::<std::num::TryFromIntError>());
}

#[test]
fn a_tool_made_at_run_time_publishes_its_schemas_untouched() {
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "properties": {"n": {"$ref": "#/definitions/n"}, "any": true, "list": {"type": "array"}},
        "definitions": {"n": {"type": ["integer", "null"], "format": "uint32", "nullable": true}},
        "anyOf": [{"required": ["n"]}, {"required": ["any"]}],
    });
    let tool = Tool::new(|input: Value| input);
    let server = serve(tool.input_schema(schema.clone()).output_schema(schema.clone()));
    let listed = only(server.tools());
    assert_eq!((&listed.input_schema, listed.output_schema.as_ref()), (&schema, Some(&schema)));
    let response = run_under(MODERN, &server, json!({"n": 2.0, "any": null}));
    assert_eq!(response["result"]["structuredContent"], json!({"n": 2, "any": null}));
}

#[cfg(feature = "validation")]
#[test]
fn a_written_schema_is_enforced_as_written() {
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer", "maximum": 3}}});
    let server = serve(Tool::new(|_: Value| "ran").input_schema(schema));
    for n in [json!(4), json!("1"), json!(null)] {
        assert_tool_error(&run_under(MODERN, &server, json!({"n": n})), &["`n`"]);
    }
}
