//! Carries changes between replicas. A message is the JSON of a [`Notice`].

use std::{
    collections::BTreeSet,
    fmt,
    sync::{Arc, Mutex, OnceLock, Weak},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    HandlerError, Server,
    machine::{Change, Diagnostic, List},
    runtime::{Pool, Runtime, lock},
    server::{Shared, error::catch},
    tasks::StoreError,
};

/// How many changes wait while the bus is down. More become one notice that anything may have changed.
const MAX_UNSENT: usize = 10_000;
/// The pause after a failure, which grows by a quarter with each further one. So once the bus is
/// back, a change waits for about a quarter of the outage at most.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

/// Carries short messages from each replica of a server to all the others.
pub trait ChangeBus: Send + Sync + 'static {
    /// Sends `message` to every subscriber. It may block, for a bounded time.
    ///
    /// # Errors
    /// If it may not have been sent. It is then offered again.
    fn publish(&self, message: &str) -> Result<(), StoreError>;

    /// Gives `sink` every message from now on, until it is closed. It must return at once.
    fn subscribe(&self, sink: ChangeSink);
}

/// Where a [`ChangeBus`] hands over what it hears. It does not keep its server alive.
#[derive(Clone)]
pub struct ChangeSink {
    shared: Weak<Shared>,
    runtime: Arc<dyn Runtime>,
}

#[derive(Serialize, Deserialize)]
struct Notice {
    format: u32,
    /// So that a replica can tell its own.
    from: String,
    kind: String,
    name: String,
}

pub(in crate::server) struct Relay {
    bus: Arc<dyn ChangeBus>,
    pool: Arc<Pool>,
    name: OnceLock<String>,
    outbox: Mutex<Outbox>,
}

#[derive(Default)]
struct Outbox {
    /// `None` stands for anything.
    unsent: BTreeSet<Option<Change>>,
    is_sending: bool,
}

impl Relay {
    pub(in crate::server) fn new(bus: Arc<dyn ChangeBus>) -> Arc<Self> {
        Arc::new(Self { bus, pool: Pool::new(1), name: OnceLock::new(), outbox: Mutex::default() })
    }

    /// Takes each change that it has sent out of `changes`.
    fn send(&self, changes: &mut BTreeSet<Option<Change>>) -> Result<(), HandlerError> {
        while let Some(change) = changes.first() {
            let (kind, name) = match change {
                Some(Change::List(list)) => ("list", list_name(*list)),
                Some(Change::Resource(uri)) => ("resource", &**uri),
                Some(Change::Task(id)) => ("task", &**id),
                _ => ("anything", ""),
            };
            let from = self.name.get().cloned().unwrap_or_default();
            let notice = Notice { format: 1, from, kind: kind.into(), name: name.into() };
            catch(|| self.bus.publish(&json!(notice).to_string()))??;
            changes.pop_first();
        }
        Ok(())
    }
}

fn list_name(list: List) -> &'static str {
    match list {
        List::Tools => "tools",
        List::Prompts => "prompts",
        List::Resources => "resources",
        _ => "other",
    }
}

impl Server {
    pub(super) fn start_relay(&self) {
        if let Some(relay) = self.shared.relay.as_ref().filter(|relay| relay.name.get().is_none())
            && let (Some(runtime), Ok(name)) = (&self.runtime, self.random_id())
            && relay.name.set(name).is_ok()
        {
            relay.bus.subscribe(ChangeSink {
                shared: Arc::downgrade(&self.shared),
                runtime: runtime.clone(),
            });
        }
    }

    /// Tells the other replicas of `change`, in the background.
    pub(in crate::server) fn relay(&self, change: &Change) {
        let (Some(relay), Some(runtime)) = (self.shared.relay.clone(), self.runtime.clone()) else {
            return;
        };
        self.start_relay();
        let mut outbox = lock(&relay.outbox);
        let change = (outbox.unsent.len() < MAX_UNSENT).then(|| change.clone());
        outbox.unsent.insert(change);
        if std::mem::replace(&mut outbox.is_sending, true) {
            return;
        }
        drop(outbox);
        let sink = ChangeSink { shared: Arc::downgrade(&self.shared), runtime: runtime.clone() };
        runtime.spawn(Box::pin(send_all(relay, sink)));
    }
}

async fn send_all(relay: Arc<Relay>, sink: ChangeSink) {
    let mut pause = FIRST_PAUSE;
    while !sink.is_closed() {
        let mut changes = {
            let mut outbox = lock(&relay.outbox);
            outbox.is_sending = !outbox.unsent.is_empty();
            std::mem::take(&mut outbox.unsent)
        };
        if changes.is_empty() {
            return;
        }
        let sender = relay.clone();
        let send = move || (sender.send(&mut changes), changes);
        if let (Err(cause), mut unsent) = relay.pool.run(&sink.runtime, send).await {
            sink.report(cause);
            {
                let outbox = &mut lock(&relay.outbox).unsent;
                outbox.append(&mut unsent);
                if outbox.len() > MAX_UNSENT {
                    *outbox = BTreeSet::from([None]);
                }
            }
            sink.runtime.sleep(pause).await;
            pause = (pause + pause / 4).min(LONGEST_PAUSE);
        } else {
            pause = FIRST_PAUSE;
        }
    }
}

impl ChangeSink {
    /// Takes a message that some replica has published.
    pub fn deliver(&self, message: &str) {
        let (Some(server), Ok(notice)) = (self.server(), serde_json::from_str::<Notice>(message))
        else {
            return;
        };
        if server.shared.relay.as_ref().and_then(|relay| relay.name.get()) == Some(&notice.from) {
            return;
        }
        let list = [List::Tools, List::Prompts, List::Resources]
            .into_iter()
            .find(|list| list_name(*list) == notice.name);
        match (notice.format, notice.kind.as_str(), list) {
            (1, "list", Some(list)) => server.shared.offer.publish(&Change::List(list)),
            (1, "resource", _) => {
                server.shared.offer.publish(&Change::Resource(notice.name.into()))
            }
            (1, "task", _) => server.task_changed(&notice.name.into()),
            _ => self.resync(),
        }
    }

    /// Says that messages may have been missed. Every subscriber is told that what it watches has
    /// changed.
    pub fn resync(&self) {
        let Some(server) = self.server() else { return };
        for change in server.shared.offer.watched() {
            match &change {
                Change::Task(id) => server.report_task(id),
                _ => server.shared.offer.publish(&change),
            }
        }
    }

    /// Tells the server's diagnostics that the bus has failed, and why.
    pub fn report(&self, cause: impl fmt::Display) {
        if let Some(server) = self.server() {
            server.diagnose(&Diagnostic::Store(format!("the change bus has failed: {cause}")));
        }
    }

    /// Whether the server has closed or is gone, so that the bus can stop.
    pub fn is_closed(&self) -> bool {
        self.server().is_none()
    }

    fn server(&self) -> Option<Server> {
        Some(Server::in_background(self.shared.upgrade()?, &self.runtime))
            .filter(|it| !it.is_closed())
    }
}

impl fmt::Debug for ChangeSink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChangeSink").finish_non_exhaustive()
    }
}
