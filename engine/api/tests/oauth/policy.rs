//! Where requests and tokens may go. These URLs are judged as text, and never visited.

use mcp_engine::{
    oauth::{OAuthErrorKind::Policy, Verdict},
    transport::PublicOnly,
};
use serde_json::json;

use crate::world::*;

#[test]
fn the_standard_policy_keeps_a_server_from_leading_inward() {
    let (public, local, private) = (SERVER, "http://localhost:3000/mcp", "https://10.0.0.1/mcp");
    for (server, url, verdict) in [
        (public, "https://login.example/", Verdict::PublicOnly),
        (public, "https://mcp.example:8443/", Verdict::Allow),
        (public, "http://login.example/", Verdict::Refuse),
        (public, "http://mcp.example/", Verdict::Refuse),
        (public, "https://localhost/", Verdict::Refuse),
        (public, "https://127.0.0.1/", Verdict::Refuse),
        (public, "https://0x7f.1/", Verdict::Refuse),
        (public, "https://[::ffff:127.0.0.1]/", Verdict::Refuse),
        (public, "https://10.0.0.2/", Verdict::Refuse),
        (public, "https://169.254.0.1/", Verdict::Refuse),
        (public, "https://[fe80::1]/", Verdict::Refuse),
        (local, "http://127.0.0.1:4000/", Verdict::Allow),
        (local, "http://[::1]:4000/", Verdict::Allow),
        (local, "https://login.example/", Verdict::PublicOnly),
        (local, "http://login.example/", Verdict::Refuse),
        (local, "https://10.0.0.2/", Verdict::Refuse),
        (private, "https://10.0.0.2/", Verdict::Allow),
        (private, "https://login.example/", Verdict::Allow),
        (private, "http://10.0.0.2/", Verdict::Refuse),
        (private, "https://127.0.0.1/", Verdict::Refuse),
    ] {
        let judged = Verdict::standard(&server.parse().unwrap(), &url.parse().unwrap());
        assert_eq!(judged, verdict, "{url} from {server}");
    }
}

#[test]
fn every_discovered_url_is_judged() {
    let inward = "https://10.0.0.2/inward";
    let mut worlds = Vec::from_iter((0..5).map(|_| World::new(config())));
    worlds[0].web.set(RESOURCE, "authorization_servers", json!([inward]));
    worlds[1].web.set(METADATA, "authorization_endpoint", json!(inward));
    worlds[2].web.set(METADATA, "registration_endpoint", json!(inward));
    worlds[3].web.set(METADATA, "token_endpoint", json!(inward));
    worlds[4].web.redirect(METADATA, inward);
    for mut world in worlds {
        world.fails(Policy, inward);
        assert!(!world.web.urls().concat().contains("10.0.0.2"));
    }
    let header = format!(r#"Bearer resource_metadata="{inward}""#);
    let mut world = World::new(config());
    world.answer(401, &header).expect("the well-known document will do");
    assert!(!world.web.urls().concat().contains("10.0.0.2"));
    let mut world = World::new(config());
    world.web.once(RESOURCE, 404, json!({}));
    assert_eq!(world.answer(401, &header).unwrap_err().kind(), Policy);
}

#[test]
fn a_request_to_another_host_is_marked_for_public_addresses() {
    let world = World::signed_in();
    let is_marked = |url| world.web.last(url).extensions().get::<PublicOnly>().is_some();
    assert_eq!([RESOURCE, METADATA, REGISTER, TOKEN].map(is_marked), [false, true, true, true]);
}

#[test]
fn a_server_on_plain_http_gets_a_token_only_by_a_policy_that_says_so() {
    let mut world = World::new(config());
    world.server = "http://mcp.example/mcp";
    world.fails(Policy, "the MCP server");
    world.config = config().policy(|_, _| Verdict::Allow);
    world.unauthorized().unwrap();
}

#[test]
fn no_policy_lets_a_browser_open_another_scheme() {
    for url in ["javascript:void(0)", "file:///page", "https://name:word@login.example/"] {
        let mut world = World::new(config().policy(|_, _| Verdict::Allow));
        world.web.set(METADATA, "authorization_endpoint", json!(url));
        world.fails(Policy, "the authorization endpoint");
    }
}

#[test]
fn a_token_goes_to_no_other_origin() {
    let mut world = World::signed_in();
    for (url, is_sent) in [
        ("https://MCP.example:443/messages?session=1", true),
        ("https://mcp.example:8443/mcp", false),
        ("http://mcp.example/mcp", false),
        ("https://mcp.example.other.example/mcp", false),
        ("/mcp", false),
    ] {
        assert_eq!(world.request(url).headers.contains_key("authorization"), is_sent, "{url}");
    }
    world.unauthorized().unwrap();
    assert!(world.web.requests.iter().all(|sent| !sent.headers().contains_key("authorization")));
}
