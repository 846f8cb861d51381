//! tokio's clock, timers and tasks.

use std::{io, time::Duration};

use mcp_engine::{
    Now, Tick,
    runtime::{BoxFuture, Runtime, System},
};
use tokio::{
    runtime::{Handle, RuntimeFlavor},
    time::Instant,
};

/// A tokio runtime, for [`Server::with_runtime`](mcp_engine::Server::with_runtime). The functions
/// of this crate set it themselves. It follows a clock that a test has paused.
#[derive(Clone, Debug)]
pub struct Tokio {
    handle: Handle,
    origin: Instant,
}

impl Tokio {
    /// The runtime that this thread is in.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn current() -> Self {
        Self { handle: Handle::current(), origin: Instant::now() }
    }
}

impl Runtime for Tokio {
    fn now(&self) -> Now {
        let unix = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
        Now::new(Tick::new(self.origin.elapsed()), unix)
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        let _entered = self.handle.enter();
        Box::pin(tokio::time::sleep(duration))
    }

    fn spawn(&self, future: BoxFuture<'static, ()>) {
        self.handle.spawn(future);
        // tokio keeps a worker's newest task to itself, and wakes no other worker for it. A second
        // task does wake one, so a handler that blocks cannot hold up the connections.
        if self.is_parallel() {
            self.handle.spawn(async {});
        }
    }

    fn is_parallel(&self) -> bool {
        self.handle.runtime_flavor() != RuntimeFlavor::CurrentThread
    }

    /// Not tokio's own pool: a runtime waits for that when it ends, so one handler that never
    /// returns would keep the process alive.
    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        let handle = self.handle.clone();
        System::new().spawn_blocking(Box::new(move || {
            let _entered = handle.enter();
            work();
        }))
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        System::new().fill_random(bytes);
    }
}
