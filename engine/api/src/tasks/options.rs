//! The settings of a server's tasks, and of one tool's.

use std::{fmt, sync::Arc, time::Duration};

use super::{MemoryStore, TaskStore};
use crate::server::tasks::{ENTRY_POINTS, EntryPoints};

/// How a tool runs as a task. By default it is one from its start, for a client that has the
/// extension, and a plain call for any other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct TaskMode {
    pub(crate) is_required: bool,
    pub(crate) is_restartable: bool,
    pub(crate) is_deferred: bool,
}

impl TaskMode {
    /// The default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Refuses a client that lacks the extension.
    pub fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    /// Runs the handler again from the top if its process dies, where it would otherwise fail. So
    /// it must be safe to repeat; see [`Context::idempotency_key`](crate::Context::idempotency_key).
    pub fn restartable(self) -> Self {
        Self { is_restartable: true, ..self }
    }

    /// Starts as a plain call, until the handler calls
    /// [`Context::become_task`](crate::Context::become_task).
    pub fn deferred(self) -> Self {
        Self { is_deferred: true, ..self }
    }
}

/// Where a server keeps its tasks, and for how long.
#[derive(Clone)]
#[must_use]
pub struct TaskOptions {
    pub(crate) store: Arc<dyn TaskStore>,
    pub(crate) lease: Duration,
    pub(crate) ttl: Duration,
    pub(crate) poll_interval: Duration,
    pub(crate) running: usize,
    pub(crate) running_bytes: usize,
    pub(crate) entry_points: &'static EntryPoints,
}

/// Keeps every time within what a store and a JavaScript client hold exactly.
const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);
const SHORTEST: Duration = Duration::from_millis(10);

impl Default for TaskOptions {
    fn default() -> Self {
        Self {
            store: Arc::new(MemoryStore::default()),
            lease: Duration::from_secs(30),
            ttl: Duration::from_secs(24 * 60 * 60),
            poll_interval: Duration::from_millis(500),
            running: 10_000,
            running_bytes: 64 << 20,
            entry_points: &ENTRY_POINTS,
        }
    }
}

impl TaskOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps tasks in `store`. Servers that share one must have the same tools. Default: a
    /// [`MemoryStore`].
    pub fn store(self, store: impl TaskStore) -> Self {
        Self { store: Arc::new(store), ..self }
    }

    /// How long after a worker was last heard of it is suspect. After as long again it counts as
    /// dead. Replicas' clocks must agree to well within this. Default: 30 s.
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease: lease.clamp(SHORTEST, LONGEST), ..self }
    }

    /// How long after its creation a task is removed, finished or not. It takes the place of
    /// [`Limits::call_timeout`](crate::Limits::call_timeout). Default: 24 hours.
    pub fn ttl(self, ttl: Duration) -> Self {
        Self { ttl: ttl.clamp(SHORTEST, LONGEST), ..self }
    }

    /// How often clients are told to poll. Default: 500 ms.
    pub fn poll_interval(self, interval: Duration) -> Self {
        Self { poll_interval: interval.clamp(SHORTEST, LONGEST), ..self }
    }

    /// How many tasks this server runs at once. Each caller gets a fair share, and more are
    /// refused. Default: 10,000.
    pub fn running(self, limit: usize) -> Self {
        Self { running: limit.max(1), ..self }
    }

    /// The total size of the running tasks' requests, and of the results that wait for the store.
    /// Each caller gets a fair share, and one task is always let in. Default: 64 MiB.
    pub fn running_bytes(self, limit: usize) -> Self {
        Self { running_bytes: limit, ..self }
    }
}

impl fmt::Debug for TaskOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskOptions")
            .field("lease", &self.lease)
            .field("ttl", &self.ttl)
            .finish_non_exhaustive()
    }
}
