//! Copies the upstreams' lists into the server's catalog, and settles whose a name is.

use std::{collections::BTreeMap, sync::Arc};

use super::route::{Destination, Route};
use crate::{
    Server,
    client::ClientError,
    machine::{BuildError, Change, Entry, List, ServerConfig},
    runtime::lock,
    server::registry::Registry,
    wire::{self, excerpt},
};

/// What one upstream has listed.
#[derive(Default)]
pub(super) struct Lists {
    pub(super) tools: Vec<wire::Tool>,
    pub(super) prompts: Vec<wire::Prompt>,
    pub(super) resources: Vec<wire::Resource>,
    pub(super) templates: Vec<wire::ResourceTemplate>,
    /// Why it has never given a list, by that list's method.
    pub(super) failures: BTreeMap<&'static str, ClientError>,
}

/// How to copy one kind of entry.
struct Kind<T> {
    word: &'static str,
    listed: fn(&Lists) -> &Vec<T>,
    key: fn(&mut T) -> &mut String,
    add: fn(&mut ServerConfig, Entry<T>) -> Result<(), BuildError>,
}

const TOOLS: Kind<wire::Tool> = Kind {
    word: "tool",
    listed: |it| &it.tools,
    key: |it| &mut it.name,
    add: ServerConfig::add_tool,
};
const PROMPTS: Kind<wire::Prompt> = Kind {
    word: "prompt",
    listed: |it| &it.prompts,
    key: |it| &mut it.name,
    add: ServerConfig::add_prompt,
};
const RESOURCES: Kind<wire::Resource> = Kind {
    word: "resource",
    listed: |it| &it.resources,
    key: |it| &mut it.uri,
    add: ServerConfig::add_resource,
};
const TEMPLATES: Kind<wire::ResourceTemplate> = Kind {
    word: "resource template",
    listed: |it| &it.templates,
    key: |it| &mut it.uri_template,
    add: ServerConfig::add_resource_template,
};

/// Puts what all upstreams have listed in the place of the earlier copies, and announces that.
pub(super) fn copy(server: &Server, list: List) {
    let (gateway, offer) = (server.gateway(), &server.shared.offer);
    let copying = lock(&gateway.copying);
    let clashes = loop {
        let (_, before) = offer.current();
        let mut after = Registry::clone(&before);
        let mut copier =
            Copier { config: after.config(), routes: &gateway.routes, clashes: Vec::new() };
        copier.config.remove_forwarded(list);
        match list {
            List::Tools => copier.copy_names(&TOOLS),
            List::Prompts => copier.copy_names(&PROMPTS),
            _ => {
                copier.copy_uris(&RESOURCES);
                copier.copy_uris(&TEMPLATES);
            }
        }
        let clashes = copier.clashes;
        if offer.replace(&before, after) {
            break clashes;
        }
    };
    drop(copying);
    offer.publish(&Change::List(list));
    for (route, clash) in clashes {
        route.report(server, clash);
    }
}

struct Copier<'a> {
    config: &'a mut ServerConfig,
    routes: &'a [Arc<Route>],
    clashes: Vec<(Arc<Route>, String)>,
}

impl Copier<'_> {
    /// A name that several upstreams claim goes to none of them, so that it never changes hands as they come and go.
    fn copy_names<T: Clone>(&mut self, kind: &Kind<T>) {
        let mut all = self.listed(kind);
        all.retain(|(route, name, _)| route.upstream.includes(name));
        let mut claims = BTreeMap::<String, Vec<usize>>::new();
        for (route, name, _) in &all {
            claims.entry(format!("{}{name}", route.prefix)).or_default().push(route.index);
        }
        for (route, name, definition) in all {
            let wanted = format!("{}{name}", route.prefix);
            let claimants = &claims[&wanted];
            let is_contested = claimants.first() != claimants.last();
            if !is_contested && self.add(kind, &route, &name, &wanted, &definition) {
                continue;
            }
            let spare = format!("{wanted}_{}", route.index + 1);
            let is_repeat = !is_contested && claimants.len() > 1;
            let is_listed = !is_repeat
                && !claims.contains_key(&spare)
                && self.add(kind, &route, &name, &spare, &definition);
            let outcome = if is_listed {
                format!("is listed as `{}`", excerpt(&spare))
            } else {
                "is left out".into()
            };
            let clash = format!(
                "the name `{}` is given twice, so its {} {outcome}",
                excerpt(&wanted),
                kind.word
            );
            self.clashes.push((route, clash));
        }
    }

    /// Results link to URIs, so none is changed. A local entry keeps its own, and then the first upstream.
    fn copy_uris<T: Clone>(&mut self, kind: &Kind<T>) {
        // One that is filtered out stays as a hidden entry, which guards every spelling of it.
        let (shown, hidden): (Vec<_>, Vec<_>) =
            self.listed(kind).into_iter().partition(|(route, uri, _)| route.upstream.includes(uri));
        for (route, uri, definition) in shown {
            if !self.add(kind, &route, &uri, &uri, &definition) {
                let clash =
                    format!("`{}` is given twice, so its {} is left out", excerpt(&uri), kind.word);
                self.clashes.push((route, clash));
            }
        }
        for (route, uri, definition) in hidden {
            self.add(kind, &route, &uri, &uri, &definition);
        }
    }

    /// Each upstream's entries, with its own names for them.
    fn listed<T: Clone>(&self, kind: &Kind<T>) -> Vec<(Arc<Route>, String, T)> {
        let mut all = Vec::new();
        for route in self.routes {
            for mut definition in (kind.listed)(&lock(&route.lists)).iter().cloned() {
                all.push((route.clone(), (kind.key)(&mut definition).clone(), definition));
            }
        }
        all
    }

    /// Says whether `key` was free.
    fn add<T: Clone>(
        &mut self,
        kind: &Kind<T>,
        route: &Arc<Route>,
        name: &str,
        key: &str,
        definition: &T,
    ) -> bool {
        let mut definition = definition.clone();
        *(kind.key)(&mut definition) = key.into();
        let destination = Destination { route: route.clone(), name: name.into() };
        let entry = Entry::from(definition).forwarded().attach(Arc::new(destination));
        (kind.add)(self.config, route.upstream.restrict(entry, name.into())).is_ok()
    }
}
