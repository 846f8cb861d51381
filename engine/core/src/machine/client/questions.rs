//! A server's questions: live ones from a legacy server, and those that a modern result or a task
//! holds (basic/patterns/mrtr).

use std::{collections::BTreeMap, time::Duration};

use serde_json::{Value, json};

use super::{
    ClientEffect, ClientError, ClientMachine, OperationId, error::decode, operation::inside,
    table::Work,
};
use crate::{
    codec::{Members, Params},
    machine::QuestionId,
    version::Revision,
    wire::{
        ClientCapabilities, InputRequest, InputRequiredResult, Object, RequestId, Response,
        RpcError, excerpt, method,
    },
};

/// The pause before a round that asks nothing, which is how a server sheds load.
const EMPTY_ROUND_PAUSE: Duration = Duration::from_millis(50);

/// Writing a form takes time in proportion to its fields times those that are ordered.
const MAX_ORDERED_FIELDS: usize = 64;

#[derive(Debug)]
pub(super) struct Asked {
    reply_to: ReplyTo,
    operation: Option<OperationId>,
    /// A form's defaults, which stand in for the fields that an answer leaves out.
    defaults: Object,
    is_sampling: bool,
    bytes: usize,
}

#[derive(Debug)]
enum ReplyTo {
    Request(RequestId),
    Round(OperationId, String),
}

#[derive(Debug)]
pub(super) struct Round {
    pub(super) open: Vec<QuestionId>,
    answers: Object,
    state: Option<String>,
}

impl ClientMachine {
    pub(super) fn begin_round(
        &mut self,
        id: OperationId,
        questions: BTreeMap<String, InputRequest>,
        state: Option<String>,
    ) -> Result<(), ClientError> {
        let limits = &self.config.limits;
        let Some(open) = self.open.get_mut(&id) else { return Ok(()) };
        open.rounds += 1;
        if open.rounds > limits.input_rounds || questions.len() > limits.open_questions {
            return Err(ClientError::protocol(format!(
                "the server asks over {} rounds or {} questions at once, the limits `input_rounds` and `open_questions`",
                limits.input_rounds, limits.open_questions,
            )));
        }
        let declared = open.spec.capabilities.as_deref().unwrap_or(&self.config.capabilities);
        if let Some(refusal) = questions.values().find_map(|it| check_question(it, declared).err())
        {
            return Err(ClientError::protocol(format!(
                "the server asks what this client cannot answer: {}",
                refusal.message
            )));
        }
        let asked = questions
            .into_iter()
            .map(|(key, question)| self.ask(ReplyTo::Round(id, key), Some(id), question, 0));
        let round = Round { open: asked.collect(), answers: Object::new(), state };
        if round.open.is_empty() {
            self.end_round(id, round);
        } else if let Some(open) = self.open.get_mut(&id) {
            open.round = Some(Box::new(round));
        }
        Ok(())
    }

    fn end_round(&mut self, id: OperationId, Round { answers, state, .. }: Round) {
        let Some(open) = self.open.get_mut(&id) else { return };
        let pause = answers.is_empty().then(|| EMPTY_ROUND_PAUSE * open.rounds.min(20) as u32);
        if let Work::Task(polling) = &mut open.work {
            polling.update(answers, &mut open.spec);
        } else {
            let answers = (!answers.is_empty()).then(|| ("inputResponses".into(), answers.into()));
            let members = Object::from_iter(
                answers.into_iter().chain(state.map(|it| ("requestState".into(), it.into()))),
            );
            open.addition = inside(Value::from(members).to_string());
        }
        match pause {
            Some(pause) => self.send_after(id, pause),
            None => self.send(id),
        }
    }

    /// Withdraws the live question with this id, or all of them.
    pub(super) fn withdraw_live(&mut self, id: Option<&RequestId>) {
        let is_meant = |asked: &Asked| matches!(&asked.reply_to, ReplyTo::Request(it) if id.is_none_or(|id| id == it));
        let meant = Vec::from_iter(
            self.asked.iter().filter(|(_, asked)| is_meant(asked)).map(|(it, _)| *it),
        );
        meant.into_iter().for_each(|question| self.withdraw(question));
    }

    /// Ends the live questions of a call that is given up, since its server may never withdraw them.
    pub(super) fn refuse_questions_of(&mut self, operation: OperationId) {
        let own = self.asked.iter().filter(|(_, asked)| asked.operation == Some(operation));
        let live = own.filter_map(|(question, asked)| match &asked.reply_to {
            ReplyTo::Request(request) => Some((*question, request.clone())),
            ReplyTo::Round(..) => None,
        });
        for (question, request) in Vec::from_iter(live) {
            self.withdraw(question);
            self.reply(request, Err(RpcError::internal("The call was cancelled")));
        }
    }

    pub(super) fn withdraw(&mut self, question: QuestionId) {
        if let Some(asked) = self.asked.remove(&question) {
            self.effects.push_back(ClientEffect::Withdrawn(question));
            self.time_questions_of(asked.operation);
        }
    }

    /// The operation of each open question.
    pub(super) fn calls_asking(&self) -> impl Iterator<Item = OperationId> {
        self.asked.values().filter_map(|asked| asked.operation)
    }

    /// Stops or starts the timeout of an operation that waits for its answers.
    fn time_questions_of(&mut self, operation: Option<OperationId>) {
        let Some((id, open)) = operation.and_then(|id| Some((id, self.open.get(&id)?))) else {
            return;
        };
        if open.spec.waits_for_answers {
            let is_asking = self.calls_asking().any(|asking| asking == id);
            let timeout = open.spec.timeout.unwrap_or(self.config.limits.call_timeout);
            self.set_deadline(id, (!is_asking).then_some(timeout));
        }
    }

    pub(super) fn requested(
        &mut self,
        id: RequestId,
        method: &str,
        params: &Params<'_>,
        bytes: usize,
    ) {
        let limits = &self.config.limits;
        let live = || {
            let live = self.asked.values().filter(|it| matches!(it.reply_to, ReplyTo::Request(_)));
            live.map(|asked| asked.bytes)
        };
        let is_full = || {
            live().count() >= limits.open_questions || live().sum::<usize>() >= limits.call_bytes
        };
        let members = &params.members;
        let question = match method {
            // Clients of this era send no responses at all.
            _ if self.is_modern() => {
                return self.diagnose_input(RpcError::invalid_request(
                    "A modern server sends no requests",
                ));
            }
            method::PING => return self.reply(id, Ok(json!({}))),
            _ if is_full() => Err(RpcError::internal(
                "The client is busy, at the limit `open_questions` or `call_bytes`",
            )),
            _ => params.to_object().map(|params| InputRequest {
                params,
                field_order: field_order(members),
                ..InputRequest::new(method)
            }),
        };
        match question.and_then(|it| check_question(&it, &self.config.capabilities).map(|()| it)) {
            Ok(question) => {
                let operation = self.origin(|open| method::allows_questions(&open.spec.method));
                self.ask(ReplyTo::Request(id), operation, question, bytes);
            }
            Err(error) => self.reply(id, Err(error)),
        }
    }

    fn ask(
        &mut self,
        reply_to: ReplyTo,
        operation: Option<OperationId>,
        request: InputRequest,
        bytes: usize,
    ) -> QuestionId {
        let question = QuestionId(self.mint());
        let fields = request
            .params
            .as_ref()
            .and_then(|it| it.get("requestedSchema")?["properties"].as_object());
        let defaults = fields
            .into_iter()
            .flatten()
            .filter_map(|(name, it)| Some((name.clone(), it.get("default")?.clone())));
        let defaults = defaults.filter(|it| !it.1.is_null()).collect();
        let is_sampling = request.method == method::SAMPLING_CREATE_MESSAGE;
        let key = match &reply_to {
            ReplyTo::Request(id) => {
                id.as_str().map_or_else(|| json!(id).to_string(), str::to_owned)
            }
            ReplyTo::Round(_, key) => key.clone(),
        };
        self.asked.insert(question, Asked { reply_to, operation, defaults, is_sampling, bytes });
        self.effects.push_back(ClientEffect::Question { question, operation, key, request });
        self.time_questions_of(operation);
        question
    }

    pub(super) fn answered(&mut self, question: QuestionId, mut outcome: Result<Object, RpcError>) {
        let Some(Asked { reply_to, operation, defaults, is_sampling, .. }) =
            self.asked.remove(&question)
        else {
            return;
        };
        self.time_questions_of(operation);
        if let Ok(answer) = &mut outcome
            && answer.get("action").is_some_and(|action| action == "accept")
            && !defaults.is_empty()
            && let Value::Object(content) = answer.entry("content").or_insert_with(|| json!({}))
        {
            for (name, default) in defaults {
                content.entry(name).or_insert(default);
            }
        }
        match (reply_to, outcome) {
            (ReplyTo::Request(id), outcome) => {
                let mut outcome = outcome.map(Value::from);
                if let (Ok(answer), Some(server)) = (&mut outcome, self.server())
                    && is_sampling
                {
                    server.revision.convert_sample(answer);
                }
                self.reply(id, outcome);
            }
            (ReplyTo::Round(id, key), Err(error)) => {
                let message =
                    format!("this client gave no answer to `{}`: {}", excerpt(&key), error.message);
                self.finish(id, Err(ClientError::protocol(message)));
            }
            (ReplyTo::Round(id, key), Ok(answer)) => {
                let Some(open) = self.open.get_mut(&id) else { return };
                if let Some(round) = &mut open.round {
                    round.answers.insert(key, answer.into());
                }
                if let Some(round) = open.round.take_if(|it| it.answers.len() == it.open.len()) {
                    self.end_round(id, *round);
                }
            }
        }
    }

    /// A client always reads, so it cannot make a server that does not read wait for its replies.
    pub(super) fn reply(&mut self, id: RequestId, outcome: Result<Value, RpcError>) {
        if self.outbox.reply_bytes >= self.config.limits.unsent_bytes {
            return super::diagnose(&mut self.effects, crate::machine::Diagnostic::Dropped(1));
        }
        let response = Response { id: Some(id), outcome, extra: Object::new() };
        self.outbox.message(self.revision(), response);
    }
}

/// Reads a result that asks for input.
pub(super) fn read_questions(json: &str) -> Result<InputRequiredResult, ClientError> {
    let mut asked: InputRequiredResult = decode("question", json)?;
    let written = Members::of(json).ok().and_then(|result| inner(&result, "inputRequests"));
    for (key, question) in written.iter().flat_map(Members::iter) {
        let params = Members::of(question).ok().and_then(|question| inner(&question, "params"));
        let read = asked.input_requests.as_mut().and_then(|all| all.get_mut(key));
        if let Some((read, params)) = read.zip(params) {
            read.field_order = field_order(&params);
        }
    }
    Ok(asked)
}

/// The names of a form's fields as the server wrote them, since a JSON map sorts them.
fn field_order(params: &Members<'_>) -> Vec<String> {
    let fields = inner(params, "requestedSchema").and_then(|form| inner(&form, "properties"));
    fields.iter().flat_map(Members::keys).take(MAX_ORDERED_FIELDS).map(Into::into).collect()
}

fn inner<'a>(object: &Members<'a>, key: &str) -> Option<Members<'a>> {
    Members::of(object.raw(key).ok()??).ok()
}

fn check_question(question: &InputRequest, declared: &ClientCapabilities) -> Result<(), RpcError> {
    let method = question.method.as_str();
    let decisive = ["mode", "tools", "toolChoice"].into_iter();
    let decisive = decisive
        .filter_map(|key| Some((key.to_owned(), question.params.as_ref()?.get(key)?.clone())));
    let has_other_form = match method {
        method::ELICITATION_CREATE => declared.elicitation.is_some(),
        _ => method == method::SAMPLING_CREATE_MESSAGE && declared.sampling.is_some(),
    };
    match Revision::LATEST.missing_capability(method, &Object::from_iter(decisive).into(), declared)
    {
        Ok(None) => Ok(()),
        Ok(Some(needed)) if has_other_form => {
            Err(RpcError::invalid_params(format!("The client has not declared {}", json!(needed))))
        }
        _ => Err(RpcError::method_not_found(method)),
    }
}
