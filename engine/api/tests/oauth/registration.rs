//! How the client comes by its id.

use mcp_engine::oauth::{Credentials, OAuthConfig, OAuthErrorKind::*, SecretMethod};
use serde_json::{Value, json};

use crate::world::*;

const DOCUMENT: &str = "https://app.example/client.json";

fn registered(world: &World) -> Value {
    serde_json::from_slice(world.web.last(REGISTER).body()).unwrap()
}

#[test]
fn prior_credentials_come_first_then_a_document_then_registration() {
    let documented = || config().metadata_document(DOCUMENT);
    for (config, takes_documents, id) in [
        (documented().credentials(Credentials::public("prior")), true, "prior"),
        (documented(), true, DOCUMENT),
        (documented(), false, "client-1"),
    ] {
        let mut world = World::new(config);
        world.web.set(METADATA, "client_id_metadata_document_supported", json!(takes_documents));
        world.unauthorized().unwrap();
        assert_eq!(world.sign_ins[0]["client_id"], id);
    }
}

#[test]
fn registration_describes_the_client() {
    let mut world = World::new(config().metadata("software_id", "x"));
    world.unauthorized().unwrap();
    let expected = json!({
        "application_type": "native",
        "client_name": "Test",
        "grant_types": ["authorization_code", "refresh_token"],
        "redirect_uris": [REDIRECT],
        "response_types": ["code"],
        "software_id": "x",
        "token_endpoint_auth_method": "none",
    });
    assert_eq!(registered(&world), expected);

    let mut world = World::new(OAuthConfig::authorization_code("Test", "https://app.example/back"));
    world.unauthorized().unwrap();
    assert_eq!(registered(&world)["application_type"], "web");
}

#[test]
fn a_failed_registration_says_why_or_what_to_do() {
    let mut world = World::new(config());
    world.web.once(REGISTER, 400, json!({ "error": "invalid_redirect_uri" }));
    world.fails(Registration, "invalid_redirect_uri");
    world.web.set(METADATA, "registration_endpoint", json!(null));
    world.fails(Registration, "OAuthConfig::credentials");
}

#[test]
fn the_secret_is_presented_as_registered_or_as_the_server_likes() {
    for (offered, registered, in_header, in_form) in [
        (json!(null), json!(null), true, false),
        (json!(["client_secret_post"]), json!(null), false, true),
        (json!(["none"]), json!(null), false, false),
        (json!(["client_secret_basic", "none"]), json!("none"), false, false),
        (json!(null), json!("client_secret_post"), false, true),
    ] {
        let mut world = World::new(config());
        world.web.set(METADATA, "token_endpoint_auth_methods_supported", offered);
        let client = json!({
            "client_id": "c", "client_secret": "s", "token_endpoint_auth_method": registered,
        });
        world.web.once(REGISTER, 201, client);
        world.unauthorized().unwrap();
        assert_eq!(world.web.last(TOKEN).headers().contains_key("authorization"), in_header);
        assert_eq!(world.web.token_form().contains_key("client_secret"), in_form);
    }
}

#[test]
fn a_registration_is_reused_until_it_expires_or_the_redirect_uri_changes() {
    let mut world = World::new(config());
    let client = json!({ "client_id": "brief", "client_secret_expires_at": 1_000_060 });
    world.web.once(REGISTER, 201, client);
    let sign_in_anew = |world: &mut World| {
        world.token = None;
        world.store.retain(|key, _| key.starts_with("client"));
        world.unauthorized().unwrap();
    };
    sign_in_anew(&mut world);
    sign_in_anew(&mut world);
    world.wait(60);
    sign_in_anew(&mut world);
    world.config = OAuthConfig::authorization_code("Test", "http://127.0.0.1:9/callback");
    sign_in_anew(&mut world);
    let ids = Vec::from_iter(world.sign_ins.iter().map(|page| &page["client_id"]));
    assert_eq!(ids, ["brief", "brief", "client-1", "client-2"]);
}

#[test]
fn a_client_that_the_server_forgot_registers_again_once() {
    let forget = |world: &mut World| world.web.once(TOKEN, 401, json!({"error": "invalid_client"}));
    let mut world = World::signed_in();
    world.wait(3600);
    forget(&mut world);
    world.renew().unwrap();
    forget(&mut world);
    world.unauthorized().unwrap();
    assert_eq!(world.sign_ins[1]["client_id"], "client-2");

    (0..2).for_each(|_| forget(&mut world));
    world.token = None;
    world.store.retain(|key, _| key.starts_with("client"));
    world.fails(Token, "invalid_client");
    assert_eq!(world.web.count(REGISTER), 3);
}

#[test]
fn the_client_registers_for_the_scopes_that_it_asks_for_and_again_for_more() {
    let mut world = World::new(config());
    world.web.set(METADATA, "scopes_supported", json!(["offline_access"]));
    world.answer(401, r#"Bearer scope="read""#).unwrap();
    assert_eq!(registered(&world)["scope"], "read offline_access");
    world.step_up("write").unwrap();
    assert_eq!(registered(&world)["scope"], "read write offline_access");
    assert_eq!(world.sign_ins[1]["client_id"], "client-2");
}

#[test]
fn a_server_that_refuses_the_scopes_is_asked_once_more_without_them() {
    for (refusals, works) in [(1, true), (2, false)] {
        let mut world = World::new(config().scopes(["read"]));
        for _ in 0..refusals {
            world.web.once(REGISTER, 400, json!({ "error": "invalid_client_metadata" }));
        }
        assert_eq!(world.unauthorized().is_ok(), works);
        assert_eq!((world.web.count(REGISTER), registered(&world).get("scope")), (2, None));
    }
}

#[test]
fn registration_prefers_no_secret_then_the_form_then_basic() {
    let methods = ["client_secret_basic", "client_secret_post", "none"];
    for count in 1..=3 {
        let mut world = World::new(config());
        world.web.set(METADATA, "token_endpoint_auth_methods_supported", json!(methods[..count]));
        world.web.once(REGISTER, 201, json!({ "client_id": "c", "client_secret": "s" }));
        world.unauthorized().unwrap();
        assert_eq!(registered(&world)["token_endpoint_auth_method"], methods[count - 1]);
        assert_eq!(world.web.token_form().contains_key("client_secret"), count > 1);
    }
}

#[test]
fn prior_credentials_use_basic_unless_they_are_set_otherwise() {
    let prior = Credentials::secret("id", "secret");
    for (credentials, in_form) in
        [(prior.clone(), false), (prior.secret_method(SecretMethod::Post), true)]
    {
        let mut world = World::new(config().credentials(credentials));
        let offered = json!(["client_secret_post", "client_secret_basic"]);
        world.web.set(METADATA, "token_endpoint_auth_methods_supported", offered);
        world.unauthorized().unwrap();
        assert_eq!(world.web.token_form().contains_key("client_secret"), in_form);
        assert_eq!(world.web.last(TOKEN).headers().contains_key("authorization"), !in_form);
    }
}
