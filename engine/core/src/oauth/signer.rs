//! Keys that prove who the client is. The machine never calls one, since signing draws randomness:
//! it asks for a signature as an effect.

use std::{fmt, sync::OnceLock};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ring::{
    rand::SystemRandom,
    rsa::PublicKeyComponents,
    signature::{
        ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair, RSA_PKCS1_SHA256, RsaKeyPair,
    },
};
use rustls_pki_types::{PrivateKeyDer, pem::PemObject};
use serde_json::{Value, json};

use super::{OAuthError, OAuthErrorKind, Secret};
use crate::BoxError;

/// Signs the JWT that authenticates a client, or a DPoP proof. Implement it for a key that is held
/// elsewhere.
pub trait Signer: Send + Sync + 'static {
    /// The JWT's `alg`, such as `ES256`.
    fn algorithm(&self) -> &str;

    /// The JWT's `kid`.
    fn key_id(&self) -> Option<&str> {
        None
    }

    /// The signature of `message`, in the form that RFC 7518 gives it. It may block.
    ///
    /// # Errors
    /// If the key cannot be used. The error's text is shown to the caller.
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, BoxError>;
}

/// A key in memory: P-256, which signs with `ES256`, or RSA, which signs with `RS256`.
pub struct PrivateKey {
    pair: Pair,
    id: Option<String>,
}

enum Pair {
    P256(EcdsaKeyPair),
    Rsa(RsaKeyPair),
}

impl Pair {
    fn p256(pkcs8: &[u8]) -> Option<Self> {
        let algorithm = &ECDSA_P256_SHA256_FIXED_SIGNING;
        EcdsaKeyPair::from_pkcs8(algorithm, pkcs8, &SystemRandom::new()).map(Self::P256).ok()
    }
}

impl PrivateKey {
    /// Reads a `PRIVATE KEY` (PKCS #8) or an `RSA PRIVATE KEY` (PKCS #1).
    ///
    /// # Errors
    /// If there is none, or it is encrypted or of another kind.
    pub fn from_pem(pem: impl AsRef<[u8]>) -> Result<Self, OAuthError> {
        let pair = match PrivateKeyDer::from_pem_slice(pem.as_ref()) {
            Ok(PrivateKeyDer::Pkcs8(der)) => {
                let der = der.secret_pkcs8_der();
                Pair::p256(der).or_else(|| RsaKeyPair::from_pkcs8(der).map(Pair::Rsa).ok())
            }
            Ok(PrivateKeyDer::Pkcs1(der)) => {
                RsaKeyPair::from_der(der.secret_pkcs1_der()).map(Pair::Rsa).ok()
            }
            _ => None,
        };
        pair.map(|pair| Self { pair, id: None }).ok_or_else(|| {
            OAuthErrorKind::Config.because(
                "the key must be P-256, or RSA of 2048 to 4096 bits, in unencrypted PKCS #8 PEM; \
                 `openssl pkcs8 -topk8 -nocrypt` converts other forms",
            )
        })
    }

    /// Names the key, for an authorization server that knows several of this client's.
    #[must_use]
    pub fn id(mut self, key_id: impl Into<String>) -> Self {
        self.id = Some(key_id.into());
        self
    }

    /// Its public half, as a JWK (RFC 7518, 6).
    pub fn public_jwk(&self) -> Value {
        let encode = |bytes: &[u8]| BASE64_URL_SAFE_NO_PAD.encode(bytes);
        match &self.pair {
            Pair::P256(pair) => {
                // An uncompressed point is a tag, and then its two coordinates.
                let (x, y) = pair.public_key().as_ref()[1..].split_at(32);
                json!({ "kty": "EC", "crv": "P-256", "x": encode(x), "y": encode(y) })
            }
            Pair::Rsa(pair) => {
                let public = PublicKeyComponents::<Vec<u8>>::from(pair.public());
                json!({ "kty": "RSA", "n": encode(&public.n), "e": encode(&public.e) })
            }
        }
    }
}

impl Signer for PrivateKey {
    fn algorithm(&self) -> &str {
        match self.pair {
            Pair::P256(_) => "ES256",
            Pair::Rsa(_) => "RS256",
        }
    }

    fn key_id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, BoxError> {
        let random = SystemRandom::new();
        let signature = match &self.pair {
            Pair::P256(pair) => pair.sign(&random, message).map(|made| made.as_ref().to_vec()),
            Pair::Rsa(pair) => {
                let mut made = vec![0; pair.public().modulus_len()];
                pair.sign(&RSA_PKCS1_SHA256, &random, message, &mut made).map(|()| made)
            }
        };
        signature.map_err(|_| "the key could not sign".into())
    }
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PrivateKey")
            .field("algorithm", &self.algorithm())
            .field("id", &self.id)
            .finish_non_exhaustive()
    }
}

/// A P-256 key that is kept in the store. Opening it draws randomness, so only signing does.
pub(super) struct GeneratedKey {
    pub(super) pkcs8: Secret,
    opened: OnceLock<Option<PrivateKey>>,
}

impl GeneratedKey {
    pub(super) const ALGORITHM: &str = "ES256";

    /// Returns its public JWK too.
    pub(super) fn generate() -> Result<(Self, Value), OAuthError> {
        let failed = || OAuthErrorKind::Unavailable.because("the system could not generate a key");
        let algorithm = &ECDSA_P256_SHA256_FIXED_SIGNING;
        let pkcs8 = EcdsaKeyPair::generate_pkcs8(algorithm, &SystemRandom::new());
        let pkcs8 = BASE64_URL_SAFE_NO_PAD.encode(pkcs8.map_err(|_| failed())?);
        let key = Self::restore(Secret::new(pkcs8));
        let jwk = key.open().ok_or_else(failed)?.public_jwk();
        Ok((key, jwk))
    }

    pub(super) fn restore(pkcs8: Secret) -> Self {
        Self { pkcs8, opened: OnceLock::new() }
    }

    fn open(&self) -> Option<&PrivateKey> {
        let open = || {
            let pkcs8 = BASE64_URL_SAFE_NO_PAD.decode(self.pkcs8.reveal()).ok()?;
            Some(PrivateKey { pair: Pair::p256(&pkcs8)?, id: None })
        };
        self.opened.get_or_init(open).as_ref()
    }
}

impl Signer for GeneratedKey {
    fn algorithm(&self) -> &str {
        Self::ALGORITHM
    }

    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, BoxError> {
        self.open().ok_or("the stored DPoP key is damaged; sign out to replace it")?.sign(message)
    }
}
