//! The table of legacy sessions: whose each is, and which gives way when it is full.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

use super::{HttpConnection, HttpEndpoint, HttpRequest, connection::Kind};
use crate::Tick;

/// A session counts once more for each time it holds this much.
const BYTES_PER_PLACE: usize = 8192;

/// 128 random bits. It has no `Debug`, since it must stay out of logs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SessionId(u128);

impl SessionId {
    pub(super) fn to_header(self) -> http::HeaderValue {
        self.to_string().try_into().expect("hexadecimal digits fit in a header")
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

/// An endpoint's sessions. `T` is your way to reach each, such as an index or a channel.
pub struct Sessions<T> {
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
    /// An empty table, with the limit of `endpoint`.
    pub fn new(endpoint: &HttpEndpoint) -> Self {
        let (entries, idle, idle_by_principal) = Default::default();
        Self {
            entries,
            idle,
            idle_by_principal,
            places: 0,
            idle_places: 0,
            limit: endpoint.0.options.sessions,
        }
    }

    /// The session that a whole request is for, if it names one of its own caller's.
    pub fn find(&self, request: &HttpRequest) -> Option<&T> {
        let entry = self.entries.get(&request.session_id()?)?;
        let principal = request.caller.as_ref().map(|caller| caller.principal());
        (entry.principal.as_deref() == principal).then_some(&entry.session)
    }

    /// Adds a connection that [is a session](HttpConnection::is_session), under an id of 16 `random`
    /// bytes. It returns those that had to make room, for you to [close](HttpConnection::close). If no
    /// room can be made, the new one refuses its client.
    #[must_use]
    pub fn insert(
        &mut self,
        connection: &mut HttpConnection,
        random: [u8; 16],
        session: T,
    ) -> Vec<T> {
        let Kind::Session(state) = &mut connection.kind else { return Vec::new() };
        let id = *state.id.insert(SessionId(u128::from_be_bytes(random)));
        self.entries.insert(
            id,
            Entry { session, principal: state.principal.clone(), places: 0, idle_since: None },
        );
        let evicted = self.update(connection);
        if let Kind::Session(state) = &mut connection.kind
            && !self.entries.contains_key(&id)
        {
            state.turn_away(&mut connection.machine);
        }
        evicted
    }

    /// Notes how a session stands, after each of its turns in which it [has news](HttpConnection::has_news).
    /// It returns those that have ended or had to make room, for you to close.
    #[must_use]
    pub fn update(&mut self, connection: &mut HttpConnection) -> Vec<T> {
        let Kind::Session(state) = &mut connection.kind else { return Vec::new() };
        let Some(id) = state.id else { return Vec::new() };
        state.has_news = false;
        if connection.machine.is_closed() {
            state.id = None;
            return Vec::from_iter(self.remove(id));
        }
        let bytes =
            connection.machine.peer.session_bytes() + connection.machine.subscriptions.bytes;
        self.weigh(id, bytes, state.idle_since)
    }

    fn remove(&mut self, id: SessionId) -> Option<T> {
        self.mark_busy(id);
        let entry = self.entries.remove(&id)?;
        self.places -= entry.places;
        Some(entry.session)
    }

    /// Notes what a session holds and since when it is idle, and returns those that had to go: the
    /// idle ones of its own principal, and then anyone's. If the idle ones cannot make enough room,
    /// that is the session itself and no other.
    fn weigh(&mut self, id: SessionId, bytes: usize, idle_since: Option<Tick>) -> Vec<T> {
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

impl HttpConnection {
    /// Whether it is a session whose table needs an [`update`](Sessions::update).
    pub fn has_news(&self) -> bool {
        matches!(&self.kind, Kind::Session(it) if it.id.is_some() && (it.has_news || self.machine.is_closed()))
    }
}

impl<T> fmt::Debug for Sessions<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sessions").field("places", &self.places).finish_non_exhaustive()
    }
}
