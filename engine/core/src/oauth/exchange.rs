//! One request to the token endpoint, and the client's authentication there.

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use http::{HeaderValue, Response, header::AUTHORIZATION};
use serde::Deserialize;
use serde_json::{Value, json};
use url::form_urlencoded;

use super::{
    Effect, Input, OAuthConfig, Secret, Signer,
    config::Proof,
    discovery::{Authority, lists},
    error::{OAuthErrorKind, Result, describe, quote},
    registration::Client,
    scopes::Scopes,
    secret::Entropy,
};
use crate::Now;

pub(super) const NONE: &str = "none";
pub(super) const BASIC: &str = "client_secret_basic";
pub(super) const POST: &str = "client_secret_post";

const ASSERTION_TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
const ASSERTION_SECONDS: u64 = 300;

/// What is traded for a token. Another grant is another variant.
pub(super) enum Offer {
    Code { code: Secret, verifier: Secret, redirect_uri: String },
    Refresh(Secret),
    Credentials,
}

pub(super) struct Exchange {
    pub(super) offer: Offer,
    pub(super) client: Client,
    pub(super) scopes: Scopes,
    /// A JWT that waits for its signature.
    unsigned: Option<String>,
    /// What the request proved the client with, which no error may repeat.
    proofs: Vec<String>,
}

pub(super) enum Outcome {
    Pending(Effect),
    Issued(Issued),
    Refused(Refusal),
}

/// RFC 6749, 5.1.
#[derive(Deserialize)]
pub(super) struct Issued {
    pub(super) access_token: Secret,
    pub(super) refresh_token: Option<Secret>,
    pub(super) expires_in: Option<Value>,
    token_type: Option<String>,
}

enum Authentication {
    None,
    Basic(Secret),
    Post(Secret),
    Assertion(String),
}

impl Exchange {
    pub(super) fn new(offer: Offer, client: Client, scopes: Scopes) -> Self {
        Self { offer, client, scopes, unsigned: None, proofs: Vec::new() }
    }

    pub(super) fn begin(
        &mut self,
        now: Now,
        config: &OAuthConfig,
        authority: &Authority,
        entropy: &mut Entropy,
    ) -> Result<Effect> {
        let proof = match (&config.credentials, &self.client.secret) {
            (Some(credentials), _) => credentials.proof.clone(),
            (None, Some(secret)) => Proof::Secret(secret.clone()),
            (None, None) => Proof::None,
        };
        let authentication = match proof {
            Proof::None => Authentication::None,
            Proof::Secret(secret) => self.present(secret, authority),
            Proof::Signature(signer) => {
                let unsigned = self.assertion(now, &*signer, authority, &entropy.draw());
                return Ok(Effect::Sign(signer, self.unsigned.insert(unsigned).clone().into()));
            }
        };
        self.send(authority, authentication)
    }

    /// By the method that was registered, or else the best on offer. The default is RFC 8414's.
    fn present(&self, secret: Secret, authority: &Authority) -> Authentication {
        let offered = &authority.metadata.token_endpoint_auth_methods_supported;
        let best = [BASIC, POST, NONE].into_iter().find(|method| lists(offered, method));
        match self.client.auth_method.as_deref().or(best) {
            Some(POST) => Authentication::Post(secret),
            Some(NONE) if !matches!(self.offer, Offer::Credentials) => Authentication::None,
            _ => Authentication::Basic(secret),
        }
    }

    /// RFC 7523, 3. The audience is the issuer, not the token endpoint: metadata can claim
    /// another server's endpoint, and so get an assertion that is good there.
    fn assertion(
        &self,
        now: Now,
        signer: &dyn Signer,
        authority: &Authority,
        id: &Secret,
    ) -> String {
        let mut header = json!({ "alg": signer.algorithm(), "typ": "JWT" });
        if let Some(key_id) = signer.key_id() {
            header["kid"] = key_id.into();
        }
        let now = now.unix().as_secs();
        let claims = json!({
            "iss": self.client.id,
            "sub": self.client.id,
            "aud": authority.metadata.issuer,
            "iat": now,
            "exp": now.saturating_add(ASSERTION_SECONDS),
            "jti": id,
        });
        [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".")
    }

    fn send(&mut self, authority: &Authority, authentication: Authentication) -> Result<Effect> {
        let mut form = form_urlencoded::Serializer::new(String::new());
        match &self.offer {
            Offer::Code { code, verifier, redirect_uri } => form
                .append_pair("grant_type", "authorization_code")
                .append_pair("code", code.reveal())
                .append_pair("code_verifier", verifier.reveal())
                .append_pair("redirect_uri", redirect_uri),
            Offer::Refresh(token) => form
                .append_pair("grant_type", "refresh_token")
                .append_pair("refresh_token", token.reveal()),
            Offer::Credentials => {
                form.append_pair("grant_type", "client_credentials").extend_pairs(
                    (!self.scopes.is_empty()).then(|| ("scope", self.scopes.to_string())),
                )
            }
        };
        form.append_pair("resource", &authority.resource);

        let (id, mut header) = (self.client.id.as_str(), None);
        match authentication {
            Authentication::None => drop(form.append_pair("client_id", id)),
            Authentication::Basic(secret) => {
                // RFC 6749, 2.3.1 has both halves form-encoded first.
                let pair = format!("{}:{}", encode(id), encode(secret.reveal()));
                let pair = BASE64_STANDARD.encode(pair);
                header = HeaderValue::try_from(format!("Basic {pair}")).ok();
                self.proofs = vec![pair, secret.reveal().to_owned()];
            }
            Authentication::Post(secret) => {
                form.append_pair("client_id", id).append_pair("client_secret", secret.reveal());
                self.proofs = vec![secret.reveal().to_owned()];
            }
            Authentication::Assertion(jwt) => {
                form.append_pair("client_id", id)
                    .append_pair("client_assertion_type", ASSERTION_TYPE)
                    .append_pair("client_assertion", &jwt);
                self.proofs = vec![jwt];
            }
        }
        let endpoint = &authority.metadata.token_endpoint;
        let endpoint = authority.policy.admit("the token endpoint", endpoint)?;
        let mut request = endpoint.post("application/x-www-form-urlencoded", form.finish());
        if let Some(mut header) = header {
            header.set_sensitive(true);
            request.headers_mut().insert(AUTHORIZATION, header);
        }
        Ok(Effect::Fetch(request))
    }

    /// A redirect is a refusal: following it would carry secrets elsewhere.
    pub(super) fn receive(&mut self, authority: &Authority, input: Input) -> Result<Outcome> {
        if let Some(unsigned) = self.unsigned.take() {
            let Input::Signed(signature) = input else { return Err(input.unexpected()) };
            let jwt = format!("{unsigned}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature));
            return self.send(authority, Authentication::Assertion(jwt)).map(Outcome::Pending);
        }
        let response = input.response("the token endpoint")?;
        match serde_json::from_slice::<Issued>(response.body()) {
            Ok(issued) if response.status().is_success() => match &issued.token_type {
                Some(kind) if !kind.eq_ignore_ascii_case("Bearer") => Err(OAuthErrorKind::Token
                    .because(format!("the token's type is {}, not Bearer", quote(kind)))),
                _ => Ok(Outcome::Issued(issued)),
            },
            _ => Ok(Outcome::Refused(self.refusal(&response))),
        }
    }

    fn refusal(&self, response: &Response<Vec<u8>>) -> Refusal {
        let mut secrets = Vec::from_iter(self.proofs.iter().map(String::as_str));
        match &self.offer {
            Offer::Code { code, verifier, .. } => {
                secrets.extend([code.reveal(), verifier.reveal()]);
            }
            Offer::Refresh(token) => secrets.push(token.reveal()),
            Offer::Credentials => {}
        }
        let encoded = Vec::from_iter(secrets.iter().map(|secret| encode(secret)));
        secrets.extend(encoded.iter().map(String::as_str));
        Refusal::read(response, &secrets)
    }
}

/// An endpoint's no (RFC 6749, 5.2).
pub(super) struct Refusal {
    pub(super) is_unknown_client: bool,
    pub(super) text: String,
}

impl Refusal {
    /// The rest of the body is never shown: it might be a token in an odd form.
    pub(super) fn read(response: &Response<Vec<u8>>, secrets: &[&str]) -> Self {
        let body: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        let code = body["error"].as_str();
        let text = match code {
            Some(code) => describe(code, body["error_description"].as_str(), secrets),
            None => format!("the answer was {} with no usable JSON", response.status()),
        };
        Self { is_unknown_client: code == Some("invalid_client"), text }
    }
}

/// A count of seconds, which some servers send as text or with a fraction. Zero means no limit.
pub(super) fn seconds(value: Value) -> Option<u64> {
    let seconds = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
    (seconds > 0.0).then_some(seconds.ceil() as u64)
}

fn encode(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
