//! One snapshot of what a server offers: the machine's config, and the handlers behind it.

use std::{
    collections::HashMap,
    hash::{BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

use serde_json::json;

use super::{
    BuildError, Context, HandlerError, RequestInfo, completion,
    handler::{Erased, Started},
};
use crate::{
    machine::{Entry, ServerConfig, check_source_uri},
    wire::{RpcError, method},
};

/// The keys are the author's, not a peer's, so a fixed hash seed is safe.
type Handlers = HashMap<Arc<str>, Arc<Erased>, BuildHasherDefault<DefaultHasher>>;

/// After an addition has failed, it is only fit to be dropped.
#[derive(Clone)]
pub(super) struct Registry {
    pub(super) config: Arc<ServerConfig>,
    pub(super) tools: Handlers,
    pub(super) prompts: Handlers,
    pub(super) resources: Handlers,
    pub(super) templates: Handlers,
    /// By method: those of the sources, and the author's own methods and notifications.
    methods: Handlers,
    has_auth: bool,
}

impl Registry {
    pub(super) fn new(config: ServerConfig, has_auth: bool) -> Self {
        Self {
            config: Arc::new(config),
            tools: Handlers::default(),
            prompts: Handlers::default(),
            resources: Handlers::default(),
            templates: Handlers::default(),
            methods: Handlers::default(),
            has_auth,
        }
    }

    pub(super) fn config(&mut self) -> &mut ServerConfig {
        Arc::make_mut(&mut self.config)
    }

    /// Adds the handler of a method or notification of the author's own, which may write.
    pub(super) fn add_custom(&mut self, name: &str, mut handler: Erased) -> Result<(), BuildError> {
        self.prepare(name, &handler)?;
        handler.settings.runs_on = true;
        self.add_method(name, name, handler)
    }

    /// Has `handler` serve `method`. An error calls it `name`.
    pub(super) fn add_method(
        &mut self,
        name: &str,
        method: &str,
        handler: Erased,
    ) -> Result<(), BuildError> {
        match self.methods.insert(method.into(), Arc::new(handler)) {
            Some(_) => Err(BuildError::Duplicate { kind: "handler", name: name.into() }),
            None => Ok(()),
        }
    }

    /// Checks that the input schema of `handler` can be enforced, and offers its completions.
    pub(super) fn prepare(&mut self, key: &str, handler: &Erased) -> Result<(), BuildError> {
        if !handler.settings.completers.is_empty() {
            self.config().offer_completions();
        }
        self.config.check_input(key, &handler.input)
    }

    pub(super) fn check_access<T>(&self, key: &str, entry: &Entry<T>) -> Result<(), BuildError> {
        if entry.is_restricted() && !self.has_auth {
            let fault = "it is only for some callers, and the server has no auth provider";
            return Err(unusable(key, fault));
        }
        Ok(())
    }

    /// Whether the handler of `request` may write, so that a cancel must not cut it short.
    pub(super) fn runs_on_after_cancel(&self, request: &RequestInfo) -> bool {
        let handler = match request.method() {
            method::TOOLS_CALL => request.name().and_then(|name| self.tools.get(name)),
            other => self.methods.get(other),
        };
        handler.is_some_and(|handler| handler.settings.runs_on)
    }

    /// Starts the handler that a call is for.
    pub(super) fn start(&self, cx: &Context, arguments: Arc<str>) -> Result<Started, HandlerError> {
        let method = cx.request().method();
        let name = cx.request().name().unwrap_or_default();
        Ok(match (method, cx.call.admitted.template()) {
            (method::TOOLS_CALL, _) => {
                let tool = find(&self.tools, name)?;
                #[cfg(feature = "tasks")]
                if let Some(started) =
                    tool.settings.task.and_then(|mode| super::tasks::intercept(cx, mode))
                {
                    return Ok(started);
                }
                tool.start(cx, arguments)
            }
            #[cfg(feature = "tasks")]
            (method::TASKS_GET | method::TASKS_UPDATE | method::TASKS_CANCEL, _) => {
                Started::Running(Box::pin(super::tasks::serve_method(cx.clone())))
            }
            (method::PROMPTS_GET, _) => match self.prompts.get(name) {
                Some(prompt) => prompt.start(cx, prompt.input.read_texts(&arguments).into()),
                None => {
                    let query = format!(r#"{{"name":{},"arguments":{arguments}}}"#, json!(name));
                    find(&self.methods, method)?.start(cx, query.into())
                }
            },
            (method::COMPLETION_COMPLETE, None) => {
                completion::start(self.prompts.get(name), cx, arguments)
            }
            (method::COMPLETION_COMPLETE, Some(template)) => {
                completion::start(self.templates.get(template), cx, arguments)
            }
            (method::RESOURCES_READ, Some(template)) => {
                let template = find(&self.templates, template)?;
                let allows_any_path = template.settings.allows_any_path;
                template
                    .start(cx, template.input.read_variables(&arguments, allows_any_path)?.into())
            }
            (method::RESOURCES_READ, None) => match self.resources.get(name) {
                Some(resource) => resource.start(cx, arguments),
                None => {
                    check_source_uri(name)?;
                    find(&self.methods, method)?.start(cx, json!({"uri": name}).to_string().into())
                }
            },
            _ => find(&self.methods, method)?.start(cx, arguments),
        })
    }
}

fn find<'a>(handlers: &'a Handlers, key: &str) -> Result<&'a Arc<Erased>, RpcError> {
    let gone = || RpcError::invalid_params("What the request names has just been removed");
    handlers.get(key).ok_or_else(gone)
}

pub(super) fn unusable(key: &str, fault: &str) -> BuildError {
    BuildError::Invalid(format!("`{key}` is unusable: {fault}"))
}
