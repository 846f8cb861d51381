//! A task store that fails, before or after it has done the work.

use mcp_engine::tasks::{MemoryStore, Record, StoreError, TaskStore};

use crate::luck::Luck;

pub struct Flaky(pub MemoryStore, pub Luck);

impl Flaky {
    fn attempt<T>(&self, work: impl FnOnce() -> Result<T, StoreError>) -> Result<T, StoreError> {
        let fault = |when| match self.1.faults.store && self.1.one_in(10) {
            true => {
                self.1.note(format_args!("the store fails {when} its work"));
                Err(StoreError::unavailable("by design"))
            }
            false => Ok(()),
        };
        fault("before")?;
        let output = work()?;
        fault("after").map(|()| output)
    }
}

impl TaskStore for Flaky {
    fn create(&self, id: &str, record: &Record) -> Result<bool, StoreError> {
        self.attempt(|| self.0.create(id, record))
    }

    fn load(&self, id: &str) -> Result<Option<Record>, StoreError> {
        self.attempt(|| self.0.load(id))
    }

    fn swap(&self, id: &str, version: u64, record: &Record) -> Result<bool, StoreError> {
        self.attempt(|| self.0.swap(id, version, record))
    }

    fn remove(&self, id: &str, version: u64) -> Result<bool, StoreError> {
        self.attempt(|| self.0.remove(id, version))
    }

    fn due(&self, now: u64, limit: usize) -> Result<Vec<String>, StoreError> {
        self.attempt(|| self.0.due(now, limit))
    }

    fn may_block(&self) -> bool {
        false
    }
}
