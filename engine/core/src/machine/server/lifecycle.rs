//! Moves a call from one stage to the next.
//!
//! ```text
//!             ┌──────── cancelled, or its lane closes ────────┐
//! request ─► queued ─► running ─► answered ─► transmitted ─► forgotten
//!               └─────────┴─ timeout, shutdown: answered with an error
//! ```
//!
//! One that is [admitted](ServerMachine::admit) and answered at once skips all of that.
//! A call that is [held](ServerMachine::hold) also keeps its place among the running ones until its
//! work has ended, although its peer hears no more of it.

use super::{
    CallId, CancelReason, OpenCall, Phase, Reply, Route, ServerEffect, ServerMachine,
    encode::{self, Encoded},
    outbox::Item,
    reply::{Body, Expected},
};
use crate::{Tick, machine::Diagnostic, wire::RpcError};

impl OpenCall {
    /// `reply`, held to the types of its entry, and the cause of a failure that the client is not
    /// told. A machine does this itself, and yields the cause as an effect.
    pub fn check(&self, mut reply: Reply) -> (Reply, Option<Diagnostic>) {
        if let Expected::Tool(Some(typed)) = &self.expected {
            reply = typed.check(reply).into();
        }
        let cause = match &mut reply.0 {
            Body::Unexpected(cause) => cause.take(),
            Body::Text(_) | Body::Structured(_)
                if !matches!(self.expected, Expected::Tool(_) | Expected::Nothing) =>
            {
                let cause = "only a tool's reply can be text or structured content: see `Call`";
                return (reply, Some(Diagnostic::Handler(cause.into())));
            }
            #[cfg(feature = "questions")]
            Body::Unanswered => Some("a call with open questions must be given to `finish`".into()),
            _ => None,
        };
        match cause {
            Some(cause) => (Reply::unexpected(), Some(Diagnostic::Handler(cause))),
            None => (reply, None),
        }
    }
}

impl ServerMachine {
    /// Starts the calls that now have room, and closes if that was all that remained.
    pub(super) fn settle(&mut self, now: Tick) {
        self.backlog.now = now;
        self.count_unsent();
        while let Some(call) = self.calls.start_next(now, &self.config.limits) {
            self.effects.push_back(ServerEffect::Call(call));
        }
        if self.phase == Phase::Draining && !self.calls.has_work() {
            self.close();
        }
    }

    pub(super) fn send_reply(&mut self, call: CallId, reply: Reply) {
        self.wind_up(call);
        let Some(open) = self.calls.finish(call) else { return };
        if matches!(open.expected, Expected::Nothing) {
            self.forget(call);
            return;
        }
        let (reply, fault) = open.check(reply);
        #[cfg(feature = "audit")]
        self.record.note(fault.as_ref());
        open.learn_from(&reply);
        let response = encode::reply(open, &self.config, reply);
        let route = open.route;
        self.effects.extend(fault.map(ServerEffect::Diagnostic));
        // The call stays on the books until its response goes out, so a cancel can still stop it.
        match route.batch {
            Some(batch) => self.batches.add(batch, Some(call), response),
            None => self.outbox.push(route.lane, Item::Response(call, response)),
        }
        self.count_unsent();
        self.release(route);
    }

    /// Stops a call on this side's decision, so the peer is told.
    pub(super) fn abort(&mut self, call: CallId, reason: CancelReason, error: RpcError) {
        self.stop_work(call, reason);
        self.send_reply(call, error.into());
    }

    fn stop_work(&mut self, call: CallId, reason: CancelReason) {
        if self.calls.running(call).is_some() && !self.backlog.waiting.contains_key(&call) {
            let is_final = !self.calls.keep_if_held(call);
            self.effects.push_back(ServerEffect::Cancel { call, reason, is_final });
        }
    }

    /// Ends the hold on a call whose time is up.
    pub(super) fn give_up(&mut self, call: CallId, reason: CancelReason) {
        if let Some(lane) = self.calls.release(call) {
            self.outbox.touch(lane);
            self.effects.push_back(ServerEffect::Cancel { call, reason, is_final: true });
        }
    }

    /// Stops a call that the peer no longer wants, so nothing more is sent for it.
    pub(super) fn cancel(&mut self, call: CallId, reason: CancelReason) {
        self.stop_work(call, reason);
        self.wind_up(call);
        if let Some(route) = self.forget(call)
            && route.batch.is_some_and(|batch| !self.batches.withdraw(batch, call))
        {
            self.release(route);
        }
    }

    pub(super) fn forget(&mut self, call: CallId) -> Option<Route> {
        let open = self.calls.remove(call)?;
        self.outbox.touch(open.route.lane);
        self.subscriptions.remove_all(call, &mut self.effects);
        Some(open.route)
    }

    pub(super) fn send(&mut self, route: Route, response: Encoded) {
        match route.batch {
            Some(batch) => self.batches.add(batch, None, response),
            None => self.outbox.push(route.lane, Item::Message(response)),
        }
        self.count_unsent();
    }

    /// One member fewer holds up the route's batch, if it has one.
    pub(super) fn release(&mut self, route: Route) {
        let Some(batch) = route.batch else { return };
        let most_bytes = self.output_budget().batch_bytes();
        if let Some((responses, calls)) = self.batches.release(batch, most_bytes) {
            for call in calls {
                self.calls.remove(call);
            }
            self.outbox.push(route.lane, Item::Message(responses));
        }
    }

    /// The message for what has left the outbox, unless it is no longer wanted.
    pub(super) fn take_item(&mut self, item: Item) -> Option<Encoded> {
        match item {
            Item::Message(message) => Some(message),
            Item::Response(call, response) => self.forget(call).map(|_| response),
            Item::Related(call, message) => self.calls.get_mut(call).map(|_| message),
            Item::Question(question, request) => self.questions.get_mut(&question).map(|it| {
                it.is_sent = true;
                request
            }),
            Item::Change(subscriber, change) => {
                let task = self.subscriptions.take(subscriber, &change)?;
                let may_hear = self.may_hear(subscriber, &change);
                let stream = self.calls.get_mut(subscriber).map(|row| &row.open.id);
                may_hear.then(|| encode::change(&change, task, stream))
            }
            Item::Progress(call) => self.calls.get_mut(call).and_then(|row| {
                Some(encode::progress(row.open.progress.as_mut()?.take()?, row.open.revision))
            }),
        }
    }
}
