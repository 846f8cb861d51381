//! What a response leads to: a result, a further request, or the same one again.

use std::time::Duration;

use super::{
    ClientError, ClientMachine, Operation, OperationId, RawResult,
    opening::supported_versions,
    operation::Goal,
    questions::read_questions,
    subscriptions::Subscription,
    table::{Owner, Work},
};
use crate::{
    codec::Params,
    version::HEADER_MISMATCH_CODE,
    wire::{ResultType, excerpt, method},
};

/// How often one operation is sent again, for whatever reasons.
pub(super) const MAX_RETRIES: u8 = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// A listen stream that has lasted this long starts its retries anew, since each token ends one.
pub(super) const SOUND_STREAM: Duration = Duration::from_secs(1);

impl ClientMachine {
    pub(super) fn responded(&mut self, request: u64, outcome: Result<&str, ClientError>) {
        if self.opens_with(request) {
            return self.opening_answered(request, outcome);
        }
        let Some(id) = self.settle_request(request) else { return };
        let outcome = outcome.and_then(|json| self.advance(id, json));
        outcome.unwrap_or_else(|error| self.recover(id, error));
    }

    /// A result is read by what was asked for, never by what it looks like.
    fn advance(&mut self, id: OperationId, json: &str) -> Result<(), ClientError> {
        let result = Params::of(json).map_err(|cause| ClientError::malformed("result", cause))?;
        let is_modern = self.is_modern();
        let kind = result
            .members
            .text("resultType")
            .map_err(|it| ClientError::malformed("result", it.message))?;
        let kind = kind.filter(|kind| is_modern && kind != ResultType::COMPLETE.as_str());
        let Some(open) = self.open.get_mut(&id) else { return Ok(()) };
        let can_ask = method::allows_questions(&open.spec.method);
        let is_task = |kind: &str| {
            kind == ResultType::TASK.as_str() && open.spec.method == method::TOOLS_CALL
        };
        match (kind.as_deref(), &open.work) {
            (_, Work::Task(_)) => self.polled(id, &result.members)?,
            (None, Work::Subscription(_)) => self.listen_ended(id, RawResult(json.to_owned())),
            (None, Work::Pages(_)) => self.paged(id, &result.members)?,
            (_, Work::Plain) if open.spec.goal == Goal::FirstResponse => {
                self.finish(id, Ok(RawResult(json.to_owned())));
            }
            (Some(kind), _) if kind == ResultType::INPUT_REQUIRED.as_str() && can_ask => {
                let asked = read_questions(json)?;
                self.begin_round(id, asked.input_requests.unwrap_or_default(), asked.request_state)?
            }
            (Some(kind), _) if is_task(kind) && open.spec.goal == Goal::Result => {
                self.follow_task(id, &result.members)?
            }
            (Some(kind), _) if is_task(kind) => self.finish(id, Ok(RawResult(json.to_owned()))),
            (Some(kind), _) => {
                let (method, kind) = (&open.spec.method, excerpt(kind));
                return Err(ClientError::protocol(format!(
                    "`{method}` cannot have a result of the type `{kind}`"
                )));
            }
            _ => {
                let raw = RawResult(json.to_owned());
                if open.spec.method == method::RESOURCES_READ && open.rounds == 0 {
                    let expiry = self.now + super::cache::ttl(&result.members);
                    self.cache.put(open, &raw, (self.now, expiry), &self.config.limits);
                }
                self.finish_checked(id, raw);
            }
        }
        Ok(())
    }

    /// Sends a failed request again where that is known to be safe and may help.
    fn recover(&mut self, id: OperationId, error: ClientError) {
        let (current, reconnect) = (self.revision(), self.reconnect());
        let offered = supported_versions(&error).map(|it| self.best_of(&it));
        let Some(open) = self.open.get_mut(&id) else { return };
        if let Work::Task(polling) = &mut open.work
            && let Some(pause) = polling.forgive(&error)
        {
            return self.send_after(id, pause);
        }
        if let Work::Subscription(it) = &open.work
            && it.is_in_place()
            && self.now.since(it.confirmed_at) >= SOUND_STREAM
        {
            open.retries = 0;
        }
        open.retries = open.retries.saturating_add(1);
        let is_subscribed = matches!(&open.work, Work::Subscription(it) if it.is_announced());
        let lacks_headers =
            error.code() == Some(HEADER_MISMATCH_CODE) && open.spec.method == method::TOOLS_CALL;
        if let Some(reconnect) = reconnect.filter(|_| is_subscribed && error.may_pass()) {
            let pause = reconnect.pause(open.retries.into());
            self.subscription(id).map(Subscription::suspend);
            return self.send_after(id, pause);
        }
        match offered {
            _ if open.retries > MAX_RETRIES => self.finish(id, Err(error)),
            Some(Ok(revision)) => {
                if current.is_some_and(|current| current != revision) {
                    self.open(Some(revision));
                }
                self.send(id);
            }
            _ if lacks_headers && open.retries == 1 => {
                self.begin(Operation::request(method::TOOLS_LIST).fresh(), Owner::Call(id));
            }
            // These have had their attempts, or someone waits to hear of the failure.
            _ if !matches!(open.owner, Owner::Caller | Owner::Subscription(_))
                || matches!(open.work, Work::Task(_)) =>
            {
                self.finish(id, Err(error))
            }
            _ if error.is_transient() && (open.spec.may_repeat() || is_subscribed) => {
                let pause = RETRY_PAUSE * u32::from(open.retries);
                self.send_after(id, pause);
            }
            _ => self.finish(id, Err(error)),
        }
    }
}
