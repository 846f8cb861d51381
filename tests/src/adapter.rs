//! Picks an adapter by name, and serves on it with one thread.

use std::{
    fmt, io,
    net::{SocketAddr, TcpListener},
    process::Command,
    str::FromStr,
};

use mcp_engine::{
    Server,
    server::{HttpOptions, ServeError},
};

use crate::process::{HttpServer, LISTENING};

/// The value of `--runtime`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Adapter {
    /// `mcp-engine-tokio`.
    Tokio,
    /// `mcp-engine-smol`.
    Smol,
    /// `mcp-engine-blocking`.
    Blocking,
}

impl Adapter {
    /// All three.
    pub const ALL: [Self; 3] = [Self::Tokio, Self::Smol, Self::Blocking];

    /// Serves standard input and output to their end.
    ///
    /// # Errors
    /// As the adapter's `serve_stdio`.
    pub fn serve_stdio(self, server: &Server) -> Result<(), ServeError> {
        match self {
            Self::Tokio => tokio_runtime()?.block_on(mcp_engine_tokio::serve_stdio(server)),
            Self::Smol => smol::block_on(mcp_engine_smol::serve_stdio(server)),
            Self::Blocking => mcp_engine_blocking::serve_stdio(server),
        }
    }

    /// Serves HTTP until the server closes.
    ///
    /// # Errors
    /// As the adapter's `serve_http`.
    pub fn serve_http(
        self,
        server: &Server,
        listener: TcpListener,
        options: HttpOptions,
    ) -> Result<(), ServeError> {
        match self {
            Self::Tokio => tokio_runtime()?.block_on(async {
                listener.set_nonblocking(true)?;
                mcp_engine_tokio::serve_http(server, listener.try_into()?, options).await
            }),
            Self::Smol => {
                smol::block_on(mcp_engine_smol::serve_http(server, listener.try_into()?, options))
            }
            Self::Blocking => mcp_engine_blocking::serve_http(server, listener, options),
        }
    }

    /// Serves HTTP at the value of `--http`, or else stdio. The URL goes to standard error, since
    /// with port 0 nobody else knows it.
    ///
    /// # Errors
    /// If the address cannot be bound, or serving fails.
    pub fn serve(self, server: &Server, http: Option<SocketAddr>) -> Result<(), ServeError> {
        let Some(address) = http else { return self.serve_stdio(server) };
        let listener = TcpListener::bind(address)?;
        let url = format!("http://{}/mcp", listener.local_addr()?);
        eprintln!("{LISTENING}{url}");
        let options = HttpOptions::new();
        let options = if server.auth_metadata().is_some() { options.url(url) } else { options };
        self.serve_http(server, listener, options)
    }
}

/// A tokio runtime on this thread alone.
///
/// # Errors
/// Those of the system.
pub fn tokio_runtime() -> io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

impl fmt::Display for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tokio => "tokio",
            Self::Smol => "smol",
            Self::Blocking => "blocking",
        })
    }
}

impl FromStr for Adapter {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::ALL.into_iter().find(|it| it.to_string() == name).ok_or("use tokio, smol or blocking")
    }
}

impl HttpServer {
    /// Starts the fixture `program` on `adapter`, with more `flags`.
    pub fn start(program: &str, adapter: Adapter, flags: &[&str]) -> Self {
        let address = ["--runtime", &adapter.to_string(), "--http", "127.0.0.1:0"];
        Self::of(Command::new(program).args(address).args(flags))
    }
}
