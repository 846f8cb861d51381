//! Runs tasks: carries the pure transitions to and from the store, and serves the extension's
//! methods.

mod bus;
mod calls;
mod reporter;
mod sweeper;
mod worker;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, atomic::AtomicBool},
    time::Duration,
};

pub use self::bus::{ChangeBus, ChangeSink};
pub(super) use self::{
    bus::Relay,
    calls::{intercept, serve_method},
};
use super::{Change, Server, error::catch};
use crate::{
    Now,
    machine::{Diagnostic, ServerConfig},
    runtime::{Cancellation, Pool, Runtime, lock, sleep},
    tasks::{StoreError, StoredTask, TaskOptions, TaskStore},
    wire,
};

/// Their own, so that a store that hangs holds up no handler, and no handler a lease.
const STORE_THREADS: usize = 16;
/// How often a write is tried that others keep getting ahead of.
const MAX_CONFLICTS: usize = 64;
/// The longest pause before a store that has failed is tried again.
const MAX_PAUSE: Duration = Duration::from_secs(1);

/// What a server keeps for its tasks.
pub(super) struct Hub {
    options: TaskOptions,
    pool: Arc<Pool>,
    workers: Mutex<Workers>,
    reports: Mutex<reporter::Reports>,
    is_sweeping: AtomicBool,
}

#[derive(Default)]
struct Workers {
    /// What makes each run in this process look at its task at once.
    nudges: BTreeMap<(Arc<str>, u32), Cancellation>,
    permits: usize,
    bytes: usize,
}

/// A task's state, for the listen streams that name it.
pub(super) struct Status {
    pub(super) version: u64,
    pub(super) owner: crate::machine::TaskOwner,
    pub(super) task: wire::Task,
}

/// A server with its hub and its runtime.
#[derive(Clone)]
pub(super) struct Tasks {
    server: Server,
    hub: Arc<Hub>,
    runtime: Arc<dyn Runtime>,
}

#[derive(Clone)]
struct Loaded {
    version: u64,
    task: StoredTask,
}

impl Hub {
    pub(super) fn new(options: TaskOptions) -> Arc<Self> {
        let (workers, reports, is_sweeping) = Default::default();
        Arc::new(Self { options, pool: Pool::new(STORE_THREADS), workers, reports, is_sweeping })
    }
}

impl Server {
    pub(super) fn tasks(&self) -> Option<Tasks> {
        Some(Tasks {
            hub: self.shared.tasks.clone()?,
            runtime: self.runtime.clone()?,
            server: self.clone(),
        })
    }

    /// Acts on a change of a task, here or on a replica: its worker and its listeners look at it.
    pub(super) fn task_changed(&self, id: &Arc<str>) {
        let Some(tasks) = self.tasks() else { return };
        let workers = lock(&tasks.hub.workers);
        let nudges = Vec::from_iter(
            workers.nudges.range((id.clone(), 0)..=(id.clone(), u32::MAX)).map(|it| it.1.clone()),
        );
        drop(workers);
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

    async fn pause(&self) {
        sleep(&*self.runtime, (self.hub.options.lease / 8).min(MAX_PAUSE)).await;
    }

    fn view(&self, id: &str, task: &StoredTask) -> wire::Task {
        task.view(id, self.hub.options.poll_interval)
    }

    async fn store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn TaskStore) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let store = self.hub.options.store.clone();
        let may_block = store.may_block();
        let work = move || {
            catch(|| work(&*store)).unwrap_or_else(|panic| Err(StoreError::unavailable(panic)))
        };
        let outcome = if may_block { self.hub.pool.run(&self.runtime, work).await } else { work() };
        outcome.inspect_err(|error| self.server.diagnose(&Diagnostic::Store(error.to_string())))
    }

    async fn load(&self, id: &Arc<str>) -> Result<Option<Loaded>, StoreError> {
        // Clients choose what they ask for, and the store sees only what could be an id of ours.
        if id.len() != 32 || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(None);
        }
        let id = id.clone();
        let read =
            |record| Ok(Loaded { task: StoredTask::read(&record)?, version: record.version });
        self.store(move |store| store.load(&id)?.map(read).transpose()).await
    }

    /// Stores the next version of a task, unless someone else has.
    async fn swap(&self, id: &Arc<str>, loaded: &mut Loaded) -> Result<bool, StoreError> {
        let (id, version, record) =
            (id.clone(), loaded.version, loaded.task.record(loaded.version + 1));
        loaded.version += 1;
        self.store(move |store| store.swap(&id, version, &record)).await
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
