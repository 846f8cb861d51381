//! Slips in the JSON that servers publish.

use mcp_engine::oauth::OAuthErrorKind::*;
use serde_json::json;

use crate::world::*;

#[test]
fn a_list_of_one_is_its_value_and_a_value_is_a_list_of_one() {
    let mut world = World::new(config());
    let about =
        json!({ "resource": [SERVER], "authorization_servers": ISSUER, "scopes_supported": "a" });
    world.web.page(RESOURCE, json!([about]));
    world.web.set(METADATA, "issuer", json!([ISSUER]));
    world.web.set(METADATA, "code_challenge_methods_supported", json!("S256"));
    world.web.once(REGISTER, 201, json!({ "client_id": ["c"] }));
    let tokens = json!({ "access_token": ["a"], "refresh_token": ["r"], "expires_in": [60] });
    world.web.once(TOKEN, 200, tokens);
    world.unauthorized().unwrap();

    let page = &world.sign_ins[0];
    assert_eq!((&*page["resource"], &*page["scope"], &*page["client_id"]), (SERVER, "a", "c"));
    world.wait(60);
    assert_eq!((world.is_due(), &*world.bearer()), (true, "Bearer a"));
}

#[test]
fn what_is_null_or_empty_is_absent() {
    for absent in [json!(null), json!([]), json!({}), json!(""), json!([null])] {
        let mut world = World::new(config());
        world.web.set(RESOURCE, "scopes_supported", absent.clone());
        for field in ["grant_types_supported", "revocation_endpoint", "scopes_supported"] {
            world.web.set(METADATA, field, absent.clone());
        }
        world.web.once(REGISTER, 201, json!({ "client_id": "c", "client_secret": absent }));
        let tokens = json!({ "access_token": "a", "token_type": absent, "refresh_token": absent });
        world.web.once(TOKEN, 200, tokens);
        assert!(world.unauthorized().is_ok(), "{absent}");
        assert!(!world.web.last(TOKEN).headers().contains_key("authorization"));
    }
}

#[test]
fn a_byte_order_mark_is_skipped() {
    let mut world = World::new(config());
    let body = format!("\u{feff}{}", world.web.pages.remove(METADATA).unwrap());
    world.web.replies.push((METADATA.into(), http::Response::new(body.into_bytes())));
    world.unauthorized().unwrap();
    assert_eq!(world.bearer(), "Bearer access-1");
}

#[test]
fn a_document_that_leaves_doubt_is_refused_by_the_name_of_its_field() {
    let mut world = World::new(config());
    world.web.set(METADATA, "token_endpoint", json!([TOKEN, "https://other.example/token"]));
    world.fails(Discovery, "`token_endpoint` has the wrong type");
    world.web.page(METADATA, json!([]));
    world.fails(Discovery, "missing field `issuer`");
}
