//! What a caller asks a client to do.

use std::{borrow::Cow, time::Duration};

use serde::Serialize;
use serde_json::{json, value::RawValue};

use super::ClientError;
use crate::{
    codec::{Members, Params},
    machine::{Caller, Change},
    wire::{ClientCapabilities, LoggingLevel, Object, meta, method},
};

/// One thing for a [`ClientMachine`](super::ClientMachine) to do, in however many requests it takes.
#[derive(Clone, Debug)]
#[must_use]
pub struct Operation {
    pub(super) method: Cow<'static, str>,
    /// The inside of `params`, less `_meta`.
    pub(super) members: String,
    /// The inside of `_meta`, less what the machine adds.
    pub(super) meta: String,
    pub(super) goal: Goal,
    pub(super) timeout: Option<Duration>,
    pub(super) wants_progress: bool,
    pub(super) is_idempotent: bool,
    pub(super) skips_cache: bool,
    pub(super) waits_for_answers: bool,
    pub(super) user: Option<Caller>,
    pub(super) takes_any_question: bool,
    pub(super) keeps_loose_entries: bool,
    pub(super) log_level: Option<LoggingLevel>,
    pub(super) capabilities: Option<Box<ClientCapabilities>>,
    #[cfg(feature = "validation")]
    pub(super) output_check: OutputCheck,
}

/// Which output schema a tool's result is held to.
#[cfg(feature = "validation")]
#[derive(Clone, Debug)]
pub(super) enum OutputCheck {
    Listed,
    Given(super::outputs::OutputSchema),
    Off,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Goal {
    Result,
    ResultOrTask,
    /// Whatever the first response holds.
    FirstResponse,
    EndOfTask(String),
    Changes(Vec<Change>),
}

impl Operation {
    /// A request, followed to its final result: questions are answered and a task is polled. For
    /// one of the four lists that is all its pages as one, less any malformed entry; with a
    /// `cursor` of your own it is that one page, as it came.
    ///
    /// With the `validation` feature, the result of a tool that this machine has listed is held to
    /// its output schema. One that breaks it ends as a [`Decode`](super::ClientErrorKind::Decode) error.
    pub fn request(method: impl Into<Cow<'static, str>>) -> Self {
        Self {
            method: method.into(),
            members: String::new(),
            meta: String::new(),
            goal: Goal::Result,
            timeout: None,
            wants_progress: false,
            is_idempotent: false,
            skips_cache: false,
            waits_for_answers: false,
            user: None,
            takes_any_question: false,
            keeps_loose_entries: false,
            log_level: None,
            capabilities: None,
            #[cfg(feature = "validation")]
            output_check: OutputCheck::Listed,
        }
    }

    /// A call of the tool `name`.
    ///
    /// # Errors
    /// If `arguments` neither serialize to an object nor are `()`.
    pub fn call_tool(name: &str, arguments: impl Serialize) -> Result<Self, ClientError> {
        #[derive(Serialize)]
        struct Params<'a> {
            name: &'a str,
            arguments: &'a RawValue,
        }
        let given = serde_json::value::to_raw_value(&arguments).map_err(ClientError::no_object)?;
        let arguments = match given.get() {
            "null" => serde_json::from_str("{}").expect("that is JSON"),
            json if json.starts_with('{') => &*given,
            json => return Err(ClientError::no_object(json)),
        };
        Self::request(method::TOOLS_CALL).params(Params { name, arguments })
    }

    /// A request for the prompt `name`. A prompt takes only text, so any other value is sent as
    /// its JSON, and a null is left out.
    ///
    /// # Errors
    /// If `arguments` neither serialize to an object nor are `()`.
    pub fn get_prompt(name: &str, arguments: impl Serialize) -> Result<Self, ClientError> {
        let mut arguments = serde_json::to_value(arguments)
            .and_then(serde_json::from_value::<Option<Object>>)
            .map_err(ClientError::no_object)?
            .unwrap_or_default();
        arguments.retain(|_, value| !value.is_null());
        for value in arguments.values_mut().filter(|value| !value.is_string()) {
            *value = value.to_string().into();
        }
        Self::request(method::PROMPTS_GET).params(json!({"name": name, "arguments": arguments}))
    }

    /// A subscription to `changes`, in either era. It lasts until it is cancelled or the server
    /// ends it; its timeout is only for setting it up.
    pub fn subscribe(changes: impl IntoIterator<Item = Change>) -> Self {
        Self {
            goal: Goal::Changes(changes.into_iter().collect()),
            ..Self::request(method::SUBSCRIPTIONS_LISTEN)
        }
    }

    /// Polls a task that was handed over, to its result. Cancelling this leaves the task running.
    pub fn await_task(task_id: impl Into<String>) -> Self {
        Self { goal: Goal::EndOfTask(task_id.into()), ..Self::request(method::TASKS_GET) }
    }

    /// Sets the parameters. A `null`, as from `()`, is none.
    ///
    /// # Errors
    /// If they do not serialize to a JSON object.
    pub fn params(mut self, params: impl Serialize) -> Result<Self, ClientError> {
        let mut json = serde_json::to_string(&params).map_err(ClientError::no_object)?;
        // A `RawValue` keeps its line breaks, which would end the message early.
        if json.contains('\n') || json.contains('\r') {
            json = json.replace(['\n', '\r'], " ");
        }
        if !json.starts_with('{') || json.contains(r#""_meta""#) {
            let params = if json == "null" {
                Params::default()
            } else {
                Params::of(&json).map_err(ClientError::no_object)?
            };
            self.meta = inside(params.meta.to_text(|key| !is_reserved(key)));
            json = params.members.to_text(|_| true);
        }
        self.members = inside(json);
        Ok(self)
    }

    /// Sets an entry of `_meta`, unless the machine sets that key itself.
    pub fn meta(mut self, key: impl Into<String>, value: impl Into<serde_json::Value>) -> Self {
        let key = key.into();
        if !is_reserved(&key) {
            let mut entries = parse(&self.meta);
            entries.insert(key, value.into());
            self.meta = inside(json!(entries).to_string());
        }
        self
    }

    /// Bounds the whole operation. The default is [`Limits::call_timeout`](crate::Limits::call_timeout),
    /// which for a task counts from its last answered poll.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Asks the server for progress.
    pub fn progress(self) -> Self {
        Self { wants_progress: true, ..self }
    }

    /// Asks for its log from this level up, which comes as [`ClientEffect::Log`](super::ClientEffect::Log).
    pub fn log_level(self, level: LoggingLevel) -> Self {
        Self { log_level: Some(level), ..self }
    }

    /// Declares these to a modern server in place of the client's. A legacy one goes by what its session
    /// was opened with.
    pub fn capabilities(self, capabilities: ClientCapabilities) -> Self {
        Self { capabilities: Some(Box::new(capabilities)), ..self }
    }

    /// Stops its timeout while one of its questions is open, and starts it anew with the last answer.
    pub fn wait_for_answers(self) -> Self {
        Self { waits_for_answers: true, ..self }
    }

    /// Allows it to be sent again if its exchange breaks, though the server may have acted on it.
    pub fn idempotent(self) -> Self {
        Self { is_idempotent: true, ..self }
    }

    /// Asks the server even if an earlier result is still fresh.
    pub fn fresh(self) -> Self {
        Self { skips_cache: true, ..self }
    }

    /// Takes a tool's result as it comes, whatever the tool's output schema says.
    #[cfg(feature = "validation")]
    pub fn unchecked(self) -> Self {
        Self { output_check: OutputCheck::Off, ..self }
    }

    /// Holds a tool's result to `schema`, in place of the listed one.
    #[cfg(feature = "validation")]
    pub fn output_schema(self, schema: &serde_json::Value) -> Self {
        Self { output_check: OutputCheck::Given(super::outputs::OutputSchema::new(schema)), ..self }
    }

    /// Ends with a task's handle, if the server makes one, and does not poll it.
    pub fn hand_over_task(self) -> Self {
        Self {
            goal: if self.goal == Goal::Result { Goal::ResultOrTask } else { self.goal },
            ..self
        }
    }

    /// Ends with a modern server's first response, even if that holds questions or a task. The
    /// [`capabilities`](Self::capabilities) that it is given are declared with nothing added.
    pub fn hand_over_questions(self) -> Self {
        Self { goal: Goal::FirstResponse, ..self }
    }

    /// Says whose it is, for a client that serves several users. A legacy server on a shared stream does not
    /// name the call that a question or a log is for. This one is then not taken for the cause within a
    /// minute of another user's call, and still is beside its user's own that wait for an answer or were cancelled.
    pub fn for_user(self, user: Caller) -> Self {
        Self { user: Some(user), ..self }
    }

    /// Lets it take the questions and logs of its [user's](Self::for_user) other calls that say the same.
    pub fn take_any_question(self) -> Self {
        Self { takes_any_question: true, ..self }
    }

    /// Keeps a list's malformed entries, less the fields that are at fault, unless they lack a name or URI.
    pub fn keep_loose_entries(self) -> Self {
        Self { keeps_loose_entries: true, ..self }
    }

    /// Whether it can be sent again although the server may have acted on it.
    pub(super) fn may_repeat(&self) -> bool {
        self.is_idempotent || method::changes_nothing(&self.method)
    }

    /// The parameter `key`, if it is a string.
    pub(super) fn text(&self, key: &str) -> Option<String> {
        let params = format!("{{{}}}", self.members);
        Some(Members::of(&params).ok()?.text(key).ok()??.into_owned())
    }

    /// One of the machine's own.
    pub(super) fn with_members(method: &'static str, params: &serde_json::Value) -> Self {
        Self { members: inside(params.to_string()), ..Self::request(method) }
    }
}

fn is_reserved(key: &str) -> bool {
    [meta::PROGRESS_TOKEN, meta::PROTOCOL_VERSION, meta::CLIENT_CAPABILITIES, meta::CLIENT_INFO]
        .contains(&key)
}

/// Whether the inside of an object has a value for `key`.
pub(super) fn has_key(members: &str, key: &str) -> bool {
    members.contains(key) && parse(members).contains_key(key)
}

fn parse(members: &str) -> Object {
    serde_json::from_str(&format!("{{{members}}}")).unwrap_or_default()
}

/// The text of an object, or of none, without its braces.
pub(super) fn inside(mut object: String) -> String {
    if object.pop().is_some() {
        object.remove(0);
    }
    if object.trim_ascii().is_empty() { String::new() } else { object }
}
