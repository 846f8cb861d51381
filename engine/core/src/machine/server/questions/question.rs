//! What can be asked, and the checks of each kind of answer.

use std::{fmt, sync::Arc};

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    machine::server::{Call, Reply, reply::Body},
    schema::Schema,
    wire::{
        CreateMessageParams, CreateMessageResult, ElicitAction, ElicitMode, ElicitParams,
        ElicitResult, InputRequest, ListRootsResult, Object, Root, RpcError, excerpt, method,
        to_object,
    },
};

/// What the user did with a question.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Answer<T> {
    /// Answered it.
    Accepted(T),
    /// Refused it.
    Declined,
    /// Dismissed it without choosing.
    Cancelled,
}

impl<T> Answer<T> {
    /// The answer, if there is one.
    pub fn accepted(self) -> Option<T> {
        if let Self::Accepted(answer) = self { Some(answer) } else { None }
    }
}

/// Why there is no answer. Each converts into the right [`Reply`].
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum AskError {
    /// The client has yet to be asked.
    #[error("the answer is still to come")]
    Unanswered,
    /// The client cannot be asked this, or its answer does not fit.
    #[error(transparent)]
    Protocol(#[from] RpcError),
    /// A legacy client has answered with this error. It is shown, and does not pass for one of ours.
    #[error("The client gave no answer: {}", excerpt(&.0.message))]
    Refused(RpcError),
    /// The question cannot work, for this reason, which is not for the client.
    #[error("{0}")]
    Invalid(String),
}

impl From<AskError> for Reply {
    fn from(error: AskError) -> Self {
        match error {
            AskError::Unanswered => Self(Body::Unanswered),
            AskError::Protocol(error) => error.into(),
            AskError::Refused(_) => Self::tool_error(error.to_string()),
            AskError::Invalid(fault) => Self(Body::Unexpected(Some(fault))),
        }
    }
}

/// A question whose answer is a `T`, for [`Call::ask`]. Its key names it from one round to the
/// next. If its words have changed by then, it is asked anew.
#[must_use]
pub struct Question<T> {
    draft: Draft,
    read: Box<dyn FnOnce(Value) -> Result<T, String> + Send>,
}

/// A [`Question`] without the type of its answer.
#[derive(Clone, Debug)]
pub struct Draft {
    pub(super) key: String,
    request: Result<InputRequest, String>,
    form: Option<Arc<Schema>>,
    /// It also takes an answer that a modern client sends before it was asked. By default that is
    /// ignored, so that nobody confirms what they have not been shown.
    pub accepts_early_answer: bool,
}

impl<T: DeserializeOwned> Question<Answer<T>> {
    /// A form with the fields of `T`: strings, numbers, booleans, plain enums and lists of those
    /// enums. Never ask for a secret this way.
    pub fn form(key: &str, message: impl Into<String>) -> Self
    where
        T: JsonSchema,
    {
        Self::form_with(key, message, Schema::input::<T>())
    }

    /// [`form`](Self::form) with a schema of your choice, such as a written one.
    pub fn form_with(key: &str, message: impl Into<String>, schema: Arc<Schema>) -> Self {
        let params = schema
            .as_form()
            .map(|form| ElicitParams::new(message).mode(ElicitMode::FORM).requested_schema(form));
        let mut draft = Draft::new(key, method::ELICITATION_CREATE, params);
        if let Ok(request) = &mut draft.request {
            request.field_order = schema.field_order::<T>();
        }
        draft.form = Some(schema.clone());
        let read = move |answer| {
            read_elicited(answer, |content| schema.decode(&json!(content).to_string()))
        };
        Self { draft, read: Box::new(read) }
    }
}

impl Question<Answer<()>> {
    /// Asks the user to visit `url`, for what the client must not see. Their accepting means only
    /// that they went there: check that they finished, and that it was the same user.
    pub fn url(key: &str, message: impl Into<String>, url: impl Into<String>) -> Self {
        let params = ElicitParams::new(message).mode(ElicitMode::URL).url(url);
        let draft = Draft::new(key, method::ELICITATION_CREATE, Ok(params));
        Self { draft, read: Box::new(|answer| read_elicited(answer, |_| Ok(()))) }
    }
}

impl Question<CreateMessageResult> {
    /// Asks the client's model.
    pub fn sample(key: &str, params: CreateMessageParams) -> Self {
        Self {
            draft: Draft::new(key, method::SAMPLING_CREATE_MESSAGE, Ok(params)),
            read: Box::new(read_as),
        }
    }
}

impl Question<Vec<Root>> {
    /// Asks which folders the client works in.
    pub fn roots(key: &str) -> Self {
        let read = |answer| read_as::<ListRootsResult>(answer).map(|it| it.roots);
        Self { draft: Draft::new(key, method::ROOTS_LIST, Ok(Object::new())), read: Box::new(read) }
    }
}

impl<T> Question<T> {
    /// Sets [`Draft::accepts_early_answer`].
    pub fn accept_early_answer(mut self) -> Self {
        self.draft.accepts_early_answer = true;
        self
    }

    /// What is asked.
    pub fn draft(&self) -> &Draft {
        &self.draft
    }

    /// Checks the client's result, and reads the answer in it.
    ///
    /// # Errors
    /// If it does not fit: that error is fit to be the reply.
    pub fn read(self, result: Value) -> Result<T, RpcError> {
        let key = self.draft.key;
        (self.read)(result).map_err(|fault| {
            RpcError::invalid_params(format!("The answer to `{key}` does not fit: {fault}"))
        })
    }
}

impl Draft {
    fn new(key: &str, method: &str, params: Result<impl Serialize, String>) -> Self {
        let params = params.and_then(|params| to_object(params).map_err(|it| it.to_string()));
        let request = params.map(|params| InputRequest::new(method).params(params));
        Self { key: key.into(), request, form: None, accepts_early_answer: false }
    }

    /// The key that names it.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The request that asks it, in the form of the newest revision.
    ///
    /// # Errors
    /// If `call` can ask nothing, or the key or the form cannot work.
    pub fn request(self, call: &Call) -> Result<InputRequest, AskError> {
        let request = self.request.map_err(AskError::Invalid)?;
        if let Some(form) = &self.form {
            form.prepare(call.accepts_unchecked).map_err(AskError::Invalid)?;
        }
        if self.key.is_empty() || self.key.contains('#') {
            return Err(AskError::Invalid(format!(
                "the question's key {:?} is empty or holds a `#`",
                self.key
            )));
        }
        if !method::allows_questions(call.request.method()) {
            return Err(AskError::Invalid(
                "only the handler of a tool, a prompt or a resource can ask".into(),
            ));
        }
        Ok(request)
    }
}

impl<T> fmt::Debug for Question<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Question").field(&self.draft.key).finish()
    }
}

fn read_as<T: DeserializeOwned>(answer: Value) -> Result<T, String> {
    crate::wire::from_peer(answer).map_err(|error| excerpt(&error.to_string()))
}

fn read_elicited<T>(
    answer: Value,
    read: impl FnOnce(Object) -> Result<T, String>,
) -> Result<Answer<T>, String> {
    let ElicitResult { action, content, .. } = read_as(answer)?;
    match action {
        _ if action == ElicitAction::ACCEPT => {
            read(content.unwrap_or_default()).map(Answer::Accepted)
        }
        _ if action == ElicitAction::DECLINE => Ok(Answer::Declined),
        _ if action == ElicitAction::CANCEL => Ok(Answer::Cancelled),
        _ => Err("`action` must be accept, decline or cancel".into()),
    }
}
