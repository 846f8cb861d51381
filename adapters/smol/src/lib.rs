//! Runs an [`mcp_engine::Server`] on smol, or on any executor that works with `async-io`.
//!
//! ```no_run
//! use mcp_engine::{Server, Tool};
//!
//! fn main() -> Result<(), mcp_engine::BoxError> {
//!     let server = Server::builder("clock", "1.0.0").tool("noon", Tool::new(async || "12:00"));
//!     Ok(smol::block_on(mcp_engine_smol::serve_stdio(&server.build()?))?)
//! }
//! ```

#[cfg(feature = "client")]
mod client;
#[cfg(feature = "http")]
mod http;
mod runtime;
mod streams;

use mcp_engine::{Server, server::ServeError, transport::Streams};
#[cfg(feature = "http-client")]
pub use mcp_engine_hyper::Fetcher;
#[cfg(feature = "client")]
pub use mcp_engine_stdio::Program;
use mcp_engine_stdio::Stdio;
use smol::io::{AsyncRead, AsyncWrite};

#[cfg(feature = "config")]
pub use self::client::connect_all;
#[cfg(feature = "client")]
pub use self::client::{connect_child, connect_server, connect_streams};
#[cfg(feature = "http-client")]
pub use self::client::{connect_http, fetcher};
#[cfg(feature = "http")]
pub use self::http::serve_http;
pub use self::runtime::Smol;

/// Serves standard input and output until input ends or the server closes.
///
/// They are taken for good. On Unix, `println!` then writes to standard error.
///
/// # Errors
/// If they were taken before, or as [`Server::listen`].
pub async fn serve_stdio(server: &Server) -> Result<(), ServeError> {
    let stdio = Stdio::claim()?;
    #[cfg(unix)]
    let stdio = stdio.polled(streams::pipe_source, streams::pipe_sink)?;
    stdio.serve(&server.with_runtime(Smol::new())).await
}

/// Serves a pair of byte streams, such as two handles of a socket, with one message per line.
///
/// ```
/// use std::io::Read;
///
/// let server = mcp_engine::Server::builder("empty", "1.0.0").build()?;
/// let (mut replies, writer) = std::io::pipe()?;
/// let ping = br#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
/// smol::block_on(mcp_engine_smol::serve_streams(&server, &ping[..], smol::Unblock::new(writer)))?;
///
/// let mut reply = String::new();
/// replies.read_to_string(&mut reply)?;
/// assert_eq!(reply, "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n");
/// # Ok::<(), mcp_engine::BoxError>(())
/// ```
///
/// # Errors
/// As [`Server::listen`].
pub async fn serve_streams(
    server: &Server,
    reader: impl AsyncRead + Send + 'static,
    writer: impl AsyncWrite + Send + 'static,
) -> Result<(), ServeError> {
    let streams = Streams::new(streams::source(reader), streams::sink(writer));
    server.with_runtime(Smol::new()).listen(streams).await
}
