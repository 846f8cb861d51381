//! Collects what a server is made of, and checks it all at once.

use std::{error::Error, fmt, sync::Arc};

use super::{
    AuthProvider, BuildError, ErrorDetails, Provider, Server, Shared, Tool,
    auth::Auth,
    error::{DiagnosticHook, ErrorHook},
    provider::Providers,
    registry::Registry,
};
use crate::{
    Limits,
    machine::{Diagnostic, ServerConfig},
    runtime::{Cancellation, Pool},
    version::Revision,
    wire::Implementation,
};

/// Builds a [`Server`]. Clone it to make a variant, such as one with a provider replaced.
#[derive(Clone)]
#[must_use]
pub struct ServerBuilder {
    config: ServerConfig,
    revisions: Vec<Revision>,
    tools: Vec<(String, Tool)>,
    providers: Providers,
    auth: Option<Arc<dyn AuthProvider>>,
    on_error: Option<ErrorHook>,
    on_diagnostic: Option<DiagnosticHook>,
    accept_unchecked: bool,
}

impl ServerBuilder {
    pub(super) fn new(info: Implementation) -> Self {
        Self {
            config: ServerConfig::new(info),
            revisions: Revision::all().collect(),
            tools: Vec::new(),
            providers: Providers::default(),
            auth: None,
            on_error: None,
            on_diagnostic: None,
            accept_unchecked: false,
        }
    }

    /// Replaces the name and version with a fuller description: a title, icons, a website.
    pub fn info(mut self, info: Implementation) -> Self {
        self.config.set_info(info);
        self
    }

    /// Sets the advice that tells a model how to use this server.
    pub fn instructions(mut self, instructions: impl Into<String>) -> Self {
        self.config.set_instructions(instructions);
        self
    }

    /// Replaces the default limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.config.set_limits(limits);
        self
    }

    /// Serves only these revisions. The default is all of them.
    pub fn revisions(mut self, revisions: impl IntoIterator<Item = Revision>) -> Self {
        self.revisions = revisions.into_iter().collect();
        self
    }

    /// Adds a tool under `name`. Tools are listed in the order they are added.
    pub fn tool(mut self, name: impl Into<String>, tool: Tool) -> Self {
        self.tools.push((name.into(), tool));
        self
    }

    /// Says how to make the `T` that handlers get from [`Context::get`](super::Context::get).
    pub fn provide<T: Send + Sync + 'static, M>(mut self, provider: impl Provider<T, M>) -> Self {
        self.providers.add(provider);
        self
    }

    /// Like [`provide`](Self::provide), but takes the place of the provider that `T` has so far.
    pub fn replace_provider<T: Send + Sync + 'static, M>(
        mut self,
        provider: impl Provider<T, M>,
    ) -> Self {
        self.providers.remove::<T>();
        self.provide(provider)
    }

    /// Serves only callers whose token `provider` accepts. See [`Server::authorize`].
    pub fn auth(mut self, provider: impl AuthProvider) -> Self {
        self.auth = Some(Arc::new(provider));
        self
    }

    /// Sets the hook that learns the cause of each unexpected failure, which the client is never
    /// told. It is not called for deliberate errors, bad arguments or cancelled calls.
    ///
    /// It runs on the connection's thread once the response is settled, so keep it quick.
    pub fn on_error(
        mut self,
        hook: impl Fn(&(dyn Error + Send + Sync + 'static), ErrorDetails<'_>) + Send + Sync + 'static,
    ) -> Self {
        self.on_error = Some(Arc::new(hook));
        self
    }

    /// Sets the hook that learns of bad input and of faults in a transport.
    pub fn on_diagnostic(mut self, hook: impl Fn(&Diagnostic) + Send + Sync + 'static) -> Self {
        self.on_diagnostic = Some(Arc::new(hook));
        self
    }

    /// Lets a build without the `validation` feature publish ranges, patterns and other
    /// constraints that it will not check. With that feature, this changes nothing.
    pub fn accept_unchecked_schemas(mut self) -> Self {
        self.accept_unchecked = true;
        self
    }

    /// Checks everything, and takes a snapshot of it. No transport is opened.
    ///
    /// # Errors
    /// The first name, schema, metadata or provider that cannot work.
    pub fn build(mut self) -> Result<Server, BuildError> {
        self.config.set_revisions(&self.revisions)?;
        self.config.check_info()?;
        self.providers.check()?;
        let pool = Pool::new(self.config.limits.threads);
        let mut registry = Registry::new(self.config, self.accept_unchecked);
        for (name, tool) in self.tools {
            registry.add_tool(name, tool)?;
        }
        let shared = Shared {
            registry: Arc::new(registry),
            providers: self.providers,
            auth: self.auth.map(Auth::new).transpose()?,
            on_error: self.on_error,
            on_diagnostic: self.on_diagnostic,
            pool,
            closed: Cancellation::new(),
        };
        let server = Server { shared: Arc::new(shared), runtime: None };
        #[cfg(feature = "system")]
        let server = server.with_runtime(crate::runtime::System);
        Ok(server)
    }
}

impl fmt::Debug for ServerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerBuilder").field("tools", &self.tools).finish_non_exhaustive()
    }
}
