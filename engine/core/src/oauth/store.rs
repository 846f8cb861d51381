//! The keys under which credentials are stored, and the form of their records.

use std::fmt;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    Secret,
    error::{OAuthErrorKind, Result},
};

/// The version of the stored form. Adding an optional field does not change it.
const FORMAT: u64 = 1;

/// A record that is read as none. A store that cannot delete one saves this in its place.
pub const VACANT_RECORD: &str = r#"{"format":1,"vacant":true}"#;

/// The name of a record. Servers choose part of it, so do not use it as a path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StoreKey(String);

impl StoreKey {
    /// The name as text, which is stable across releases.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(super) fn client(issuer: &str) -> Self {
        Self::join(&["client", issuer])
    }

    pub(super) fn tokens(issuer: &str, resource: &str) -> Self {
        Self::join(&["tokens", issuer, resource])
    }

    pub(super) fn binding(server: &str, client_id: &str) -> Self {
        Self::join(&["issuer", server, client_id])
    }

    /// Escaped, so that no server can spell another's key.
    fn join(parts: &[&str]) -> Self {
        let parts = parts.iter().map(|part| part.replace('%', "%25").replace(' ', "%20"));
        Self(Vec::from_iter(parts).join(" "))
    }
}

impl fmt::Display for StoreKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The authorization server that credentials of no stated issuer were first used with.
#[derive(Serialize, Deserialize)]
pub(super) struct Binding {
    pub(super) issuer: String,
}

pub(super) fn encode(record: &impl Serialize) -> Secret {
    let mut record = serde_json::to_value(record).expect("a record is plain data");
    record["format"] = FORMAT.into();
    Secret::new(record.to_string())
}

/// serde's own message is left out, since it may quote a secret.
pub(super) fn decode<T: DeserializeOwned>(
    key: &StoreKey,
    record: Option<Secret>,
) -> Result<Option<T>> {
    #[derive(Deserialize)]
    struct Header {
        format: u64,
        #[serde(default)]
        vacant: bool,
    }

    let Some(record) = record else { return Ok(None) };
    let fault = |what: &str| {
        OAuthErrorKind::Store.because(format!("the stored record {:?} {what}", key.as_str()))
    };
    let damaged = |_| fault("is damaged; delete it to sign in again");
    let Header { format, vacant } = serde_json::from_str(record.reveal()).map_err(damaged)?;
    if format > FORMAT {
        return Err(fault(&format!(
            "has format {format}, and this release reads up to {FORMAT}; upgrade, or delete it"
        )));
    }
    if vacant {
        return Ok(None);
    }
    serde_json::from_str(record.reveal()).map(Some).map_err(damaged)
}
