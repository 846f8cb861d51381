//! The invariants of one side's traffic, stated once, for tests of any loop.

mod ledger;
mod validity;
mod violation;

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

pub use self::violation::{Violation, ViolationKind};
use self::{
    ViolationKind::{Invalid, Stray, Unanswered},
    ledger::{Asked, Ledger},
};
use crate::{
    Limits,
    codec::{Frame, Incoming},
    machine::rules::Feature,
    version::{Era, Revision},
    wire::{Message, Notification, Request, RequestId, Response, excerpt, meta, method},
};

const MODERN_KEYS: [&str; 3] =
    [meta::PROTOCOL_VERSION, meta::CLIENT_CAPABILITIES, meta::CLIENT_INFO];

/// Checks what one side of a connection sends, whatever its peer does.
///
/// - A request gets exactly one response, or at most one if it is cancelled.
/// - Nothing follows a call's cancel or response, but for the notice that ends a listen stream. An
///   error, a batch or a result that needs no handler may have been written before the cancel came.
/// - Each message is one line and fits the peer's revision. The exception is an error for an
///   unreadable id, which has no id. Progress grows, and no request's id is used twice.
#[derive(Debug, Default)]
pub struct Audit {
    is_server: bool,
    /// The revisions that the side speaks.
    pub revisions: Vec<Revision>,
    /// Its limits, which decide what it can read.
    pub limits: Limits,
    ledger: Ledger,
    /// The revision of each session so far. Calls outlive the session that they began in.
    sessions: Vec<Revision>,
    own_requests: BTreeSet<RequestId>,
    /// How many errors without an id are owed, and how many there may be.
    unnamed: (usize, usize),
    first: Option<Violation>,
}

impl Audit {
    /// For a server, or else a client, with every revision and the default limits.
    pub fn new(is_server: bool) -> Self {
        Self { is_server, revisions: Revision::all().collect(), ..Self::default() }
    }

    /// Notes a frame at the moment that the side takes it.
    pub fn received(&mut self, mut frame: Frame<'_>) {
        if !self.is_server {
            frame.mend_surrogates();
        }
        self.note(frame.read(&self.limits), false);
    }

    /// Checks a message or batch that the side has given, with or without its newline.
    pub fn sent(&mut self, line: &[u8]) {
        if let Err(violation) = self.judge(line.trim_ascii_end()) {
            let line = excerpt(&String::from_utf8_lossy(line));
            self.first.get_or_insert(violation.about(line.trim_end()));
        }
    }

    /// Gives the first violation so far.
    pub fn check(&self) -> Result<(), Violation> {
        self.first.clone().map_or(Ok(()), Err)
    }

    /// [`check`](Self::check), for a side that should have answered everything by now.
    pub fn finish(&self) -> Result<(), Violation> {
        self.check()?;
        match self.unnamed.0 {
            0 => self.ledger.check_settled(),
            _ => Err(Unanswered.because("an unreadable message got no error")),
        }
    }

    fn note(&mut self, incoming: Incoming<'_>, is_batched: bool) {
        let asked = |method: &str, era, revision, token| Asked {
            method: method.into(),
            era,
            revision,
            token,
            is_batched,
        };
        match incoming {
            Incoming::Request { id, method, params, .. } => {
                let modern = self.revisions.iter().copied().find(|it| it.era() == Era::Modern);
                let is_modern = params.meta.keys().any(|key| MODERN_KEYS.contains(&key));
                let (era, revision) = match modern.filter(|_| is_modern && self.is_server) {
                    Some(revision) => (Era::Modern, Some(revision)),
                    None if self.ledger.is_asked(method::INITIALIZE) => (Era::Legacy, None),
                    None => (Era::Legacy, self.sessions.last().copied()),
                };
                let token = params.meta.id(meta::PROGRESS_TOKEN).unwrap_or_default();
                self.ledger.open(id, asked(&method, era, revision, token));
            }
            Incoming::Notification { method, params, .. } => {
                if method == method::NOTIFICATIONS_CANCELLED
                    && let Ok(Some(id)) = params.members.id("requestId")
                {
                    self.ledger.cancel(&id, !is_batched);
                }
            }
            Incoming::Response { outcome, .. } if !self.is_server => {
                self.sessions.extend(outcome.into_value().ok().as_ref().and_then(agreed));
            }
            Incoming::Batch(members) => {
                self.unnamed.1 += 1;
                members.iter().for_each(|it| self.note(Incoming::single(it.get()), true));
            }
            Incoming::Invalid { id: Some(id), .. } if self.is_server => {
                self.ledger.open(id, asked("", Era::Legacy, None, None));
            }
            Incoming::Invalid { .. } if self.is_server => {
                self.unnamed = (self.unnamed.0 + usize::from(!is_batched), self.unnamed.1 + 1);
            }
            _ => {}
        }
    }

    fn judge(&mut self, line: &[u8]) -> Result<(), Violation> {
        valid(!line.contains(&b'\n') && !line.contains(&b'\r'), "a message spans lines")?;
        let messages = match serde_json::from_slice(line).map_err(|it| Invalid.because(it))? {
            Value::Array(members) => {
                let is_allowed = self.sessions.iter().any(|it| it.has(Feature::Batches));
                valid(is_allowed && !members.is_empty(), "no such batch can be sent")?;
                members
            }
            single => vec![single],
        };
        messages.into_iter().try_for_each(|message| {
            match Message::deserialize(message).map_err(|it| Invalid.because(it))? {
                Message::Request(request) => self.sent_request(request),
                Message::Notification(notification) => self.sent_notification(notification),
                Message::Response(response) => self.sent_response(response),
            }
        })
    }

    fn sent_request(&mut self, request: Request) -> Result<(), Violation> {
        let Request { id, method, params, .. } = request;
        valid(self.own_requests.insert(id), "the id was used before")?;
        let params = Value::from(params);
        let is_spoken = |it: &Revision| self.revisions.contains(it) && it.has_method(&method);
        let fits = match params["_meta"][meta::PROTOCOL_VERSION].as_str() {
            Some(version) if !self.is_server => {
                Revision::parse(version).filter(is_spoken).is_some_and(|it| it.era() == Era::Modern)
                    && params["_meta"][meta::CLIENT_CAPABILITIES].is_object()
            }
            _ if method == method::INITIALIZE => agreed(&params).as_ref().is_some_and(is_spoken),
            _ => self.sessions.iter().any(is_spoken),
        };
        valid(fits, "no agreed revision has this request")
    }

    fn sent_notification(&mut self, notification: Notification) -> Result<(), Violation> {
        let params = Value::from(notification.params);
        let id = |value: &Value| {
            RequestId::from_value(value).ok_or_else(|| Invalid.because("an id or token is missing"))
        };
        match (&*notification.method, params["_meta"].get(meta::SUBSCRIPTION_ID)) {
            (method::NOTIFICATIONS_PROGRESS, _) => {
                let done = params["progress"].as_f64();
                let done = done.ok_or_else(|| Invalid.because("`progress` is no number"))?;
                self.ledger.progress(&id(&params[meta::PROGRESS_TOKEN])?, done)
            }
            (method::NOTIFICATIONS_CANCELLED, None) => {
                match self.own_requests.contains(&id(&params["requestId"])?) {
                    true => Ok(()),
                    false => Err(Stray.because("it cancels a request that was never sent")),
                }
            }
            (method::NOTIFICATIONS_CANCELLED, Some(_)) | (_, None) => Ok(()),
            (_, Some(stream)) => self.ledger.check_listening(&id(stream)?),
        }
    }

    fn sent_response(&mut self, response: Response) -> Result<(), Violation> {
        let Some(id) = response.id else {
            let allowed = self.unnamed.1.checked_sub(1);
            let allowed = allowed.ok_or_else(|| Stray.because("nothing was unreadable"))?;
            self.unnamed = (self.unnamed.0.saturating_sub(1), allowed);
            self.ledger.excuse_batches();
            return Ok(());
        };
        let asked = self.ledger.respond(&id, response.outcome.is_ok())?;
        if let Ok(result) = &response.outcome
            && asked.iter().any(|it| it.method == method::INITIALIZE)
            && result.get("protocolVersion").is_some()
        {
            let session = agreed(result).filter(|it| self.revisions.contains(it));
            valid(session.is_some(), "it agrees to a revision that is not served")?;
            self.sessions.extend(session);
        }
        let checks = asked.iter().map(|it| validity::response(it, &response.outcome));
        checks.reduce(Result::or).unwrap_or(Ok(())).map_err(|fault| Invalid.because(fault))
    }
}

/// The revision in the parameters or the result of `initialize`.
fn agreed(object: &Value) -> Option<Revision> {
    Revision::parse(object["protocolVersion"].as_str()?).filter(|it| it.era() == Era::Legacy)
}

fn valid(holds: bool, fault: &str) -> Result<(), Violation> {
    validity::require(holds, fault).map_err(|fault| Invalid.because(fault))
}
