//! Reads tasks for their listeners, one at a time, so that no number of streams crowds out a lease.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Weak},
};

use super::{Loaded, Tasks};
use crate::{
    Server,
    machine::{Change, TaskState},
    runtime::lock,
    server::inbox::Inbox,
};

/// With more new listeners than this, a task is reported to all.
const MAX_NEWCOMERS: usize = 1024;

/// The drivers that a task is read for. `None` is all that watch it.
type Audience = Option<Vec<Weak<Inbox>>>;

#[derive(Default)]
pub(super) struct Reports {
    wanted: BTreeMap<Arc<str>, Audience>,
    /// `wanted` is rid of what nobody watches any more each time that it has doubled.
    prune_at: usize,
    /// The states that some stream has yet to send, for later streams to share.
    unsent: BTreeMap<Arc<str>, Weak<TaskState>>,
    /// The tasks that could not be read, or had no room. The next sweep asks again.
    failed: BTreeSet<Arc<str>>,
    /// Alive while a reporter runs, so that another runtime can take over if that one's stops.
    reporter: Weak<()>,
}

impl Server {
    /// Tells those who listen to a task how it stands.
    pub(in crate::server) fn report_task(&self, id: &Arc<str>) {
        self.report_task_to(id, None);
    }

    /// The same, for only one new listener if that is given.
    pub(super) fn report_task_to(&self, id: &Arc<str>, newcomer: Option<&Arc<Inbox>>) {
        let Some(tasks) = self.tasks().filter(|it| it.is_watched(id)) else { return };
        let mut reports = lock(&tasks.hub.reports);
        if reports.wanted.len() > reports.prune_at {
            reports.wanted.retain(|id, _| tasks.is_watched(id));
            reports.prune_at = 2 * reports.wanted.len();
        }
        let audience = reports.wanted.entry(id.clone()).or_insert(Some(Vec::new()));
        match (audience.as_mut(), newcomer) {
            (Some(few), Some(newcomer)) if few.len() < MAX_NEWCOMERS => {
                few.push(Arc::downgrade(newcomer))
            }
            _ => *audience = None,
        }
        if reports.reporter.strong_count() == 0 {
            let alive = Arc::new(());
            reports.reporter = Arc::downgrade(&alive);
            drop(reports);
            tasks.runtime.spawn(Box::pin(tasks.clone().report_all(alive)));
        }
    }
}

impl Tasks {
    pub(super) fn retry_reports(&self) {
        lock(&self.hub.reports).unsent.retain(|_, state| state.strong_count() > 0);
        let failed = std::mem::take(&mut lock(&self.hub.reports).failed);
        failed.iter().for_each(|id| self.server.report_task(id));
    }

    fn is_watched(&self, id: &Arc<str>) -> bool {
        self.server.shared.offer.is_watched(&Change::Task(id.clone()))
    }

    async fn report_all(self, _alive: Arc<()>) {
        loop {
            let wanted = {
                let mut reports = lock(&self.hub.reports);
                if reports.wanted.is_empty() {
                    reports.reporter = Weak::new();
                    return;
                }
                std::mem::take(&mut reports.wanted)
            };
            for (id, audience) in wanted {
                if self.is_watched(&id) && !self.report(&id, audience).await {
                    lock(&self.hub.reports).failed.insert(id);
                }
            }
        }
    }

    /// Says whether that is done with.
    async fn report(&self, id: &Arc<str>, audience: Audience) -> bool {
        let loaded = match self.load(id).await {
            Ok(Some(loaded)) if !loaded.task.has_expired(self.now()) => loaded,
            other => return other.is_ok(),
        };
        let Some(state) = self.state_of(id, loaded) else { return false };
        let drivers = match audience {
            Some(few) => few.iter().filter_map(Weak::upgrade).collect(),
            None => self.server.shared.offer.watchers(&state.change()),
        };
        for driver in drivers {
            driver.task_changed(&state);
        }
        true
    }

    /// `None` while its owner's unsent states leave no room for a large one.
    fn state_of(&self, id: &Arc<str>, Loaded { version, task }: Loaded) -> Option<Arc<TaskState>> {
        let unsent = lock(&self.hub.reports).unsent.get(id).and_then(Weak::upgrade);
        if let Some(state) = unsent.filter(|it| it.version() == Some(version)) {
            return Some(state);
        }
        let owner = task.owner();
        let budget = self.server.shared.output.for_caller(owner.caller());
        let is_overrun = budget.is_overrun();
        let state = TaskState::new(self.view(id, &task), Some(version), owner, &budget);
        if is_overrun && !state.is_small() {
            return None;
        }
        lock(&self.hub.reports).unsent.insert(id.clone(), Arc::downgrade(&state));
        Some(state)
    }
}
