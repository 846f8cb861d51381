//! A call whose questions its caller takes in hand.

use std::{
    collections::BTreeMap,
    fmt,
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use futures_channel::oneshot;
use serde::Serialize;

use super::{
    ClientError, ClientErrorKind,
    call::{Decode, Ticket},
    driver::Command,
};
use crate::{
    machine::{QuestionId, RawResult},
    runtime::{Cancellation, Deferred, Notified},
    server::HandlerError,
    wire::{ElicitAction, ElicitResult, InputRequest, Object, RpcError, method, to_object},
};

/// Where a call that goes [in rounds](super::Call::in_rounds) stands.
#[derive(Debug)]
#[expect(clippy::exhaustive_enums, reason = "a caller could do nothing with a third case")]
pub enum Step<T> {
    /// It has its result.
    Done(T),
    /// The server waits for answers.
    Questions(Round<T>),
}

/// The questions that a call waits on. It can be kept, and sent to another thread. The call's timeout
/// stands still meanwhile. Dropping it cancels the call.
#[must_use = "dropping it cancels the call"]
pub struct Round<T> {
    questions: BTreeMap<String, (QuestionId, InputRequest)>,
    answers: BTreeMap<String, Result<Object, HandlerError>>,
    call: Box<Pending<T>>,
}

/// The questions that the driver has for a call, and that its caller has not taken.
pub(super) type Untaken = Arc<Notified<BTreeMap<QuestionId, (String, InputRequest)>>>;

type Outcome = Result<Result<RawResult, ClientError>, oneshot::Canceled>;

pub(super) struct Pending<T> {
    pub(super) ticket: Ticket,
    pub(super) result: oneshot::Receiver<Result<RawResult, ClientError>>,
    /// What `result` has given while questions were open.
    pub(super) early_result: Option<Outcome>,
    pub(super) untaken: Untaken,
    pub(super) decode: Decode<T>,
    pub(super) cancellation: Option<Cancellation>,
}

impl<T> Pending<T> {
    fn poll_result(&mut self, cx: &mut Context<'_>) -> Poll<Outcome> {
        self.early_result.take().map_or_else(|| Pin::new(&mut self.result).poll(cx), Poll::Ready)
    }

    pub(super) async fn step(mut self) -> Result<Step<T>, ClientError> {
        let cancellation = self.cancellation.clone();
        let next = poll_fn(|cx| match self.poll_result(cx) {
            Poll::Ready(outcome) => Poll::Ready(Ok(outcome)),
            Poll::Pending => self.untaken.poll(cx, |untaken| {
                if untaken.is_empty() {
                    Poll::Pending
                } else {
                    Poll::Ready(Err(std::mem::take(untaken)))
                }
            }),
        });
        match super::call::unless_cancelled(cancellation.as_ref(), next).await? {
            Ok(outcome) => (self.decode)(self.ticket.settle(outcome)?).map(Step::Done),
            Err(questions) => Ok(Step::Questions(Round {
                questions: questions.into_iter().map(|(id, (key, it))| (key, (id, it))).collect(),
                answers: BTreeMap::new(),
                call: Box::new(self),
            })),
        }
    }
}

impl<T: 'static> Round<T> {
    /// Each question, under its key.
    pub fn questions(&self) -> impl Iterator<Item = (&str, &InputRequest)> {
        self.questions.iter().map(|(key, (_, question))| (key.as_str(), question))
    }

    /// Those that have been neither answered nor refused.
    pub fn open_questions(&self) -> impl Iterator<Item = (&str, &InputRequest)> {
        self.questions().filter(|(key, _)| !self.answers.contains_key(*key))
    }

    /// Ends if the call does before it has its answers, as when the server tires of waiting. Then
    /// [`send`](Self::send) gives its outcome.
    pub async fn ended(&mut self) {
        let outcome = poll_fn(|cx| self.call.poll_result(cx)).await;
        self.call.early_result = Some(outcome);
    }

    /// Notes that the question under `key` gets this error in place of an answer.
    pub fn refuse(&mut self, key: &str, error: RpcError) {
        self.answers.insert(key.into(), Err(error.into()));
    }

    /// Notes the answer to the question under `key`, such as an [`ElicitResult`].
    ///
    /// # Errors
    /// If there is no such question, or the answer is no JSON object. The round stays as it was.
    pub fn answer(&mut self, key: &str, answer: impl Serialize) -> Result<(), ClientError> {
        let refused = |cause| ClientError::new(ClientErrorKind::Arguments, cause);
        if !self.questions.contains_key(key) {
            return Err(refused(format!("this round has no question `{key}`")));
        }
        let answer = to_object(answer).map_err(|cause| refused(cause.to_string()))?;
        self.answers.insert(key.into(), Ok(answer));
        Ok(())
    }

    /// Sends the answers, and goes on to the result or the next round. A form that has no answer is
    /// cancelled, and any other question is refused.
    pub fn send(self) -> Deferred<Result<Step<T>, ClientError>> {
        let Self { questions, mut answers, call } = self;
        Deferred::new(async move {
            for (key, (id, question)) in questions {
                let answer = match answers.remove(&key) {
                    Some(answer) => answer,
                    None if question.method == method::ELICITATION_CREATE => {
                        to_object(ElicitResult::new(ElicitAction::CANCEL))
                            .map_err(HandlerError::from)
                    }
                    None => Err(HandlerError::message("The question was not answered")),
                };
                call.ticket.client.shared().send(Command::Answer(id, answer));
            }
            call.step().await
        })
    }
}

impl<T> fmt::Debug for Round<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Round").field("keys", &self.questions.keys()).finish_non_exhaustive()
    }
}
