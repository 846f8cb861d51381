//! How a client's connection stands.

use std::{sync::Arc, time::Duration};

use super::{Client, ClientError, ServerInfo, Shared};
use crate::runtime::{Cancellation, Deferred, lock};

/// How a [`Client`]'s connection stands.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum ConnectionState {
    /// It has not reached its server yet.
    #[default]
    Connecting,
    /// It has.
    Connected,
    /// A [supervised](super::ClientBuilder::supervised) client has lost its server, and is trying again.
    #[non_exhaustive]
    Reconnecting {
        /// Why it was lost, or why the last attempt failed.
        cause: ClientError,
        /// The pause after that.
        pause: Duration,
    },
    /// It has ended for good, for this reason.
    Closed(ClientError),
}

/// What the driver tells the handles.
#[derive(Default)]
pub(super) struct Status {
    pub(super) state: ConnectionState,
    pub(super) server: Arc<ServerInfo>,
    pub(super) process_id: Option<u32>,
    /// Given and replaced at each change of the state.
    changed: Cancellation,
}

impl Shared {
    pub(super) fn enter(&self, state: ConnectionState) {
        let mut status = lock(&self.status);
        status.state = state;
        let changed = std::mem::take(&mut status.changed);
        drop(status);
        changed.cancel();
    }
}

impl Client {
    /// What the server has said of itself, and the revision that is spoken. Both may change when it
    /// reconnects. A server that has not been reached yet offers nothing.
    pub fn server(&self) -> Arc<ServerInfo> {
        lock(&self.shared().status).server.clone()
    }

    /// How the connection stands now.
    pub fn state(&self) -> ConnectionState {
        lock(&self.shared().status).state.clone()
    }

    /// Ends at the first change of the [`state`](Self::state) after this call. To miss none, call it
    /// before you read that.
    pub fn state_changed(&self) -> Deferred<()> {
        lock(&self.shared().status).changed.cancelled()
    }

    /// Ends once the connection has ended for good and nothing is left of it, with the reason. It does
    /// not keep the client open.
    pub fn ended(&self) -> Deferred<ClientError> {
        let shared = self.0.0.clone();
        Deferred::new(async move {
            shared.ended.listener().await;
            shared.failure()
        })
    }

    /// Why the connection has ended, if it has. It does not open again.
    pub fn failure(&self) -> Option<&ClientError> {
        self.shared().failure.get()
    }

    /// The id of the server's process, while it runs as a child.
    pub fn process_id(&self) -> Option<u32> {
        lock(&self.shared().status).process_id
    }
}
