//! Servers that a client starts itself.

use std::io;

use super::Streams;
use crate::runtime::BoxFuture;

/// Starts a server, such as a child process, and ends it. Dropping it must end the server too.
pub trait Launcher: Send + 'static {
    /// Starts the server, and gives its output and input. It may be called again after
    /// [`stop`](Self::stop).
    ///
    /// # Errors
    /// If the server cannot be started.
    fn launch(&mut self) -> io::Result<Streams>;

    /// The id of the server's process, if it runs as one.
    fn process_id(&self) -> Option<u32> {
        None
    }

    /// Ends the server, whose streams have been dropped, within a bounded time. It gives an account
    /// that is fit for an error message, such as an exit status and the last of a log.
    fn stop(&mut self) -> BoxFuture<'static, String>;
}
