//! The table of exchanges, and how one moves on.
//!
//! ```text
//! Sent ─┬─► Json ────────────────► done
//!   ▲   ├─► Events ─► Draining ──► done
//!   │   │     └─► Paused ────────► Sent
//!   └───┴─► Refused ─► Challenged ► Sent    (a redirect leads straight back to Sent)
//! ```

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use bytes::Bytes;
use http::{Request, StatusCode, request, response};

use super::{
    BodyDecoder, ClientError, HttpAction, HttpClientMachine, resumption::Resumption,
    session::Session,
};
use crate::{Tick, wire::RequestId};

/// How long a server gets to take a notice.
const NOTICE_TIMEOUT: Duration = Duration::from_secs(30);

/// Names one HTTP request with its response, or one challenge. It is never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ExchangeId(u64);

/// A request, through all its redirects, challenges and resumptions. Each of those has a new id.
pub(super) struct Exchange {
    pub(super) role: Role,
    pub(super) stage: Stage,
    pub(super) due: Option<Tick>,
    pub(super) request: Request<Bytes>,
    pub(super) session: Session,
    /// It is there once a stream has been opened, or has failed to reopen.
    pub(super) resumption: Option<Resumption>,
    pub(super) decoder: Option<BodyDecoder>,
    /// It has been sent again after its connection broke.
    pub(super) was_repeated: bool,
    pub(super) redirects: usize,
    pub(super) challenges: usize,
    /// It is a POST to the MCP endpoint, and all its redirects were permanent.
    pub(super) moves_endpoint: bool,
}

pub(super) enum Role {
    /// Carries a JSON-RPC request.
    Call(RequestId),
    /// Carries a notification or a response.
    Notice,
    /// A legacy session's own stream.
    SessionStream,
    /// Looks for an HTTP+SSE stream, since the POST of `initialize` met with `refusal`.
    Fallback { request: RequestId, message: Bytes, refusal: ClientError },
    /// The one stream of an HTTP+SSE server.
    SharedStream,
    /// Deletes the session.
    Farewell,
}

pub(super) enum Stage {
    Sent,
    /// Reads the one message of a response.
    Json {
        status: StatusCode,
        body: Vec<u8>,
    },
    Events,
    /// Reads a body that says nothing more, so that its connection can be used again.
    Draining {
        bytes: usize,
    },
    /// Reads the body of an error. If it is a challenge, that comes next.
    Refused {
        status: StatusCode,
        body: Vec<u8>,
        challenge: Option<Box<Heads>>,
    },
    Challenged(ClientError),
    /// Waits to reopen a stream.
    Paused,
}

pub(super) type Heads = (request::Parts, response::Parts);

/// What an exchange that has not failed does next.
pub(super) enum Next {
    Wait,
    Send,
    Challenge(Box<Heads>, ClientError),
    Done,
}

pub(super) type Step = Result<Next, ClientError>;

/// An exchange is taken out to be changed, so that the indexes and counts cannot go stale.
#[derive(Default)]
pub(super) struct Exchanges {
    open: BTreeMap<ExchangeId, Box<Exchange>>,
    requests: BTreeMap<RequestId, ExchangeId>,
    deadlines: BTreeSet<(Tick, ExchangeId)>,
    minted: u64,
    pub(super) notices: usize,
    pub(super) challenged: usize,
}

impl Exchanges {
    pub(super) fn add(&mut self, exchange: Box<Exchange>) -> ExchangeId {
        self.minted += 1;
        let id = ExchangeId(self.minted);
        self.insert(id, exchange);
        id
    }

    fn insert(&mut self, id: ExchangeId, exchange: Box<Exchange>) {
        if let Role::Call(request) = &exchange.role {
            self.requests.insert(request.clone(), id);
        }
        if let Some(due) = exchange.due {
            self.deadlines.insert((due, id));
        }
        self.notices += usize::from(matches!(exchange.role, Role::Notice));
        self.challenged += usize::from(matches!(exchange.stage, Stage::Challenged(_)));
        self.open.insert(id, exchange);
    }

    fn remove(&mut self, id: ExchangeId) -> Option<Box<Exchange>> {
        let exchange = self.open.remove(&id)?;
        if let Role::Call(request) = &exchange.role {
            self.requests.remove(request);
        }
        if let Some(due) = exchange.due {
            self.deadlines.remove(&(due, id));
        }
        self.notices -= usize::from(matches!(exchange.role, Role::Notice));
        self.challenged -= usize::from(matches!(exchange.stage, Stage::Challenged(_)));
        Some(exchange)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub(super) fn of_request(&self, request: &RequestId) -> Option<ExchangeId> {
        self.requests.get(request).copied()
    }

    pub(super) fn next_deadline(&self) -> Option<Tick> {
        self.deadlines.first().map(|(due, _)| *due)
    }

    pub(super) fn due_by(&self, now: Tick) -> Vec<ExchangeId> {
        self.deadlines.iter().take_while(|(due, _)| *due <= now).map(|(_, id)| *id).collect()
    }
}

impl HttpClientMachine {
    /// Starts an exchange in the current session.
    pub(super) fn start(&mut self, role: Role, request: Request<Bytes>) {
        self.send(Box::new(Exchange {
            moves_endpoint: request.method() == http::Method::POST && self.sse_endpoint.is_none(),
            role,
            stage: Stage::Sent,
            due: None,
            request,
            session: self.session.clone(),
            resumption: None,
            decoder: None,
            was_repeated: false,
            redirects: 0,
            challenges: 0,
        }));
    }

    pub(super) fn send(&mut self, mut exchange: Box<Exchange>) {
        // The client's own deadlines, or the farewell's, bound the wait for the others.
        let patience = match exchange.role {
            Role::Notice => Some(NOTICE_TIMEOUT),
            Role::SessionStream => Some(self.client.config.limits.stream_silence),
            _ => None,
        };
        exchange.stage = Stage::Sent;
        exchange.due = patience.map(|patience| self.client.now + patience);
        exchange.decoder = None;
        let mut request = exchange.request.clone();
        self.cookies.add_to(self.client.now, &mut request);
        let exchange = self.exchanges.add(exchange);
        self.actions.push_back(HttpAction::Send { exchange, request });
    }

    /// Lets `handle` take in some news of an exchange, and does what it says.
    pub(super) fn step(
        &mut self,
        now: Tick,
        id: ExchangeId,
        handle: impl FnOnce(&mut Self, &mut Exchange) -> Step,
    ) {
        self.client.now = now;
        let Some(mut exchange) = self.exchanges.remove(id) else { return };
        if let Role::Call(request) = &exchange.role {
            self.client.origins.reading = request.as_u64();
        }
        let next = handle(self, &mut exchange);
        self.client.origins.reading = None;
        if !matches!(next, Ok(Next::Wait)) {
            self.close(id, &exchange);
        }
        match next {
            Ok(Next::Wait) => self.exchanges.insert(id, exchange),
            Ok(Next::Send) => self.send(exchange),
            Ok(Next::Challenge(heads, refusal)) => {
                exchange.challenges += 1;
                exchange.stage = Stage::Challenged(refusal);
                exchange.due = None;
                let exchange = self.exchanges.add(exchange);
                let (request, response) = *heads;
                self.actions.push_back(HttpAction::Challenge { exchange, request, response });
            }
            Ok(Next::Done) => _ = self.confirm_session(&exchange),
            Err(error) => self.failed(exchange, error),
        }
    }

    pub(super) fn abort(&mut self, id: ExchangeId) {
        if let Some(exchange) = self.exchanges.remove(id) {
            self.close(id, &exchange);
        }
    }

    pub(super) fn abort_all(&mut self, is_meant: impl Fn(&Role) -> bool) {
        let meant = self.exchanges.open.iter().filter(|(_, exchange)| is_meant(&exchange.role));
        for id in Vec::from_iter(meant.map(|(id, _)| *id)) {
            self.abort(id);
        }
    }

    fn close(&mut self, id: ExchangeId, exchange: &Exchange) {
        // However a challenge ends, the caller may be somebody else from now on.
        if matches!(exchange.stage, Stage::Challenged(_)) {
            self.client.clear_cache();
            self.client.postpone_openings();
        }
        if !matches!(exchange.stage, Stage::Paused) {
            self.actions.push_back(HttpAction::Close(id));
        }
    }
}
