//! Looks after the tasks that are due: removes the expired, and takes over from dead workers.

use std::sync::{Arc, Weak, atomic::Ordering};

use super::{Hub, Loaded, Tasks};
use crate::{
    Server,
    runtime::{Runtime, lock, sleep},
    server::Shared,
    tasks::{Record, StoreError, StoredTask, Sweep},
};

const BATCH: usize = 256;

/// Lets another runtime take over if this one stops.
struct Sweeping(Arc<Hub>);

impl Drop for Sweeping {
    fn drop(&mut self) {
        self.0.is_sweeping.store(false, Ordering::SeqCst);
    }
}

impl Server {
    /// Starts what runs beside the transports, unless it runs already.
    pub(in crate::server) fn start_background(&self) {
        self.start_relay();
        if let Some(hub) = &self.shared.tasks
            && let Some(runtime) = &self.runtime
            && !hub.is_sweeping.load(Ordering::Relaxed)
            && !hub.is_sweeping.swap(true, Ordering::SeqCst)
        {
            let sweeps = sweep_for_ever(
                Arc::downgrade(&self.shared),
                runtime.clone(),
                Sweeping(hub.clone()),
            );
            let closed = self.shared.closed.clone();
            runtime.spawn(Box::pin(async move { _ = closed.guard(sweeps).await }));
        }
    }
}

/// It holds the server only while it sweeps, so that one that is dropped can go.
async fn sweep_for_ever(
    shared: Weak<Shared>,
    runtime: Arc<dyn Runtime>,
    sweeping: Sweeping,
) -> Option<()> {
    let (lease, mut was_down) = (sweeping.0.options.lease, false);
    loop {
        let tasks = Server { shared: shared.upgrade()?, runtime: Some(runtime.clone()) }.tasks()?;
        // No worker could renew while the store was down, so they all get one lease to do that.
        let swept = if was_down {
            tasks.store(|store| store.due(0, 1)).await.map(|_| lease)
        } else {
            tasks.sweep().await
        };
        was_down = swept.is_err();
        let unreported = std::mem::take(&mut *lock(&tasks.hub.unreported));
        unreported.iter().for_each(|id| tasks.server.report_task(id));
        drop(tasks);
        sleep(&*runtime, swept.unwrap_or(lease / 4)).await;
    }
}

impl Tasks {
    /// Says how long to wait before the next sweep.
    async fn sweep(&self) -> Result<std::time::Duration, StoreError> {
        let now = self.now();
        let (due, mut has_moved) = (self.store(move |store| store.due(now, BATCH)).await?, false);
        for id in &due {
            // A full store gets its room back only if the sweep goes on to what has expired.
            match self.attend(id.as_str().into()).await {
                Err(error) if error.is_unavailable() => return Err(error),
                outcome => has_moved |= outcome == Ok(true),
            }
        }
        Ok(if has_moved && due.len() == BATCH {
            std::time::Duration::from_millis(1)
        } else {
            self.hub.options.lease / 4
        })
    }

    /// Says whether the task is no longer due.
    async fn attend(&self, id: Arc<str>) -> Result<bool, StoreError> {
        let its_id = id.clone();
        let Some(record) = self.store(move |store| store.load(&its_id)).await? else {
            return Ok(false);
        };
        let (version, its_id, later) = (record.version, id.clone(), self.lease());
        let Ok(mut task) = StoredTask::read(&record) else {
            // It is left whole for a server that can read it, but must not block the list.
            let put_off = Record::new(version + 1, later, record.data);
            return self.store(move |store| store.swap(&its_id, version, &put_off)).await;
        };
        let is_ours = self.is_running_here(&id, &task);
        match task.sweep(self.now(), later) {
            Sweep::Remove => self.store(move |store| store.remove(&its_id, version)).await,
            Sweep::Store if !is_ours => {
                let Ok(seat) = task.current_run().map(|_| self.seat(&task)).transpose() else {
                    return Ok(false);
                };
                let mut loaded = Loaded { version, task };
                let swapped = self.swap(&id, &mut loaded).await;
                // A write that has failed may have been made.
                if swapped != Ok(false) {
                    self.announce(&id);
                }
                if swapped? {
                    seat.into_iter().for_each(|seat| {
                        self.runtime.spawn(Box::pin(seat.work(id.clone(), loaded.clone())))
                    });
                }
                Ok(true)
            }
            Sweep::Store | Sweep::Leave => Ok(false),
        }
    }
}
