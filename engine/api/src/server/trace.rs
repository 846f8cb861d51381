//! A `tracing` span for each request, or nothing without that feature. Arguments, results and
//! tokens are never recorded.

#![cfg_attr(not(feature = "tracing"), expect(unused_variables, reason = "nothing is recorded"))]

#[cfg(feature = "tracing")]
use tracing::field::Empty;

#[cfg(feature = "tracing")]
use crate::wire::excerpt;
use crate::{machine::RequestInfo, wire::RequestId};

pub(super) struct Span {
    #[cfg(feature = "tracing")]
    inner: tracing::Span,
}

impl Span {
    pub(super) fn new(id: &RequestId, method: &str) -> Self {
        Self {
            #[cfg(feature = "tracing")]
            inner: tracing::info_span!(
                "mcp.request",
                jsonrpc.request.id = excerpt(&id.to_string()),
                mcp.method.name = method,
                mcp.name = Empty,
                mcp.protocol.version = Empty,
                traceparent = Empty,
                failed = Empty,
            ),
        }
    }

    pub(super) fn of(request: &RequestInfo) -> Self {
        let span = Self::new(request.id(), request.method());
        #[cfg(feature = "tracing")]
        if !span.inner.is_disabled() {
            span.inner.record("mcp.name", request.name().map(excerpt));
            span.inner.record("mcp.protocol.version", request.revision().as_str());
            span.inner.record("traceparent", request.traceparent().map(excerpt));
        }
        span
    }

    pub(super) fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        #[cfg(feature = "tracing")]
        let _entered = self.inner.enter();
        work()
    }

    pub(super) fn finish(&self, failed: bool) {
        #[cfg(feature = "tracing")]
        self.inner.record("failed", failed);
    }
}
