//! The tasks that keep one upstream's lists up to date.

use std::{
    sync::{Arc, Weak},
    task::Poll,
    time::Duration,
};

use super::{
    catalog::{self, Lists},
    route::{LISTS, Route},
};
use crate::{
    Server,
    client::{Call, ConnectionState},
    machine::{Change, List, Operation},
    runtime::{CancelOnDrop, lock, sleep},
    server::Shared,
    wire::method,
};

/// The least time between two fetches that the upstream itself causes.
const PACE: Duration = Duration::from_millis(50);

/// How long a list may take, unless the upstream's patience is longer.
const LIST_TIMEOUT: Duration = Duration::from_secs(60);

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
        let follower =
            Follower { route: route.clone(), server: WeakServer(Arc::downgrade(shared)) };
        spawn(shared, route, follower.clone().follow_connection());
        for list in LISTS {
            spawn(shared, route, follower.clone().keep(list));
            let has_started = CancelOnDrop(route.list(list).has_started.clone());
            let patience = sleep(route.client().runtime(), route.upstream.patience);
            spawn(shared, route, async move {
                _ = has_started.0.guard(patience).await;
                drop(has_started);
            });
        }
    }
}

#[derive(Clone)]
struct Follower {
    route: Arc<Route>,
    server: WeakServer,
}

impl Follower {
    /// Has the lists fetched for each new connection, and at each change that it tells of.
    async fn follow_connection(self) {
        loop {
            let mut state_changed = self.route.client().state_changed();
            let state = self.route.client().state();
            if !matches!(state, ConnectionState::Connecting | ConnectionState::Connected) {
                for list in LISTS {
                    self.route.list(list).has_started.cancel();
                }
            }
            match state {
                ConnectionState::Closed(cause) => {
                    return self.report(format_args!("it is not tried again: {cause}"));
                }
                ConnectionState::Connected => {
                    let mut listening = Some(Box::pin(self.listen()));
                    std::future::poll_fn(|cx| {
                        listening.take_if(|it| it.as_mut().poll(cx).is_ready());
                        std::pin::Pin::new(&mut state_changed).poll(cx)
                    })
                    .await;
                }
                _ => state_changed.await,
            }
        }
    }

    async fn listen(&self) {
        let (route, client) = (&self.route, self.route.client());
        let want_all = || LISTS.map(|list| route.list(list).want());
        want_all();
        let Ok(mut changes) = client.subscribe(LISTS.map(Change::List)).await else { return };
        // A change may have fallen between the lists and the subscription.
        want_all();
        while let Some(Ok(change)) = changes.next_change().await {
            if let Change::List(list) = change {
                route.list(list).want();
                sleep(client.runtime(), PACE).await;
            }
        }
    }

    /// Fetches `list` whenever it is wanted.
    async fn keep(self, list: List) {
        let (route, progress) = (&self.route, self.route.list(list));
        loop {
            let next = |cx: &mut std::task::Context<'_>| {
                progress.wanted.poll(cx, |it| it.take().map_or(Poll::Pending, Poll::Ready))
            };
            let fetched = std::future::poll_fn(next).await;
            let connection = route.client().server();
            if route.is_connected()
                && self.fetch(list).await
                && let Some(server) = self.server.upgrade(route)
            {
                catalog::copy(&server, list);
            }
            if list == List::Tools {
                *lock(&route.listed_server) = Some(connection);
            }
            progress.has_started.cancel();
            fetched.cancel();
        }
    }

    /// Says whether the list has changed.
    async fn fetch(&self, list: List) -> bool {
        let client = self.route.client();
        match list {
            List::Tools => {
                self.store(method::TOOLS_LIST, client.list_tools(), |it| &mut it.tools).await
            }
            List::Prompts => {
                self.store(method::PROMPTS_LIST, client.list_prompts(), |it| &mut it.prompts).await
            }
            _ => {
                let (resources, templates) =
                    (client.list_resources(), client.list_resource_templates());
                self.store(method::RESOURCES_LIST, resources, |it| &mut it.resources).await
                    | self
                        .store(method::RESOURCES_TEMPLATES_LIST, templates, |it| &mut it.templates)
                        .await
            }
        }
    }

    /// A list that the server lacks is empty, though it may have declared it. One that fails stays as it was.
    async fn store<T: PartialEq + 'static>(
        &self,
        method: &'static str,
        listing: Call<Vec<T>>,
        known: fn(&mut Lists) -> &mut Vec<T>,
    ) -> bool {
        let route = &self.route;
        let listing = listing
            .edit(Operation::keep_loose_entries)
            .timeout(route.upstream.patience.max(LIST_TIMEOUT));
        let listed =
            if route.client().server().offers(method) { listing.await } else { Ok(Vec::new()) };
        let listed = listed
            .or_else(|error| if error.is_unknown_method() { Ok(Vec::new()) } else { Err(error) });
        let listed =
            listed.inspect_err(|error| self.report(format_args!("`{method}` has failed: {error}")));
        let mut lists = lock(&route.lists);
        match listed {
            Ok(listed) => {
                lists.failures.remove(method);
                std::mem::replace(known(&mut lists), listed) != *known(&mut lists)
            }
            Err(error) => {
                if known(&mut lists).is_empty() {
                    lists.failures.insert(method, error);
                }
                false
            }
        }
    }

    fn report(&self, fault: impl std::fmt::Display) {
        if let Some(server) = self.server.upgrade(&self.route) {
            self.route.report(&server, fault);
        }
    }
}
