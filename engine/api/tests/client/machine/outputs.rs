//! A tool's result is held to the output schema in its listing.

use super::*;

fn listing(count_type: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"count": {"type": count_type}}});
    json!({"tools": [{"name": "echo", "inputSchema": {"type": "object"}, "outputSchema": schema}]})
}

fn counted(count: Value) -> Value {
    json!({"content": [], "structuredContent": {"count": count}})
}

fn listed(revision: Revision, listing: Value) -> Script {
    let mut script = Script::of(revision);
    script.start(Operation::request("tools/list"));
    script.reply("tools/list", listing);
    script.outcome().unwrap();
    script
}

/// A call whose result breaks the listed schema.
fn suspicious(revision: Revision) -> Script {
    let mut script = listed(revision, listing("integer"));
    script.start(call());
    script.reply("tools/call", counted(json!("many")));
    script
}

#[track_caller]
fn assert_refused(outcome: Result<Value, ClientError>) {
    let error = assert_fails(outcome, Decode, &["/count"]);
    assert_eq!(error.tool_result().unwrap().structured_content, Some(json!({"count": "many"})));
}

#[test]
fn a_result_that_breaks_the_schema_is_an_error_that_carries_it() {
    for revision in [LEGACY, MODERN] {
        let mut script = suspicious(revision);
        script.reply("tools/list", listing("integer"));
        assert_refused(script.outcome());
        assert!(script.machine.is_idle());
    }
}

#[test]
fn the_result_of_a_task_is_held_to_it_and_a_handle_is_not() {
    let mut script = listed(MODERN, listing("integer"));
    let handle = json!({"resultType": "task", "taskId": "t", "status": "working"});
    script.start(call().hand_over_task());
    script.reply("tools/call", handle.clone());
    assert_eq!(script.outcome().unwrap(), handle);

    script.start(call());
    script.reply("tools/call", handle);
    script.wait(seconds(1));
    script.reply("tasks/get", json!({"status": "completed", "result": counted(json!("many"))}));
    script.reply("tools/list", listing("integer"));
    assert_refused(script.outcome());
    script.assert_silent();
}

#[test]
fn a_list_that_has_changed_since_costs_no_result() {
    for current in [listing("string"), json!({"tools": []})] {
        let mut script = suspicious(LEGACY);
        script.reply("tools/list", current);
        assert_eq!(script.outcome().unwrap(), counted(json!("many")));
    }
}

#[test]
fn a_list_that_is_replaced_during_the_call_costs_no_result() {
    let mut script = listed(LEGACY, listing("integer"));
    script.start(call());
    let request = script.expect("tools/call");
    script.start(Operation::request("tools/list"));
    script.reply("tools/list", listing("string"));
    script.effects();
    script.receive(result(&request, counted(json!(1))));
    assert_eq!(script.outcome().unwrap(), counted(json!(1)));
}

#[test]
fn results_are_still_checked_after_a_change_or_a_new_session() {
    let mut script = listed(LEGACY, listing("integer"));
    script.receive(notification(TOOLS_CHANGED, json!({})));
    script.machine.session_lost(script.now);
    script.reply("initialize", greeting(LEGACY, everything()));
    script.expect("notifications/initialized");
    script.start(call());
    script.reply("tools/call", counted(json!("many")));
    script.reply("tools/list", listing("integer"));
    assert_refused(script.outcome());
}

#[test]
fn a_list_that_is_still_fresh_is_not_asked_for_again() {
    let mut fresh = listing("integer");
    fresh["ttlMs"] = 60_000.into();
    let mut script = listed(MODERN, fresh);
    script.start(call());
    script.reply("tools/call", counted(json!("many")));
    assert_refused(script.outcome());
}

#[test]
fn the_caller_gets_the_result_whatever_becomes_of_the_second_listing() {
    let mishaps: [fn(&mut Script); 4] = [
        |script| script.fail("tools/list", broken()),
        |script| script.wait(seconds(60)),
        |script| script.wait(seconds(600)),
        |script| script.machine.close(),
    ];
    for mishap in mishaps {
        let mut script = suspicious(LEGACY);
        mishap(&mut script);
        let Some(ClientEffect::Finished { outcome, .. }) = script.machine.poll_effect() else {
            panic!("the call goes on")
        };
        assert_refused(outcome.and_then(|it| it.decode()));
    }
}

#[test]
fn a_result_that_fits_or_owes_nothing_passes_with_no_further_request() {
    let failed = json!({"content": [], "isError": true, "structuredContent": {"count": "none"}});
    for (revision, call, result) in [
        (MODERN, call(), counted(json!(1))),
        (MODERN, call(), failed),
        (MODERN, call().unchecked(), counted(json!("many"))),
        (MODERN, operation("tools/call", json!({"name": "unlisted"})), counted(json!("many"))),
        (Revision::V2025_03_26, call(), said("1")),
    ] {
        let mut script = listed(revision, listing("integer"));
        script.start(call);
        script.reply("tools/call", result.clone());
        assert_eq!(script.outcome().unwrap(), result);
        script.assert_silent();
    }
}

#[test]
fn structured_content_is_owed_where_the_revision_can_carry_it() {
    let null = json!({"content": [], "structuredContent": null});
    for (revision, kind, result, is_sound) in [
        (LEGACY, "object", said("{}"), false),
        (LEGACY, "integer", said("1"), true),
        (MODERN, "integer", said("1"), false),
        (MODERN, "null", null, true),
    ] {
        let mut script = Script::of(revision);
        script.start(call().output_schema(&json!({"type": kind})));
        script.reply("tools/call", result);
        assert_eq!(script.outcome().is_ok(), is_sound, "{revision} {kind}");
    }
}
