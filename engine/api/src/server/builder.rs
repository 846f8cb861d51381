//! Collects what a server is made of, and checks it all at once.

use std::{error::Error, fmt, sync::Arc};

use super::{
    AuthProvider, BuildError, Context, ErrorDetails, Handler, HandlerError, Method, Next, Prompt,
    Provider, Server, Shared, Tool,
    auth::Auth,
    error::{DiagnosticHook, ErrorHook},
    extension::Middleware,
    offer::Offer,
    provider::Providers,
    registry::Registry,
    state::States,
};
use crate::{
    Limits,
    machine::{CacheHint, Diagnostic, Identity, List, Reply, ServerConfig},
    runtime::{Cancellation, Pool},
    version::Revision,
    wire::{Implementation, ListPromptsResult, Object, method},
};

/// It waits for `build`, since what it may add depends on settings that can come after it.
type Addition = Arc<dyn Fn(&mut Registry) -> Result<(), BuildError> + Send + Sync>;

/// Builds a [`Server`]. Clone it to make a variant, such as one with a provider replaced.
#[derive(Clone)]
#[must_use]
pub struct ServerBuilder {
    pub(crate) config: ServerConfig,
    pub(crate) revisions: Vec<Revision>,
    additions: Vec<Addition>,
    middleware: Vec<Middleware>,
    #[cfg(feature = "tasks")]
    pub(super) tasks: Option<crate::tasks::TaskOptions>,
    #[cfg(feature = "tasks")]
    bus: Option<Arc<dyn super::ChangeBus>>,
    #[cfg(feature = "gateway")]
    pub(super) upstreams: Vec<(String, super::Upstream)>,
    providers: Providers,
    states: States,
    auth: Option<Arc<dyn AuthProvider>>,
    local_identity: Option<Arc<Identity>>,
    pub(crate) on_error: Option<ErrorHook>,
    pub(crate) on_diagnostic: Option<DiagnosticHook>,
    #[cfg(feature = "arbitrary")]
    pub(crate) probe: Option<Arc<super::probe::Probe>>,
}

impl ServerBuilder {
    pub(super) fn new(info: Implementation) -> Self {
        Self {
            config: ServerConfig::new(info),
            revisions: Revision::all().collect(),
            additions: Vec::new(),
            middleware: Vec::new(),
            #[cfg(feature = "tasks")]
            tasks: None,
            #[cfg(feature = "tasks")]
            bus: None,
            #[cfg(feature = "gateway")]
            upstreams: Vec::new(),
            providers: Providers::default(),
            states: States::default(),
            auth: None,
            local_identity: None,
            on_error: None,
            on_diagnostic: None,
            #[cfg(feature = "arbitrary")]
            probe: None,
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
    pub fn tool(self, name: impl Into<String>, tool: Tool) -> Self {
        #[cfg(feature = "tasks")]
        if let (None, Some(defaults)) = (&self.tasks, tool.0.handler.settings.default_task_options)
        {
            return self.tasks(defaults()).tool(name, tool);
        }
        self.add(name, move |registry, name| tool.add_to(registry, name))
    }

    /// Adds a prompt under `name`.
    pub fn prompt(self, name: impl Into<String>, prompt: Prompt) -> Self {
        self.add(name, move |registry, name| prompt.add_to(registry, name))
    }

    /// Serves more prompts, looked up on each request.
    ///
    /// `list` may take a [`PageQuery`](super::PageQuery), and returns a `Vec<wire::Prompt>` or one
    /// page as a [`ListPromptsResult`]. `get` takes a [`PromptQuery`](super::PromptQuery) for any
    /// name that no added prompt has, and returns what a [`Prompt`] does.
    pub fn prompt_source<L, G>(
        self,
        list: impl Handler<ListPromptsResult, L>,
        get: impl Handler<Prompt, G>,
    ) -> Self {
        let list = list.erase();
        let get = get.erase();
        self.add("prompt source", move |registry, name| {
            registry.config().offer_prompt_source();
            registry.add_method(name, method::PROMPTS_LIST, list.clone())?;
            registry.add_method(name, method::PROMPTS_GET, get.clone())
        })
    }

    /// Adds a resource under `uri`.
    #[cfg(feature = "resources")]
    pub fn resource(self, uri: impl Into<String>, resource: super::Resource) -> Self {
        self.add(uri, move |registry, uri| resource.add_to(registry, uri))
    }

    /// Adds a template. A URI that no added resource has goes to the first that matches it.
    #[cfg(feature = "resources")]
    pub fn resource_template(
        self,
        uri_template: impl Into<String>,
        template: super::ResourceTemplate,
    ) -> Self {
        self.add(uri_template, move |registry, key| template.add_to(registry, key))
    }

    /// Serves more resources, looked up on each request.
    ///
    /// `list` may take a [`PageQuery`](super::PageQuery), and returns a `Vec<wire::Resource>` or one
    /// page as a `ListResourcesResult`. `read` takes a [`ResourceQuery`](super::ResourceQuery) for
    /// any URI that no added resource or template has and that cannot lead out of a folder. It
    /// returns what a
    /// [`Resource`](super::Resource) does.
    #[cfg(feature = "resources")]
    pub fn resource_source<L, R>(
        self,
        list: impl Handler<crate::wire::ListResourcesResult, L>,
        read: impl Handler<super::Resource, R>,
    ) -> Self {
        let list = list.erase();
        let read = read.erase();
        self.add("resource source", move |registry, name| {
            registry.config().offer_resource_source();
            registry.add_method(name, method::RESOURCES_LIST, list.clone())?;
            registry.add_method(name, method::RESOURCES_READ, read.clone())
        })
    }

    /// Tells clients that `list` may change, and lets the [`Catalog`](super::Catalog) change it.
    /// For resources, clients may then subscribe to their contents too.
    pub fn changing(mut self, list: List) -> Self {
        self.config.offer_changes(list);
        // What is added later may complete its arguments, and clients ask only at the start.
        if list != List::Tools {
            self.config.offer_completions();
        }
        self
    }

    /// Tells a caller of changes to a URI only if `filter` accepts the two when it subscribes. No
    /// handler sees a subscription, so repeat here what a template or a source checks on a read.
    /// Any other subscription is acknowledged, and stays silent.
    ///
    /// The URI is as the caller spelled it, and must equal the one that is published. `filter`
    /// runs on the connection's thread, and its panic counts as a no.
    pub fn subscribable(
        mut self,
        filter: impl Fn(Option<&Identity>, &str) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.config.set_subscribable(move |caller, uri| {
            super::error::guarded(|| filter(caller, uri)).unwrap_or(false)
        });
        self
    }

    /// Sets how long a client may reuse discovery and the lists.
    pub fn list_cache(mut self, hint: CacheHint) -> Self {
        self.config.set_list_cache(hint);
        self
    }

    /// Tells clients that they can ask for what handlers [`log`](Context::log).
    pub fn logging(mut self) -> Self {
        self.config.offer_logging();
        self
    }

    /// Serves a method of your own, such as `com.example/search`. See [`Method`].
    pub fn method<M>(self, name: impl Into<String>, handler: impl Handler<Method, M>) -> Self {
        let handler = handler.erase();
        self.add(name, move |registry, name| {
            registry.config().offer_method(name)?;
            registry.add_custom(name, handler.clone())
        })
    }

    /// Runs `handler` for each notification with this name, as a call whose result goes nowhere.
    pub fn notification<M>(
        self,
        name: impl Into<String>,
        handler: impl Handler<Method, M>,
    ) -> Self {
        let handler = handler.erase();
        self.add(name, move |registry, name| {
            registry.config().offer_notification(name)?;
            registry.add_custom(name, handler.clone())
        })
    }

    /// Declares an extension, such as `com.example/search`, to clients of both eras.
    pub fn extension(self, identifier: impl Into<String>, settings: Object) -> Self {
        self.add(identifier, move |registry, key| {
            registry.config().offer_extension(key, settings.clone())
        })
    }

    /// Wraps every handler, after authorization and before validation. The first added is the
    /// outermost. It runs on the connection's task, so it must not block. After a cancel it runs on
    /// for as long as its handler would.
    ///
    /// A tool call that becomes a task passes through it as the request, and again for each run of
    /// the task. Only in a run does `Context::task_id` give an id.
    ///
    /// ```
    /// use mcp_engine::{Context, HandlerError, Server, server::Next};
    ///
    /// let server = Server::builder("strict", "1.0.0").middleware(async |_: Context, next: Next| {
    ///     if next.arguments().len() > 1000 {
    ///         return Err(HandlerError::message("Keep it short"));
    ///     }
    ///     next.run().await
    /// });
    /// ```
    pub fn middleware<F>(
        mut self,
        middleware: impl FnOnce(Context, Next) -> F + Clone + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Reply, HandlerError>> + Send + 'static,
    {
        self.middleware.push(Arc::new(move |cx, next| Box::pin(middleware.clone()(cx, next))));
        self
    }

    /// Sets the secret key that seals what a modern call remembers between its questions, and
    /// other keys whose state is accepted too. Replicas must share them. The default is a random
    /// key, which ends with the process.
    ///
    /// To rotate, give every replica the new key among the `others`, then make it `current`, and
    /// drop the old one once [`Limits::state_lifetime`] has passed.
    #[cfg(feature = "questions")]
    pub fn state_keys(
        mut self,
        current: [u8; 32],
        others: impl IntoIterator<Item = [u8; 32]>,
    ) -> Self {
        self.config.set_state_keys(current, others);
        self
    }

    /// Sets where and how tasks are kept. A server with a tool that is a
    /// [`task`](Tool::task) has the defaults; call this if it gets its first such tool later.
    #[cfg(feature = "tasks")]
    pub fn tasks(self, options: crate::tasks::TaskOptions) -> Self {
        Self { tasks: Some(options), ..self }
    }

    /// Passes the changes that the [`Catalog`](super::Catalog) publishes, and those of tasks, to
    /// the subscribers of other replicas, and theirs to ours. Only the notice travels: each
    /// replica must change its own catalog.
    #[cfg(feature = "tasks")]
    pub fn change_bus(self, bus: impl super::ChangeBus) -> Self {
        Self { bus: Some(Arc::new(bus)), ..self }
    }

    pub(super) fn add(
        mut self,
        key: impl Into<String>,
        add: impl Fn(&mut Registry, &str) -> Result<(), BuildError> + Send + Sync + 'static,
    ) -> Self {
        let key = key.into();
        self.additions.push(Arc::new(move |registry| add(registry, &key)));
        self
    }

    /// Shares `value` with every handler that takes a [`State<T>`](super::State). A server has one value
    /// of each type, and a second one fails the build. The types must match exactly:
    /// `state(Arc::new(jobs))` serves a `State<Arc<Jobs>>`.
    pub fn state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.states.add(value);
        self
    }

    /// Like [`state`](Self::state), but takes the place of the `T` that there is so far.
    pub fn replace_state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.states.remove::<T>();
        self.state(value)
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

    /// Says who the caller is on standard streams, and on any other transport that carries no credentials.
    /// So one server with [`scopes`](Tool::scopes) can serve there and over HTTP, where this never holds.
    /// To name a caller for each connection, use [`Server::with_identity`].
    pub fn local_identity(mut self, identity: Identity) -> Self {
        self.local_identity = Some(Arc::new(identity));
        self
    }

    /// Sets the hook that learns the cause of each unexpected failure, which the client is never
    /// told. That includes a tool that fails after a cancel, or is given up unfinished. It is not
    /// called for deliberate errors, bad arguments or the cancel itself.
    ///
    /// It runs on the connection's thread once the response is settled, so keep it quick. With no
    /// hook, the cause is logged: through `tracing` if that has a subscriber, or to standard error.
    pub fn on_error(
        mut self,
        hook: impl Fn(&(dyn Error + Send + Sync + 'static), ErrorDetails<'_>) + Send + Sync + 'static,
    ) -> Self {
        self.on_error = Some(Arc::new(hook));
        self
    }

    /// Sets the hook that learns of bad input, refused hosts, and faults in a transport, a store or
    /// the auth provider. With no hook, all but bad input are logged as errors are.
    ///
    /// The log writes to standard error from a thread of its own. Each kind gets 20 lines in 10 seconds,
    /// and the next line counts the rest. A line has at most 2 KiB, with its control characters escaped.
    pub fn on_diagnostic(mut self, hook: impl Fn(&Diagnostic) + Send + Sync + 'static) -> Self {
        self.on_diagnostic = Some(Arc::new(hook));
        self
    }

    /// Lets a build without the `validation` feature publish what only that can check: a written
    /// schema, or an unusual keyword in a generated one. With that feature, this changes nothing.
    pub fn accept_unchecked_schemas(mut self) -> Self {
        self.config.accept_unchecked_schemas();
        self
    }

    /// Checks everything, and takes a snapshot of it. No transport is opened.
    ///
    /// # Errors
    /// The first name, schema, metadata or provider that cannot work, or handler whose state is missing.
    pub fn build(mut self) -> Result<Server, BuildError> {
        self.config.set_revisions(self.revisions.clone())?;
        self.config.check_info()?;
        self.providers.check()?;
        self.states.check_unique()?;
        #[cfg(feature = "tracing")]
        self.config.report_served();
        #[cfg(feature = "tasks")]
        if self.tasks.is_some() {
            self.config.offer_tasks();
        }
        let limits = self.config.limits().clone();
        let has_auth = self.auth.is_some() || self.local_identity.is_some();
        #[cfg(feature = "gateway")]
        let gateway = super::gateway::Gateway::new(self.upstreams, has_auth)?;
        let mut registry = Registry::new(self.config, has_auth, self.states.clone());
        registry.has_async = !self.middleware.is_empty() || !self.providers.is_empty();
        for addition in self.additions {
            addition(&mut registry)?;
        }
        registry.config.check_app_links()?;
        let shared = Shared {
            offer: Offer::new(registry),
            middleware: self.middleware,
            #[cfg(feature = "tasks")]
            tasks: self.tasks.map(|options| super::tasks::Hub::new(options, &limits)),
            #[cfg(feature = "tasks")]
            relay: self.bus.map(super::tasks::Relay::new),
            #[cfg(feature = "gateway")]
            gateway,
            providers: self.providers,
            states: self.states,
            auth: self.auth.map(Auth::new).transpose()?,
            local_identity: self.local_identity,
            #[cfg(feature = "http")]
            lacks_runtime: false.into(),
            on_error: self.on_error,
            on_diagnostic: self.on_diagnostic,
            #[cfg(feature = "arbitrary")]
            probe: self.probe,
            log: Default::default(),
            pool: Pool::new(limits.get_threads()),
            output: crate::machine::OutputBudget::new(&limits),
            limits,
            closed: Cancellation::new(),
        };
        let runtime = None;
        #[cfg(feature = "system")]
        let runtime = runtime.or(Some(Arc::new(crate::runtime::System) as _));
        let shared = Arc::new(shared);
        #[cfg(feature = "gateway")]
        super::gateway::follow_upstreams(&shared);
        Ok(Server { shared, runtime, has_chosen_runtime: false, identity: None })
    }
}

impl fmt::Debug for ServerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerBuilder").field("config", &self.config).finish_non_exhaustive()
    }
}
