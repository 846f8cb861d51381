//! What the client machine tells the code around it.

use std::{sync::Arc, time::Duration};

use serde::de::DeserializeOwned;

use super::{ClientError, error::decode};
use crate::{
    machine::{Change, Diagnostic, QuestionId, rules::Shape},
    version::Revision,
    wire::{
        Implementation, InputRequest, InputRequiredResult, Notification, ProgressParams, RequestId,
        ServerCapabilities, method,
    },
};

/// Something that a [`ClientMachine`](super::ClientMachine) reports or asks for.
///
/// A loop may ignore the variants it does not know: later ones are advisory or opt-in.
#[derive(Debug)]
#[non_exhaustive]
pub enum ClientEffect {
    /// A revision is agreed. It comes again whenever a session had to be opened anew, or a lost server is back.
    Connected(Arc<ServerInfo>),
    /// A [supervised](super::ClientConfig::reconnect) client has lost its server, or an attempt to reach it
    /// has failed.
    #[non_exhaustive]
    Disconnected {
        /// Why.
        cause: ClientError,
        /// How long until the next attempt.
        pause: Duration,
    },
    /// An operation has ended. Each ends exactly once, unless you cancel it.
    #[non_exhaustive]
    Finished {
        /// The operation.
        operation: OperationId,
        /// Its result, or why there is none.
        outcome: Result<RawResult, ClientError>,
    },
    /// An operation that asked for progress has made some.
    #[non_exhaustive]
    Progress {
        /// The operation.
        operation: OperationId,
        /// How far it has come.
        progress: ProgressParams,
    },
    /// The server asks something, in either era: [`answer`](super::ClientMachine::answer) it.
    #[non_exhaustive]
    Question {
        /// What to answer.
        question: QuestionId,
        /// The operation that has caused it. It is `None` if that cannot be known: a legacy server has asked
        /// outside any call's response, or on a shared stream where not just one call can be meant.
        operation: Option<OperationId>,
        /// Its name among the questions of its round, or the id of a legacy server's request.
        key: String,
        /// What is asked.
        request: InputRequest,
    },
    /// A log message of an operation that [asked for its own](super::Operation::log_level). One whose
    /// operation cannot be known is a [`Notification`](Self::Notification).
    #[non_exhaustive]
    Log {
        /// The operation.
        operation: OperationId,
        /// The message.
        notification: Notification,
    },
    /// This question needs no answer any more.
    Withdrawn(QuestionId),
    /// A subscription is in place.
    #[non_exhaustive]
    Subscribed {
        /// The subscription.
        operation: OperationId,
        /// The part of it that the server has granted.
        changes: Vec<Change>,
    },
    /// Something that a subscription names has changed, or may have while its stream was down.
    #[non_exhaustive]
    Changed {
        /// The subscription.
        operation: OperationId,
        /// What has changed.
        change: Change,
    },
    /// Any other notification, such as a log message, or a change that a session sends unasked.
    Notification(Notification),
    /// The response to this request is no longer wanted, so its exchange can end.
    Abandon(RequestId),
    /// Start the server again, and go on with the new one's streams.
    Restart,
    /// Log this, if you keep a log.
    Diagnostic(Diagnostic),
    /// The machine is done, for this reason. Write what is left to transmit, and hang up.
    Closed(ClientError),
}

/// Names an operation through all its requests: retries, rounds of questions, pages and polls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OperationId(pub(super) u64);

/// The result of an operation, as the text of a JSON object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RawResult(pub(super) String);

impl RawResult {
    /// The text.
    pub fn json(&self) -> &str {
        &self.0
    }

    /// Reads it as the result of the method that was sent.
    ///
    /// # Errors
    /// If it is not a `T`.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, ClientError> {
        decode("result", &self.0)
    }

    /// Reads the questions that have been [handed over](super::Operation::hand_over_questions).
    ///
    /// # Errors
    /// If it is no result that asks for input.
    pub fn decode_questions(&self) -> Result<InputRequiredResult, ClientError> {
        super::questions::read_questions(&self.0)
    }
}

/// What a server has said of itself.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ServerInfo {
    /// The revision that was agreed.
    pub revision: Revision,
    /// What it can do.
    pub capabilities: ServerCapabilities,
    /// Who it says it is.
    pub implementation: Option<Implementation>,
    /// Its advice for the model.
    pub instructions: Option<String>,
}

/// A server that has not been reached yet, and so offers nothing.
impl Default for ServerInfo {
    fn default() -> Self {
        let (capabilities, implementation, instructions) = Default::default();
        Self { revision: Revision::LATEST, capabilities, implementation, instructions }
    }
}

impl ServerInfo {
    /// Whether it has declared what `method` needs. The first revision has completion, and no capability
    /// with which to declare it.
    pub fn offers(&self, method: &str) -> bool {
        let mut undeclarable = self.revision.missing_fields(Shape::ServerCapabilities);
        self.capabilities.permits(method)
            || method == method::COMPLETION_COMPLETE && undeclarable.any(|it| it == "completions")
    }
}

/// What a client machine has just written.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClientTransmit {
    /// Its id, if it is a request. Report its failure with
    /// [`request_failed`](super::ClientMachine::request_failed).
    pub request: Option<RequestId>,
    /// The revision that it is in. `initialize` has none yet.
    pub revision: Option<Revision>,
}
