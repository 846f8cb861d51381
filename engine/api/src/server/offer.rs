//! What a server offers now, and which drivers wait for which change to it.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use super::{ServeError, Server, inbox::Inbox, registry::Registry};
use crate::{
    machine::Change,
    runtime::{Runtime, lock},
};

/// What a connection or a call is served with.
pub(super) struct Snapshot {
    pub(super) generation: usize,
    pub(super) registry: Arc<Registry>,
    pub(super) runtime: Arc<dyn Runtime>,
}

impl Server {
    /// Also readies what needs a runtime, which a server may get only after it is built.
    pub(super) fn snapshot(&self) -> Result<Snapshot, ServeError> {
        let runtime = self.runtime()?.clone();
        #[cfg(feature = "tasks")]
        self.start_background();
        let (generation, registry) = self.shared.offer.current();
        #[cfg(feature = "questions")]
        if !registry.config.offers_questions() {
            let mut seeded = Registry::clone(&registry);
            Arc::make_mut(&mut seeded.config).offer_questions(self.random()?);
            self.shared.offer.replace(&registry, seeded);
            return self.snapshot();
        }
        Ok(Snapshot { generation, registry, runtime })
    }
}

pub(super) struct Offer {
    registry: Mutex<Arc<Registry>>,
    /// Lets a driver see without the lock that its snapshot is still current.
    generation: AtomicUsize,
    watchers: Mutex<BTreeMap<WatchKey, Arc<Inbox>>>,
}

/// A change in its canonical form, the address of a driver, and the change as that driver spells it.
type WatchKey = (Change, usize, Change);

fn keys_of(change: &Change) -> std::ops::Range<WatchKey> {
    let change = change.canonical();
    (change.clone(), 0, Change::FIRST)..(change, usize::MAX, Change::FIRST)
}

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

    pub(super) fn watch(&self, change: Change, driver: &Arc<Inbox>) {
        lock(&self.watchers)
            .insert((change.canonical(), Arc::as_ptr(driver).addr(), change), driver.clone());
    }

    pub(super) fn unwatch(&self, change: Change, driver: &Arc<Inbox>) {
        lock(&self.watchers).remove(&(change.canonical(), Arc::as_ptr(driver).addr(), change));
    }

    pub(super) fn watchers(&self, change: &Change) -> Vec<Arc<Inbox>> {
        lock(&self.watchers).range(keys_of(change)).map(|(_, driver)| driver.clone()).collect()
    }

    #[cfg(feature = "tasks")]
    pub(super) fn is_watched(&self, change: &Change) -> bool {
        lock(&self.watchers).range(keys_of(change)).next().is_some()
    }

    #[cfg(feature = "tasks")]
    pub(super) fn watched(&self) -> std::collections::BTreeSet<Change> {
        lock(&self.watchers).keys().map(|(change, ..)| change.clone()).collect()
    }

    pub(super) fn publish(&self, change: &Change) {
        self.watchers(change).iter().for_each(|driver| driver.changed(change.clone()));
    }
}
