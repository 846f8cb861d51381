//! One return type for async and synchronous callers alike.

use std::{
    cell::Cell,
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Wake, Waker},
    thread::{self, LocalKey, Thread},
};

use super::BoxFuture;

thread_local! {
    static PLACE: Cell<Place> = const { Cell::new(Place::Elsewhere) };
    static HAS_NO_EXECUTOR: Cell<bool> = const { Cell::new(false) };
}

/// What this thread is running.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Elsewhere,
    /// User code on a thread that has other work, and so must not block.
    Driver,
    /// The first poll of a `wait` that such code has called.
    WaitOnDriver,
}

/// Runs `work` with a thread-local set to `value`, and sets it back even after a panic.
pub(super) fn with<T: Copy, R>(
    key: &'static LocalKey<Cell<T>>,
    value: T,
    work: impl FnOnce() -> R,
) -> R {
    struct Restore<T: Copy + 'static>(&'static LocalKey<Cell<T>>, T);

    impl<T: Copy> Drop for Restore<T> {
        fn drop(&mut self) {
            self.0.set(self.1);
        }
    }

    let _restore = Restore(key, key.replace(value));
    work()
}

/// Work that has not started yet: `.await` it, or block on it with [`wait`](Self::wait).
#[must_use = "nothing happens until you `.await` it or call `wait`"]
pub struct Deferred<T>(BoxFuture<'static, T>);

impl<T> Deferred<T> {
    /// Wraps any future.
    pub fn new(future: impl Future<Output = T> + Send + 'static) -> Self {
        Self(Box::pin(future))
    }

    /// Blocks this thread until the work is done.
    ///
    /// # Panics
    /// If it would block an async or inline handler, whose thread has to serve the connection.
    #[expect(clippy::disallowed_methods, reason = "blocking is what the caller asks for")]
    pub fn wait(mut self) -> T {
        #[cfg(feature = "testing")]
        if let Some(output) = super::lockstep::wait_in_turns(&mut self) {
            return output;
        }
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        let place = if is_on_driver() { Place::WaitOnDriver } else { Place::Elsewhere };
        let mut poll = || self.0.as_mut().poll(&mut Context::from_waker(&waker));
        loop {
            if let Poll::Ready(output) = without_executor(|| with(&PLACE, place, &mut poll)) {
                return output;
            }
            assert!(
                place == Place::Elsewhere,
                "`wait` would block the connection: use `.await` in an async handler or a test on the \
                 fake clock, and do not mark a handler that waits as `inline`",
            );
            thread::park();
        }
    }
}

impl<T> Future for Deferred<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        self.0.as_mut().poll(cx)
    }
}

impl<T> fmt::Debug for Deferred<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Deferred").finish_non_exhaustive()
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Runs user code on the driver's thread, where `wait` would be a deadlock and so is a panic.
pub(crate) fn without_blocking<T>(work: impl FnOnce() -> T) -> T {
    with(&PLACE, Place::Driver, work)
}

pub(crate) fn is_on_driver() -> bool {
    PLACE.get() != Place::Elsewhere
}

/// Whether this poll comes from a `wait` where blocking is not allowed.
#[cfg(feature = "questions")]
pub(crate) fn is_blocking_driver() -> bool {
    PLACE.get() == Place::WaitOnDriver
}

/// Runs `work`, which polls futures with no other executor around them.
pub(super) fn without_executor<T>(work: impl FnOnce() -> T) -> T {
    with(&HAS_NO_EXECUTOR, true, work)
}

#[cfg(feature = "system")]
pub(super) fn has_no_executor() -> bool {
    HAS_NO_EXECUTOR.get()
}
