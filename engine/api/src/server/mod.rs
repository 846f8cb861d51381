//! The authoring API: tools, prompts and resources as plain functions, and the one driver that
//! serves them.
//!
//! It uses standard futures and no executor. An adapter adds only streams and a [`Runtime`].
//!
//! ```
//! use mcp_engine::{Server, Tool, server::HandleOptions, wire::{Request, method}};
//! use serde_json::json;
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Greet {
//!     /// Who to greet.
//!     name: String,
//! }
//!
//! let greet = Tool::new(|g: Greet| format!("Hello, {}!", g.name)).description("Say hello");
//! let server = Server::builder("hello", "1.0.0").tool("greet", greet).build()?;
//!
//! let call = json!({"name": "greet", "arguments": {"name": "Ada"}});
//! let request = Request::new(1, method::TOOLS_CALL).params(call)?;
//! let response = server.handle(request, HandleOptions::new()).wait()?.unwrap();
//! assert_eq!(response.outcome?["content"][0]["text"], "Hello, Ada!");
//! # Ok::<(), mcp_engine::BoxError>(())
//! ```

mod alone;
#[cfg(feature = "resources")]
pub mod apps;
#[cfg(feature = "questions")]
mod ask;
mod auth;
mod builder;
mod catalog;
mod completion;
mod context;
#[cfg(feature = "questions")]
mod dialogue;
mod disclose;
mod driver;
mod edits;
mod error;
mod extension;
mod function;
#[cfg(feature = "gateway")]
mod gateway;
mod group;
mod handle;
mod handler;
#[cfg(feature = "http")]
mod http;
mod inbox;
mod launch;
mod listen;
mod local;
mod offer;
mod output;
mod parameter;
mod parts;
#[cfg(feature = "arbitrary")]
pub(crate) mod probe;
mod prompt;
mod provider;
mod registry;
mod remote;
#[cfg(feature = "resources")]
mod resource;
mod running;
mod schemas;
mod session;
mod signature;
mod source;
mod state;
#[cfg(feature = "tasks")]
pub(crate) mod tasks;
#[cfg(feature = "resources")]
mod template;
mod test_context;
mod tool;
mod trace;
#[cfg(feature = "anyhow")]
mod with_anyhow;

use std::{error::Error, fmt, sync::Arc, time::Duration};

pub(crate) use self::error::DiagnosticHook;
#[cfg(feature = "testing")]
pub(crate) use self::error::Panicked;
#[cfg(feature = "gateway")]
pub use self::gateway::Upstream;
#[cfg(feature = "tasks")]
pub use self::tasks::{ChangeBus, ChangeSink};
#[cfg(feature = "anyhow")]
pub use self::with_anyhow::AnyhowContext;
use self::{
    auth::Auth, error::ErrorHook, extension::Middleware, offer::Offer, provider::Providers,
};
pub use self::{
    auth::{AuthProvider, AuthScope, BearerToken},
    builder::ServerBuilder,
    catalog::Catalog,
    completion::CompletionQuery,
    context::Context,
    disclose::Disclose,
    edits::Edits,
    error::{ErrorDetails, HandlerError, ServeError},
    extension::{Method, Next},
    group::Group,
    handle::HandleOptions,
    listen::{RequestTransport, ServerTransport},
    local::{FallibleLocalFn, LocalFn, LocalHandler, LocalHost},
    output::{ErrorResult, Json, ToolResult},
    prompt::Prompt,
    provider::Provider,
    signature::{FallibleFn, FallibleHandler, Handler, fallible},
    source::{PageQuery, PromptQuery},
    state::State,
    test_context::TestContext,
    tool::Tool,
};
#[cfg(feature = "client")]
pub(crate) use self::{
    error::{catch, catch_async, discard, guarded},
    handler::{Asynchronous, Synchronous},
};
#[cfg(feature = "resources")]
pub use self::{resource::Resource, source::ResourceQuery, template::ResourceTemplate};
#[cfg(feature = "questions")]
pub use {self::ask::Question, crate::machine::Answer};
#[cfg(feature = "http")]
pub use {
    self::{
        auth::Credentials,
        http::{ApiKeys, ConnectionLimits, HttpBody, HttpOptions, HttpService, VerifiedByLayer},
    },
    crate::machine::RequestHead,
};

#[doc(no_inline)]
pub use crate::machine::{
    AuthError, AuthMetadata, BuildError, CacheHint, Change, Diagnostic, Identity, List, Progress,
    Reply, RequestInfo, SchemaKind, ToolNameError, ToolSchemaError,
};
use crate::{
    runtime::{Cancellation, Log, Pool, Runtime, Topic},
    wire,
};

/// A built server. Clones are cheap, and are the same server.
///
/// Serve it with an adapter, [`listen`](Self::listen) on a transport of your own, or have it
/// [`handle`](Self::handle) single messages. It can do all of these at once.
#[derive(Clone)]
pub struct Server {
    shared: Arc<Shared>,
    runtime: Option<Arc<dyn Runtime>>,
    /// Its author has named the runtime, which may else be the wrong one for its handlers.
    #[cfg_attr(
        not(feature = "http"),
        expect(dead_code, reason = "only a framework brings its own")
    )]
    has_chosen_runtime: bool,
    identity: Option<Arc<Identity>>,
}

struct Shared {
    offer: Offer,
    limits: crate::Limits,
    middleware: Vec<Middleware>,
    #[cfg(feature = "tasks")]
    tasks: Option<Arc<tasks::Hub>>,
    #[cfg(feature = "tasks")]
    relay: Option<Arc<tasks::Relay>>,
    #[cfg(feature = "gateway")]
    gateway: Option<gateway::Gateway>,
    providers: Providers,
    states: state::States,
    auth: Option<Auth>,
    local_identity: Option<Arc<Identity>>,
    /// It is served over HTTP with no runtime named, so it can take no async handler later.
    #[cfg(feature = "http")]
    lacks_runtime: std::sync::atomic::AtomicBool,
    on_error: Option<ErrorHook>,
    on_diagnostic: Option<DiagnosticHook>,
    #[cfg(feature = "arbitrary")]
    probe: Option<Arc<probe::Probe>>,
    log: Log,
    pool: Arc<Pool>,
    /// For what no connection or endpoint holds: the results of `handle`, and the states of tasks.
    output: crate::machine::OutputBudget,
    closed: Cancellation,
}

impl Server {
    /// Starts a server that gives this name and version to its clients.
    pub fn builder(name: impl Into<String>, version: impl Into<String>) -> ServerBuilder {
        ServerBuilder::new(wire::Implementation::new(name, version))
    }

    /// The same server, taking its clock, timers and threads from `runtime` for whatever is
    /// started through the returned handle. Without the `system` feature it starts with none.
    #[must_use]
    pub fn with_runtime(&self, runtime: impl Runtime) -> Self {
        Self { runtime: Some(Arc::new(runtime)), has_chosen_runtime: true, ..self.clone() }
    }

    /// A handle for work that no caller has started.
    #[cfg(feature = "tasks")]
    fn in_background(shared: Arc<Shared>, runtime: &Arc<dyn Runtime>) -> Self {
        Self { shared, runtime: Some(runtime.clone()), has_chosen_runtime: true, identity: None }
    }

    /// Cancels all running work and ends every transport, for good. A tool that runs on gets
    /// [`Limits::shutdown_grace`](crate::Limits::shutdown_grace). It returns at once, and may be
    /// called again, or from a handler or hook.
    pub fn close(&self) {
        self.shared.closed.cancel();
    }

    /// Whether [`close`](Self::close) has been called.
    pub fn is_closed(&self) -> bool {
        self.shared.closed.is_cancelled()
    }

    /// Copies of the tools' definitions, in the form of the newest revision.
    pub fn tools(&self) -> Vec<wire::Tool> {
        self.shared.offer.current().1.config.tools().collect()
    }

    /// What it holds under the limit [`output_bytes`](crate::Limits::output_bytes) apart from any connection
    /// or endpoint: for [`handle`](Self::handle), and for the listeners to tasks.
    pub fn output_bytes(&self) -> usize {
        self.shared.output.used()
    }

    fn check_open(&self) -> Result<(), ServeError> {
        self.shared.closed.check().map_err(|_| ServeError::Closed)
    }

    /// Takes an effect that asks for nothing but a record.
    fn observe(&self, effect: crate::machine::ServerEffect) {
        match effect {
            crate::machine::ServerEffect::Served { id, method, error, .. } => {
                trace::Span::new(&id, &method).finish(error.is_some())
            }
            crate::machine::ServerEffect::Diagnostic(diagnostic) => self.diagnose(&diagnostic),
            _ => {}
        }
    }

    /// Gives `diagnostic` to the `on_diagnostic` hook, or else to the log. A transport reports the
    /// faults that it survives this way.
    pub fn diagnose(&self, diagnostic: &Diagnostic) {
        drop(error::guarded(|| match &self.shared.on_diagnostic {
            Some(hook) => hook(diagnostic),
            // A client's bad input is not the operator's concern.
            None if matches!(diagnostic, Diagnostic::BadInput(_)) => {}
            None => self.shared.log.diagnostic(self.unix_time(), diagnostic),
        }));
    }

    fn report_error(&self, error: &(dyn Error + Send + Sync + 'static), request: &RequestInfo) {
        drop(error::guarded(|| match &self.shared.on_error {
            Some(hook) => hook(error, ErrorDetails { request, server: self }),
            None => {
                let causes = std::iter::successors(error.source(), |cause| (*cause).source());
                let causes = String::from_iter(causes.take(8).map(|cause| format!(": {cause}")));
                let name = wire::excerpt(request.name().unwrap_or(request.method()));
                let text = format_args!("`{name}` failed: {error}{causes}");
                self.shared.log.write(self.unix_time(), Topic::Handler, text);
            }
        }));
    }

    /// The process may end next, so the runs of a closed server's tasks get their grace.
    async fn prepare_to_exit(&self) {
        #[cfg(feature = "tasks")]
        if let (true, Some(tasks)) = (self.is_closed(), self.tasks()) {
            tasks.runs_ended().await;
        }
        self.shared.log.flush();
    }

    fn unix_time(&self) -> Duration {
        self.runtime.as_ref().map(|runtime| runtime.now().unix()).unwrap_or_default()
    }

    #[cfg(feature = "questions")]
    fn random<const N: usize>(&self) -> Result<[u8; N], ServeError> {
        let mut bytes = [0; N];
        self.runtime()?.fill_random(&mut bytes);
        Ok(bytes)
    }

    /// 128 random bits, in hexadecimal.
    #[cfg(feature = "questions")]
    fn random_id(&self) -> Result<String, ServeError> {
        Ok(format!("{:032x}", u128::from_be_bytes(self.random()?)))
    }

    fn runtime(&self) -> Result<&Arc<dyn Runtime>, ServeError> {
        self.runtime.as_ref().ok_or(ServeError::NoRuntime)
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("closed", &self.is_closed()).finish_non_exhaustive()
    }
}
