//! Lets the fuzzer see what the handlers of a server are doing.

use std::sync::{
    Arc, Mutex, Weak,
    atomic::{AtomicU64, Ordering},
};

use serde_json::Value;

use super::{Context, Server, context::CallState, handler::Erased};
use crate::{
    machine::{Inventory, Offered, RequestInfo},
    runtime::lock,
};

#[derive(Default)]
pub(crate) struct Probe {
    entered: AtomicU64,
    calls: Mutex<Vec<Weak<CallState>>>,
}

/// What only the authoring API knows of a handler.
pub(crate) struct HandlerFacts {
    pub(crate) input: Value,
    pub(crate) is_local: bool,
    /// The arguments that have a completer, and whether that is local.
    pub(crate) completers: Vec<(String, bool)>,
}

/// A call that has not ended.
pub(crate) struct RunningCall {
    pub(crate) request: RequestInfo,
    pub(crate) template: Option<String>,
    /// It waits for a timer, an answer or its cancellation. All of these listen for the cancellation.
    pub(crate) waits_for_engine: bool,
}

impl Probe {
    pub(super) fn note_start(&self, cx: &Context) {
        lock(&self.calls).push(Arc::downgrade(&cx.call));
    }

    pub(super) fn note_entry(&self) {
        self.entered.fetch_add(1, Ordering::Relaxed);
    }

    /// How often a handler has been given arguments that passed their checks.
    pub(crate) fn entered(&self) -> u64 {
        self.entered.load(Ordering::Relaxed)
    }

    pub(crate) fn is_busy(&self) -> bool {
        let mut calls = lock(&self.calls);
        calls.retain(|call| call.upgrade().is_some_and(|call| !call.has_ended()));
        !calls.is_empty()
    }

    pub(crate) fn running(&self) -> Vec<RunningCall> {
        if !self.is_busy() {
            return Vec::new();
        }
        let describe = |call: Arc<CallState>| RunningCall {
            request: call.admitted.request().clone(),
            template: call.admitted.template().map(Into::into),
            waits_for_engine: call.cancellation.has_listeners(),
        };
        lock(&self.calls).iter().filter_map(Weak::upgrade).map(describe).collect()
    }
}

impl RunningCall {
    /// As the author knows it: the template, the tool, prompt or URI, or else the method.
    pub(crate) fn name(&self) -> &str {
        self.template.as_deref().or(self.request.name()).unwrap_or(self.request.method())
    }
}

impl HandlerFacts {
    fn new(handler: &Erased) -> Self {
        let completers = &handler.settings.completers;
        let completers = completers.names().zip(completers.handlers());
        Self {
            input: handler.input.checked().clone(),
            is_local: handler.settings.is_local,
            completers: completers.map(|(name, it)| (name.clone(), it.settings.is_local)).collect(),
        }
    }

    pub(crate) fn of<T>(entry: &Offered<T>) -> Option<Self> {
        entry.attachment()?.downcast_ref().map(Self::new)
    }
}

impl super::ServerBuilder {
    /// By their prefixes.
    pub(crate) fn unconnected_upstreams(&self) -> Vec<String> {
        #[cfg(feature = "gateway")]
        return self
            .upstreams
            .iter()
            .filter(|it| !it.1.is_connected())
            .map(|it| it.0.clone())
            .collect();
        #[cfg(not(feature = "gateway"))]
        Vec::new()
    }
}

impl Server {
    pub(crate) fn inventory(&self) -> Inventory {
        self.shared.offer.current().1.config.inventory()
    }

    /// Of a source's handler, or of a method or notification of the author's own.
    pub(crate) fn facts_of_method(&self, method: &str) -> Option<HandlerFacts> {
        self.shared.offer.current().1.handler_of(method).map(HandlerFacts::new)
    }

    /// Whether it knows who calls, and who that is on a transport without tokens.
    pub(crate) fn callers(&self) -> (bool, Option<&crate::machine::Identity>) {
        let local = self.shared.local_identity.as_deref();
        (self.shared.auth.is_some() || local.is_some(), local)
    }
}
