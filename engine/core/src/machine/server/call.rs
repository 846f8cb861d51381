//! A request that needs user code, and what it takes to answer it. Neither needs a connection.

use std::{
    any::Any,
    fmt::Debug,
    sync::{Arc, Weak},
    time::Duration,
};

use super::{
    InvalidReply, Reply, RequestInfo, Route, Share,
    output::ResultSize,
    progress::ProgressState,
    reply::{Body, Expected},
};
use crate::{machine::Identity, version::Revision, wire::RequestId};

/// Names a call for as long as its machine lives. Unlike a request's id, it is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub(super) u64);

impl CallId {
    /// The id with this [`number`](Self::number). A machine ignores one that is not open.
    pub const fn new(number: u64) -> Self {
        Self(number)
    }

    /// Its number, to hand to code in another language. A machine counts from 1.
    pub const fn number(self) -> u64 {
        self.0
    }
}

/// A request that needs your code.
///
/// | Method | Name | Arguments | Reply from |
/// |---|---|---|---|
/// | `tools/call` | the tool | its arguments | text, structured content, `CallToolResult` |
/// | `prompts/get` | the prompt | its arguments | `GetPromptResult` |
/// | `resources/read` | the URI | a template's variables, percent-encoded | [`Reply::contents`] |
/// | `completion/complete` | the prompt or template | `argument`, `value`, `others` | `Completion` |
/// | a source's list | none | `cursor` | `ListPromptsResult`, `ListResourcesResult` |
/// | `tasks/get` | the task | none | [`Reply::task`] |
/// | `tasks/update`, `tasks/cancel` | the task | an update's answers | an empty object |
/// | one of your own | none | its parameters | a JSON object |
///
/// The default is a modern `tools/call` with the id 0, for calling a handler in a test.
#[derive(Debug, Default)]
pub struct Call {
    pub(super) number: u64,
    pub(super) request: RequestInfo,
    pub(super) identity: Option<Arc<Identity>>,
    pub(super) arguments: Arc<str>,
    #[cfg(feature = "questions")]
    pub(super) accepts_unchecked: bool,
    #[cfg(feature = "http")]
    pub(super) head: Option<Arc<super::RequestHead>>,
    /// `None` if its result is always small.
    pub(super) results: Option<Arc<ResultSize>>,
    /// Drawn when it first needs room in a shared budget.
    pub(super) ticket: std::sync::OnceLock<Box<super::line::Ticket>>,
    pub(super) extras: Option<Box<Extras>>,
}

/// What few calls have.
#[derive(Debug, Default)]
pub(super) struct Extras {
    pub(super) template: Option<Arc<str>>,
    pub(super) input_responses: Option<Box<str>>,
    pub(super) request_state: Option<Box<str>>,
    pub(super) typed: Option<Arc<dyn Typed>>,
    pub(super) decoded: Option<Decoded>,
    pub(super) is_batched: bool,
    /// The room for its result, which its `OpenCall` owns.
    pub(super) reserved: Weak<Share>,
    #[cfg(feature = "questions")]
    pub(super) conversation: super::Conversation,
}

pub(super) type Decoded = Box<dyn Any + Send + Sync>;

/// The checks of an entry that was added with its types.
pub(crate) trait Typed: Debug + Send + Sync {
    /// The number in its key.
    #[cfg(feature = "schema")]
    fn number(&self) -> u64;
    #[cfg(feature = "audit")]
    fn input(&self) -> &serde_json::Value;

    fn decode(&self, arguments: &str) -> Result<Decoded, Reply>;
    fn check(&self, reply: Reply) -> Result<Reply, InvalidReply>;
}

/// Where a call's reply goes, and in which form. It comes from
/// [`admit`](super::ServerMachine::admit), and goes back to the same machine.
#[derive(Debug)]
#[must_use = "the call gets no response until this is answered or entered"]
pub struct OpenCall {
    pub(super) call: CallId,
    pub(super) id: RequestId,
    pub(super) revision: Revision,
    pub(super) route: Route,
    pub(super) expected: Expected,
    pub(super) progress: Option<Box<ProgressState>>,
    pub(super) log_level: Option<u8>,
    pub(super) bytes: usize,
    pub(super) timeout: Duration,
    pub(super) results: Option<Arc<ResultSize>>,
    pub(super) reserved: Option<Arc<Share>>,
}

impl OpenCall {
    /// How long the call may run. A machine keeps that time once the call is entered.
    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub(super) fn learn_from(&self, reply: &Reply) {
        let is_result = !matches!(
            (&self.expected, &reply.0),
            (_, Body::Error(_) | Body::InputRequired(_)) | (Expected::Tool(_), Body::Task(_))
        );
        let Some(results) = &self.results else { return };
        let bytes = reply.bytes();
        // A small error or question says nothing of the result that may follow it.
        if is_result || bytes > super::output::FREE_BYTES {
            results.learn(bytes);
        }
    }
}

impl Call {
    /// What to respond to.
    pub fn id(&self) -> CallId {
        CallId(self.number)
    }

    /// What is asked for, and by which client.
    pub fn request(&self) -> &RequestInfo {
        &self.request
    }

    /// The verified caller, if the frame was delivered with one.
    pub fn identity(&self) -> Option<&Identity> {
        self.identity.as_deref()
    }

    /// The same call from this verified caller.
    #[must_use]
    pub fn with_identity(self, identity: impl Into<Arc<Identity>>) -> Self {
        Self { identity: Some(identity.into()), ..self }
    }

    /// The same call from a client that has declared these capabilities.
    #[must_use]
    pub fn with_client_capabilities(
        mut self,
        capabilities: &crate::wire::ClientCapabilities,
    ) -> Self {
        let capabilities = serde_json::json!(capabilities).to_string();
        self.request.client =
            super::request::Client::new(&capabilities, self.request.client.info.as_deref());
        self
    }

    /// The HTTP request that it came in, if it did. A task's run has none.
    #[cfg(feature = "http")]
    pub fn http(&self) -> Option<&super::RequestHead> {
        self.head.as_deref()
    }

    /// The same call, as if it had come in this HTTP request.
    #[cfg(feature = "http")]
    #[must_use]
    pub fn with_http(self, head: super::RequestHead) -> Self {
        Self { head: Some(Arc::new(head)), ..self }
    }

    /// The arguments as the text of a JSON object. They are unchecked, unless the entry has types.
    pub fn arguments(&self) -> &str {
        &self.arguments
    }

    /// Takes the arguments, so that large ones can be freed once they are read. The call keeps a
    /// share of them only if a later round or a task may need them.
    pub fn take_arguments(&mut self) -> Arc<str> {
        let is_typed = self.extras.as_ref().is_some_and(|extras| extras.typed.is_some());
        if is_typed || self.request.can_continue() {
            self.arguments.clone()
        } else {
            std::mem::take(&mut self.arguments)
        }
    }

    /// [`take_arguments`](Self::take_arguments) for a call that will neither ask a question nor become a task.
    pub fn take_arguments_for_good(&mut self) -> Arc<str> {
        std::mem::take(&mut self.arguments)
    }

    /// The resource template that is read or completed.
    pub fn template(&self) -> Option<&str> {
        self.extras.as_ref()?.template.as_deref()
    }

    /// A modern retry's answers, unchecked, as the text of a JSON object.
    pub fn input_responses(&self) -> Option<&str> {
        self.extras.as_ref()?.input_responses.as_deref()
    }

    /// The state that a modern retry brings back, which the client may have changed. A server that
    /// offers questions opens it itself, and leaves none here.
    pub fn request_state(&self) -> Option<&str> {
        self.extras.as_ref()?.request_state.as_deref()
    }

    pub(super) fn reserved(&self) -> Option<Arc<Share>> {
        self.extras.as_ref()?.reserved.upgrade()
    }

    pub(super) fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }
}
