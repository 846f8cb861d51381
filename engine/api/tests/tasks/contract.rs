//! `check_store` tells a sound store from a broken one.

use std::sync::Barrier;

use crate::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    CreateOverwrites,
    SwapIgnoresVersion,
    RemoveIgnoresVersion,
    FoldsCase,
    TakesOnlyText,
    NarrowVersions,
    DueIsLate,
    DueIgnoresLimit,
    DueIsUnordered,
    SwapKeepsDue,
    SwapIsNotAtomic,
}

struct Broken {
    flaw: Flaw,
    inner: MemoryStore,
    /// The check's own thread. Its eight racers meet at the barrier.
    home: std::thread::ThreadId,
    racers: Barrier,
}

impl Broken {
    fn key(&self, id: &str) -> String {
        if self.flaw == Flaw::FoldsCase { id.to_lowercase() } else { id.into() }
    }
}

impl TaskStore for Broken {
    fn create(&self, id: &str, record: &Record) -> Result<bool, StoreError> {
        let mut record = record.clone();
        match (self.flaw, self.load(id)?) {
            (Flaw::CreateOverwrites, Some(old)) => _ = self.remove(id, old.version)?,
            (Flaw::TakesOnlyText, _) => {
                record.data = String::from_utf8_lossy(&record.data).as_bytes().into()
            }
            (Flaw::NarrowVersions, _) => record.version &= u64::from(u32::MAX),
            _ => {}
        }
        self.inner.create(&self.key(id), &record)
    }

    fn load(&self, id: &str) -> Result<Option<Record>, StoreError> {
        self.inner.load(&self.key(id))
    }

    fn swap(&self, id: &str, version: u64, record: &Record) -> Result<bool, StoreError> {
        let Some(old) = self.load(id)? else { return Ok(false) };
        match self.flaw {
            Flaw::SwapIgnoresVersion => self.inner.swap(id, old.version, record),
            Flaw::SwapKeepsDue if record.data.is_empty() => {
                self.inner.swap(id, version, &Record::new(record.version, old.due, ""))
            }
            Flaw::SwapIsNotAtomic if std::thread::current().id() != self.home => {
                self.racers.wait();
                self.inner.swap(id, version, record).map(|_| old.version == version)
            }
            _ => self.inner.swap(id, version, record),
        }
    }

    fn remove(&self, id: &str, version: u64) -> Result<bool, StoreError> {
        let stored = self.load(id)?.filter(|_| self.flaw == Flaw::RemoveIgnoresVersion);
        self.inner.remove(id, stored.map_or(version, |it| it.version))
    }

    fn due(&self, now: u64, limit: usize) -> Result<Vec<String>, StoreError> {
        match self.flaw {
            Flaw::DueIsLate => self.inner.due(now - 1, limit),
            Flaw::DueIgnoresLimit => self.inner.due(now, usize::MAX),
            Flaw::DueIsUnordered => Ok(self.inner.due(now, limit)?.into_iter().rev().collect()),
            _ => self.inner.due(now, limit),
        }
    }
}

#[test]
fn the_memory_store_passes_and_is_left_empty() {
    let store = MemoryStore::default();
    assert_eq!(check_store(&store), Ok(()));
    assert_eq!(store.due(u64::MAX, 1), Ok(vec![]));
}

#[test]
fn each_flaw_is_found_and_named() {
    for (flaw, promise) in [
        (Flaw::CreateOverwrites, "a taken id is not created"),
        (Flaw::SwapIgnoresVersion, "a swap needs the stored version"),
        (Flaw::RemoveIgnoresVersion, "a removal needs the stored version"),
        (Flaw::FoldsCase, "ids are exact text"),
        (Flaw::TakesOnlyText, "as it was written"),
        (Flaw::NarrowVersions, "as it was written"),
        (Flaw::DueIsLate, "due at its time"),
        (Flaw::DueIgnoresLimit, "up to the limit"),
        (Flaw::DueIsUnordered, "due at its time"),
        (Flaw::SwapKeepsDue, "moves the due time"),
        (Flaw::SwapIsNotAtomic, "exactly one"),
    ] {
        let (home, racers) = (std::thread::current().id(), Barrier::new(8));
        let store = Broken { flaw, inner: MemoryStore::default(), home, racers };
        assert_mentions(check_store(&store).expect_err(promise), &[promise]);
    }
}

#[test]
fn a_store_that_is_down_or_in_use_does_not_pass() {
    let store = Faulty::new(&MemoryStore::default());
    store.create("taken", &Record::new(1, 1, "")).unwrap();
    assert_mentions(check_store(&store).unwrap_err(), &["empty", "taken"]);
    store.set(Fault::Down);
    assert_mentions(check_store(&store).unwrap_err(), &["db.internal refuses"]);
}
