//! Why an operation, or the whole connection, failed.

use std::{fmt, io};

use serde::Deserialize;

use crate::{
    version::is_modern_only_code,
    wire::{CallToolResult, RpcError, excerpt},
};

/// A client's failure. Its [`kind`](Self::kind) says what failed, and its text says how.
#[derive(Clone)]
pub struct ClientError(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ClientErrorKind,
    message: String,
    rpc: Option<RpcError>,
    status: Option<u16>,
    tool: Option<CallToolResult>,
    task: Option<String>,
    is_outage: bool,
}

/// What failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ClientErrorKind {
    /// The tool ran, and reported a failure.
    Tool,
    /// The tool succeeded, but its result does not fit its schema or the type that was asked for.
    Decode,
    /// The arguments cannot be sent, so nothing was.
    Arguments,
    /// The server refused the request, lacks the capability, or broke the protocol or a limit.
    Protocol,
    /// The server could not be reached, or the connection ended.
    Transport,
    /// The server did not let this client in.
    Authorization,
    /// It took too long.
    Deadline,
    /// Somebody cancelled it.
    Cancelled,
}

impl ClientError {
    /// A failure of this kind.
    pub fn new(kind: ClientErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            rpc: None,
            status: None,
            tool: None,
            task: None,
            is_outage: false,
        }))
    }

    /// Adds the HTTP status that it came with.
    #[must_use]
    pub fn with_status(mut self, status: u16) -> Self {
        self.0.status = Some(status);
        if matches!(status, 401 | 403) {
            self.0.kind = ClientErrorKind::Authorization;
        }
        self
    }

    /// Marks a failure to get credentials as an outage and no refusal, so a supervised client tries again.
    #[must_use]
    pub fn as_outage(mut self) -> Self {
        self.0.is_outage = true;
        self
    }

    /// What failed.
    pub fn kind(&self) -> ClientErrorKind {
        self.0.kind
    }

    /// The server's JSON-RPC error, if it sent one.
    pub fn rpc_error(&self) -> Option<&RpcError> {
        self.0.rpc.as_ref()
    }

    /// Whether the server has said that it has no such method.
    pub fn is_unknown_method(&self) -> bool {
        self.code() == Some(RpcError::METHOD_NOT_FOUND)
    }

    /// The HTTP status, if there was one.
    pub fn status(&self) -> Option<u16> {
        self.0.status
    }

    /// The result in which a tool reported its failure, or which does not fit its schema or type.
    pub fn tool_result(&self) -> Option<&CallToolResult> {
        self.0.tool.as_ref()
    }

    /// The task that the client lost touch with. It was not cancelled, and can be awaited again.
    pub fn task_id(&self) -> Option<&str> {
        self.0.task.as_deref()
    }

    pub(super) fn message(&self) -> &str {
        &self.0.message
    }

    #[cfg(feature = "http-client")]
    pub(super) fn advising(mut self, mend: &str) -> Self {
        self.0.message = format!("{}; {mend}", self.0.message);
        self
    }

    pub(super) fn name_task(&mut self, task: &str) {
        self.0.task = Some(task.into());
    }

    pub(super) fn no_object(cause: impl fmt::Display) -> Self {
        let message = format!("they are no JSON object: {}", excerpt(&cause.to_string()));
        Self::new(ClientErrorKind::Arguments, message)
    }

    #[cfg(feature = "validation")]
    pub(super) fn unfit_result(fault: impl Into<String>, result: CallToolResult) -> Self {
        let mut failure = Self::new(ClientErrorKind::Decode, fault);
        failure.0.tool = Some(result);
        failure
    }

    pub(super) fn protocol(message: impl Into<String>) -> Self {
        Self::new(ClientErrorKind::Protocol, message)
    }

    pub(super) fn transport(message: impl Into<String>) -> Self {
        Self::new(ClientErrorKind::Transport, message)
    }

    pub(super) fn malformed(what: &str, cause: impl fmt::Display) -> Self {
        Self::protocol(format!("the server's {what} is malformed: {}", excerpt(&cause.to_string())))
    }

    pub(super) fn code(&self) -> Option<i64> {
        self.rpc_error().map(|error| error.code)
    }

    /// Whether only a modern server would have sent it.
    pub(super) fn is_modern(&self) -> bool {
        self.code().is_some_and(is_modern_only_code)
    }

    /// Whether it is worth a supervised client's while to try again.
    pub(super) fn may_pass(&self) -> bool {
        self.0.is_outage || self.is_transient()
    }

    /// Whether trying again would only ask the user to sign in again.
    pub(super) fn is_refusal(&self) -> bool {
        self.0.kind == ClientErrorKind::Authorization && !self.0.is_outage
    }

    /// Whether the same request might get through later.
    pub(super) fn is_transient(&self) -> bool {
        match self.0.status {
            Some(status) => matches!(status, 408 | 429 | 500..),
            None => self.0.kind == ClientErrorKind::Transport,
        }
    }
}

/// Reads a part of a response, which an error calls `what`.
pub(super) fn decode<'a, T: Deserialize<'a>>(what: &str, json: &'a str) -> Result<T, ClientError> {
    crate::wire::from_peer_text(json).map_err(|cause| ClientError::malformed(what, cause))
}

impl From<RpcError> for ClientError {
    fn from(error: RpcError) -> Self {
        let mut failure =
            Self::protocol(format!("{} (error {})", excerpt(&error.message), error.code));
        failure.0.rpc = Some(error);
        failure
    }
}

/// For a result whose `isError` is set.
impl From<CallToolResult> for ClientError {
    fn from(result: CallToolResult) -> Self {
        let mut failure = Self::new(ClientErrorKind::Tool, excerpt(&result.text()));
        failure.0.tool = Some(result);
        failure
    }
}

impl From<io::Error> for ClientError {
    fn from(error: io::Error) -> Self {
        Self::transport(error.to_string())
    }
}

impl fmt::Display for ClientError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.0.kind {
            ClientErrorKind::Tool => "the tool failed",
            ClientErrorKind::Decode => "the tool's result does not fit",
            ClientErrorKind::Arguments => "the arguments cannot be sent",
            ClientErrorKind::Protocol => "protocol error",
            ClientErrorKind::Transport => "the transport failed",
            ClientErrorKind::Authorization => "authorization failed",
            ClientErrorKind::Deadline => "the deadline passed",
            ClientErrorKind::Cancelled => "cancelled",
        })?;
        if let Some(status) = self.0.status {
            write!(f, " with HTTP {status}")?;
        }
        write!(f, ": {}", self.0.message)?;
        match self.task_id() {
            Some(task) => write!(f, "; the task `{}` may still be running", excerpt(task)),
            None => Ok(()),
        }
    }
}

/// `main` and `unwrap` print this, so it reads as the message does.
impl fmt::Debug for ClientError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ClientError").field(&format_args!("{self}")).finish()
    }
}

impl std::error::Error for ClientError {}
