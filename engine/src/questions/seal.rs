//! Seals a journal as `requestState`, so that its bearer can neither read it nor change it.
//!
//! Format 1 is unpadded base64url of: the byte 1, a 4-byte key id, a 24-byte nonce, and the
//! XChaCha20-Poly1305 ciphertext of `{"expires": unix ms, "journal": …}`. The first five bytes and
//! the digest of the [`Binding`] are the associated data.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use chacha20poly1305::{
    KeyInit, XChaCha20Poly1305,
    aead::{Aead, Payload},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Journal, digest::digest};
use crate::{Limits, wire::RpcError};

const FORMAT: u8 = 1;
const HEADER_BYTES: usize = 5;
pub(crate) const NONCE_BYTES: usize = 24;

/// The first key seals, and all of them open.
#[derive(Clone)]
pub(crate) struct KeyRing(Vec<([u8; HEADER_BYTES], XChaCha20Poly1305)>);

/// The one request that a state is good for.
pub(crate) struct Binding<'a> {
    pub(crate) principal: Option<&'a str>,
    pub(crate) method: &'a str,
    pub(crate) name: Option<&'a str>,
    pub(crate) arguments: &'a str,
}

#[derive(Serialize, Deserialize)]
struct Contents<J> {
    expires: u64,
    journal: J,
}

impl Binding<'_> {
    fn associated_data(&self, header: &[u8]) -> Vec<u8> {
        // Text that is too odd to parse, such as `1e999`, is bound as it is spelled.
        let arguments =
            serde_json::from_str(self.arguments).unwrap_or_else(|_| json!(self.arguments));
        let request = vec![json!(self.principal), json!(self.method), json!(self.name), arguments];
        [header, &digest(&Value::Array(request))].concat()
    }
}

impl KeyRing {
    pub(crate) fn new(current: [u8; 32], others: impl IntoIterator<Item = [u8; 32]>) -> Self {
        let entry = |key: [u8; 32]| {
            let id = Sha256::new_with_prefix("mcp-engine key id").chain_update(key).finalize();
            ([FORMAT, id[0], id[1], id[2], id[3]], XChaCha20Poly1305::new(&key.into()))
        };
        Self([current].into_iter().chain(others).map(entry).collect())
    }

    pub(crate) fn seal(
        &self,
        journal: &Journal,
        binding: &Binding<'_>,
        (now, nonce): (Duration, [u8; NONCE_BYTES]),
        limits: &Limits,
    ) -> Result<String, RpcError> {
        let expires = now.saturating_add(limits.state_lifetime).as_millis();
        let contents = Contents { expires: expires.try_into().unwrap_or(u64::MAX), journal };
        let (plain, limit) = (json!(contents).to_string(), limits.state_bytes);
        if plain.len() > limit {
            let message =
                format!("The call's answers fill over {limit} bytes, the limit `state_bytes`");
            return Err(RpcError::internal(message));
        }
        let (header, cipher) = &self.0[0];
        let payload = Payload { msg: plain.as_bytes(), aad: &binding.associated_data(header) };
        let sealed = cipher.encrypt(&nonce.into(), payload);
        let sealed = sealed.map_err(|_| RpcError::internal("The call's state cannot be sealed"))?;
        Ok(BASE64_URL_SAFE_NO_PAD.encode([&header[..], &nonce, &sealed].concat()))
    }

    pub(crate) fn open(
        &self,
        state: &str,
        binding: &Binding<'_>,
        now: Duration,
    ) -> Result<Journal, RpcError> {
        const ALTERED: &str = "was altered, or belongs to another caller or request";
        let refuse = |fault: &str| {
            RpcError::invalid_params(format!(
                "`requestState` {fault}; send the request again without it"
            ))
        };
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(state).map_err(|_| refuse(ALTERED))?;
        let (header, rest) =
            bytes.split_first_chunk::<HEADER_BYTES>().ok_or_else(|| refuse(ALTERED))?;
        let (nonce, sealed) =
            rest.split_first_chunk::<NONCE_BYTES>().ok_or_else(|| refuse(ALTERED))?;
        if header[0] != FORMAT {
            return Err(refuse("is in a format that this server does not know"));
        }
        let (_, cipher) = self
            .0
            .iter()
            .find(|(id, _)| id == header)
            .ok_or_else(|| refuse("was sealed with a key that this server does not have"))?;
        let payload = Payload { msg: sealed, aad: &binding.associated_data(header) };
        let plain = cipher.decrypt(&(*nonce).into(), payload).map_err(|_| refuse(ALTERED))?;
        let contents: Contents<Journal> =
            serde_json::from_slice(&plain).map_err(|_| refuse("is unreadable"))?;
        if now >= Duration::from_millis(contents.expires) {
            return Err(refuse("has expired"));
        }
        Ok(contents.journal)
    }
}
