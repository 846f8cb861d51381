//! Looks after the tasks that are due: removes the expired, and takes over from dead workers.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Weak, atomic::Ordering},
    time::Duration,
};

use super::{Hub, Loaded, Tasks, millis, worker::Permit};
use crate::{
    Server,
    runtime::{Runtime, sleep},
    server::Shared,
    tasks::{Record, StoreError, StoredTask, Sweep},
};

const BATCH: usize = 256;

/// The version of each suspect that this server has seen stored, and when its grace ends.
type Suspects = BTreeMap<Arc<str>, (u64, Duration)>;

/// Lets another runtime take over if this one stops.
struct Sweeping(Arc<Hub>);

impl Drop for Sweeping {
    fn drop(&mut self) {
        self.0.is_sweeping.store(false, Ordering::SeqCst);
    }
}

impl Server {
    pub(super) fn start_sweeping(&self) {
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
    let (lease, mut suspects) = (sweeping.0.options.lease, Suspects::new());
    loop {
        let tasks = Server::in_background(shared.upgrade()?, &runtime).tasks()?;
        tasks.remove_orphans().await;
        if tasks.sweep(&mut suspects).await.is_err() {
            // Their workers may not reach the store either, so each grace begins anew.
            suspects.clear();
        }
        tasks.retry_reports();
        drop(tasks);
        sleep(&*runtime, lease / 4).await;
    }
}

impl Tasks {
    /// Attends once to all that is due now. It fails only if the store cannot list that.
    async fn sweep(&self, suspects: &mut Suspects) -> Result<(), StoreError> {
        // What stays due is put off to the next sweep, and this one reads past it. The store is not
        // told, since another replica may have the room or the luck that this one lacks.
        let now = self.now().unix();
        let mut put_off = BTreeSet::<Arc<str>>::new();
        loop {
            // Each listing has more that is new than put off, so the rereading stays linear.
            let limit = 2 * put_off.len() + BATCH;
            let due = self.read(move |store| store.due(millis(now), limit)).await?;
            let is_last = due.len() < limit;
            let new = due.into_iter().map(Arc::<str>::from).filter(|id| !put_off.contains(id));
            for (n, id) in Vec::from_iter(new).into_iter().enumerate() {
                if self.attend(&id, suspects).await != Ok(true) {
                    put_off.insert(id);
                }
                // A store that never blocks would otherwise keep this thread from all else.
                if (n + 1) % BATCH == 0 {
                    sleep(&*self.runtime, Duration::from_millis(1)).await;
                }
            }
            if is_last {
                suspects.retain(|id, (_, grace)| *grace > now || put_off.contains(id));
                return Ok(());
            }
        }
    }

    /// Says whether the task is no longer due.
    async fn attend(&self, id: &Arc<str>, suspects: &mut Suspects) -> Result<bool, StoreError> {
        let (its_id, seen) = (id.clone(), suspects.remove(id));
        let Some(record) = self.read(move |store| store.load(&its_id)).await? else {
            return Ok(false);
        };
        let version = record.version;
        let its_id = id.clone();
        let later = (self.now() + self.lease()).unix();
        let Ok(mut task) = StoredTask::read(&record) else {
            if StoredTask::is_expired_wreck(&record, self.now()) {
                return self.write(move |store| store.remove(&its_id, version)).await;
            }
            // It is left whole for a server that can read it, but need not be read at every sweep.
            let put_off = Record::new(version + 1, millis(later), record.data);
            return self.write(move |store| store.swap(&its_id, version, &put_off)).await;
        };
        // Of a mark that is new to this server, it knows only that it is stored by now.
        let grace = seen.filter(|it| it.0 == version).map_or(later, |it| it.1);
        let (is_ours, is_suspect) = (self.is_running_here(id, &task), task.is_suspect());
        match task.sweep(self.now(), self.lease(), grace) {
            Sweep::Remove => return self.write(move |store| store.remove(&its_id, version)).await,
            Sweep::Mark if !is_ours => {
                let mut loaded = Loaded { version, task };
                let is_marked = self.patient().swap(id, &mut loaded).await?;
                if is_marked {
                    suspects
                        .insert(id.clone(), (loaded.version, (self.now() + self.lease()).unix()));
                }
                return Ok(is_marked);
            }
            Sweep::Store if !is_ours => {
                if let Ok(permit) =
                    task.current_run().map(|_| self.permit(task.caller(), &task)).transpose()
                {
                    return self.take_over(id, Loaded { version, task }, permit).await;
                }
            }
            Sweep::Mark | Sweep::Store | Sweep::Leave => {}
        }
        if is_suspect {
            suspects.insert(id.clone(), (version, grace));
        }
        Ok(false)
    }

    async fn take_over(
        &self,
        id: &Arc<str>,
        mut loaded: Loaded,
        permit: Option<Permit>,
    ) -> Result<bool, StoreError> {
        let swapped = self.patient().swap(id, &mut loaded).await;
        // A write that has failed may have been made.
        if swapped != Ok(false) {
            self.announce(id);
        }
        if let (Ok(true), Some(permit)) = (&swapped, permit) {
            self.runtime.spawn(Box::pin(permit.work(id.clone(), loaded)));
        }
        swapped
    }
}
