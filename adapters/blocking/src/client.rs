//! Connects a client that runs on plain threads.

use std::io::{Read, Write};

use mcp_engine::{
    Server,
    client::{Client, ClientBuilder, ClientError},
    runtime::{Deferred, System},
    transport::Streams,
};
use mcp_engine_stdio::{Child, Program, sink, source};

#[cfg(any(unix, feature = "http-client"))]
use crate::background;

/// Starts a server as a child process, and connects to it. `program` is a
/// [`Command`](std::process::Command), or a [`Program`], which says what becomes of the child.
///
/// The child gets the environment variables that the command sets, and the few that programs need to
/// start, such as `PATH` and `HOME`. [`Program::inherit_env`] passes on all of them.
///
/// ```no_run
/// # fn run() -> Result<(), mcp_engine::BoxError> {
/// let builder = mcp_engine::Client::builder("editor", "1.0.0");
/// let command = std::process::Command::new("mcp-server-time");
/// let client = mcp_engine_blocking::connect_child(builder, command)?;
/// let tools = client.list_tools().wait()?;
/// # Ok(()) }
/// ```
///
/// # Errors
/// If the child cannot be started, or as [`ClientBuilder::connect`].
pub fn connect_child(
    builder: ClientBuilder,
    program: impl Into<Program>,
) -> Result<Client, ClientError> {
    start_child(builder, program.into()).wait()
}

fn start_child(builder: ClientBuilder, program: Program) -> Deferred<Result<Client, ClientError>> {
    let child = Child::new(program);
    #[cfg(unix)]
    let child = child.polled(background::pipe_source, background::pipe_sink);
    builder.runtime(System::new()).connect(child)
}

/// Connects over a pair of byte streams, with one message per line.
///
/// Each stream gets a thread. A read cannot be interrupted, so `reader` is dropped only after its
/// next read; shut a socket down to end that at once.
///
/// # Errors
/// As [`ClientBuilder::connect`].
pub fn connect_streams(
    builder: ClientBuilder,
    reader: impl Read + Send + 'static,
    writer: impl Write + Send + 'static,
) -> Result<Client, ClientError> {
    let streams = Streams::new(source(reader)?, sink(writer)?);
    builder.runtime(System::new()).connect(streams).wait()
}

/// Connects to a server in this process, through memory.
///
/// ```
/// use mcp_engine::{Client, Server, Tool};
///
/// let server = Server::builder("clock", "1.0.0").tool("noon", Tool::new(|| "12:00")).build()?;
/// let builder = Client::builder("editor", "1.0.0");
/// let client = mcp_engine_blocking::connect_server(builder, &server)?;
/// assert_eq!(client.call_tool("noon", ()).wait()?.text(), "12:00");
/// # Ok::<(), mcp_engine::BoxError>(())
/// ```
///
/// # Errors
/// As [`ClientBuilder::connect`].
pub fn connect_server(builder: ClientBuilder, server: &Server) -> Result<Client, ClientError> {
    builder.runtime(System::new()).connect(server.clone()).wait()
}

/// Connects over HTTP or HTTPS. It trusts the system's root certificates and the target's, follows
/// a 307 or 308 only within the target's origin, and uses the target's
/// [`Proxy`](mcp_engine::client::Proxy), which by default is the one in the environment.
///
/// ```no_run
/// # fn run() -> Result<(), mcp_engine::BoxError> {
/// use mcp_engine::client::{Client, HttpTarget};
///
/// let target = HttpTarget::new("https://example.com/mcp");
/// let client = mcp_engine_blocking::connect_http(Client::builder("editor", "1.0.0"), target)?;
/// # Ok(()) }
/// ```
///
/// # Errors
/// If one of the target's root certificates is unusable, or as [`ClientBuilder::connect`].
#[cfg(feature = "http-client")]
pub fn connect_http(
    builder: ClientBuilder,
    target: mcp_engine::client::HttpTarget,
) -> Result<Client, ClientError> {
    let connect = mcp_engine_hyper::connect(builder, target, System::new(), background::open);
    Deferred::new(connect).wait()
}

/// Connects to all the servers of a host's configuration at once, each with a supervised client. One
/// that fails stops no other. `connector` is a [`ClientBuilder`], or a
/// [`Connector`](mcp_engine_config::Connector) that adjusts it for each server.
///
/// ```no_run
/// # fn run() -> Result<(), mcp_engine::BoxError> {
/// let config = mcp_engine_config::Config::load(".mcp.json")?;
/// let builder = mcp_engine::Client::builder("editor", "1.0.0");
/// let servers = mcp_engine_blocking::connect_all(builder, &config);
/// for fault in servers.faults() {
///     eprintln!("{fault}");
/// }
/// # Ok(()) }
/// ```
#[cfg(feature = "config")]
pub fn connect_all(
    connector: impl Into<mcp_engine_config::Connector>,
    config: &mcp_engine_config::Config,
) -> mcp_engine_config::Servers {
    let connect_http = |builder, target| {
        mcp_engine_hyper::connect(builder, target, System::new(), background::open)
    };
    let connector: mcp_engine_config::Connector = connector.into();
    let config = config.clone();
    Deferred::new(async move { connector.connect_all(&config, start_child, connect_http).await })
        .wait()
}

/// The HTTP client of [`connect_http`], for whatever else takes a
/// [`Fetch`](mcp_engine::transport::Fetch), such as a verifier of JWTs.
#[cfg(feature = "http-client")]
pub fn fetcher() -> crate::Fetcher {
    crate::Fetcher::new(System::new(), background::open)
}
