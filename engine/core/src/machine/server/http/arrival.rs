//! What the holder of a connection knows of a request, beyond its head.

use std::net::SocketAddr;

/// How a request has reached its [`HttpEndpoint`](super::HttpEndpoint).
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Arrival {
    pub(super) peer: Option<SocketAddr>,
    pub(super) is_routed: bool,
    pub(super) is_for_metadata: bool,
    pub(super) has_brief_streams: bool,
}

impl Arrival {
    /// From an unknown peer, straight from its socket.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the address that it came from, by which callers without a token get their shares of the
    /// budgets. A `SocketAddr` among the request's extensions takes its place.
    pub fn peer(self, peer: impl Into<Option<SocketAddr>>) -> Self {
        Self { peer: peer.into(), ..self }
    }

    /// Says that a router has chosen the endpoint, and may have cut the path. So any path will do, unless
    /// the options [name one](super::EndpointOptions::path): then it is that, or none.
    pub fn routed(self) -> Self {
        Self { is_routed: true, ..self }
    }

    /// Says that a router has chosen the resource's metadata. Nothing else is served, whatever the path.
    pub fn for_metadata(self) -> Self {
        Self { is_for_metadata: true, ..self }
    }

    /// Says that the endpoint will not be told of a shutdown, which would then wait for its streams for
    /// ever. A session's own stream ends at its first keep-alive, if its client knows to come back.
    pub fn brief_streams(self) -> Self {
        Self { has_brief_streams: true, ..self }
    }
}
