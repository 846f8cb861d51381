//! The build without `validation` publishes no constraint that it would leave unchecked.

use super::*;

#[derive(Deserialize, Serialize, JsonSchema)]
struct Even {
    #[schemars(range(max = 9), extend("multipleOf" = 2))]
    n: u32,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Patterned {
    #[schemars(inner(regex(pattern = "^(?!a)")))]
    names: Vec<String>,
}

fn strict(tool: Tool) -> Result<Server, BuildError> {
    Server::builder("lean", "1").tool("t", tool).build()
}

#[test]
fn a_constraint_that_would_go_unchecked_fails_the_build_unless_accepted() {
    let written = json!({"type": "object", "required": ["a"]});
    for (tool, kind, keyword) in [
        (Tool::new(|_: Even| ()), SchemaKind::Input, "multipleOf"),
        (Tool::new(|_: Patterned| ()), SchemaKind::Input, "pattern"),
        (Tool::new(|| Json(vec![Even { n: 1 }])), SchemaKind::Output, "multipleOf"),
        (Tool::new(|_: Value| ()).input_schema(written), SchemaKind::Input, "required"),
        (
            Tool::new(|| json!(1)).output_schema(json!({"type": "object"})),
            SchemaKind::Output,
            "type",
        ),
    ] {
        let Err(BuildError::ToolSchema(error)) = strict(tool.clone()) else { panic!("{keyword}") };
        assert_eq!(error.kind, kind);
        assert_mentions(error.cause, &[keyword, "`validation`", "accept_unchecked_schemas"]);
        assert!(builder(tool).build().is_ok());
    }
}

#[test]
fn what_serde_checks_by_itself_needs_no_acceptance() {
    #[derive(Deserialize, Serialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct Plain {
        small: u8,
        signed: Option<i16>,
        wide: Vec<u64>,
        pair: (usize, String),
        minimum: Count,
    }
    assert!(strict(Tool::new(|plain: Plain| Json(plain))).is_ok());
    assert!(strict(Tool::new(|_: Value| ()).input_schema(json!({"type": "object"}))).is_ok());
}

#[test]
fn an_accepted_constraint_is_published_and_all_else_is_checked() {
    let server = serve(Tool::new(|even: Even| even.n.to_string()));
    assert_eq!(only(server.tools()).input_schema["properties"]["n"]["multipleOf"], 2);
    assert_eq!(text(&run_under(MODERN, &server, json!({"n": 3}))), "3");
    assert_tool_error(&run_under(MODERN, &server, json!({"n": 10})), &["`n`", "9"]);
    assert_tool_error(&run_under(MODERN, &server, json!({"n": -1})), &["`n`"]);
}
