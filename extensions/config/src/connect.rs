//! Connects to every server of a configuration at once. An adapter supplies the transports.

use std::{fmt, sync::Arc};

use futures_util::future::join_all;
use mcp_engine::{
    client::{Client, ClientBuilder, ClientError, HttpTarget},
    runtime::Deferred,
};
use mcp_engine_stdio::Program;

use crate::{Config, ConfigError, Entry, Fault, Transport};

type Hook<T> = Arc<dyn Fn(&Entry, T) -> T + Send + Sync>;

/// How each server's client is made. Give it to an adapter's `connect_all`, where a plain
/// [`ClientBuilder`] will do too.
#[derive(Clone)]
#[must_use]
pub struct Connector {
    builder: ClientBuilder,
    client: Hook<ClientBuilder>,
    child: Hook<Program>,
    http: Hook<HttpTarget>,
}

/// The clients of a configuration's servers, and the faults of those that have none.
#[derive(Clone, Debug)]
pub struct Servers {
    clients: Vec<(String, Client)>,
    faults: Vec<ConfigError>,
}

impl Connector {
    /// Each client is a [supervised](ClientBuilder::supervised) copy of `builder`.
    pub fn new(builder: ClientBuilder) -> Self {
        Self {
            builder: builder.supervised(),
            client: Arc::new(|_, it| it),
            child: Arc::new(|_, it| it),
            http: Arc::new(|_, it| it),
        }
    }

    /// Adjusts each client, as with handlers that know which server asks.
    pub fn client(
        self,
        adjust: impl Fn(&Entry, ClientBuilder) -> ClientBuilder + Send + Sync + 'static,
    ) -> Self {
        Self { client: Arc::new(adjust), ..self }
    }

    /// Adjusts each child, as to forward its log.
    pub fn child(
        self,
        adjust: impl Fn(&Entry, Program) -> Program + Send + Sync + 'static,
    ) -> Self {
        Self { child: Arc::new(adjust), ..self }
    }

    /// Adjusts each HTTP target, as with OAuth or a proxy.
    pub fn http(
        self,
        adjust: impl Fn(&Entry, HttpTarget) -> HttpTarget + Send + Sync + 'static,
    ) -> Self {
        Self { http: Arc::new(adjust), ..self }
    }

    /// For an adapter to call, with its two ways to connect. It ends once every server is connected
    /// or has failed.
    pub async fn connect_all<C, H>(
        self,
        config: &Config,
        connect_child: fn(ClientBuilder, Program) -> C,
        connect_http: fn(ClientBuilder, HttpTarget) -> H,
    ) -> Servers
    where
        C: Future<Output = Result<Client, ClientError>>,
        H: Future<Output = Result<Client, ClientError>>,
    {
        let mut attempts = Vec::new();
        for entry in config.entries() {
            attempts.push(self.connect(entry, connect_child, connect_http));
        }
        let mut servers =
            Servers { clients: Vec::new(), faults: config.faults().cloned().collect() };
        for outcome in join_all(attempts).await {
            match outcome {
                Ok(named) => servers.clients.push(named),
                Err(fault) => servers.faults.push(fault),
            }
        }
        servers
    }

    async fn connect<C, H>(
        &self,
        entry: &Entry,
        connect_child: fn(ClientBuilder, Program) -> C,
        connect_http: fn(ClientBuilder, HttpTarget) -> H,
    ) -> Result<(String, Client), ConfigError>
    where
        C: Future<Output = Result<Client, ClientError>>,
        H: Future<Output = Result<Client, ClientError>>,
    {
        let builder = (self.client)(entry, self.builder.clone());
        let outcome = match &entry.transport {
            Transport::Stdio(launch) => {
                connect_child(builder, (self.child)(entry, launch.to_command().into())).await
            }
            Transport::Http(endpoint) => {
                connect_http(builder, (self.http)(entry, endpoint.to_target())).await
            }
        };
        let client = outcome.map_err(|error| ConfigError {
            file: entry.file.clone(),
            entry: Some(entry.name.clone()),
            fault: Fault::Connect { kind: error.kind(), message: entry.redact(&error.to_string()) },
        })?;
        Ok((entry.name.clone(), client))
    }
}

impl From<ClientBuilder> for Connector {
    fn from(builder: ClientBuilder) -> Self {
        Self::new(builder)
    }
}

impl fmt::Debug for Connector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connector").field("builder", &self.builder).finish_non_exhaustive()
    }
}

impl Servers {
    /// Each server's name and client, in the configuration's order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Client)> {
        self.clients.iter().map(|(name, client)| (name.as_str(), client))
    }

    /// The client of the server with this name.
    pub fn get(&self, name: &str) -> Option<&Client> {
        self.iter().find(|(its, _)| *its == name).map(|(_, client)| client)
    }

    /// The entries that are malformed, and then those that could not be connected to.
    pub fn faults(&self) -> &[ConfigError] {
        &self.faults
    }

    /// Closes every client now. What it gives ends once nothing is left of any.
    pub fn close(&self) -> Deferred<()> {
        let closing = Vec::from_iter(self.iter().map(|(_, client)| client.close()));
        Deferred::new(async {
            for client in closing {
                client.await;
            }
        })
    }
}
