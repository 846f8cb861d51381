//! What the machine asks of the code around it.

use std::sync::Arc;

use serde_json::Value;

use super::RequestInfo;
use crate::{
    machine::{Change, Diagnostic, Identity},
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

/// Names a call for as long as its machine lives. Unlike a request's id, it is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub(super) u64);

#[cfg(feature = "server")]
impl CallId {
    /// For a handler that is called with no machine.
    pub(crate) const DIRECT: Self = Self(0);
}

/// Names a question from a server to its client, on one side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QuestionId(pub(in crate::machine) u64);

/// A request that needs your code.
///
/// | Method | Name | Arguments | Reply from |
/// |---|---|---|---|
/// | `tools/call` | the tool | its arguments | text, structured content, `CallToolResult` |
/// | `prompts/get` | the prompt | its arguments | `GetPromptResult` |
/// | `resources/read` | the URI | a template's variables, percent-encoded | `ReadResourceResult` |
/// | `completion/complete` | the prompt or template | `argument`, `value`, `others` | `Completion` |
/// | a source's list | none | `cursor` | `ListPromptsResult`, `ListResourcesResult` |
/// | `tasks/get` | the task | none | [`Reply::task`](super::Reply::task) |
/// | `tasks/update`, `tasks/cancel` | the task | an update's answers | an empty object |
/// | one of your own | none | its parameters | a JSON object |
#[derive(Debug)]
pub struct Call {
    pub(crate) id: CallId,
    pub(crate) request: RequestInfo,
    pub(crate) identity: Option<Arc<Identity>>,
    pub(crate) arguments: String,
    pub(crate) extras: Option<Box<Extras>>,
}

/// What few calls have.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Extras {
    pub(crate) template: Option<Arc<str>>,
    pub(crate) input_responses: Option<Box<str>>,
    pub(crate) request_state: Option<Box<str>>,
}

impl Extras {
    pub(super) fn boxed(self) -> Option<Box<Self>> {
        (self != Self::default()).then(|| Box::new(self))
    }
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

    /// The resource template that is read or completed.
    pub fn template(&self) -> Option<&str> {
        self.extras.as_ref()?.template.as_deref()
    }

    /// A modern retry's answers, unchecked, as the text of a JSON object.
    pub fn input_responses(&self) -> Option<&str> {
        self.extras.as_ref()?.input_responses.as_deref()
    }

    /// The state that a modern retry brings back. The client may have changed it.
    pub fn request_state(&self) -> Option<&str> {
        self.extras.as_ref()?.request_state.as_deref()
    }
}
