//! Listen streams, and shares of a session's notifications.

use super::*;

fn file() -> Change {
    Change::Resource("a:1".into())
}

fn on(stream: &Value, method: &str, mut params: Value) -> Value {
    params["_meta"][meta::SUBSCRIPTION_ID] = stream["id"].clone();
    notification(method, params)
}

fn updated(uri: &str) -> Value {
    notification("notifications/resources/updated", json!({"uri": uri}))
}

impl Script {
    /// Grants only the tools, and gives the request.
    fn listen(&mut self) -> (OperationId, Value) {
        let started = self.start(Operation::subscribe([TOOLS, file()]));
        let stream = self.expect("subscriptions/listen");
        let granted = json!({"notifications": {"toolsListChanged": true}});
        self.receive(on(&stream, "notifications/subscriptions/acknowledged", granted));
        assert!(
            matches!(only(self.effects()), ClientEffect::Subscribed { changes, .. } if changes == [TOOLS])
        );
        (started, stream)
    }

    fn changes(&mut self) -> Vec<(OperationId, Change)> {
        let change = |effect| match effect {
            ClientEffect::Changed { operation, change, .. } => Some((operation, change)),
            _ => None,
        };
        self.effects().into_iter().filter_map(change).collect()
    }
}

#[test]
fn a_stream_hears_only_what_was_granted_to_it() {
    let mut script = Script::of(MODERN);
    let [(first, stream), _] = [script.listen(), script.listen()];
    script.receive(on(&stream, TOOLS_CHANGED, json!({})));
    script.receive(on(&stream, "notifications/resources/updated", json!({"uri": "a:1"})));
    script.receive(on(&json!({"id": 99}), TOOLS_CHANGED, json!({})));
    assert_eq!(script.changes(), [(first, TOOLS)]);
}

#[test]
fn a_stream_ends_with_a_result_or_a_cancellation_or_both() {
    for ends in [&[0][..], &[1], &[0, 1], &[1, 0]] {
        let mut script = Script::of(MODERN);
        let (_, stream) = script.listen();
        let messages = [result(&stream, json!({})), support::cancel(stream["id"].clone())];
        ends.iter().for_each(|at| script.receive(&messages[*at]));
        assert_eq!(script.outcome().unwrap(), json!({}));
        script.assert_silent();
    }
}

#[test]
fn a_stream_that_is_never_acknowledged_times_out() {
    let mut script = Script::of(MODERN);
    script.start(Operation::subscribe([TOOLS]).timeout(seconds(1)));
    script.wait(seconds(1));
    assert_fails(script.outcome(), Deadline, &["subscriptions/listen"]);
}

#[test]
fn a_subscription_to_what_is_not_offered_fails_unsent() {
    for (revision, changes) in [LEGACY, MODERN]
        .into_iter()
        .flat_map(|it| [(it, vec![Change::List(List::Prompts)]), (it, vec![TOOLS, file()])])
    {
        let mut script = Script::ready(config(), revision, json!({"tools": {"listChanged": true}}));
        script.start(Operation::subscribe(changes));
        assert_fails(script.outcome(), Protocol, &["does not offer"]);
        script.assert_silent();
    }
}

#[test]
fn a_legacy_resource_is_unsubscribed_when_its_last_subscriber_leaves() {
    let mut script = Script::of(LEGACY);
    let [first, second] = [(); 2].map(|()| script.start(Operation::subscribe([file()])));
    (0..2).for_each(|_| drop(script.reply("resources/subscribe", json!({}))));
    script.machine.cancel(script.now, first);
    script.assert_silent();
    ["a:1", "a:12"].into_iter().for_each(|uri| script.receive(updated(uri)));
    assert_eq!(script.changes(), [(second, file())]);
    script.machine.cancel(script.now, second);
    assert_eq!(script.expect("resources/unsubscribe")["params"]["uri"], "a:1");
}

#[test]
fn a_refused_legacy_subscription_fails() {
    let mut script = Script::of(LEGACY);
    script.start(Operation::subscribe([file()]));
    script.refuse("resources/subscribe", -32002, json!(null));
    assert_fails(script.outcome(), Protocol, &["-32002"]);
}

#[test]
fn a_new_session_renews_a_subscription_and_counts_all_of_it_as_changed() {
    let mut script = Script::of(LEGACY);
    let started = script.start(Operation::subscribe([TOOLS, file()]));
    script.reply("resources/subscribe", json!({}));
    script.machine.session_lost(script.now);
    script.reply("initialize", greeting(LEGACY, everything()));
    script.expect("notifications/initialized");
    script.reply("resources/subscribe", json!({}));
    assert_eq!(script.changes(), [(started, TOOLS), (started, file())]);
}

#[test]
fn a_subscription_that_is_dropped_while_the_session_is_lost_is_not_renewed() {
    let mut script = Script::of(LEGACY);
    let started = script.start(Operation::subscribe([file()]));
    script.machine.session_lost(script.now);
    script.machine.cancel(script.now, started);
    script.reply("initialize", greeting(LEGACY, everything()));
    script.expect("notifications/initialized");
    script.assert_silent();
}

#[test]
fn a_legacy_subscription_passes_its_options_to_each_request() {
    let mut script = Script::of(LEGACY);
    script.start(Operation::subscribe([file()]).meta("traceparent", "00-1").idempotent());
    script.fail("resources/subscribe", broken());
    script.now = script.machine.poll_timeout().map(|due| Now::new(due, seconds(0))).unwrap();
    script.machine.handle_timeout(script.now);
    assert_eq!(script.expect("resources/subscribe")["params"]["_meta"]["traceparent"], "00-1");
}

/// With a subscription in place on a shared stream, and the method by which that is checked.
fn subscribed(revision: Revision) -> (Script, &'static str) {
    let mut script = Script::of(revision);
    if revision == MODERN {
        script.listen();
        return (script, "server/discover");
    }
    script.start(Operation::subscribe([TOOLS]));
    script.effects();
    (script, "ping")
}

#[test]
fn a_silent_shared_stream_is_checked_and_closed_only_if_nothing_comes_back() {
    for revision in [LEGACY, MODERN] {
        let (mut script, check) = subscribed(revision);
        for _ in 0..10 {
            script.wait(seconds(90));
            script.refuse(check, -32601, json!(null));
        }
        script.wait(seconds(90));
        script.expect(check);
        assert!(script.effects().is_empty());
        script.wait(seconds(90));
        let Some(ClientEffect::Finished { outcome, .. }) = script.machine.poll_effect() else {
            panic!("the subscription goes on")
        };
        assert_fails(outcome, Transport, &["stream_silence"]);
    }
}

#[test]
fn a_server_that_is_busy_with_a_call_is_not_taken_for_dead() {
    let (mut script, check) = subscribed(LEGACY);
    script.start(call());
    let request = script.expect("tools/call");
    for _ in 0..6 {
        script.wait(seconds(90));
    }
    script.expect(check);
    script.receive(result(&request, said("ok")));
    assert_eq!(script.outcome().unwrap(), said("ok"));
}

#[test]
fn a_shared_stream_is_not_watched_once_nobody_subscribes() {
    let mut script = Script::of(MODERN);
    let (started, _) = script.listen();
    assert!(script.machine.poll_timeout().is_some());
    script.machine.cancel(script.now, started);
    assert_eq!(script.machine.poll_timeout(), None);
}

#[test]
fn a_listen_stream_that_is_sent_again_is_a_gap_and_fails_if_it_is_granted_less() {
    for is_granted_again in [true, false] {
        let mut script = Script::ready(config().channel(Channel::Exchanges), MODERN, everything());
        let started = script.start(Operation::subscribe([TOOLS]));
        let acknowledge = |script: &mut Script, is_granted: bool| {
            let stream = script.expect("subscriptions/listen");
            let granted = json!({"notifications": {"toolsListChanged": is_granted}});
            script.receive(on(&stream, "notifications/subscriptions/acknowledged", granted));
            stream["id"].as_u64().unwrap()
        };
        let first = acknowledge(&mut script, true);
        script.machine.request_failed(script.now, &first.into(), broken());
        script.wait(seconds(1));
        acknowledge(&mut script, is_granted_again);
        if is_granted_again {
            assert_eq!(script.changes(), [(started, TOOLS)]);
        } else {
            assert_fails(script.outcome(), Protocol, &["no longer tells"]);
        }
    }
}

#[test]
fn what_was_cached_before_a_subscription_is_fetched_again() {
    let mut script = Script::of(MODERN);
    script.start(Operation::request("tools/list"));
    script.reply("tools/list", json!({"tools": [], "ttlMs": 60_000}));
    script.effects();
    script.listen();
    script.start(Operation::request("tools/list"));
    script.expect("tools/list");
}
