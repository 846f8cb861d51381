//! smol's timers and tasks.

use std::{io, sync::LazyLock, time::Duration};

use mcp_engine::{
    Now,
    runtime::{BoxFuture, Runtime, System},
};

/// smol as a runtime, for [`Server::with_runtime`](mcp_engine::Server::with_runtime). The
/// functions of this crate set it themselves.
#[derive(Clone, Debug, Default)]
pub struct Smol(System);

impl Smol {
    /// Spawns on smol's global executor.
    pub fn new() -> Self {
        Self::default()
    }
}

impl Runtime for Smol {
    fn now(&self) -> Now {
        self.0.now()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        let timer = smol::Timer::after(duration);
        Box::pin(async move {
            timer.await;
        })
    }

    fn spawn(&self, future: BoxFuture<'static, ()>) {
        smol::spawn(future).detach();
    }

    /// smol sizes its global executor by this variable, and has one thread without it.
    fn is_parallel(&self) -> bool {
        static THREADS: LazyLock<Option<usize>> =
            LazyLock::new(|| std::env::var("SMOL_THREADS").ok()?.parse().ok());
        THREADS.is_some_and(|threads| threads > 1)
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        self.0.spawn_blocking(work)
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        self.0.fill_random(bytes);
    }
}
