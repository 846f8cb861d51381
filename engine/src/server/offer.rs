//! What a server offers now, and which drivers wait for which change to it.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use super::{driver::DriverHandle, registry::Registry};
use crate::{machine::Change, runtime::lock};

pub(super) struct Offer {
    registry: Mutex<Arc<Registry>>,
    /// Lets a driver see without the lock that its snapshot is still current.
    generation: AtomicUsize,
    watchers: Mutex<BTreeMap<WatchKey, Arc<DriverHandle>>>,
}

/// A change in its canonical form, the address of a driver, and the change as that driver spells it.
type WatchKey = (Change, usize, Change);

impl Offer {
    pub(super) fn new(registry: Registry) -> Self {
        let (generation, watchers) = Default::default();
        Self { registry: Mutex::new(Arc::new(registry)), generation, watchers }
    }

    pub(super) fn generation(&self) -> usize {
        self.generation.load(Ordering::SeqCst)
    }

    pub(super) fn current(&self) -> (usize, Arc<Registry>) {
        let registry = lock(&self.registry);
        (self.generation(), registry.clone())
    }

    /// False if another change has come since `before`.
    pub(super) fn replace(&self, before: &Arc<Registry>, after: Registry) -> bool {
        let mut current = lock(&self.registry);
        let is_current = Arc::ptr_eq(&current, before);
        if is_current {
            *current = Arc::new(after);
            self.generation.fetch_add(1, Ordering::SeqCst);
        }
        is_current
    }

    pub(super) fn watch(&self, change: Change, driver: &Arc<DriverHandle>) {
        lock(&self.watchers)
            .insert((change.canonical(), Arc::as_ptr(driver).addr(), change), driver.clone());
    }

    pub(super) fn unwatch(&self, change: Change, driver: &Arc<DriverHandle>) {
        lock(&self.watchers).remove(&(change.canonical(), Arc::as_ptr(driver).addr(), change));
    }

    pub(super) fn watchers(&self, change: &Change) -> Vec<Arc<DriverHandle>> {
        let change = change.canonical();
        let all = (change.clone(), 0, Change::FIRST)..(change, usize::MAX, Change::FIRST);
        lock(&self.watchers).range(all).map(|(_, driver)| driver.clone()).collect()
    }

    #[cfg(feature = "tasks")]
    pub(super) fn watched(&self) -> std::collections::BTreeSet<Change> {
        lock(&self.watchers).keys().map(|(change, ..)| change.clone()).collect()
    }

    pub(super) fn publish(&self, change: &Change) {
        self.watchers(change).iter().for_each(|driver| driver.changed(change.clone()));
    }
}
