//! The questions of one running call, in either era.
//!
//! A legacy question goes out at once, and the handler waits. A modern one is looked up in the
//! journal. If it has no answer there, the run ends, and the client's retry starts another.

use std::collections::BTreeMap;

use serde_json::{Value, value::RawValue};

use super::{Context, HandlerError, context::Note};
use crate::{
    Limits,
    machine::{Extras, QuestionId, Reply},
    questions::{Binding, Consulted, Journal, KeyRing, NONCE_BYTES},
    runtime::{Giver, Taker, handoff, is_on_driver, lock},
    version::Era,
    wire::{InputRequest, InputRequiredResult, ResultType, RpcError, method},
};

/// `None` is an answer that only a later round can bring.
pub(super) type Heard = Option<Result<Value, HandlerError>>;

#[derive(Default)]
pub(super) struct Conversation {
    pub(super) journal: Journal,
    /// What the state is bound to.
    pub(super) arguments: String,
    /// The answers as they came, some perhaps to nothing that was asked. A tree of those could take
    /// a hundred times the room.
    pub(super) unasked: String,
    /// The questions that have been made, and go out once any of them is waited for.
    pub(super) drafts: BTreeMap<usize, Draft>,
    minted: usize,
    /// How often this run has used each key.
    uses: BTreeMap<String, usize>,
    /// The legacy questions that are out.
    sent: BTreeMap<QuestionId, Giver<Heard>>,
    /// The modern questions that have no answer, by wire key.
    open: BTreeMap<String, InputRequest>,
    /// The handler has waited for one of those.
    pub(super) stop: Option<Stop>,
    /// There is no client, and `unasked` holds the test's answers.
    pub(super) is_test: bool,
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

pub(super) struct Draft {
    key: String,
    pub(super) question: Result<InputRequest, HandlerError>,
    pub(super) accepts_early: bool,
    answer: Giver<Heard>,
}

impl Context {
    pub(super) fn converse<T>(&self, edit: impl FnOnce(&mut Conversation) -> T) -> T {
        edit(lock(&self.call.conversation).get_or_insert_default())
    }

    /// Opens what a retry brings, before its handler runs.
    pub(super) fn resume_conversation(
        &self,
        arguments: &str,
        retry: Option<&Extras>,
    ) -> Result<(), HandlerError> {
        let state = retry.and_then(|retry| retry.request_state.as_deref());
        let can_ask =
            self.request().revision().era() == Era::Modern && self.request().has_capabilities();
        if !can_ask && state.is_none() {
            return Ok(());
        }
        let mut journal = Journal::default();
        #[cfg(feature = "tasks")]
        if let Some(run) = &self.call.driver.run {
            journal = run.journal.clone();
        }
        if let Some(state) = state {
            let now = self.server().runtime()?.now().unix();
            journal = self.keys()?.open(state, &self.binding(arguments), now)?;
        }
        let answers = retry.and_then(|retry| retry.input_responses.as_deref()).unwrap_or("{}");
        let malformed =
            |error| RpcError::invalid_params(format!("`inputResponses` is malformed: {error}"));
        let by_key: Answers<'_> = serde_json::from_str(answers).map_err(malformed)?;
        journal.absorb(|key| read_answer(&by_key, key));
        let unasked = answers.to_owned();
        self.converse(|it| {
            (it.journal, it.unasked, it.arguments) = (journal, unasked, arguments.to_owned())
        });
        Ok(())
    }

    pub(super) fn draft(
        &self,
        key: &str,
        question: Result<InputRequest, HandlerError>,
    ) -> (usize, Taker<Heard>) {
        let (answer, heard) = handoff();
        self.converse(|it| {
            it.minted += 1;
            it.drafts.insert(
                it.minted,
                Draft { key: key.into(), question, accepts_early: false, answer },
            );
            (it.minted, heard)
        })
    }

    pub(super) fn send_drafts(&self) {
        for Draft { key, question, accepts_early, answer } in
            self.converse(|it| std::mem::take(&mut it.drafts)).into_values()
        {
            match question.and_then(|question| self.check_question(&key, question)) {
                Err(error) => answer.give(Some(Err(error))),
                Ok(question) if self.request().revision().era() == Era::Legacy => {
                    self.post(Note::Ask(question, answer));
                }
                Ok(question) => {
                    answer.give(self.converse(|it| it.consult(&key, question, accepts_early)))
                }
            }
        }
    }

    fn check_question(
        &self,
        key: &str,
        question: InputRequest,
    ) -> Result<InputRequest, HandlerError> {
        let request = self.request();
        if key.is_empty() || key.contains('#') {
            return Err(format!("the question's key {key:?} is empty or holds a `#`").into());
        }
        if !method::allows_questions(request.method()) {
            return Err("only the handler of a tool, a prompt or a resource can ask".into());
        }
        if self.converse(|it| it.is_test) {
            return Ok(question);
        }
        Ok(request.revision().pose(question, request.client_capabilities())?)
    }

    pub(super) fn asked(&self, question: QuestionId, answer: Giver<Heard>) {
        self.converse(|it| it.sent.insert(question, answer));
    }

    /// The client's error is shown, and does not pass for a protocol error of ours.
    pub(super) fn answered(&self, question: QuestionId, outcome: Result<Value, RpcError>) {
        let failed = |error: RpcError| {
            HandlerError::message(format!(
                "The client gave no answer: {}",
                crate::wire::excerpt(&error.message)
            ))
        };
        if let Some(answer) = self.converse(|it| it.sent.remove(&question)) {
            answer.give(Some(outcome.map_err(failed)));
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
        lock(&self.call.conversation).as_ref().is_some_and(|it| it.stop == Some(Stop::Parked))
    }

    /// The reply that stands in for the handler's, if that has waited for an open question.
    pub(super) fn end_round(&self, limits: &Limits) -> Option<Result<Reply, HandlerError>> {
        let stopped = lock(&self.call.conversation).take_if(|it| it.stop.is_some())?;
        self.cancellation().cancel();
        Some(self.seal_round(*stopped, limits))
    }

    fn seal_round(
        &self,
        conversation: Conversation,
        limits: &Limits,
    ) -> Result<Reply, HandlerError> {
        #[cfg(feature = "tasks")]
        if let Some(handle) = conversation.handle {
            return Ok(handle);
        }
        let Conversation { mut journal, arguments, open, .. } = conversation;
        journal.end_round();
        if journal.ignores_answers() {
            let keys =
                Vec::from_iter(open.keys().map(|key| key.split('#').next().unwrap_or_default()));
            let message = format!(
                "The question `{}` changes in each round, so no answer ever counts. Its handler must \
                 make what varies, such as a time or a random id, with `Context::once`",
                keys.join("`, `"),
            );
            self.server().diagnose(&super::Diagnostic::Handler(message.clone()));
            return Err(RpcError::internal(message).into());
        }
        if journal.rounds > limits.input_rounds {
            let limit = limits.input_rounds;
            let message = format!(
                "The call needs over {limit} rounds of questions, the limit `input_rounds`"
            );
            return Err(RpcError::internal(message).into());
        }
        #[cfg(feature = "tasks")]
        if let Some(run) = &self.call.driver.run {
            let limit = limits.state_bytes;
            if !crate::tasks::leaves_room(&journal, &open, limit) {
                let message = format!(
                    "The task's state and answers would fill over {limit} bytes, the limit `state_bytes`"
                );
                return Err(RpcError::internal(message).into());
            }
            *lock(&run.ending) = Some(crate::tasks::Ending::Asked(journal, open));
            return Ok(Reply::text(""));
        }
        // Chosen now at the latest, so that a last round that is sent twice has the same one.
        journal.id.get_or_insert(self.server().random_id()?);
        let moment =
            (self.server().runtime()?.now().unix(), self.server().random::<NONCE_BYTES>()?);
        let state = self.keys()?.seal(&journal, &self.binding(&arguments), moment, limits)?;
        let result = InputRequiredResult::new(ResultType::INPUT_REQUIRED).input_requests(open);
        Ok(Reply::input_required(self.request(), result.request_state(state))?)
    }

    fn binding<'a>(&'a self, arguments: &'a str) -> Binding<'a> {
        let (principal, request) = (self.identity().map(|it| it.principal()), self.request());
        Binding { principal, method: request.method(), name: request.name(), arguments }
    }

    fn keys(&self) -> Result<&KeyRing, HandlerError> {
        let keys = &self.server().shared.state_keys;
        if let Some(keys) = keys.get() {
            return Ok(keys);
        }
        let key = self.server().random()?;
        Ok(keys.get_or_init(|| KeyRing::new(key, [])))
    }
}

type Answers<'a> = BTreeMap<String, &'a RawValue>;

fn read_answer(answers: &Answers<'_>, key: &str) -> Option<Value> {
    serde_json::from_str(answers.get(key)?.get()).ok()
}

impl Conversation {
    fn unasked_answer(&self, key: &str) -> Option<Value> {
        read_answer(&serde_json::from_str(&self.unasked).ok()?, key)
    }

    fn consult(&mut self, key: &str, question: InputRequest, accepts_early: bool) -> Heard {
        if self.is_test {
            let unanswered = || format!("the test context has no answer for `{key}`").into();
            return Some(self.unasked_answer(key).ok_or_else(unanswered));
        }
        let uses = self.uses.entry(key.to_owned()).or_default();
        let nth = std::mem::replace(uses, *uses + 1);
        let early = if accepts_early && nth == 0 { self.unasked_answer(key) } else { None };
        match self.journal.consult(key, nth, &question, early) {
            Consulted::Answered(answer) => Some(Ok(answer)),
            Consulted::Open(wire_key) => {
                self.open.insert(wire_key, question);
                None
            }
        }
    }
}

/// Stands for the outcome of a handler that waits for the next round, until its questions replace it.
pub(super) fn parked() -> HandlerError {
    "it waits for the next round".into()
}
