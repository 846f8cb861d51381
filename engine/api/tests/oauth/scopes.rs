//! Which scopes are asked for.

use mcp_engine::oauth::OAuthErrorKind;
use serde_json::json;

use crate::world::*;

#[test]
fn the_challenge_and_the_configuration_come_before_the_metadata() {
    for (header, own, listed, expected) in [
        (r#"Bearer scope="a b""#, "", json!(["c"]), Some("a b")),
        ("Bearer", "", json!(["c", "d"]), Some("c d")),
        ("Bearer", "own", json!(["c"]), Some("own")),
        ("Bearer scope=a", "own", json!(["c"]), Some("own a")),
        ("not a challenge \"", "", json!(null), None),
    ] {
        let mut world = World::new(config().scopes([own]));
        world.web.set(RESOURCE, "scopes_supported", listed);
        world.answer(401, header).unwrap();
        assert_eq!(world.sign_ins[0].get("scope").map(String::as_str), expected);
    }
}

#[test]
fn offline_access_is_added_where_it_is_offered_but_never_alone() {
    let mut world = World::new(config());
    world.web.set(METADATA, "scopes_supported", json!(["offline_access"]));
    world.unauthorized().unwrap();
    world.step_up("a").unwrap();
    assert_eq!(world.sign_ins[0].get("scope"), None);
    assert_eq!(world.sign_ins[1]["scope"], "a offline_access");
    assert_eq!(world.sign_ins[0].get("prompt"), None);
    assert_eq!(world.sign_ins[1]["prompt"], "consent");
}

#[test]
fn a_step_up_asks_for_the_union_even_after_a_restart() {
    let mut world = World::new(config());
    world.answer(401, r#"Bearer scope="read""#).unwrap();
    world.step_up("write").unwrap();
    world.token = None;
    world.unauthorized().unwrap();
    world.step_up("admin read").unwrap();
    let asked = Vec::from_iter(world.sign_ins.iter().map(|page| &page["scope"]));
    assert_eq!(asked, ["read", "read write", "read write admin"]);
    assert_ne!(world.sign_ins[0]["state"], world.sign_ins[1]["state"]);
}

#[test]
fn scopes_that_did_not_help_are_asked_for_again_only_after_a_restart() {
    let mut world = World::signed_in();
    world.step_up("admin").unwrap();
    world.wait(3600);
    world.renew().unwrap();
    assert_eq!(world.step_up("admin").unwrap_err().kind(), OAuthErrorKind::Token);
    assert_eq!(world.sign_ins.len(), 2);

    world.token = None;
    world.unauthorized().unwrap();
    world.step_up("admin").unwrap();
    assert_eq!(world.sign_ins.len(), 3);
}

#[test]
fn a_403_that_is_not_about_scopes_is_no_challenge() {
    let mut world = World::signed_in();
    assert!(world.challenge(403, r#"Bearer error="invalid_request""#).is_none());
    assert!(world.challenge(403, r#"Other error="insufficient_scope""#).is_none());
}
