//! Suggestions for the arguments of prompts and the variables of templates.

use mcp_engine::wire::prompt_ref;

use super::*;

fn prompt() -> Prompt {
    Prompt::new(|count: Count| count.n.to_string())
}

fn echo(query: CompletionQuery) -> Vec<String> {
    [query.argument, query.value].into_iter().chain(query.others.into_values()).collect()
}

fn suggested(server: &Server, revision: Revision, request: Value) -> Value {
    respond(server, revision, request)["result"]["completion"].take()
}

#[test]
fn the_handler_gets_what_is_typed_and_what_is_filled_in() {
    let server = empty().prompt("p", prompt().complete("n", echo)).build().unwrap();
    let mut request = complete(prompt_ref("p"), "n", "4");
    request["params"]["context"] = json!({"arguments": {"unit": "kg"}});
    for revision in Revision::all() {
        assert_eq!(
            suggested(&server, revision, request.clone()),
            json!({"values": ["n", "4", "kg"]})
        );
        let other = complete(prompt_ref("p"), "other", "");
        assert_eq!(suggested(&server, revision, other), json!({"values": []}));
    }
}

#[test]
fn values_past_a_hundred_are_cut_off_and_counted() {
    let numbers = |query: CompletionQuery| {
        Ok(Vec::from_iter((0..query.value.parse::<u8>()?).map(|it| it.to_string())))
    };
    let server = empty().prompt("p", prompt().complete("n", numbers)).build().unwrap();
    for (count, expected) in [("100", json!([null, null])), ("101", json!([101, true]))] {
        let completion = suggested(&server, MODERN, complete(prompt_ref("p"), "n", count));
        assert_eq!(completion["values"].as_array().unwrap().len(), 100);
        assert_eq!(json!([completion["total"], completion["hasMore"]]), expected);
    }
}

#[test]
fn a_reference_to_nothing_is_invalid_params() {
    let server = empty().prompt("p", prompt().complete("n", echo)).build().unwrap();
    for (request, fault) in [
        (complete(prompt_ref("other"), "n", ""), "other"),
        (complete(wire::resource_ref("x:{n}"), "n", ""), "x:{n}"),
        (complete(json!({"type": "ref/tool", "name": "p"}), "n", ""), "`ref`"),
        (request(1, "completion/complete", json!({"ref": prompt_ref("p")})), "argument"),
    ] {
        assert_error(&respond(&server, MODERN, request), -32602, &[fault]);
    }
}

#[test]
fn completion_is_offered_only_if_something_completes() {
    let server = empty().prompt("p", prompt()).build().unwrap();
    assert_error(&respond(&server, LEGACY, complete(prompt_ref("p"), "n", "")), -32601, &[]);
}

#[cfg(feature = "resources")]
#[test]
fn a_template_completes_its_variables_and_a_plain_resource_has_none() {
    let template = ResourceTemplate::new(|| "").complete("n", echo);
    let server = empty().resource_template("x:{n}", template).resource("x:a", Resource::new(|| ""));
    let server = server.build().unwrap();
    for (uri, values) in [("x:{n}", json!(["n", "4"])), ("x:a", json!([]))] {
        let request = complete(wire::resource_ref(uri), "n", "4");
        assert_eq!(suggested(&server, MODERN, request), json!({"values": values}));
    }
}
