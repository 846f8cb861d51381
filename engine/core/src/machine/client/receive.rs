//! Sorts what a server sends.

use super::{
    ClientEffect, ClientError, ClientMachine, Opening, OperationId, RawResult, table::Work,
};
use crate::{
    codec::{Frame, Incoming, Outcome, Params},
    machine::{Change, Diagnostic},
    wire::{Notification, RequestId, RpcError, meta, method},
};

impl ClientMachine {
    pub(super) fn dispatch(&mut self, incoming: Incoming<'_>) {
        match incoming {
            Incoming::Response { id, outcome } => self.response(id, outcome),
            Incoming::Notification { method, params, .. } => {
                self.notified(&method, &params).unwrap_or_else(|error| self.diagnose_input(error));
            }
            Incoming::Request { id, method, params, bytes } => {
                self.requested(id, &method, &params, bytes)
            }
            Incoming::Batch(members) => {
                members.iter().for_each(|it| self.dispatch(Incoming::single(it.get())))
            }
            // It may be a line of a log, and an answer to that could start a loop.
            Incoming::Invalid { error, .. } | Incoming::Unanswerable(error) => {
                self.diagnose_input(error)
            }
        }
    }

    /// Looks for a response in a line that is no JSON. Nothing else is taken from it, since a log
    /// may quote what the client has sent, nor is a damaged one after noise, since a log may
    /// abridge a sound one.
    pub(super) fn salvage(&mut self, line: &[u8], error: RpcError) {
        self.diagnose_input(error.clone());
        let Some(start) = line.iter().position(|byte| *byte == b'{') else { return };
        let (noise, rest) = (&line[..start], Frame::from_bytes(&line[start..]));
        let found = match noise.trim_ascii() {
            b"" | b"\xef\xbb\xbf" => Incoming::damaged(rest.as_bytes(), error),
            _ => rest.read(&self.config.limits),
        };
        if let Incoming::Response { id: id @ Some(_), outcome } = found {
            self.response(id, outcome);
        }
    }

    /// An error with no id is about a message that the server could not read. That is known only
    /// if just one request can be meant.
    fn unaddressed(&mut self, error: RpcError) {
        self.diagnose_input(error.clone());
        if let Some(request) = self.origins.reading {
            return self.responded(request, Err(error.into()));
        }
        // That one was read, and had no id: some servers answer notifications.
        if error.code == RpcError::METHOD_NOT_FOUND {
            return;
        }
        let opening = self.opening().into_iter().flat_map(Opening::requests);
        let was_read = |id: &OperationId| {
            let work = self.open.get(id).map(|open| &open.work);
            matches!(work, Some(Work::Subscription(it)) if it.is_in_place())
        };
        let unread = self.requests.iter().filter(|(_, id)| !was_read(id)).map(|(it, _)| *it);
        let sent = unread.chain(opening).filter(|it| *it <= self.outbox.last_sent);
        if let [request] = Vec::from_iter(sent.take(2))[..] {
            self.responded(request, Err(error.into()));
        }
    }

    fn response(&mut self, id: Option<RequestId>, outcome: Outcome<'_>) {
        // Some servers turn every id into a string.
        let request = id.as_ref().and_then(|id| id.as_u64().or_else(|| id.as_str()?.parse().ok()));
        let outcome = match outcome {
            Outcome::Result(result) => Ok(result),
            Outcome::Error(error) if id.is_none() => return self.unaddressed(error),
            Outcome::Error(error) => Err(error.into()),
            Outcome::Malformed(error) => Err(ClientError::protocol(format!(
                "the server's response was refused: {}",
                error.message
            ))),
        };
        match request.filter(|request| *request <= self.outbox.last_sent) {
            Some(request) => self.responded(request, outcome),
            None => super::diagnose(&mut self.effects, Diagnostic::StrayResponse(id)),
        }
    }

    pub(super) fn operation_of(&self, request: Option<RequestId>) -> Option<OperationId> {
        self.requests.get(&request?.as_u64()?).copied()
    }

    #[cfg(feature = "http-client")]
    pub(super) fn may_repeat(&self, request: &RequestId) -> bool {
        let open = self.operation_of(Some(request.clone())).and_then(|id| self.open.get(&id));
        open.is_some_and(|open| open.spec.may_repeat())
    }

    fn notified(&mut self, method: &str, params: &Params<'_>) -> Result<(), RpcError> {
        let stream_id = params.meta.id(meta::SUBSCRIPTION_ID)?;
        let stream = self.operation_of(stream_id.clone());
        if let Some(stream) = stream {
            self.heard_on_listen_stream(stream);
        }
        match method {
            method::NOTIFICATIONS_PROGRESS => {
                let operation = self.operation_of(params.members.id(meta::PROGRESS_TOKEN)?);
                if let Some(operation) = operation
                    .filter(|id| self.open.get(id).is_some_and(|it| it.spec.wants_progress))
                {
                    self.effects.push_back(ClientEffect::Progress {
                        operation,
                        progress: params.members.parse_all()?,
                    });
                }
            }
            method::NOTIFICATIONS_CANCELLED => self.cancelled(params.members.id("requestId")?),
            method::NOTIFICATIONS_SUBSCRIPTIONS_ACKNOWLEDGED => {
                let granted = params.members.parse("notifications")?.unwrap_or_default();
                stream.into_iter().for_each(|stream| self.acknowledged(stream, &granted));
            }
            _ => {
                if let Some(change) = Change::read(method, &params.members)? {
                    self.changed(stream, &change);
                }
                if stream.is_some() || stream_id.is_none() {
                    let params = params.to_object()?;
                    self.deliver(Notification { params, ..Notification::new(method) });
                }
            }
        }
        Ok(())
    }

    /// A modern server ends a listen stream this way, and a legacy one withdraws its question.
    fn cancelled(&mut self, id: Option<RequestId>) {
        let is_stream = |id: &OperationId| {
            self.open.get(id).is_some_and(|it| matches!(it.work, Work::Subscription(_)))
        };
        match (self.operation_of(id.clone()).filter(is_stream), id) {
            (Some(stream), Some(id)) => {
                id.as_u64().map(|request| self.settle_request(request));
                self.listen_ended(stream, RawResult("{}".into()));
            }
            (_, Some(id)) => self.withdraw_live(Some(&id)),
            (_, None) => {}
        }
    }

    pub(super) fn diagnose_input(&mut self, error: RpcError) {
        super::diagnose(&mut self.effects, Diagnostic::BadInput(error));
    }
}
