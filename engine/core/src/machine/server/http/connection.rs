//! A machine with the HTTP responses that its output goes to.

use std::fmt;

use bytes::Bytes;

use super::{
    HttpEndpoint, HttpRequest, HttpResponse,
    exchange::{Exchange, LANE, Stage},
    response::Rejection,
    session::Session,
};
use crate::{
    Now, Tick,
    machine::{CallId, Lane, OpenCall, Reply, ServerMachine},
    version::Era,
    wire::{RequestId, RpcError},
};

/// One request that stands alone, or a legacy session with all its requests. It is no TCP connection.
/// Each response has a [`Lane`] of its own.
///
/// A turn of a loop is: [`handle_timeout`](Self::handle_timeout); act on the effects of the
/// [`machine`](Self::machine); for each lane that is [ready](Self::poll_ready), write what it has to
/// [transmit](Self::poll_transmit); and drop the connection once it [is done](Self::is_done).
pub struct HttpConnection {
    pub(super) endpoint: HttpEndpoint,
    pub(super) machine: ServerMachine,
    pub(super) kind: Kind,
}

pub(super) enum Kind {
    Exchange(Exchange),
    Session(Box<Session>),
}

/// The next part of a response.
#[derive(Debug)]
#[expect(clippy::exhaustive_enums, reason = "each must be written")]
pub enum HttpTransmit {
    /// All of it.
    Response(HttpResponse),
    /// Its head and first bytes. The length of its body is unknown.
    Stream(HttpResponse),
    /// More of its body.
    Chunk(Bytes),
    /// The end of its body.
    End,
}

impl HttpConnection {
    /// The lane of the request that has opened it.
    pub const FIRST: Lane = LANE;

    pub(super) fn exchange(
        endpoint: HttpEndpoint,
        machine: ServerMachine,
        exchange: Exchange,
    ) -> Self {
        Self { endpoint, machine, kind: Kind::Exchange(exchange) }
    }

    /// For an `initialize` that `machine` has been given. If that has failed, no session begins.
    pub(super) fn session(
        now: Now,
        request: HttpRequest,
        mut machine: ServerMachine,
        id: Option<RequestId>,
    ) -> Result<Self, Box<HttpResponse>> {
        let endpoint = request.endpoint.clone();
        if !machine.peer.has_session() {
            let exchange = Exchange::new(now, &endpoint, request.permit, Era::Legacy, true);
            return Ok(Self::exchange(endpoint, machine, exchange));
        }
        let session = Session::new(now, request, &mut machine, id)?;
        Ok(Self { endpoint, machine, kind: Kind::Session(session) })
    }

    /// Whether it is a session, which must be [inserted](super::Sessions::insert) before it transmits.
    pub fn is_session(&self) -> bool {
        matches!(self.kind, Kind::Session(_))
    }

    /// Its machine, for all but input, output and time, which go through the connection.
    pub fn machine(&mut self) -> &mut ServerMachine {
        &mut self.machine
    }

    /// Takes a whole request that its session was [found](super::Sessions::find) for, and gives the lane
    /// of the response.
    ///
    /// # Errors
    /// The response, if the request is refused or the session has ended.
    pub fn receive(&mut self, now: Now, request: HttpRequest) -> Result<Lane, Box<HttpResponse>> {
        match &mut self.kind {
            Kind::Session(session) if !self.machine.is_closed() => {
                session.receive(now, &mut self.machine, request)
            }
            _ => Err(request.permit.refuse(Rejection::no_session())),
        }
    }

    /// The whole response to a call that was [admitted](HttpRequest::admit), and has entered no table.
    pub fn answer(
        &mut self,
        now: impl Into<Tick>,
        open: OpenCall,
        reply: impl Into<Reply>,
    ) -> Option<HttpResponse> {
        let mut line = Vec::new();
        let kind = self.machine.answer(now, open, reply, &mut line)?.kind;
        let Kind::Exchange(exchange) = &mut self.kind else { return None };
        exchange.end(HttpTransmit::End);
        Some(exchange.permit.message(&self.endpoint.0, kind, exchange.era, line))
    }

    /// A lane that may have something to transmit. Take all of that, as its client has room for it:
    /// the lane may not be named again until [`poll_transmit`](Self::poll_transmit) has given `None`.
    pub fn poll_ready(&mut self, now: impl Into<Tick>) -> Option<Lane> {
        match &mut self.kind {
            Kind::Exchange(exchange) if exchange.stage == Stage::Ended => {
                while self.machine.poll_transmit(LANE, &mut Vec::new()).is_some() {}
                None
            }
            Kind::Exchange(exchange) => exchange.poll_ready(&self.machine),
            Kind::Session(session) => session.poll_ready(now.into(), &mut self.machine),
        }
    }

    /// The next part of a lane's response. Ask for the first only once you have acted on the effects,
    /// since a result that is ready by then is plain JSON. What is not taken stays bounded.
    pub fn poll_transmit(&mut self, now: impl Into<Tick>, lane: Lane) -> Option<HttpTransmit> {
        match &mut self.kind {
            Kind::Exchange(exchange) => {
                exchange.poll_transmit(now.into(), &self.endpoint, &mut self.machine)
            }
            Kind::Session(session) => session.poll_transmit(now.into(), &mut self.machine, lane),
        }
    }

    /// The client of this lane has gone. That cancels a modern call, and spares a legacy one.
    pub fn disconnected(&mut self, now: impl Into<Tick>, lane: Lane) {
        match &mut self.kind {
            Kind::Exchange(exchange) => {
                if exchange.era == Era::Modern && exchange.stage != Stage::Ended {
                    self.machine.lane_closed(now, LANE);
                }
                exchange.end(HttpTransmit::End);
            }
            Kind::Session(session) => session.disconnected(lane),
        }
    }

    /// Ends the response of a running call, whose client comes back for the rest. Only sessions of
    /// 2025-11-25 allow that; for others it does nothing.
    pub fn release(&mut self, call: CallId) {
        if let Kind::Session(session) = &mut self.kind {
            session.release(&mut self.machine, call);
        }
    }

    /// Cancels its calls, and ends its session.
    pub fn close(&mut self) {
        self.machine.close_with(&RpcError::internal("The session has ended"));
    }

    /// Acts on whatever is due. Calling it early does no harm.
    pub fn handle_timeout(&mut self, now: impl Into<Tick>) {
        let now = now.into();
        self.machine.handle_timeout(now);
        match &mut self.kind {
            Kind::Exchange(exchange) => drop(exchange.keep_alive.take_if(|due| *due <= now)),
            Kind::Session(session) => session.handle_timeout(now, &mut self.machine),
        }
    }

    /// When [`handle_timeout`](Self::handle_timeout) is next due.
    pub fn poll_timeout(&self) -> Option<Tick> {
        let own = match &self.kind {
            Kind::Exchange(exchange) => exchange.keep_alive,
            Kind::Session(session) => session.poll_timeout(),
        };
        own.into_iter().chain(self.machine.poll_timeout()).min()
    }

    /// Whether every response has ended, and nothing more can happen.
    pub fn is_done(&self) -> bool {
        let has_ended = match &self.kind {
            Kind::Exchange(exchange) => exchange.stage == Stage::Ended,
            Kind::Session(session) => self.machine.is_closed() && !session.has_readers(),
        };
        has_ended && !self.machine.calls.has_work()
    }
}

impl fmt::Debug for HttpConnection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpConnection").field("machine", &self.machine).finish_non_exhaustive()
    }
}
