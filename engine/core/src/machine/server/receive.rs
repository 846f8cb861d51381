//! Decides what each incoming message leads to: a response, a call or nothing.

use serde_json::value::RawValue;

use super::{
    Call, CancelReason, OpenCall, Phase, Route, ServerEffect, ServerMachine, encode,
    methods::{Request, Served, Work, severity},
    reply::Expected,
    shutting_down,
    target::Refusal,
};
use crate::{
    Now,
    codec::Incoming,
    machine::{Delivery, Diagnostic, rules::Feature},
    wire::{Object, RequestId, RpcError, excerpt, method},
};

impl ServerMachine {
    /// Gives a call that could run at once, and queues any other.
    pub(super) fn dispatch(
        &mut self,
        now: Now,
        route: Route,
        from: &Delivery<'_>,
        incoming: Incoming<'_>,
    ) -> Option<(Call, OpenCall)> {
        match incoming {
            Incoming::Request { id, method, params, bytes } => {
                let request =
                    Request { now, id: &id, method: &method, params: &params, bytes, from, route };
                let response = match self.serve(&request) {
                    Ok(Served::Call(mut call, mut open)) => {
                        self.number(&mut call, &mut open);
                        if self.may_run_now(&mut call, &mut open) {
                            return Some((call, open));
                        }
                        match self.queue(call, open) {
                            Ok(()) => return None,
                            Err(refusal) => encode::refusal(Some(&id), refusal),
                        }
                    }
                    Ok(Served::Later) => return None,
                    Ok(Served::Response(response)) => {
                        match self.check_room_for(response.json.len()) {
                            Ok(()) => response,
                            Err(busy) => encode::refusal(Some(&id), busy.into()),
                        }
                    }
                    Err(refusal) => encode::refusal(Some(&id), refusal),
                };
                if self.config.reports_served {
                    let error = response.error_code();
                    self.effects.push_back(ServerEffect::Served {
                        id,
                        method: excerpt(&method),
                        error,
                    });
                }
                self.send(route, response);
            }
            Incoming::Notification { method, params, bytes } => {
                let route = Route { batch: None, ..route };
                self.notified(&Request {
                    now,
                    id: &0.into(),
                    method: &method,
                    params: &params,
                    bytes,
                    from,
                    route,
                });
            }
            Incoming::Response { id, outcome } => self.answered(id, outcome),
            Incoming::Batch(members) => self.serve_batch(now, route, from, &members),
            Incoming::Invalid { id, error } => self.refuse(route, id.as_ref(), error),
            Incoming::Unanswerable(error) => self.diagnose(Diagnostic::BadInput(error)),
        }
        None
    }

    fn number(&mut self, call: &mut Call, open: &mut OpenCall) {
        open.call = self.calls.mint();
        call.number = open.call.number();
    }

    /// A member of a batch is queued in any case, since no response of its own will follow it.
    fn may_run_now(&mut self, call: &mut Call, open: &mut OpenCall) -> bool {
        open.route.batch.is_none()
            && self.calls.has_room(open.bytes, &self.config.limits)
            && self.reserve_for(call, open)
    }

    fn queue(&mut self, mut call: Call, open: OpenCall) -> Result<(), Refusal> {
        let batch = open.route.batch;
        if batch.is_some() {
            call.extras().is_batched = true;
        }
        self.calls.enqueue(call, open, &self.config.limits)?;
        if let Some(batch) = batch {
            self.batches.hold(batch);
        }
        Ok(())
    }

    fn refuse(&mut self, route: Route, id: Option<&RequestId>, error: RpcError) {
        self.send(route, encode::refusal(id, Refusal::Malformed(error.clone())));
        self.diagnose(Diagnostic::BadInput(error));
    }

    fn serve_batch(&mut self, now: Now, route: Route, from: &Delivery<'_>, members: &[&RawValue]) {
        let members = || members.iter().map(|member| Incoming::single(member.get()));
        let revision = self.peer.legacy_revision(from.version);
        let allowed = match revision.is_some_and(|revision| revision.has(Feature::Batches)) {
            true => self.batches.check_room(&self.config.limits),
            false => Err(RpcError::invalid_request(
                "This revision has no batches; send each message on its own",
            )),
        };
        match allowed {
            Ok(()) => {
                let route = Route { batch: Some(self.batches.open()), ..route };
                for member in members() {
                    self.dispatch(now, route, from, member);
                    // A call with room to run must not take the next one's place in the queue.
                    self.settle(now.tick());
                }
                self.release(route);
            }
            Err(error) if members().all(|member| matches!(member, Incoming::Response { .. })) => {
                self.diagnose(Diagnostic::BadInput(error));
            }
            Err(error) => self.refuse(route, None, error),
        }
    }

    /// A cancellation that is late, unknown or malformed is ignored (basic/patterns/cancellation).
    fn notified(&mut self, notification: &Request<'_>) {
        let Request { method, params, from, .. } = *notification;
        if method == method::NOTIFICATIONS_CANCELLED
            && let Ok(Some(id)) = params.members.id("requestId")
            && let Some(call) = self.calls.find(id, from.lane)
        {
            self.cancel(call, CancelReason::Requested);
        } else if self.config.notifications.contains(method) && self.phase == Phase::Open {
            let work = Work::custom(notification, Expected::Nothing);
            let served =
                self.config.open_call(notification, self.peer.notifier(from.version), work);
            let queued = served.and_then(|served| {
                let Served::Call(mut call, mut open) = served else { return Ok(()) };
                self.number(&mut call, &mut open);
                self.queue(call, open)
            });
            if let Err(Refusal::Error(error)) = queued {
                self.diagnose(Diagnostic::BadInput(error));
            }
        }
    }

    fn serve(&mut self, request: &Request<'_>) -> Result<Served, Refusal> {
        let Request { id, method, params, from, route, .. } = *request;
        let malformed = |message| Err(Refusal::Malformed(RpcError::invalid_request(message)));
        let empty = || Ok(Served::Response(encode::bare_result(id, &Object::new())));
        if self.phase != Phase::Open {
            return Err(shutting_down().into());
        }
        if self.calls.is_in_flight(id, route.lane) {
            return malformed(format!("The id {} is already in flight", excerpt(&id.to_string())));
        }
        let modern = self.config.is_modern(params, from.version);
        if route.batch.is_some() {
            self.batches.check_room(&self.config.limits)?;
            if modern || method == method::INITIALIZE {
                return malformed("This request cannot be part of a batch".into());
            }
        }
        let config = &*self.config;
        let caller = match method {
            _ if modern => self.peer.modern_caller(config, &params.meta, from.version),
            // These two need no session.
            method::INITIALIZE => return self.initialize(request),
            method::PING => return empty(),
            _ if !config.offers(method) => return Err(RpcError::method_not_found(method).into()),
            _ => self.peer.legacy_caller(config, from.version),
        };
        let caller = caller.map_err(Refusal::Malformed)?;
        let revision = caller.revision;
        if !revision.has_method(method) || !config.offers(method) {
            return Err(RpcError::method_not_found(method).into());
        }
        // Only the first three leave anything with the connection.
        let served = match method {
            method::SUBSCRIPTIONS_LISTEN => self.listen(request, &caller),
            method::RESOURCES_SUBSCRIBE | method::RESOURCES_UNSUBSCRIBE => self.subscribe(request),
            method::LOGGING_SET_LEVEL => {
                self.peer.log_level = Some(severity(&params.members.required_text("level")?)?);
                empty()
            }
            _ => config.serve(request, caller),
        };
        served.map_err(|refusal| match refusal {
            Refusal::Error(error) => revision.convert_error(error).into(),
            refusal => refusal,
        })
    }

    /// A transport that names a version has no session of its own to keep.
    fn initialize(&mut self, request: &Request<'_>) -> Result<Served, Refusal> {
        let revision = self.peer.initialize(&self.config, &request.params.members)?;
        let has_session = request.from.version.is_none();
        if has_session {
            self.sessions_begun = self.sessions_begun.saturating_add(1);
            self.subscribe_session();
        }
        let result = self.config.initialize(revision, has_session);
        Ok(Served::Response(encode::result(request.id, revision, &self.config, result)))
    }
}
