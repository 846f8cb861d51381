//! Decides what each incoming message leads to: a response, a call or nothing.

use serde_json::value::RawValue;

use super::{
    CancelReason, Phase, Route, ServerEffect, ServerMachine,
    encode::{self, Encoded},
    methods::Work,
    reply::Expected,
    shutting_down,
    target::Refusal,
};
use crate::{
    Now,
    codec::{Incoming, Params},
    machine::{Delivery, Diagnostic, Identity, rules::Feature},
    wire::{Object, RequestId, RpcError, excerpt, method},
};

/// One request on its way through the checks.
pub(super) struct Request<'a> {
    pub(super) now: Now,
    pub(super) id: &'a RequestId,
    pub(super) method: &'a str,
    pub(super) params: &'a Params<'a>,
    pub(super) bytes: usize,
    pub(super) from: &'a Delivery<'a>,
    pub(super) route: Route,
}

impl Request<'_> {
    pub(super) fn identity(&self) -> Option<&Identity> {
        self.from.identity.as_deref()
    }
}

/// The response to send now, or `None` if a call was opened to give it later.
pub(super) type Served = Result<Option<Encoded>, Refusal>;

impl ServerMachine {
    pub(super) fn dispatch(&mut self, now: Now, from: &Delivery<'_>, incoming: Incoming<'_>) {
        self.dispatch_to(now, Route { lane: from.lane, batch: None }, from, incoming);
    }

    fn dispatch_to(&mut self, now: Now, route: Route, from: &Delivery<'_>, incoming: Incoming<'_>) {
        match incoming {
            Incoming::Request { id, method, params, bytes } => {
                let request =
                    Request { now, id: &id, method: &method, params: &params, bytes, from, route };
                let refuse = |refusal| Some(encode::refusal(Some(&id), refusal));
                let Some(response) = self.serve(&request).unwrap_or_else(refuse) else { return };
                if self.config.reports_served {
                    let (method, error) = (excerpt(&method), response.error_code());
                    self.effects.push_back(ServerEffect::Served { id, method, error });
                }
                self.send(route, response);
            }
            Incoming::Notification { method, params, bytes } => {
                let (id, route) = (&0.into(), Route { batch: None, ..route });
                self.notified(&Request {
                    now,
                    id,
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
                    self.dispatch_to(now, route, from, member);
                    // A call with room to run must not take the next one's place in the queue.
                    self.settle(now);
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
            let caller = self.peer.notifier(from.version);
            if let Err(Refusal::Error(error)) = self.open_call(notification, caller, work) {
                self.diagnose(Diagnostic::BadInput(error));
            }
        }
    }

    fn serve(&mut self, request: &Request<'_>) -> Served {
        let Request { id, method, params, from, route, .. } = *request;
        let malformed = |message| Err(Refusal::Malformed(RpcError::invalid_request(message)));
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
            method::PING => return Ok(Some(encode::bare_result(id, &Object::new()))),
            _ if !config.offers(method) => return Err(RpcError::method_not_found(method).into()),
            _ => self.peer.legacy_caller(config, from.version),
        };
        let caller = caller.map_err(Refusal::Malformed)?;
        let revision = caller.revision;
        if !revision.has_method(method) || !config.offers(method) {
            return Err(RpcError::method_not_found(method).into());
        }
        self.serve_method(request, caller).map_err(|refusal| match refusal {
            Refusal::Error(error) => revision.convert_error(error).into(),
            refusal => refusal,
        })
    }

    /// A transport that names a version has no session of its own to keep.
    fn initialize(&mut self, request: &Request<'_>) -> Served {
        let revision = self.peer.initialize(&self.config, &request.params.members)?;
        let has_session = request.from.version.is_none();
        if has_session {
            self.subscribe_session();
        }
        let result = self.config.initialize(revision, has_session);
        Ok(Some(encode::result(request.id, revision, &self.config, result)))
    }
}
