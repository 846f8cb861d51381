//! What the machine asks of the code around it.

use serde_json::Value;

use super::{Call, CallId};
use crate::{
    machine::{Change, Diagnostic},
    wire::{RequestId, RpcError},
};

/// Something for the code around a [`ServerMachine`](super::ServerMachine) to do.
///
/// A loop may ignore the variants it does not know: later ones are advisory or opt-in.
#[derive(Debug)]
#[non_exhaustive]
pub enum ServerEffect {
    /// Do this work, and [`respond`](super::ServerMachine::respond) to it now or later.
    Call(Call),
    /// Stop working on this call. It needs no response, unless it is
    /// [held](super::ServerMachine::hold).
    #[non_exhaustive]
    Cancel {
        /// The call.
        call: CallId,
        /// Why.
        reason: CancelReason,
        /// False while a held call may still run on to its end.
        is_final: bool,
    },
    /// The client has answered a question that you [`ask`](super::ServerMachine::ask)ed.
    #[non_exhaustive]
    Answer {
        /// The call that asked.
        call: CallId,
        /// The question.
        question: QuestionId,
        /// Its result, unchecked, or why there is none.
        outcome: Result<Value, RpcError>,
    },
    /// This has its first subscriber, so it is now worth
    /// [`publish`](super::ServerMachine::publish)ing.
    Watch(Change),
    /// This has lost its last subscriber.
    Unwatch(Change),
    /// A request was answered with no call. See
    /// [`report_served`](super::ServerConfig::report_served).
    #[non_exhaustive]
    Served {
        /// Its id.
        id: RequestId,
        /// Its method.
        method: String,
        /// The code of the error that it got, if any.
        error: Option<i64>,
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

/// Names a question from a server to its client, on one side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QuestionId(pub(in crate::machine) u64);
