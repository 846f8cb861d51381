//! Who hears of a change: a legacy session, and modern listen streams.

use mcp_engine::wire::meta::SUBSCRIPTION_ID;

use super::*;

const TOOLS: Change = Change::List(List::Tools);

/// Its tools and resources can change, and its prompts cannot.
fn changing(limits: Limits) -> ServerConfig {
    let mut config = config(limits);
    config.offer_changes(List::Tools);
    config.offer_changes(List::Resources);
    config
}

fn peer(revision: Revision) -> Peer {
    Peer::of(changing(Limits::default()), revision)
}

fn updated(uri: &str) -> Change {
    Change::Resource(uri.into())
}

fn subscribe(uri: &str) -> Value {
    request(1, "resources/subscribe", json!({"uri": uri}))
}

fn unsubscribe(uri: &str) -> Value {
    request(1, "resources/unsubscribe", json!({"uri": uri}))
}

fn listen_to_tools(id: i32) -> Value {
    listen(id, json!({"toolsListChanged": true}))
}

/// The method, URI and stream of each notification that these changes cause.
fn heard(peer: &mut Peer, changes: &[Change]) -> Value {
    changes.iter().for_each(|change| peer.machine.publish(change));
    let brief = |it: &Value| {
        let method = it["method"].as_str().unwrap().strip_prefix("notifications/");
        json!([method, it["params"]["uri"], it["params"]["_meta"][SUBSCRIPTION_ID]])
    };
    peer.output().iter().map(brief).collect()
}

#[test]
fn a_session_hears_of_the_declared_lists_without_asking() {
    let changes = [TOOLS, Change::List(List::Prompts), Change::List(List::Resources)];
    let expected =
        json!([["tools/list_changed", null, null], ["resources/list_changed", null, null]]);
    assert_eq!(heard(&mut peer(LEGACY), &changes), expected);
    assert_eq!(heard(&mut peer(MODERN), &changes), json!([]));
}

#[test]
fn a_session_hears_of_a_resource_from_subscribe_to_unsubscribe() {
    let (mut peer, changes) = (peer(LEGACY), [updated("x:a"), updated("x:b")]);
    for _ in 0..2 {
        assert_eq!(peer.ask(subscribe("x:a"))["result"], json!({}));
    }
    assert_eq!(heard(&mut peer, &changes), json!([["resources/updated", "x:a", null]]));
    for _ in 0..2 {
        assert_eq!(peer.ask(unsubscribe("x:a"))["result"], json!({}));
    }
    assert_eq!(heard(&mut peer, &changes), json!([]));
}

#[test]
fn changes_merge_only_while_they_are_unsent() {
    let mut peer = peer(LEGACY);
    for _ in 0..2 {
        let heard = heard(&mut peer, &[TOOLS, TOOLS, TOOLS]);
        assert_eq!(heard, json!([["tools/list_changed", null, null]]));
    }
}

#[test]
fn a_stream_is_acknowledged_with_the_part_that_can_be_honoured() {
    let asked = json!({
        "toolsListChanged": true,
        "promptsListChanged": true,
        "resourcesListChanged": false,
        "resourceSubscriptions": ["x:a"],
        "unknown": true,
    });
    let receipt = peer(MODERN).ask(listen("s", asked));
    assert_eq!(receipt["method"], "notifications/subscriptions/acknowledged");
    let granted = json!({"toolsListChanged": true, "resourceSubscriptions": ["x:a"]});
    assert_eq!(
        receipt["params"],
        json!({"_meta": {SUBSCRIPTION_ID: "s"}, "notifications": granted})
    );
}

#[test]
fn each_stream_hears_only_what_it_asked_for_under_its_own_id() {
    let mut peer = peer(MODERN);
    peer.ask(listen_to_tools(1));
    peer.ask(listen("1", json!({"toolsListChanged": true, "resourceSubscriptions": ["x:a"]})));
    let changes = [TOOLS, Change::List(List::Resources), updated("x:a"), updated("x:b")];
    let expected = json!([
        ["tools/list_changed", null, 1],
        ["tools/list_changed", null, "1"],
        ["resources/updated", "x:a", "1"],
    ]);
    assert_eq!(heard(&mut peer, &changes), expected);
}

#[test]
fn a_cancelled_stream_gets_nothing_more_not_even_what_was_waiting() {
    let mut peer = peer(MODERN);
    peer.ask(listen_to_tools(1));
    peer.ask(listen_to_tools(2));
    peer.machine.publish(&TOOLS);
    peer.send(cancel(1));
    assert_eq!(heard(&mut peer, &[TOOLS]), json!([["tools/list_changed", null, 2]]));
}

#[test]
fn a_stream_keeps_to_its_lane_and_ends_with_it() {
    let (mut peer, lane) = (peer(MODERN), Lane::new(7));
    peer.send_from(lane, listen_to_tools(1));
    assert_eq!(heard(&mut peer, &[TOOLS]), json!([]));
    let methods = ["notifications/subscriptions/acknowledged", "notifications/tools/list_changed"];
    assert_eq!(column(&peer.output_on(lane), "/method"), json!(methods));
    peer.machine.lane_closed(peer.now, lane);
    peer.machine.publish(&TOOLS);
    assert!(peer.machine.is_idle());
}

#[test]
fn a_stream_takes_no_slot_and_has_no_deadline() {
    let mut peer = Peer::of(changing(Limits::default().running_calls(1)), MODERN);
    peer.ask(listen_to_tools(1));
    assert_eq!(peer.machine.poll_timeout(), None);
    assert_eq!(peer.start(modern(work(2))).request().name(), Some("work"));
    assert_error(&peer.ask(listen_to_tools(1)), -32600, &["in flight"]);
}

#[test]
fn shutting_down_ends_a_stream_with_a_result_and_a_cancellation() {
    let ends: [fn(&mut Peer); 2] = [|it| it.machine.close(), |it| it.machine.end_of_input(it.now)];
    for end in ends {
        let mut peer = peer(MODERN);
        peer.ask(listen_to_tools(5));
        end(&mut peer);
        let [response, notice] = peer.output().try_into().unwrap();
        assert_eq!(response["result"]["resultType"], "complete");
        assert_eq!(response["result"]["_meta"][SUBSCRIPTION_ID], 5);
        assert_eq!(notice["params"]["requestId"], 5);
        assert!(peer.machine.is_idle());
    }
}

#[test]
fn a_change_is_watched_from_its_first_subscriber_to_its_last() {
    let mut peer = peer(MODERN);
    peer.send(listen_to_tools(1));
    assert!(matches!(only(peer.effects()), ServerEffect::Watch(TOOLS)));
    peer.send(listen_to_tools(2));
    peer.send(cancel(1));
    assert!(peer.effects().is_empty());
    peer.send(cancel(2));
    assert!(matches!(only(peer.effects()), ServerEffect::Unwatch(TOOLS)));
}

#[test]
fn a_malformed_filter_is_refused() {
    for filter in [Value::Null, json!([1]), json!({"resourceSubscriptions": "x:a"})] {
        assert_error(&peer(MODERN).ask(listen(1, filter)), -32602, &["notifications"]);
    }
}

#[test]
fn a_session_at_its_limit_can_renew_or_swap_a_subscription_but_not_add_one() {
    let mut peer = Peer::of(changing(Limits::default().subscription_bytes(3 * 384 + 3)), LEGACY);
    assert_eq!(peer.ask(subscribe("x:a"))["result"], json!({}));
    assert_error(&peer.ask(subscribe("x:b")), -32603, &["subscription_bytes"]);
    for request in [subscribe("x:a"), unsubscribe("x:a"), subscribe("x:b")] {
        assert_eq!(peer.ask(request)["result"], json!({}));
    }
}

#[test]
fn streams_are_bounded_and_give_back_their_room() {
    let mut peer = Peer::of(changing(Limits::default().subscription_bytes(2 * 384)), MODERN);
    for id in 1..4 {
        assert_eq!(peer.ask(listen_to_tools(id))["params"]["_meta"][SUBSCRIPTION_ID], id);
        assert_error(&peer.ask(listen(0, json!({}))), -32603, &["subscription_bytes"]);
        peer.send(cancel(id));
    }
}

#[test]
fn a_caller_cannot_subscribe_to_what_it_may_not_read() {
    let mut config = changing(Limits::default());
    let entry = |uri: &str| Entry::from(wire::Resource::new(uri, "name"));
    config.add_resource(entry("x:hidden").visible_to(|_| false)).unwrap();
    config.add_resource(entry("x:scoped").scopes(["read"])).unwrap();
    config.set_subscribable(|_, uri| uri != "x:denied");
    let mut peer = Peer::of(config, LEGACY);
    let silent = ["x:hidden", "x:%68idden", "x:denied"];
    for uri in silent {
        assert_eq!(peer.ask(subscribe(uri)), peer.ask(subscribe("x:absent")));
    }
    assert_error(&peer.ask(subscribe("x:scoped")), -32600, &["read"]);
    let asked = [&silent[..], &["x:scoped"]].concat();
    let receipt = peer.ask(listen(1, json!({"resourceSubscriptions": asked})));
    assert_eq!(receipt["params"]["notifications"], json!({"resourceSubscriptions": silent}));
    assert_eq!(heard(&mut peer, &Vec::from_iter(asked.into_iter().map(updated))), json!([]));
}

#[test]
fn the_limit_does_not_show_that_a_subscription_is_silent() {
    let mut config = changing(Limits::default().subscription_bytes(3 * 384 + 3));
    config.set_subscribable(|_, _| false);
    let mut peer = Peer::of(config, LEGACY);
    assert_eq!(peer.ask(subscribe("x:a"))["result"], json!({}));
    assert_error(&peer.ask(subscribe("x:b")), -32603, &["subscription_bytes"]);
    for request in [subscribe("x:a"), unsubscribe("x:a"), subscribe("x:b")] {
        assert_eq!(peer.ask(request)["result"], json!({}));
    }
}

#[test]
fn a_subscriber_hears_of_any_encoding_of_its_uri_under_its_own() {
    let spellings = ["x://thé", "x://th%C3%A9", "x://%74h%c3%a9"];
    for (asked, published) in spellings.into_iter().flat_map(|a| spellings.map(|b| (a, b))) {
        let mut peer = peer(LEGACY);
        peer.ask(subscribe(asked));
        let changes = [updated(published), updated("x:%2F/thé")];
        assert_eq!(heard(&mut peer, &changes), json!([["resources/updated", asked, null]]));
        peer.ask(unsubscribe(asked));
        assert_eq!(heard(&mut peer, &changes), json!([]));
    }
}

#[test]
fn an_encoding_is_no_way_to_hear_of_what_is_denied() {
    let mut config = changing(Limits::default());
    config.set_subscribable(|_, uri| uri != "x:denied");
    let mut peer = Peer::of(config, LEGACY);
    peer.ask(subscribe("x:%64enied"));
    assert_eq!(heard(&mut peer, &[updated("x:denied")]), json!([]));
}

#[test]
fn a_stream_on_a_shared_channel_fails_when_its_token_expires() {
    let mut peer = peer(MODERN);
    let caller = Identity::new("ada").with_expiry(peer.now.unix() + Duration::from_secs(9));
    peer.send_from(Delivery::from(Lane::MAIN).identity(caller), listen_to_tools(5));
    only(peer.output());
    let due = peer.machine.poll_timeout().unwrap();
    peer.machine.handle_timeout(mcp_engine::Now::new(due, Duration::ZERO));
    let [response, notice] = peer.output().try_into().unwrap();
    assert_error(&response, -32600, &["expired"]);
    assert_eq!(notice["params"]["requestId"], 5);
}
