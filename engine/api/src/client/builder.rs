//! Collects what a client is and can answer, and connects it.

use std::{fmt, sync::Arc};

use super::{
    Client, ClientError, ClientErrorKind, ClientTransport, Responder,
    driver::{self, Hooks},
    responder::Threads,
};
use crate::{
    Limits,
    machine::{ClientConfig, Diagnostic, Reconnect},
    runtime::{Deferred, Pool, Runtime},
    version::Revision,
    wire::{
        ClientCapabilities, CreateMessageParams, CreateMessageResult, ElicitParams, ElicitResult,
        Implementation, ListRootsParams, LoggingLevel, Notification, Object, Root,
    },
};

/// Builds a [`Client`]. It declares a capability if it is given the handler for it. Each
/// handler serves both eras; see [`Responder`].
#[derive(Clone)]
#[must_use]
pub struct ClientBuilder {
    config: ClientConfig,
    hooks: Hooks,
    runtime: Option<Arc<dyn Runtime>>,
}

impl ClientBuilder {
    pub(super) fn new(info: Implementation) -> Self {
        let builder =
            Self { config: ClientConfig::new(info), hooks: Hooks::default(), runtime: None };
        #[cfg(feature = "system")]
        let builder = builder.runtime(crate::runtime::System);
        builder
    }

    #[cfg(feature = "testing")]
    pub(crate) fn speaks(&self, revision: Revision) -> bool {
        self.config.speaks(revision)
    }

    /// Replaces the name and version with a fuller description: a title, icons, a website.
    pub fn info(self, info: Implementation) -> Self {
        Self { config: self.config.info(info), ..self }
    }

    /// Speaks only these revisions; give one to pin it. The default is all of them.
    ///
    /// The client probes with `server/discover`. A server that is too slow for
    /// `Limits::probe_timeout` gets `initialize` too, and if it accepts that, the revision is a
    /// legacy one.
    pub fn revisions(self, revisions: impl IntoIterator<Item = Revision>) -> Self {
        Self { config: self.config.revisions(revisions), ..self }
    }

    /// Replaces the default limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { config: self.config.limits(limits), ..self }
    }

    /// Takes its clock, timers and tasks from `runtime`. The adapters set their own.
    pub fn runtime(self, runtime: impl Runtime) -> Self {
        Self { runtime: Some(Arc::new(runtime)), ..self }
    }

    /// Asks the server for its log from this level up, which goes to
    /// [`on_notification`](Self::on_notification).
    pub fn log_level(self, level: LoggingLevel) -> Self {
        Self { config: self.config.log_level(level), ..self }
    }

    /// Declares an extension, such as `com.example/search`, to servers of both eras.
    pub fn extension(mut self, identifier: impl Into<String>, settings: Object) -> Self {
        self.hooks
            .responders
            .capabilities
            .extensions
            .get_or_insert_default()
            .insert(identifier.into(), settings.into());
        self
    }

    /// Restarts a child that dies, or reconnects over HTTP, with a growing pause. Subscriptions are restored,
    /// and told of their gap. A call that may have had an effect fails, and is never sent again.
    /// Rules that [`reconnect`](Self::reconnect) has set are kept.
    ///
    /// | When the server is lost | Outcome |
    /// |---|---|
    /// | a call that was sent | fails, since it may have had its effect |
    /// | a request that changes nothing, is `idempotent`, or was not sent yet | goes to the restarted child |
    /// | a new call to a child | waits for an attempt that is due within 2 s, or else fails at once with the cause |
    /// | a new call over HTTP | is sent at once, and fails by itself while the server is down |
    /// | a legacy session over HTTP | is kept, if the server still knows it |
    ///
    /// The pauses double from 0.1 s to 30 s, and start anew once a connection has lasted 10 s. A
    /// refused authorization is never tried again, but an outage of the authorization server is.
    /// [`Client::ended`] gives the reason once the client has closed for good.
    pub fn supervised(self) -> Self {
        if self.config.get_reconnect().is_some() { self } else { self.reconnect(Reconnect::new()) }
    }

    /// [`supervised`](Self::supervised), by rules of your own.
    pub fn reconnect(self, reconnect: Reconnect) -> Self {
        Self { config: self.config.reconnect(reconnect), ..self }
    }

    /// Readies it to be a gateway's [upstream](crate::server::Upstream). It declares every kind of
    /// question, since a legacy server asks only what its session has declared. It connects in the
    /// background, and tries a lost server again at least every five seconds.
    #[cfg(feature = "gateway")]
    pub fn for_gateway(self) -> Self {
        use std::time::Duration;

        use crate::wire::{ElicitationCapability, RootsCapability, SamplingCapability};

        let questions = ClientCapabilities::new()
            .elicitation(ElicitationCapability::new().form(Object::new()).url(Object::new()))
            .sampling(SamplingCapability::new().tools(Object::new()))
            .roots(RootsCapability::new());
        let reconnect = Reconnect::new().pauses(Duration::from_millis(100), Duration::from_secs(5));
        // It holds the questions of many callers.
        let limits = self.config.get_limits().clone().open_questions(1024);
        self.declare(questions).reconnect(reconnect.from_the_start()).limits(limits)
    }

    /// Declares the questions that calls answer [by themselves](super::Call::on_elicit) or
    /// [in rounds](super::Call::in_rounds), beside those that the client has a handler for. A question that
    /// finds no handler is refused.
    pub fn declare(mut self, more: ClientCapabilities) -> Self {
        let declared = &mut self.hooks.responders.capabilities;
        if let Some(more) = more.elicitation {
            let declared = declared.elicitation.get_or_insert_default();
            // With no mode named, it means forms.
            let form = more.form.or(more.url.is_none().then(Object::new));
            declared.form = form.or(declared.form.take());
            declared.url = more.url.or(declared.url.take());
        }
        declared.sampling = more.sampling.or(declared.sampling.take());
        declared.roots = more.roots.or(declared.roots.take());
        declared.experimental = more.experimental.or(declared.experimental.take());
        for (identifier, settings) in more.extensions.into_iter().flatten() {
            declared.extensions.get_or_insert_default().insert(identifier, settings);
        }
        self
    }

    /// Has the user fill in forms. A field that an accepted form leaves out gets its default.
    pub fn on_elicit<M>(mut self, handler: impl Responder<ElicitParams, ElicitResult, M>) -> Self {
        self.hooks.responders.add_form(handler);
        self
    }

    /// Asks the user whether to visit a URL. Show it whole, and never open it unasked.
    pub fn on_elicit_url<M>(
        mut self,
        handler: impl Responder<ElicitParams, ElicitResult, M>,
    ) -> Self {
        self.hooks.responders.add_url(handler);
        self
    }

    /// Asks a model on the server's behalf.
    pub fn on_sample<M>(
        mut self,
        handler: impl Responder<CreateMessageParams, CreateMessageResult, M>,
    ) -> Self {
        self.hooks.responders.add_sampling(handler);
        self
    }

    /// [`on_sample`](Self::on_sample) for a handler that also honours `tools` and `toolChoice`.
    pub fn on_sample_with_tools<M>(
        mut self,
        handler: impl Responder<CreateMessageParams, CreateMessageResult, M>,
    ) -> Self {
        self.hooks.responders.capabilities.sampling.get_or_insert_default().tools =
            Some(Object::new());
        self.on_sample(handler)
    }

    /// Says which folders the client works in. Tell a legacy server of a change by sending
    /// `notifications/roots/list_changed`.
    pub fn on_roots<M>(mut self, handler: impl Responder<ListRootsParams, Vec<Root>, M>) -> Self {
        self.hooks.responders.add_roots(handler);
        self
    }

    /// Sets the hook for logs, changes and other notifications but progress. It runs on the
    /// connection's task, so it must not block.
    pub fn on_notification(mut self, hook: impl Fn(Notification) + Send + Sync + 'static) -> Self {
        self.hooks.on_notification = Some(Arc::new(hook));
        self
    }

    /// Sets the hook that learns of what was skipped, such as noise on a server's output. With no
    /// hook, that is logged, as are the faults of a handler or the transport.
    pub fn on_diagnostic(mut self, hook: impl Fn(&Diagnostic) + Send + Sync + 'static) -> Self {
        self.hooks.on_diagnostic = Some(Arc::new(hook));
        self
    }

    /// Reaches the server, and agrees on a revision. The connection is then a task of the runtime.
    pub fn connect<M>(
        self,
        transport: impl ClientTransport<M>,
    ) -> Deferred<Result<Client, ClientError>> {
        Deferred::new(async move {
            let lacking =
                "the client has no runtime: call `runtime`, or turn on the `system` feature";
            let runtime = self
                .runtime
                .ok_or_else(|| ClientError::new(ClientErrorKind::Transport, lacking))?;
            let pool = Pool::new(self.config.get_limits().get_threads());
            let is_awaited = !self.config.get_reconnect().is_some_and(|it| it.covers_first());
            let config = self.config.capabilities(self.hooks.responders.capabilities.clone());
            let link = transport.open(&runtime, config)?.0;
            let (client, connected) = driver::start(link, self.hooks, Threads { pool, runtime });
            if is_awaited {
                connected.await.map_err(|_| client.shared().failure())?;
            }
            Ok(client)
        })
    }
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder").field("config", &self.config).finish_non_exhaustive()
    }
}
