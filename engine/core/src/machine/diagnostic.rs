//! What a machine notices that no message reports to this side.

use crate::wire::{RequestId, RpcError};

/// Something worth a line in a log. Nothing needs to be done about it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Diagnostic {
    /// The peer sent something that is malformed or passes a limit.
    #[error("bad input: {0}")]
    BadInput(RpcError),
    /// The peer answered a request that is not open.
    #[error("a response to no open request, with the id {0:?}")]
    StrayResponse(Option<RequestId>),
    /// This many logs, notifications or replies to a server were dropped, as the peer was not reading.
    #[error("{0} messages were dropped for a slow reader")]
    Dropped(usize),
    /// A transport reported a fault, and went on.
    #[error("transport: {0}")]
    Transport(String),
    /// An HTTP request was refused for its host or origin, for this reason.
    #[error("a request was refused: {0}")]
    Refused(String),
    /// A handler is at fault, for this reason, which its peer is not told.
    #[error("a handler failed: {0}")]
    Handler(String),
    /// The task store or the change bus failed, for this reason. No client is told it.
    #[error("{0}")]
    Store(String),
    /// A gateway's upstream server has failed, or lists a name that is taken. No caller is told the reason.
    #[error("upstream {0}")]
    Upstream(String),
}

impl Diagnostic {
    /// They are advisory, so they do not pile up behind a loop that is not looking.
    pub(super) const MAX_BACKLOG: usize = 64;
}
