//! The store that needs no set-up.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::{Arc, Mutex},
};

use super::{Record, Room, StoreError, TaskStore};
use crate::runtime::lock;

/// Keeps tasks in this process, which they end with. Clones share them.
#[derive(Clone)]
pub struct MemoryStore(Arc<Mutex<Records>>);

struct Records {
    by_id: BTreeMap<Arc<str>, Record>,
    by_due: BTreeSet<(u64, Arc<str>)>,
    /// The bytes of each account that has a record.
    accounts: BTreeMap<u64, u64>,
    bytes: u64,
    limit: u64,
}

impl MemoryStore {
    /// A store of up to `bytes`, which callers share by the rule of [`Room`].
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Mutex::new(Records {
            by_id: BTreeMap::new(),
            by_due: BTreeSet::new(),
            accounts: BTreeMap::new(),
            bytes: 0,
            limit: bytes as u64,
        })))
    }
}

/// 64 MiB.
impl Default for MemoryStore {
    fn default() -> Self {
        Self::new(64 << 20)
    }
}

fn weight(record: &Record) -> u64 {
    Room::OVERHEAD + record.data.len() as u64
}

impl Records {
    fn get(&self, id: &str, version: u64) -> Option<&Record> {
        self.by_id.get(id).filter(|record| record.version == version)
    }

    fn room(&self, account: u64) -> Room {
        Room::new(self.limit, self.bytes).held(self.accounts.get(&account).copied().unwrap_or(0))
    }

    fn put(&mut self, id: &str, record: Record) {
        let id = self.take(id).unwrap_or_else(|| id.into());
        self.bytes += weight(&record);
        *self.accounts.entry(record.account).or_default() += weight(&record);
        self.by_due.insert((record.due, id.clone()));
        self.by_id.insert(id, record);
    }

    fn take(&mut self, id: &str) -> Option<Arc<str>> {
        let (id, record) = self.by_id.remove_entry(id)?;
        self.by_due.remove(&(record.due, id.clone()));
        self.bytes -= weight(&record);
        let held = self.accounts.entry(record.account).or_default();
        *held -= weight(&record);
        if *held == 0 {
            self.accounts.remove(&record.account);
        }
        Some(id)
    }
}

impl TaskStore for MemoryStore {
    fn create(&self, id: &str, record: &Record) -> Result<bool, StoreError> {
        let mut records = lock(&self.0);
        if records.by_id.contains_key(id) {
            return Ok(false);
        }
        records.room(record.account).check_new(weight(record))?;
        records.put(id, record.clone());
        Ok(true)
    }

    fn load(&self, id: &str) -> Result<Option<Record>, StoreError> {
        Ok(lock(&self.0).by_id.get(id).cloned())
    }

    fn swap(&self, id: &str, version: u64, record: &Record) -> Result<bool, StoreError> {
        let mut records = lock(&self.0);
        let Some(old) = records.get(id, version) else { return Ok(false) };
        let account = old.account;
        records.room(account).check_change(weight(old), weight(record))?;
        records.put(id, record.clone().with_account(account));
        Ok(true)
    }

    fn remove(&self, id: &str, version: u64) -> Result<bool, StoreError> {
        let mut records = lock(&self.0);
        Ok(records.get(id, version).is_some() && records.take(id).is_some())
    }

    fn due(&self, now: u64, limit: usize) -> Result<Vec<String>, StoreError> {
        let records = lock(&self.0);
        Ok(records
            .by_due
            .iter()
            .take_while(|(due, _)| *due <= now)
            .take(limit)
            .map(|(_, id)| id.to_string())
            .collect())
    }

    fn may_block(&self) -> bool {
        false
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let records = lock(&self.0);
        f.debug_struct("MemoryStore")
            .field("tasks", &records.by_id.len())
            .field("bytes", &records.bytes)
            .finish()
    }
}
