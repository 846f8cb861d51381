//! What can change on a server, and for how long a client may assume that it has not.

use std::{sync::Arc, time::Duration};

use crate::{
    codec::Members,
    wire::{CacheScope, RpcError, SubscriptionFilter, method},
};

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
    /// The task with this id has changed.
    Task(Arc<str>),
}

impl Change {
    /// The least of all, where a range starts.
    pub const FIRST: Self = Self::List(List::Tools);

    pub(crate) fn method(&self) -> &'static str {
        match self {
            Self::List(List::Tools) => method::NOTIFICATIONS_TOOLS_LIST_CHANGED,
            Self::List(List::Prompts) => method::NOTIFICATIONS_PROMPTS_LIST_CHANGED,
            Self::List(List::Resources) => method::NOTIFICATIONS_RESOURCES_LIST_CHANGED,
            Self::Resource(_) => method::NOTIFICATIONS_RESOURCES_UPDATED,
            Self::Task(_) => method::NOTIFICATIONS_TASKS,
        }
    }

    /// The change that a notification tells of, if it does.
    pub(super) fn read(method: &str, params: &Members<'_>) -> Result<Option<Self>, RpcError> {
        Ok(match method {
            method::NOTIFICATIONS_RESOURCES_UPDATED => {
                Some(Self::Resource(params.required_text("uri")?.into()))
            }
            method::NOTIFICATIONS_TASKS => Some(Self::Task(params.required_text("taskId")?.into())),
            _ => List::ALL.into_iter().map(Self::List).find(|change| change.method() == method),
        })
    }

    /// Whether a subscriber to this hears of `other`. A server may name a part of a resource.
    pub(super) fn covers(&self, other: &Self) -> bool {
        let (Self::Resource(whole), Self::Resource(uri)) = (self, other) else {
            return self == other;
        };
        let is_part = |rest: &str| {
            rest.is_empty() || whole.ends_with('/') || rest.starts_with(['/', '?', '#'])
        };
        uri.strip_prefix(&**whole).is_some_and(is_part)
    }

    /// What it is counted as, against a limit in bytes.
    pub(crate) fn weight(&self) -> usize {
        Self::OVERHEAD
            + if let Self::Resource(name) | Self::Task(name) = self { name.len() } else { 0 }
    }

    /// Measured: a subscription is in the machine's maps, the driver's and the catalog's.
    pub(super) const OVERHEAD: usize = 384;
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

    /// Its `ttlMs`.
    pub fn ttl_ms(self) -> u32 {
        self.ttl_ms
    }

    /// Its `cacheScope`.
    pub fn scope(self) -> CacheScope {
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
        let tasks = self.task_ids.iter().flatten().map(|id| Change::Task(id.as_str().into()));
        lists.map(|(list, _)| Change::List(list)).chain(resources).chain(tasks).collect()
    }

    pub(super) fn of(changes: &[Change]) -> Self {
        let mut filter = Self::new();
        for change in changes {
            match change {
                Change::List(List::Tools) => filter.tools_list_changed = Some(true),
                Change::List(List::Prompts) => filter.prompts_list_changed = Some(true),
                Change::List(List::Resources) => filter.resources_list_changed = Some(true),
                Change::Resource(uri) => {
                    filter.resource_subscriptions.get_or_insert_default().push(uri.to_string())
                }
                Change::Task(id) => filter.task_ids.get_or_insert_default().push(id.to_string()),
            }
        }
        filter
    }
}
