//! Connects a client that runs on smol.

use mcp_engine::{
    Server,
    client::{Client, ClientBuilder, ClientError},
    transport::Streams,
};
use mcp_engine_stdio::{Child, Program};
use smol::io::{AsyncRead, AsyncWrite};

use crate::{Smol, streams};

/// Starts a server as a child process, and connects to it. `program` is a
/// [`Command`](std::process::Command), or a [`Program`], which says what becomes of the child.
///
/// The child gets the environment variables that the command sets, and the few that programs need to
/// start, such as `PATH` and `HOME`. [`Program::inherit_env`] passes on all of them.
///
/// ```no_run
/// # async fn run() -> Result<(), mcp_engine::BoxError> {
/// let builder = mcp_engine::Client::builder("editor", "1.0.0");
/// let command = std::process::Command::new("mcp-server-time");
/// let client = mcp_engine_smol::connect_child(builder, command).await?;
/// let tools = client.list_tools().await?;
/// # Ok(()) }
/// ```
///
/// # Errors
/// If the child cannot be started, or as [`ClientBuilder::connect`].
pub async fn connect_child(
    builder: ClientBuilder,
    program: impl Into<Program>,
) -> Result<Client, ClientError> {
    let child = Child::new(program.into());
    #[cfg(unix)]
    let child = child.polled(streams::pipe_source, streams::pipe_sink);
    builder.runtime(Smol::new()).connect(child).await
}

/// Connects over a pair of byte streams, with one message per line.
///
/// # Errors
/// As [`ClientBuilder::connect`].
pub async fn connect_streams(
    builder: ClientBuilder,
    reader: impl AsyncRead + Send + 'static,
    writer: impl AsyncWrite + Send + 'static,
) -> Result<Client, ClientError> {
    let streams = Streams::new(streams::source(reader), streams::sink(writer));
    builder.runtime(Smol::new()).connect(streams).await
}

/// Connects to a server in this process, through memory.
///
/// ```
/// # smol::block_on(async {
/// use mcp_engine::{Client, Server, Tool};
///
/// let server = Server::builder("clock", "1.0.0").tool("noon", Tool::new(|| "12:00")).build()?;
/// let builder = Client::builder("editor", "1.0.0");
/// let client = mcp_engine_smol::connect_server(builder, &server).await?;
/// assert_eq!(client.call_tool("noon", ()).await?.text(), "12:00");
/// # Ok::<(), mcp_engine::BoxError>(()) }).unwrap();
/// ```
///
/// # Errors
/// As [`ClientBuilder::connect`].
pub async fn connect_server(
    builder: ClientBuilder,
    server: &Server,
) -> Result<Client, ClientError> {
    builder.runtime(Smol::new()).connect(server.with_runtime(Smol::new())).await
}

/// Connects over HTTP or HTTPS. It trusts the system's root certificates and the target's, follows
/// a 307 or 308 only within the target's origin, and uses the target's
/// [`Proxy`](mcp_engine::client::Proxy), which by default is the one in the environment.
///
/// ```no_run
/// # async fn run() -> Result<(), mcp_engine::BoxError> {
/// use mcp_engine::client::{Client, HttpTarget};
///
/// let target = HttpTarget::new("https://example.com/mcp");
/// let client = mcp_engine_smol::connect_http(Client::builder("editor", "1.0.0"), target).await?;
/// # Ok(()) }
/// ```
///
/// # Errors
/// If one of the target's root certificates is unusable, or as [`ClientBuilder::connect`].
#[cfg(feature = "http-client")]
pub async fn connect_http(
    builder: ClientBuilder,
    target: mcp_engine::client::HttpTarget,
) -> Result<Client, ClientError> {
    mcp_engine_hyper::connect(builder, target, Smol::new(), open).await
}

/// Connects to all the servers of a host's configuration at once, each with a supervised client. One
/// that fails stops no other. `connector` is a [`ClientBuilder`], or a
/// [`Connector`](mcp_engine_config::Connector) that adjusts it for each server.
///
/// ```no_run
/// # async fn run() -> Result<(), mcp_engine::BoxError> {
/// let config = mcp_engine_config::Config::load(".mcp.json")?;
/// let builder = mcp_engine::Client::builder("editor", "1.0.0");
/// let servers = mcp_engine_smol::connect_all(builder, &config).await;
/// for fault in servers.faults() {
///     eprintln!("{fault}");
/// }
/// # Ok(()) }
/// ```
#[cfg(feature = "config")]
pub async fn connect_all(
    connector: impl Into<mcp_engine_config::Connector>,
    config: &mcp_engine_config::Config,
) -> mcp_engine_config::Servers {
    connector.into().connect_all(config, connect_child, connect_http).await
}

/// The HTTP client of [`connect_http`], for whatever else takes a
/// [`Fetch`](mcp_engine::transport::Fetch), such as a verifier of JWTs.
#[cfg(feature = "http-client")]
pub fn fetcher() -> crate::Fetcher {
    crate::Fetcher::new(Smol::new(), open)
}

#[cfg(feature = "http-client")]
async fn open(
    address: std::net::SocketAddr,
) -> std::io::Result<streams::Stream<smol::Async<std::net::TcpStream>>> {
    let stream = smol::Async::<std::net::TcpStream>::connect(address).await?;
    _ = stream.get_ref().set_nodelay(true);
    Ok(streams::Stream(Box::pin(stream)))
}
