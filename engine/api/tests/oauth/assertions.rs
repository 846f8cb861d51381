//! Workload identity and enterprise-managed authorization.

use mcp_engine::oauth::{Credentials, IdentityProvider, OAuthConfig, OAuthErrorKind::*};
use serde_json::json;

use crate::world::*;

const PROVIDER: &str = "https://sso.example/exchange";
const JWT_BEARER: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const ID_JAG: &str = "urn:ietf:params:oauth:token-type:id-jag";

fn workload() -> OAuthConfig {
    OAuthConfig::workload(|audience| Ok(format!("jwt-for-{}\n", audience.token_endpoint)))
}

fn provider(url: &str) -> IdentityProvider {
    IdentityProvider::new(url, Credentials::public("at-sso"), || Ok("the-id-token".into()))
}

fn enterprise(provider: IdentityProvider) -> World {
    let mut world = World::new(OAuthConfig::enterprise(Credentials::secret("id", "s"), provider));
    world.web.page(PROVIDER, json!({ "access_token": "the-grant", "issued_token_type": ID_JAG }));
    world
}

#[test]
fn a_workload_trades_its_jwt_with_no_client_id_and_again_to_renew() {
    let mut world = World::new(workload());
    world.web.once(TOKEN, 200, json!({ "access_token": "first", "expires_in": 600 }));
    world.answer(401, r#"Bearer scope="read""#).unwrap();
    world.wait(600);
    world.renew().unwrap();
    let expected =
        format!("grant_type={JWT_BEARER}&assertion=jwt-for-{TOKEN}&scope=read&resource={SERVER}");
    assert_eq!(world.web.token_form(), fields(expected.as_bytes()));
    assert_eq!((&*world.bearer(), world.web.count(REGISTER)), ("Bearer access-1", 0));
    assert!(!format!("{:?} {}", world.store, world.log).contains("jwt-for"));
}

#[test]
fn a_refused_jwt_is_neither_sent_again_nor_shown() {
    let mut world = World::new(workload());
    let echo = format!("jwt-for-{TOKEN} is bad");
    world.web.once(TOKEN, 400, json!({ "error": "invalid_grant", "error_description": echo }));
    assert!(!world.fails(Token, "invalid_grant").contains("jwt-for"));
    assert_eq!((world.web.count(TOKEN), world.sign_ins.len()), (1, 0));
}

#[test]
fn a_jwt_is_shown_only_to_the_named_issuer_or_else_the_first() {
    let mut world = World::new(workload().issuer("https://own.example"));
    world.fails(Config, "belong to");
    assert_eq!(world.web.count(TOKEN), 0);

    let mut world = World::new(workload());
    world.unauthorized().unwrap();
    let new = "https://new.example";
    world.web.page(&format!("{new}/.well-known/oauth-authorization-server"), metadata(new));
    world.web.set(RESOURCE, "authorization_servers", json!([new]));
    world.token = None;
    world.fails(Config, "OAuthConfig::issuer");
}

#[test]
fn the_id_token_goes_only_to_the_identity_provider_and_its_grant_to_the_issuer() {
    let mut world = enterprise(provider(PROVIDER));
    world.answer(401, r#"Bearer scope="read""#).unwrap();
    let expected = format!(
        "grant_type=urn:ietf:params:oauth:grant-type:token-exchange&requested_token_type={ID_JAG}\
         &audience={ISSUER}&resource={SERVER}&scope=read&subject_token=the-id-token\
         &subject_token_type=urn:ietf:params:oauth:token-type:id_token&client_id=at-sso"
    );
    assert_eq!(fields(world.web.last(PROVIDER).body()), fields(expected.as_bytes()));
    let expected =
        format!("grant_type={JWT_BEARER}&assertion=the-grant&scope=read&resource={SERVER}");
    assert_eq!(world.web.token_form(), fields(expected.as_bytes()));
    assert!(world.web.last(TOKEN).headers().contains_key("authorization"));
    assert!(!format!("{:?} {}", world.store, world.log).contains("the-"));
}

#[test]
fn a_refresh_token_can_stand_in_for_the_id_token() {
    let mut world = enterprise(provider(PROVIDER).with_refresh_token());
    world.unauthorized().unwrap();
    let form = fields(world.web.last(PROVIDER).body());
    assert_eq!(form["subject_token_type"], "urn:ietf:params:oauth:token-type:refresh_token");
}

#[test]
fn nothing_but_a_grant_of_the_right_type_is_passed_on() {
    let mut world = enterprise(provider(PROVIDER));
    world.web.once(PROVIDER, 200, json!({ "access_token": "good-at-the-provider" }));
    world.fails(Token, "issued_token_type");
    world.web.once(PROVIDER, 400, json!({ "error": "invalid_grant" }));
    world.fails(Token, "administrator");
    assert_eq!(world.web.count(TOKEN), 0);
}

#[test]
fn an_identity_provider_on_plain_http_is_refused() {
    enterprise(provider("http://sso.example/exchange")).fails(Config, "HTTPS");
}

#[test]
fn a_users_token_is_not_taken_for_the_clients_own() {
    let mut world = enterprise(provider(PROVIDER));
    world.unauthorized().unwrap();
    world.config = OAuthConfig::client_credentials(Credentials::secret("id", "s"));
    world.token = None;
    world.unauthorized().unwrap();
    assert_eq!(world.bearer(), "Bearer access-2");
}
