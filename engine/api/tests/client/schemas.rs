//! `call_tool_as` against an output schema that the server wrote, and so may be hostile.

use crate::*;

/// The outcome, and the client's diagnostics.
fn call(schema: Value, value: Value) -> (Result<Value, ClientError>, Vec<String>) {
    let same = mcp_engine::Tool::new(|input: Value| mcp_engine::Json(input["value"].clone()));
    let diagnostics = Log::new();
    let noted = diagnostics.clone();
    let host = host().on_diagnostic(move |it| noted.push(it.to_string()));
    let Pair { clock, client, .. } = Pair::join(host, |it| it.tool("same", same)).unwrap();
    let tool = wire::Tool::new("same", json!({})).output_schema(schema);
    (clock.run(client.call_tool_as(&tool, json!({"value": value}))), diagnostics.take())
}

#[track_caller]
fn check(schema: Value, value: Value) -> Result<Value, ClientError> {
    let (outcome, diagnostics) = call(schema, value);
    assert!(diagnostics.is_empty(), "{diagnostics:?}");
    outcome
}

#[track_caller]
fn assert_unchecked(schema: Value, value: Value, reason: &str) {
    let (outcome, diagnostics) = call(schema, value.clone());
    assert_eq!(outcome.unwrap(), value);
    assert_mentions(only(diagnostics), &["`same` went unchecked", reason]);
}

/// Definitions, of which `d0` leads to `last` in 2^`levels` ways.
fn doubling(levels: usize, last: Value) -> Value {
    let next = |n: usize| json!({"$ref": format!("#/$defs/d{}", n + 1)});
    let steps = (0..levels).map(|n| (format!("d{n}"), json!({"allOf": [next(n), next(n)]})));
    steps.chain([(format!("d{levels}"), last)]).collect()
}

fn nested_unevaluated() -> Value {
    (0..40).fold(json!({}), |inner, _| json!({"anyOf": [inner], "unevaluatedProperties": true, "unevaluatedItems": false}))
}

#[test]
fn a_result_is_held_to_its_schema_and_the_fault_is_named_without_the_value() {
    let schema = json!({"properties": {"next": {"$ref": "#"}, "n": {"$ref": "#/$defs/a%20count"}}, "$defs": {"a count": {"type": "integer"}}});
    let good = json!({"next": {"next": {"n": 1}}});
    assert_eq!(check(schema.clone(), good.clone()).unwrap(), good);
    let error =
        assert_fails(check(schema, json!({"next": {"n": "hunter2"}})), Decode, &["/next/n"]);
    assert!(!error.to_string().contains("hunter2"));
}

#[test]
fn a_schema_that_is_broken_or_leads_elsewhere_costs_no_result() {
    for (schema, fault) in [
        (json!({"type": 7}), "unusable"),
        (json!({"$ref": "other.json"}), "no part of it"),
        (json!({"$dynamicRef": "#a"}), "$dynamicRef"),
        (
            json!({"$ref": "#/$defs/a/not", "$defs": {"a": {"$id": "urn:a", "not": {}}}}),
            "holds another",
        ),
        (json!({"description": "x".repeat(300_000)}), "longer than"),
    ] {
        assert_unchecked(schema, json!({}), fault);
    }
}

#[test]
fn a_pattern_never_backtracks() {
    let schema = json!({"properties": {"a": {"pattern": "^(a+)+$"}}});
    assert_fails(check(schema, json!({"a": "a".repeat(200) + "!"})), Decode, &["/a"]);
}

#[test]
fn patterns_are_counted_wherever_they_are() {
    let many = Value::from_iter((0..65).map(|n| (format!("^{n}"), json!({}))));
    assert_unchecked(json!({"patternProperties": many}), json!({}), "patterns");
}

#[test]
fn references_that_loop_or_multiply_are_not_followed() {
    let mut disguised = doubling(60, json!({}));
    disguised["%640"] = json!({});
    for schema in [
        json!({"$ref": "#"}),
        json!({"$ref": "#/$defs/d0", "$defs": doubling(60, json!({}))}),
        json!({"$ref": "#/$defs/%640", "$defs": disguised}),
        nested_unevaluated(),
    ] {
        assert_unchecked(schema, json!({"a": 1}), "too costly");
    }
}

#[test]
fn a_keyword_that_reads_much_counts_for_as_much() {
    let (long, name) = (json!({"a": Vec::from_iter(0..9000)}), "n".repeat(200_000));
    for (last, value) in [
        (json!({"const": long}), long.clone()),
        (json!({"enum": [long]}), long.clone()),
        (json!({"properties": {"a": {"uniqueItems": true}}}), json!({"a": [long]})),
        (json!({"propertyNames": {"pattern": "n$"}}), json!({name: 1})),
    ] {
        let schema = json!({"$ref": "#/$defs/d0", "$defs": doubling(12, last)});
        assert_unchecked(schema, value, "too costly");
    }
}

#[test]
fn a_part_that_the_value_never_reaches_is_bounded_too() {
    let link =
        |n: usize| (format!("d{n}"), json!({"items": {"$ref": format!("#/$defs/d{}", n + 1)}}));
    let chain = Value::from_iter((0..5000).map(link).chain([("d5000".into(), json!({}))]));
    let mut unevaluated = doubling(60, json!({}));
    unevaluated["d0"]["unevaluatedProperties"] = false.into();
    for definitions in
        [doubling(60, json!({})), chain, json!({"d0": nested_unevaluated()}), unevaluated]
    {
        println!("{:.80}", definitions.to_string());
        let schema =
            json!({"properties": {"absent": {"$ref": "#/$defs/d0"}}, "$defs": definitions});
        assert_eq!(call(schema, json!({})).0.unwrap(), json!({}));
    }
}

#[test]
fn a_pattern_that_needs_backtracking_is_skipped_and_the_rest_is_checked() {
    let ahead = json!({"pattern": "^(?!x)"});
    let schema = json!({"properties": {
        "not": ahead,
        "plain": {"pattern": "^a"},
        "negated": {"not": {"$ref": "#/properties/not"}},
        "either": {"oneOf": [ahead, {"pattern": "^x"}]},
        "map": {"patternProperties": {"^(?!x)": {}}, "additionalProperties": false},
    }, "additionalProperties": false});
    let good = json!({"not": "a", "plain": "a", "negated": "x", "either": "x", "map": {"a": 1}});
    assert_eq!(check(schema.clone(), good.clone()).unwrap(), good);
    assert_fails(check(schema, json!({"plain": "b"})), Decode, &["/plain"]);
}

#[test]
fn a_call_can_opt_out_and_an_error_carries_the_result() {
    let Pair { clock, client, .. } = Pair::join(host(), |it| it).unwrap();
    let name = Name { name: "Ada".into() };
    let tool = wire::Tool::new("echo", json!({})).output_schema(json!({"required": ["age"]}));
    let unfit_schema = clock.run(client.call_tool_as::<Name>(&tool, &name));
    let unfit_type = clock.run(client.call_tool_as::<u8>(&tool, &name).unchecked());
    for error in
        [assert_fails(unfit_schema, Decode, &["age"]), assert_fails(unfit_type, Decode, &["u8"])]
    {
        assert_eq!(error.tool_result().unwrap().structured_content, Some(json!(name)));
    }
    assert_eq!(clock.run(client.call_tool_as::<Name>(&tool, &name).unchecked()).unwrap(), name);
}
