//! The table of legacy sessions: whose each is, and which gives way when it is full.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

use crate::Tick;

/// A session counts once more for each time it holds this much.
const BYTES_PER_PLACE: usize = 8192;

/// 128 random bits. It has no `Debug`, since it must stay out of logs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SessionId(u128);

impl SessionId {
    pub(crate) fn new(random: [u8; 16]) -> Self {
        Self(u128::from_be_bytes(random))
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        u128::from_str_radix(text, 16).ok().map(Self).filter(|id| id.to_string() == text)
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

struct Entry<T> {
    session: T,
    principal: Option<Arc<str>>,
    places: usize,
    idle_since: Option<Tick>,
}

pub(crate) struct Sessions<T> {
    entries: BTreeMap<SessionId, Entry<T>>,
    idle: BTreeSet<(Tick, SessionId)>,
    /// Those of the idle ones that have a principal.
    idle_by_principal: BTreeMap<Arc<str>, BTreeSet<(Tick, SessionId)>>,
    places: usize,
    /// Those of the places that idle sessions take.
    idle_places: usize,
    limit: usize,
}

impl<T> Sessions<T> {
    pub(crate) fn new(limit: usize) -> Self {
        let (entries, idle, idle_by_principal) = Default::default();
        Self { entries, idle, idle_by_principal, places: 0, idle_places: 0, limit }
    }

    /// Adds a busy session that holds nothing yet. Follow it with [`update`](Self::update).
    pub(crate) fn insert(&mut self, id: SessionId, principal: Option<&str>, session: T) {
        let principal = principal.map(Into::into);
        self.entries.insert(id, Entry { session, principal, places: 0, idle_since: None });
    }

    pub(crate) fn get(&self, id: SessionId, principal: Option<&str>) -> Option<&T> {
        let entry = self.entries.get(&id).filter(|entry| entry.principal.as_deref() == principal);
        entry.map(|entry| &entry.session)
    }

    pub(crate) fn remove(&mut self, id: SessionId) -> Option<T> {
        self.mark_busy(id);
        let entry = self.entries.remove(&id)?;
        self.places -= entry.places;
        Some(entry.session)
    }

    /// Notes what a session holds and since when it is idle, and returns those that had to go: the
    /// idle ones of its own principal, and then anyone's. If the idle ones cannot make enough room,
    /// that is the session itself and no other.
    pub(crate) fn update(
        &mut self,
        id: SessionId,
        bytes: usize,
        idle_since: Option<Tick>,
    ) -> Vec<T> {
        self.mark_busy(id);
        let Some(entry) = self.entries.get_mut(&id) else { return Vec::new() };
        let (places, principal) = (1 + bytes / BYTES_PER_PLACE, entry.principal.clone());
        self.places = self.places + places - std::mem::replace(&mut entry.places, places);
        let can_fit = self.places - self.idle_places <= self.limit;
        let mut evicted = Vec::new();
        while self.places > self.limit {
            let own = principal.as_ref().and_then(|it| self.idle_by_principal.get(it));
            let longest_idle = own.unwrap_or(&self.idle).first().filter(|_| can_fit);
            evicted.extend(self.remove(longest_idle.map_or(id, |(_, id)| *id)));
        }
        if let Some(since) = idle_since {
            self.mark_idle(id, since);
        }
        evicted
    }

    fn mark_idle(&mut self, id: SessionId, since: Tick) {
        let Some(entry) = self.entries.get_mut(&id) else { return };
        entry.idle_since = Some(since);
        self.idle.insert((since, id));
        self.idle_places += entry.places;
        if let Some(principal) = &entry.principal {
            self.idle_by_principal.entry(principal.clone()).or_default().insert((since, id));
        }
    }

    fn mark_busy(&mut self, id: SessionId) {
        let Some(entry) = self.entries.get_mut(&id) else { return };
        let Some(since) = entry.idle_since.take() else { return };
        self.idle.remove(&(since, id));
        self.idle_places -= entry.places;
        if let Some(principal) = &entry.principal
            && let Some(own) = self.idle_by_principal.get_mut(principal)
            && own.remove(&(since, id))
            && own.is_empty()
        {
            self.idle_by_principal.remove(principal);
        }
    }
}
