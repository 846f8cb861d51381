//! Replacing a token.

use mcp_engine::oauth::OAuthErrorKind::*;
use serde_json::json;

use crate::world::*;

#[test]
fn a_token_is_due_shortly_before_it_expires() {
    for (lifetime, due_after) in [(json!(3600), 3570), (json!("20"), 10), (json!(99.5), 70)] {
        let mut world = World::new(config());
        let tokens = json!({ "access_token": "a", "refresh_token": "r", "expires_in": lifetime });
        world.web.once(TOKEN, 200, tokens);
        world.unauthorized().unwrap();
        world.wait(due_after - 1);
        assert!(!world.is_due());
        world.wait(1);
        assert!(world.is_due());
    }
}

#[test]
fn a_refresh_token_is_rotated_or_else_kept() {
    let mut world = World::signed_in();
    world.web.once(TOKEN, 200, json!({ "access_token": "alone", "expires_in": 3600 }));
    for sent in ["refresh-1", "refresh-1", "refresh-2"] {
        world.wait(3600);
        world.renew().unwrap();
        let expected = format!(
            "grant_type=refresh_token&refresh_token={sent}&client_id=client-1&resource={SERVER}"
        );
        assert_eq!(world.web.token_form(), fields(expected.as_bytes()));
    }
    assert_eq!((world.web.count(METADATA), world.sign_ins.len()), (1, 1));
}

#[test]
fn a_refused_renewal_leaves_the_sign_in_to_the_next_challenge() {
    let mut world = World::signed_in();
    world.wait(3600);
    world.web.once(TOKEN, 400, json!({ "error": "invalid_grant" }));
    world.renew().unwrap();
    assert_eq!((world.is_due(), world.sign_ins.len()), (false, 1));
    world.unauthorized().unwrap();
    assert_eq!((world.web.count(TOKEN), world.sign_ins.len()), (3, 2));
}

#[test]
fn an_outage_costs_neither_the_refresh_token_nor_a_sign_in() {
    let mut world = World::signed_in();
    world.web.once(TOKEN, 503, json!({}));
    world.fails(Unavailable, "503");
    world.unauthorized().unwrap();
    assert_eq!((&*world.web.token_form()["refresh_token"], world.sign_ins.len()), ("refresh-1", 1));
}

#[test]
fn a_token_that_has_worked_is_refreshed_however_often_it_is_refused() {
    let mut world = World::signed_in();
    for _ in 0..3 {
        world.bearer();
        world.unauthorized().unwrap();
    }
    assert_eq!((&*world.bearer(), world.sign_ins.len()), ("Bearer access-4", 1));
}

#[test]
fn a_refresh_whose_token_never_works_gives_way_to_a_sign_in() {
    let mut world = World::signed_in();
    world.unauthorized().unwrap();
    world.unauthorized().unwrap();
    assert_eq!(world.sign_ins.len(), 2);
}

#[test]
fn a_new_token_that_is_refused_at_once_opens_no_second_browser() {
    let mut world = World::new(config());
    world.web.once(TOKEN, 200, json!({ "access_token": "a" }));
    world.unauthorized().unwrap();
    world.fails(Token, "has just issued");
    assert_eq!(world.sign_ins.len(), 1);
}

#[test]
fn a_rotation_by_another_process_is_taken_from_the_store() {
    let mut world = World::signed_in();
    let stale = world.token.clone();
    world.wait(3600);
    world.renew().unwrap();
    world.token = stale;
    world.renew().unwrap();
    assert_eq!((&*world.bearer(), world.web.count(TOKEN)), ("Bearer access-2", 2));
}

#[test]
fn a_store_that_missed_a_rotation_is_not_believed() {
    let mut world = World::signed_in();
    let stale = world.store.clone();
    for sent in ["refresh-1", "refresh-2"] {
        world.store = stale.clone();
        world.wait(3600);
        world.renew().unwrap();
        assert_eq!(world.web.token_form()["refresh_token"], sent);
    }
}

#[test]
fn only_an_oauth_error_ends_a_grant() {
    for (status, body, ends) in [
        (403, json!("<html>blocked</html>"), false),
        (200, json!("<html>log in to the network</html>"), false),
        (400, json!({ "message": "bad request" }), false),
        (404, json!({ "error": "not_found" }), false),
        (401, json!({ "error": "Unauthorized" }), false),
        (400, json!({ "error": "temporarily_unavailable" }), false),
        (400, json!({ "error": "invalid_grant" }), true),
        (403, json!({ "error": "invalid_grant", "error_description": null }), true),
        (200, json!({ "error": "bad_refresh_token" }), true),
    ] {
        let mut world = World::signed_in();
        world.bearer();
        world.web.once(TOKEN, status, body.clone());
        if !ends {
            world.fails(Unavailable, "the grant is kept");
        }
        world.unauthorized().unwrap();
        assert_eq!(world.sign_ins.len(), if ends { 2 } else { 1 }, "{body}");
    }
}

#[test]
fn a_rotation_that_keeps_the_access_token_is_taken_from_the_store() {
    let mut world = World::signed_in();
    let stale = world.token.clone();
    let tokens = json!({ "access_token": "access-1", "refresh_token": "next", "expires_in": 3600 });
    world.web.once(TOKEN, 200, tokens);
    world.wait(3600);
    world.renew().unwrap();
    world.token = stale;
    world.wait(3600);
    world.renew().unwrap();
    assert_eq!(world.web.token_form()["refresh_token"], "next");
}

#[test]
fn another_process_that_signed_in_anew_is_followed() {
    let mut world = World::signed_in();
    world.wait(3600);
    world.renew().unwrap();
    let stale = world.token.clone();
    world.sign_out().unwrap();
    world.wait(3600);
    world.unauthorized().unwrap();
    world.token = stale;
    world.renew().unwrap();
    assert_eq!((&*world.bearer(), world.web.count(TOKEN)), ("Bearer access-3", 3));
}
