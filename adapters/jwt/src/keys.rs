//! An issuer's signing keys (RFC 7517), and whether one of them has signed a token.

use std::ops::RangeInclusive;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jsonwebtoken::{
    Algorithm, AlgorithmFamily, DecodingKey,
    crypto::{CryptoProvider, rust_crypto},
    jwk::{AlgorithmParameters, EllipticCurve, Jwk, KeyOperations, PublicKeyUse},
};
use serde::Deserialize;
use serde_json::Value;

use crate::token::Token;

/// Bounds the work that a token without a `kid` can cause.
const MAX_KEYS_TRIED: usize = 8;
/// RFC 7518, section 3.3, gives the least. The most bounds the work of one check.
const RSA_MODULUS_BITS: RangeInclusive<usize> = 2048..=8192;
const RSA_EXPONENT_BYTES: RangeInclusive<usize> = 1..=8;
const ED25519_KEY_BYTES: usize = 32;

/// The keys that can verify a signature. Any other is left out (RFC 7517, section 5).
#[derive(Deserialize)]
#[serde(from = "Document")]
pub(crate) struct KeySet(Vec<Key>);

#[derive(Deserialize)]
struct Document {
    keys: Vec<Value>,
}

struct Key {
    id: Option<String>,
    algorithms: Vec<Algorithm>,
    material: DecodingKey,
}

impl From<Document> for KeySet {
    fn from(document: Document) -> Self {
        Self(document.keys.into_iter().filter_map(Key::read).collect())
    }
}

impl KeySet {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn has_signed(&self, token: &Token<'_>) -> bool {
        self.0
            .iter()
            .filter(|key| token.key_id.is_none() || token.key_id == key.id)
            .filter(|key| key.algorithms.contains(&token.algorithm))
            .take(MAX_KEYS_TRIED)
            .any(|key| key.has_signed(token))
    }
}

impl Key {
    fn read(jwk: Value) -> Option<Self> {
        let Jwk { common, algorithm: parameters } = serde_json::from_value(jwk).ok()?;
        let is_for_signatures =
            common.public_key_use.is_none_or(|it| it == PublicKeyUse::Signature)
                && common.key_operations.is_none_or(|it| it.contains(&KeyOperations::Verify));
        let (material, possible) = read_material(&parameters)?;
        let mut algorithms = possible.to_vec();
        if let Some(declared) = common.key_algorithm {
            algorithms.retain(|&algorithm| declared == algorithm.into());
        }
        let is_usable = is_for_signatures && !algorithms.is_empty();
        is_usable.then_some(Self { id: common.key_id, algorithms, material })
    }

    fn has_signed(&self, token: &Token<'_>) -> bool {
        // `jsonwebtoken::decode` panics if another crate of the build turns on its other backend.
        let provider = CryptoProvider::try_get_default().unwrap_or(&rust_crypto::DEFAULT_PROVIDER);
        (provider.verifier_factory)(&token.algorithm, &self.material).is_ok_and(|verifier| {
            verifier.verify(token.signed.as_bytes(), &token.signature).is_ok()
        })
    }
}

/// The key, and the algorithms that its type and curve allow.
fn read_material(parameters: &AlgorithmParameters) -> Option<(DecodingKey, &'static [Algorithm])> {
    match parameters {
        AlgorithmParameters::RSA(rsa) => {
            let modulus = read_integer(&rsa.n)?;
            let exponent = read_integer(&rsa.e)?;
            let bits = modulus.len() * 8 - modulus.first()?.leading_zeros() as usize;
            let is_sound =
                RSA_MODULUS_BITS.contains(&bits) && RSA_EXPONENT_BYTES.contains(&exponent.len());
            let key = DecodingKey::from_rsa_raw_components(&modulus, &exponent);
            is_sound.then_some((key, AlgorithmFamily::Rsa.algorithms()))
        }
        AlgorithmParameters::EllipticCurve(point) => {
            let algorithms: &[_] = match point.curve {
                EllipticCurve::P256 => &[Algorithm::ES256],
                EllipticCurve::P384 => &[Algorithm::ES384],
                _ => return None,
            };
            Some((DecodingKey::from_ec_components(&point.x, &point.y).ok()?, algorithms))
        }
        AlgorithmParameters::OctetKeyPair(pair) if pair.curve == EllipticCurve::Ed25519 => {
            let key = DecodingKey::from_ed_components(&pair.x).ok()?;
            // `jsonwebtoken` panics on a shorter one.
            let is_whole = key.try_get_as_bytes().ok()?.len() == ED25519_KEY_BYTES;
            is_whole.then_some((key, &[Algorithm::EdDSA]))
        }
        _ => None,
    }
}

/// Some issuers add padding or a leading zero, against RFC 7518, section 2.
fn read_integer(text: &str) -> Option<Vec<u8>> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok()?;
    Some(bytes.into_iter().skip_while(|&byte| byte == 0).collect())
}
