//! The questions of one run of a handler, and the end of its round.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, value::RawValue};

use super::{Answer, AskError, Draft, Journal, Question, journal::Consulted};
use crate::{
    Limits, Now,
    machine::server::{Call, Reply, ServerConfig, reply::unsigned},
    wire::{InputRequest, InputRequiredResult, Object, ResultType, RpcError},
};

/// What a call remembers from its earlier rounds, and what this run has asked.
#[derive(Clone, Debug, Default)]
pub struct Conversation {
    pub(crate) journal: Journal,
    /// How often this run has used each key.
    uses: BTreeMap<String, usize>,
    /// The questions that have no answer, by wire key.
    pub(crate) open: BTreeMap<String, InputRequest>,
}

impl Call {
    /// Asks the user to fill in a form: [`ask`](Self::ask) with a [`Question::form`].
    ///
    /// # Errors
    /// As [`ask`](Self::ask).
    pub fn elicit<T: DeserializeOwned + JsonSchema>(
        &mut self,
        key: &str,
        message: &str,
    ) -> Result<Answer<T>, AskError> {
        self.ask(Question::form(key, message))
    }

    /// The checked answer to `question`, in either era.
    ///
    /// At first there is none. Give that error to [`finish`](crate::machine::ServerMachine::finish),
    /// which sends all that was asked. The call is then handed over again, so **the code before a
    /// question runs again**: ask first, and act afterwards.
    ///
    /// # Errors
    /// If the answer is still to come or does not fit, or the client cannot be asked.
    pub fn ask<T>(&mut self, question: Question<T>) -> Result<T, AskError> {
        let mut conversation = std::mem::take(self.conversation());
        let result = conversation.consult(self, question.draft().clone());
        *self.conversation() = conversation;
        Ok(question.read(result?)?)
    }

    /// What it remembers between its rounds.
    pub fn conversation(&mut self) -> &mut Conversation {
        &mut self.extras().conversation
    }

    /// Takes out what it brings from earlier rounds, if it may have any.
    pub fn take_conversation(&mut self) -> Option<Conversation> {
        Some(std::mem::take(&mut self.extras.as_mut()?.conversation))
    }
}

impl Conversation {
    /// The client's result for a question of `call`, unchecked. One that has none is noted as open.
    ///
    /// # Errors
    /// As [`Call::ask`].
    pub fn consult(&mut self, call: &Call, draft: Draft) -> Result<Value, AskError> {
        let key = draft.key.clone();
        let accepts_early = draft.accepts_early_answer;
        let question = call
            .request
            .revision()
            .pose(draft.request(call)?, call.request.client_capabilities())?;
        let uses = self.uses.entry(key.clone()).or_default();
        let nth = *uses;
        *uses += 1;
        let early =
            if accepts_early && nth == 0 { read_answer(&answers_of(call)?, &key) } else { None };
        match self.journal.consult(&key, nth, &question, early) {
            Consulted::Answered(answer) => Ok(answer),
            Consulted::Open(wire_key) => {
                self.open.insert(wire_key, question);
                Err(AskError::Unanswered)
            }
        }
    }

    /// The values that it carries from one round to the next.
    pub fn values(&mut self) -> &mut Object {
        &mut self.journal.values
    }

    /// A key that is the same in every round of this call. The first to need one gives a `fresh` one.
    pub fn idempotency_key(&mut self, fresh: String) -> &str {
        self.journal.id.get_or_insert(fresh)
    }

    /// Counts the round that its open questions end.
    pub(crate) fn end_run(&mut self, limits: &Limits) -> Result<(), RpcError> {
        self.uses.clear();
        self.journal.end_round();
        if self.journal.ignores_answers() {
            let keys = Vec::from_iter(self.open.keys().filter_map(|key| key.split('#').next()))
                .join("`, `");
            return Err(RpcError::internal(format!(
                "The question `{keys}` changes in each round, so no answer ever counts. Its handler must \
                 make what varies, such as a time or a random id, with `Context::once`, or keep it in \
                 `Conversation::values`"
            )));
        }
        let limit = limits.input_rounds;
        if self.journal.rounds > limit {
            let message = format!(
                "The call needs over {limit} rounds of questions, the limit `input_rounds`"
            );
            return Err(RpcError::internal(message));
        }
        Ok(())
    }

    /// The reply that ends a modern call with its open questions and its sealed state.
    ///
    /// # Errors
    /// If it passes a limit, its questions keep changing, or the server does not offer questions.
    /// That error is fit to be the reply, and its author should learn of it too.
    pub fn seal(self, now: Now, config: &ServerConfig, call: &Call) -> Result<Reply, RpcError> {
        let asked =
            InputRequiredResult::new(ResultType::INPUT_REQUIRED).input_requests(self.open.clone());
        self.seal_with(now, config, call, asked)
    }

    /// [`seal`](Self::seal) with another server's questions. Their answers come back unchecked, as
    /// [`Call::input_responses`]. Keep that server's state among the [`values`](Self::values).
    ///
    /// # Errors
    /// As [`seal`](Self::seal), or if the client cannot be asked them.
    pub fn seal_with(
        mut self,
        now: Now,
        config: &ServerConfig,
        call: &Call,
        mut asked: InputRequiredResult,
    ) -> Result<Reply, RpcError> {
        self.end_run(&config.limits)?;
        // Chosen now at the latest, so that a last round that is sent twice has the same one.
        self.idempotency_key(config.secrets.draw_id(now)?);
        let state = config.secrets.seal(now, &self.journal, call, &config.limits)?;
        asked.meta = unsigned(asked.meta);
        Reply::input_required(&call.request, asked.request_state(state))
    }
}

impl ServerConfig {
    /// Opens what a retry brings, if this server seals it.
    pub(crate) fn resume_conversation(&self, now: Now, call: &mut Call) -> Result<(), RpcError> {
        if !self.offers_questions() {
            return Ok(());
        }
        let mut journal = match call.extras().request_state.take() {
            Some(state) => self.secrets.open(now, &state, call)?,
            None => Journal::default(),
        };
        let answers = answers_of(call)?;
        journal.absorb(|key| read_answer(&answers, key));
        call.conversation().journal = journal;
        Ok(())
    }
}

/// Some may answer nothing that was asked. A tree of those could take a hundred times the room.
type Answers<'a> = BTreeMap<String, &'a RawValue>;

fn answers_of(call: &Call) -> Result<Answers<'_>, RpcError> {
    serde_json::from_str(call.input_responses().unwrap_or("{}")).map_err(|error| {
        RpcError::invalid_params(format!("`inputResponses` is malformed: {error}"))
    })
}

fn read_answer(answers: &Answers<'_>, key: &str) -> Option<Value> {
    serde_json::from_str(answers.get(key)?.get()).ok()
}
