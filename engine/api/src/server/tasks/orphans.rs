//! Removes the new tasks that the store may have taken although their callers were refused. Nobody
//! has their handles, so no sweep should find one and run it.

use std::{collections::BTreeMap, sync::Arc};

use super::Tasks;
use crate::{Tick, runtime::lock, tasks::StoreError};

/// The earliest of an outage are kept, since they are the likeliest to have reached the store.
const MAX_ORPHANS: usize = 10_000;

/// Each id, and when the store first said that it has no such task.
pub(super) type Orphans = BTreeMap<Arc<str>, Option<Tick>>;

impl Tasks {
    /// Removes the task now, or else at a later sweep.
    pub(super) async fn disown(&self, id: Arc<str>) {
        let missed = match self.remove_orphan(&id).await {
            Ok(true) => return,
            Ok(false) => Some(self.now().tick()),
            Err(_) => None,
        };
        let mut orphans = lock(&self.hub.orphans);
        if orphans.len() < MAX_ORPHANS {
            orphans.insert(id, missed);
        }
    }

    /// A write may still be on its way, so a task that is not found is looked for once more. That is
    /// well within the lease for which any sweep leaves it alone.
    pub(super) async fn remove_orphans(&self) {
        let orphans = lock(&self.hub.orphans).clone();
        for (id, missed) in orphans {
            if missed.is_some_and(|it| self.now().tick().since(it) < self.lease() / 2) {
                continue;
            }
            let Ok(is_removed) = self.remove_orphan(&id).await else { return };
            let mut orphans = lock(&self.hub.orphans);
            if is_removed || missed.is_some() {
                orphans.remove(&id);
            } else {
                orphans.insert(id, Some(self.now().tick()));
            }
        }
    }

    /// Says whether it was there. A sweep may have marked it, so its version is not known.
    async fn remove_orphan(&self, id: &Arc<str>) -> Result<bool, StoreError> {
        let id = id.clone();
        self.write(move |store| match store.load(&id)? {
            Some(record) => store.remove(&id, record.version),
            None => Ok(false),
        })
        .await
    }
}
