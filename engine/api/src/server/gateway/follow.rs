//! The task that keeps one upstream's lists up to date.

use std::{
    collections::BTreeSet,
    future::poll_fn,
    pin::Pin,
    sync::{Arc, Weak},
    task::Poll,
    time::Duration,
};

use futures_core::Stream;

use super::{catalog, route::Route};
use crate::{
    Server,
    client::{Call, ClientError, ConnectionState, Subscription},
    machine::{Change, List},
    runtime::{BoxFuture, Deferred, lock, within},
    server::Shared,
    wire::method,
};

const LISTS: [List; 3] = [List::Tools, List::Prompts, List::Resources];

/// The least time between two fetches that the upstream itself causes.
const PACE: Duration = Duration::from_millis(50);

/// A server, as its background work knows it, which must not keep it alive.
#[derive(Clone)]
pub(super) struct WeakServer(pub(super) Weak<Shared>);

impl WeakServer {
    pub(super) fn upgrade(&self, route: &Route) -> Option<Server> {
        Some(Server::in_background(self.0.upgrade()?, route.client().shared_runtime()))
    }
}

/// Runs `work` on the runtime of the route's client, until the server is closed or dropped.
pub(super) fn spawn(
    shared: &Shared,
    route: &Route,
    work: impl Future<Output = ()> + Send + 'static,
) {
    let Some(gateway) = &shared.gateway else { return };
    let (closed, dropped) = (shared.closed.clone(), gateway.dropped.0.clone());
    route
        .client()
        .runtime()
        .spawn(Box::pin(async move { _ = closed.guard(dropped.guard(work)).await }));
}

pub(in crate::server) fn follow_upstreams(shared: &Arc<Shared>) {
    for route in shared.gateway.iter().flat_map(|gateway| &gateway.routes) {
        let follower = Follower {
            route: route.clone(),
            server: WeakServer(Arc::downgrade(shared)),
            changes: None,
            needs_subscription: true,
            pause: None,
        };
        spawn(shared, route, follower.run());
        let its_route = route.clone();
        let has_started = crate::runtime::CancelOnDrop(route.has_started.clone());
        spawn(shared, route, async move {
            within(
                its_route.client().runtime(),
                its_route.upstream.patience,
                has_started.0.listener(),
            )
            .await;
            drop(has_started);
        });
    }
}

struct Follower {
    route: Arc<Route>,
    server: WeakServer,
    changes: Option<Subscription>,
    needs_subscription: bool,
    /// No change is taken until it ends.
    pause: Option<BoxFuture<'static, ()>>,
}

impl Follower {
    async fn run(mut self) {
        let route = self.route.clone();
        loop {
            let state_changed = route.client().state_changed();
            let wanted = route.wanted.with(std::mem::take);
            let state = route.client().state();
            if matches!(state, ConnectionState::Connected) {
                self.fetch_all(wanted.lists).await;
            }
            wanted.fetched.cancel();
            match state {
                ConnectionState::Connecting => {}
                ConnectionState::Closed(cause) => {
                    route.has_started.cancel();
                    return self.report(format_args!("it is not tried again: {cause}"));
                }
                _ => route.has_started.cancel(),
            }
            self.wait_for_news(state_changed).await;
        }
    }

    async fn fetch_all(&mut self, mut lists: BTreeSet<List>) {
        let route = self.route.clone();
        let server = route.client().server();
        if !route.has_listed(&server) {
            self.needs_subscription = true;
            lists.extend(LISTS);
        }
        // First, so that no change falls between a list and the subscription.
        if std::mem::take(&mut self.needs_subscription) {
            self.changes = None;
            let subscribing = route.client().subscribe(LISTS.map(Change::List));
            self.changes = subscribing.timeout(route.upstream.patience).await.ok();
        }
        for list in lists {
            match self.fetch(list).await {
                Ok(true) => {
                    if let Some(server) = self.server.upgrade(&route) {
                        catalog::copy(&server, list);
                    }
                }
                Ok(false) => {}
                Err(error) => {
                    self.report(format_args!("its list of {list:?} is kept as it was: {error}"))
                }
            }
        }
        *lock(&route.listed_server) = Some(server);
    }

    /// Says whether the list has changed.
    async fn fetch(&mut self, list: List) -> Result<bool, ClientError> {
        let route = &*self.route;
        let client = route.client();
        Ok(match list {
            List::Tools => {
                let tools = entries(route, method::TOOLS_LIST, client.list_tools()).await?;
                replace(&mut lock(&route.lists).tools, tools)
            }
            List::Prompts => {
                let prompts = entries(route, method::PROMPTS_LIST, client.list_prompts()).await?;
                replace(&mut lock(&route.lists).prompts, prompts)
            }
            _ => {
                let resources =
                    entries(route, method::RESOURCES_LIST, client.list_resources()).await?;
                let templates =
                    entries(route, method::RESOURCES_LIST, client.list_resource_templates())
                        .await?;
                let mut lists = lock(&route.lists);
                replace(&mut lists.resources, resources) | replace(&mut lists.templates, templates)
            }
        })
    }

    async fn wait_for_news(&mut self, mut state_changed: Deferred<()>) {
        poll_fn(|cx| {
            self.pause.take_if(|pause| pause.as_mut().poll(cx).is_ready());
            let mut has_changed = false;
            while self.pause.is_none()
                && let Some(changes) = &mut self.changes
                && let Poll::Ready(change) = Pin::new(changes).poll_next(cx)
            {
                match change {
                    Some(Ok(Change::List(list))) => {
                        self.route.wanted.with(|wanted| wanted.lists.insert(list));
                        has_changed = true;
                    }
                    _ => (self.changes, self.needs_subscription) = (None, true),
                }
            }
            if has_changed {
                self.pause = Some(self.route.client().runtime().sleep(PACE));
            }
            let is_wanted = self.route.wanted.watch(cx, |wanted| !wanted.lists.is_empty());
            if is_wanted { Poll::Ready(()) } else { Pin::new(&mut state_changed).poll(cx) }
        })
        .await;
    }

    fn report(&self, fault: impl std::fmt::Display) {
        if let Some(server) = self.server.upgrade(&self.route) {
            self.route.report(&server, fault);
        }
    }
}

/// A list that the server lacks is empty, though it may have declared it.
async fn entries<T: 'static>(
    route: &Route,
    method: &str,
    listing: Call<Vec<T>>,
) -> Result<Vec<T>, ClientError> {
    if !route.client().server().capabilities.permits(method) {
        return Ok(Vec::new());
    }
    match listing.timeout(route.upstream.patience.max(Duration::from_secs(60))).await {
        Err(error) if error.is_unknown_method() => Ok(Vec::new()),
        listed => listed,
    }
}

fn replace<T: PartialEq>(known: &mut Vec<T>, listed: Vec<T>) -> bool {
    std::mem::replace(known, listed) != *known
}
