//! The compact form of a JWT (RFC 7515, 7.1). A [`Signer`](super::Signer) makes the signature.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ring::digest::{SHA256, digest};
use serde_json::Value;

/// A header and claims that wait for their signature.
pub(super) struct Unsigned(String);

impl Unsigned {
    pub(super) fn new(header: Value, claims: Value) -> Self {
        Self([header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join("."))
    }

    pub(super) fn message(&self) -> Vec<u8> {
        self.0.clone().into_bytes()
    }

    pub(super) fn with_signature(self, signature: &[u8]) -> String {
        format!("{}.{}", self.0, BASE64_URL_SAFE_NO_PAD.encode(signature))
    }
}

/// SHA-256, spelled as PKCE, DPoP and key thumbprints all have it.
pub(super) fn hash(text: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, text.as_bytes()))
}
