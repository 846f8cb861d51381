//! What can change on a server, and for how long a client may assume that it has not.

use std::{sync::Arc, time::Duration};

use crate::wire::{CacheScope, SubscriptionFilter, method};

/// One of the lists that a server offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum List {
    /// Its tools.
    Tools,
    /// Its prompts.
    Prompts,
    /// Its resources and resource templates.
    Resources,
}

impl List {
    pub(crate) const ALL: [Self; 3] = [Self::Tools, Self::Prompts, Self::Resources];
}

/// Something that a client can subscribe to. It carries no data, so repeats merge.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Change {
    /// This list has changed.
    List(List),
    /// The contents of the resource with this URI have changed.
    Resource(Arc<str>),
}

impl Change {
    pub(crate) fn method(&self) -> &'static str {
        match self {
            Self::List(List::Tools) => method::NOTIFICATIONS_TOOLS_LIST_CHANGED,
            Self::List(List::Prompts) => method::NOTIFICATIONS_PROMPTS_LIST_CHANGED,
            Self::List(List::Resources) => method::NOTIFICATIONS_RESOURCES_LIST_CHANGED,
            Self::Resource(_) => method::NOTIFICATIONS_RESOURCES_UPDATED,
        }
    }
}

/// How long a modern client may reuse a result, and who may share it (server/utilities/caching).
/// The default is not at all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CacheHint {
    ttl_ms: u32,
    public: bool,
}

impl CacheHint {
    /// The same caller may reuse it for `ttl`, which is cut to 49 days.
    pub fn private(ttl: Duration) -> Self {
        Self { ttl_ms: ttl.as_millis().try_into().unwrap_or(u32::MAX), public: false }
    }

    /// Anyone may, through a shared cache. Whatever depends on the caller stays private even so.
    pub fn public(ttl: Duration) -> Self {
        Self { public: true, ..Self::private(ttl) }
    }

    pub(crate) fn private_if(self, private: bool) -> Self {
        Self { public: self.public && !private, ..self }
    }

    pub(crate) fn ttl_ms(self) -> u32 {
        self.ttl_ms
    }

    pub(crate) fn scope(self) -> CacheScope {
        if self.public { CacheScope::PUBLIC } else { CacheScope::PRIVATE }
    }
}

impl SubscriptionFilter {
    pub(crate) fn changes(&self) -> Vec<Change> {
        let flags =
            [self.tools_list_changed, self.prompts_list_changed, self.resources_list_changed];
        let lists = List::ALL.into_iter().zip(flags).filter(|(_, flag)| *flag == Some(true));
        let uris = self.resource_subscriptions.iter().flatten();
        let resources = uris.map(|uri| Change::Resource(uri.as_str().into()));
        lists.map(|(list, _)| Change::List(list)).chain(resources).collect()
    }
}
