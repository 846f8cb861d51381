//! Reads tasks for their listeners, one at a time, so that no number of streams crowds out a lease.

use std::{
    collections::BTreeSet,
    sync::{Arc, Weak},
};

use super::{Loaded, Status, Tasks};
use crate::{Server, machine::Change, runtime::lock};

#[derive(Default)]
pub(super) struct Reports {
    wanted: BTreeSet<Arc<str>>,
    /// `wanted` is rid of what nobody watches any more each time that it has doubled.
    prune_at: usize,
    /// The tasks that could not be read. The next sweep asks again.
    failed: BTreeSet<Arc<str>>,
    /// Alive while a reporter runs, so that another runtime can take over if that one's stops.
    reporter: Weak<()>,
}

impl Server {
    /// Tells those who listen to a task how it stands.
    pub(in crate::server) fn report_task(&self, id: &Arc<str>) {
        let Some(tasks) = self.tasks().filter(|it| it.is_watched(id)) else { return };
        let mut reports = lock(&tasks.hub.reports);
        if reports.wanted.len() > reports.prune_at {
            reports.wanted.retain(|id| tasks.is_watched(id));
            reports.prune_at = 2 * reports.wanted.len();
        }
        reports.wanted.insert(id.clone());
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
        let failed = std::mem::take(&mut lock(&self.hub.reports).failed);
        failed.iter().for_each(|id| self.server.report_task(id));
    }

    fn is_watched(&self, id: &Arc<str>) -> bool {
        !self.server.shared.offer.watchers(&Change::Task(id.clone())).is_empty()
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
            for id in wanted {
                if self.is_watched(&id) {
                    self.report(id).await;
                }
            }
        }
    }

    async fn report(&self, id: Arc<str>) {
        match self.load(&id).await {
            Ok(Some(Loaded { version, task })) if !task.has_expired(self.now()) => {
                let owner = task.owner();
                let status = Arc::new(Status { version, owner, task: self.view(&id, &task) });
                for link in self.server.shared.offer.watchers(&Change::Task(id.clone())) {
                    link.task_changed(&id, &status);
                }
            }
            Ok(_) => {}
            Err(_) => _ = lock(&self.hub.reports).failed.insert(id),
        }
    }
}
