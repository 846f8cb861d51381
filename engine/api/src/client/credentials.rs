//! Where OAuth credentials are kept.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::{Arc, Condvar, Mutex, PoisonError},
};

use crate::{
    BoxError,
    oauth::{Secret, StoreKey, VACANT_RECORD},
    runtime::lock,
};

/// Keeps registrations and tokens, in a keychain for instance. Records are opaque text and hold
/// secrets in the clear. A store is one user's. Its methods may block.
///
/// | Key | Record |
/// |---|---|
/// | `client ISSUER` | a dynamic registration, replaced when it expires, the redirect URI changes or more scopes are needed |
/// | `tokens ISSUER RESOURCE` | tokens, their scopes, the client that they were issued to, and a generated DPoP key |
/// | `issuer SERVER CLIENT_ID` | the binding of pre-registered credentials, or of a workload, that name no issuer |
///
/// Each record carries `"format": 1`. A newer or damaged record is an error, and is left as it is.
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

    /// Deletes a record, on signing out. By default it saves one that is read as none.
    ///
    /// # Errors
    /// As [`save`](Self::save).
    fn remove_record(&self, key: &StoreKey) -> Result<(), BoxError> {
        self.save(key, Secret::new(VACANT_RECORD))
    }

    /// Waits until nobody else holds the lock of `key`, and takes it. The holder goes on to load
    /// and save. By default nothing is locked, so two clients may spend one refresh token.
    ///
    /// # Errors
    /// If the lock cannot be had. The error's text is shown to the caller.
    fn lock_record(&self, key: &StoreKey) -> Result<RecordLock, BoxError> {
        let _ = key;
        Ok(RecordLock::new(()))
    }
}

/// The lock of one record, which is released when this is dropped.
#[must_use]
pub struct RecordLock {
    _guard: Box<dyn Send>,
}

impl RecordLock {
    /// Dropping `guard` must release the lock, on any thread and without blocking.
    pub fn new(guard: impl Send + 'static) -> Self {
        Self { _guard: Box::new(guard) }
    }
}

impl fmt::Debug for RecordLock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RecordLock").finish_non_exhaustive()
    }
}

/// The default store, which lasts as long as the process. Its clones share their records and locks.
#[derive(Clone, Debug, Default)]
pub struct MemoryCredentialStore(Arc<Memory>);

#[derive(Debug, Default)]
struct Memory {
    records: Mutex<BTreeMap<StoreKey, Secret>>,
    locked: Mutex<BTreeSet<StoreKey>>,
    released: Condvar,
}

impl CredentialStore for MemoryCredentialStore {
    fn load(&self, key: &StoreKey) -> Result<Option<Secret>, BoxError> {
        Ok(lock(&self.0.records).get(key).cloned())
    }

    fn save(&self, key: &StoreKey, record: Secret) -> Result<(), BoxError> {
        lock(&self.0.records).insert(key.clone(), record);
        Ok(())
    }

    fn remove_record(&self, key: &StoreKey) -> Result<(), BoxError> {
        lock(&self.0.records).remove(key);
        Ok(())
    }

    fn lock_record(&self, key: &StoreKey) -> Result<RecordLock, BoxError> {
        let mut locked = lock(&self.0.locked);
        while !locked.insert(key.clone()) {
            locked = self.0.released.wait(locked).unwrap_or_else(PoisonError::into_inner);
        }
        Ok(RecordLock::new(MemoryGuard { memory: self.0.clone(), key: key.clone() }))
    }
}

struct MemoryGuard {
    memory: Arc<Memory>,
    key: StoreKey,
}

impl Drop for MemoryGuard {
    fn drop(&mut self) {
        lock(&self.memory.locked).remove(&self.key);
        self.memory.released.notify_all();
    }
}
