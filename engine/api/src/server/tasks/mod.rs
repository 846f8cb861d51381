//! Runs tasks: carries the pure transitions to and from the store, and serves the extension's
//! methods.

mod access;
mod bus;
mod calls;
mod entry_points;
mod orphans;
mod reporter;
mod sweeper;
mod worker;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, atomic::AtomicBool},
    time::Duration,
};

pub use self::bus::{ChangeBus, ChangeSink};
pub(crate) use self::entry_points::{ENTRY_POINTS, EntryPoints};
pub(super) use self::{
    bus::Relay,
    entry_points::{intercept, publish_state, serve_method},
};
use super::{Change, Server};
use crate::{
    Limits, Now,
    machine::{Budget, Caller, OutputBudget, ServerConfig},
    runtime::{Cancellation, Runtime, lock, sleep},
    tasks::{StoreError, StoredTask, TaskOptions, TaskStore},
    wire,
};

/// How often a write is tried that others keep getting ahead of.
const MAX_CONFLICTS: usize = 64;
/// The longest pause before a store that has failed is tried again.
const MAX_PAUSE: Duration = Duration::from_secs(1);

/// What a server keeps for its tasks.
pub(super) struct Hub {
    options: TaskOptions,
    threads: access::Threads,
    running: Budget,
    running_bytes: Budget,
    /// For the results of runs, until they are stored.
    output: OutputBudget,
    /// What makes each run in this process look at its task at once.
    nudges: Mutex<BTreeMap<(Arc<str>, u32), Cancellation>>,
    orphans: Mutex<orphans::Orphans>,
    reports: Mutex<reporter::Reports>,
    is_sweeping: AtomicBool,
}

/// A server with its hub and its runtime.
#[derive(Clone)]
pub(super) struct Tasks {
    server: Server,
    hub: Arc<Hub>,
    runtime: Arc<dyn Runtime>,
    /// Whether it waits past the deadline for a write that has begun.
    is_patient: bool,
    /// Whose share of the store's threads it takes. Leases and sweeps take nobody's.
    caller: Option<Caller>,
}

#[derive(Clone)]
struct Loaded {
    version: u64,
    task: StoredTask,
}

impl Loaded {
    /// `note_size` is told the size of its record.
    fn from(
        store: &dyn TaskStore,
        id: &str,
        note_size: impl FnOnce(usize),
    ) -> Result<Option<Self>, StoreError> {
        // Clients choose what they ask for, and the store sees only what could be an id of ours.
        if id.len() != 32 || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(None);
        }
        let Some(record) = store.load(id)? else { return Ok(None) };
        note_size(record.data.len());
        Ok(Some(Self { task: StoredTask::read(&record)?, version: record.version }))
    }
}

impl Hub {
    pub(super) fn new(options: TaskOptions, limits: &Limits) -> Arc<Self> {
        Arc::new(Self {
            threads: access::Threads::new(),
            running: Budget::new(options.running),
            running_bytes: Budget::new(options.running_bytes),
            output: OutputBudget::new(limits),
            nudges: Mutex::default(),
            orphans: Mutex::default(),
            reports: Mutex::default(),
            is_sweeping: AtomicBool::new(false),
            options,
        })
    }
}

impl Server {
    pub(super) fn tasks(&self) -> Option<Tasks> {
        Some(Tasks {
            hub: self.shared.tasks.clone()?,
            runtime: self.runtime.clone()?,
            server: self.clone(),
            is_patient: false,
            caller: None,
        })
    }

    /// Acts on a change of a task, here or on a replica: its worker and its listeners look at it.
    pub(super) fn task_changed(&self, id: &Arc<str>) {
        let Some(tasks) = self.tasks() else { return };
        let runs = (id.clone(), 0)..=(id.clone(), u32::MAX);
        let nudges = Vec::from_iter(lock(&tasks.hub.nudges).range(runs).map(|it| it.1.clone()));
        nudges.iter().for_each(Cancellation::cancel);
        self.report_task(id);
    }
}

impl Tasks {
    fn now(&self) -> Now {
        self.runtime.now()
    }

    fn lease(&self) -> Duration {
        self.hub.options.lease
    }

    fn config(&self) -> Arc<ServerConfig> {
        self.server.shared.offer.current().1.config.clone()
    }

    fn first_pause(&self) -> Duration {
        (self.lease() / 8).min(MAX_PAUSE)
    }

    async fn pause(&self) {
        sleep(&*self.runtime, self.first_pause()).await;
    }

    fn view(&self, id: &str, task: &StoredTask) -> wire::Task {
        task.view(id, self.hub.options.poll_interval)
    }

    async fn load(&self, id: &Arc<str>) -> Result<Option<Loaded>, StoreError> {
        let id = id.clone();
        self.read(move |store| Loaded::from(store, &id, drop)).await
    }

    /// Stores the next version of a task, unless someone else has.
    async fn swap(&self, id: &Arc<str>, loaded: &mut Loaded) -> Result<bool, StoreError> {
        let (id, version, record) =
            (id.clone(), loaded.version, loaded.task.record(loaded.version + 1));
        loaded.version += 1;
        self.write(move |store| store.swap(&id, version, &record)).await
    }

    /// Applies a transition to the latest version, and gives the task if that has changed it.
    /// `known` spares the first read.
    async fn update(
        &self,
        id: &Arc<str>,
        mut known: Option<Loaded>,
        mut transition: impl FnMut(&mut StoredTask) -> bool,
    ) -> Result<Option<Loaded>, StoreError> {
        for _ in 0..MAX_CONFLICTS {
            let latest = if known.is_some() { known.take() } else { self.load(id).await? };
            let Some(mut loaded) = latest else { return Ok(None) };
            if !transition(&mut loaded.task) {
                return Ok(None);
            }
            if self.swap(id, &mut loaded).await? {
                return Ok(Some(loaded));
            }
        }
        Err(StoreError::unavailable("a task is written too often"))
    }

    fn announce(&self, id: &Arc<str>) {
        self.server.task_changed(id);
        self.server.relay(&Change::Task(id.clone()));
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
