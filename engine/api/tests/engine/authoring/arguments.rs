//! Which arguments reach a handler, and what a model is told of the rest.

use std::collections::BTreeMap;

use super::{schemas::*, *};

/// Sends the arguments exactly as they are spelled.
fn send(server: &Server, arguments: &str) -> Value {
    let mut client = Connection::to(server);
    client.send(modern(call(1, "t", json!("?"))).to_string().replace(r#""?""#, arguments));
    only(client.receive(1))
}

/// Each type takes the first text just as it takes the second.
macro_rules! accepts {
    ($($type:ty: $sent:literal => $meant:literal)*) => {$(
        let response = send(&echo::<$type>(), $sent);
        let expected = json!(serde_json::from_str::<$type>($meant).unwrap());
        assert_eq!(response["result"]["structuredContent"], expected, "{}: {response}", $sent);
    )*};
}

macro_rules! refuses {
    ($($type:ty: $sent:literal => $parts:expr;)*) => {$(
        assert_tool_error(&send(&echo::<$type>(), $sent), &$parts);
    )*};
}

#[test]
fn a_whole_number_is_an_integer_however_it_is_written() {
    accepts! {
        Count: r#"{"n":2.0}"# => r#"{"n":2}"#
        Count: r#"{"n":-2e1}"# => r#"{"n":-20}"#
        Field<u64>: r#"{"value":-0.0}"# => r#"{"value":0}"#
        Field<Option<Id>>: r#"{"value":2.00}"# => r#"{"value":2}"#
        Field<Vec<Option<u64>>>: r#"{"value":[2.0,null]}"# => r#"{"value":[2,null]}"#
        Field<(u8, String)>: r#"{"value":[2.0,"2.0"]}"# => r#"{"value":[2,"2.0"]}"#
        Field<Scalar>: r#"{"value":2.0}"# => r#"{"value":2}"#
        Field<Mixed>: r#"{"value":{"Level":2.0}}"# => r#"{"value":{"Level":2}}"#
        Shape: r#"{"kind":"circle","radius":2.0}"# => r#"{"kind":"circle","radius":2}"#
        Flat: r#"{"top":true,"n":1.0,"x":2.0}"# => r#"{"top":true,"n":1,"x":2}"#
        Expr: r#"{"op":"Not","of":{"op":"Literal","n":2.0}}"# => r#"{"op":"Not","of":{"op":"Literal","n":2}}"#
        Field<BTreeMap<u32, Count>>: r#"{"value":{"1":{"n":2.0}}}"# => r#"{"value":{"1":{"n":2}}}"#
    }
}

#[test]
fn null_for_an_optional_input_is_absence() {
    accepts! {
        Field<Option<Colour>>: r#"{"value":null}"# => "{}"
        Field<Option<Tree>>: r#"{"value":null}"# => "{}"
        Settings: r#"{"searchText":"","page":null,"tags":null,"speed":null}"# => r#"{"searchText":""}"#
        Shape: r#"{"kind":"circle","radius":1,"label":null}"# => r#"{"kind":"circle","radius":1}"#
        Field<Lookup>: r#"{"value":{"name":"","limit":null}}"# => r#"{"value":{"name":""}}"#
        Field<Tree>: r#"{"value":{"size":1,"children":[{"size":2,"children":[],"next":null}]}}"#
            => r#"{"value":{"size":1,"children":[{"size":2,"children":[]}]}}"#
        Field<BTreeMap<u32, Lookup>>: r#"{"value":{"1":{"name":"","limit":null}}}"# => r#"{"value":{"1":{"name":""}}}"#
    }
}

#[test]
fn a_type_that_tells_null_from_absence_sees_the_null() {
    fn present<'de, D: serde::Deserializer<'de>>(field: D) -> Result<Option<Option<u8>>, D::Error> {
        Option::deserialize(field).map(Some)
    }
    #[derive(Deserialize, JsonSchema)]
    struct Patch {
        #[serde(default, deserialize_with = "present")]
        age: Option<Option<u8>>,
    }
    let server = serve(Tool::new(|patch: Patch| format!("{:?}", patch.age)));
    assert_eq!(text(&send(&server, r#"{"age":null}"#)), "Some(None)");
    assert_eq!(text(&send(&server, "{}")), "None");
}

#[test]
fn nothing_else_is_coerced() {
    accepts! {
        Field<String>: r#"{"value":"{\"a\":[1]}"}"# => r#"{"value":"{\"a\":[1]}"}"#
        Field<Value>: r#"{"value":["[1]",2.0,{"a":null}]}"# => r#"{"value":["[1]",2.0,{"a":null}]}"#
        Count: r#"{"n":1,"unknown":null}"# => r#"{"n":1}"#
    }
}

#[test]
fn a_wrong_argument_is_named() {
    refuses! {
        Count: r#"{"n":2.5}"# => ["`n`"];
        Count: r#"{"n":"2"}"# => ["`n`"];
        Count: r#"{"n":null}"# => ["`n`"];
        Count: r#"{"n":2147483648}"# => ["`n`"];
        Field<u64>: r#"{"value":18446744073709551616}"# => ["`value`"];
        Field<u64>: "{}" => ["value"];
        Field<Count>: r#"{"value":"{\"n\":1}"}"# => ["`value`"];
        Field<Count>: r#"{"value":{"n":"1"}}"# => ["`value.n`"];
        Field<Colour>: r#"{"value":"Blue"}"# => ["`value`", "Red", "Green"];
        Settings: r#"{"searchText":"","serchText":""}"# => ["serchText"];
        Shape: r#"{"kind":"circle"}"# => ["radius"];
        Field<Shape>: r#"{"value":{"kind":"circle"}}"# => ["`value`", "radius"];
    }
}

#[test]
fn the_type_wanted_is_named_even_among_alternatives() {
    refuses! {
        Count: r#"{"n":"2"}"# => ["`n`", "integer"];
        Field<Count>: r#"{"value":"{\"n\":1}"}"# => ["`value`", "object"];
        Field<Count>: r#"{"value":[1]}"# => ["`value`", "object"];
        Field<Vec<Option<u64>>>: r#"{"value":["2"]}"# => ["`value.0`", "integer"];
        Field<Scalar>: r#"{"value":true}"# => ["`value`", "integer", "string"];
        Field<Shape>: r#"{"value":"{}"}"# => ["`value`", "object"];
        Field<Shape>: r#"{"value":{"kind":"square","n":"2"}}"# => ["`value.n`", "integer"];
        Field<Shape>: r#"{"value":{"kind":"star"}}"# => ["`value.kind`", "circle", "square", "dot"];
        Field<Lookup>: r#"{"value":{"id":"2"}}"# => ["`value.id`", "integer"];
        Field<Lookup>: r#"{"value":{}}"# => ["`value`", "forms"];
        Field<Mixed>: r#"{"value":{"Level":"2"}}"# => ["`value.Level`", "integer"];
        Field<Mixed>: r#"{"value":"On"}"# => ["`value`", "Off"];
        Shape: r#"{"kind":"square","n":"2"}"# => ["`n`", "integer"];
        Shape: "{}" => ["kind"];
        Expr: r#"{"op":"Not","of":{"op":"Literal","n":"2"}}"# => ["`of.n`", "integer"];
    }
}

#[test]
fn constraints_are_enforced_and_a_repeated_key_does_not_get_past_them() {
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Digit(#[schemars(range(max = 9))] u8);
    refuses! {
        Field<Digit>: r#"{"value":10}"# => ["`value`", "9"];
        Field<Digit>: r#"{"value":10.0}"# => ["`value`", "9"];
        Field<Digit>: r#"{"value":1,"value":10}"# => ["`value`"];
        BTreeMap<String, Digit>: r#"{"a":1,"a":10}"# => ["`a`"];
        BTreeMap<String, Digit>: r#"{"a":1,"\u0061":10}"# => ["`a`"];
    }
}

#[test]
fn a_sound_alternative_is_not_blamed_for_another_fields_fault() {
    let response = send(&echo::<BTreeMap<String, Loose>>(), r#"{"sound":{"n":"one"},"wrong":1}"#);
    assert_tool_error(&response, &["`wrong`"]);
    assert!(!text(&response).contains("sound"), "{response}");
}

#[test]
fn json_that_no_value_can_hold_is_a_tool_error() {
    refuses! {
        Field<String>: r#"{"value":"\ud800"}"# => ["Invalid arguments"];
        Field<u64>: r#"{"value":1e999}"# => ["Invalid arguments"];
    }
}

#[test]
fn huge_wrong_arguments_do_not_make_a_huge_error() {
    let arguments = json!({"value": vec!["x".repeat(1000); 100]}).to_string();
    let response = send(&echo::<Field<Vec<Option<u64>>>>(), &arguments);
    assert_tool_error(&response, &["value"]);
    assert!(text(&response).len() < 1000);
}

#[test]
fn input_nested_to_the_limit_is_judged_without_trying_every_path() {
    let wrap = |of, op| json!({"op": op, "of": of});
    let nest = |leaf: Value| ["Not", "Twice"].repeat(45).into_iter().fold(leaf, wrap).to_string();
    let server = echo::<Expr>();
    let accepted = send(&server, &nest(json!({"op": "Literal", "n": 1.0})));
    assert_eq!(accepted["result"]["structuredContent"]["op"], "Twice");
    assert_tool_error(&send(&server, &nest(json!({"op": "Literal", "n": "1"}))), &["Invalid"]);
}

/// serde buffers such a type, which with `arbitrary_precision` cannot take a number from text.
#[test]
fn a_fraction_reaches_a_tagged_enum() {
    #[derive(Deserialize, Serialize, JsonSchema)]
    #[serde(tag = "unit")]
    enum Length {
        Metres { n: f64 },
    }
    accepts! {
        Length: r#"{"unit":"Metres","n":2}"# => r#"{"unit":"Metres","n":2}"#
    }
    let response = send(&echo::<Length>(), r#"{"unit":"Metres","n":1.5}"#);
    assert_eq!(response["result"]["structuredContent"]["n"], 1.5, "{response}");
}

#[test]
fn a_whole_number_with_a_fraction_is_read_exactly_whatever_its_size() {
    #[derive(Deserialize, JsonSchema)]
    struct Large {
        n: u64,
    }
    let tool = Tool::new(|large: Large| large.n.to_string());
    let arguments = serde_json::from_str(r#"{"n":8226161561168607.0}"#).unwrap();
    let result = tool.call(arguments, &TestContext::new().build()).wait().unwrap();
    assert_eq!(result.text(), "8226161561168607");
}
