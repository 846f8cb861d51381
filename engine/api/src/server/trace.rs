//! A `tracing` span for each request, or nothing without that feature. Arguments, results and
//! tokens are never recorded.

#[cfg(not(feature = "tracing"))]
pub(super) use self::off::Span;
#[cfg(feature = "tracing")]
pub(super) use self::on::Span;

#[cfg(feature = "tracing")]
mod on {
    use tracing::field::Empty;

    use crate::{
        machine::RequestInfo,
        wire::{RequestId, excerpt},
    };

    pub(in crate::server) struct Span(tracing::Span);

    impl Span {
        fn new(id: &RequestId, method: &str) -> Self {
            Self(tracing::info_span!(
                "mcp.request",
                jsonrpc.request.id = excerpt(&id.to_string()),
                mcp.method.name = method,
                mcp.name = Empty,
                mcp.protocol.version = Empty,
                traceparent = Empty,
                failed = Empty,
            ))
        }

        pub(in crate::server) fn of(request: &RequestInfo) -> Self {
            let span = Self::new(request.id(), request.method());
            if !span.0.is_disabled() {
                span.0.record("mcp.name", request.name().map(excerpt));
                span.0.record("mcp.protocol.version", request.revision().as_str());
                span.0.record("traceparent", request.traceparent().map(excerpt));
            }
            span
        }

        /// For a request that the machine has answered by itself.
        pub(in crate::server) fn served(id: &RequestId, method: &str, failed: bool) {
            Self::new(id, method).finish(failed);
        }

        pub(in crate::server) fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
            self.0.in_scope(work)
        }

        pub(in crate::server) fn finish(&self, failed: bool) {
            self.0.record("failed", failed);
        }
    }
}

#[cfg(not(feature = "tracing"))]
mod off {
    use crate::{machine::RequestInfo, wire::RequestId};

    pub(in crate::server) struct Span;

    impl Span {
        pub(in crate::server) fn of(_: &RequestInfo) -> Self {
            Self
        }

        pub(in crate::server) fn served(_: &RequestId, _: &str, _: bool) {}

        pub(in crate::server) fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
            work()
        }

        pub(in crate::server) fn finish(&self, _: bool) {}
    }
}
