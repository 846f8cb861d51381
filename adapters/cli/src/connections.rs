//! Makes the command's connections, and sees them all end before it does.

use std::sync::{Arc, Mutex, PoisonError};

use mcp_engine::{
    Client,
    client::{ClientBuilder, ClientError, ConnectionState, Reconnect},
};
use tokio::sync::watch;

use crate::{Failure, arguments::Target, questions, target::Way};

#[derive(Clone)]
pub struct Connections {
    /// Those that last as long as the command.
    kept: Arc<Mutex<Vec<Client>>>,
    /// Each connection holds a receiver until nothing is left of it.
    open: watch::Sender<()>,
}

pub fn builder(target: &Target) -> ClientBuilder {
    Client::builder("mcp-engine", env!("CARGO_PKG_VERSION")).limits(target.limits())
}

impl Connections {
    pub fn new() -> Self {
        Self { kept: Arc::default(), open: watch::Sender::new(()) }
    }

    /// Starts a connection that ends when it is dropped. `builder` must connect in the background, so that a
    /// signal finds no child that is not known here.
    pub async fn start(&self, builder: ClientBuilder, way: &Way) -> Result<Client, ClientError> {
        let client = match way {
            Way::Child(program) => mcp_engine_tokio::connect_child(builder, program()).await?,
            Way::Http(target) => mcp_engine_tokio::connect_http(builder, target.clone()).await?,
        };
        let (ended, receiver) = (client.ended(), self.open.subscribe());
        tokio::spawn(async move {
            ended.await;
            drop(receiver);
        });
        Ok(client)
    }

    /// [`start`](Self::start) for one that [`close`](Self::close) ends. It fails only for a URL or header that is malformed.
    pub async fn keep(&self, builder: ClientBuilder, way: &Way) -> Result<Client, ClientError> {
        let client = self.start(builder, way).await?;
        self.kept.lock().unwrap_or_else(PoisonError::into_inner).push(client.clone());
        Ok(client)
    }

    /// Connects to the server of a command that makes one request, and does not try again.
    pub async fn connect(&self, target: &Target) -> Result<Client, Failure> {
        let once = Reconnect::new().from_the_start().give_up_after(0);
        // Even for a listing, since a server may list some tools only for a client that can be asked.
        let builder = builder(target).reconnect(once).declare(questions::capabilities());
        let client = self.keep(builder, &Way::to_target(target)?).await.map_err(Failure::usage)?;
        first_attempt(&client).await.map_err(Failure::Connect)?;
        Ok(client)
    }

    pub async fn close(&self) {
        let kept = std::mem::take(&mut *self.kept.lock().unwrap_or_else(PoisonError::into_inner));
        for client in kept {
            client.close();
        }
        self.open.closed().await;
    }
}

/// Waits for the outcome of a client's first attempt to connect.
pub async fn first_attempt(client: &Client) -> Result<(), ClientError> {
    loop {
        let changed = client.state_changed();
        match client.state() {
            ConnectionState::Connected => return Ok(()),
            ConnectionState::Reconnecting { cause, .. } | ConnectionState::Closed(cause) => {
                return Err(cause);
            }
            _ => changed.await,
        }
    }
}
