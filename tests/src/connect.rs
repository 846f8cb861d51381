//! Connects a client on an adapter that is picked by name.

use std::{io, process::Command, sync::LazyLock};

use mcp_engine::{
    Server,
    client::{Client, ClientBuilder, ClientError, HttpTarget},
    runtime::Deferred,
};
use mcp_engine_blocking::{Fetcher, Program};

use crate::adapter::{Adapter, tokio_runtime};

/// What a client connects to.
#[derive(Debug)]
pub enum Destination {
    /// A child process.
    Child(Program),
    /// A server in this process.
    Memory(Server),
    /// An HTTP endpoint.
    Http(Box<HttpTarget>),
}

impl Adapter {
    /// Runs `work` on this thread.
    ///
    /// # Errors
    /// If tokio cannot start.
    pub fn block_on<T>(self, work: impl Future<Output = T> + Send + 'static) -> io::Result<T> {
        Ok(match self {
            Self::Tokio => tokio_runtime()?.block_on(work),
            Self::Smol => smol::block_on(work),
            Self::Blocking => Deferred::new(work).wait(),
        })
    }

    /// The adapter's HTTP client. A fixture builds its server before it starts a runtime, so tokio's
    /// client gets a runtime of its own.
    pub fn fetcher(self) -> Fetcher {
        static TOKIO: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
            let mut builder = tokio::runtime::Builder::new_multi_thread();
            builder.worker_threads(1).enable_all().build().expect("tokio starts")
        });
        match self {
            Self::Tokio => {
                let _entered = TOKIO.enter();
                mcp_engine_tokio::fetcher()
            }
            Self::Smol => mcp_engine_smol::fetcher(),
            Self::Blocking => mcp_engine_blocking::fetcher(),
        }
    }

    /// Connects from within the adapter's runtime. On the blocking adapter, this blocks.
    ///
    /// # Errors
    /// As the adapter's own function.
    pub async fn connect(
        self,
        builder: ClientBuilder,
        to: Destination,
    ) -> Result<Client, ClientError> {
        macro_rules! with {
            ($adapter:ident $($wait:tt)*) => {
                match to {
                    Destination::Child(it) => $adapter::connect_child(builder, it)$($wait)*,
                    Destination::Memory(it) => $adapter::connect_server(builder, &it)$($wait)*,
                    Destination::Http(it) => $adapter::connect_http(builder, *it)$($wait)*,
                }
            };
        }
        match self {
            Self::Tokio => with!(mcp_engine_tokio.await),
            Self::Smol => with!(mcp_engine_smol.await),
            Self::Blocking => with!(mcp_engine_blocking),
        }
    }
}

impl From<Command> for Destination {
    fn from(command: Command) -> Self {
        Self::Child(command.into())
    }
}

impl From<HttpTarget> for Destination {
    fn from(target: HttpTarget) -> Self {
        Self::Http(target.into())
    }
}
