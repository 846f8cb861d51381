//! One snapshot of what a server offers: the machine's config, and the handlers behind it.

use std::sync::Arc;

use serde_json::json;

use super::{
    BuildError, Context, HandlerError, completion,
    handler::{Erased, Started},
    state::States,
};
use crate::{
    machine::{Call, Entry, List, ServerConfig, check_source_uri},
    runtime::OwnKeys,
    wire::{RpcError, method},
};

type Handlers = OwnKeys<Arc<str>, Arc<Erased>>;

/// After an addition has failed, it is only fit to be dropped.
#[derive(Clone)]
pub(super) struct Registry {
    pub(super) config: Arc<ServerConfig>,

    /// By method: those of the sources, and the author's own methods and notifications. An entry's
    /// handler is attached to it in the config.
    methods: Handlers,
    has_auth: bool,
    states: States,
    /// Some code of the author's is async, and so may need the timers or sockets of one runtime.
    pub(super) has_async: bool,
}

impl Registry {
    pub(super) fn new(config: ServerConfig, has_auth: bool, states: States) -> Self {
        Self {
            config: Arc::new(config),
            methods: Handlers::default(),
            has_auth,
            states,
            has_async: false,
        }
    }

    /// Takes note of `handler`, and gives it in the form that it is kept in. An error calls it `name`.
    pub(super) fn adopt(&mut self, name: &str, handler: Erased) -> Result<Arc<Erased>, BuildError> {
        self.states.check_needs(name, &handler)?;
        self.has_async |= handler.needs_executor();
        Ok(Arc::new(handler))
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
        let handler = self.adopt(name, handler)?;
        match self.methods.insert(method.into(), handler) {
            Some(_) => Err(BuildError::Duplicate { kind: "handler", name: name.into() }),
            None => Ok(()),
        }
    }

    /// Checks that the input schema of `handler` can be enforced, and offers its completions.
    pub(super) fn prepare(&mut self, key: &str, handler: &Erased) -> Result<(), BuildError> {
        if handler.settings.completers.names().next().is_some() {
            self.config().offer_completions();
        }
        self.config.check_input(key, &handler.input)
    }

    /// Clients are told in advance which lists can change.
    pub(super) fn check_changing(&self, list: List) -> Result<(), BuildError> {
        if self.config.offers_changes(list) {
            return Ok(());
        }
        Err(BuildError::Invalid(format!("the server was built without `changing(List::{list:?})`")))
    }

    pub(super) fn check_access<T>(&self, key: &str, entry: &Entry<T>) -> Result<(), BuildError> {
        if entry.is_restricted() && !self.has_auth {
            let fault = "it is only for some callers, and the server has no auth provider or `local_identity`";
            return Err(unusable(key, fault));
        }
        Ok(())
    }

    /// Whether the handler of `call` can neither ask a question nor become a task.
    pub(super) fn ends_in_one_run(&self, call: &Call) -> bool {
        let Some(handler) = self.config.attachment(call).and_then(|it| it.downcast_ref::<Erased>())
        else {
            return false;
        };
        #[cfg(feature = "tasks")]
        if handler.settings.task.is_some() {
            return false;
        }
        !handler.takes_context
    }

    /// Whether the handler of `call` may write, so that a cancel must not cut it short.
    pub(super) fn runs_on_after_cancel(&self, call: &Call) -> bool {
        let handler = match call.request().method() {
            method::TOOLS_CALL => self.config.attachment(call).and_then(|it| it.downcast_ref()),
            other => self.methods.get(other).map(|it| &**it),
        };
        handler.is_some_and(|handler| handler.settings.runs_on)
    }

    /// Starts the handler that a call is for.
    pub(super) fn start(&self, cx: &Context, arguments: Arc<str>) -> Result<Started, HandlerError> {
        #[cfg(feature = "gateway")]
        if let Some(forwarding) = super::gateway::intercept(self, cx, &arguments) {
            return Ok(Started::Running(forwarding));
        }
        self.start_local(cx, arguments)
    }

    #[cfg(feature = "arbitrary")]
    pub(super) fn handler_of(&self, method: &str) -> Option<&Erased> {
        self.methods.get(method).map(|handler| &**handler)
    }

    /// Whether a source or a method of the author's own serves `method`.
    #[cfg(feature = "gateway")]
    pub(super) fn serves(&self, method: &str) -> bool {
        self.methods.contains_key(method)
    }

    pub(super) fn start_local(
        &self,
        cx: &Context,
        arguments: Arc<str>,
    ) -> Result<Started, HandlerError> {
        let method = cx.request().method();
        let name = cx.request().name().unwrap_or_default();
        let attached = self.config.attachment(&cx.call.admitted);
        let handler = attached.and_then(|it| it.clone().downcast::<Erased>().ok());
        let by_method = || self.methods.get(method).ok_or_else(gone);
        Ok(match (method, cx.call.admitted.template()) {
            (method::TOOLS_CALL, _) => {
                let tool = handler.ok_or_else(gone)?;
                #[cfg(feature = "tasks")]
                if cx.task_id().is_some() {
                    return Ok(tool.start_with_room(cx, arguments));
                }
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
                super::tasks::serve_method(cx)
            }
            (method::PROMPTS_GET, _) => match handler {
                Some(prompt) => start_with_texts(&prompt, cx, &arguments)?,
                None => {
                    let query = format!(r#"{{"name":{},"arguments":{arguments}}}"#, json!(name));
                    by_method()?.start(cx, query.into())
                }
            },
            (method::COMPLETION_COMPLETE, _) => completion::start(handler.as_ref(), cx, arguments),
            (method::RESOURCES_READ, Some(_)) => {
                start_with_texts(&handler.ok_or_else(gone)?, cx, &arguments)?
            }
            (method::RESOURCES_READ, None) => match handler {
                Some(resource) => resource.start(cx, arguments),
                None => {
                    check_source_uri(name)?;
                    by_method()?.start(cx, json!({"uri": name}).to_string().into())
                }
            },
            _ => by_method()?.start(cx, arguments),
        })
    }
}

fn start_with_texts(handler: &Arc<Erased>, cx: &Context, texts: &str) -> Result<Started, RpcError> {
    let read = handler.settings.read_texts.ok_or_else(gone)?;
    Ok(handler.start(cx, read(handler, texts)?.into()))
}

fn gone() -> RpcError {
    RpcError::invalid_params("What the request names has just been removed")
}

pub(super) fn unusable(key: &str, fault: &str) -> BuildError {
    BuildError::Invalid(format!("`{key}` is unusable: {fault}"))
}
