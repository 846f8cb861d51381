//! A handler without its types, and how it is run where it cannot hold up the connection.

use std::{borrow::Cow, fmt, sync::Arc};

use serde::de::DeserializeOwned;

use super::{
    Context, HandlerError,
    completion::Completers,
    error::{Carrier, Failure},
    launch::WithRoom,
    parameter::Needs,
    provider::Key,
    schemas::share,
};
use crate::{machine::Reply, runtime::BoxFuture, schema::Schema, wire::RpcError};

// What is `pub` here is so only because `Handler` names it. No other crate can.

/// What the handler of a `Kind` can return. A new type also needs its place in `signature::Returned`.
#[diagnostic::on_unimplemented(
    message = "a handler cannot return `{Self}` for a `{Kind}`",
    label = "returns `{Self}`",
    note = "a tool returns `String`, `serde_json::Value`, `ToolResult`, `()`, or `Json<T>` where `T` \
            derives `Serialize` and `JsonSchema`; for other kinds, see the docs of `{Kind}`"
)]
pub trait Output<Kind> {
    fn schema() -> Option<Arc<Schema>> {
        None
    }

    fn into_reply(self) -> Outcome;
}

pub(super) type Outcome = Result<Reply, HandlerError>;

pub(super) enum Started {
    Done(Outcome),
    Running(BoxFuture<'static, Outcome>),
}

impl Started {
    pub(super) async fn outcome(self) -> Outcome {
        match self {
            Self::Done(outcome) => outcome,
            Self::Running(running) => running.await,
        }
    }
}

/// A handler without its types.
#[derive(Clone)]
pub struct Erased {
    pub(super) input: Arc<Schema>,
    pub(super) output: Option<Arc<Schema>>,
    /// The shared values that it takes.
    pub(super) states: Vec<Key>,
    /// Only with that can it ask a question.
    pub(super) takes_context: bool,
    pub(super) settings: Settings,
    body: Body,
}

/// How a handler is run.
#[derive(Clone, Default)]
pub(super) struct Settings {
    pub(super) inline: bool,
    /// A local host polls it.
    pub(super) is_local: bool,
    /// Its deliberate failures are results, which the model gets to read.
    pub(super) is_tool: bool,
    /// It may write, so a cancel must not cut it short.
    pub(super) runs_on: bool,
    /// Its variables may lead out of a folder.
    #[cfg(feature = "resources")]
    pub(super) allows_any_path: bool,
    /// Turns a prompt's or a template's texts into its arguments. Only a program with those links it.
    pub(super) read_texts: Option<ReadTexts>,
    pub(super) completers: Completers,
    #[cfg(feature = "tasks")]
    pub(super) task: Option<crate::tasks::TaskMode>,
    /// Makes the options for a server that was given none. `Tool::task` sets it, so that only a program with
    /// tasks links a store.
    #[cfg(feature = "tasks")]
    pub(super) default_task_options: Option<fn() -> crate::tasks::TaskOptions>,
}

type ReadTexts = fn(&Erased, &str) -> Result<String, RpcError>;

type BodyFn<T> = Arc<dyn Fn(Arguments<'_>, &Context) -> Result<T, HandlerError> + Send + Sync>;

#[derive(Clone)]
#[expect(missing_debug_implementations, reason = "no other crate can name it")]
pub enum Body {
    Sync(BodyFn<Reply>),
    Async(BodyFn<BoxFuture<'static, Outcome>>),
}

#[expect(missing_debug_implementations, reason = "they may hold secrets")]
pub struct Arguments<'a> {
    json: Arc<str>,
    schema: Cow<'a, Arc<Schema>>,
    is_for_tool: bool,
}

impl Arguments<'_> {
    pub(super) fn into_owned(self) -> Arguments<'static> {
        Arguments {
            schema: Cow::Owned(self.schema.into_owned()),
            json: self.json,
            is_for_tool: self.is_for_tool,
        }
    }

    /// Consumes the text, which may be large, so that it is gone before the handler runs.
    pub(super) fn decode<A: DeserializeOwned>(self) -> Result<A, HandlerError> {
        self.schema.decode(&self.json).map_err(|fault| {
            let message = format!("Invalid arguments: {fault}");
            // The model gets to read a tool's, and can try again (server/tools, "Error Handling").
            if self.is_for_tool {
                HandlerError::message(message)
            } else {
                RpcError::invalid_params(message).into()
            }
        })
    }
}

impl Erased {
    pub(super) fn new(declare: fn(&mut Needs), output: Option<Arc<Schema>>, body: Body) -> Self {
        let mut needs = Needs::default();
        declare(&mut needs);
        Self {
            input: share(
                needs.input.expect("every list of parameters ends in `()`, which sets it"),
            ),
            output: output.map(share),
            takes_context: needs.takes_context,
            states: needs.states,
            settings: Settings::default(),
            body,
        }
    }

    /// Whether the server's runtime polls any of its code.
    pub(super) fn needs_executor(&self) -> bool {
        ((matches!(self.body, Body::Async(_)) || self.settings.inline) && !self.settings.is_local)
            || self.settings.completers.handlers().any(|completer| completer.needs_executor())
    }

    pub(super) fn inline(mut self) -> Self {
        self.settings.inline = true;
        self
    }

    /// Unless it is marked to run inline, a synchronous handler goes to a thread, and an async one
    /// to a task of its own if tasks can run side by side.
    pub(super) fn start(self: &Arc<Self>, cx: &Context, json: Arc<str>) -> Started {
        match (&self.body, cx.server().runtime()) {
            (Body::Sync(_), Ok(runtime)) if !self.settings.inline => {
                Started::Running(self.start_on_thread(runtime, cx, json))
            }
            (Body::Async(_), Ok(runtime))
                if !self.settings.inline && runtime.is_parallel() && cx.call.inbox.is_shared =>
            {
                Started::Running(self.start_as_task(runtime, cx, json))
            }
            _ => self.start_here(cx, json),
        }
    }

    pub(super) fn start_here(self: &Arc<Self>, cx: &Context, json: Arc<str>) -> Started {
        let is_for_tool = self.settings.is_tool;
        let arguments = Arguments { json, schema: Cow::Borrowed(&self.input), is_for_tool };
        match &self.body {
            Body::Sync(body) => Started::Done(self.finish(body(arguments, cx))),
            Body::Async(body) => match body(arguments, cx) {
                Ok(running) => {
                    // A local host looks for room itself, and this only waits for its result.
                    let running = WithRoom::new((!self.settings.is_local).then_some(cx), running);
                    let this = self.clone();
                    Started::Running(Box::pin(async move { this.finish(running.await) }))
                }
                Err(error) => Started::Done(self.finish(Err(error))),
            },
        }
    }

    /// Makes a result of a tool's own failure, and holds each result to the output schema.
    fn finish(&self, outcome: Outcome) -> Outcome {
        let reply = match outcome {
            Err(HandlerError(Carrier(Failure::Shown(failure)))) if self.settings.is_tool => {
                failure.into_reply()?
            }
            outcome => outcome?,
        };
        match &self.output {
            Some(schema) => Ok(reply.checked(schema)?),
            None => Ok(reply),
        }
    }
}

impl fmt::Debug for Erased {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handler").finish_non_exhaustive()
    }
}

#[derive(Debug)]
pub struct Synchronous;
#[derive(Debug)]
pub struct Asynchronous;
