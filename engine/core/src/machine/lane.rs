//! Where a frame came from, and so where its replies go.

use std::sync::Arc;

use super::Identity;

/// A way back to the peer. A byte stream has one, [`Lane::MAIN`]; each HTTP exchange is another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lane(u64);

impl Lane {
    /// The lane for whatever belongs to no request, and the only one that a byte stream needs.
    pub const MAIN: Self = Self(0);

    /// The lane with this number. Zero is [`Lane::MAIN`].
    pub const fn new(number: u64) -> Self {
        Self(number)
    }

    /// Its number.
    pub const fn number(self) -> u64 {
        self.0
    }
}

/// A lane, with whatever else the transport knows about one frame.
#[derive(Clone, Debug, Default)]
pub struct Delivery<'a> {
    pub(crate) lane: Lane,
    pub(crate) version: Option<&'a str>,
    pub(crate) identity: Option<Arc<Identity>>,
    #[cfg(feature = "http")]
    pub(crate) head: Option<Arc<super::RequestHead>>,
}

impl<'a> Delivery<'a> {
    /// Sets the version that the transport names, as HTTP does in a header. A legacy revision
    /// stands in for a session where there is none. Anything else makes the request modern.
    #[must_use]
    pub fn protocol_version(mut self, version: &'a str) -> Self {
        self.version = Some(version);
        self
    }

    /// Sets the verified caller.
    #[must_use]
    pub fn identity(mut self, identity: impl Into<Arc<Identity>>) -> Self {
        self.identity = Some(identity.into());
        self
    }
}

impl From<Lane> for Delivery<'_> {
    fn from(lane: Lane) -> Self {
        Self { lane, ..Self::default() }
    }
}

/// What a server machine has just written, for a transport that treats some messages apart.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServerTransmit {
    /// What kind of message it is.
    pub kind: TransmitKind,
}

/// The kinds of outgoing message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TransmitKind {
    /// A response with a result.
    Result,
    /// A response with an error of this code.
    Error(i64),
    /// A response with an error of this code, to a message that is malformed as a whole.
    Malformed(i64),
    /// A response with an error, to a caller who lacks the scopes in its `requiredScopes` data.
    Forbidden,
    /// An array of responses.
    Batch,
    /// A notification.
    Notification,
    /// A request to the peer.
    Request,
}
