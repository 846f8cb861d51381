//! Text that must stay out of logs, and the making of it.

use std::fmt;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ring::hmac;
use serde::{Deserialize, Serialize};

/// Text that `Debug` does not show. It is serialized as it is.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    /// Wraps `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The text itself.
    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// Unguessable values, none of which tells anything of the seed or of another.
pub(super) struct Entropy {
    key: hmac::Key,
    drawn: u64,
}

impl Entropy {
    pub(super) fn new(seed: [u8; 32]) -> Self {
        Self { key: hmac::Key::new(hmac::HMAC_SHA256, &seed), drawn: 0 }
    }

    /// 256 bits in 43 characters, as RFC 7636, 4.1 advises for a verifier.
    pub(super) fn draw(&mut self) -> Secret {
        self.drawn += 1;
        Secret(BASE64_URL_SAFE_NO_PAD.encode(hmac::sign(&self.key, &self.drawn.to_be_bytes())))
    }
}
