//! Finding out the era, and what is declared in each revision.

use super::*;

const PROBE: &str = "server/discover";

fn supported(revisions: &[&str]) -> Value {
    json!({"supported": revisions})
}

#[test]
fn an_operation_waits_for_the_probe_and_then_carries_the_introduction() {
    let mut script = Script::new(config());
    script.start(call());
    let probe = only(script.sent());
    script.receive(result(&probe, discovery(everything())));
    let introduction = &script.expect("tools/call")["params"]["_meta"];
    assert_eq!(introduction[meta::PROTOCOL_VERSION], MODERN.as_str());
    assert_eq!(introduction, &probe["params"]["_meta"]);
}

#[test]
fn any_legacy_error_or_senseless_result_leads_to_initialize() {
    for code in [-32601, -32602, -32600, -32603, -32000, -32002, 0, 1] {
        let mut script = Script::new(config());
        match code {
            1 => drop(script.reply(PROBE, json!({}))),
            _ => script.refuse(PROBE, code, json!(null)),
        }
        let offer = script.reply("initialize", greeting(Revision::V2025_03_26, json!({})));
        assert_eq!(offer["protocolVersion"], LEGACY.as_str());
        script.expect("notifications/initialized");
        assert_eq!(script.revision(), Some(Revision::V2025_03_26));
    }
}

#[test]
fn silence_leads_to_initialize_except_where_each_message_has_an_exchange() {
    for (channel, expected) in
        [(Channel::Shared, json!([PROBE, "initialize"])), (Channel::Exchanges, json!([PROBE]))]
    {
        let mut script = Script::new(config().channel(channel));
        script.wait(seconds(3));
        assert_eq!(column(&script.sent(), "/method"), expected);
        script.wait(seconds(57));
        assert_fails(script.outcome(), Deadline, &["connect_timeout"]);
    }
}

#[test]
fn a_slow_modern_server_is_recognized_in_either_order_of_its_answers() {
    for order in [[0, 1], [1, 0]] {
        let mut script = Script::new(config().channel(Channel::Restartable));
        script.wait(seconds(3));
        let sent = script.sent();
        let answers =
            [result(&sent[0], discovery(json!({}))), error(&sent[1], -32600, json!(null))];
        order.into_iter().for_each(|at| script.receive(&answers[at]));
        assert!(
            matches!(only(script.effects()), ClientEffect::Connected(it) if it.revision == MODERN)
        );
        script.assert_silent();
    }
}

#[test]
fn a_server_that_the_probe_kills_or_upsets_is_restarted_once() {
    for dies in [true, false] {
        let mut script = Script::new(config().channel(Channel::Restartable));
        if dies {
            script.expect(PROBE);
            script.machine.disconnected(script.now, broken());
        } else {
            script.refuse(PROBE, -32601, json!(null));
            script.refuse("initialize", -32600, json!(null));
        }
        assert!(matches!(only(script.effects()), ClientEffect::Restart));
        script.expect("initialize");
        script.machine.disconnected(script.now, broken());
        assert_fails(script.outcome(), Transport, &["it broke"]);
    }
}

#[test]
fn only_a_challenge_to_the_probe_causes_no_fallback() {
    for status in [None, Some(401), Some(403), Some(429), Some(500), Some(503)] {
        let mut script = Script::new(config().channel(Channel::Exchanges));
        let failure = status.map_or(broken(), |it| broken().with_status(it));
        script.fail(PROBE, failure.clone());
        if !matches!(status, Some(401 | 403)) {
            script.fail("initialize", failure);
        }
        assert_eq!(script.outcome().unwrap_err().status(), status);
        script.assert_silent();
    }
}

#[test]
fn a_modern_error_causes_no_fallback() {
    for code in [-32020, -32021, -32022] {
        let mut script = Script::new(config());
        script.refuse(PROBE, code, json!(null));
        assert_fails(script.outcome(), Protocol, &[&code.to_string()]);
        script.assert_silent();
    }
}

#[test]
fn a_refused_version_is_replaced_by_the_best_one_on_offer() {
    let mut script = Script::new(config());
    script.refuse(PROBE, -32022, supported(&["2024-11-05", "2099-01-01", "2025-06-18"]));
    assert_eq!(script.expect("initialize")["params"]["protocolVersion"], "2025-06-18");

    let mut script = Script::new(config());
    script.refuse(PROBE, -32022, supported(&["2099-01-01"]));
    assert_fails(script.outcome(), Protocol, &["2099-01-01", MODERN.as_str()]);
}

#[test]
fn a_server_that_refuses_what_it_offers_causes_no_loop() {
    let mut script = Script::new(config());
    (0..4).for_each(|_| script.refuse(PROBE, -32022, supported(&[MODERN.as_str()])));
    assert_fails(script.outcome(), Protocol, &["keeps refusing"]);

    let mut script = Script::of(MODERN);
    script.start(call());
    (0..4).for_each(|_| script.refuse("tools/call", -32022, supported(&[MODERN.as_str()])));
    assert_fails(script.outcome(), Protocol, &["-32022"]);
}

#[test]
fn a_call_survives_a_server_that_goes_back_a_revision() {
    let mut script = Script::new(config());
    script.reply(PROBE, discovery(everything()));
    script.start(call());
    script.refuse("tools/call", -32022, supported(&[LEGACY.as_str()]));
    script.reply("initialize", greeting(LEGACY, everything()));
    script.expect("notifications/initialized");
    assert_eq!(script.reply("tools/call", said("ok")), json!({"name": "echo"}));
    assert_eq!(script.outcome().unwrap(), said("ok"));
}

#[test]
fn an_answer_to_initialize_in_a_revision_that_cannot_be_is_refused() {
    let mut script = Script::new(config());
    script.refuse(PROBE, -32601, json!(null));
    script.reply("initialize", greeting(MODERN, json!({})));
    assert_fails(script.outcome(), Protocol, &["has none"]);
    assert_fails(Script::new(config().revisions([])).outcome(), Protocol, &["at least one"]);
}

fn declared(revision: Revision, capabilities: Value) -> Value {
    let params = &only(Script::new(declaring(capabilities).revisions([revision])).sent())["params"];
    params.get("capabilities").unwrap_or(&params["_meta"][meta::CLIENT_CAPABILITIES]).clone()
}

#[test]
fn capabilities_are_declared_in_each_revisions_own_form() {
    let all = json!({"elicitation": {"form": {}, "url": {}}, "sampling": {"tools": {}}, "roots": {"listChanged": true}});
    let oldest = json!({"sampling": {}, "roots": {"listChanged": true}});
    let [mut middle, mut modern] = [oldest.clone(), all.clone()];
    middle["elicitation"] = json!({});
    (modern["roots"], modern["extensions"]) = (json!({}), everything()["extensions"].clone());
    let found = Vec::from_iter(Revision::all().map(|it| declared(it, all.clone())));
    assert_eq!(found, [modern, all, middle, oldest.clone(), oldest]);
}

#[test]
fn a_client_that_only_visits_urls_does_not_seem_to_fill_in_forms() {
    assert_eq!(declared(Revision::V2025_06_18, json!({"elicitation": {"url": {}}})), json!({}));
}

#[test]
fn a_change_of_roots_is_told_only_to_a_legacy_server() {
    for revision in [LEGACY, MODERN] {
        let mut script = Script::of(revision);
        script.machine.notify(wire::Notification::new("notifications/roots/list_changed"));
        assert_eq!(script.sent().len(), usize::from(revision == LEGACY));
    }
}

#[test]
fn the_log_level_goes_first_in_a_session_and_with_each_modern_request() {
    let config = config().log_level(wire::LoggingLevel::INFO);
    let mut script = Script::new(config.clone().revisions([LEGACY]));
    script.start(call());
    script.reply("initialize", greeting(LEGACY, everything()));
    assert_eq!(column(&script.sent()[1..], "/method"), json!(["logging/setLevel", "tools/call"]));

    let mut script = Script::ready(config, MODERN, everything());
    for (call, level) in [(call(), "info"), (call().meta(meta::LOG_LEVEL, "debug"), "debug")] {
        script.start(call);
        assert_eq!(script.expect("tools/call")["params"]["_meta"][meta::LOG_LEVEL], level);
    }
}

#[test]
fn after_a_late_discovery_an_initialize_that_is_out_decides() {
    for (is_accepted, expected) in [(true, LEGACY), (false, MODERN)] {
        let mut script = Script::new(config());
        script.wait(seconds(3));
        let sent = script.sent();
        script.receive(result(&sent[0], discovery(everything())));
        script.wait(seconds(2));
        assert_eq!(script.revision(), None);
        if is_accepted {
            script.receive(result(&sent[1], greeting(LEGACY, everything())));
        }
        script.wait(seconds(1));
        assert_eq!(script.revision(), Some(expected));
    }

    let mut script = Script::new(config());
    let probe = script.expect(PROBE);
    script.wait(seconds(3));
    script.receive(result(&probe, discovery(everything())));
    assert_eq!(script.revision(), Some(MODERN));
    script.assert_silent();
}

#[test]
fn a_faulty_server_info_does_not_refuse_the_connection() {
    for (info, name) in [(json!({"name": "a"}), Some("a")), (json!("a"), None), (json!(null), None)]
    {
        let (mut script, mut answer) =
            (Script::new(config().revisions([LEGACY])), greeting(LEGACY, json!({})));
        answer["serverInfo"] = info;
        script.reply("initialize", answer);
        let server = script.machine.server().unwrap();
        assert_eq!(server.implementation.as_ref().map(|it| &*it.name), name);
    }
}
