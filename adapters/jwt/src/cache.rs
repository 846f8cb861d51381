//! Keeps the issuer's keys, and decides when to fetch them again. Only a caller starts a fetch, so an
//! idle server makes none. The fetch is a task of its own, so a caller who leaves does not end it.

use std::{
    pin::pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures_util::future::{Either, select};
use mcp_engine::{
    Tick,
    runtime::{Cancellation, Runtime},
};

use crate::{
    KeysError, TokenError, discovery::Discovery, error::Fault, keys::KeySet, token::Token,
};

/// The least time from the end of one fetch to the start of the next.
const COOLDOWN: Duration = Duration::from_secs(10);
/// After this, a caller is served from the cache while the keys are fetched again.
const REFRESH_AFTER: Duration = Duration::from_secs(60);
/// After this, a caller waits for the fetch. It bounds the life of a retired key.
const WAIT_AFTER: Duration = Duration::from_secs(5 * 60);
/// For the metadata and the key set together. It is well below a server's `io_timeout`.
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) struct KeyCache {
    pub(crate) discovery: Arc<Discovery>,
    pub(crate) runtime: Arc<dyn Runtime>,
    state: Arc<Mutex<State>>,
}

#[derive(Clone, Default)]
struct State {
    /// The newest keys, and when they came.
    keys: Option<(Arc<KeySet>, Tick)>,
    /// When the last fetch ended, well or badly.
    last_fetch: Option<Tick>,
    /// Why the last fetch failed, if it did.
    failure: Option<KeysError>,
    /// Given when the running fetch ends.
    fetch_ended: Option<Cancellation>,
}

impl State {
    fn is_older_than(&self, age: Duration, now: Tick) -> bool {
        self.last_fetch.is_none_or(|ended| now.since(ended) >= age)
    }

    fn usable_keys(&self, outage_grace: Duration, now: Tick) -> Option<&Arc<KeySet>> {
        let (keys, fetched) = self.keys.as_ref()?;
        (self.failure.is_none() || now.since(*fetched) < outage_grace).then_some(keys)
    }
}

impl KeyCache {
    pub(crate) fn new(discovery: Arc<Discovery>, runtime: Arc<dyn Runtime>) -> Self {
        Self { discovery, runtime, state: Arc::default() }
    }

    pub(crate) async fn check_signature(
        &self,
        token: &Token<'_>,
        outage_grace: Duration,
    ) -> Result<(), TokenError> {
        let cached = self.lock().clone();
        let now = self.now();
        let tried = cached
            .usable_keys(outage_grace, now)
            .filter(|_| !cached.is_older_than(WAIT_AFTER, now));
        if tried.is_some_and(|keys| keys.has_signed(token)) {
            self.fetch_if_older_than(REFRESH_AFTER);
            return Ok(());
        }

        // An unknown `kid` is not the only sign of a new key: an issuer may reuse one, or give none.
        let latest = self.refreshed().await;
        let untried = latest
            .usable_keys(outage_grace, self.now())
            .filter(|keys| tried.is_none_or(|tried| !Arc::ptr_eq(tried, keys)));
        if untried.is_some_and(|keys| keys.has_signed(token)) {
            return Ok(());
        }
        Err(latest.failure.map_or(TokenError::Signature, TokenError::Unavailable))
    }

    pub(crate) async fn fetch_keys(&self) -> Result<(), KeysError> {
        self.refreshed().await.failure.map_or(Ok(()), Err)
    }

    /// The state after a fetch, unless one has only just ended.
    async fn refreshed(&self) -> State {
        if let Some(ended) = self.fetch_if_older_than(COOLDOWN) {
            ended.cancelled().await;
        }
        self.lock().clone()
    }

    /// Starts a fetch if one is due and none runs. Gives the signal of the one that then runs.
    fn fetch_if_older_than(&self, age: Duration) -> Option<Cancellation> {
        let now = self.now();
        let mut state = self.lock();
        if state.fetch_ended.is_some() || !state.is_older_than(age, now) {
            return state.fetch_ended.clone();
        }
        let ended = state.fetch_ended.insert(Cancellation::new()).clone();
        // A runtime that has stopped drops the task at once, which takes the lock.
        drop(state);
        let guard = FetchGuard { cache: self.clone(), outcome: None };
        self.runtime.spawn(Box::pin(guard.run()));
        Some(ended)
    }

    fn record(&self, outcome: Result<KeySet, Fault>) {
        let now = self.now();
        let mut state = self.lock();
        state.last_fetch = Some(now);
        match outcome {
            // An issuer that withdraws all its keys is obeyed too.
            Ok(keys) => {
                state.failure = keys.is_empty().then(|| Fault::NoUsableKey.into());
                state.keys = Some((Arc::new(keys), now));
            }
            Err(fault) => state.failure = Some(fault.into()),
        }
        let ended = state.fetch_ended.take();
        drop(state);
        if let Some(ended) = ended {
            ended.cancel();
        }
    }

    fn now(&self) -> Tick {
        self.runtime.now().tick()
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Records a fetch when dropped, so that its callers go on even if it never finishes.
struct FetchGuard {
    cache: KeyCache,
    outcome: Option<Result<KeySet, Fault>>,
}

impl FetchGuard {
    async fn run(mut self) {
        let fetching = pin!(self.cache.discovery.fetch_keys());
        self.outcome =
            Some(match select(fetching, self.cache.runtime.sleep(FETCH_TIMEOUT)).await {
                Either::Left((outcome, _)) => outcome,
                Either::Right(_) => Err(Fault::TimedOut(FETCH_TIMEOUT)),
            });
    }
}

impl Drop for FetchGuard {
    fn drop(&mut self) {
        self.cache.record(self.outcome.take().unwrap_or(Err(Fault::Abandoned)));
    }
}
