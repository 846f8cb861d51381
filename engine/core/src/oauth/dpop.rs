//! Tokens that are bound to a key, and the proofs that go with them (RFC 9449).

use std::{collections::BTreeMap, fmt, sync::Arc};

use http::{HeaderMap, HeaderName, HeaderValue, Method};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::{
    OAuthError, Secret, Signer,
    errand::Errand,
    error::{OAuthErrorKind, Result, quote},
    jwt::{Unsigned, hash},
    metadata::Authority,
    policy::bare,
    signer::GeneratedKey,
};
use crate::{BoxError, Now};

const MAX_NONCE_BYTES: usize = 4096;

/// The key that tokens are bound to. Unless [one is given](super::OAuthConfig::dpop_key), it is
/// generated at sign-in and stored with the tokens.
#[derive(Clone)]
pub struct DpopKey {
    pub(super) stored: StoredKey,
    pub(super) signer: Arc<dyn Signer>,
}

/// A stored form.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct StoredKey {
    /// Only the members that RFC 7638, 3.2 hashes, and in its order.
    jwk: BTreeMap<String, String>,
    /// Only of a generated key. A key in the configuration is never stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pkcs8: Option<Secret>,
}

impl DpopKey {
    /// A key that `signer` holds, such as one in hardware. Only the public members of `jwk` are
    /// kept; [`PrivateKey::public_jwk`](super::PrivateKey::public_jwk) gives one.
    ///
    /// # Errors
    /// If `jwk` is not an `EC`, `RSA` or `OKP` key.
    pub fn new(jwk: Value, signer: impl Signer) -> std::result::Result<Self, OAuthError> {
        let wrong = |what: String| OAuthErrorKind::Config.because(format!("a DPoP key's {what}"));
        let names: &[&str] = match jwk["kty"].as_str() {
            Some("EC") => &["crv", "kty", "x", "y"],
            Some("RSA") => &["e", "kty", "n"],
            Some("OKP") => &["crv", "kty", "x"],
            _ => return Err(wrong("JWK must have the `kty` EC, RSA or OKP".into())),
        };
        let member = |&name: &&str| match jwk[name].as_str() {
            Some(value) => Ok((name.to_owned(), value.to_owned())),
            None => Err(wrong(format!("JWK must have the member `{name}`"))),
        };
        let jwk = names.iter().map(member).collect::<Result<_>>()?;
        Ok(Self { stored: StoredKey { jwk, pkcs8: None }, signer: Arc::new(signer) })
    }

    /// A new P-256 key, for [`Effect::GenerateKey`](super::Effect::GenerateKey). It draws the
    /// system's randomness, so no flow calls it.
    ///
    /// # Errors
    /// If the system has no randomness to give.
    pub fn generate() -> std::result::Result<Self, OAuthError> {
        let (generated, jwk) = GeneratedKey::generate()?;
        let pkcs8 = generated.pkcs8.clone();
        let mut key = Self::new(jwk, generated)?;
        key.stored.pkcs8 = Some(pkcs8);
        Ok(key)
    }

    /// `None` if it is held by a signer that this program does not have.
    pub(super) fn restore(stored: &StoredKey, configured: Option<&Self>) -> Option<Self> {
        match configured {
            Some(key) => (key.stored.jwk == stored.jwk).then(|| key.clone()),
            None => {
                let signer = Arc::new(GeneratedKey::restore(stored.pkcs8.clone()?));
                Some(Self { stored: stored.clone(), signer })
            }
        }
    }

    /// RFC 7638.
    pub(super) fn thumbprint(&self) -> String {
        hash(&serde_json::to_string(&self.stored.jwk).expect("a key is plain data"))
    }

    /// RFC 9449, 4.2.
    pub(super) fn proof(&self, now: Now, claims: Claims<'_>) -> Unsigned {
        let algorithm = self.signer.algorithm();
        let header = json!({ "typ": "dpop+jwt", "alg": algorithm, "jwk": self.stored.jwk });
        let mut payload = json!({
            "jti": claims.id,
            "htm": claims.method.as_str(),
            "htu": bare(claims.url),
            "iat": now.unix().as_secs(),
        });
        if let Some(token) = claims.access_token {
            payload["ath"] = hash(token.reveal()).into();
        }
        if let Some(nonce) = claims.nonce {
            payload["nonce"] = nonce.into();
        }
        Unsigned::new(header, payload)
    }
}

impl fmt::Debug for DpopKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DpopKey").field("thumbprint", &self.thumbprint()).finish_non_exhaustive()
    }
}

/// What a proof says of its request.
pub(super) struct Claims<'a> {
    pub(super) id: Secret,
    pub(super) method: &'a Method,
    pub(super) url: &'a Url,
    pub(super) access_token: Option<&'a Secret>,
    pub(super) nonce: Option<&'a str>,
}

/// The proof for one request to the MCP server, from [`Token::proof`](super::Token::proof).
#[must_use = "the server refuses a bound token that comes with no proof"]
pub struct DpopProof {
    pub(super) signer: Arc<dyn Signer>,
    pub(super) unsigned: Unsigned,
}

impl DpopProof {
    /// The header that carries a proof.
    pub const HEADER: HeaderName = HeaderName::from_static("dpop");

    /// The value of [`HEADER`](Self::HEADER). It calls the key's [`Signer`], and so may block.
    ///
    /// # Errors
    /// If the signer fails.
    pub fn sign(self) -> std::result::Result<HeaderValue, BoxError> {
        let signature = self.signer.sign(&self.unsigned.message())?;
        Ok(header(self.unsigned, &signature))
    }
}

impl fmt::Debug for DpopProof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DpopProof").finish_non_exhaustive()
    }
}

pub(super) fn header(proof: Unsigned, signature: &[u8]) -> HeaderValue {
    let jwt = proof.with_signature(signature);
    let mut value = HeaderValue::try_from(jwt).expect("Base64 fits a header");
    value.set_sensitive(true);
    value
}

/// RFC 9449, 8 and 9.
pub(super) fn nonce(headers: &HeaderMap) -> Option<String> {
    let nonce = headers.get("dpop-nonce")?.to_str().ok()?;
    (1..=MAX_NONCE_BYTES).contains(&nonce.len()).then(|| nonce.to_owned())
}

/// "MCP Server DPoP Advertisement": a bound token is asked for if either side requires one, or if
/// both servers offer it.
pub(super) fn is_wanted(errand: &Errand, authority: &Authority) -> Result<bool> {
    let Errand { config, challenge, .. } = errand;
    if !errand.sends_proofs {
        return Ok(false);
    }
    let key = config.dpop_key.as_ref();
    let algorithm = key.map_or(GeneratedKey::ALGORITHM, |key| key.signer.algorithm());
    let of_issuer = &authority.metadata.dpop_signing_alg_values_supported;
    let of_server = &authority.dpop_algorithms;
    let is_required = config.requires_dpop
        || authority.requires_dpop
        || challenge.as_ref().is_some_and(|it| it.offers_dpop && !it.offers_bearer);
    if !is_required {
        let is_offered =
            challenge.as_ref().is_some_and(|it| it.offers_dpop || !of_server.is_empty());
        return Ok(is_offered && of_server.allows(algorithm) && of_issuer.has(algorithm));
    }
    match [of_server, of_issuer].into_iter().find(|listed| !listed.allows(algorithm)) {
        None => Ok(true),
        Some(listed) => Err(OAuthErrorKind::Config.because(format!(
            "DPoP proofs must be signed with one of {}, not with {algorithm}; give such a key to \
             `OAuthConfig::dpop_key`",
            quote(&listed.0.join(" ")),
        ))),
    }
}
