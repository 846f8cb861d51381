//! One snapshot of what a server offers: the machine's config, and the handlers behind it.

use std::{
    collections::HashMap,
    hash::{BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

use serde_json::json;

use super::{
    BuildError, Context, Prompt, Tool, completion,
    handler::{Plain, Runnable, Started},
    source::Source,
};
#[cfg(feature = "resources")]
use super::{Resource, ResourceTemplate};
use crate::{
    machine::ServerConfig,
    wire::{RpcError, method},
};

/// The keys are the author's, not a peer's, so a fixed hash seed is safe.
type ByName<T> = HashMap<Arc<str>, T, BuildHasherDefault<DefaultHasher>>;

/// One call of the builder or the catalog.
#[derive(Clone, Debug)]
pub(super) enum Addition {
    Tool(Tool),
    Prompt(Prompt),
    PromptSource(Source<Prompt>),
    #[cfg(feature = "resources")]
    Resource(Resource),
    #[cfg(feature = "resources")]
    Template(ResourceTemplate),
    #[cfg(feature = "resources")]
    ResourceSource(Source<Resource>),
    Method(Plain),
    Notification(Plain),
    Extension(crate::wire::Object),
}

#[derive(Clone)]
pub(super) struct Registry {
    pub(super) config: Arc<ServerConfig>,
    pub(super) handlers: Handlers,

    has_auth: bool,
}

#[derive(Clone, Default)]
pub(super) struct Handlers {
    pub(super) tools: ByName<Tool>,
    pub(super) prompts: ByName<Prompt>,
    prompt_source: Option<Source<Prompt>>,
    #[cfg(feature = "resources")]
    pub(super) resources: ByName<Resource>,
    #[cfg(feature = "resources")]
    pub(super) templates: ByName<ResourceTemplate>,
    #[cfg(feature = "resources")]
    resource_source: Option<Source<Resource>>,
    /// Methods and notifications of the author's own.
    custom: ByName<Plain>,
}

impl Registry {
    pub(super) fn new(config: ServerConfig, has_auth: bool) -> Self {
        Self { config: Arc::new(config), handlers: Handlers::default(), has_auth }
    }

    /// After an error it is only fit to be dropped.
    pub(super) fn add(&mut self, key: &str, addition: Addition) -> Result<(), BuildError> {
        let is_taken = match addition {
            Addition::Tool(tool) => return self.add_tool(key, tool),
            Addition::Prompt(prompt) => return self.add_prompt(key, prompt),
            #[cfg(feature = "resources")]
            Addition::Resource(resource) => return self.add_resource(key, resource),
            #[cfg(feature = "resources")]
            Addition::Template(template) => return self.add_template(key, template),
            Addition::Extension(settings) => return self.config().offer_extension(key, settings),
            Addition::PromptSource(source) => {
                self.config().offer_prompt_source();
                self.handlers.prompt_source.replace(source).is_some()
            }
            #[cfg(feature = "resources")]
            Addition::ResourceSource(source) => {
                self.config().offer_resource_source();
                self.handlers.resource_source.replace(source).is_some()
            }
            Addition::Method(handler) => {
                self.config().offer_method(key)?;
                self.check_input(key, &handler)?;
                self.handlers.custom.insert(key.into(), handler).is_some()
            }
            Addition::Notification(handler) => {
                self.config().offer_notification(key)?;
                self.check_input(key, &handler)?;
                self.handlers.custom.insert(key.into(), handler).is_some()
            }
        };
        if is_taken {
            return Err(BuildError::Duplicate { kind: "handler", name: key.into() });
        }
        Ok(())
    }

    fn add_tool(&mut self, name: &str, tool: Tool) -> Result<(), BuildError> {
        #[cfg(feature = "tasks")]
        if tool.task_mode().is_some() && !self.config.capabilities().permits(method::TASKS_GET) {
            return Err(unusable(name, "it is a task, and the server was built without `tasks`"));
        }
        self.check_access(name, tool.is_restricted())?;
        tool.add_to(self.config(), name)?;
        self.handlers.tools.insert(name.into(), tool);
        Ok(())
    }

    fn add_prompt(&mut self, name: &str, prompt: Prompt) -> Result<(), BuildError> {
        let entry = prompt.entry(name)?;
        self.check_access(name, entry.is_restricted())?;
        self.config().add_prompt(entry)?;
        self.check_input(name, &prompt)?;
        if !prompt.completers().is_empty() {
            self.config().offer_completions();
        }
        self.handlers.prompts.insert(name.into(), prompt);
        Ok(())
    }

    #[cfg(feature = "resources")]
    fn add_resource(&mut self, uri: &str, resource: Resource) -> Result<(), BuildError> {
        let entry = resource.entry(uri)?;
        self.check_access(uri, entry.is_restricted())?;
        self.config().add_resource(entry)?;
        self.handlers.resources.insert(uri.into(), resource);
        Ok(())
    }

    #[cfg(feature = "resources")]
    fn add_template(&mut self, key: &str, template: ResourceTemplate) -> Result<(), BuildError> {
        let entry = template.entry(key)?;
        self.check_access(key, entry.is_restricted())?;
        self.config().add_resource_template(entry)?;
        self.check_input(key, &template)?;
        if !template.completers().is_empty() {
            self.config().offer_completions();
        }
        self.handlers.templates.insert(key.into(), template);
        Ok(())
    }

    fn config(&mut self) -> &mut ServerConfig {
        Arc::make_mut(&mut self.config)
    }

    fn check_input(&self, key: &str, runnable: &impl Runnable) -> Result<(), BuildError> {
        self.config.check_input(key, &runnable.handler().input)
    }

    fn check_access(&self, key: &str, is_restricted: bool) -> Result<(), BuildError> {
        if is_restricted && !self.has_auth {
            let fault = "it is only for some callers, and the server has no auth provider";
            return Err(unusable(key, fault));
        }
        Ok(())
    }

    /// Whether the handler of `request` may write, so that a cancel must not cut it short.
    pub(super) fn runs_on_after_cancel(&self, request: &super::RequestInfo) -> bool {
        match request.method() {
            method::TOOLS_CALL => {
                let tool = request.name().and_then(|name| self.handlers.tools.get(name));
                tool.is_some_and(Tool::runs_on_after_cancel)
            }
            other => self.handlers.custom.contains_key(other),
        }
    }

    /// Starts the handler that a call is for.
    pub(super) fn start(&self, cx: &Context, arguments: Arc<str>) -> Started {
        let gone = || RpcError::invalid_params("What the request names has just been removed");
        self.handlers.start(cx, arguments).unwrap_or_else(|| Started::Done(Err(gone().into())))
    }
}

impl Handlers {
    fn start(&self, cx: &Context, arguments: Arc<str>) -> Option<Started> {
        let name = cx.request().name().unwrap_or_default();
        Some(match (cx.request().method(), cx.call.admitted.template()) {
            (method::TOOLS_CALL, _) => {
                let tool = self.tools.get(name)?;
                #[cfg(feature = "tasks")]
                if let Some(started) =
                    tool.task_mode().and_then(|mode| super::tasks::intercept(cx, mode))
                {
                    return Some(started);
                }
                tool.start(cx, arguments)
            }
            #[cfg(feature = "tasks")]
            (method::TASKS_GET | method::TASKS_UPDATE | method::TASKS_CANCEL, _) => {
                super::tasks::serve_method(cx)
            }
            (method::PROMPTS_GET, _) => match self.prompts.get(name) {
                Some(prompt) => prompt.get(cx, &arguments),
                None => {
                    let query = format!(r#"{{"name":{},"arguments":{arguments}}}"#, json!(name));
                    self.prompt_source.as_ref()?.get.start(cx, query.into())
                }
            },
            (method::PROMPTS_LIST, _) => self.prompt_source.as_ref()?.list.start(cx, arguments),
            (method::COMPLETION_COMPLETE, None) => {
                completion::start(self.prompts.get(name).map(Prompt::completers), cx, arguments)
            }
            #[cfg(feature = "resources")]
            (method::COMPLETION_COMPLETE, Some(template)) => {
                let completers = self.templates.get(template).map(ResourceTemplate::completers);
                completion::start(completers, cx, arguments)
            }
            #[cfg(feature = "resources")]
            (method::RESOURCES_READ, Some(template)) => {
                self.templates.get(template)?.read(cx, &arguments)
            }
            #[cfg(feature = "resources")]
            (method::RESOURCES_READ, None) => match self.resources.get(name) {
                Some(resource) => resource.start(cx, arguments),
                None => match crate::machine::check_source_uri(name) {
                    Ok(()) => self
                        .resource_source
                        .as_ref()?
                        .get
                        .start(cx, json!({"uri": name}).to_string().into()),
                    Err(error) => Started::Done(Err(error.into())),
                },
            },
            #[cfg(feature = "resources")]
            (method::RESOURCES_LIST, _) => self.resource_source.as_ref()?.list.start(cx, arguments),
            (custom, _) => self.custom.get(custom)?.start(cx, arguments),
        })
    }
}

fn unusable(key: &str, fault: &str) -> BuildError {
    BuildError::Invalid(format!("`{key}` is unusable: {fault}"))
}
