//! One request from its start to its end, and servers that misbehave meanwhile.

use super::*;

#[test]
fn what_the_server_does_not_offer_fails_without_being_sent() {
    let methods = [
        "tools/list",
        "tools/call",
        "prompts/get",
        "resources/read",
        "completion/complete",
        "tasks/get",
    ];
    let cases = methods.into_iter().flat_map(|it| [(LEGACY, it), (MODERN, it)]);
    for (revision, method) in cases.chain([(MODERN, "ping"), (LEGACY, "server/discover")]) {
        let mut script = Script::ready(config(), revision, json!({}));
        script.start(Operation::request(method));
        assert_fails(script.outcome(), Protocol, &["does not offer", method]);
        script.assert_silent();
    }
}

#[test]
fn responses_find_their_calls_in_any_order_and_in_a_batch() {
    let mut script = Script::of(Revision::V2025_03_26);
    let started = [script.start(call()), script.start(call())];
    let sent = script.sent();
    let as_string = json!({"id": sent[0]["id"].to_string()});
    script.receive(json!([result(&sent[1], said("b")), result(&as_string, said("a"))]));
    let ended = script.effects().into_iter().map(|effect| match effect {
        ClientEffect::Finished { operation, outcome, .. } => {
            (operation, outcome.unwrap().decode::<Value>().unwrap())
        }
        other => panic!("{other:?}"),
    });
    assert_eq!(Vec::from_iter(ended), [(started[1], said("b")), (started[0], said("a"))]);
    assert!(script.machine.is_idle());
}

#[test]
fn a_callers_meta_has_each_key_once_and_cannot_replace_the_machines() {
    let mut script = Script::of(MODERN);
    let params = json!({"_meta": {"a": 1, "b": 1, meta::PROTOCOL_VERSION: "1999"}});
    script.start(operation("x/y", params).meta("b", 2).meta(meta::PROGRESS_TOKEN, 0));
    let sent = &script.expect("x/y")["params"]["_meta"];
    let found = ["a", "b", meta::PROTOCOL_VERSION, meta::PROGRESS_TOKEN].map(|key| &sent[key]);
    assert_eq!(json!(found), json!([1, 2, MODERN.as_str(), null]));
}

#[test]
fn noise_is_reported_and_never_answered() {
    for noise in [
        "Listening...",
        r#"{"level":"info","id":3}"#,
        "[]",
        "7",
        r#"{"jsonrpc":"2.0","id":99,"result":{}}"#,
    ] {
        let mut script = Script::of(LEGACY);
        script.receive(noise);
        assert!(matches!(only(script.effects()), ClientEffect::Diagnostic(_)), "{noise}");
        script.assert_silent();
    }
}

#[test]
fn unknown_kinds_roles_and_fields_are_delivered() {
    let block =
        json!({"type": "hologram", "annotations": {"audience": ["robot"], "priority": 0.5}});
    let mut script = Script::of(MODERN);
    script.start(call());
    script.reply("tools/call", json!({"content": [block], "new": 1}));
    let called: wire::CallToolResult = serde_json::from_value(script.outcome().unwrap()).unwrap();
    assert_eq!(called.content, std::slice::from_ref(&block));

    script.start(Operation::request("resources/list"));
    let entry = json!({"uri": "a:b", "name": "b", "annotations": block["annotations"], "new": 1});
    script.reply("resources/list", json!({"resources": [entry]}));
    assert_eq!(script.outcome().unwrap()["resources"], json!([entry]));
}

#[test]
fn progress_counts_until_the_result_and_nothing_counts_after_it() {
    let mut script = Script::of(MODERN);
    script.start(call().progress());
    let request = script.expect("tools/call");
    let token = &request["params"]["_meta"]["progressToken"];
    let progress =
        notification("notifications/progress", json!({"progressToken": token, "progress": 0.5}));
    for _ in 0..2 {
        script.receive(&progress);
        script.receive(result(&request, said("ok")));
    }
    assert!(matches!(
        script.effects()[..],
        [ClientEffect::Progress { .. }, ClientEffect::Finished { .. }]
    ));
}

#[test]
fn a_timeout_fails_the_call_and_tells_the_server() {
    let mut script = Script::ready(
        config().limits(Limits::default().call_timeout(seconds(5))),
        LEGACY,
        everything(),
    );
    for (call, limit) in [(call(), 5), (call().timeout(seconds(9)), 9)] {
        script.start(call);
        let request = script.expect("tools/call");
        script.wait(seconds(limit - 1));
        script.assert_silent();
        script.wait(seconds(1));
        assert_fails(script.outcome(), Deadline, &["tools/call", &format!("{limit}s")]);
        assert_eq!(script.expect("notifications/cancelled")["params"]["requestId"], request["id"]);
    }
    assert_eq!(script.machine.poll_timeout(), None);
}

#[test]
fn cancelling_notifies_or_ends_the_exchange_as_the_transport_requires() {
    for (revision, channel, notices, abandoned) in [
        (LEGACY, Channel::Shared, 1, 0),
        (MODERN, Channel::Shared, 1, 0),
        (LEGACY, Channel::Exchanges, 1, 1),
        (MODERN, Channel::Exchanges, 0, 1),
    ] {
        let mut script = Script::ready(config().channel(channel), revision, everything());
        let unsent = script.start(call());
        script.machine.cancel(script.now, unsent);
        script.assert_silent();
        let sent = script.start(call());
        let request = script.expect("tools/call");
        script.machine.cancel(script.now, sent);
        script.receive(result(&request, said("late")));
        assert_eq!((script.sent().len(), script.effects().len()), (notices, abandoned));
    }
}

#[test]
fn a_broken_exchange_is_repeated_only_by_opt_in_and_not_for_ever() {
    let mut script = Script::of(MODERN);
    for (call, attempts) in [(call(), 1), (call().idempotent(), 4)] {
        script.start(call);
        for _ in 0..attempts {
            script.fail("tools/call", broken());
            script.wait(seconds(1));
        }
        assert_fails(script.outcome(), Transport, &["it broke"]);
        script.assert_silent();
    }
}

#[test]
fn a_result_of_the_wrong_kind_or_past_a_limit_fails_its_call_alone() {
    let limits = Limits::default().message_bytes(2000).message_depth(10).message_values(100);
    let mut script = Script::ready(config().limits(limits), MODERN, everything());
    for (answer, fault) in [
        (json!({"resultType": "task"}), "`task`"),
        (json!({"resultType": "input_required"}), "`input_required`"),
        (json!({"resultType": "new"}), "`new`"),
        (json!({"a": "x".repeat(2000)}), "message_bytes"),
        ((0..10).fold(json!({}), |inner, _| json!({"a": inner})), "message_depth"),
        (json!({"a": vec![0; 100]}), "message_values"),
        (json!(7), ""),
    ] {
        script.start(Operation::request("x/y"));
        script.reply("x/y", answer);
        assert_fails(script.outcome(), Protocol, &[fault]);
    }
}

#[test]
fn a_lost_connection_fails_what_is_open_and_what_comes_later() {
    let mut script = Script::of(MODERN);
    script.start(call());
    script.machine.disconnected(script.now, broken());
    assert!(matches!(
        script.effects()[..],
        [ClientEffect::Finished { outcome: Err(_), .. }, ClientEffect::Closed(_)]
    ));
    script.start(call());
    assert_fails(script.outcome(), Transport, &["it broke"]);
    script.assert_silent();
}

#[test]
fn a_flood_of_pings_and_noise_from_a_server_that_does_not_read_stays_bounded() {
    let mut script =
        Script::ready(config().limits(Limits::default().unsent_bytes(1000)), LEGACY, json!({}));
    for id in 0..2000 {
        script.receive(request(id, "ping", json!({})));
        script.receive("noise");
    }
    assert!((1..40).contains(&script.sent().len()));
    assert_eq!(script.effects().len(), 64);
    script.receive(request("again", "ping", json!({})));
    assert_eq!(only(script.sent())["result"], json!({}));
}

/// Has a call answered by `line`, in which `@` stands for its id and `~` for a Latin-1 byte.
fn answered_by(line: &str) -> Script {
    let mut script = Script::of(LEGACY);
    script.start(call());
    let line = line.replace('@', &script.expect("tools/call")["id"].to_string());
    let bytes = Vec::from_iter(line.bytes().map(|byte| if byte == b'~' { 0xe9 } else { byte }));
    script.machine.receive(script.now, Frame::from_bytes(bytes));
    script
}

#[test]
fn a_response_that_cannot_be_read_fails_its_call() {
    for line in [
        r#"{"jsonrpc":"2.0","id":@,"result":{"a":NaN}}"#,
        r#"{"jsonrpc":"2.0","id":@,"result":{"a":"caf~"}}"#,
        r#"{"result":{"a":NaN,"id":77},"jsonrpc":"2.0","id":@}"#,
    ] {
        assert_fails(answered_by(line).outcome(), Protocol, &["Parse error"]);
    }
}

#[test]
fn a_response_is_found_behind_noise_but_a_quoted_request_is_not_answered() {
    for noise in ["working...", "[INFO] caf~ "] {
        let line = format!(r#"{noise}{{"jsonrpc":"2.0","id":@,"result":{{}}}}"#);
        assert_eq!(answered_by(&line).outcome().unwrap(), json!({}));
    }
    for log in [
        r#"got {"jsonrpc":"2.0","id":@,"method":"tools/call"}"#,
        r#"sending {"jsonrpc":"2.0","id":@,"result":{"con..."#,
    ] {
        let mut script = answered_by(log);
        assert!(matches!(only(script.effects()), ClientEffect::Diagnostic(_)));
        script.assert_silent();
    }
}

#[test]
fn an_error_with_no_id_fails_a_call_only_if_no_other_can_be_meant() {
    for (calls, code, fails) in [(1, -32600, true), (2, -32600, false), (1, -32601, false)] {
        let mut script = Script::of(LEGACY);
        (0..calls).for_each(|_| _ = script.start(call()));
        script.sent();
        script.receive(error(&json!({}), code, json!(null)));
        let has_failed =
            |it: &ClientEffect| matches!(it, ClientEffect::Finished { outcome: Err(_), .. });
        assert_eq!(script.effects().iter().any(has_failed), fails);
    }
}

#[test]
fn half_a_surrogate_pair_becomes_the_replacement_character() {
    let line =
        r#"{"jsonrpc":"2.0","id":@,"result":{"a":"\ud83d\ud83e\udd80 \\ud83d \uDC00 \ud83d"}}"#;
    assert_eq!(answered_by(line).outcome().unwrap()["a"], "\u{fffd}🦀 \\ud83d \u{fffd} \u{fffd}");
}
