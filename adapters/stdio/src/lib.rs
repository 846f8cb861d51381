//! What the `mcp-engine` adapters share for standard input and output, their own or a child's.
//! Depend on it only to write an adapter of your own.

#[cfg(feature = "client")]
mod child;
mod threads;
#[cfg(unix)]
mod unix;

use std::{
    fmt, io,
    sync::atomic::{AtomicBool, Ordering},
};

use mcp_engine::{Server, server::ServeError, transport::Streams};

#[cfg(feature = "client")]
pub use self::child::{Child, Program};
pub use self::threads::{sink, source};

/// This process's standard input and output, taken over for the protocol.
///
/// On Unix nothing else can reach them afterwards: `println!` and child processes write to
/// standard error, and read nothing.
pub struct Stdio {
    input: End<dyn mcp_engine::transport::ByteSource>,
    output: End<dyn mcp_engine::transport::ByteSink>,
    #[cfg(unix)]
    restore: Vec<unix::RestoreFlags>,
}

enum End<T: ?Sized> {
    #[cfg(unix)]
    Blocking(std::fs::File),
    Ready(Box<T>),
}

impl Stdio {
    /// Takes both streams, for the rest of the process's life.
    ///
    /// # Errors
    /// If they have been taken before, or are closed.
    pub fn claim() -> io::Result<Self> {
        static CLAIMED: AtomicBool = AtomicBool::new(false);
        if CLAIMED.swap(true, Ordering::SeqCst) {
            return Err(io::Error::other("standard input and output can be served only once"));
        }
        Self::take()
    }

    #[cfg(not(unix))]
    fn take() -> io::Result<Self> {
        Ok(Self {
            input: End::Ready(source(io::stdin())?),
            output: End::Ready(sink(io::stdout())?),
        })
    }

    /// Serves `server` until input ends or the server closes. A stream that is not polled gets a
    /// thread.
    ///
    /// # Errors
    /// As [`Server::listen`].
    pub async fn serve(self, server: &Server) -> Result<(), ServeError> {
        let input = match self.input {
            #[cfg(unix)]
            End::Blocking(file) => source(unix::Blocking(file))?,
            End::Ready(input) => input,
        };
        let output = match self.output {
            #[cfg(unix)]
            End::Blocking(file) => sink(unix::Blocking(file))?,
            End::Ready(output) => output,
        };
        server.listen(Streams::new(input, output)).await
    }
}

impl fmt::Debug for Stdio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stdio").finish_non_exhaustive()
    }
}
