//! One return type for async and synchronous callers alike.

use std::{
    cell::Cell,
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Wake, Waker},
    thread::{self, Thread},
};

use super::BoxFuture;

thread_local! {
    static ON_DRIVER: Cell<bool> = const { Cell::new(false) };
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
        loop {
            if let Poll::Ready(output) = self.0.as_mut().poll(&mut Context::from_waker(&waker)) {
                return output;
            }
            assert!(
                !ON_DRIVER.get(),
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
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            ON_DRIVER.set(self.0);
        }
    }
    let _restore = Restore(ON_DRIVER.replace(true));
    work()
}

#[cfg(feature = "questions")]
pub(crate) fn is_on_driver() -> bool {
    ON_DRIVER.get()
}
