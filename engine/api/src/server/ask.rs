//! How a handler asks the client something, written once for both eras.

use std::fmt;

use futures_channel::oneshot;
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Context, HandlerError, dialogue::Heard};
use crate::{
    machine::{self, Answer, AskError},
    runtime::{Deferred, is_blocking_driver},
    schema::Schema,
    wire::{CreateMessageParams, CreateMessageResult, Root},
};

/// A question to the client: `.await` it, or [`wait`](Self::wait) for it.
///
/// # The code before a question runs again
///
/// A modern client cannot be asked in the middle of a call. The call ends with its questions, and
/// the client's retry runs the handler **from the top**; this time the question has its answer. So
/// ask first and act afterwards, or guard what must happen once with [`Context::once`] or
/// [`Context::idempotency_key`].
///
/// Until then an async handler is dropped where it waits. A synchronous one gets an error to
/// return with `?`, and whatever it returns is discarded.
///
/// Questions that are all made before the first is waited for go out together. A key names a
/// question from one round to the next. If its words have changed by then, it is asked anew. A call
/// whose questions keep changing is stopped: make what varies in them with [`Context::once`].
///
/// ```
/// use mcp_engine::{Context, Tool, server::TestContext};
/// use serde_json::json;
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Who {
///     name: String,
/// }
///
/// let greet = Tool::new(|cx: Context| {
///     let who = cx.elicit::<Who>("who", "What is your name?").wait()?;
///     Ok(format!("Hello, {}", who.accepted().map_or("stranger".into(), |it| it.name)))
/// });
/// let cx = TestContext::new().answer("who", json!({"action": "accept", "content": {"name": "Ada"}}));
/// assert_eq!(greet.call(json!({}), &cx.build()).wait().unwrap().text(), "Hello, Ada");
/// ```
#[must_use = "nothing is asked until you `.await` it or call `wait`"]
pub struct Question<T> {
    draft: Unsent,
    question: machine::Question<T>,
    heard: oneshot::Receiver<Heard>,
}

/// Withdraws a question that is dropped before it has gone out.
struct Unsent(Context, usize);

impl Drop for Unsent {
    fn drop(&mut self) {
        drop(self.0.converse(|it| it.drafts.remove(&self.1)));
    }
}

impl<T: Send + 'static> Question<T> {
    /// Also takes an answer that a modern client sends before it was asked. By default that is
    /// ignored, so that nobody confirms what they have not been shown.
    pub fn accept_early_answer(self) -> Self {
        let Unsent(cx, draft) = &self.draft;
        cx.converse(|it| {
            it.drafts.get_mut(draft).map(|(draft, _)| draft.accepts_early_answer = true)
        });
        self
    }

    /// Blocks this thread until there is an answer.
    ///
    /// # Errors
    /// If the client lacks the capability, fails, or gives an answer that does not fit; or if the
    /// answer can only come in a later round. In an async or inline handler it always fails.
    pub fn wait(self) -> Result<T, HandlerError> {
        self.into_future().wait()
    }
}

impl<T: Send + 'static> IntoFuture for Question<T> {
    type Output = Result<T, HandlerError>;
    type IntoFuture = Deferred<Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { draft, question, heard } = self;
        Deferred::new(async move {
            let cx = &draft.0;
            // It could succeed in a later round, which only a modern client has.
            if is_blocking_driver() {
                let key = question.draft().key();
                return Err(format!(
                    "`wait` on the question `{key}` would block the connection: use `.await` in an \
                     async handler, and do not mark a handler that waits as `inline`"
                )
                .into());
            }
            cx.send_drafts();
            match cx.cancellation().guard(heard).await?.map_err(|_| "the request has ended")? {
                Ok(result) => Ok(question.read(result)?),
                Err(AskError::Unanswered) => Err(cx.end_run().await),
                Err(AskError::Protocol(error)) => Err(error.into()),
                Err(refusal @ AskError::Refused(_)) => {
                    Err(HandlerError::message(refusal.to_string()))
                }
                Err(fault) => Err(fault.into()),
            }
        })
    }
}

impl<T> fmt::Debug for Question<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.question.fmt(f)
    }
}

impl Context {
    /// Asks the user to fill in a form with the fields of `T`: strings, numbers, booleans, plain
    /// enums and lists of those enums. Never ask for a secret this way. Read [`Question`] first.
    pub fn elicit<T: DeserializeOwned + JsonSchema>(
        &self,
        key: &str,
        message: impl Into<String>,
    ) -> Question<Answer<T>> {
        self.ask(machine::Question::form(key, message))
    }

    /// [`elicit`](Self::elicit) with a schema that is sent and enforced as written. That needs the
    /// `validation` feature.
    pub fn elicit_with<T: DeserializeOwned>(
        &self,
        key: &str,
        message: impl Into<String>,
        schema: Value,
    ) -> Question<Answer<T>> {
        self.ask(machine::Question::form_with(key, message, Schema::written_input(schema)))
    }

    /// Asks the user to visit `url`, for what the client must not see. Their accepting means only
    /// that they went there: check that they finished, and that it was the same user.
    pub fn elicit_url(
        &self,
        key: &str,
        message: impl Into<String>,
        url: impl Into<String>,
    ) -> Question<Answer<()>> {
        self.ask(machine::Question::url(key, message, url))
    }

    /// Asks the client's model. Read [`Question`] first.
    pub fn sample(&self, key: &str, params: CreateMessageParams) -> Question<CreateMessageResult> {
        self.ask(machine::Question::sample(key, params))
    }

    /// Asks which folders the client works in. Read [`Question`] first.
    pub fn roots(&self, key: &str) -> Question<Vec<Root>> {
        self.ask(machine::Question::roots(key))
    }

    /// What `make` gave in an earlier round of this call, or else what it gives now.
    ///
    /// The value travels with the client, sealed. So a round that the client sends twice runs
    /// `make` twice: for what must never repeat, use the [`idempotency_key`](Self::idempotency_key).
    ///
    /// # Errors
    /// Those of `make`, which are not recorded; or if the value does not survive as JSON.
    pub fn once<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        make: impl FnOnce() -> Result<T, HandlerError>,
    ) -> Result<T, HandlerError> {
        self.recorded(key).unwrap_or_else(|| self.record(key, make()?))
    }

    /// [`once`](Self::once) for a future, which is not polled if the value is recorded.
    ///
    /// # Errors
    /// As [`once`](Self::once).
    pub async fn once_async<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        make: impl Future<Output = Result<T, HandlerError>>,
    ) -> Result<T, HandlerError> {
        if let Some(recorded) = self.recorded(key) {
            return recorded;
        }
        self.record(key, make.await?)
    }

    /// A random key that is the same in every round of this call, and in no other call.
    ///
    /// It travels in the state that the first round returns. So a first round that is sent again
    /// is another call, with another key: act on it only after a question has been answered.
    ///
    /// # Errors
    /// If the server has no runtime to draw it from.
    pub fn idempotency_key(&self) -> Result<String, HandlerError> {
        let fresh = self.server().random_id()?;
        Ok(self.converse(|it| it.conversation.idempotency_key(fresh).to_owned()))
    }

    fn recorded<T: DeserializeOwned>(&self, key: &str) -> Option<Result<T, HandlerError>> {
        let value = self.converse(|it| it.conversation.values().get(key).cloned())?;
        Some(T::deserialize(value).map_err(Into::into))
    }

    /// Read back at once, so that a value that cannot make the trip fails in both eras.
    fn record<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        value: T,
    ) -> Result<T, HandlerError> {
        let value = serde_json::to_value(value)?;
        let read_back = T::deserialize(&value)?;
        self.converse(|it| it.conversation.values().insert(key.into(), value));
        Ok(read_back)
    }

    fn ask<T>(&self, question: machine::Question<T>) -> Question<T> {
        let (draft, heard) = self.draft(question.draft().clone());
        Question { draft: Unsent(self.clone(), draft), question, heard }
    }
}
