//! Ctrl-C and requests to terminate, which must not end the process before its children.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::Failure;

pub struct Signals {
    #[cfg(unix)]
    interrupt: Signal,
    #[cfg(unix)]
    terminate: Signal,
    #[cfg(windows)]
    interrupt: tokio::signal::windows::CtrlC,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        Ok(Self {
            #[cfg(unix)]
            interrupt: signal(SignalKind::interrupt())?,
            #[cfg(unix)]
            terminate: signal(SignalKind::terminate())?,
            #[cfg(windows)]
            interrupt: tokio::signal::windows::ctrl_c()?,
        })
    }

    /// The number of the next signal.
    pub async fn next(&mut self) -> i32 {
        #[cfg(unix)]
        let terminate = self.terminate.recv();
        #[cfg(windows)]
        let terminate = std::future::pending::<()>();
        tokio::select! {
            _ = self.interrupt.recv() => 2,
            _ = terminate => 15,
        }
    }

    /// Runs `work`, or drops it at a signal.
    pub async fn interrupt<T>(
        &mut self,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        tokio::select! {
            outcome = work => outcome,
            number = self.next() => Err(Failure::Signal(number)),
        }
    }
}
