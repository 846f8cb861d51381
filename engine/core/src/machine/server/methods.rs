//! Admits a request: finds its era, revision and target, and what its method leads to. This needs
//! no connection, only what is known of the peer.

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock},
};

use serde_json::{Value, json};

use super::{
    Call, CallId, OpenCall, RequestInfo, Route, ServerConfig, apps,
    encode::{self, Encoded},
    listing::{Listed, Listing, Page},
    output::ECHO_BYTES,
    peer::{self, Requester},
    progress::ProgressState,
    reply::{Contents, Expected, Reuse},
    target::{Named, Refusal, Target},
};
use crate::{
    Now,
    codec::Params,
    machine::{Delivery, Identity},
    version::Era,
    wire::{self, CompleteParams, RequestId, RpcError, meta, method},
};

/// Marks a cursor as a source's own.
pub(super) const SOURCE_CURSOR: &str = "source:";

/// One request on its way through the checks.
pub(super) struct Request<'a> {
    pub(super) now: Now,
    pub(super) id: &'a RequestId,
    pub(super) method: &'a str,
    pub(super) params: &'a Params<'a>,
    pub(super) bytes: usize,
    pub(super) from: &'a Delivery<'a>,
    pub(super) route: Route,
}

impl Request<'_> {
    pub(super) fn identity(&self) -> Option<&Identity> {
        self.from.identity.as_deref()
    }
}

/// What a request has led to.
#[allow(clippy::large_enum_variant, reason = "it is matched at once")]
pub(super) enum Served {
    Response(Encoded),
    Call(Call, OpenCall),
    /// A listen stream, which the connection keeps.
    Later,
}

/// A call, as far as its method decides it.
pub(super) struct Work<'a> {
    method: Cow<'static, str>,
    arguments: Arc<str>,
    expected: Expected,
    target: Target<'a>,
}

impl<'a> Work<'a> {
    fn new(
        method: impl Into<Cow<'static, str>>,
        arguments: &str,
        expected: Expected,
        target: Target<'a>,
    ) -> Self {
        Self { method: method.into(), arguments: arguments.into(), expected, target }
    }

    /// A method or notification of the author's own takes all its parameters as arguments.
    pub(super) fn custom(request: &Request<'_>, expected: Expected) -> Self {
        let params = request.params.members.to_text(|_| true);
        let arguments = if params.is_empty() { "{}" } else { &params };
        Self::new(request.method.to_owned(), arguments, expected, Target::default())
    }
}

impl ServerConfig {
    pub(super) fn serve(
        &self,
        request: &Request<'_>,
        caller: Requester,
    ) -> Result<Served, Refusal> {
        let params = &request.params.members;
        let target =
            |named, key| self.target(named, &params.required_text(key)?, request.identity());
        let arguments = || params.object("arguments").map(|it| it.unwrap_or("{}"));
        let work = match request.method {
            method::TOOLS_CALL => {
                let arguments = arguments()?;
                let tool = target(Named::Tool, "name")?;
                Work::new(method::TOOLS_CALL, arguments, Expected::Tool(tool.typed()), tool)
            }
            method::PROMPTS_GET => Work::new(
                method::PROMPTS_GET,
                arguments()?,
                Expected::Prompt,
                target(Named::Prompt, "name")?,
            ),
            method::RESOURCES_READ => read(target(Named::Resource, "uri")?),
            method::COMPLETION_COMPLETE => self.completion(request)?,
            method::TOOLS_LIST => return self.list(request, caller, &self.tools, false),
            method::PROMPTS_LIST => {
                return self.list(request, caller, &self.prompts, self.prompt_source);
            }
            method::RESOURCES_LIST => {
                return self.list(request, caller, &self.resources, self.resource_source);
            }
            method::RESOURCES_TEMPLATES_LIST => {
                return self.list(request, caller, &self.templates, false);
            }
            method::SERVER_DISCOVER => {
                let found = self.discover(caller.revision);
                return Ok(Served::Response(encode::result(
                    request.id,
                    caller.revision,
                    self,
                    found,
                )));
            }
            method::TASKS_GET | method::TASKS_UPDATE | method::TASKS_CANCEL => {
                caller.client.check_takes_tasks(caller.revision)?;
                let task = Target::named(&params.required_text("taskId")?);
                let is_update = request.method == method::TASKS_UPDATE;
                let answers =
                    if is_update { params.required_object("inputResponses")? } else { "{}" };
                Work::new(request.method.to_owned(), answers, Expected::Any, task)
            }
            _ => Work::custom(request, Expected::Any),
        };
        self.open_call(request, caller, work)
    }

    /// A source's entries follow the added ones, on the same page, since some hosts read no other.
    fn list<T: Listed>(
        &self,
        request: &Request<'_>,
        caller: Requester,
        listing: &Listing<T>,
        has_source: bool,
    ) -> Result<Served, Refusal> {
        let cursor = request.params.members.text("cursor")?;
        let own = cursor.as_deref().filter(|it| has_source && !listing.contains(it));
        let own = own.and_then(|cursor| cursor.strip_prefix(SOURCE_CURSOR));
        let mut head = String::new();
        let is_first_page = cursor.as_deref().is_none_or(str::is_empty);
        if own.is_none() && !(self.forwards && is_first_page) {
            let page = listing.page(
                caller.revision,
                cursor.as_deref(),
                self.limits.page_size,
                request.identity(),
            )?;
            if !has_source || page.next_cursor.is_some() {
                let page = Page { depends_on_caller: page.depends_on_caller || has_source, ..page };
                return Ok(Served::Response(encode::page(
                    request.id,
                    caller.revision,
                    self,
                    &page,
                )));
            }
            head = page.items.into_owned();
        }
        let expected = Expected::Page(Box::new((T::SHAPE, head, request.from.identity.clone())));
        // Only the call for a first page that is to be brought up to date has no `cursor` at all.
        let is_for_source = own.is_some() || !(self.forwards && is_first_page);
        let arguments = if is_for_source { json!({"cursor": own}) } else { json!({}) }.to_string();
        let work = Work::new(request.method.to_owned(), &arguments, expected, Target::default());
        self.open_call(request, caller, work)
    }

    fn completion(&self, request: &Request<'_>) -> Result<Work<'_>, Refusal> {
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
        let mut target = self.target(named, name, request.identity())?;
        target.template = target.name.clone().filter(|_| matches!(named, Named::Template));
        let others = params.context.and_then(|context| context.arguments).unwrap_or_default();
        let wire::CompleteArgument { name, value, .. } = params.argument;
        let arguments = json!({"argument": name, "value": value, "others": others}).to_string();
        Ok(Work::new(method::COMPLETION_COMPLETE, &arguments, Expected::Completion, target))
    }

    pub(super) fn open_call(
        &self,
        request: &Request<'_>,
        caller: Requester,
        work: Work<'_>,
    ) -> Result<Served, Refusal> {
        let Work { method, arguments, mut expected, target } = work;
        let params = request.params;
        let revision = caller.revision;
        let is_modern = revision.era() == Era::Modern;
        let other_meta = params.meta.to_text(|key| !is_modern || !peer::is_modern_key(key));
        let (mut log_level, mut token) = (None, None);
        if !other_meta.is_empty() {
            if is_modern && let Some(level) = params.meta.text(meta::LOG_LEVEL)? {
                log_level = Some(severity(&level)?);
            }
            // Progress belongs to a request (basic/patterns/progress).
            token = params.meta.id(meta::PROGRESS_TOKEN)?;
        }
        // Each report repeats it.
        if token.as_ref().and_then(|it| it.as_str()).is_some_and(|it| it.len() > ECHO_BYTES) {
            return Err(RpcError::invalid_params(format!(
                "`progressToken` is longer than {ECHO_BYTES} bytes"
            ))
            .into());
        }
        let token = token.filter(|_| !matches!(expected, Expected::Nothing));
        let typed = target.typed().filter(|_| expected.allows_questions());
        let sizes = &self.result_sizes;
        let results = match (&expected, &*method) {
            (Expected::Tool(_), _) => target.results.or(Some(&sizes.methods)),
            (Expected::Prompt, _) => Some(&sizes.prompts),
            (Expected::Contents(_), _) => Some(&sizes.resources),
            (Expected::Page(_), _) => Some(&sizes.pages),
            (Expected::Any, method::TASKS_GET) => Some(&sizes.tasks),
            (Expected::Any, method::TASKS_UPDATE | method::TASKS_CANCEL)
            | (Expected::Completion | Expected::Nothing, _) => None,
            (Expected::Any, _) => Some(&sizes.methods),
        };
        let mut call = Call {
            number: 0,
            ticket: Default::default(),
            request: RequestInfo {
                id: request.id.clone(),
                method,
                name: target.name,
                revision,
                client: caller.client,
                other_meta: other_meta.into(),
                meta: OnceLock::new(),
            },
            identity: request.from.identity.clone(),
            arguments,
            #[cfg(feature = "http")]
            head: request.from.head.clone(),
            #[cfg(feature = "questions")]
            accepts_unchecked: self.accepts_unchecked,
            results: results.cloned(),
            extras: None,
        };
        if target.template.is_some() {
            call.extras().template = target.template;
        }
        if is_modern && expected.allows_questions() {
            let answers = params.members.object("inputResponses")?;
            let state = params.members.text("requestState")?;
            if answers.is_some() || state.is_some() {
                call.extras().input_responses = answers.map(Into::into);
                call.extras().request_state = state.map(Into::into);
                #[cfg(feature = "questions")]
                self.resume_conversation(request.now, &mut call)?;
                // What follows from answers must not be reused (server/utilities/caching, "Cache Key").
                if let Expected::Contents(contents) = &mut expected {
                    contents.reuse = Reuse::Never;
                }
            }
        }
        let open = OpenCall {
            call: CallId(0),
            id: request.id.clone(),
            revision,
            route: request.route,
            bytes: request.bytes + expected.bytes(),
            expected,
            progress: token.map(ProgressState::new),
            log_level,
            timeout: target.settings.and_then(|it| it.timeout).unwrap_or(self.limits.call_timeout),
            results: results.cloned(),
            reserved: None,
        };
        if let Some(typed) = typed {
            match typed.decode(&call.arguments) {
                Ok(decoded) => call.extras().decoded = Some(decoded),
                Err(refusal) => return Ok(Served::Response(encode::reply(&open, self, refusal))),
            }
            call.extras().typed = Some(typed);
        }
        Ok(Served::Call(call, open))
    }
}

fn read(mut target: Target<'_>) -> Work<'_> {
    let contents = Contents {
        uri: target.name.clone().unwrap_or_default(),
        mime_type: target.mime_type.map(Into::into),
        ui: apps::ui_of(target.meta).cloned(),
        hint: target.settings.map(|it| it.cache).unwrap_or_default(),
        reuse: if target.is_restricted { Reuse::SameCaller } else { Reuse::Anyone },
    };
    let variables = Value::from(std::mem::take(&mut target.variables)).to_string();
    Work::new(method::RESOURCES_READ, &variables, Expected::Contents(Box::new(contents)), target)
}

pub(super) fn severity(level: &str) -> Result<u8, RpcError> {
    wire::LoggingLevel::new(level).severity().ok_or_else(|| {
        let level = wire::excerpt(level);
        RpcError::invalid_params(format!("`{level}` is no log level; use `debug` to `emergency`"))
    })
}
