//! Tokens that are bound to a key.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use http::{HeaderValue, Response};
use mcp_engine::oauth::{Challenge, DpopKey, OAuthConfig, OAuthErrorKind::*, PrivateKey};
use ring::{
    digest::{SHA256, digest},
    signature::{
        ECDSA_P256_SHA256_FIXED, RSA_PKCS1_2048_8192_SHA256, RsaPublicKeyComponents,
        UnparsedPublicKey,
    },
};
use serde_json::{Value, json};

use crate::world::*;

const ALGORITHMS: &str = "dpop_signing_alg_values_supported";

fn world(config: OAuthConfig) -> World {
    let mut world = World::new(config);
    world.enables_all = true;
    world
}

fn issue_bound(world: &mut World, token: &str) {
    let tokens = json!({
        "access_token": token, "token_type": "DPoP",
        "refresh_token": "r", "expires_in": 60,
    });
    world.web.once(TOKEN, 200, tokens);
}

fn demand_nonce(world: &mut World, nonce: &str) {
    world.web.once(TOKEN, 400, json!({ "error": "use_dpop_nonce" }));
    world.web.with_header("dpop-nonce", nonce);
}

fn signed_in(config: OAuthConfig) -> World {
    let mut world = world(config);
    issue_bound(&mut world, "bound");
    world.answer(401, "DPoP").unwrap();
    world
}

fn hash(text: &str) -> String {
    BASE64.encode(digest(&SHA256, text.as_bytes()))
}

/// The key and the claims of a proof whose signature is right.
fn verify(proof: &HeaderValue) -> (Value, Value) {
    let (message, signature) = proof.to_str().unwrap().rsplit_once('.').unwrap();
    let [header, claims]: [Value; 2] = <[&str; 2]>::from(message.split_once('.').unwrap())
        .map(|part| serde_json::from_slice(&BASE64.decode(part).unwrap()).unwrap());
    let member = |name: &str| BASE64.decode(header["jwk"][name].as_str().unwrap()).unwrap();
    let signature = BASE64.decode(signature).unwrap();
    let verified = if header["alg"] == "ES256" {
        let point = [vec![4], member("x"), member("y")].concat();
        UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, point)
            .verify(message.as_bytes(), &signature)
    } else {
        let key = RsaPublicKeyComponents { n: member("n"), e: member("e") };
        key.verify(&RSA_PKCS1_2048_8192_SHA256, message.as_bytes(), &signature)
    };
    assert!(verified.is_ok() && header["typ"] == "dpop+jwt", "{header}");
    (header["jwk"].clone(), claims)
}

fn token_proof(world: &World) -> (Value, Value) {
    verify(&world.web.last(TOKEN).headers()["dpop"])
}

fn request_proof(world: &mut World, seed: u8) -> (Value, Value) {
    let request = world.request("https://mcp.example/mcp?key=private");
    let proof = world.token.as_ref().unwrap().proof(world.now, &request, [seed; 32]);
    verify(&proof.unwrap().sign().unwrap())
}

#[test]
fn the_code_the_token_and_each_request_are_bound_to_one_key() {
    let mut world = signed_in(config());
    let (jwk, claims) = token_proof(&world);
    assert_eq!((&claims["htm"], &claims["htu"]), (&json!("POST"), &json!(TOKEN)));
    let members = format!(r#"{{"crv":"P-256","kty":"EC","x":{},"y":{}}}"#, jwk["x"], jwk["y"]);
    assert_eq!(world.sign_ins[0]["dpop_jkt"], hash(&members));

    assert_eq!(world.bearer(), "DPoP bound");
    let (same, first) = request_proof(&mut world, 1);
    let expected = json!({
        "jti": first["jti"], "htm": "POST", "htu": SERVER, "iat": 1_000_000, "ath": hash("bound"),
    });
    assert_eq!((&same, &first), (&jwk, &expected));
    assert_ne!(first["jti"], request_proof(&mut world, 2).1["jti"]);

    let elsewhere = world.request("https://other.example/mcp");
    assert!(world.token.unwrap().proof(world.now, &elsewhere, [3; 32]).is_none());
}

#[test]
fn it_is_used_where_it_is_required_or_both_servers_offer_it() {
    for (header, about, of_issuer, is_used) in [
        ("Bearer", json!({}), json!(["ES256"]), false),
        ("Bearer, DPoP", json!({}), json!(null), false),
        ("Bearer, DPoP", json!({}), json!(["ES256"]), true),
        ("Bearer", json!({ ALGORITHMS: ["ES256"] }), json!(["ES256"]), true),
        ("Bearer", json!({ ALGORITHMS: ["EdDSA"] }), json!(["ES256"]), false),
        ("Bearer", json!({ "dpop_bound_access_tokens_required": true }), json!(null), true),
    ] {
        let mut world = world(config());
        for (field, value) in about.as_object().unwrap() {
            world.web.set(RESOURCE, field, value.clone());
        }
        world.web.set(METADATA, ALGORITHMS, of_issuer);
        if is_used {
            issue_bound(&mut world, "bound");
        }
        world.answer(401, header).unwrap();
        assert_eq!(
            world.web.last(TOKEN).headers().contains_key("dpop"),
            is_used,
            "{header} {about}"
        );
    }
}

#[test]
fn a_loop_that_has_not_opted_in_is_given_no_bound_token() {
    let mut world = signed_in(config());
    (world.enables_all, world.token) = (false, None);
    world.answer(401, "DPoP").unwrap();
    assert_eq!(world.bearer(), "Bearer access-1");
}

#[test]
fn what_is_required_and_cannot_be_had_is_an_error_that_says_why() {
    world(config().require_dpop()).fails(Token, "issued a Bearer token");
    let mut world = world(config().require_dpop());
    world.web.set(METADATA, ALGORITHMS, json!(["EdDSA"]));
    world.fails(Config, "OAuthConfig::dpop_key");
}

#[test]
fn the_key_outlives_a_restart_and_is_never_shown() {
    let mut world = signed_in(config());
    let (jwk, _) = token_proof(&world);
    world.token = None;
    world.wait(60);
    issue_bound(&mut world, "second");
    world.answer(401, "DPoP").unwrap();
    assert_eq!((token_proof(&world).0, world.sign_ins.len()), (jwk, 1));

    let record: Value = world.store[&format!("tokens {ISSUER} {SERVER}")].parse().unwrap();
    assert!(!world.log.contains(record["dpop_key"]["pkcs8"].as_str().unwrap()));
}

#[test]
fn a_configured_key_is_never_stored_and_its_tokens_serve_no_other() {
    let rsa = PrivateKey::from_pem(include_str!("keys/rsa.pem")).unwrap();
    let public = rsa.public_jwk();
    let mut jwk = public.clone();
    jwk["d"] = "private".into();
    let mut world = signed_in(config().dpop_key(DpopKey::new(jwk, rsa).unwrap()));
    assert_eq!(request_proof(&mut world, 1).0, public);
    assert!(world.store.values().all(|it| !it.contains("pkcs8") && !it.contains("private")));

    (world.config, world.token) = (config(), None);
    issue_bound(&mut world, "second");
    world.answer(401, "DPoP").unwrap();
    assert_eq!(world.sign_ins.len(), 2);
}

#[test]
fn the_issuers_nonce_is_sent_back_and_kept_for_the_refresh() {
    let mut world = world(config());
    demand_nonce(&mut world, "n1");
    issue_bound(&mut world, "bound");
    world.web.with_header("dpop-nonce", "n2");
    world.answer(401, "DPoP").unwrap();
    assert_eq!(token_proof(&world).1["nonce"], "n1");
    assert_eq!(request_proof(&mut world, 1).1.get("nonce"), None);

    world.wait(60);
    issue_bound(&mut world, "second");
    world.renew().unwrap();
    assert_eq!(token_proof(&world).1["nonce"], "n2");
}

#[test]
fn an_issuer_that_never_takes_its_nonce_is_given_up_on() {
    let mut world = world(config().require_dpop());
    (0..9).for_each(|count| demand_nonce(&mut world, &count.to_string()));
    world.fails(Token, "use_dpop_nonce");
    assert_eq!(world.web.count(TOKEN), 3);
}

#[test]
fn the_servers_nonce_needs_no_new_token_and_may_come_with_any_response() {
    let mut world = signed_in(config());
    for (status, nonce) in [(401, "n1"), (200, "n2")] {
        let request = world.request(SERVER);
        let response = Response::builder().status(status).header("dpop-nonce", nonce);
        let response = response.header("www-authenticate", r#"DPoP error="use_dpop_nonce""#);
        let response = response.body(()).unwrap().into_parts().0;
        let token = world.token.as_mut().unwrap();
        token.observe(&request, &response);
        assert!(Challenge::read(&request, &response).is_none_or(|it| token.answers(&it)));
        assert_eq!(request_proof(&mut world, 1).1["nonce"], nonce);
    }
}

#[test]
fn a_refused_proof_opens_no_browser() {
    let mut world = signed_in(config());
    let error = world.answer(401, r#"DPoP error="invalid_dpop_proof""#).unwrap_err();
    assert!(error.to_string().contains("clock"), "{error}");
    assert_eq!((world.sign_ins.len(), world.web.count(TOKEN)), (1, 1));
}
