//! Where OAuth credentials are kept.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use crate::{
    BoxError,
    oauth::{Secret, StoreKey},
    runtime::lock,
};

/// Keeps registrations and tokens, in a keychain for instance. Records are opaque text and hold
/// secrets in the clear. A store is one user's. Its methods may block.
pub trait CredentialStore: Send + Sync + 'static {
    /// The record last saved under `key`.
    ///
    /// # Errors
    /// If the store cannot be read. The error's text is shown to the caller.
    fn load(&self, key: &StoreKey) -> Result<Option<Secret>, BoxError>;

    /// Adds or replaces a record.
    ///
    /// # Errors
    /// If the store cannot be written. The error's text is shown to the caller.
    fn save(&self, key: &StoreKey, record: Secret) -> Result<(), BoxError>;
}

/// The default store, which lasts as long as the process. Its clones share their records.
#[derive(Clone, Debug, Default)]
pub struct MemoryCredentialStore(Arc<Mutex<BTreeMap<StoreKey, Secret>>>);

impl CredentialStore for MemoryCredentialStore {
    fn load(&self, key: &StoreKey) -> Result<Option<Secret>, BoxError> {
        Ok(lock(&self.0).get(key).cloned())
    }

    fn save(&self, key: &StoreKey, record: Secret) -> Result<(), BoxError> {
        lock(&self.0).insert(key.clone(), record);
        Ok(())
    }
}
