//! One upstream of a built server: what it has listed, and whether it can be reached.

use std::{
    fmt,
    pin::pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use super::{Upstream, catalog::Lists, connections::Connections, held::HeldCalls};
use crate::{
    Client, Server,
    client::{ConnectionState, ServerInfo},
    machine::{Diagnostic, List},
    runtime::{Cancellation, Notified, lock, within},
    server::group::with_separator,
};

pub(super) const LISTS: [List; 3] = [List::Tools, List::Prompts, List::Resources];

/// How long a request waits for an upstream's news, where it can also go on without.
const BRIEF_WAIT: Duration = Duration::from_secs(2);

pub(super) struct Route {
    /// Its place among the server's upstreams.
    pub(super) index: usize,
    /// With its separator.
    pub(super) prefix: String,
    pub(super) upstream: Upstream,
    pub(super) lists: Mutex<Lists>,
    /// The last connection whose tools have been asked for.
    pub(super) listed_server: Mutex<Option<Arc<ServerInfo>>>,
    /// In the order of [`LISTS`].
    progress: [ListProgress; 3],
    /// Each is given once a subscription is in place.
    subscribing: Mutex<Vec<Cancellation>>,
    pub(super) held: HeldCalls,
    pub(super) connections: Connections,
}

/// Each list is fetched by itself, so that a slow one holds up no other.
#[derive(Default)]
pub(super) struct ListProgress {
    /// If it is to be fetched again, the signal for when that is done. Requests that come together share it.
    pub(super) wanted: Notified<Option<Cancellation>>,
    /// Given once it has been fetched, or its upstream has failed to connect or has used up its patience.
    pub(super) has_started: Cancellation,
}

impl ListProgress {
    pub(super) fn want(&self) -> Cancellation {
        self.wanted.edit(|wanted| wanted.get_or_insert_default().clone())
    }
}

/// What a forwarded entry leads to.
pub(super) struct Destination {
    pub(super) route: Arc<Route>,
    /// The upstream's own name for it.
    pub(super) name: String,
}

impl Route {
    pub(super) fn new(index: usize, prefix: &str, upstream: Upstream) -> Self {
        Self {
            index,
            prefix: with_separator(prefix),
            lists: Mutex::default(),
            listed_server: Mutex::default(),
            progress: Default::default(),
            subscribing: Mutex::default(),
            held: HeldCalls::new(upstream.held_calls),
            connections: Connections::new(upstream.connections),
            upstream,
        }
    }

    pub(super) fn client(&self) -> &Client {
        &self.upstream.client
    }

    pub(super) fn list(&self, list: List) -> &ListProgress {
        &self.progress[LISTS.iter().position(|it| *it == list).unwrap_or_default()]
    }

    /// What messages call it: its prefix, its server's name, or its number.
    pub(super) fn name(&self) -> String {
        let prefix = self.prefix.trim_end_matches(|it: char| !it.is_alphanumeric());
        match &self.client().server().implementation {
            _ if !prefix.is_empty() => prefix.into(),
            Some(info) => crate::wire::excerpt(&info.name),
            None => format!("#{}", self.index + 1),
        }
    }

    pub(super) fn report(&self, server: &Server, fault: impl fmt::Display) {
        server.diagnose(&Diagnostic::Upstream(format!("`{}`: {fault}", self.name())));
    }

    pub(super) fn is_connected(&self) -> bool {
        is_connected(self.client())
    }

    pub(super) fn has_listed(&self, server: &Arc<ServerInfo>) -> bool {
        lock(&self.listed_server).as_ref().is_some_and(|listed| Arc::ptr_eq(listed, server))
    }

    /// Has `list` fetched anew, since a server need not announce its changes. What this gives ends when that is
    /// done, or has taken too long.
    pub(super) fn refresh(&self, list: List) -> impl Future<Output = ()> {
        let progress = self.list(list);
        let is_due = progress.has_started.is_cancelled() && self.is_connected();
        let fetched = is_due.then(|| progress.want().listener());
        // From now, so that the waits for several upstreams do not add up.
        let deadline = self.client().runtime().now().tick() + BRIEF_WAIT;
        async move {
            let runtime = self.client().runtime();
            match fetched {
                Some(fetched) => {
                    _ = within(runtime, deadline.since(runtime.now().tick()), fetched).await
                }
                None => progress.has_started.listener().await,
            }
        }
    }

    /// Calls wait for `in_place`, so that a subscriber hears of what its next call changes.
    pub(super) fn note_subscribing(&self, in_place: Cancellation) {
        let mut subscribing = lock(&self.subscribing);
        subscribing.retain(|it| !it.is_cancelled());
        subscribing.push(in_place);
    }

    /// Waits until a call can be sent, and says whether it can.
    pub(super) async fn reach(&self) -> bool {
        if !reach(self.client(), self.upstream.patience).await {
            return false;
        }
        // A new session may ask for roots of its own accord, which no call must be taken to have caused.
        if !self.has_listed(&self.client().server()) {
            self.refresh(List::Tools).await;
        }
        let subscribing =
            Vec::from_iter(lock(&self.subscribing).iter().filter(|it| !it.is_cancelled()).cloned());
        let in_place = async {
            for subscription in subscribing {
                subscription.listener().await;
            }
        };
        within(self.client().runtime(), BRIEF_WAIT, pin!(in_place)).await;
        true
    }
}

fn is_connected(client: &Client) -> bool {
    matches!(client.state(), ConnectionState::Connected)
}

/// Waits for an attempt to connect that is under way or due soon, and says whether `client` is connected.
pub(super) async fn reach(client: &Client, patience: Duration) -> bool {
    if is_connected(client) {
        return true;
    }
    let changed = client.state_changed();
    let is_trying = match client.state() {
        ConnectionState::Connecting => true,
        ConnectionState::Reconnecting { pause, .. } => pause <= BRIEF_WAIT,
        _ => false,
    };
    if is_trying {
        within(client.runtime(), patience, changed).await;
    }
    is_connected(client)
}
