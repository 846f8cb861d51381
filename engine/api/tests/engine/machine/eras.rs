//! The handshake, discovery, and which era a request belongs to.

use mcp_engine::wire::{SUPPORTED_PROTOCOL_VERSIONS, meta};

use super::*;

fn discover() -> Value {
    request(1, "server/discover", json!({}))
}

fn list() -> Value {
    request(1, "tools/list", json!({}))
}

fn speaking(revisions: &[Revision]) -> Peer {
    let mut config = config(Limits::default());
    config.set_revisions(revisions.to_vec()).unwrap();
    Peer::of(config, MODERN)
}

#[test]
fn initialize_agrees_to_each_legacy_revision() {
    for version in &SUPPORTED_PROTOCOL_VERSIONS[1..] {
        let expected = json!({
            "protocolVersion": version,
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "shop", "version": "1.2"},
        });
        assert_eq!(Peer::fresh().ask(initialize(version))["result"], expected);
    }
}

#[test]
fn initialize_with_an_unknown_or_modern_version_is_offered_the_last_legacy_one() {
    for version in ["2026-07-28", "2099-01-01", "2024-10-07", "1.0", ""] {
        let response = Peer::fresh().ask(initialize(version));
        assert_eq!(response["result"]["protocolVersion"], "2025-11-25");
    }
}

#[test]
fn initialize_is_served_after_any_probe() {
    let future = with_meta(modern(discover()), meta::PROTOCOL_VERSION, "2099-01-01");
    for (probe, served) in [(modern(discover()), true), (future, false), (discover(), false)] {
        let mut peer = Peer::fresh();
        assert_eq!(peer.ask(probe).get("result").is_some(), served);
        assert_eq!(peer.ask(initialize(LEGACY))["result"]["protocolVersion"], "2025-11-25");
        assert_eq!(keys(&peer.ask(list())["result"]), ["tools"]);
    }
}

#[test]
fn a_bad_initialize_opens_nothing_and_a_good_one_may_follow() {
    for (field, value) in [
        ("protocolVersion", json!(null)),
        ("protocolVersion", json!(2025)),
        ("capabilities", json!([1])),
        ("capabilities", json!({"roots": 1})),
        ("clientInfo", json!(null)),
        ("clientInfo", json!({"name": 1})),
    ] {
        let (mut peer, mut bad) = (Peer::fresh(), initialize(LEGACY));
        bad["params"][field] = value;
        assert_error(&peer.ask(bad), -32602, &[field]);
        assert_error(&peer.ask(list()), -32602, &["initialize"]);
        assert_eq!(peer.ask(initialize(LEGACY))["result"]["protocolVersion"], "2025-11-25");
    }
}

#[test]
fn ping_needs_no_session() {
    assert_eq!(Peer::fresh().ask(ping(1)), json!({"jsonrpc": "2.0", "id": 1, "result": {}}));
}

#[test]
fn discovery_names_the_revisions_and_capabilities() {
    let mut config = config(Limits::default());
    config.set_instructions("Be kind");
    let expected = json!({
        "supportedVersions": SUPPORTED_PROTOCOL_VERSIONS,
        "capabilities": {"tools": {}},
        "instructions": "Be kind",
        "resultType": "complete",
        "ttlMs": 0,
        "cacheScope": "private",
        "_meta": {meta::SERVER_INFO: {"name": "shop", "version": "1.2"}},
    });
    assert_eq!(Peer::of(config, MODERN).ask(modern(discover()))["result"], expected);
}

#[test]
fn a_modern_list_has_the_result_type_the_servers_info_and_cache_hints() {
    let expected = json!({
        "tools": [tool("work")],
        "resultType": "complete",
        "ttlMs": 0,
        "cacheScope": "private",
        "_meta": {meta::SERVER_INFO: {"name": "shop", "version": "1.2"}},
    });
    assert_eq!(Peer::fresh().ask(modern(list()))["result"], expected);
}

#[test]
fn every_modern_reply_has_the_result_type_and_this_servers_info() {
    let relayed = json!({
        "content": [],
        "resultType": "complete",
        "_meta": {meta::SERVER_INFO: {"name": "upstream", "version": "9"}},
    });
    for reply in [
        Reply::text("a"),
        Reply::structured([1]).unwrap(),
        Reply::tool_error("no"),
        serde_json::from_value::<wire::CallToolResult>(relayed).unwrap().try_into().unwrap(),
    ] {
        let mut peer = Peer::fresh();
        let call = peer.start(modern(work(1)));
        peer.machine.respond(peer.now, call.id(), reply);
        let result = only(peer.output())["result"].take();
        assert_eq!(result["resultType"], "complete");
        assert_eq!(result["_meta"][meta::SERVER_INFO], json!({"name": "shop", "version": "1.2"}));
        assert_eq!(result.get("ttlMs"), None);
    }
}

#[test]
fn a_modern_request_in_an_unserved_version_learns_what_to_use() {
    for version in ["2099-01-01", "nonsense", ""] {
        let response = Peer::new().ask(with_meta(list(), meta::PROTOCOL_VERSION, version));
        assert_error(&response, -32022, &[]);
        let data = json!({"supported": SUPPORTED_PROTOCOL_VERSIONS, "requested": version});
        assert_eq!(response["error"]["data"], data);
    }
}

#[test]
fn a_legacy_version_asked_for_in_the_modern_way_is_not_offered_again() {
    let response = Peer::fresh().ask(with_meta(list(), meta::PROTOCOL_VERSION, "2025-11-25"));
    assert_eq!(response["error"]["data"]["supported"], json!(["2026-07-28"]));
}

#[test]
fn a_modern_request_needs_its_version_and_capabilities_even_in_a_session() {
    for (key, value) in [
        (meta::PROTOCOL_VERSION, json!(null)),
        (meta::CLIENT_CAPABILITIES, json!(null)),
        (meta::CLIENT_CAPABILITIES, json!([1])),
        (meta::CLIENT_INFO, json!({"name": "no version"})),
    ] {
        assert_error(&Peer::new().ask(with_meta(modern(list()), key, value)), -32602, &[key]);
    }
}

#[test]
fn each_era_lacks_the_methods_of_the_other() {
    for request in [modern(ping(1)), modern(initialize(LEGACY)), discover()] {
        assert_error(&Peer::new().ask(request), -32601, &[]);
    }
}

#[test]
fn the_era_belongs_to_the_request_and_clients_do_not_mix() {
    let mut peer = Peer::new();
    let sampling = with_meta(modern(work(1)), meta::CLIENT_CAPABILITIES, json!({"sampling": {}}));
    for (request, revision, capabilities) in [
        (sampling, MODERN, json!({"sampling": {}})),
        (work(2), LEGACY, json!({"roots": {}})),
        (modern(work(3)), MODERN, json!({})),
    ] {
        let call = peer.start(request);
        assert_eq!(call.request().revision(), revision);
        assert_eq!(json!(call.request().client_capabilities()), capabilities);
        assert_eq!(call.request().client_info().is_some(), revision == LEGACY);
    }
}

#[test]
fn a_legacy_version_from_the_transport_stands_in_for_a_session() {
    let mut peer = Peer::fresh();
    peer.send_from(Delivery::default().protocol_version("2025-06-18"), work(1));
    assert_eq!(only(peer.calls()).request().revision(), Revision::V2025_06_18);
}

#[test]
fn any_other_version_from_the_transport_makes_the_request_modern() {
    for (version, code) in [("2026-07-28", -32602), ("2099-01-01", -32022), ("nonsense", -32022)] {
        let mut peer = Peer::new();
        peer.send_from(Delivery::default().protocol_version(version), list());
        assert_error(&only(peer.output()), code, &[]);
    }
}

#[test]
fn a_server_can_speak_fewer_revisions() {
    let response = speaking(&[MODERN]).ask(initialize(LEGACY));
    assert_error(&response, -32022, &["2026-07-28"]);
    let mut peer = speaking(&[Revision::V2024_11_05, BATCHING]);
    assert_error(&peer.ask(modern(discover())), -32601, &["server/discover"]);
    assert_eq!(peer.ask(initialize(LEGACY))["result"]["protocolVersion"], "2025-03-26");
}

#[test]
fn a_server_without_tools_neither_declares_nor_serves_them() {
    let mut peer = Peer::of(ServerConfig::new(Implementation::new("bare", "1")), LEGACY);
    assert_eq!(peer.ask(modern(discover()))["result"]["capabilities"], json!({}));
    for request in [list(), work(1), modern(work(1))] {
        assert_error(&peer.ask(request), -32601, &[]);
    }
}
