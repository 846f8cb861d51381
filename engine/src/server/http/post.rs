//! Reads a POST, and finds out whose it is: its own driver's, a new session's or an old one's.

use std::{future::poll_fn, pin::pin, sync::Arc};

use bytes::Buf;
use http::{HeaderMap, StatusCode};
use http_body::Body;

use super::{
    Endpoint, HttpOutcome,
    blocks::Blocks,
    body,
    budget::Share,
    exchange::{self, LANE},
    inbox::SessionRequest,
    session,
};
use crate::{
    codec::{Frame, Incoming, weight},
    http::{
        Rejection,
        headers::{self, single},
        routing,
    },
    machine::{Delivery, Identity, ServerConfig},
    runtime::within,
    server::driver::Driver,
    version::{DEFAULT_NEGOTIATED_VERSION, Era},
    wire::method,
};

/// So that small requests, cancellations among them, pass while large ones fill the budget.
const FREE_BYTES: usize = 8192;
/// While a body arrives, its connection's buffer and its own spare room grow three times as fast, up
/// to about this size.
const BUFFER_BYTES: usize = 256 * 1024;

/// What an open request takes of the service's budgets.
pub(super) struct Admission {
    bytes: Share,
    place: Share,
}

/// Where a request goes from here.
enum Destination {
    Done(HttpOutcome),
    Alone(Box<Driver>, Era),
    Session,
}

impl Endpoint {
    pub(super) async fn post(
        self: &Arc<Self>,
        headers: &HeaderMap,
        body: impl Body,
        caller: Option<Arc<Identity>>,
    ) -> HttpOutcome {
        let mut admission = Admission {
            bytes: self.request_bytes.empty_share(),
            place: self.requests.empty_share(),
        };
        let (limit, read) = (self.options.io_timeout, self.read(body, &mut admission.bytes));
        let Some(bytes) = within(&*self.runtime, limit, pin!(read)).await.transpose()? else {
            let message = "The body took longer than the limit `io_timeout`";
            return Err(Rejection::new(StatusCode::REQUEST_TIMEOUT, message));
        };
        let frame = Frame::from_bytes(bytes);
        let incoming = frame.read(&self.server.shared.limits);
        let id = match &incoming {
            Incoming::Request { id, .. } => Some(id.clone()),
            _ => None,
        };
        let has_calls = expects_answer(&incoming);
        let is_invalid = matches!(incoming, Incoming::Invalid { .. });
        let weight = match incoming {
            // Its own weight leaves out any blank space before it.
            Incoming::Request { bytes, .. } => bytes.max(frame.as_bytes().len()),
            _ => weight(frame.as_bytes()),
        };
        let next = match is_invalid || self.weigh(&mut admission, weight) {
            true => self.dispatch(headers, incoming, caller.clone(), &mut admission),
            false => Err(busy("request_bytes")),
        };
        let admission = Arc::new(admission);
        let held = admission.clone();
        let answer = match next.unwrap_or_else(|rejection| Destination::Done(Err(rejection))) {
            Destination::Done(answer) => answer,
            Destination::Alone(driver, _) if !has_calls && driver.machine.has_calls() => {
                exchange::finish_unheard(self, driver, admission);
                Ok(body::empty(StatusCode::ACCEPTED))
            }
            Destination::Alone(driver, era) => {
                drop(frame);
                Ok(exchange::respond(self, driver, era, admission).await)
            }
            Destination::Session => {
                let ask =
                    SessionRequest::Post { frame, caller: caller.clone(), has_calls, admission };
                self.ask_session(headers, caller.as_deref(), ask).await
            }
        };
        let response = answer.map_err(|rejection| rejection.answering(id.as_ref()))?;
        Ok(response.map(|body| body.holding(held)))
    }

    /// The heaviest request still fits, and by default leaves room for others.
    #[must_use]
    fn weigh(&self, admission: &mut Admission, weight: usize) -> bool {
        let most =
            (self.options.request_bytes / 4 * 3).max(self.server.shared.limits.message_bytes);
        admission.bytes.resize(weight.saturating_sub(FREE_BYTES).min(most))
    }

    async fn read(&self, body: impl Body, share: &mut Share) -> Result<Vec<u8>, Rejection> {
        let limit = self.server.shared.limits.message_bytes;
        let too_large = || {
            let message =
                format!("The body is longer than {limit} bytes, the limit `message_bytes`");
            Rejection::new(StatusCode::PAYLOAD_TOO_LARGE, message)
        };
        if body.size_hint().lower() > limit as u64 {
            return Err(too_large());
        }
        let (mut body, mut blocks) = (pin!(body), Blocks::default());
        while let Some(frame) = poll_fn(|cx| body.as_mut().poll_frame(cx)).await {
            let frame = frame.map_err(|_| Rejection::bad_request("The body could not be read"))?;
            let Ok(data) = frame.into_data() else { continue };
            let length = blocks.len() + data.remaining();
            if length > limit {
                return Err(too_large());
            }
            let charged = length.saturating_sub(FREE_BYTES);
            if !share.resize((charged + charged.saturating_mul(3).min(BUFFER_BYTES)).min(limit)) {
                return Err(busy("request_bytes"));
            }
            blocks.push(data);
        }
        Ok(blocks.join())
    }

    /// Holds the headers to the body, and says which era the two make it.
    fn check_headers(
        &self,
        headers: &HeaderMap,
        version: Option<&str>,
        incoming: &Incoming<'_>,
        config: &ServerConfig,
        caller: Option<&Identity>,
    ) -> Result<Era, Rejection> {
        let no_params = Default::default();
        let (method, params) = match incoming {
            Incoming::Request { method, params, .. } => (Some(&**method), params),
            Incoming::Notification { params, .. } => (None, params),
            Incoming::Unanswerable(error) => return Err(Rejection::bad_request(&error.message)),
            _ => (None, &no_params),
        };
        let era = if config.is_modern(params, version) { Era::Modern } else { Era::Legacy };
        match (era, method) {
            (Era::Modern, Some(method)) => {
                routing::check(headers, (method, params), config, caller)
                    .map_err(Rejection::mismatch)?;
            }
            (Era::Legacy, Some(method::INITIALIZE)) => {}
            (Era::Modern, None) => self.check_version(version, None)?,
            (Era::Legacy, _) => self.check_version(version, Some(Era::Legacy))?,
        }
        Ok(era)
    }

    fn dispatch(
        self: &Arc<Self>,
        headers: &HeaderMap,
        incoming: Incoming<'_>,
        caller: Option<Arc<Identity>>,
        admission: &mut Admission,
    ) -> Result<Destination, Rejection> {
        let version = single(headers, &headers::PROTOCOL_VERSION).map_err(Rejection::mismatch)?;
        let mut driver = Driver::new(self.server.clone()).map_err(|_| super::shutting_down())?;
        let era =
            self.check_headers(headers, version, &incoming, driver.config(), caller.as_deref())?;
        if matches!(&incoming, Incoming::Request { method, .. } if method == method::SUBSCRIPTIONS_LISTEN)
        {
            self.check_can_stream(caller.as_deref())?;
        }
        let opens_session =
            matches!(&incoming, Incoming::Request { method, .. } if method == method::INITIALIZE);
        let in_session = era == Era::Legacy
            && self.has_sessions
            && !matches!(incoming, Incoming::Invalid { .. });
        // A session bounds its own notifications, and its answers and cancellations must get in.
        let is_free = in_session
            && matches!(incoming, Incoming::Notification { .. } | Incoming::Response { .. });
        if !is_free && !admission.place.resize(1) {
            return Err(busy("requests"));
        }
        let mut from = Delivery { lane: LANE, version, identity: caller };
        if in_session && !opens_session {
            return Ok(Destination::Session);
        }
        if in_session {
            from.version = None;
            driver.deliver_read(&from, incoming);
            return Ok(Destination::Done(session::open(self, driver, from.identity.as_deref())));
        }
        if era == Era::Legacy {
            from.version = version.or(Some(DEFAULT_NEGOTIATED_VERSION));
        }
        driver.deliver_read(&from, incoming);
        // A listen stream holds its subscriptions, and no longer its body.
        let subscribed = driver.machine.subscription_bytes();
        if subscribed > 0 && !self.weigh(admission, subscribed) {
            return Err(busy("request_bytes"));
        }
        Ok(Destination::Alone(Box::new(driver), era))
    }
}

fn expects_answer(incoming: &Incoming<'_>) -> bool {
    match incoming {
        Incoming::Request { .. } | Incoming::Invalid { .. } => true,
        Incoming::Batch(members) => {
            members.iter().any(|member| expects_answer(&Incoming::single(member.get())))
        }
        _ => false,
    }
}

pub(super) fn busy(limit: &str) -> Rejection {
    Rejection::unavailable(format!("The server is busy, at the limit `{limit}`. Try again later"))
}
