//! The server builder, its errors, and inspection of what it built.

use super::*;

fn noop() -> Tool {
    Tool::new(|| ())
}

#[test]
fn the_name_version_and_instructions_reach_the_client() {
    let server = builder(noop()).instructions("Be kind").build().unwrap();
    let result = &ask(&server, initialize(LEGACY), HandleOptions::new())["result"];
    assert_eq!(result["serverInfo"], json!({"name": "shop", "version": "1.2"}));
    assert_eq!(result["instructions"], "Be kind");
}

#[test]
fn building_takes_a_snapshot() {
    let builder = builder(noop());
    let server = builder.clone().build().unwrap();
    let larger = builder.tool("later", noop()).build().unwrap();
    assert_eq!((server.tools().len(), larger.tools().len()), (1, 2));
}

#[test]
fn a_malformed_tool_name_is_given_back() {
    for name in ["", "a b", "a/b", "é", "a\n", &"x".repeat(129)] {
        let error = builder(noop()).tool(name, noop()).build().unwrap_err();
        assert!(matches!(&error, BuildError::ToolName(error) if error.name == name), "{error}");
    }
    for name in ["a", "Az09_.-", &"x".repeat(128)] {
        assert_eq!(builder(noop()).tool(name, noop()).build().unwrap().tools()[1].name, name);
    }
}

#[test]
fn a_name_can_be_registered_only_once() {
    assert_mentions(builder(noop()).tool("t", noop()).build().unwrap_err(), &["`t`", "twice"]);
}

#[track_caller]
fn assert_unusable(tool: Tool, kind: SchemaKind, cause: &str) {
    let Err(BuildError::ToolSchema(error)) = builder(tool).build() else { panic!("{cause}") };
    assert_eq!((&*error.tool, error.kind), ("t", kind));
    assert_mentions(error.cause, &[cause]);
}

#[test]
fn a_schema_error_gives_the_tool_the_kind_and_the_cause() {
    use SchemaKind::*;
    assert_unusable(Tool::new(|_: String| ()), Input, "object");
    assert_unusable(Tool::new(|_: Vec<Count>| ()), Input, "object");
    assert_unusable(noop().input_schema(json!(true)), Input, "object");
    assert_unusable(
        noop().input_schema(json!({"type": "object", "required": 1})),
        Input,
        "required",
    );
    assert_unusable(noop().output_schema(json!("object")), Output, "object");
    assert_unusable(noop().meta("bad key", 1), Metadata, "bad key");
    assert_unusable(noop().icon(wire::Icon::new("javascript:void(0)")), Metadata, "src");
}

#[cfg(feature = "validation")]
#[test]
fn a_schema_that_cannot_be_enforced_fails_the_build() {
    for (property, cause) in [
        (json!({"type": "int"}), "type"),
        (json!({"pattern": "("}), "pattern"),
        (json!({"$ref": "#/$defs/missing"}), "missing"),
        (json!({"$ref": "urn:example:elsewhere"}), "elsewhere"),
    ] {
        let schema = json!({"type": "object", "properties": {"a": property}});
        assert_unusable(noop().input_schema(schema.clone()), SchemaKind::Input, cause);
        assert_unusable(noop().output_schema(schema), SchemaKind::Output, cause);
    }
}

#[test]
fn the_servers_own_icons_are_checked_too() {
    let info = wire::Implementation::new("n", "1").icons([wire::Icon::new("file:///a.png")]);
    assert_mentions(builder(noop()).info(info).build().unwrap_err(), &["icon", "src"]);
}

#[test]
fn a_server_must_speak_some_revision() {
    assert_mentions(builder(noop()).revisions([]).build().unwrap_err(), &["revision"]);
}

#[test]
fn inspection_gives_copies_in_modern_form() {
    let server = serve(Tool::new(|| Json(vec![true])).title("Flags"));
    let mut copies = server.tools();
    assert_eq!(copies[0].output_schema.as_ref().unwrap()["type"], "array");
    copies[0].title = None;
    let listed = ask(&server, modern(request(1, "tools/list", json!({}))), HandleOptions::new());
    assert_eq!(listed["result"]["tools"], json!(server.tools()));
    assert_eq!(listed["result"]["tools"][0]["title"], "Flags");
    assert_eq!(server.auth_metadata(), None);
}
