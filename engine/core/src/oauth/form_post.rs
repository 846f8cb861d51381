//! One form that is posted to an authorization server, with the client's authentication and its
//! DPoP proof. A redirect is a refusal: following it would carry secrets elsewhere.

use std::{mem, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderValue, Method, Response, header::AUTHORIZATION};
use serde::de::DeserializeOwned;
use serde_json::json;
use url::form_urlencoded;

use super::{
    DpopKey, DpopProof, Effect, Input, Secret, Signer,
    dpop::{self, Claims},
    error::Result,
    jwt::Unsigned,
    policy::Endpoint,
    refusal::{Refusal, document_or_refusal},
    secret::Entropy,
};
use crate::Now;

const ASSERTION_TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
const ASSERTION_SECONDS: u64 = 300;

/// A second retry covers a nonce that rotates between the first two requests.
const MAX_NONCE_RETRIES: u8 = 2;

/// How the client says who it is.
pub(super) enum Authentication {
    Anonymous,
    Public { id: String },
    Basic { id: String, secret: Secret },
    Post { id: String, secret: Secret },
    Signed { id: String, signer: Arc<dyn Signer>, audience: String },
}

pub(super) struct FormPost {
    /// The endpoint as errors name it.
    what: &'static str,
    endpoint: Endpoint,
    authentication: Authentication,
    fields: Vec<(String, String)>,
    /// What no error may repeat.
    secrets: Vec<String>,
    key: Option<DpopKey>,
    /// The server's latest DPoP nonce.
    pub(super) nonce: Option<String>,
    nonce_retries: u8,
    stage: Stage,
}

enum Stage {
    SigningAssertion(Unsigned),
    SigningProof { proof: Unsigned, assertion: Option<String> },
    Sent,
}

/// A step of a part of a flow, which ends in a `T`.
#[allow(clippy::large_enum_variant, reason = "it is matched at once")]
pub(super) enum Step<T> {
    Pending(Effect),
    Ready(T),
}

impl FormPost {
    pub(super) fn new(
        what: &'static str,
        endpoint: Endpoint,
        authentication: Authentication,
    ) -> Self {
        Self {
            what,
            endpoint,
            authentication,
            fields: Vec::new(),
            secrets: Vec::new(),
            key: None,
            nonce: None,
            nonce_retries: 0,
            stage: Stage::Sent,
        }
    }

    /// An empty value is left out, since it would mean the same (RFC 6749, 3.2).
    pub(super) fn field(&mut self, name: &str, value: &str) -> &mut Self {
        if !value.is_empty() {
            self.fields.push((name.to_owned(), value.to_owned()));
        }
        self
    }

    pub(super) fn secret(&mut self, name: &str, value: &Secret) -> &mut Self {
        self.conceal(value.reveal().to_owned());
        self.field(name, value.reveal())
    }

    pub(super) fn prove(&mut self, key: Option<DpopKey>, nonce: Option<String>) {
        self.key = key;
        self.nonce = nonce;
    }

    pub(super) fn begin(&mut self, now: Now, entropy: &mut Entropy) -> Effect {
        let Authentication::Signed { id, signer, audience } = &self.authentication else {
            return self.sign_proof(now, entropy, None);
        };
        // RFC 7523, 3.
        let mut header = json!({ "alg": signer.algorithm(), "typ": "JWT" });
        if let Some(key_id) = signer.key_id() {
            header["kid"] = key_id.into();
        }
        let now = now.unix().as_secs();
        let claims = json!({
            "iss": id,
            "sub": id,
            "aud": audience,
            "iat": now,
            "exp": now.saturating_add(ASSERTION_SECONDS),
            "jti": entropy.draw(),
        });
        let assertion = Unsigned::new(header, claims);
        let effect = Effect::Sign(signer.clone(), assertion.message());
        self.stage = Stage::SigningAssertion(assertion);
        effect
    }

    pub(super) fn receive(
        &mut self,
        now: Now,
        entropy: &mut Entropy,
        input: Input,
    ) -> Result<Step<Response<Vec<u8>>>> {
        let effect = match (mem::replace(&mut self.stage, Stage::Sent), input) {
            (Stage::SigningAssertion(assertion), Input::Signed(signature)) => {
                self.sign_proof(now, entropy, Some(assertion.with_signature(&signature)))
            }
            (Stage::SigningProof { proof, assertion }, Input::Signed(signature)) => {
                self.send(assertion, Some(dpop::header(proof, &signature)))
            }
            (Stage::Sent, input) => {
                let response = input.response(self.what)?;
                if !self.takes_nonce(&response) {
                    return Ok(Step::Ready(response));
                }
                self.nonce_retries += 1;
                self.begin(now, entropy)
            }
            (_, input) => return Err(input.unexpected()),
        };
        Ok(Step::Pending(effect))
    }

    pub(super) fn read<T: DeserializeOwned>(
        &self,
        response: &Response<Vec<u8>>,
    ) -> std::result::Result<T, Refusal> {
        document_or_refusal(response, &self.secrets())
    }

    pub(super) fn refusal(&self, response: &Response<Vec<u8>>) -> Refusal {
        Refusal::read(response, &self.secrets())
    }

    /// Notes a new nonce, and says whether to send the form again with it (RFC 9449, 8).
    fn takes_nonce(&mut self, response: &Response<Vec<u8>>) -> bool {
        let Some(nonce) = dpop::nonce(response.headers()).filter(|_| self.key.is_some()) else {
            return false;
        };
        self.nonce = Some(nonce);
        self.nonce_retries < MAX_NONCE_RETRIES && self.refusal(response).is("use_dpop_nonce")
    }

    fn sign_proof(&mut self, now: Now, entropy: &mut Entropy, assertion: Option<String>) -> Effect {
        let Some(key) = &self.key else { return self.send(assertion, None) };
        let claims = Claims {
            id: entropy.draw(),
            method: &Method::POST,
            url: &self.endpoint.url,
            access_token: None,
            nonce: self.nonce.as_deref(),
        };
        let proof = key.proof(now, claims);
        let effect = Effect::Sign(key.signer.clone(), proof.message());
        self.stage = Stage::SigningProof { proof, assertion };
        effect
    }

    fn send(&mut self, assertion: Option<String>, proof: Option<HeaderValue>) -> Effect {
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.extend_pairs(&self.fields);
        let mut basic = None;
        let mut shown = Vec::new();
        match &self.authentication {
            Authentication::Anonymous => {}
            Authentication::Public { id } | Authentication::Signed { id, .. } => {
                form.append_pair("client_id", id);
            }
            Authentication::Basic { id, secret } => {
                // RFC 6749, 2.3.1 has both halves form-encoded first.
                let pair = format!("{}:{}", encode(id), encode(secret.reveal()));
                let pair = BASE64_STANDARD.encode(pair);
                basic = HeaderValue::try_from(format!("Basic {pair}")).ok();
                shown.extend([pair, secret.reveal().to_owned()]);
            }
            Authentication::Post { id, secret } => {
                form.append_pair("client_id", id).append_pair("client_secret", secret.reveal());
                shown.push(secret.reveal().to_owned());
            }
        }
        if let Some(assertion) = assertion {
            form.append_pair("client_assertion_type", ASSERTION_TYPE)
                .append_pair("client_assertion", &assertion);
            shown.push(assertion);
        }
        for secret in shown {
            self.conceal(secret);
        }

        let mut request = self.endpoint.post("application/x-www-form-urlencoded", form.finish());
        if let Some(mut basic) = basic {
            basic.set_sensitive(true);
            request.headers_mut().insert(AUTHORIZATION, basic);
        }
        if let Some(proof) = proof {
            request.headers_mut().insert(DpopProof::HEADER, proof);
        }
        Effect::Fetch(request)
    }

    fn conceal(&mut self, secret: String) {
        self.secrets.extend([encode(&secret), secret]);
    }

    fn secrets(&self) -> Vec<&str> {
        self.secrets.iter().map(String::as_str).collect()
    }
}

fn encode(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
