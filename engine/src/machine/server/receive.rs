//! Decides what each incoming message leads to: a response, a call or nothing.

use std::{sync::OnceLock, time::Duration};

use serde_json::value::RawValue;

use super::{
    CancelReason, Phase, RequestInfo, Route, ServerMachine,
    calls::NewCall,
    encode::{self, Encoded},
    peer::{self, Caller},
    progress::ProgressState,
    shutting_down,
};
use crate::{
    Now,
    codec::{Incoming, Params},
    machine::{Delivery, Diagnostic, rules::Feature},
    version::Era,
    wire::{Object, RequestId, RpcError, excerpt, meta, method},
};

/// One request on its way through the checks.
struct Request<'a> {
    id: &'a RequestId,
    method: &'a str,
    params: &'a Params<'a>,
    bytes: usize,
    from: &'a Delivery<'a>,
    route: Route,
}

/// The response to send now, or `None` if a call was opened to give it later.
type Served = Result<Option<Encoded>, RpcError>;

impl ServerMachine {
    pub(super) fn dispatch(&mut self, now: Now, from: &Delivery<'_>, incoming: Incoming<'_>) {
        self.dispatch_to(now, Route { lane: from.lane, batch: None }, from, incoming);
    }

    fn dispatch_to(&mut self, now: Now, route: Route, from: &Delivery<'_>, incoming: Incoming<'_>) {
        match incoming {
            Incoming::Request { id, method, params, bytes } => {
                let request =
                    Request { id: &id, method: &method, params: &params, bytes, from, route };
                let served = self.serve(&request);
                if let Some(response) =
                    served.unwrap_or_else(|it| Some(encode::error(Some(&id), &it)))
                {
                    self.send(route, response);
                }
            }
            Incoming::Notification { method, params } => self.notified(from, &method, &params),
            Incoming::Response { id, .. } => self.diagnose(Diagnostic::StrayResponse(id)),
            Incoming::Batch(members) => self.serve_batch(now, route, from, &members),
            Incoming::Invalid { id, error } => self.refuse(route, id.as_ref(), error),
            Incoming::Unanswerable(error) => self.diagnose(Diagnostic::BadInput(error)),
        }
    }

    fn refuse(&mut self, route: Route, id: Option<&RequestId>, error: RpcError) {
        self.send(route, encode::error(id, &error));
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
    fn notified(&mut self, from: &Delivery<'_>, method: &str, params: &Params<'_>) {
        if method == method::NOTIFICATIONS_CANCELLED
            && let Ok(Some(id)) = params.members.id("requestId")
            && let Some(call) = self.calls.find(id, from.lane)
        {
            self.cancel(call, CancelReason::Requested);
        }
    }

    fn serve(&mut self, request: &Request<'_>) -> Served {
        let Request { id, method, params, from, route, .. } = *request;
        if self.phase != Phase::Open {
            return Err(shutting_down());
        }
        if self.calls.is_in_flight(id, route.lane) {
            let id = excerpt(&id.to_string());
            return Err(RpcError::invalid_request(format!("The id {id} is already in flight")));
        }
        let modern = self.config.is_modern(params, from.version);
        if route.batch.is_some() {
            self.batches.check_room(&self.config.limits)?;
            if modern || method == method::INITIALIZE {
                return Err(RpcError::invalid_request("This request cannot be part of a batch"));
            }
        }
        let config = &*self.config;
        let caller = match method {
            _ if modern => self.peer.modern_caller(config, &params.meta, from.version)?,
            // These two need no session.
            method::INITIALIZE => {
                let revision = self.peer.initialize(config, &params.members)?;
                return Ok(Some(encode::result(id, revision, config, config.initialize(revision))));
            }
            method::PING => return Ok(Some(encode::bare_result(id, &Object::new()))),
            _ if !config.offers(method) => return Err(RpcError::method_not_found(method)),
            _ => self.peer.legacy_caller(config, from.version)?,
        };
        if !caller.revision.has_method(method) || !config.offers(method) {
            return Err(RpcError::method_not_found(method));
        }
        self.serve_method(request, caller)
    }

    fn serve_method(&mut self, request: &Request<'_>, caller: Caller) -> Served {
        let (config, id, revision) = (&*self.config, request.id, caller.revision);
        let params = &request.params.members;
        match request.method {
            method::SERVER_DISCOVER => {
                Ok(Some(encode::result(id, revision, config, config.discover(revision))))
            }
            method::TOOLS_LIST => {
                let cursor = params.text("cursor")?;
                let page =
                    config.tools.page(revision, cursor.as_deref(), config.limits.page_size)?;
                Ok(Some(encode::page(id, revision, config, &page)))
            }
            method::TOOLS_CALL => {
                let name = params.required_text("name")?;
                let arguments = params.object("arguments")?.unwrap_or("{}");
                let (name, tool) = config.tools.get(&name).ok_or_else(|| {
                    RpcError::invalid_params(format!("Unknown tool: {}", excerpt(&name)))
                })?;
                let (name, timeout) = (Some(name.clone()), tool.timeout);
                let info = RequestInfo { name, ..describe(request, caller, method::TOOLS_CALL) };
                self.open_call(request, info, arguments.to_owned(), timeout)
            }
            other => Err(RpcError::method_not_found(other)),
        }
    }

    fn open_call(
        &mut self,
        request: &Request<'_>,
        info: RequestInfo,
        arguments: String,
        timeout: Option<Duration>,
    ) -> Served {
        let limits = &self.config.limits;
        let token = request.params.meta.id(meta::PROGRESS_TOKEN)?;
        let call = NewCall {
            info,
            identity: request.from.identity.clone(),
            arguments,
            route: request.route,
            bytes: request.bytes,
            timeout: timeout.unwrap_or(limits.call_timeout),
            progress: token.map(ProgressState::new),
        };
        self.calls.enqueue(call, limits)?;
        if let Some(batch) = request.route.batch {
            self.batches.hold(batch);
        }
        Ok(None)
    }
}

fn describe(request: &Request<'_>, caller: Caller, method: &'static str) -> RequestInfo {
    let legacy = caller.revision.era() == Era::Legacy;
    RequestInfo {
        id: request.id.clone(),
        method: method.into(),
        name: None,
        revision: caller.revision,
        client: caller.client,
        other_meta: request.params.meta.to_text(|key| legacy || !peer::is_modern_key(key)).into(),
        meta: OnceLock::new(),
    }
}
