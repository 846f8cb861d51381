//! Finding the authorization server.

use mcp_engine::oauth::OAuthErrorKind::*;
use serde_json::json;

use crate::world::*;

const ROOT: &str = "https://mcp.example/.well-known/oauth-protected-resource";

#[test]
fn the_url_in_the_challenge_is_used_as_given() {
    let mut world = World::new(config());
    let url = "https://mcp.example/about/?v=1";
    world.web.page(url, world.web.pages[RESOURCE].clone());
    let header = format!(r#"Basic realm="a, b", bearer realm="é", Resource_Metadata="{url}""#);
    world.answer(401, &header).unwrap();
    assert_eq!(world.web.urls(), [url, METADATA, REGISTER, TOKEN]);
}

#[test]
fn resource_metadata_is_sought_at_the_path_and_then_the_root() {
    let mut world = World::new(config());
    world.web.page(RESOURCE, json!("<html>any path gives the home page</html>"));
    let resource = "https://mcp.example";
    world.web.page(ROOT, json!({ "resource": resource, "authorization_servers": [ISSUER] }));
    world.answer(401, r#"Bearer resource_metadata="https://mcp.example/gone""#).unwrap();
    assert_eq!(world.web.urls()[..3], ["https://mcp.example/gone", RESOURCE, ROOT]);
    assert_eq!(world.sign_ins[0]["resource"], resource);
}

#[test]
fn an_issuer_with_a_path_is_tried_in_order_and_kept_byte_for_byte() {
    let mut world = World::new(config());
    let issuer = "https://login.example/tenant/";
    let order = [
        "https://login.example/.well-known/oauth-authorization-server/tenant",
        "https://login.example/.well-known/openid-configuration/tenant",
        "https://login.example/tenant/.well-known/openid-configuration",
    ];
    world.web.set(RESOURCE, "authorization_servers", json!([issuer]));
    world.web.page(order[2], metadata(issuer));
    world.unauthorized().unwrap();
    assert_eq!(world.web.urls()[1..4], order);
    assert!(world.store.contains_key("client https://login.example/tenant/"));
}

#[test]
fn metadata_of_another_issuer_is_not_used() {
    for issuer in ["https://other.example", "https://login.example//", "https://LOGIN.example"] {
        let mut world = World::new(config());
        world.web.set(METADATA, "issuer", json!(issuer));
        world.fails(Discovery, "names another issuer");
        assert_eq!(world.web.count(REGISTER), 0);
    }
}

#[test]
fn metadata_about_another_resource_is_not_used() {
    for resource in [
        "https://other.example/mcp",
        "https://mcp.example:8443/mcp",
        "https://mcp.example/mc",
        "https://mcp.example/mcp/below",
        "https://mcp.example/mcp#part",
        "mcp.example",
    ] {
        let mut world = World::new(config());
        world.web.set(RESOURCE, "resource", json!(resource));
        world.fails(Discovery, "is about");
    }
}

#[test]
fn a_server_of_2025_03_26_is_its_own_issuer() {
    let mut world = World::new(config());
    world.web.pages.clear();
    let mut own = metadata("https://mcp.example/oauth");
    own["issuer"] = json!("https://mcp.example/");
    world.web.page("https://mcp.example/.well-known/oauth-authorization-server", own);
    world.unauthorized().unwrap();
    assert_eq!(world.web.count("https://mcp.example/oauth/token"), 1);
}

#[test]
fn with_no_metadata_at_all_the_default_endpoints_are_used() {
    let mut world = World::new(config());
    world.server = "https://mcp.example/?key=private";
    world.web.pages.clear();
    world.unauthorized().unwrap();
    let last = ["https://mcp.example/register", "https://mcp.example/token"].map(String::from);
    assert!(world.web.urls().ends_with(&last));
    assert_eq!(world.sign_ins[0]["resource"], "https://mcp.example");
}

#[test]
fn metadata_that_is_down_or_broken_is_no_reason_to_fall_back() {
    let mut world = World::new(config());
    world.web.once(RESOURCE, 503, json!({}));
    world.fails(Unavailable, "503");
    world.web.once(RESOURCE, 200, json!({ "resource": 7 }));
    world.fails(Discovery, "malformed");
    world.web.pages.remove(METADATA);
    world.fails(Discovery, "publishes no metadata");
    assert!(world.sign_ins.is_empty());
}

#[test]
fn three_redirects_are_followed_and_no_more() {
    for (redirects, works) in [(3, true), (4, false)] {
        let mut world = World::new(config());
        (0..redirects).for_each(|_| world.web.redirect(METADATA, "oauth-authorization-server"));
        assert_eq!(world.unauthorized().is_ok(), works);
    }
}

#[test]
fn a_new_authorization_server_sees_nothing_from_the_old() {
    let mut world = World::signed_in();
    let new = "https://new.example";
    world.web.page(&format!("{new}/.well-known/oauth-authorization-server"), metadata(new));
    world.web.set(RESOURCE, "authorization_servers", json!([new]));
    world.unauthorized().unwrap();

    let form = fields(world.web.last("https://new.example/token").body());
    assert_eq!((&*form["grant_type"], &*form["client_id"]), ("authorization_code", "client-2"));
    assert_eq!(world.web.count("https://new.example/token"), 1);
}

#[test]
fn the_issuer_in_use_is_kept_while_it_is_listed() {
    let mut world = World::signed_in();
    world.web.set(RESOURCE, "authorization_servers", json!(["https://new.example", ISSUER]));
    world.unauthorized().unwrap();
    assert_eq!(world.web.token_form()["grant_type"], "refresh_token");
}

#[test]
fn an_issuer_with_no_path_matches_with_or_without_its_slash_but_iss_must_be_exact() {
    let slashed = "https://login.example/";
    let exact = "code=c&state=STATE&iss=https://login.example";
    let with_slash = "code=c&state=STATE&iss=https://login.example/";
    for (listed, named, right, wrong) in
        [(slashed, ISSUER, exact, with_slash), (ISSUER, slashed, with_slash, exact)]
    {
        let mut world = World::new(config());
        world.web.set(RESOURCE, "authorization_servers", json!([listed]));
        world.web.set(METADATA, "issuer", json!(named));
        world.callback = wrong;
        world.fails(SignIn, "`iss` is");
        world.callback = right;
        world.unauthorized().unwrap();
        assert!(world.store.contains_key(&format!("client {named}")));
    }
}

#[test]
fn an_issuer_with_a_path_does_not_match_with_a_slash_added() {
    let mut world = World::new(config());
    world.web.set(RESOURCE, "authorization_servers", json!(["https://login.example/tenant"]));
    world.web.page(&format!("{METADATA}/tenant"), metadata("https://login.example/tenant/"));
    world.fails(Discovery, "names another issuer");
}

#[test]
fn each_document_is_read_before_refusing() {
    for (field, value) in [
        ("code_challenge_methods_supported", json!(null)),
        ("authorization_endpoint", json!(null)),
        ("registration_endpoint", json!(null)),
        ("token_endpoint", json!(7)),
        ("issuer", json!("https://other.example")),
    ] {
        let mut world = World::new(config());
        world.web.set(METADATA, field, value);
        world.web.page("https://login.example/.well-known/openid-configuration", metadata(ISSUER));
        assert!(world.unauthorized().is_ok(), "{field}");
    }
    for (field, value) in
        [("resource", json!("https://other.example")), ("authorization_servers", json!([]))]
    {
        let mut world = World::new(config());
        world.web.page(ROOT, world.web.pages[RESOURCE].clone());
        world.web.set(RESOURCE, field, value);
        assert!(world.unauthorized().is_ok(), "{field}");
    }
}

#[test]
fn a_redirect_that_the_policy_refuses_does_not_hide_the_next_document() {
    let mut world = World::new(config());
    world.web.redirect(METADATA, "http://login.example/home");
    world.web.page("https://login.example/.well-known/openid-configuration", metadata(ISSUER));
    world.unauthorized().unwrap();
    assert_eq!(world.web.count("http://login.example/home"), 0);
}

#[test]
fn a_challenge_is_read_however_it_is_spelled() {
    let url = "https://mcp.example/about?v=1";
    for template in [
        r#"Bearer scope = "a b", resource_metadata = "URL""#,
        r#"Bearer resource_metadata="/gone", resource_metadata="URL", scope="a b""#,
        r#"Bearer resource_metadata=URL, scope="a b""#,
        r#"Bearer realm="x" scope="a b" resource_metadata="URL""#,
        r#"Bearer scope='a b', resource_metadata='URL'"#,
        r#"Negotiate YWJj==, Bearer scope="a b", resource_metadata="URL""#,
        r#"Bearer scope="a b", resource_metadata="/about?v=1""#,
    ] {
        let mut world = World::new(config());
        let about = world.web.pages.remove(RESOURCE).unwrap();
        world.web.page(url, about);
        assert!(world.answer(401, &template.replace("URL", url)).is_ok(), "{template}");
        assert_eq!(world.sign_ins[0]["scope"], "a b", "{template}");
    }
}
