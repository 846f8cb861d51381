//! Connections between requests.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use mcp_engine::{Tick, runtime::Runtime};

use super::{link::Link, origin::Origin};

const CAPACITY: usize = 32;
/// Node and uvicorn hang up after five seconds. A request that crosses the hang-up is lost, since
/// nothing shows that it was not received.
const SHELF_LIFE: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub(super) struct Pool {
    runtime: Arc<dyn Runtime>,
    /// The oldest is first.
    idle: Arc<Mutex<VecDeque<(Origin, Tick, Link)>>>,
}

impl Pool {
    pub(super) fn new(runtime: Arc<dyn Runtime>) -> Self {
        Self { runtime, idle: Arc::default() }
    }

    /// The newest connection to `origin` that is still open.
    pub(super) fn take(&self, origin: &Origin) -> Option<Link> {
        loop {
            let mut idle = self.fresh();
            let newest = idle.iter().rposition(|(its, ..)| its == origin)?;
            let (.., mut link) = idle.remove(newest)?;
            drop(idle);
            if link.is_idle() {
                return Some(link);
            }
        }
    }

    /// Closes `link` unless it can take another request.
    pub(super) fn put(&self, origin: &Origin, mut link: Link) {
        if link.is_idle() {
            let mut idle = self.fresh();
            if idle.len() == CAPACITY {
                idle.pop_front();
            }
            idle.push_back((origin.clone(), self.runtime.now().tick(), link));
        }
    }

    fn fresh(&self) -> MutexGuard<'_, VecDeque<(Origin, Tick, Link)>> {
        let now = self.runtime.now().tick();
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        idle.retain(|(_, since, _)| now.since(*since) < SHELF_LIFE);
        idle
    }
}
