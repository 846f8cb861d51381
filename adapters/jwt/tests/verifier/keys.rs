//! Which keys of a set are used, and for what.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use crate::rig::*;

fn rsa(modulus_bytes: usize, exponent: &str) -> Value {
    let modulus = BASE64_URL_SAFE_NO_PAD.encode(vec![0xff; modulus_bytes]);
    json!({"kty": "RSA", "kid": "1", "n": modulus, "e": exponent})
}

fn unusable_keys() -> Vec<Value> {
    let changed = |changes| with(Key(1).jwk(), changes);
    vec![
        json!(7),
        json!({"kty": "AKP", "kid": "1", "alg": "ML-DSA-44", "pub": "AAAA"}),
        json!({"kty": "oct", "kid": "1", "k": "c2VjcmV0"}),
        json!({"kty": "EC", "kid": "1", "crv": "P-521", "x": "AAAA", "y": "AAAA"}),
        rsa(128, "AQAB"),
        rsa(2048, "AQAB"),
        rsa(0, "AQAB"),
        rsa(256, ""),
        changed(json!({"use": "enc"})),
        changed(json!({"key_ops": ["encrypt"]})),
        changed(json!({"alg": "ES256"})),
        changed(json!({"alg": "unknown"})),
        changed(json!({"kty": "EC"})),
        changed(json!({"crv": "P-256"})),
        changed(json!({"crv": "X25519"})),
        changed(json!({"x": "AAAA"})),
        changed(json!({"x": "not base64"})),
    ]
}

#[test]
fn a_key_that_is_unsupported_weak_or_for_another_use_is_left_out() {
    for key in unusable_keys() {
        let rig = Rig::new();
        rig.publish([key.clone()]);
        assert!(rig.outage().contains("no usable signing key"), "{key}");
    }
}

#[test]
fn such_keys_do_not_spoil_the_rest() {
    let rig = Rig::new();
    let good = with(Key(1).jwk(), json!({"alg": null, "use": "sig", "key_ops": ["verify"]}));
    rig.publish(unusable_keys().into_iter().chain([rsa(256, "AQAB"), good]));
    assert_eq!(rig.verdict(&Key(1).token()), "Ok");
}

#[test]
fn a_signature_of_any_length_is_refused_by_a_key_of_any_type() {
    let rig = Rig::new();
    let off_curve = json!({"kty": "EC", "kid": "1", "crv": "P-256", "x": "AAAA", "y": ""});
    rig.publish([rsa(256, "AQAB"), off_curve, Key(1).jwk()]);
    let claims = BASE64_URL_SAFE_NO_PAD.encode(good_claims().to_string());
    for algorithm in ["RS256", "PS512", "ES256", "EdDSA"] {
        let header = BASE64_URL_SAFE_NO_PAD.encode(json!({"alg": algorithm}).to_string());
        for length in [0, 1, 64, 256, 257, 4096] {
            let signature = BASE64_URL_SAFE_NO_PAD.encode(vec![0xff; length]);
            assert_eq!(rig.verdict(&format!("{header}.{claims}.{signature}")), "Signature");
        }
    }
}

#[test]
fn a_token_without_a_key_id_is_tried_with_the_first_eight_keys() {
    let rig = Rig::new();
    rig.publish((1..=9).map(|number| Key(number).jwk()));
    let unnamed = |key: Key| key.token_with(json!({"kid": null}), json!({}));
    assert_eq!(rig.verdict(&unnamed(Key(8))), "Ok");
    assert_eq!(rig.verdict(&unnamed(Key(9))), "Signature");
    assert_eq!(rig.verdict(&Key(9).token()), "Ok");
}
