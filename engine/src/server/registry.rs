//! One snapshot of what a server offers: the machine's config, and the handlers behind it.

use std::sync::Arc;

use serde_json::json;

use super::{
    BuildError, Context, Prompt, Tool, completion,
    driver::Input,
    handler::{Plain, Runnable, Started},
    source::Source,
};
#[cfg(feature = "resources")]
use super::{Resource, ResourceTemplate};
use crate::{
    machine::{ByName, ServerConfig, Settings},
    wire::{RpcError, method},
};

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
    pub(super) accepts_unchecked: bool,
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
    pub(super) fn new(config: ServerConfig, accepts_unchecked: bool, has_auth: bool) -> Self {
        Self {
            config: Arc::new(config),
            handlers: Handlers::default(),
            accepts_unchecked,
            has_auth,
        }
    }

    /// After an error it is only fit to be dropped.
    pub(super) fn add(&mut self, key: &str, addition: Addition) -> Result<(), BuildError> {
        let Self { config, handlers, accepts_unchecked, has_auth } = self;
        let config = Arc::make_mut(config);
        let invalid = |fault: &str| BuildError::Invalid(format!("`{key}` is unusable: {fault}"));
        let check_input = |input: &crate::schema::Schema| {
            input.prepare(*accepts_unchecked).map_err(|it| invalid(&it))
        };
        let check_access = |settings: &Settings| match settings.depends_on_caller() && !*has_auth {
            true => {
                Err(invalid("it is only for some callers, and the server has no auth provider"))
            }
            false => Ok(()),
        };
        let is_taken = match addition {
            Addition::Tool(tool) => {
                #[cfg(feature = "tasks")]
                if tool.task_mode().is_some() && !config.tasks {
                    return Err(invalid("it is a task, and the server was built without `tasks`"));
                }
                let entry = tool.entry(key);
                check_access(&entry.settings).and(config.add_tool(entry))?;
                tool.prepare(key, *accepts_unchecked)?;
                handlers.tools.insert(key.into(), tool).is_some()
            }
            Addition::Prompt(prompt) => {
                let entry = prompt.entry(key)?;
                check_access(&entry.settings).and(config.add_prompt(entry))?;
                check_input(&prompt.handler().input)?;
                if !prompt.completers().is_empty() {
                    config.offer_completions();
                }
                handlers.prompts.insert(key.into(), prompt).is_some()
            }
            Addition::PromptSource(source) => {
                config.offer_prompt_source();
                handlers.prompt_source.replace(source).is_some()
            }
            #[cfg(feature = "resources")]
            Addition::Resource(resource) => {
                let entry = resource.entry(key)?;
                check_access(&entry.settings).and(config.add_resource(entry))?;
                handlers.resources.insert(key.into(), resource).is_some()
            }
            #[cfg(feature = "resources")]
            Addition::Template(template) => {
                let entry = template.entry(key)?;
                check_access(&entry.settings).and(config.add_resource_template(entry))?;
                check_input(&template.handler().input)?;
                if !template.completers().is_empty() {
                    config.offer_completions();
                }
                handlers.templates.insert(key.into(), template).is_some()
            }
            #[cfg(feature = "resources")]
            Addition::ResourceSource(source) => {
                config.offer_resource_source();
                handlers.resource_source.replace(source).is_some()
            }
            Addition::Method(handler) => {
                config.offer_method(key).and(check_input(&handler.handler().input))?;
                handlers.custom.insert(key.into(), handler).is_some()
            }
            Addition::Notification(handler) => {
                config.offer_notification(key).and(check_input(&handler.handler().input))?;
                handlers.custom.insert(key.into(), handler).is_some()
            }
            Addition::Extension(settings) => {
                config.offer_extension(key, settings).map(|()| false)?
            }
        };
        if is_taken {
            Err(BuildError::Duplicate { kind: "handler", name: key.into() })
        } else {
            Ok(())
        }
    }

    /// Starts the handler that a call is for.
    pub(super) fn start(&self, cx: &Context, input: Input) -> Started {
        let gone = || RpcError::invalid_params("What the request names has just been removed");
        self.handlers.start(cx, input).unwrap_or_else(|| Started::Done(Err(gone().into())))
    }
}

impl Handlers {
    fn start(&self, cx: &Context, Input { arguments, template }: Input) -> Option<Started> {
        let name = cx.request().name().unwrap_or_default();
        Some(match (cx.request().method(), template) {
            (method::TOOLS_CALL, _) => {
                let tool = self.tools.get(name)?;
                #[cfg(feature = "tasks")]
                if let Some(started) =
                    tool.task_mode().and_then(|mode| super::tasks::intercept(cx, mode, &arguments))
                {
                    return Some(started);
                }
                tool.start(cx, arguments)
            }
            #[cfg(feature = "tasks")]
            (method::TASKS_GET | method::TASKS_UPDATE | method::TASKS_CANCEL, _) => {
                super::tasks::serve_method(cx, arguments)
            }
            (method::PROMPTS_GET, _) => match self.prompts.get(name) {
                Some(prompt) => prompt.get(cx, &arguments),
                None => {
                    let query = format!(r#"{{"name":{},"arguments":{arguments}}}"#, json!(name));
                    self.prompt_source.as_ref()?.get.start(cx, query)
                }
            },
            (method::PROMPTS_LIST, _) => self.prompt_source.as_ref()?.list.start(cx, arguments),
            (method::COMPLETION_COMPLETE, None) => {
                completion::start(self.prompts.get(name).map(Prompt::completers), cx, arguments)
            }
            #[cfg(feature = "resources")]
            (method::COMPLETION_COMPLETE, Some(template)) => {
                let completers = self.templates.get(&template).map(ResourceTemplate::completers);
                completion::start(completers, cx, arguments)
            }
            #[cfg(feature = "resources")]
            (method::RESOURCES_READ, Some(template)) => {
                self.templates.get(&template)?.read(cx, &arguments)
            }
            #[cfg(feature = "resources")]
            (method::RESOURCES_READ, None) => match self.resources.get(name) {
                Some(resource) => resource.start(cx, arguments),
                None => {
                    self.resource_source.as_ref()?.get.start(cx, json!({"uri": name}).to_string())
                }
            },
            #[cfg(feature = "resources")]
            (method::RESOURCES_LIST, _) => self.resource_source.as_ref()?.list.start(cx, arguments),
            (custom, _) => self.custom.get(custom)?.start(cx, arguments),
        })
    }
}
