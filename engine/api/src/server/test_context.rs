//! A context for calling a handler with no server around it.

use std::sync::Arc;

use super::{Context, Identity, Server, State, inbox::Inbox, provider::Provided};
use crate::{
    machine::Call,
    runtime::{Cancellation, lock},
    wire::ClientCapabilities,
};

/// Builds a [`Context`] for calling a handler directly: a modern request with the id 0.
///
/// ```
/// use mcp_engine::server::TestContext;
///
/// let cx = TestContext::new().value(42_u32).build();
/// assert_eq!(*cx.get::<u32>().wait().unwrap(), 42);
/// ```
#[derive(Debug, Default)]
#[must_use]
pub struct TestContext {
    server: Option<Server>,
    identity: Option<Arc<Identity>>,
    cancellation: Cancellation,
    capabilities: ClientCapabilities,
    has_session: bool,
    #[cfg(feature = "http")]
    head: Option<super::RequestHead>,
    provided: Provided,
    #[cfg(feature = "questions")]
    answers: crate::wire::Object,
}

impl TestContext {
    /// No identity, no providers, and not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the shared state, the providers and the runtime from `server`.
    pub fn server(mut self, server: &Server) -> Self {
        self.server = Some(server.clone());
        self
    }

    /// Makes [`Context::get`] give `value`, whatever provider its type has.
    pub fn value<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.provided.preset(value);
        self
    }

    /// Gives `value` to a handler that takes a [`State<T>`], whatever the server has.
    pub fn state<T: Send + Sync + 'static>(self, value: T) -> Self {
        self.value(State(Arc::new(value)))
    }

    /// Answers the questions under `key` with `result`, as a client would write it.
    #[cfg(feature = "questions")]
    pub fn answer(mut self, key: impl Into<String>, result: serde_json::Value) -> Self {
        self.answers.insert(key.into(), result);
        self
    }

    /// Sets the verified caller.
    pub fn identity(mut self, identity: Identity) -> Self {
        self.identity = Some(Arc::new(identity));
        self
    }

    /// Sets what the client has declared. The default is nothing.
    pub fn client_capabilities(mut self, capabilities: ClientCapabilities) -> Self {
        self.capabilities = capabilities;
        self
    }

    /// Gives it a [session](Context::session), which all calls with this context share.
    pub fn session(mut self) -> Self {
        self.has_session = true;
        self
    }

    /// Sets the HTTP request that [`Context::http`] gives.
    #[cfg(feature = "http")]
    pub fn http<Body>(mut self, request: http::Request<Body>) -> Self {
        self.head = Some(super::RequestHead::new(request));
        self
    }

    /// Lets the test cancel the call.
    pub fn cancellation(mut self, cancellation: Cancellation) -> Self {
        self.cancellation = cancellation;
        self
    }

    /// The context.
    pub fn build(self) -> Context {
        let empty = || Server::builder("test", "0").build().expect("an empty server is valid");
        let inbox = Arc::new(Inbox::for_test(self.server.unwrap_or_else(empty)));
        if self.has_session {
            inbox.session.begin();
        }
        let call = Call::default().with_client_capabilities(&self.capabilities);
        let call = self.identity.into_iter().fold(call, Call::with_identity);
        #[cfg(feature = "http")]
        let call = self.head.into_iter().fold(call, Call::with_http);
        let cx = Context::new(inbox, call, self.cancellation);
        *lock(&cx.call.provided) = self.provided;
        #[cfg(feature = "questions")]
        cx.converse(|it| it.test_answers = Some(self.answers));
        cx
    }
}
