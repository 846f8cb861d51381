//! The little that the driver needs from the world around it, and ways to wait that suit any
//! executor or none.

#[cfg(feature = "system")]
mod background;
mod cancellation;
mod deferred;
mod jobs;
#[cfg(feature = "testing")]
mod lockstep;
mod log;
mod notified;
mod pool;
#[cfg(feature = "system")]
mod system;
mod timer;
mod turns;

use std::{
    io,
    pin::Pin,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

#[cfg(feature = "gateway")]
pub(crate) use self::cancellation::CancelOnDrop;
#[cfg(feature = "questions")]
pub(crate) use self::deferred::{is_blocking_driver, is_on_driver};
#[cfg(feature = "testing")]
pub(crate) use self::lockstep::with_lockstep;
#[cfg(feature = "system")]
pub use self::system::System;
#[cfg(feature = "tasks")]
pub(crate) use self::timer::sleep;
#[cfg(any(feature = "http", feature = "tasks"))]
pub(crate) use self::timer::within;
pub use self::{
    cancellation::{Cancellation, Cancelled},
    deferred::Deferred,
};
pub(crate) use self::{
    cancellation::{Listener, Unwanted},
    deferred::without_blocking,
    jobs::Origin,
    log::{Log, Topic},
    notified::Notified,
    pool::Pool,
    timer::Timer,
    turns::take_turns,
};
use crate::Now;

/// A future that can be stored and sent to another thread.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// A clock, timers, threads and entropy. Each adapter has one; write your own for another
/// executor, for a platform without `std`'s clock, or to control time in a test.
pub trait Runtime: Send + Sync + 'static {
    /// The present.
    fn now(&self) -> Now;

    /// A future that ends after `duration`.
    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()>;

    /// Runs `future` in the background.
    fn spawn(&self, future: BoxFuture<'static, ()>);

    /// Whether what is spawned from here can run beside other tasks, on another thread. If so, each
    /// async handler gets a task of its own, so that one that blocks holds up no other call.
    fn is_parallel(&self) -> bool {
        false
    }

    /// Starts `work` on a thread where it may block for long. The engine reuses these threads and
    /// bounds their number.
    ///
    /// # Errors
    /// If there is no thread to be had. With none at all, synchronous handlers run in place.
    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) -> io::Result<()>;

    /// Fills `bytes` with randomness that is fit for keys.
    fn fill_random(&self, bytes: &mut [u8]);
}

/// No user code runs under these locks, so a poisoned one still guards sound data.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A map whose keys no peer chooses, so that a fixed hash seed is safe. It is less code than a B-tree.
pub(crate) type OwnKeys<K, V> =
    std::collections::HashMap<K, V, std::hash::BuildHasherDefault<std::hash::DefaultHasher>>;
