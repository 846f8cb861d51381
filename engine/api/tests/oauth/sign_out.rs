//! Forgetting tokens, and having them revoked.

use mcp_engine::oauth::{Credentials, OAuthErrorKind, Revocation};
use serde_json::json;

use crate::world::*;

const REVOKE: &str = "https://login.example/revoke";

fn signed_in() -> World {
    let mut world = World::new(config());
    world.web.set(METADATA, "revocation_endpoint", json!(REVOKE));
    world.web.page(REVOKE, json!({}));
    world.unauthorized().unwrap();
    world
}

fn revoked(world: &World) -> Vec<String> {
    let requests = world.web.requests.iter().filter(|request| request.uri() == REVOKE);
    requests.map(|request| fields(request.body())["token"].clone()).collect()
}

#[test]
fn both_tokens_are_revoked_and_the_store_is_emptied_with_or_without_a_token_in_hand() {
    for restarts in [false, true] {
        let mut world = signed_in();
        world.token.take_if(|_| restarts);
        assert_eq!(world.sign_out().unwrap(), Revocation::Revoked);
        assert_eq!(revoked(&world), ["refresh-1", "access-1"]);
        let expected = "token=access-1&token_type_hint=access_token&client_id=client-1";
        assert_eq!(fields(world.web.last(REVOKE).body()), fields(expected.as_bytes()));
        assert!(world.store.is_empty());
        assert_eq!(world.sign_out().unwrap(), Revocation::NoTokens);
    }
}

#[test]
fn what_another_process_has_rotated_is_revoked_too() {
    let mut world = signed_in();
    let stale = world.token.clone();
    world.wait(3600);
    world.renew().unwrap();
    world.token = stale;
    world.sign_out().unwrap();
    assert_eq!(revoked(&world), ["refresh-2", "access-2", "refresh-1", "access-1"]);
}

#[test]
fn a_failure_to_revoke_is_reported_and_the_tokens_are_forgotten() {
    let mut world = signed_in();
    world.web.once(REVOKE, 503, json!({}));
    let error = world.sign_out().unwrap_err();
    assert_eq!(error.kind(), OAuthErrorKind::Unavailable);
    assert!(error.to_string().contains("not revoked"), "{error}");
    assert_eq!((world.store.len(), revoked(&world).len()), (0, 2));
}

#[test]
fn a_server_that_revokes_only_refresh_tokens_has_still_ended_the_grant() {
    let mut world = signed_in();
    world.web.once(REVOKE, 200, json!({}));
    world.web.once(REVOKE, 400, json!({ "error": "unsupported_token_type" }));
    assert_eq!(world.sign_out().unwrap(), Revocation::Revoked);
}

#[test]
fn a_server_with_no_revocation_is_said_to_have_none() {
    let mut world = World::signed_in();
    assert_eq!(world.sign_out().unwrap(), Revocation::Unsupported);
    assert!(world.store.is_empty());
}

#[test]
fn the_revocation_endpoint_has_to_pass_the_policy() {
    let mut world = World::new(config());
    world.web.set(METADATA, "revocation_endpoint", json!("http://login.example/revoke"));
    world.unauthorized().unwrap();
    assert_eq!(world.sign_out().unwrap_err().kind(), OAuthErrorKind::Policy);
}

#[test]
fn another_clients_tokens_are_left_alone() {
    let mut world = signed_in();
    let stored = world.store.clone();
    world.config = config().credentials(Credentials::public("other").issuer(ISSUER));
    world.token = None;
    assert_eq!(world.sign_out().unwrap(), Revocation::NoTokens);
    assert_eq!(world.store, stored);
}
