//! Credentials in one private file, which processes can share.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    path::{self, Path, PathBuf},
};

use mcp_engine::{
    BoxError,
    oauth::{CredentialStore, RecordLock, Secret, StoreKey},
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::private_file;

/// The version of the file's layout. Each record has a version of its own.
const FORMAT: u64 = 1;

/// A [`CredentialStore`] in a file that only its owner can read.
///
/// Each write replaces the file atomically. A refresh holds a lock across processes, so two of them
/// never spend one rotating refresh token. The locks are files in the folder `PATH.locks`.
///
/// A refresh holds its record's lock from reading the tokens to saving their successors. So when
/// processes refresh at once, one spends the refresh token, and the others take the tokens that it
/// got. No lock is held while the user is in the browser.
///
/// The file carries `"format": 1`. A newer or damaged file is an error, and is left as it is.
#[derive(Clone, Debug)]
pub struct FileCredentialStore {
    path: PathBuf,
    locks: PathBuf,
}

/// Why a [`FileCredentialStore`] cannot be used. The file is left as it is.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The system refused.
    #[error("cannot {action} {}: {source}", path.display())]
    #[non_exhaustive]
    Io {
        /// What was tried, such as `read`.
        action: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// The system's error.
        source: io::Error,
    },
    /// The file holds something else.
    #[error("{} is damaged or holds no credentials; delete it, or use another path", .0.display())]
    Damaged(PathBuf),
    /// A later release wrote the file.
    #[error(
        "{} has format {format}, and this release reads up to {FORMAT}; upgrade, or delete it",
        path.display()
    )]
    #[non_exhaustive]
    Newer {
        /// The file.
        path: PathBuf,
        /// The version that it carries.
        format: u64,
    },
}

#[derive(Serialize, Deserialize)]
struct Contents {
    format: u64,
    records: BTreeMap<String, Secret>,
}

impl FileCredentialStore {
    /// The store at `path`. Missing folders are made now, and the file at the first write. If
    /// others can read the file, that right is taken away.
    ///
    /// # Errors
    /// If the folder cannot be made, or the file holds anything but credentials that this release
    /// can read.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        let given = path.as_ref();
        // Links are followed, so that all who share the file share its locks.
        let path = fs::canonicalize(given).or_else(|_| path::absolute(given));
        let path = path.map_err(failed("find", given))?;
        let mut locks = path.clone().into_os_string();
        locks.push(".locks");
        let store = Self { path, locks: locks.into() };
        store.read()?;
        private_file::restrict(&store.path).map_err(failed("make private", &store.path))?;
        private_file::create_folder(&store.locks).map_err(failed("create", &store.locks))?;
        Ok(store)
    }

    /// serde's own message is left out, since it may quote a secret.
    fn read(&self) -> Result<Contents, StoreError> {
        #[derive(Deserialize)]
        struct Header {
            format: u64,
        }

        let bytes = match fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read.map_err(failed("read", &self.path))?,
        };
        if bytes.trim_ascii().is_empty() {
            return Ok(Contents { format: FORMAT, records: BTreeMap::new() });
        }
        let damaged = |_| StoreError::Damaged(self.path.clone());
        let Header { format } = serde_json::from_slice(&bytes).map_err(damaged)?;
        if format > FORMAT {
            return Err(StoreError::Newer { path: self.path.clone(), format });
        }
        serde_json::from_slice(&bytes).map_err(damaged)
    }

    fn change(&self, change: impl FnOnce(&mut Contents)) -> Result<(), StoreError> {
        let _writing = self.lock("write")?;
        let mut contents = self.read()?;
        change(&mut contents);
        let bytes = serde_json::to_vec_pretty(&contents).expect("records are plain data");
        private_file::replace(&self.path, &self.locks.join("draft"), &bytes)
            .map_err(failed("write", &self.path))
    }

    fn lock(&self, name: &str) -> Result<File, StoreError> {
        // The user may have deleted the folder, to sign out, while this process ran.
        private_file::create_folder(&self.locks).map_err(failed("create", &self.locks))?;
        let path = self.locks.join(name);
        private_file::lock(&path).map_err(failed("lock", &path))
    }
}

impl CredentialStore for FileCredentialStore {
    fn load(&self, key: &StoreKey) -> Result<Option<Secret>, BoxError> {
        Ok(self.read()?.records.remove(key.as_str()))
    }

    fn save(&self, key: &StoreKey, record: Secret) -> Result<(), BoxError> {
        Ok(self.change(|contents| drop(contents.records.insert(key.to_string(), record)))?)
    }

    fn remove_record(&self, key: &StoreKey) -> Result<(), BoxError> {
        Ok(self.change(|contents| drop(contents.records.remove(key.as_str())))?)
    }

    /// Each record has its own, so a slow provider holds up no other. A server chooses part of the
    /// key, so the file is named by its digest.
    fn lock_record(&self, key: &StoreKey) -> Result<RecordLock, BoxError> {
        let digest = Sha256::digest(key.as_str());
        let name = String::from_iter(digest.iter().map(|byte| format!("{byte:02x}")));
        Ok(RecordLock::new(self.lock(&name)?))
    }
}

fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> StoreError {
    let path = path.to_owned();
    move |source| StoreError::Io { action, path, source }
}
