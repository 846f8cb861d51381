//! Subscribes upstream to a resource or a task, for as long as any caller does here.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use super::{
    dispatch::destination_of,
    follow::{WeakServer, spawn},
    route::Route,
    tasks::HandedTask,
};
use crate::{
    Server,
    client::{ConnectionState, Subscription},
    machine::{Budget, Change, Diagnostic, List, Share, TaskState},
    runtime::{CancelOnDrop, lock},
    server::inbox::Inbox,
    wire::method,
};

/// How many resources and tasks are watched at once. Each may take an upstream's HTTP connection.
const MAX_WATCHES: usize = 1024;

pub(super) struct Watches {
    budget: Budget,
    /// By the canonical form of their changes. Removing one ends its subscriptions.
    open: Mutex<BTreeMap<Change, (CancelOnDrop, Share)>>,
}

impl Watches {
    pub(super) fn new() -> Self {
        Self { budget: Budget::new(MAX_WATCHES), open: Mutex::default() }
    }
}

/// The driver of `inbox` has begun to watch `change`.
pub(in crate::server) fn watch(inbox: &Inbox, change: &Change) {
    let server = &inbox.server;
    let Some(gateway) = &server.shared.gateway else { return };
    let (routes, task) = match change {
        Change::Resource(uri) => {
            let may_serve = |route: &&Arc<Route>| {
                !route.list(List::Resources).has_started.is_cancelled()
                    || serves(server, route, uri)
            };
            (Vec::from_iter(gateway.routes.iter().filter(may_serve).cloned()), None)
        }
        Change::Task(id) => match gateway.tasks.get(server, id) {
            Some(task) => (vec![task.route.clone()], Some(task)),
            None => return,
        },
        _ => return,
    };
    let mut open = lock(&gateway.watches.open);
    // A task is watched anew, since each new listener must be told how it stands.
    if routes.is_empty() || task.is_none() && open.contains_key(&change.canonical()) {
        return;
    }
    open.remove(&change.canonical());
    let mut share = gateway.watches.budget.share(inbox.output.caller());
    if !share.resize(1) {
        drop(open);
        server.diagnose(&Diagnostic::Upstream(format!(
            "a subscription was ended: callers share {MAX_WATCHES}"
        )));
        return inbox.ended(change);
    }
    let unwatched = CancelOnDrop::default();
    let signal = unwatched.0.clone();
    open.insert(change.canonical(), (unwatched, share));
    drop(open);

    for route in routes {
        let in_place = CancelOnDrop::default();
        route.note_subscribing(in_place.0.clone());
        let watcher = Watcher {
            server: WeakServer(Arc::downgrade(&server.shared)),
            route: route.clone(),
            change: change.clone(),
            task: task.clone(),
        };
        let signal = signal.clone();
        spawn(&server.shared, &route, async move { _ = signal.guard(watcher.run(in_place)).await });
    }
}

/// A driver has ceased to watch `change`.
pub(in crate::server) fn unwatch(server: &Server, change: &Change) {
    if let Some(gateway) = &server.shared.gateway {
        let mut open = lock(&gateway.watches.open);
        if !server.shared.offer.is_watched(change) {
            open.remove(&change.canonical());
        }
    }
}

/// Whether `route` may tell of `uri`. Only an entry holds subscribers to an upstream's rules.
fn serves(server: &Server, route: &Route, uri: &str) -> bool {
    match server.shared.offer.current().1.config.attachment_of_uri(uri) {
        Some(attachment) => {
            destination_of(attachment).is_some_and(|it| it.route.index == route.index)
        }
        None => !route.upstream.has_rules(),
    }
}

struct Watcher {
    server: WeakServer,
    route: Arc<Route>,
    /// As the caller knows it.
    change: Change,
    task: Option<Arc<HandedTask>>,
}

impl Watcher {
    async fn run(self, in_place: CancelOnDrop) -> Option<()> {
        let (subscription, is_late) = self.subscribe(in_place).await;
        if is_late && subscription.is_some() || self.task.is_some() {
            self.tell(&self.change).await;
        }
        let mut subscription = subscription?;
        while let Some(Ok(change)) = subscription.next_change().await {
            self.tell(&change).await;
        }
        self.end(&self.server.upgrade(&self.route)?);
        Some(())
    }

    /// Ends the callers' listen streams, and lets a later subscriber try again.
    fn end(&self, server: &Server) {
        // A task's end has been told, and its stream may name others.
        if self.task.is_none() {
            lock(&server.gateway().watches.open).remove(&self.change.canonical());
            for driver in server.shared.offer.watchers(&self.change) {
                driver.ended(&self.change);
            }
        }
    }

    /// Also says whether it had to wait for the upstream, so that a change may have been missed.
    async fn subscribe(&self, in_place: CancelOnDrop) -> (Option<Subscription>, bool) {
        let (route, client) = (&self.route, self.route.client());
        let wanted = self
            .task
            .as_ref()
            .map_or(self.change.clone(), |task| Change::Task(task.upstream_id.clone()));
        route.list(List::Resources).has_started.listener().await;
        let mut is_late = false;
        loop {
            let state_changed = client.state_changed();
            match client.state() {
                ConnectionState::Connected if !self.is_offered() => return (None, is_late),
                ConnectionState::Connected => {
                    match client.subscribe([wanted.clone()]).timeout(route.upstream.patience).await
                    {
                        Ok(subscription) => return (Some(subscription), is_late),
                        Err(error) if route.is_connected() => {
                            if let Some(server) = self.server.upgrade(route) {
                                route.report(
                                    &server,
                                    format_args!("it has refused a subscription: {error}"),
                                );
                                if self.is_only_upstream(&server) {
                                    self.end(&server);
                                }
                            }
                            return (None, is_late);
                        }
                        Err(_) => {}
                    }
                }
                ConnectionState::Closed(_) => return (None, is_late),
                _ => {}
            }
            in_place.0.cancel();
            is_late = true;
            state_changed.await;
        }
    }

    fn is_only_upstream(&self, server: &Server) -> bool {
        let Change::Resource(uri) = &self.change else { return true };
        server.gateway().routes.iter().filter(|route| serves(server, route, uri)).count() == 1
    }

    fn is_offered(&self) -> bool {
        let Change::Resource(uri) = &self.change else { return true };
        self.route.client().server().capabilities.permits(method::RESOURCES_SUBSCRIBE)
            && self
                .server
                .upgrade(&self.route)
                .is_some_and(|server| serves(&server, &self.route, uri))
    }

    async fn tell(&self, change: &Change) -> Option<()> {
        let Some(task) = &self.task else {
            let offer = &self.server.upgrade(&self.route)?.shared.offer;
            // The upstream may name a part of what was subscribed to.
            offer.publish(&self.change);
            return (*change != self.change).then(|| offer.publish(change));
        };
        let latest = self.route.client().get_task(&task.upstream_id).await.ok()?;
        let server = self.server.upgrade(&self.route)?;
        let latest = server.gateway().tasks.update(task, latest);
        let budget = server.shared.output.for_caller(task.owner.caller());
        let is_overrun = budget.is_overrun();
        let state = TaskState::new(latest, None, task.owner.clone(), &budget);
        if !is_overrun || state.is_small() {
            for driver in server.shared.offer.watchers(&self.change) {
                driver.task_changed(&state);
            }
        }
        Some(())
    }
}
