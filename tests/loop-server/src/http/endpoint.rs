//! The core's HTTP connections, and which socket reads each of their lanes. It does no I/O.

use std::collections::BTreeMap;

use mcp_engine_core::{
    Now, Tick,
    machine::{
        BuildError, EndpointOptions, HttpConnection, HttpEndpoint, HttpRequest, HttpResponse,
        HttpTransmit, Lane, Sessions,
    },
};
use mio::Token;

use crate::{calls::Calls, offers::Offers, system::random};

pub struct Endpoint {
    pub http: HttpEndpoint,
    offers: Offers,
    sessions: Sessions<u64>,
    entries: BTreeMap<u64, Entry>,
    last_id: u64,
}

struct Entry {
    connection: HttpConnection,
    calls: Calls,
    readers: BTreeMap<Lane, Token>,
    /// When it next needs a turn.
    due: Option<Tick>,
}

/// Where a response comes from.
#[derive(Clone, Copy)]
pub struct Source {
    id: u64,
    lane: Lane,
}

impl Endpoint {
    pub fn new(offers: Offers) -> Result<Self, BuildError> {
        let http = HttpEndpoint::new(&offers.config(), EndpointOptions::new(), None)?;
        let sessions = Sessions::new(&http);
        Ok(Self { http, offers, sessions, entries: BTreeMap::new(), last_id: 0 })
    }

    /// Gives a whole request to its session, or to a connection of its own.
    pub fn receive(
        &mut self,
        now: Now,
        request: HttpRequest,
        reader: Token,
    ) -> Result<Source, Box<HttpResponse>> {
        if let Some(&id) = self.sessions.find(&request)
            && let Some(entry) = self.wake(id)
        {
            let lane = entry.connection.receive(now, request)?;
            entry.readers.insert(lane, reader);
            return Ok(Source { id, lane });
        }
        let mut connection = request.open(now, self.offers.config())?;
        self.last_id += 1;
        let source = Source { id: self.last_id, lane: HttpConnection::FIRST };
        let mut evicted = Vec::new();
        if connection.is_session() {
            evicted = self.sessions.insert(&mut connection, random(), source.id);
        }
        let readers = BTreeMap::from([(source.lane, reader)]);
        let entry = Entry { connection, calls: Calls::default(), readers, due: Some(now.tick()) };
        self.entries.insert(source.id, entry);
        self.close(evicted);
        Ok(source)
    }

    /// Runs each connection that is due, and returns the sockets that may have more to send.
    pub fn turn(&mut self, now: Now) -> Vec<Token> {
        let mut ready = Vec::new();
        let mut evicted = Vec::new();
        self.entries.retain(|_, Entry { connection, calls, readers, due }| {
            if due.is_none_or(|due| due > now.tick()) {
                return true;
            }
            connection.handle_timeout(now);
            for call in calls.run(now, connection.machine(), &mut self.offers) {
                connection.release(call);
            }
            while let Some(lane) = connection.poll_ready(now) {
                ready.extend(readers.get(&lane));
            }
            if connection.has_news() {
                evicted.extend(self.sessions.update(connection));
            }
            *due = connection.poll_timeout().into_iter().chain(calls.poll_timeout()).min();
            !connection.is_done()
        });
        self.close(evicted);
        for change in self.offers.take_changes() {
            for entry in self.entries.values_mut() {
                entry.connection.machine().reconfigure(self.offers.config());
                entry.connection.machine().publish(&change);
                entry.due = Some(now.tick());
            }
        }
        ready
    }

    pub fn poll_transmit(&mut self, now: Now, source: Source) -> Option<HttpTransmit> {
        let entry = self.wake(source.id)?;
        let transmit = entry.connection.poll_transmit(now, source.lane)?;
        if matches!(transmit, HttpTransmit::Response(_) | HttpTransmit::End) {
            entry.readers.remove(&source.lane);
        }
        Some(transmit)
    }

    pub fn disconnected(&mut self, now: Now, source: Source) {
        if let Some(entry) = self.wake(source.id) {
            entry.readers.remove(&source.lane);
            entry.connection.disconnected(now, source.lane);
        }
    }

    pub fn poll_timeout(&self) -> Option<Tick> {
        self.entries.values().filter_map(|entry| entry.due).min()
    }

    fn close(&mut self, sessions: Vec<u64>) {
        for id in sessions {
            if let Some(entry) = self.wake(id) {
                entry.connection.close();
            }
        }
    }

    /// Whatever is done to a connection may lead to effects, so it gets the next turn.
    fn wake(&mut self, id: u64) -> Option<&mut Entry> {
        let entry = self.entries.get_mut(&id)?;
        entry.due = Some(Tick::default());
        Some(entry)
    }
}
