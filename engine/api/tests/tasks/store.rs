//! A store and a bus that fail on demand.

use mcp_engine::runtime::{BoxFuture, Deferred};

use crate::*;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Fault {
    #[default]
    None,
    Down,
    /// It is down from its next new record or change on.
    DownAtWrite,
    Panics,
    /// It reads, but takes no new record and no change.
    Locked,
    /// It takes no new record and no change, but still removes.
    Full,
    /// It makes a new record or a change, and reports a failure.
    Ambiguous,
    /// The same, and is down from then on.
    AmbiguousThenDown,
    /// It reports that a new record has failed, and keeps it for [`Faulty::land`].
    Delays,
}

#[derive(Clone)]
pub struct Faulty {
    inner: MemoryStore,
    fault: Arc<Mutex<Fault>>,
    stall: Arc<Mutex<Option<Stall>>>,
    delayed: Arc<Mutex<Option<(String, Record)>>>,
    /// The id of each load.
    pub loads: Log,
    /// How many ids it has listed as due.
    pub listed: Arc<Mutex<usize>>,
}

#[derive(PartialEq)]
pub enum Access {
    Load,
    Write,
}

type Stall = (Access, BoxFuture<'static, ()>);

/// A record whose id begins so can never be loaded.
pub const UNLOADABLE: &str = "unloadable";

impl Faulty {
    pub fn new(inner: &MemoryStore) -> Self {
        let (fault, stall, delayed, loads, listed) = Default::default();
        Self { inner: inner.clone(), fault, stall, delayed, loads, listed }
    }

    /// Holds up the next such access.
    pub fn stall(&self, access: Access, clock: &Clock, time: u64) {
        let end = mcp_engine::runtime::Runtime::sleep(clock, seconds(time));
        *self.stall.lock().unwrap() = Some((access, end));
    }

    fn wait_for(&self, access: Access) {
        let stall = self.stall.lock().unwrap().take_if(|it| it.0 == access);
        stall.into_iter().for_each(|(_, end)| Deferred::new(end).wait());
    }

    pub fn land(&self) {
        let (id, record) = self.delayed.lock().unwrap().take().unwrap();
        assert_eq!(self.inner.create(&id, &record), Ok(true));
    }

    pub fn set(&self, fault: Fault) {
        *self.fault.lock().unwrap() = fault;
    }

    /// The ids of all its records, whatever its fault.
    pub fn ids(&self) -> Vec<String> {
        self.inner.due(u64::MAX, usize::MAX).unwrap()
    }

    pub fn record(&self, id: &str) -> Record {
        self.inner.load(id).unwrap().unwrap()
    }

    fn reach(&self) -> Result<Fault, StoreError> {
        let fault = *self.fault.lock().unwrap();
        match fault {
            Fault::Down => Err(StoreError::unavailable("db.internal refuses")),
            Fault::Panics => panic!("db.internal is on fire"),
            fault => Ok(fault),
        }
    }

    fn write(&self, write: impl FnOnce() -> Result<bool, StoreError>) -> Result<bool, StoreError> {
        let timeout = Err(StoreError::unavailable("db.internal timed out"));
        self.wait_for(Access::Write);
        match self.reach()? {
            Fault::Locked => timeout,
            Fault::Full => Err(StoreError::full("db.internal has no disk")),
            Fault::DownAtWrite => {
                self.set(Fault::Down);
                timeout
            }
            Fault::Ambiguous => write().and(timeout),
            Fault::AmbiguousThenDown => {
                self.set(Fault::Down);
                write().and(timeout)
            }
            _ => write(),
        }
    }
}

impl TaskStore for Faulty {
    fn create(&self, id: &str, record: &Record) -> Result<bool, StoreError> {
        if self.reach() == Ok(Fault::Delays) {
            *self.delayed.lock().unwrap() = Some((id.into(), record.clone()));
            return Err(StoreError::unavailable("db.internal timed out"));
        }
        self.write(|| self.inner.create(id, record))
    }

    fn load(&self, id: &str) -> Result<Option<Record>, StoreError> {
        self.loads.push(id);
        self.wait_for(Access::Load);
        if id.starts_with(UNLOADABLE) {
            return Err(StoreError::unavailable("db.internal has a bad page"));
        }
        self.reach().and_then(|_| self.inner.load(id))
    }

    fn swap(&self, id: &str, version: u64, record: &Record) -> Result<bool, StoreError> {
        self.write(|| self.inner.swap(id, version, record))
    }

    fn remove(&self, id: &str, version: u64) -> Result<bool, StoreError> {
        self.reach().and_then(|_| self.inner.remove(id, version))
    }

    fn due(&self, now: u64, limit: usize) -> Result<Vec<String>, StoreError> {
        let ids = self.reach().and_then(|_| self.inner.due(now, limit))?;
        *self.listed.lock().unwrap() += ids.len();
        Ok(ids)
    }
}

#[derive(Clone, Default)]
pub struct Bus {
    pub sinks: Arc<Mutex<Vec<ChangeSink>>>,
    pub is_down: Arc<Mutex<bool>>,
}

impl ChangeBus for Bus {
    fn publish(&self, message: &str) -> Result<(), StoreError> {
        if *self.is_down.lock().unwrap() {
            return Err(StoreError::unavailable("the bus is down"));
        }
        self.sinks.lock().unwrap().iter().for_each(|sink| sink.deliver(message));
        Ok(())
    }

    fn subscribe(&self, sink: ChangeSink) {
        self.sinks.lock().unwrap().push(sink);
    }
}
