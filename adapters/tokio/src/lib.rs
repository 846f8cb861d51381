//! Runs an [`mcp_engine::Server`] on tokio. The runtime needs its I/O and time drivers.
//!
//! ```no_run
//! use mcp_engine::{Server, Tool};
//!
//! #[tokio::main(flavor = "current_thread")]
//! async fn main() -> Result<(), mcp_engine::BoxError> {
//!     let server = Server::builder("clock", "1.0.0").tool("noon", Tool::new(async || "12:00"));
//!     Ok(mcp_engine_tokio::serve_stdio(&server.build()?).await?)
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
use tokio::io::{AsyncRead, AsyncWrite};

#[cfg(feature = "config")]
pub use self::client::connect_all;
#[cfg(feature = "client")]
pub use self::client::{connect_child, connect_server, connect_streams};
#[cfg(feature = "http-client")]
pub use self::client::{connect_http, fetcher};
#[cfg(feature = "http")]
pub use self::http::{http_service, serve_http};
pub use self::runtime::Tokio;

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
    stdio.serve(&server.with_runtime(Tokio::current())).await
}

/// Serves a pair of byte streams, such as the halves of a socket, with one message per line.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), mcp_engine::BoxError> {
/// use tokio::io::AsyncReadExt;
///
/// let server = mcp_engine::Server::builder("empty", "1.0.0").build()?;
/// let (writer, mut replies) = tokio::io::duplex(1024);
/// let ping = br#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
/// mcp_engine_tokio::serve_streams(&server, &ping[..], writer).await?;
///
/// let mut reply = String::new();
/// replies.read_to_string(&mut reply).await?;
/// assert_eq!(reply, "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n");
/// # Ok(()) }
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
    server.with_runtime(Tokio::current()).listen(streams).await
}
