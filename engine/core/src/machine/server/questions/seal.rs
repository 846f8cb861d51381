//! Seals a journal as `requestState`, so that its bearer can neither read it nor change it.
//!
//! Format 1 is unpadded base64url of: the byte 1, a 4-byte key id, a 24-byte nonce, and the
//! XChaCha20-Poly1305 ciphertext of `{"expires": unix ms, "journal": …}`. The first five bytes and
//! the digest of the caller, method, name and arguments are the associated data.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use chacha20poly1305::{
    KeyInit, XChaCha20Poly1305,
    aead::{Aead, Payload},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Journal, digest::digest};
use crate::{
    Limits, Now,
    machine::{Call, ServerConfig},
    wire::RpcError,
};

const FORMAT: u8 = 1;
const HEADER_BYTES: usize = 5;
const NONCE_BYTES: usize = 24;

#[derive(Clone, Default)]
pub(crate) struct Secrets {
    /// The first key seals, and all of them open.
    keys: Vec<([u8; HEADER_BYTES], XChaCha20Poly1305)>,
    /// The seed, and how often it has been drawn from. The clones of a config share both.
    entropy: Option<Arc<([u8; 32], AtomicU64)>>,
}

#[derive(Serialize, Deserialize)]
struct Contents<J> {
    expires: u64,
    journal: J,
}

impl ServerConfig {
    /// Lets calls [`ask`](Call::ask) questions. `seed` must be secret, random and new in each
    /// process. The nonces that seal a modern call's state come from it, as does the default key.
    pub fn offer_questions(&mut self, seed: [u8; 32]) {
        self.secrets.entropy = Some(Arc::new((seed, AtomicU64::new(0))));
        if self.secrets.keys.is_empty() {
            self.set_state_keys(
                Sha256::new_with_prefix("mcp-engine key").chain_update(seed).finalize().into(),
                [],
            );
        }
    }

    /// Whether it has been given a seed.
    pub fn offers_questions(&self) -> bool {
        self.secrets.entropy.is_some()
    }

    /// Sets the secret key that seals state, and other keys whose state is accepted too. Replicas
    /// must share them.
    pub fn set_state_keys(
        &mut self,
        current: [u8; 32],
        others: impl IntoIterator<Item = [u8; 32]>,
    ) {
        let entry = |key: [u8; 32]| {
            let id = Sha256::new_with_prefix("mcp-engine key id").chain_update(key).finalize();
            ([FORMAT, id[0], id[1], id[2], id[3]], XChaCha20Poly1305::new(&key.into()))
        };
        self.secrets.keys = [current].into_iter().chain(others).map(entry).collect();
    }
}

/// Binds a state to the one request that it is good for.
fn associated_data(header: &[u8], call: &Call) -> Vec<u8> {
    // Text that is too odd to parse, such as `1e999`, is bound as it is spelled.
    let arguments =
        serde_json::from_str(call.arguments()).unwrap_or_else(|_| json!(call.arguments()));
    let principal = call.identity().map(|it| it.principal());
    let request = vec![
        json!(principal),
        json!(call.request().method()),
        json!(call.request().name()),
        arguments,
    ];
    [header, &digest(&Value::Array(request))].concat()
}

impl Secrets {
    pub(super) fn check(&self) -> Result<&([u8; 32], AtomicU64), RpcError> {
        let unseeded = || {
            RpcError::internal("The server asks a question, but has not called `offer_questions`")
        };
        self.entropy.as_deref().ok_or_else(unseeded)
    }

    /// Up to 32 bytes that are never drawn again. The time tells apart two copies of one process.
    fn draw<const N: usize>(&self, now: Now) -> Result<[u8; N], RpcError> {
        let (seed, draws) = self.check()?;
        let count = draws.fetch_add(1, Ordering::Relaxed);
        let drawn = Sha256::new_with_prefix(seed)
            .chain_update(count.to_be_bytes())
            .chain_update(now.unix().as_nanos().to_be_bytes())
            .finalize();
        Ok(std::array::from_fn(|at| drawn[at]))
    }

    /// 128 bits, in hexadecimal.
    pub(crate) fn draw_id(&self, now: Now) -> Result<String, RpcError> {
        Ok(format!("{:032x}", u128::from_be_bytes(self.draw(now)?)))
    }

    pub(super) fn seal(
        &self,
        now: Now,
        journal: &Journal,
        call: &Call,
        limits: &Limits,
    ) -> Result<String, RpcError> {
        journal.check_size(limits)?;
        let nonce = self.draw::<NONCE_BYTES>(now)?;
        let expires = now.unix().saturating_add(limits.state_lifetime).as_millis();
        let plain = json!(Contents { expires: expires.try_into().unwrap_or(u64::MAX), journal })
            .to_string();
        let (header, cipher) = &self.keys[0];
        let payload = Payload { msg: plain.as_bytes(), aad: &associated_data(header, call) };
        let sealed = cipher.encrypt(&nonce.into(), payload);
        let sealed = sealed.map_err(|_| RpcError::internal("The call's state cannot be sealed"))?;
        Ok(BASE64_URL_SAFE_NO_PAD.encode([&header[..], &nonce, &sealed].concat()))
    }

    pub(super) fn open(&self, now: Now, state: &str, call: &Call) -> Result<Journal, RpcError> {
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
            .keys
            .iter()
            .find(|(id, _)| id == header)
            .ok_or_else(|| refuse("was sealed with a key that this server does not have"))?;
        let payload = Payload { msg: sealed, aad: &associated_data(header, call) };
        let plain = cipher.decrypt(&(*nonce).into(), payload).map_err(|_| refuse(ALTERED))?;
        // `from_slice` would link a second copy of the JSON reader.
        let contents = str::from_utf8(&plain).ok().and_then(|it| serde_json::from_str(it).ok());
        let contents: Contents<Journal> = contents.ok_or_else(|| refuse("is unreadable"))?;
        if now.unix() >= Duration::from_millis(contents.expires) {
            return Err(refuse("has expired"));
        }
        Ok(contents.journal)
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secrets").finish_non_exhaustive()
    }
}
