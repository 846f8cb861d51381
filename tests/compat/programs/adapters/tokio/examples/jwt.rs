//! A server that admits the holders of signed JWTs, with a tool that needs a scope.
//!
//! Give it the authorization server's issuer URL, and a file with that server's JWK set:
//!
//! ```sh
//! cargo run -p mcp-engine-tokio --features http --example jwt -- https://auth.example.com jwks.json
//! ```
//!
//! The keys are read once. A server that runs for long must fetch them again as they rotate.

use jsonwebtoken::{Algorithm, DecodingKey, Validation, jwk::JwkSet};
use mcp_engine::{
    BoxError, Context, Server, Tool,
    runtime::BoxFuture,
    server::{AuthError, AuthMetadata, AuthProvider, BearerToken, HttpOptions, Identity},
};

const ADDRESS: &str = "127.0.0.1:8000";
const URL: &str = "http://127.0.0.1:8000/mcp";
/// Only signatures by a private key. With a shared secret, whoever can verify can also sign.
const ALGORITHMS: [Algorithm; 3] = [Algorithm::RS256, Algorithm::ES256, Algorithm::EdDSA];

struct Jwts {
    issuer: String,
    keys: JwkSet,
}

#[derive(serde::Deserialize)]
struct Claims {
    sub: String,
    #[serde(default)]
    scope: String,
}

impl Jwts {
    fn claims(&self, token: &str, resource: &str) -> Option<Claims> {
        let header = jsonwebtoken::decode_header(token).ok()?;
        let algorithm = ALGORITHMS.into_iter().find(|it| *it == header.alg)?;
        let key = DecodingKey::from_jwk(self.keys.find(&header.kid?)?).ok()?;
        let mut rules = Validation::new(algorithm);
        rules.set_issuer(&[&self.issuer]);
        rules.set_audience(&[resource]);
        // A claim that is absent is not checked, unless it is required.
        rules.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        rules.validate_nbf = true;
        Some(jsonwebtoken::decode(token, &key, &rules).ok()?.claims)
    }
}

impl AuthProvider for Jwts {
    fn metadata(&self) -> AuthMetadata {
        AuthMetadata::new([&self.issuer])
    }

    fn verify<'a>(
        &'a self,
        token: &'a BearerToken,
        resource: &'a str,
    ) -> BoxFuture<'a, Result<Identity, AuthError>> {
        Box::pin(async move {
            let claims = self.claims(token.reveal(), resource).ok_or(AuthError::InvalidToken)?;
            // With several issuers, the principal would have to name the issuer too.
            Ok(Identity::new(claims.sub).with_scopes(claims.scope.split_whitespace()))
        })
    }
}

fn server(auth: Jwts) -> Result<Server, BoxError> {
    let caller = |cx: &Context| cx.identity().map_or("", Identity::principal).to_owned();
    let whoami = Tool::new(move |cx: Context| caller(&cx)).description("Names the caller");
    let publish = Tool::new(move |cx: Context| format!("Published by {}", caller(&cx)))
        .description("Publishes the draft")
        .scopes(["notes:write"]);
    let server = Server::builder("notes", "1.0.0").auth(auth);
    Ok(server.tool("whoami", whoami).tool("publish", publish).build()?)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let mut arguments = std::env::args().skip(1);
    let (issuer, file) = arguments.next().zip(arguments.next()).ok_or("give ISSUER JWKS_FILE")?;
    let server = server(Jwts { issuer, keys: serde_json::from_slice(&std::fs::read(file)?)? })?;
    let listener = tokio::net::TcpListener::bind(ADDRESS).await?;
    eprintln!("listening on {URL}");
    Ok(mcp_engine_tokio::serve_http(&server, listener, HttpOptions::new().url(URL)).await?)
}

#[cfg(test)]
mod tests {
    use axum::body::{Body, to_bytes};
    use jsonwebtoken::{EncodingKey, Header, get_current_timestamp, jwk::Jwk};
    use mcp_engine::server::HttpService;
    use serde_json::{Value, json};

    use super::*;

    const ISSUER: &str = "https://auth.example";
    const TRUSTED: u8 = 1;

    /// An Ed25519 key in PKCS #8 whose secret is one byte repeated: fit only for tests.
    fn test_key(seed: u8) -> EncodingKey {
        let prefix = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
        EncodingKey::from_ed_der(&[&prefix[..], &[seed; 32]].concat())
    }

    fn good_claims() -> Value {
        json!({"iss": ISSUER, "aud": URL, "sub": "ada", "exp": get_current_timestamp() + 600})
    }

    fn sign(algorithm: Algorithm, key: &EncodingKey, claims: &Value) -> String {
        let mut header = Header::new(algorithm);
        header.kid = Some("k1".into());
        jsonwebtoken::encode(&header, claims, key).unwrap()
    }

    /// A token from the issuer, with one claim changed, or left out if `value` is null.
    fn token_with(claim: &str, value: Value) -> String {
        let mut claims = good_claims();
        claims[claim] = value;
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        sign(Algorithm::EdDSA, &test_key(TRUSTED), &claims)
    }

    /// The status, and the challenge if there is one or else the body.
    async fn call(tool: &str, token: &str) -> (u16, String) {
        let mut key = Jwk::from_encoding_key(&test_key(TRUSTED), Algorithm::EdDSA).unwrap();
        key.common.key_id = Some("k1".into());
        let server = server(Jwts { issuer: ISSUER.into(), keys: JwkSet { keys: vec![key] } });
        let options = HttpOptions::new().url(URL).sessionless();
        let service = HttpService::new(&server.unwrap(), options).unwrap();
        let call =
            json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool}});
        let request = http::Request::post(URL)
            .header("content-type", "application/json")
            .header("authorization", format!("Bearer {token}"));
        let (head, body) =
            service.respond(request.body(call.to_string()).unwrap()).await.into_parts();
        let body = to_bytes(Body::new(body), usize::MAX).await.unwrap();
        let text = head.headers.get("www-authenticate").map_or(&*body, |it| it.as_bytes());
        (head.status.as_u16(), String::from_utf8_lossy(text).into())
    }

    #[tokio::test]
    async fn a_good_token_names_the_caller() {
        let (status, body) = call("whoami", &token_with("sub", json!("bob"))).await;
        assert!(status == 200 && body.contains(r#""text":"bob""#), "{status} {body}");
    }

    #[tokio::test]
    async fn a_token_with_a_wrong_or_missing_claim_is_refused() {
        let (now, other) = (get_current_timestamp(), json!("https://other.example"));
        let wrong = [
            ("exp", json!(now - 600)),
            ("nbf", json!(now + 600)),
            ("iss", other.clone()),
            ("aud", other),
        ];
        let missing = ["exp", "iss", "aud", "sub"].map(|claim| (claim, Value::Null));
        for (claim, value) in wrong.into_iter().chain(missing) {
            let (status, challenge) = call("whoami", &token_with(claim, value)).await;
            assert!(status == 401 && challenge.contains("invalid_token"), "{claim}: {challenge}");
        }
    }

    #[tokio::test]
    async fn a_token_that_the_issuer_did_not_sign_is_refused() {
        let (ada, bob) = (token_with("sub", json!("ada")), token_with("sub", json!("bob")));
        let (content, signature) =
            (bob.rsplit_once('.').unwrap().0, ada.rsplit_once('.').unwrap().1);
        for token in [
            sign(Algorithm::EdDSA, &test_key(TRUSTED + 1), &good_claims()),
            sign(Algorithm::HS256, &EncodingKey::from_secret(&[7; 64]).unwrap(), &good_claims()),
            format!("{content}.{signature}"),
            format!("{content}."),
        ] {
            assert_eq!(call("whoami", &token).await.0, 401, "{token}");
        }
    }

    #[tokio::test]
    async fn a_tool_with_a_scope_needs_it() {
        let (status, challenge) = call("publish", &token_with("scope", json!("notes:read"))).await;
        assert!(status == 403 && challenge.contains(r#"scope="notes:write""#), "{challenge}");
        let (status, body) = call("publish", &token_with("scope", json!("a notes:write"))).await;
        assert!(status == 200 && body.contains("Published by ada"), "{status} {body}");
    }
}
