//! Credentials that were given out beforehand, and the client credentials grant.

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use mcp_engine::oauth::{Credentials, OAuthConfig, OAuthErrorKind::*, PrivateKey};
use ring::signature::{
    ECDSA_P256_SHA256_FIXED, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey, VerificationAlgorithm,
};
use serde_json::{Value, json};

use crate::world::*;

fn unattended(credentials: Credentials) -> World {
    World::new(OAuthConfig::client_credentials(credentials))
}

#[test]
fn a_secret_gets_a_token_with_no_browser_and_is_never_stored_or_shown() {
    let mut world = unattended(Credentials::secret("a:b", "hunter2 +"));
    world.answer(401, r#"Bearer scope="read""#).unwrap();
    let basic = format!("Basic {}", BASE64_STANDARD.encode("a%3Ab:hunter2+%2B"));
    assert_eq!(world.web.last(TOKEN).headers()["authorization"], basic);
    let expected = format!("grant_type=client_credentials&scope=read&resource={SERVER}");
    assert_eq!(world.web.token_form(), fields(expected.as_bytes()));
    assert!(world.sign_ins.is_empty());
    assert!(!format!("{:?} {}", world.store, world.log).contains("hunter2"));
}

#[test]
fn a_refusal_does_not_repeat_the_secret() {
    let mut world = unattended(Credentials::secret("id", "hunter2 +"));
    let refusal =
        json!({ "error": "invalid_client", "error_description": "hunter2 + hunter2+%2B" });
    world.web.once(TOKEN, 401, refusal);
    assert!(!world.fails(Token, "invalid_client").contains("hunter2"));
}

#[test]
fn a_token_is_renewed_by_the_same_grant() {
    let mut world = unattended(Credentials::secret("id", "secret"));
    world.web.once(TOKEN, 200, json!({ "access_token": "first", "expires_in": 600 }));
    world.answer(401, r#"Bearer scope="read""#).unwrap();
    world.wait(600);
    assert!(world.is_due());
    world.renew().unwrap();
    assert_eq!(world.bearer(), "Bearer access-1");
    assert_eq!(world.web.token_form()["scope"], "read");
}

#[test]
fn an_assertion_is_signed_for_the_issuer_and_used_once() {
    let (p256, rsa) = (include_str!("keys/p256.pub"), include_str!("keys/rsa.pub"));
    let keys: [(_, _, _, &dyn VerificationAlgorithm); 3] = [
        (include_str!("keys/p256.pem"), p256, "ES256", &ECDSA_P256_SHA256_FIXED),
        (include_str!("keys/rsa.pem"), rsa, "RS256", &RSA_PKCS1_2048_8192_SHA256),
        (include_str!("keys/rsa-pkcs1.pem"), rsa, "RS256", &RSA_PKCS1_2048_8192_SHA256),
    ];
    let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap();
    for (pem, public, name, algorithm) in keys {
        let key = PrivateKey::from_pem(pem).unwrap().id("k1");
        let mut world = unattended(Credentials::signed("id", key));
        let ids = [(); 2].map(|()| {
            world.unauthorized().unwrap();
            let form = world.web.token_form();
            let (signed, signature) = form["client_assertion"].rsplit_once('.').unwrap();
            let public = UnparsedPublicKey::new(algorithm, BASE64_STANDARD.decode(public).unwrap());
            public.verify(signed.as_bytes(), &decode(signature)).unwrap();

            let parts = <[&str; 2]>::from(signed.split_once('.').unwrap());
            let [header, mut claims]: [Value; 2] =
                parts.map(|part| serde_json::from_slice(&decode(part)).unwrap());
            assert_eq!(header, json!({ "alg": name, "kid": "k1", "typ": "JWT" }));
            let id = claims.as_object_mut().unwrap().remove("jti").unwrap();
            let expected = json!({
                "iss": "id", "sub": "id", "aud": ISSUER, "iat": 1_000_000, "exp": 1_000_300,
            });
            assert_eq!(claims, expected);
            id
        });
        assert_ne!(ids[0], ids[1]);
    }
}

#[test]
fn text_that_is_no_key_is_refused_without_being_shown() {
    let error = PrivateKey::from_pem("hunter2").unwrap_err();
    assert!(error.to_string().contains("PKCS #8") && !format!("{error:?}").contains("hunter2"));
}

#[test]
fn a_client_with_no_proof_cannot_act_alone() {
    unattended(Credentials::public("id")).fails(Config, "a secret or a key");
}

#[test]
fn credentials_are_shown_only_to_their_issuer() {
    let mut world = unattended(Credentials::secret("id", "secret").issuer("https://own.example"));
    world.fails(Config, "belong to \"https://own.example\"");
    assert_eq!(world.web.count(TOKEN), 0);

    let mut world = unattended(Credentials::secret("id", "secret").issuer(ISSUER));
    world.web.set(RESOURCE, "authorization_servers", json!(["https://other.example", ISSUER]));
    world.unauthorized().unwrap();
}

#[test]
fn credentials_of_no_stated_issuer_stay_with_the_first() {
    for restarts in [false, true] {
        let mut world = unattended(Credentials::secret("id", "secret"));
        world.unauthorized().unwrap();
        let new = "https://new.example";
        world.web.page(&format!("{new}/.well-known/oauth-authorization-server"), metadata(new));
        world.web.set(RESOURCE, "authorization_servers", json!([new]));
        if restarts {
            world.token = None
        } else {
            world.store.clear()
        }
        world.fails(Config, "Credentials::issuer");
        assert_eq!(world.web.count("https://new.example/token"), 0);
    }
}
