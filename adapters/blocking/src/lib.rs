//! Runs an [`mcp_engine::Server`] on plain threads, with no async runtime.
//!
//! ```no_run
//! use mcp_engine::{Server, Tool};
//!
//! fn main() -> Result<(), mcp_engine::BoxError> {
//!     let server = Server::builder("clock", "1.0.0").tool("noon", Tool::new(|| "12:00"));
//!     Ok(mcp_engine_blocking::serve_stdio(&server.build()?)?)
//! }
//! ```
//!
//! Async handlers work too, as long as their futures need no particular runtime.

#[cfg(any(all(feature = "client", unix), feature = "http-client"))]
mod background;
#[cfg(feature = "client")]
mod client;
#[cfg(feature = "http")]
mod http;
mod reactor;
#[cfg(any(all(feature = "client", unix), feature = "http", feature = "http-client"))]
mod socket;
#[cfg(unix)]
mod stdio;

use std::io::{Read, Write};

use mcp_engine::{Server, server::ServeError, transport::Streams};
#[cfg(feature = "http-client")]
pub use mcp_engine_hyper::Fetcher;
#[cfg(feature = "client")]
pub use mcp_engine_stdio::Program;
use mcp_engine_stdio::{Stdio, sink, source};

#[cfg(feature = "config")]
pub use self::client::connect_all;
#[cfg(feature = "client")]
pub use self::client::{connect_child, connect_server, connect_streams};
#[cfg(feature = "http-client")]
pub use self::client::{connect_http, fetcher};
#[cfg(feature = "http")]
pub use self::http::serve_http;
use self::reactor::Reactor;

/// Serves standard input and output on this thread, until input ends or the server closes.
///
/// They are taken for good. On Unix, `println!` then writes to standard error.
///
/// # Errors
/// If they were taken before, or as [`Server::listen`].
pub fn serve_stdio(server: &Server) -> Result<(), ServeError> {
    let reactor = Reactor::new()?;
    let stdio = Stdio::claim()?;
    #[cfg(unix)]
    let stdio = stdio.polled(|pipe| reactor.source(pipe), |pipe| reactor.sink(pipe))?;
    reactor.block_on(stdio.serve(server))?
}

/// Serves a pair of byte streams, such as two handles of a socket, with one message per line.
///
/// Each stream gets a thread. A read cannot be interrupted, so if the server closes first, `reader`
/// is dropped only after its next read; shut a socket down to end that at once.
///
/// ```
/// use std::io::Read;
///
/// let server = mcp_engine::Server::builder("empty", "1.0.0").build()?;
/// let (mut replies, writer) = std::io::pipe()?;
/// let ping = br#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
/// mcp_engine_blocking::serve_streams(&server, &ping[..], writer)?;
///
/// let mut reply = String::new();
/// replies.read_to_string(&mut reply)?;
/// assert_eq!(reply, "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n");
/// # Ok::<(), mcp_engine::BoxError>(())
/// ```
///
/// # Errors
/// As [`Server::listen`].
pub fn serve_streams(
    server: &Server,
    reader: impl Read + Send + 'static,
    writer: impl Write + Send + 'static,
) -> Result<(), ServeError> {
    server.listen(Streams::new(source(reader)?, sink(writer)?)).wait()
}
