//! What the machine asks of the code around it.

use std::sync::Arc;

use super::RequestInfo;
use crate::machine::{Diagnostic, Identity};

/// Something for the code around a [`ServerMachine`](super::ServerMachine) to do.
///
/// A loop may ignore the variants it does not know: later ones are advisory or opt-in.
#[derive(Debug)]
#[non_exhaustive]
pub enum Effect {
    /// Do this work, and [`respond`](super::ServerMachine::respond) to it now or later.
    Call(Call),
    /// Stop working on this call. It needs no response.
    #[non_exhaustive]
    Cancel {
        /// The call.
        call: CallId,
        /// Why.
        reason: CancelReason,
    },
    /// Log this, if you keep a log.
    Diagnostic(Diagnostic),
    /// The machine is done. Write what is left to transmit, and hang up.
    Closed,
}

/// Why a call was stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CancelReason {
    /// The client asked.
    Requested,
    /// Its lane closed.
    Disconnected,
    /// It ran past its time limit.
    Timeout,
    /// The machine closed.
    Closed,
}

/// Names a call for as long as its machine lives. Unlike a request's id, it is never reused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub(super) u64);

/// A request that needs your code.
#[derive(Debug)]
pub struct Call {
    pub(crate) id: CallId,
    pub(crate) request: RequestInfo,
    pub(crate) identity: Option<Arc<Identity>>,
    pub(crate) arguments: String,
}

impl Call {
    /// What to respond to.
    pub fn id(&self) -> CallId {
        self.id
    }

    /// What is asked for, and by which client.
    pub fn request(&self) -> &RequestInfo {
        &self.request
    }

    /// The verified caller, if the frame was delivered with one.
    pub fn identity(&self) -> Option<&Identity> {
        self.identity.as_deref()
    }

    /// The arguments, unchecked, as the text of a JSON object.
    pub fn arguments(&self) -> &str {
        &self.arguments
    }
}
