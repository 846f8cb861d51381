//! Chooses the connection for a call: the shared one, or its caller's own.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use super::{
    call::{Failure, Forwarding},
    follow::spawn,
    route::{Route, reach},
};
use crate::{
    Client, Context, Tick,
    machine::{Budget, Reply, Share},
    runtime::{CancelOnDrop, Cancellation, lock, within},
    version::Era,
};

/// How long a caller's own connection is kept with no call.
const IDLE: Duration = Duration::from_secs(1800);

static SESSIONS: AtomicU64 = AtomicU64::new(0);

/// A legacy caller's session, as one of the values that it keeps.
struct Session {
    number: u64,
    ended: CancelOnDrop,
}

impl Session {
    fn of(cx: &Context) -> Option<Arc<Self>> {
        let new = || Self {
            number: SESSIONS.fetch_add(1, Ordering::Relaxed),
            ended: CancelOnDrop::default(),
        };
        cx.has_session().then(|| cx.session_with(new).ok())?
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Principal(String),
    Session(u64),
}

pub(super) struct Connections {
    budget: Budget,
    open: Mutex<BTreeMap<Owner, Connection>>,
}

struct Connection {
    /// Each call that uses it has a clone.
    client: Arc<Client>,
    last_used: Tick,
    _share: Share,
}

impl Connections {
    pub(super) fn new(limit: usize) -> Self {
        Self { budget: Budget::new(limit), open: Mutex::default() }
    }

    /// Waits until the call can be sent, and gives its caller's own connection if it has one.
    pub(super) async fn of_caller(
        &self,
        forwarding: Forwarding<'_>,
    ) -> Result<Option<Arc<Client>>, Failure> {
        let Forwarding { cx, route } = forwarding;
        if !route.reach().await {
            return Err(Failure::Down);
        }
        let is_legacy = route.client().server().revision.era() == Era::Legacy;
        let Some(connect) = route.upstream.connect_for_caller.as_ref().filter(|_| is_legacy) else {
            return Ok(None);
        };
        let (owner, ended) = match (cx.identity(), Session::of(cx)) {
            (Some(caller), _) => (Owner::Principal(caller.principal().into()), Cancellation::new()),
            (None, Some(session)) => (Owner::Session(session.number), session.ended.0.clone()),
            (None, None) => return Ok(None),
        };

        let client = match self.find(route, &owner) {
            Some(client) => client,
            None => {
                let mut share = self.budget.share(cx.caller());
                if !share.resize(1) {
                    let message = format!(
                        "The upstream server `{}` is busy, at the limit `connections`",
                        route.name()
                    );
                    return Err(Failure::Own(Reply::tool_error(message)));
                }
                let client = connect().await.map_err(|error| {
                    route.report(cx.server(), error);
                    Failure::Down
                })?;
                self.keep(forwarding, owner, ended, client, share)
            }
        };
        if reach(&client, route.upstream.patience).await {
            Ok(Some(client))
        } else {
            Err(Failure::Down)
        }
    }

    fn find(&self, route: &Route, owner: &Owner) -> Option<Arc<Client>> {
        let mut open = lock(&self.open);
        let connection = open.get_mut(owner).filter(|it| it.client.failure().is_none())?;
        connection.last_used = route.client().runtime().now().tick();
        Some(connection.client.clone())
    }

    /// If two calls have connected at once, the first connection is kept.
    fn keep(
        &self,
        forwarding: Forwarding<'_>,
        owner: Owner,
        ended: Cancellation,
        client: Client,
        share: Share,
    ) -> Arc<Client> {
        let Forwarding { cx, route } = forwarding;
        let mut open = lock(&self.open);
        if let Some(first) = open.get(&owner).filter(|it| it.client.failure().is_none()) {
            return first.client.clone();
        }
        let (client, last_used) = (Arc::new(client), route.client().runtime().now().tick());
        let replaced = open
            .insert(owner.clone(), Connection { client: client.clone(), last_used, _share: share });
        drop(open);
        if replaced.is_none() {
            let guard = Removal(route.clone(), owner);
            spawn(&cx.server().shared, route, async move {
                _ = ended.guard(guard.wait_until_idle()).await
            });
        }
        client
    }
}

/// Lets go of an owner's connection when dropped.
struct Removal(Arc<Route>, Owner);

impl Removal {
    async fn wait_until_idle(self) {
        let Self(route, owner) = &self;
        let runtime = route.client().runtime();
        let time_left = || {
            let (mut open, now) = (lock(&route.connections.open), runtime.now().tick());
            let connection = open.get_mut(owner)?;
            if Arc::strong_count(&connection.client) > 1 {
                connection.last_used = now;
            }
            Some((connection.last_used + IDLE).since(now)).filter(|left| !left.is_zero())
        };
        while let Some(left) = time_left() {
            within(runtime, left, std::future::pending::<()>()).await;
        }
    }
}

impl Drop for Removal {
    fn drop(&mut self) {
        let removed = lock(&self.0.connections.open).remove(&self.1);
        drop(removed);
    }
}
