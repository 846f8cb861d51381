//! The stored form, which every later release must read.

use std::collections::BTreeMap;

use mcp_engine::oauth::{Credentials, OAuthConfig, OAuthErrorKind::Store};
use serde_json::{Value, json};

use crate::world::*;

const TOKENS: &str = "tokens https://login.example https://mcp.example/mcp";

fn sample() -> BTreeMap<String, Value> {
    serde_json::from_str(include_str!("format-1.json")).unwrap()
}

fn restored() -> World {
    let mut world = World::new(config());
    world.store = sample().into_iter().map(|(key, record)| (key, record.to_string())).collect();
    world
}

#[test]
fn what_is_written_is_the_sample_and_the_scopes_of_the_registration() {
    let mut world = World::new(OAuthConfig::client_credentials(Credentials::secret("a b", "s")));
    world.unauthorized().unwrap();
    (world.config, world.token) = (config(), None);
    let client = json!({
        "client_id": "stored",
        "client_secret": "stored-secret",
        "client_secret_expires_at": 2_000_000,
        "token_endpoint_auth_method": "client_secret_post",
    });
    world.web.once(REGISTER, 201, client);
    world.answer(401, r#"Bearer scope="read""#).unwrap();
    let written = world.store.into_iter().map(|(key, record)| (key, record.parse().unwrap()));
    let mut expected = sample();
    expected.get_mut("client https://login.example").unwrap()["scopes"] = json!(["read"]);
    expected.get_mut(TOKENS).unwrap()["client"]["scopes"] = json!(["read"]);
    assert_eq!(BTreeMap::<_, Value>::from_iter(written), expected);
}

#[test]
fn the_sample_spares_a_sign_in_and_a_registration() {
    let mut world = restored();
    world.unauthorized().unwrap();
    assert_eq!((&*world.bearer(), world.web.count(TOKEN)), ("Bearer access-2", 0));

    let mut world = restored();
    world.wait(3600);
    world.unauthorized().unwrap();
    let form = world.web.token_form();
    assert_eq!((&*form["refresh_token"], &*form["client_secret"]), ("refresh-2", "stored-secret"));
    world.step_up("write").unwrap();
    assert_eq!((world.sign_ins.len(), world.web.count(REGISTER)), (1, 0));
}

#[test]
fn tokens_serve_no_other_resource_and_no_other_client() {
    let mut world = restored();
    world.web.set(RESOURCE, "resource", json!("https://mcp.example"));
    world.unauthorized().unwrap();
    assert_eq!(world.sign_ins[0]["client_id"], "stored");

    let mut world = restored();
    world.config = config().credentials(Credentials::public("other"));
    world.unauthorized().unwrap();
    assert_eq!(world.sign_ins[0]["client_id"], "other");
}

#[test]
fn a_newer_or_damaged_record_is_an_error_and_is_left_alone() {
    for (record, words) in [
        (r#"{"format": 2, "sealed": "hunter2"}"#, "has format 2, and this release reads up to 1"),
        (r#"{"format": 1, "serial": "hunter2"}"#, "is damaged"),
        ("hunter2", "is damaged"),
    ] {
        let mut world = restored();
        world.store.insert(TOKENS.into(), record.into());
        assert!(!world.fails(Store, words).contains("hunter2"));
        assert_eq!(world.store[TOKENS], record);
    }
}

#[test]
fn a_stored_client_that_may_not_ask_for_a_scope_is_replaced_once() {
    let mut world = restored();
    world.unauthorized().unwrap();
    world.callback = "error=invalid_scope&state=STATE";
    assert!(world.step_up("write").unwrap_err().to_string().contains("OAuthConfig::scopes"));
    let ids = Vec::from_iter(world.sign_ins.iter().map(|page| &page["client_id"]));
    assert_eq!(ids, ["stored", "client-1"]);
}
