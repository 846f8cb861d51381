//! The store that needs no set-up.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::{Arc, Mutex},
};

use super::{Record, StoreError, TaskStore};
use crate::runtime::lock;

/// What a record is counted as, beside its data.
const OVERHEAD: usize = 256;

/// Keeps tasks in this process, which they end with. Clones share them.
#[derive(Clone)]
pub struct MemoryStore(Arc<Mutex<Records>>);

struct Records {
    by_id: BTreeMap<Arc<str>, Record>,
    by_due: BTreeSet<(u64, Arc<str>)>,
    bytes: usize,
    limit: usize,
}

impl MemoryStore {
    /// A store of up to `bytes`. It takes new tasks until it is three quarters full, and keeps the
    /// rest for the results of those that it has.
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Mutex::new(Records {
            by_id: BTreeMap::new(),
            by_due: BTreeSet::new(),
            bytes: 0,
            limit: bytes,
        })))
    }
}

/// 64 MiB.
impl Default for MemoryStore {
    fn default() -> Self {
        Self::new(64 << 20)
    }
}

fn weight(record: &Record) -> usize {
    OVERHEAD + record.data.len()
}

impl Records {
    fn has(&self, id: &str, version: u64) -> bool {
        self.by_id.get(id).is_some_and(|record| record.version == version)
    }

    fn put(&mut self, id: &str, record: &Record, limit: usize) -> Result<bool, StoreError> {
        let freed = self.by_id.get(id).map_or(0, weight);
        if weight(record) > freed && self.bytes - freed + weight(record) > limit {
            return Err(StoreError::full(format_args!(
                "it holds {} of {} bytes",
                self.bytes, self.limit
            )));
        }
        let id = self.take(id).unwrap_or_else(|| id.into());
        self.bytes += weight(record);
        self.by_due.insert((record.due, id.clone()));
        self.by_id.insert(id, record.clone());
        Ok(true)
    }

    fn take(&mut self, id: &str) -> Option<Arc<str>> {
        let (id, record) = self.by_id.remove_entry(id)?;
        self.by_due.remove(&(record.due, id.clone()));
        self.bytes -= weight(&record);
        Some(id)
    }
}

impl TaskStore for MemoryStore {
    fn create(&self, id: &str, record: &Record) -> Result<bool, StoreError> {
        let mut records = lock(&self.0);
        let limit = records.limit / 4 * 3;
        Ok(!records.by_id.contains_key(id) && records.put(id, record, limit)?)
    }

    fn load(&self, id: &str) -> Result<Option<Record>, StoreError> {
        Ok(lock(&self.0).by_id.get(id).cloned())
    }

    fn swap(&self, id: &str, version: u64, record: &Record) -> Result<bool, StoreError> {
        let mut records = lock(&self.0);
        let limit = records.limit;
        Ok(records.has(id, version) && records.put(id, record, limit)?)
    }

    fn remove(&self, id: &str, version: u64) -> Result<bool, StoreError> {
        let mut records = lock(&self.0);
        Ok(records.has(id, version) && records.take(id).is_some())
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
