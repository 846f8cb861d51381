//! Prompts: their arguments, and what their handlers return.

use mcp_engine::wire::{GetPromptResult, Role};

use super::*;

#[derive(Debug, Deserialize, JsonSchema)]
#[expect(dead_code, reason = "the prompt shows them through `Debug`")]
struct Essay {
    /// What it is about.
    topic: String,
    pages: i32,
    formal: Option<bool>,
    years: Option<Vec<i32>>,
}

fn essay() -> Prompt {
    Prompt::new(|essay: Essay| format!("{essay:?}"))
}

fn get(prompt: Prompt, revision: Revision, arguments: Value) -> Value {
    respond(&empty().prompt("p", prompt).build().unwrap(), revision, get_prompt("p", arguments))
}

#[test]
fn arguments_are_listed_from_the_type_with_the_required_ones_first() {
    let server = empty().prompt("p", essay().title("Essay")).prompt("bare", Prompt::new(|| ""));
    let arguments = json!([
        {"name": "topic", "description": "What it is about.", "required": true},
        {"name": "pages", "required": true},
        {"name": "formal", "required": false},
        {"name": "years", "required": false},
    ]);
    assert_eq!(
        respond(&server.build().unwrap(), MODERN, list("prompts"))["result"]["prompts"],
        json!([{"name": "p", "title": "Essay", "arguments": arguments}, {"name": "bare"}]),
    );
}

#[test]
fn texts_are_read_as_the_type_of_their_field() {
    for (arguments, expected) in [
        (json!({"topic": "12", "pages": " 3 "}), r#""12", pages: 3, formal: None"#),
        (json!({"topic": "", "pages": 3}), r#""", pages: 3"#),
        (json!({"topic": "a", "pages": "3", "formal": "true"}), "Some(true)"),
        (json!({"topic": "a", "pages": "3", "years": "1, 2"}), "Some([1, 2])"),
        (json!({"topic": "a", "pages": "3", "formal": "", "years": ""}), "None, years: None"),
    ] {
        let response = get(essay(), MODERN, arguments);
        let text = response["result"]["messages"][0]["content"]["text"].as_str();
        assert_mentions(text.unwrap_or_else(|| panic!("{response}")), &[expected]);
    }
}

#[test]
fn bad_arguments_and_unknown_names_are_invalid_params() {
    for revision in ERAS {
        for (arguments, fault) in [
            (json!({"pages": "3"}), "topic"),
            (json!({"topic": "a", "pages": "many"}), "pages"),
            (json!({"topic": "a", "pages": ""}), "pages"),
            (json!({"topic": "a", "pages": "3", "years": "1,x"}), "years"),
            (json!([]), "arguments"),
        ] {
            assert_error(&get(essay(), revision, arguments), -32602, &[fault]);
        }
        let server = empty().prompt("p", essay()).build().unwrap();
        assert_error(
            &respond(&server, revision, get_prompt("other", json!({}))),
            -32602,
            &["other"],
        );
    }
}

#[test]
fn each_kind_of_value_becomes_messages() {
    let said = |role| content::message(role, content::text("hi"));
    for (prompt, expected) in [
        (Prompt::new(|| "hi"), json!({"messages": [said(Role::USER)]})),
        (Prompt::new(async || Ok("hi".to_owned())), json!({"messages": [said(Role::USER)]})),
        (
            Prompt::new(move || vec![said(Role::ASSISTANT)]),
            json!({"messages": [said(Role::ASSISTANT)]}),
        ),
        (
            Prompt::new(|| GetPromptResult::new([]).description("Empty")),
            json!({"messages": [], "description": "Empty"}),
        ),
    ] {
        assert_eq!(get(prompt, LEGACY, json!({}))["result"], expected);
    }
}

#[test]
fn a_failure_is_an_internal_error_with_only_deliberate_words() {
    let system = || vec![content::message(Role::new("system"), content::text(""))];
    for (prompt, shown) in [
        (Prompt::new(|| Err::<String, _>(HandlerError::message("Try later"))), "Try later"),
        (Prompt::new(|| Err::<String, _>("hunter2".into())), "failed unexpectedly"),
        (Prompt::new(system), "failed unexpectedly"),
    ] {
        assert_error(&get(prompt, MODERN, json!({})), -32603, &[shown]);
    }
}

#[test]
fn a_prompt_that_cannot_work_fails_the_build() {
    for (builder, fault) in [
        (empty().prompt("", essay()), "name"),
        (empty().prompt("p", essay()).prompt("p", essay()), "twice"),
        (empty().prompt("p", essay().complete("tone", Vec::<String>::new)), "`tone`"),
    ] {
        assert_mentions(builder.build().unwrap_err(), &[fault]);
    }
}
