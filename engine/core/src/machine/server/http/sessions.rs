//! The table of legacy sessions: whose each is, and which gives way when it is full.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

use super::{HttpConnection, HttpEndpoint, HttpRequest, connection::Kind};
use crate::{Tick, machine::Budget};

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
    /// That of its principal or address.
    account: u64,
    places: usize,
    idle_since: Option<Tick>,
}

/// The sessions of one account.
#[derive(Default)]
struct Holding {
    places: usize,
    idle: BTreeSet<(Tick, SessionId)>,
}

impl Holding {
    fn rank(&self) -> Option<(Reverse<usize>, Tick, SessionId)> {
        self.idle.first().map(|&(since, id)| (Reverse(self.places), since, id))
    }
}

/// An endpoint's sessions. `T` is your way to reach each, such as an index or a channel.
pub struct Sessions<T> {
    entries: BTreeMap<SessionId, Entry<T>>,
    holdings: BTreeMap<u64, Holding>,
    /// Each account's longest idle session, those of the largest holdings first.
    evictable: BTreeSet<(Reverse<usize>, Tick, SessionId)>,
    places: usize,
    /// Those of the places that idle sessions take.
    idle_places: usize,
    limit: usize,
}

impl<T> Sessions<T> {
    /// An empty table, with the limit of `endpoint`.
    pub fn new(endpoint: &HttpEndpoint) -> Self {
        let (entries, holdings, evictable) = Default::default();
        Self {
            entries,
            holdings,
            evictable,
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
        let id = SessionId(u128::from_be_bytes(random));
        state.name(id, &mut connection.machine);
        let account = connection.machine.output_budget().caller().account();
        self.entries.insert(
            id,
            Entry {
                session,
                principal: state.principal.clone(),
                account,
                places: 0,
                idle_since: None,
            },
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
        self.set(id, 0, None);
        self.entries.remove(&id).map(|entry| entry.session)
    }

    /// Notes what a session holds and since when it is idle, and returns those that had to go. If the
    /// idle ones cannot make enough room, that is the session itself.
    fn weigh(&mut self, id: SessionId, bytes: usize, idle_since: Option<Tick>) -> Vec<T> {
        let Some(account) = self.entries.get(&id).map(|it| it.account) else { return Vec::new() };
        let (places, before) = (1 + bytes / BYTES_PER_PLACE, self.places);
        self.set(id, places, None);
        let reserve = Budget::reserve_of(self.limit);
        let is_modest = self.holdings[&account].places <= places.max(reserve / 4);
        let ceiling = if is_modest { self.limit } else { before.max(self.limit - reserve) };
        let can_fit = self.places - self.idle_places <= ceiling;
        let mut evicted = Vec::new();
        while self.places > ceiling {
            let victim = self.victim(account, is_modest).filter(|_| can_fit);
            evicted.extend(self.remove(victim.unwrap_or(id)));
        }
        self.set(id, places, idle_since);
        evicted
    }

    /// The longest idle session of whoever holds most. A greedy account takes none from a smaller one.
    fn victim(&self, account: u64, is_modest: bool) -> Option<SessionId> {
        let own = self.holdings.get(&account)?;
        let &(Reverse(most), _, id) = self.evictable.first()?;
        if is_modest || most >= own.places { Some(id) } else { own.idle.first().map(|it| it.1) }
    }

    /// Changes a session's entry, and all the sums and indexes with it.
    fn set(&mut self, id: SessionId, places: usize, idle_since: Option<Tick>) {
        let Some(entry) = self.entries.get_mut(&id) else { return };
        let holding = self.holdings.entry(entry.account).or_default();
        if let Some(rank) = holding.rank() {
            self.evictable.remove(&rank);
        }
        if let Some(since) = entry.idle_since {
            holding.idle.remove(&(since, id));
            self.idle_places -= entry.places;
        }
        if let Some(since) = idle_since {
            holding.idle.insert((since, id));
            self.idle_places += places;
        }
        holding.places = holding.places + places - entry.places;
        self.places = self.places + places - entry.places;
        (entry.places, entry.idle_since) = (places, idle_since);
        self.evictable.extend(holding.rank());
        if holding.places == 0 {
            self.holdings.remove(&entry.account);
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
