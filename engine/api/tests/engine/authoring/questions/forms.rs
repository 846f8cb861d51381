//! The schemas of forms, from a type or from the author.

#![expect(dead_code, reason = "the tools show the fields through `Debug`")]

use super::*;

#[derive(Debug, Deserialize, JsonSchema)]
enum Size {
    Small,
    Large,
}

#[derive(Debug, Deserialize, JsonSchema)]
enum Crust {
    /// Crisp.
    Thin,
    /// Soft.
    Deep,
}

/// Not a part of the form.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Order {
    /// How many.
    #[schemars(range(min = 1, max = 9))]
    count: u32,
    size: Size,
    crust: Option<Crust>,
    extras: Option<Vec<Size>>,
    #[serde(default)]
    rush: bool,
    #[serde(default)]
    #[schemars(pattern("^[a-z]*$"))]
    note: Option<String>,
}

fn order() -> Tool {
    asking(|cx| cx.elicit::<Order>("order", "What?"))[0].clone()
}

fn written(field: Value) -> Tool {
    let schema = json!({"type": "object", "properties": {"a": field}});
    asking(move |cx| cx.elicit_with::<Value>("form", "What?", schema.clone()))[0].clone()
}

fn form_of(tool: &Tool, revision: Revision) -> Value {
    let (mut asked, response) = converse(tool, revision, &json!({"action": "cancel"}));
    asked.pop().unwrap_or_else(|| panic!("{response}"))["params"]["requestedSchema"].take()
}

#[test]
fn a_type_gives_a_flat_form_with_only_the_keywords_that_forms_have() {
    let sizes = json!({"type": "string", "enum": ["Small", "Large"]});
    for revision in ERAS {
        let mut form = form_of(&order(), revision);
        assert_eq!(form["properties"]["crust"]["enum"], json!(["Thin", "Deep"]));
        form["properties"]["crust"].take();
        let fields = json!({
            "count": {"type": "integer", "description": "How many.", "minimum": 1, "maximum": 9},
            "size": sizes,
            "crust": null,
            "extras": {"type": "array", "items": sizes},
            "rush": {"type": "boolean", "default": false},
            "note": {"type": "string"},
        });
        assert_eq!(
            form,
            json!({"type": "object", "properties": fields, "required": ["count", "size"]})
        );
    }
}

#[test]
fn a_form_with_no_fields_is_a_confirmation() {
    #[derive(Debug, Deserialize, JsonSchema)]
    struct Sure {}

    let [tool, _] = asking(|cx| cx.elicit::<Sure>("sure", "Sure?"));
    assert_eq!(form_of(&tool, MODERN), json!({"type": "object", "properties": {}}));
    assert_eq!(text(&converse(&tool, MODERN, &json!({"action": "accept"})).1), "Accepted(Sure)");
}

#[cfg(feature = "validation")]
#[test]
fn an_answer_is_held_to_the_whole_schema_even_what_was_not_sent() {
    for (tool, content, fault) in [
        (order(), json!({"count": 10, "size": "Small"}), "count"),
        (order(), json!({"count": 1, "size": "Huge"}), "size"),
        (order(), json!({"count": 1, "size": "Small", "note": "UPPER"}), "note"),
        (written(json!({"type": "string", "maxLength": 1})), json!({"a": "long"}), "a"),
    ] {
        for revision in ERAS {
            assert_error(&converse(&tool, revision, &accept(content.clone())).1, -32602, &[fault]);
        }
    }
}

#[test]
fn a_written_form_is_sent_as_written_or_in_the_words_of_an_older_revision() {
    let titled =
        json!({"type": "string", "default": "s", "oneOf": [{"const": "s", "title": "Small"}]});
    let older = json!({"type": "string", "enum": ["s"], "enumNames": ["Small"]});
    for (revision, field) in [(MODERN, &titled), (LEGACY, &titled), (Revision::V2025_06_18, &older)]
    {
        assert_eq!(form_of(&written(titled.clone()), revision)["properties"]["a"], *field);
    }
}

#[test]
fn a_multiple_choice_cannot_be_put_to_a_revision_without_one() {
    let (_, response) = converse(&order(), Revision::V2025_06_18, &Value::Null);
    assert_error(&response, -32603, &["extras"]);
}

#[test]
fn a_form_that_is_not_flat_is_never_sent() {
    let log = Log::default();
    for (tool, fault) in [
        (asking(|cx| cx.elicit::<String>("a", ""))[0].clone(), "must be an object"),
        (written(json!({"type": "object"})), "`a`"),
        (written(json!({"type": "array", "items": {"type": "string"}})), "`a`"),
        (written(json!(true)), "`a`"),
    ] {
        assert_tool_error(&send(&log.hook(builder(tool)), opening()), &[UNEXPECTED]);
        assert_mentions(only(log.take()), &[fault]);
    }
}
