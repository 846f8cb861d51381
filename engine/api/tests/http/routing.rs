//! The headers that mirror a modern request's body.

use crate::*;

fn world() -> World {
    let mirrored = |kind, name| json!({"type": kind, "x-mcp-header": name});
    let properties = json!({
        "region": mirrored("string", "Region"),
        "count": mirrored("integer", "Count"),
        "deep": {"type": "object", "properties": {"dry": mirrored("boolean", "Dry")}},
    });
    let schema = json!({"type": "object", "properties": properties});
    let routed = Tool::new(async |_: Value| "routed").input_schema(schema);
    World::build(HttpOptions::new(), |server| server.tool("routed", routed))
}

fn routed(arguments: Value) -> Request {
    post_modern(call(1, "routed", arguments))
}

#[track_caller]
fn assert_mismatch(request: Request, header: &str) {
    let answer = world().send(request).json(400);
    assert_error(&answer, -32020, &[header]);
    assert_eq!(answer["id"], 1);
}

#[track_caller]
fn assert_routed(request: Request) {
    assert_eq!(text(&world().send(request).json(200)), "routed");
}

#[test]
fn a_standard_header_must_be_there_once_and_agree() {
    for (name, other) in
        [("mcp-protocol-version", "2025-11-25"), ("mcp-method", "Tools/Call"), ("mcp-name", "echo")]
    {
        assert_mismatch(routed(json!({})).without(name), name);
        assert_mismatch(routed(json!({})).set(name, other), name);
        assert_mismatch(routed(json!({})).also(name, other), name);
    }
}

#[test]
fn a_header_may_be_repeated_padded_or_encoded() {
    assert_routed(routed(json!({})).also("mcp-name", "routed"));
    assert_routed(routed(json!({})).set("mcp-name", " routed\t"));
    assert_routed(routed(json!({})).set("mcp-name", "=?base64?cm91dGVk?="));
}

#[test]
fn the_name_of_a_read_is_its_uri() {
    let read = post_modern(request(1, "resources/read", json!({"uri": "notes://1"})));
    assert_mismatch(read.set("mcp-name", "notes://2"), "notes://1");
}

#[test]
fn a_mirrored_argument_needs_its_header() {
    let west = || routed(json!({"region": "west"}));
    assert_routed(west().set("mcp-param-region", "west").set("mcp-param-unknown", "x"));
    assert_mismatch(west(), "mcp-param-region");
    assert_mismatch(west().set("mcp-param-region", "West"), "mcp-param-region");
    assert_mismatch(west().set("mcp-param-region", "west").also("mcp-param-region", "x"), "twice");
}

#[test]
fn an_absent_or_null_argument_has_no_header() {
    assert_routed(routed(json!({})));
    assert_eq!(world().status(routed(json!({"region": null}))), 200);
    assert_mismatch(routed(json!({})).set("mcp-param-region", "west"), "mcp-param-region");
    assert_mismatch(routed(json!({"region": null})).set("mcp-param-region", "null"), "region");
}

#[test]
fn encoded_values_are_decoded_before_they_are_compared() {
    let with =
        |value: &str, header| routed(json!({"region": value})).set("mcp-param-region", header);
    assert_routed(with("Hello, 世界", "=?base64?SGVsbG8sIOS4lueVjA==?="));
    assert_routed(with(" padded ", "=?base64?IHBhZGRlZCA=?="));
    assert_routed(with("=?base64?literal?=", "=?base64?PT9iYXNlNjQ/bGl0ZXJhbD89?="));
    assert_routed(with("", ""));
    assert_mismatch(with("世界", "世界"), "ASCII");
    assert_mismatch(with("Hello", "=?base64?SGVsbG8?="), "base64");
    assert_mismatch(with("Hello", "=?BASE64?SGVsbG8=?="), "mcp-param-region");
}

#[test]
fn integers_compare_as_numbers_and_strings_do_not() {
    assert_routed(routed(json!({"count": 42})).set("mcp-param-count", "42.0"));
    assert_routed(routed(json!({"count": -42.0})).set("mcp-param-count", "-42"));
    assert_mismatch(routed(json!({"count": 42})).set("mcp-param-count", "42.5"), "count");
    assert_mismatch(routed(json!({"region": "42"})).set("mcp-param-region", "42.0"), "region");
}

#[test]
fn a_nested_argument_is_mirrored() {
    let dry = || routed(json!({"deep": {"dry": true}}));
    assert_routed(dry().set("mcp-param-dry", "true"));
    assert_mismatch(dry().set("mcp-param-dry", "false"), "mcp-param-dry");
}

#[test]
fn a_mirrored_key_that_is_given_twice_is_refused() {
    let body = modern(call(1, "routed", json!({"region": "west", "twin": "east"}))).to_string();
    for header in ["west", "east"] {
        let mut request = routed(json!({})).set("mcp-param-region", header);
        *request.0.body_mut() = post(body.replace("twin", "region")).0.into_body();
        assert_mismatch(request, "region");
    }
}

#[test]
fn legacy_requests_need_no_routing_headers() {
    let world = world();
    let request = world.session().post(call(1, "routed", json!({"region": "west"})));
    assert_eq!(text(&world.send(request).json(200)), "routed");
}
