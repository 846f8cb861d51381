//! Calls the store: on threads of its own, and with a deadline that includes the wait for one.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use super::Tasks;
use crate::{
    machine::Diagnostic,
    runtime::{Origin, Pool, within},
    server::error::catch,
    tasks::{StoreError, TaskStore},
};

const READ_THREADS: usize = 8;
const WRITE_THREADS: usize = 16;

/// A store that hangs holds up no handler, no handler a lease, and no write a read.
pub(super) struct Threads {
    reads: Arc<Pool>,
    writes: Arc<Pool>,
}

impl Threads {
    pub(super) fn new() -> Self {
        Self { reads: Pool::new(READ_THREADS), writes: Pool::new(WRITE_THREADS) }
    }
}

impl Tasks {
    /// For work that must act on a write even if it lands late. One that has not begun by its
    /// deadline still fails.
    pub(super) fn patient(&self) -> Self {
        Self { is_patient: true, ..self.clone() }
    }

    pub(super) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn TaskStore) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.call_store(&self.hub.threads.reads, false, work).await
    }

    pub(super) async fn write(
        &self,
        work: impl FnOnce(&dyn TaskStore) -> Result<bool, StoreError> + Send + 'static,
    ) -> Result<bool, StoreError> {
        self.call_store(&self.hub.threads.writes, self.is_patient, work).await
    }

    /// The output of `work`, unless that takes longer than the store may.
    pub(super) async fn in_time<T>(
        &self,
        work: impl Future<Output = T> + Unpin,
    ) -> Result<T, StoreError> {
        let timeout = self.hub.options.store.timeout();
        let output = within(&*self.runtime, timeout, work).await;
        output.ok_or_else(|| StoreError::unavailable(format_args!("no answer within {timeout:?}")))
    }

    async fn call_store<T: Send + 'static>(
        &self,
        pool: &Arc<Pool>,
        is_patient: bool,
        work: impl FnOnce(&dyn TaskStore) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let report = |error: &StoreError| {
            self.server.diagnose(&Diagnostic::Store(error.to_string()));
        };
        let store = self.hub.options.store.clone();
        let may_block = store.may_block();
        let work = move || {
            catch(|| work(&*store)).unwrap_or_else(|panic| Err(StoreError::unavailable(panic)))
        };
        if !may_block {
            return work().inspect_err(report);
        }
        // The thread and the deadline race for it, so that a job is known to run or never to.
        let is_claimed = Arc::new(AtomicBool::new(false));
        let claim = is_claimed.clone();
        let job = move || match claim.swap(true, SeqCst) {
            false => work(),
            true => Err(StoreError::unavailable("its deadline has passed")),
        };
        let mut job = pin!(pool.run_for(
            &self.runtime,
            Origin { caller: self.caller, ..Origin::default() },
            job
        ));
        match self.in_time(&mut job).await.inspect_err(report) {
            Ok(outcome) => outcome.inspect_err(report),
            Err(_) if is_claimed.swap(true, SeqCst) && is_patient => job.await.inspect_err(report),
            Err(overdue) => Err(overdue),
        }
    }
}
