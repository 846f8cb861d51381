//! Where the keys are looked for, and what is not believed or waited for.

use mcp_engine::runtime::Deferred;
use mcp_engine_jwt::{ConfigError, JwtVerifier};
use serde_json::json;

use crate::rig::*;

fn metadata(issuer: &str, key_set: &str) -> Answer {
    Answer::Json(json!({"issuer": issuer, "jwks_uri": key_set}))
}

#[test]
fn an_issuer_is_https_or_on_loopback() {
    for good in [ISSUER, "http://localhost:1/realm", "http://127.0.0.1:1", "http://[::1]:1"] {
        assert!(JwtVerifier::new(good, Web::default()).is_ok(), "{good}");
    }
    for bad in [
        "auth.example",
        "http://auth.example",
        "http://localhost.example",
        "https://auth.example\n",
        "https://auth.example?tenant=1",
        "https://auth.example#top",
        "https://ada@auth.example",
    ] {
        let made = JwtVerifier::new(bad, Web::default());
        assert!(matches!(made, Err(ConfigError::Issuer(_))), "{bad}");
    }
}

#[test]
fn the_well_known_urls_are_tried_in_the_specifications_order() {
    let issuer = "https://auth.example/tenant/";
    let urls = [
        "https://auth.example/.well-known/oauth-authorization-server/tenant",
        "https://auth.example/.well-known/openid-configuration/tenant",
        "https://auth.example/tenant/.well-known/openid-configuration",
        KEY_SET,
    ];
    let rig = Rig::trusting(issuer);
    rig.web.set(urls[1], Answer::Json(json!("a home page")));
    rig.web.set(urls[2], metadata(issuer, KEY_SET));
    assert_eq!(rig.verdict(&Key(1).token_with(json!({}), json!({"iss": issuer}))), "Ok");
    assert_eq!(rig.web.requests(), urls);
}

#[test]
fn an_issuer_with_no_path_matches_with_or_without_its_slash() {
    let rig = Rig::new();
    rig.web.set(METADATA, metadata("https://auth.example/", KEY_SET));
    let token = Key(1).token_with(json!({}), json!({"iss": "https://auth.example/"}));
    assert_eq!(rig.verdict(&token), "Ok");
}

#[test]
fn metadata_of_another_issuer_or_with_an_unsafe_key_set_is_not_followed() {
    for (issuer, key_set, complaint) in [
        ("https://other.example", KEY_SET, "names another issuer"),
        (ISSUER, "http://auth.example/keys", "not an https URL"),
        (ISSUER, "http://127.0.0.1:1/keys", "not an https URL"),
    ] {
        let rig = Rig::new();
        rig.web.set(METADATA, metadata(issuer, key_set));
        assert!(rig.outage().contains(complaint), "{}", rig.outage());
        assert_eq!(
            rig.web.requests(),
            [METADATA, "https://auth.example/.well-known/openid-configuration"]
        );
    }
}

#[test]
fn a_fetch_that_fails_stalls_or_never_ends_is_an_outage_that_says_why() {
    for url in [METADATA, KEY_SET] {
        for (answer, complaint) in [
            (Answer::Refusal, "connection refused"),
            (Answer::Status(302), "status 302"),
            (Answer::Json(json!({})), "is malformed: missing field"),
            (Answer::EndlessBody, "is longer than"),
            (Answer::Silence, "did not answer within 10s"),
            (Answer::StalledBody, "did not answer within 10s"),
        ] {
            let rig = Rig::new();
            rig.web.set(url, answer);
            assert!(rig.outage().contains(complaint), "{}", rig.outage());
            assert_eq!(rig.clock.tasks(), 0);
        }
    }
}

#[test]
fn a_fetcher_that_panics_leaves_no_caller_waiting() {
    let web = Web::default();
    web.set(METADATA, Answer::Panic);
    let verifier = JwtVerifier::new(ISSUER, web).unwrap();
    let error = Deferred::new(async move { verifier.fetch_keys().await }).wait().unwrap_err();
    assert!(error.to_string().contains("panicked"), "{error}");
}

#[test]
fn keys_that_were_fetched_ahead_serve_the_first_caller() {
    let rig = Rig::new();
    rig.clock.run(MINUTE, rig.verifier.fetch_keys()).unwrap().unwrap();
    rig.web.set(KEY_SET, Answer::Refusal);
    assert_eq!(rig.verdict(&Key(1).token()), "Ok");
}
