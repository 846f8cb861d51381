//! Offers other servers' entries as this server's own.
//!
//! An upstream's lists are copied into the catalog, so access, middleware and paging work as they do for
//! local entries. The core converts results and seals state; this module only waits and keeps tables.

mod call;
mod catalog;
mod changes;
mod connections;
mod dispatch;
mod follow;
mod held;
mod route;
mod tasks;
mod upstream;

use std::sync::{Arc, Mutex};

pub use self::upstream::Upstream;
use self::{changes::Watches, route::Route, tasks::HandedTasks};
pub(super) use self::{
    changes::{unwatch, watch},
    dispatch::intercept,
    follow::follow_upstreams,
};
use super::{BuildError, Server, ServerBuilder, registry::unusable};
use crate::{
    client::ConnectionState,
    machine::{Entry, List, ServerConfig},
    runtime::CancelOnDrop,
    version::TASKS_EXTENSION,
    wire::{self, Implementation, Object, apps, method},
};

pub(super) struct Gateway {
    routes: Vec<Arc<Route>>,
    tasks: HandedTasks,
    watches: Watches,
    /// Held while lists are copied, so that an older copy cannot land on a newer one.
    copying: Mutex<()>,
    /// Ends the background work of a server that was never closed.
    dropped: CancelOnDrop,
}

impl Gateway {
    pub(super) fn new(
        upstreams: Vec<(String, Upstream)>,
        has_auth: bool,
    ) -> Result<Option<Self>, BuildError> {
        let mut routes = Vec::new();
        for (index, (prefix, upstream)) in upstreams.into_iter().enumerate() {
            let route = Route::new(index, &prefix, upstream);
            if route.upstream.needs_identity() && !has_auth {
                let fault = "it is only for some callers, and the server has no auth provider or `local_identity`";
                return Err(unusable(&route.name(), fault));
            }
            // A malformed scope must fail now, not when the first entry comes.
            let sample = route.upstream.restrict(Entry::from(wire::Prompt::new("")), String::new());
            ServerConfig::new(Implementation::new("", "")).add_prompt(sample.forwarded())?;
            routes.push(Arc::new(route));
        }
        Ok((!routes.is_empty()).then(|| Self {
            routes,
            tasks: HandedTasks::new(),
            watches: Watches::new(),
            copying: Mutex::default(),
            dropped: CancelOnDrop::default(),
        }))
    }
}

impl ServerBuilder {
    /// Offers all that another server does: its tools, prompts, resources and templates, with their
    /// completions, progress, logs, questions, changes and tasks, whichever era each side speaks.
    ///
    /// Tools and prompts are named as [`mount`](Self::mount) names them, and URIs stay as they are. See
    /// [`Upstream`] for an example.
    ///
    /// - A definition loses only a field of the wrong type, for which a host would refuse the whole
    ///   list.
    /// - If two upstreams give a tool or prompt the same name, neither keeps it, so a call never
    ///   changes its server. Each is listed as `NAME_N`, where `N` counts the upstreams from 1. A
    ///   local entry always keeps its name.
    /// - If a URI or resource template is given twice, the local one is served, or else the first
    ///   upstream's.
    /// - A URI that no list has goes to the server's resource source, if it has one. Otherwise it
    ///   is tried on the upstreams that list its scheme, or else on all of them.
    /// - The gateway remembers a task's id and owner in memory, for the task's life or at most a
    ///   week. The experimental tasks of 2025-11-25 are left out, so a legacy tool that requires
    ///   them cannot be called.
    /// - The gateway subscribes upstream for as long as any caller has the subscription. If the
    ///   upstream refuses it or ends it for good, the callers' listen streams end. A legacy session
    ///   cannot be told so, and hears nothing.
    pub fn forward(mut self, prefix: &str, upstream: impl Into<Upstream>) -> Self {
        let upstream = upstream.into();
        let is_known = matches!(upstream.client.state(), ConnectionState::Connected);
        let server = upstream.client.server();
        // Clients ask only once what a server offers, so one that is not reached yet may offer anything.
        let may_offer = |method| !is_known || server.capabilities.permits(method);
        for (list, method) in [
            (List::Tools, method::TOOLS_LIST),
            (List::Prompts, method::PROMPTS_LIST),
            (List::Resources, method::RESOURCES_LIST),
        ] {
            if may_offer(method) {
                self = self.changing(list);
            }
        }
        if may_offer(method::LOGGING_SET_LEVEL) {
            self.config.offer_logging();
        }
        if may_offer(method::TASKS_GET) {
            self.tasks.get_or_insert_default();
        }
        if server.capabilities.has_extension(apps::EXTENSION) {
            // It fails only if another upstream has brought it.
            _ = self.config.offer_extension(apps::EXTENSION, Object::new());
        }
        self.config.offer_forwarding();
        self.upstreams.push((prefix.into(), upstream));
        self
    }
}

impl Server {
    /// Starts a server that passes for another one. It [forwards](ServerBuilder::forward) that with no prefix,
    /// and takes its name, instructions and extensions if the client is connected by now. Methods that the
    /// specification does not have go there too, unless the upstream has scopes or a filter.
    pub fn standing_in_for(upstream: impl Into<Upstream>) -> ServerBuilder {
        let mut upstream = upstream.into();
        let server = upstream.client.server();
        let unknown = || Implementation::new("gateway", env!("CARGO_PKG_VERSION"));
        let info = server.implementation.clone().unwrap_or_else(unknown);
        let mut builder = ServerBuilder::new(info.clone());
        if builder.config.check_info().is_err() {
            let mut info = info;
            info.icons = None;
            builder.config.set_info(info);
        }
        if let Some(instructions) = &server.instructions {
            builder.config.set_instructions(instructions);
        }
        upstream.is_whole = !upstream.has_rules();
        if upstream.is_whole {
            builder.config.offer_any_method();
            let extensions = server.capabilities.extensions.iter().flatten();
            for (identifier, settings) in extensions.filter(|(it, _)| *it != TASKS_EXTENSION) {
                let settings = settings.as_object().cloned().unwrap_or_default();
                // No client could name one whose identifier is malformed.
                _ = builder.config.offer_extension(identifier, settings);
            }
        }
        builder.forward("", upstream)
    }

    /// How many forwarded calls wait for their callers to come back with answers.
    pub fn held_calls(&self) -> usize {
        let routes = self.shared.gateway.iter().flat_map(|gateway| &gateway.routes);
        routes.map(|route| route.held.count()).sum()
    }

    fn gateway(&self) -> &Gateway {
        self.shared.gateway.as_ref().expect("only a gateway forwards")
    }
}
