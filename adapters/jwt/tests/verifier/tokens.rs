//! Which headers and claims pass, and the identity that they give.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jsonwebtoken::{EncodingKey, Header};
use mcp_engine::{Server, runtime::Cancellation};
use mcp_engine_jwt::{Algorithm, ConfigError};
use serde_json::{Value, json};

use crate::rig::*;

fn claiming(claims: Value) -> String {
    Key(1).token_with(json!({}), claims)
}

#[test]
fn a_good_token_gives_its_subject_expiry_and_claims() {
    let identity = Rig::new().check(&claiming(json!({"tenant": "acme"}))).unwrap();
    assert_eq!(identity.principal(), "ada");
    assert_eq!(identity.expiry(), Some(Duration::from_secs(EXPIRY)));
    assert_eq!(identity.claims()["tenant"], "acme");
    assert!(identity.scopes().is_empty());
}

#[test]
fn scopes_come_from_scope_or_else_scp_as_text_or_a_list() {
    let rig = Rig::new();
    for claims in [
        json!({"scope": " read  write"}),
        json!({"scope": ["read", "write"]}),
        json!({"scp": "read write"}),
        json!({"scp": ["read", "write"]}),
        json!({"scope": "read write", "scp": "admin"}),
    ] {
        assert_eq!(rig.check(&claiming(claims)).unwrap().scopes(), ["read", "write"]);
    }
}

#[test]
fn a_wrong_or_missing_claim_is_refused_without_a_fetch() {
    let rig = Rig::new();
    for (claims, verdict) in [
        (json!({"iss": "https://auth.example.org"}), "Issuer"),
        (json!({"iss": [ISSUER]}), r#"Claim("iss")"#),
        (json!({"iss": null}), r#"Claim("iss")"#),
        (json!({"aud": "https://notes.example"}), "Audience"),
        (json!({"aud": "https://notes.example/mcp/"}), "Audience"),
        (json!({"aud": []}), "Audience"),
        (json!({"aud": null}), r#"Claim("aud")"#),
        (json!({"exp": null}), r#"Claim("exp")"#),
        (json!({"exp": "9999999999"}), r#"Claim("exp")"#),
        (json!({"exp": -1}), r#"Claim("exp")"#),
        (json!({"exp": 1e300}), r#"Claim("exp")"#),
        (json!({"nbf": "0"}), r#"Claim("nbf")"#),
        (json!({"sub": null}), r#"Claim("sub")"#),
        (json!({"sub": ""}), r#"Claim("sub")"#),
        (json!({"scp": ["read", 7]}), r#"Claim("scp")"#),
        (json!({"cnf": {"jkt": "thumbprint"}}), "Kind"),
    ] {
        assert_eq!(rig.verdict(&claiming(claims.clone())), verdict, "{claims}");
    }
    assert_eq!(rig.fetches(), 0);
}

#[test]
fn a_token_holds_from_a_minute_before_nbf_until_exp() {
    let rig = Rig::new();
    let token = claiming(json!({"nbf": 61, "exp": 100}));
    for (wait, verdict) in [(0, "NotYetValid"), (1, "Ok"), (98, "Ok"), (1, "Expired")] {
        rig.clock.advance(wait * SECOND);
        assert_eq!(rig.verdict(&token), verdict);
    }
}

#[test]
fn the_audience_is_the_resource_unless_another_is_set() {
    let mut rig = Rig::new();
    assert_eq!(rig.verdict(&claiming(json!({"aud": ["other", RESOURCE]}))), "Ok");
    rig.verifier = rig.verifier.audience("api://notes");
    assert_eq!(rig.verdict(&claiming(json!({"aud": "api://notes"}))), "Ok");
    assert_eq!(rig.verdict(&Key(1).token()), "Audience");
    rig.verifier = rig.verifier.audience("");
    assert_eq!(rig.verdict(&claiming(json!({"aud": ""}))), "Audience");
}

#[test]
fn only_an_allowed_algorithm_passes() {
    let mut rig = Rig::new();
    rig.publish([Key(1).jwk(), json!({"kty": "oct", "k": BASE64_URL_SAFE_NO_PAD.encode([7; 64])})]);
    let secret = EncodingKey::from_secret(&[7; 64]).unwrap();
    let hmac = jsonwebtoken::encode(&Header::default(), &good_claims(), &secret).unwrap();
    assert_eq!(rig.verdict(&hmac), "Algorithm");

    let [header, claims] = [json!({"alg": "none"}), good_claims()]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
    assert_eq!(rig.verdict(&format!("{header}.{claims}.")), "Malformed");

    rig.verifier = rig.verifier.algorithms([Algorithm::RS256]).unwrap();
    assert_eq!(rig.verdict(&Key(1).token()), "Algorithm");
    assert!(matches!(rig.verifier.algorithms([]), Err(ConfigError::NoAlgorithm)));
}

#[test]
fn a_header_of_another_type_or_with_a_critical_extension_is_refused() {
    let rig = Rig::new();
    for (header, verdict) in [
        (json!({"typ": "at+JWT"}), "Ok"),
        (json!({"typ": "JWT"}), "Ok"),
        (json!({"typ": "logout+jwt"}), "Kind"),
        (json!({"crit": ["new"], "new": true}), "Malformed"),
    ] {
        assert_eq!(rig.verdict(&Key(1).token_with(header, json!({}))), verdict);
    }
}

#[test]
fn a_token_that_the_issuer_did_not_sign_is_refused() {
    let rig = Rig::new();
    let ada = Key(1).token();
    let bob = claiming(json!({"sub": "bob"}));
    let (signed, _) = bob.rsplit_once('.').unwrap();
    let (_, signature) = ada.rsplit_once('.').unwrap();
    let own_key = json!({"jwk": Key(2).jwk(), "jku": "https://other.example/keys"});
    for token in [
        format!("{signed}.{signature}"),
        format!("{signed}."),
        Key(2).token_with(json!({"kid": "1"}), json!({})),
        Key(2).token_with(own_key, json!({})),
    ] {
        assert_eq!(rig.verdict(&token), "Signature");
    }
    assert_eq!(rig.web.requests(), [METADATA, KEY_SET]);
}

#[test]
fn what_is_no_jwt_or_is_too_long_is_malformed() {
    let rig = Rig::new();
    let long = claiming(json!({"padding": "x".repeat(32 * 1024)}));
    for token in ["", "opaque", "..", "é.é.é", &format!("{}.more", Key(1).token()), &long] {
        assert_eq!(rig.verdict(token), "Malformed");
    }
}

#[test]
fn a_server_advertises_the_issuer_and_tells_a_bad_token_from_an_outage() {
    let rig = Rig::new();
    let verifier = rig.verifier.clone().advertise_scopes(["read"]);
    let server = Server::builder("notes", "1.0.0").auth(verifier).build().unwrap();
    let metadata = server.auth_metadata().unwrap();
    assert_eq!(metadata.authorization_servers, [ISSUER]);
    assert_eq!(metadata.scopes, ["read"]);

    let status = |key: Key| {
        let verdict = server.authorize(&key.token(), RESOURCE, &Cancellation::new());
        rig.clock.run(MINUTE, verdict).unwrap().map_or_else(|error| error.status(), |_| 200)
    };
    assert_eq!([Key(1), Key(2)].map(status), [200, 401]);
    rig.web.set(KEY_SET, Answer::Refusal);
    rig.clock.advance(MINUTE);
    assert_eq!([Key(1), Key(2)].map(status), [200, 503]);
}
