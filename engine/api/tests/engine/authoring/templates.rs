//! Resource templates: how a URI's variables reach the handler.

use super::*;

#[derive(Deserialize, Serialize, JsonSchema)]
struct Variables {
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    number: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    flag: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    list: Option<Vec<String>>,
}

fn echo() -> ResourceTemplate {
    ResourceTemplate::new(|variables: Variables| Json(variables))
}

fn read_through(template: &str, handler: ResourceTemplate, uri: &str) -> Value {
    respond(&empty().resource_template(template, handler).build().unwrap(), LEGACY, read(uri))
}

#[track_caller]
fn echoed(response: &Value) -> Value {
    let text = response["result"]["contents"][0]["text"].as_str();
    serde_json::from_str(text.unwrap_or_else(|| panic!("{response}"))).unwrap()
}

#[test]
fn variables_are_decoded_once_and_read_as_the_type_of_their_field() {
    for (template, uri, expected) in [
        ("x:{text}", "x:caf%C3%A9%20a+b%2520", json!({"text": "café a+b%20"})),
        ("x:{text}", "x:12", json!({"text": "12"})),
        ("x:{+text}", "x:a..b/..c/d", json!({"text": "a..b/..c/d"})),
        ("x:{+text}", "x:https://a/b", json!({"text": "https://a/b"})),
        ("x:{text}", "x:a,..", json!({"text": "a,.."})),
        ("x:{number}{?flag}", "x:-3?flag=true", json!({"number": -3, "flag": true})),
        ("x:r{?number,flag}", "x:r?number=", json!({})),
        ("x:{list}", "x:a,b", json!({"list": ["a", "b"]})),
        ("x:r{/list*}", "x:r/a%2Cb/c", json!({"list": ["a,b", "c"]})),
    ] {
        let response = read_through(template, echo(), uri);
        assert_eq!(echoed(&response), expected, "{uri}");
        assert_eq!(response["result"]["contents"][0]["uri"], uri);
    }
}

#[test]
fn a_value_that_does_not_fit_is_refused_by_name() {
    assert_error(&read_through("x:{number}", echo(), "x:many"), -32602, &["number"]);
    assert_error(&read_through("x:{text}", echo(), "x:%FF"), -32602, &["text", "UTF-8"]);
}

#[test]
fn a_value_that_leads_out_of_a_folder_is_refused_unless_the_template_allows_it() {
    for (template, uri, passed) in [
        ("x:{text}", "x:..", json!({"text": ".."})),
        ("x:{text}", "x:%2e%2E%2Fa", json!({"text": "../a"})),
        ("x:{text}", "x:a%5C..%5Cb", json!({"text": "a\\..\\b"})),
        ("x:{text}", "x:a%00", json!({"text": "a\0"})),
        ("x:{text}", "x:C%3Aa", json!({"text": "C:a"})),
        ("x:{+text}", "x:/a", json!({"text": "/a"})),
        ("x:{+text}", "x:a/../b", json!({"text": "a/../b"})),
        ("x:r{/list*}", "x:r/a/..", json!({"list": ["a", ".."]})),
        ("x:{+text}", "x:./a", json!({"text": "./a"})),
        ("x:{+text}", "x:a//b", json!({"text": "a//b"})),
        ("x:r{/list*}", "x:r//etc/passwd", json!({"list": ["", "etc", "passwd"]})),
        ("x:{list}", "x:a,..", json!({"list": ["a", ".."]})),
        ("x:{list}", "x:a,%2Fb", json!({"list": ["a", "/b"]})),
        ("x:{list}", "x:%20..", json!({"list": [".."]})),
    ] {
        assert_error(&read_through(template, echo(), uri), -32602, &["Invalid URI"]);
        assert_eq!(echoed(&read_through(template, echo().allow_any_path(), uri)), passed);
    }
}

#[test]
fn a_handler_that_finds_nothing_reports_the_uri() {
    let nothing = ResourceTemplate::new(|_: Count| None::<String>);
    assert_error(&read_through("x:{n}", nothing, "x:7"), -32002, &["x:7"]);
}

#[test]
fn templates_are_listed_apart_from_resources() {
    let server = empty().resource_template("x:{text}", echo().mime_type("a/b")).build().unwrap();
    let expected = json!([{"uriTemplate": "x:{text}", "name": "x:{text}", "mimeType": "a/b"}]);
    let result = |kind| respond(&server, LEGACY, list(kind))["result"].take();
    assert_eq!(result("resources/templates"), json!({"resourceTemplates": expected}));
    assert_eq!(result("resources"), json!({"resources": []}));
}

#[test]
fn a_template_must_have_the_variables_that_are_required_or_completed() {
    for template in [
        ResourceTemplate::new(|count: Count| count.n.to_string()),
        echo().complete("n", Vec::<String>::new),
    ] {
        let error = empty().resource_template("x:{text}", template).build().unwrap_err();
        assert_mentions(error, &["x:{text}", "`n`"]);
    }
}
