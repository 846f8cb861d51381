//! Takes a token apart and checks its header. Nothing in it is trusted until a key has verified it.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jsonwebtoken::TokenData;
use mcp_engine::wire::Object;

use crate::{Algorithm, TokenError};

const MAX_TOKEN_BYTES: usize = 32 * 1024;
/// That of RFC 9068, and the plain one that most issuers write. A logout token, say, has another.
const ACCESS_TOKEN_TYPES: [&str; 4] = ["at+jwt", "application/at+jwt", "jwt", "application/jwt"];

/// A key that the header carries or points to (`jwk`, `jku`, `x5u`, `x5c`) is never used.
pub(crate) struct Token<'a> {
    pub(crate) algorithm: jsonwebtoken::Algorithm,
    pub(crate) key_id: Option<String>,
    pub(crate) claims: Object,
    /// The text that the signature covers.
    pub(crate) signed: &'a str,
    pub(crate) signature: Vec<u8>,
}

impl<'a> Token<'a> {
    pub(crate) fn read(text: &'a str, allowed: &[Algorithm]) -> Result<Self, TokenError> {
        if text.len() > MAX_TOKEN_BYTES {
            return Err(TokenError::Malformed);
        }
        let TokenData { header, claims } =
            jsonwebtoken::dangerous::insecure_decode(text).map_err(|_| TokenError::Malformed)?;
        if !allowed.iter().any(|algorithm| algorithm.to_jsonwebtoken() == header.alg) {
            return Err(TokenError::Algorithm);
        }
        // RFC 7515, section 4.1.11. No extension is understood here.
        if header.crit.is_some() {
            return Err(TokenError::Malformed);
        }
        if header.typ.is_some_and(|typ| !ACCESS_TOKEN_TYPES.contains(&&*typ.to_ascii_lowercase())) {
            return Err(TokenError::Kind);
        }
        let (signed, signature) = text.rsplit_once('.').ok_or(TokenError::Malformed)?;
        let signature =
            BASE64_URL_SAFE_NO_PAD.decode(signature).map_err(|_| TokenError::Malformed)?;
        Ok(Self { algorithm: header.alg, key_id: header.kid, claims, signed, signature })
    }
}
