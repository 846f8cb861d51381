//! The authorization code grant.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use mcp_engine::{
    Now,
    oauth::{Flow, Input, OAuthConfig, OAuthErrorKind::*},
};
use ring::digest::{SHA256, digest};
use serde_json::json;

use crate::world::*;

#[test]
fn the_code_is_redeemed_with_pkce_for_the_resource() {
    let mut world = World::signed_in();
    assert_eq!(world.bearer(), "Bearer access-1");
    let (page, form) = (&world.sign_ins[0], world.web.token_form());
    let hash = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, form["code_verifier"].as_bytes()));
    assert_eq!((&page["code_challenge"], &*page["code_challenge_method"]), (&hash, "S256"));
    assert_eq!((&*form["code"], form["code_verifier"].len()), ("the-code", 43));
    assert_ne!(page["state"], form["code_verifier"]);
    for (name, value) in
        [("resource", SERVER), ("redirect_uri", REDIRECT), ("client_id", "client-1")]
    {
        assert_eq!((&*page[name], &*form[name]), (value, value));
    }
}

#[test]
fn a_server_without_s256_is_refused_before_registering() {
    for methods in [json!(null), json!(["plain"])] {
        let mut world = World::new(config());
        world.web.set(METADATA, "code_challenge_methods_supported", methods);
        world.fails(Discovery, "PKCE");
        assert_eq!(world.web.count(REGISTER), 0);
    }
}

#[test]
fn the_code_is_sent_only_if_state_and_issuer_are_right() {
    for (is_promised, callback, fault) in [
        (true, "code=c&state=STATE&iss=https%3A%2F%2Flogin.example", None),
        (false, "code=c&state=STATE", None),
        (true, "code=c&state=STATE", Some("no `iss`")),
        (false, "code=c&state=STATE&iss=https://other.example", Some("`iss` is")),
        (true, "code=c&state=STATE&iss=https://login.example/", Some("`iss` is")),
        (false, "code=c&state=STATE&iss=https://login.example&iss=x", Some("`iss` is")),
        (false, "code=c&state=guess", Some("`state`")),
        (false, "code=c", Some("`state`")),
        (false, "code=c&code=d&state=STATE", Some("`code`")),
        (false, "error=access_denied&error_description=No&state=STATE", Some("access_denied: No")),
    ] {
        let mut world = World::new(config());
        let promise = "authorization_response_iss_parameter_supported";
        world.web.set(METADATA, promise, json!(is_promised));
        world.callback = callback;
        match fault {
            Some(words) => drop(world.fails(SignIn, words)),
            None => world.unauthorized().unwrap(),
        }
        assert_eq!(world.web.count(TOKEN), usize::from(fault.is_none()), "{callback}");
    }
}

#[test]
fn an_error_from_another_issuer_is_not_shown() {
    let mut world = World::new(config());
    world.callback = "error=phone_us&state=STATE&iss=https://other.example";
    assert!(!world.fails(SignIn, "`iss`").contains("phone_us"));
}

#[test]
fn a_redirect_from_the_token_endpoint_is_not_followed() {
    let mut world = World::new(config());
    world.web.redirect(TOKEN, "https://other.example/token");
    world.fails(Token, "307");
    assert_eq!(world.web.urls().last().unwrap(), TOKEN);
}

#[test]
fn a_token_that_cannot_be_used_is_an_error_and_is_not_stored() {
    for (answer, words) in [
        (json!({ "access_token": "hunter2", "token_type": "DPoP" }), "not Bearer"),
        (json!({ "access_token": "hunter2\r\nX: y" }), "does not fit"),
        (json!({ "access_token": ["hunter2", "hunter2"] }), "`access_token` has the wrong type"),
        (json!({ "error": "bad_code", "error_description": "the-code\n" }), r"[secret]\n"),
    ] {
        let mut world = World::new(config());
        world.web.once(TOKEN, 200, answer);
        assert!(!world.fails(Token, words).contains("hunter2"));
        assert_eq!(world.store.len(), 1);
    }
}

#[test]
fn debug_output_holds_no_secret() {
    let mut world = World::new(config());
    world.web.once(REGISTER, 201, json!({ "client_id": "c", "client_secret": "hunter2" }));
    world.unauthorized().unwrap();
    let verifier = world.web.token_form()["code_verifier"].clone();
    world.unauthorized().unwrap();
    let request = world.request(SERVER);
    let log = format!("{} {request:?}", world.log);
    let state = &world.sign_ins[0]["state"];
    for secret in ["hunter2", "access-", "refresh-", "the-code", &verifier, state] {
        assert!(!log.contains(secret), "{secret} in {log}");
    }
}

#[test]
fn a_wrong_configuration_fails_before_any_request() {
    for config in [
        OAuthConfig::authorization_code("Test", "http://app.example/callback"),
        OAuthConfig::authorization_code("Test", "/callback"),
        config().metadata_document("https://app.example"),
        config().metadata_document("http://app.example/client.json"),
    ] {
        let mut world = World::new(config);
        world.fails(Config, "must be");
        assert!(world.web.requests.is_empty());
    }
}

#[test]
fn an_input_out_of_turn_ends_the_flow() {
    let challenge = World::new(config()).challenge(401, "Bearer").unwrap();
    let mut flow = Flow::answer(&config(), challenge, None, [0; 32]);
    flow.step(Now::default(), Input::Start).unwrap();
    assert_eq!(flow.step(Now::default(), Input::Saved).unwrap_err().kind(), Config);
    assert_eq!(flow.step(Now::default(), Input::Start).unwrap_err().kind(), Config);
}
