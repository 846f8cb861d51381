//! Plain and explicit results, and the output schema.

use super::*;

fn returning(value: &Value) -> Tool {
    let value = value.clone();
    Tool::new(move || value.clone())
}

#[test]
fn a_string_becomes_text_even_if_it_looks_like_json() {
    for tool in [Tool::new(|| "{}"), Tool::new(|| "{}".to_owned()), returning(&json!("{}"))] {
        assert_eq!(run(&serve(tool))["result"], json!({"content": [content::text("{}")]}));
    }
}

#[test]
fn an_object_becomes_structured_content_and_its_json_as_text() {
    let expected = json!({"content": [content::text(r#"{"n":1}"#)], "structuredContent": {"n": 1}});
    for tool in [Tool::new(|| Json(Count { n: 1 })), returning(&json!({"n": 1}))] {
        assert_eq!(run(&serve(tool))["result"], expected);
    }
}

#[test]
fn other_json_is_structured_for_modern_peers_and_text_alone_for_legacy_ones() {
    for data in [json!([1]), json!(2.5), json!(false), json!(null)] {
        let server = serve(returning(&data));
        assert_eq!(run(&server)["result"], json!({"content": [content::text(data.to_string())]}));
        let modern = run_under(MODERN, &server, json!({}));
        assert_eq!(modern["result"].get("structuredContent"), Some(&data));
        assert_eq!(text(&modern), data.to_string());
    }
}

#[test]
fn data_that_looks_like_a_result_stays_data() {
    let data = json!({"content": [content::text("no")], "isError": true});
    let expected = json!({"content": [content::text(data.to_string())], "structuredContent": data});
    assert_eq!(run(&serve(returning(&data)))["result"], expected);
}

#[test]
fn nothing_becomes_empty_content() {
    assert_eq!(run(&serve(Tool::new(|| ())))["result"], json!({"content": []}));
}

#[test]
fn an_explicit_result_keeps_its_parts_and_is_given_the_serialized_text() {
    let image = || content::image("AA==", "image/png");
    let tool =
        Tool::new(move || ToolResult::new([image()]).structured(Count { n: 1 }).meta("k", 2));
    let server = serve(tool);
    let expected = json!({
        "content": [image(), content::text(r#"{"n":1}"#)],
        "structuredContent": {"n": 1},
        "_meta": {"k": 2},
    });
    assert_eq!(run(&server)["result"], expected);
    assert_eq!(run_under(MODERN, &server, json!({}))["result"]["_meta"]["k"], 2);
    assert_eq!(only(server.tools()).output_schema.unwrap()["required"], json!(["n"]));
}

#[test]
fn the_serialized_text_is_not_added_twice() {
    let block = || content::text(r#"{ "n": 1 }"#);
    let tool = Tool::new(move || ToolResult::new([block()]).structured(Count { n: 1 }));
    assert_eq!(run(&serve(tool))["result"]["content"], json!([block()]));
}

#[test]
fn an_error_result_keeps_its_parts() {
    let tool = Tool::new(|| -> Result<Json<Count>, HandlerError> {
        Err(ErrorResult::new("No").structured(json!({"n": 0})).meta("k", 2))?
    });
    let expected = json!({
        "content": [content::text("No"), content::text(r#"{"n":0}"#)],
        "structuredContent": {"n": 0},
        "isError": true,
        "_meta": {"k": 2},
    });
    assert_eq!(run(&serve(tool))["result"], expected);
}

#[track_caller]
fn assert_withheld(tool: Tool, cause: &str) {
    let log = Log::default();
    assert_unexpected(&run(&log.hook(builder(tool))));
    assert_mentions(only(log.take()), &[cause]);
}

#[test]
fn a_malformed_explicit_result_is_withheld() {
    for (block, cause) in [
        (json!("text"), "`type`"),
        (json!({"type": "text"}), "`text`"),
        (content::image("data:image/png;base64,AA==", "image/png"), "base64"),
        (json!({"type": "resource", "resource": {"text": ""}}), "`uri`"),
        (json!({"type": "resource_link", "uri": "a:b"}), "name"),
        (json!({"type": "resource_link", "uri": "a:b", "name": "n", "title": null}), "null"),
        (json!({"type": "text", "text": "", "annotations": {"priority": 2}}), "priority"),
        (json!({"type": "text", "text": "", "annotations": {"priority": null}}), "null"),
        (json!({"type": "text", "text": "", "annotations": {"audience": ["cat"]}}), "role"),
    ] {
        let failure = ErrorResult::new("No").block(block.clone());
        assert_withheld(Tool::new(move || ToolResult::new([block.clone()])), cause);
        assert_withheld(Tool::new(move || Err::<(), _>(failure.clone().into())), cause);
    }
    assert_withheld(Tool::new(|| ToolResult::new([]).meta("bad key", 1)), "bad key");
}

#[test]
fn only_an_error_may_omit_the_content_that_the_output_schema_promises() {
    let schema = json!({"type": "object"});
    assert_withheld(Tool::new(|| ()).output_schema(schema.clone()), "no structured content");
    let refusing = Tool::new(|| Err::<(), _>(HandlerError::message("No")));
    assert_eq!(text(&run(&serve(refusing.output_schema(schema)))), "No");
}

#[test]
fn all_structured_content_is_held_to_the_output_schema() {
    #[derive(Serialize, JsonSchema)]
    struct Ratio {
        #[schemars(range(max = 1))]
        n: f64,
    }
    let wrong = || ErrorResult::new("No").structured(json!({"n": "x"}));
    for tool in [
        Tool::new(|| Json(Ratio { n: 2.0 })),
        Tool::new(|| async { Json(Ratio { n: f64::NAN }) }),
        Tool::new(|| ToolResult::new([]).structured(Ratio { n: 2.0 })),
        Tool::new(move || Err::<Json<Ratio>, _>(wrong().into())),
    ] {
        assert_withheld(tool, "`n`");
    }
}

#[cfg(feature = "validation")]
#[test]
fn structured_content_is_held_to_a_written_output_schema() {
    let schema = json!({"type": "object", "properties": {"n": {"type": "string"}}});
    assert_withheld(returning(&json!({"n": 1})).output_schema(schema.clone()), "`n`");
    assert_withheld(Tool::new(|| "text").output_schema(schema), "object");
}
