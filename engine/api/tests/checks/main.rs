//! The checks of generated schemas, which hold with and without the `validation` feature.

#![cfg(feature = "system")]

#[cfg(feature = "validation")]
mod agreement;
mod aliases;
mod cases;
#[cfg(feature = "validation")]
mod oracle;
mod strings;

use mcp_engine::{Json, Server, Tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use self::cases::{Field, run, types};

/// What a handler of `T` is given, or what the caller is told.
fn echo<T: DeserializeOwned + Serialize + JsonSchema + 'static>(
    arguments: Value,
) -> Result<Value, String> {
    let tool = Tool::new(|input: T| Json(input));
    Server::builder("checks", "1").tool("t", tool.clone()).build().unwrap();
    run(&tool, &arguments)
}

#[track_caller]
fn assert_refused(outcome: Result<Value, String>, parts: &[&str]) {
    let fault = outcome.unwrap_err();
    assert!(parts.iter().all(|part| fault.contains(part)), "{fault}");
}

#[test]
fn every_ordinary_derive_is_enforced_in_every_build() {
    for case in cases::all() {
        run(&case.reader, &case.sample).unwrap();
        run(&case.writer, &case.sample).unwrap_or_else(|it| panic!("{}: {it}", case.name));
        assert_refused(run(&case.reader, &json!({"value": "?"})), &["`value`"]);
        assert!(run(&case.writer, &json!({"value": "?"})).is_err(), "{}", case.name);
    }
}

#[test]
fn a_fault_names_the_field_and_what_would_fit() {
    for (field, value, fault) in [
        ("count", json!(999), "`count`: the value is greater than the maximum of 5"),
        ("ratio", json!(-0.6), "`ratio`: the value is less than the minimum of -0.5"),
        ("name", json!("éééé"), "`name`: the value is longer than 3 characters"),
        ("name", json!(""), "`name`: the value is shorter than 1 character"),
        ("list", json!(["a", "a", "a"]), "`list`: the value has more than 2 items"),
        ("list", json!(["a b"]), r#"`list.0`: the value does not match "^\S+$""#),
    ] {
        assert_refused(echo::<cases::Limited>(json!({field: value})), &[fault]);
    }
    let zero = echo::<Field<std::num::NonZeroI8>>(json!({"value": 0}));
    assert_refused(zero, &["`value`: the value may not be 0"]);
}

#[test]
fn a_recursive_untagged_enum_is_judged_without_trying_every_path() {
    types! {
        #[serde(untagged)]
        enum Chain { Left { next: Box<Chain> }, Right { next: Box<Chain>, z: Option<u8> }, End(u8) }
    }
    let tool = Tool::new(|_: Field<cases::Unread<Chain>>| Json(true));
    let nest = |end| json!({"value": (0..90).fold(end, |next, _| json!({"next": next}))});
    assert!(run(&tool, &nest(json!(1))).is_ok());
    assert_refused(run(&tool, &nest(json!("?"))), &["nested too deeply"]);
}

#[cfg(feature = "validation")]
#[test]
fn a_written_recursive_choice_blames_the_alternative_that_was_meant() {
    let variant = |op: &str, key: &str, value: Value| json!({"required": ["op", key], "properties": {"op": {"const": op}, key: value}});
    let tool = Tool::new(|_: Value| Json(true)).input_schema(json!({
        "type": "object",
        "oneOf": [
            variant("end", "n", json!({"multipleOf": 2})),
            variant("not", "to", json!({"$ref": "#"})),
            variant("neg", "to", json!({"$ref": "#"})),
        ],
    }));
    let nest =
        |n: u8| (0..40).fold(json!({"op": "end", "n": n}), |to, _| json!({"op": "not", "to": to}));
    assert!(run(&tool, &nest(2)).is_ok());
    assert_refused(run(&tool, &nest(3)), &["to.n`", "multiple of 2"]);
    assert_refused(run(&tool, &json!({"op": "?"})), &["`op`", "end", "neg"]);
}

#[cfg(feature = "validation")]
#[test]
fn a_keyword_that_the_table_lacks_is_enforced_under_an_alias_too() {
    types! {
        struct Even {
            #[serde(alias = "m")] #[schemars(extend("multipleOf" = 2))] n: u8,
            #[schemars(regex(pattern = "^(?!a)"))] word: Option<String>,
        }
    }
    assert_eq!(echo::<Even>(json!({"m": 2, "word": "b"})).unwrap()["n"], 2);
    assert_refused(echo::<Even>(json!({"m": 3})), &["`n`", "multiple of 2"]);
    assert_refused(echo::<Even>(json!({"n": 2, "word": "a"})), &["`word`", "does not match"]);
}
