//! Connects a running handler's questions to the core's conversation.
//!
//! A legacy question goes out at once, and the handler waits. A modern one that has no answer yet ends
//! the handler's run.

use std::collections::BTreeMap;

use futures_channel::oneshot;
use serde_json::Value;

use super::{Context, Diagnostic, HandlerError, context::Note};
use crate::{
    machine::{AskError, Conversation, Draft, QuestionId, Reply, ServerConfig},
    runtime::{OwnKeys, is_on_driver, lock},
    version::Era,
    wire::{Object, RpcError},
};

pub(super) type Heard = Result<Value, AskError>;

#[derive(Default)]
pub(super) struct Dialogue {
    pub(super) conversation: Conversation,
    /// The questions that have been made, and go out once any of them is waited for.
    pub(super) drafts: BTreeMap<usize, (Draft, oneshot::Sender<Heard>)>,
    minted: usize,
    /// The legacy questions that are out.
    sent: OwnKeys<QuestionId, oneshot::Sender<Heard>>,
    /// The handler has waited for an answer that only a later run can have.
    pub(super) stop: Option<Stop>,
    /// What stands in for a client in a test.
    pub(super) test_answers: Option<Object>,
    /// How the call may become a task.
    #[cfg(feature = "tasks")]
    pub(super) task_mode: Option<crate::tasks::TaskMode>,
    /// The reply of a call that has become one.
    #[cfg(feature = "tasks")]
    pub(super) handle: Option<Reply>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stop {
    /// It has been given an error, and its thread is on its way out.
    Returning,
    /// Its future will never be ready.
    Parked,
}

impl Dialogue {
    pub(super) fn resuming(conversation: Conversation) -> Box<Self> {
        Box::new(Self { conversation, ..Self::default() })
    }
}

impl Context {
    pub(super) fn converse<T>(&self, edit: impl FnOnce(&mut Dialogue) -> T) -> T {
        edit(lock(&self.call.dialogue).get_or_insert_default())
    }

    pub(super) fn draft(&self, draft: Draft) -> (usize, oneshot::Receiver<Heard>) {
        let (answer, heard) = oneshot::channel();
        self.converse(|it| {
            it.minted += 1;
            it.drafts.insert(it.minted, (draft, answer));
            (it.minted, heard)
        })
    }

    pub(super) fn send_drafts(&self) {
        let call = &self.call.admitted;
        for (draft, answer) in self.converse(|it| std::mem::take(&mut it.drafts)).into_values() {
            if self.request().revision().era() == Era::Legacy {
                match draft.request(call) {
                    Ok(question) => self.post(Note::Ask(question, answer)),
                    Err(error) => drop(answer.send(Err(error))),
                }
                continue;
            }
            let heard = self.converse(|it| match &it.test_answers {
                None => it.conversation.consult(call, draft),
                Some(answers) => {
                    let missing = AskError::Invalid(format!(
                        "the test context has no answer for `{}`",
                        draft.key()
                    ));
                    let found = answers.get(draft.key()).cloned().ok_or(missing);
                    draft.request(call).and(found)
                }
            });
            drop(answer.send(heard));
        }
    }

    pub(super) fn asked(
        &self,
        question: Result<QuestionId, RpcError>,
        answer: oneshot::Sender<Heard>,
    ) {
        match question {
            Ok(question) => drop(self.converse(|it| it.sent.insert(question, answer))),
            Err(error) => drop(answer.send(Err(error.into()))),
        }
    }

    pub(super) fn answered(&self, question: QuestionId, outcome: Result<Value, RpcError>) {
        if let Some(answer) = self.converse(|it| it.sent.remove(&question)) {
            drop(answer.send(outcome.map_err(AskError::Refused)));
        }
    }

    /// Ends this run of the handler: an async one is dropped here, and a synchronous one gets an
    /// error to return.
    pub(super) async fn end_run(&self) -> HandlerError {
        if is_on_driver() {
            self.converse(|it| it.stop = Some(Stop::Parked));
            return std::future::pending().await;
        }
        self.converse(|it| _ = it.stop.get_or_insert(Stop::Returning));
        "the call goes on in a later run".into()
    }

    pub(super) fn is_parked(&self) -> bool {
        lock(&self.call.dialogue).as_ref().is_some_and(|it| it.stop == Some(Stop::Parked))
    }

    /// Takes the dialogue of a handler whose run has been ended.
    pub(super) fn take_stopped(&self) -> Option<Box<Dialogue>> {
        let stopped = lock(&self.call.dialogue).take_if(|it| it.stop.is_some())?;
        self.cancellation().cancel();
        Some(stopped)
    }

    /// The reply that stands in for the handler's, if its run has been ended.
    pub(super) fn end_round(&self, config: &ServerConfig) -> Option<Reply> {
        let stopped = self.take_stopped()?;
        #[cfg(feature = "tasks")]
        if stopped.handle.is_some() {
            return stopped.handle;
        }
        let now = self.server().runtime().ok()?.now();
        let sealed = stopped.conversation.seal(now, config, &self.call.admitted);
        Some(
            sealed
                .inspect_err(|error| {
                    self.server().diagnose(&Diagnostic::Handler(error.message.clone()))
                })
                .into(),
        )
    }
}
