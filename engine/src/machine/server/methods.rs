//! What each method leads to, once its request has been let in.

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock},
    time::Duration,
};

use serde_json::{Value, json};

use super::{
    RequestInfo, ServerMachine,
    calls::NewCall,
    effect::Extras,
    encode,
    listing::{Listed, Listing, Page},
    peer::{self, Caller},
    progress::ProgressState,
    receive::{Request, Served},
    reply::{Expected, Reuse},
    target::{Named, Refusal, Target},
};
use crate::{
    version::Era,
    wire::{self, CompleteParams, Object, RpcError, meta, method},
};

/// Marks a cursor as a source's own.
pub(super) const SOURCE_CURSOR: &str = "source:";

/// A call, as far as its method decides it.
pub(super) struct Work {
    method: Cow<'static, str>,
    name: Option<Arc<str>>,
    arguments: String,
    expected: Expected,
    timeout: Option<Duration>,
    extras: Extras,
}

impl Work {
    pub(super) fn new(
        method: impl Into<Cow<'static, str>>,
        arguments: String,
        expected: Expected,
    ) -> Self {
        let (name, timeout, extras) = Default::default();
        Self { method: method.into(), name, arguments, expected, timeout, extras }
    }

    /// A method or notification of the author's own takes all its parameters as arguments.
    pub(super) fn custom(request: &Request<'_>, expected: Expected) -> Self {
        let params = Some(request.params.members.to_text(|_| true)).filter(|it| !it.is_empty());
        Self::new(request.method.to_owned(), params.unwrap_or_else(|| "{}".into()), expected)
    }

    fn on(mut self, target: Target<'_>) -> Self {
        self.timeout = target.settings.and_then(|settings| settings.timeout);
        self.extras.template = target.matched.map(|(template, _)| template.clone());
        Self { name: Some(target.name), ..self }
    }
}

impl ServerMachine {
    pub(super) fn serve_method(&mut self, request: &Request<'_>, caller: Caller) -> Served {
        let (config, id, revision) = (&*self.config, request.id, caller.revision);
        let params = &request.params.members;
        let target =
            |named, key| config.target(named, &params.required_text(key)?, request.identity());
        let arguments =
            || Ok::<_, RpcError>(params.object("arguments")?.unwrap_or("{}").to_owned());
        let work = match request.method {
            method::TOOLS_CALL => Work::new(method::TOOLS_CALL, arguments()?, Expected::Tool)
                .on(target(Named::Tool, "name")?),
            method::PROMPTS_GET => Work::new(method::PROMPTS_GET, arguments()?, Expected::Prompt)
                .on(target(Named::Prompt, "name")?),
            method::RESOURCES_READ => read(target(Named::Resource, "uri")?),
            method::COMPLETION_COMPLETE => self.completion(request)?,
            method::TOOLS_LIST => return self.list(request, caller, |it| (&it.tools, false)),
            method::PROMPTS_LIST => {
                return self.list(request, caller, |it| (&it.prompts, it.prompt_source));
            }
            method::RESOURCES_LIST => {
                return self.list(request, caller, |it| (&it.resources, it.resource_source));
            }
            method::RESOURCES_TEMPLATES_LIST => {
                return self.list(request, caller, |it| (&it.templates, false));
            }
            method::SERVER_DISCOVER => {
                return Ok(Some(encode::result(id, revision, config, config.discover(revision))));
            }
            method::SUBSCRIPTIONS_LISTEN => return self.listen(request, &caller),
            method::TASKS_GET | method::TASKS_UPDATE | method::TASKS_CANCEL => {
                caller.client.check_takes_tasks(revision)?;
                let name = Some(params.required_text("taskId")?.into());
                let is_update = request.method == method::TASKS_UPDATE;
                let answers =
                    if is_update { params.required_object("inputResponses")? } else { "{}" };
                Work {
                    name,
                    ..Work::new(request.method.to_owned(), answers.to_owned(), Expected::Any)
                }
            }
            method::RESOURCES_SUBSCRIBE | method::RESOURCES_UNSUBSCRIBE => {
                return self.subscribe(request);
            }
            method::LOGGING_SET_LEVEL => {
                self.peer.log_level = Some(severity(&params.required_text("level")?)?);
                return Ok(Some(encode::bare_result(id, &Object::new())));
            }
            _ => Work::custom(request, Expected::Any),
        };
        self.open_call(request, caller, work)
    }

    /// A source's entries follow the added ones, on the same page, since some hosts read no other.
    fn list<T: Listed>(
        &mut self,
        request: &Request<'_>,
        caller: Caller,
        pick: impl Fn(&super::ServerConfig) -> (&Listing<T>, bool),
    ) -> Served {
        let (config, revision) = (&*self.config, caller.revision);
        let (listing, has_source) = pick(config);
        let cursor = request.params.members.text("cursor")?;
        let own = cursor.as_deref().filter(|it| has_source && !listing.contains(it));
        let own = own.and_then(|cursor| cursor.strip_prefix(SOURCE_CURSOR));
        let mut head = String::new();
        if own.is_none() {
            let page = listing.page(
                revision,
                cursor.as_deref(),
                config.limits.page_size,
                request.identity(),
            )?;
            if !has_source || page.next_cursor.is_some() {
                let page = Page { depends_on_caller: page.depends_on_caller || has_source, ..page };
                return Ok(Some(encode::page(request.id, revision, config, &page)));
            }
            head = page.items.into_owned();
        }
        let expected = Expected::Page(T::SHAPE, head.into(), request.from.identity.clone());
        let work =
            Work::new(request.method.to_owned(), json!({"cursor": own}).to_string(), expected);
        self.open_call(request, caller, work)
    }

    fn completion(&self, request: &Request<'_>) -> Result<Work, Refusal> {
        let params: CompleteParams = request.params.members.parse_all()?;
        let (named, name) = match (params.prompt(), params.resource_template()) {
            (Some(name), _) => (Named::Prompt, name),
            (_, Some(template)) => (Named::Template, template),
            _ => {
                return Err(
                    RpcError::invalid_params("`ref` must name a prompt or a resource").into()
                );
            }
        };
        let target = self.config.target(named, name, request.identity())?;
        let template = matches!(named, Named::Template).then(|| target.name.clone());
        let others = params.context.and_then(|context| context.arguments).unwrap_or_default();
        let wire::CompleteArgument { name, value, .. } = params.argument;
        let arguments = json!({"argument": name, "value": value, "others": others}).to_string();
        let mut work =
            Work::new(method::COMPLETION_COMPLETE, arguments, Expected::Completion).on(target);
        work.extras.template = template;
        Ok(work)
    }

    pub(super) fn open_call(
        &mut self,
        request: &Request<'_>,
        caller: Caller,
        work: Work,
    ) -> Served {
        let Work { method, name, arguments, mut expected, timeout, mut extras } = work;
        let (limits, params) = (&self.config.limits, request.params);
        let legacy = caller.revision.era() == Era::Legacy;
        let mut log_level = None;
        if !legacy {
            log_level = params.meta.text(meta::LOG_LEVEL)?.map(|it| severity(&it)).transpose()?;
        }
        if !legacy && expected.allows_questions() {
            extras.input_responses = params.members.object("inputResponses")?.map(Into::into);
            extras.request_state = params.members.text("requestState")?.map(Into::into);
        }
        // What follows from answers must not be reused (server/utilities/caching, "Cache Key").
        if let Expected::Contents(_, reuse) = &mut expected
            && (extras.input_responses.is_some() || extras.request_state.is_some())
        {
            *reuse = Reuse::Never;
        }
        let info = RequestInfo {
            id: request.id.clone(),
            method,
            name,
            revision: caller.revision,
            client: caller.client,
            other_meta: params.meta.to_text(|key| legacy || !peer::is_modern_key(key)).into(),
            meta: OnceLock::new(),
        };
        // Progress belongs to a request (basic/patterns/progress).
        let token = params.meta.id(meta::PROGRESS_TOKEN)?;
        let token = token.filter(|_| !matches!(expected, Expected::Nothing));
        let call = NewCall {
            info,
            identity: request.from.identity.clone(),
            arguments,
            extras: extras.boxed(),
            route: request.route,
            bytes: request.bytes + expected.bytes(),
            expected,
            timeout: timeout.or(self.call_timeout).unwrap_or(limits.call_timeout),
            progress: token.map(ProgressState::new),
            log_level,
        };
        self.calls.enqueue(call, limits)?;
        if let Some(batch) = request.route.batch {
            self.batches.hold(batch);
        }
        Ok(None)
    }
}

fn read(mut target: Target<'_>) -> Work {
    let hint = target.settings.map(|it| it.cache);
    let reuse = if target.is_restricted { Reuse::SameCaller } else { Reuse::Anyone };
    let variables = target.matched.as_mut().map(|(_, variables)| std::mem::take(variables));
    let arguments = Value::from(variables.unwrap_or_default()).to_string();
    let expected = Expected::Contents(hint.unwrap_or_default(), reuse);
    Work::new(method::RESOURCES_READ, arguments, expected).on(target)
}

fn severity(level: &str) -> Result<u8, RpcError> {
    wire::LoggingLevel::new(level).severity().ok_or_else(|| {
        let level = wire::excerpt(level);
        RpcError::invalid_params(format!("`{level}` is no log level; use `debug` to `emergency`"))
    })
}
