//! What is refused by default, and the settings that allow it.

use mcp_engine::oauth::{Credentials, OAuthErrorKind::*};
use serde_json::json;

use crate::world::*;

#[test]
fn pkce_is_assumed_only_when_asked_and_only_where_no_method_is_listed() {
    let mut world = World::new(config());
    world.web.set(METADATA, "code_challenge_methods_supported", json!(null));
    world.fails(Discovery, "OAuthConfig::assume_pkce");
    world.config = config().assume_pkce();
    world.unauthorized().unwrap();
    assert_eq!(world.sign_ins[0]["code_challenge_method"], "S256");

    let mut world = World::new(config().assume_pkce());
    world.web.set(METADATA, "code_challenge_methods_supported", json!(["plain"]));
    world.fails(Discovery, "S256");
}

#[test]
fn the_resource_is_left_out_of_every_request_when_asked() {
    let mut world = World::new(config());
    world.callback = "error=invalid_target&state=STATE";
    world.fails(SignIn, "OAuthConfig::omit_resource");

    let mut world = World::new(config().omit_resource());
    world.unauthorized().unwrap();
    let redeemed = world.web.token_form();
    world.wait(3600);
    world.renew().unwrap();
    for sent in [&world.sign_ins[0], &redeemed, &world.web.token_form()] {
        assert_eq!(sent.get("resource"), None);
    }
}

#[test]
fn a_named_issuer_is_accepted_only_from_the_server_that_it_was_named_for() {
    let named = "https://tenant.example";
    let prior = || config().credentials(Credentials::secret("id", "secret").issuer(named));
    let mut world = World::new(prior());
    world.web.set(METADATA, "issuer", json!(named));
    world.fails(Discovery, "OAuthConfig::accept_issuer");
    world.config = prior().accept_issuer("https://other.example", named);
    world.fails(Discovery, "names another issuer");

    world.config = prior().accept_issuer(ISSUER, named);
    world.callback = "code=c&state=STATE&iss=https://tenant.example";
    world.unauthorized().unwrap();
    assert_eq!(world.bearer(), "Bearer access-1");
}

#[test]
fn extra_parameters_stay_text_and_go_only_where_they_were_put() {
    let text = "a&state=b #é";
    let extra = config().authorization_parameter("hint", text).token_parameter("audience", text);
    let mut world =
        World::new(extra.authorization_parameter("prompt", "").scopes(["offline_access"]));
    world.unauthorized().unwrap();
    let (page, form) = (&world.sign_ins[0], world.web.token_form());
    assert_eq!((&*page["hint"], &*form["audience"]), (text, text));
    assert_eq!([page.get("audience"), page.get("prompt"), form.get("hint")], [None; 3]);
}

#[test]
fn an_extra_parameter_cannot_replace_one_of_the_flow() {
    for config in [
        config().authorization_parameter("state", "fixed"),
        config().authorization_parameter("resource", "api://x"),
        config().token_parameter("code_verifier", "fixed"),
    ] {
        let mut world = World::new(config);
        world.fails(Config, "the flow sets it");
        assert!(world.web.requests.is_empty());
    }
}
