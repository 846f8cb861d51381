//! Takes one call to its upstream, and the questions and the result back.
//!
//! | The caller is | A modern upstream's questions | A legacy upstream's questions |
//! |---|---|---|
//! | modern | go back as they are, with its state sealed in ours | go back while its call is held |
//! | legacy | are asked live, and it is retried | are asked live |

use std::{
    collections::BTreeMap,
    future::poll_fn,
    pin::pin,
    sync::{Arc, Mutex},
    task::Poll,
};

use futures_channel::oneshot;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

use super::{held::HeldCall, route::Route, tasks};
use crate::{
    Client, Context,
    client::{ClientError, ClientErrorKind, Round, Step},
    machine::{AskError, Caller, Operation, Progress, RawResult, Reply},
    runtime::lock,
    server::context::Note,
    version::Era,
    wire::{
        self, CompleteArgument, CompleteContext, CompleteParams, Completion, InputRequest,
        InputRequiredResult, LoggingLevel, ProgressParams, ResultType, RpcError, meta, method,
    },
};

/// The key of a [`Resumption`] among the values of a call's sealed state.
const RESUMPTION: &str = "mcp-engine/gateway";

/// What a modern caller's retry goes on from.
#[derive(Serialize, Deserialize)]
struct Resumption {
    route: usize,
    from: Pause,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Pause {
    /// A modern upstream's own state.
    State(Option<String>),
    /// The id of a held call.
    Held(String),
    /// A legacy upstream has refused the call until the user has visited these URLs, by their keys.
    Visits(Vec<String>),
}

/// Why a call has no result.
pub(super) enum Failure {
    /// It was not sent.
    Down,
    Upstream(ClientError),
    /// With what the caller is told.
    Own(Reply),
}

impl From<ClientError> for Failure {
    fn from(error: ClientError) -> Self {
        Self::Upstream(error)
    }
}

impl From<RpcError> for Failure {
    fn from(error: RpcError) -> Self {
        Self::Own(error.into())
    }
}

/// Where an upstream call's progress and logs go: to the request that is waiting for it, if one is.
pub(super) type Listener = Arc<Mutex<Option<Context>>>;

#[derive(Clone, Copy)]
pub(super) struct Forwarding<'a> {
    pub(super) cx: &'a Context,
    pub(super) route: &'a Arc<Route>,
}

/// The index of the upstream whose questions a retry answers.
pub(super) fn asking_route(cx: &Context) -> Option<usize> {
    resumption(cx).map(|it| it.route)
}

fn resumption(cx: &Context) -> Option<Resumption> {
    let value = cx.converse(|it| it.conversation.values().get(RESUMPTION).cloned())?;
    serde_json::from_value(value).ok()
}

impl Forwarding<'_> {
    /// Calls what the upstream knows as `name`.
    pub(super) async fn call(self, name: &str, arguments: &str) -> Result<Reply, Failure> {
        let pause = match resumption(self.cx) {
            Some(Resumption { route, .. }) if route != self.route.index => {
                return Err(RpcError::invalid_params(
                    "The name belongs to another server now: call it anew",
                )
                .into());
            }
            resumption => resumption.map(|it| it.from),
        };
        let state = match pause {
            Some(Pause::Held(id)) => return self.resume(&id).await,
            Some(Pause::Visits(keys)) if !self.has_visited(&keys) => {
                return Ok(Reply::tool_error("The user did not visit the page that this needs"));
            }
            Some(Pause::State(state)) => state,
            Some(Pause::Visits(_)) | None => None,
        };

        let connection = self.route.connections.of_caller(self).await?;
        let client = connection.as_deref().unwrap_or(self.route.client());
        let method = self.cx.request().method();
        if method == method::COMPLETION_COMPLETE && !client.server().offers(method) {
            return Ok(Completion::new([]).into());
        }
        let operation = self.request(client, name, arguments, state)?;
        let listener = Arc::new(Mutex::new(Some(self.cx.clone())));
        let mut call = client.call(Ok(self.for_caller(operation)), Ok);
        if self.cx.request().meta().contains_key(meta::PROGRESS_TOKEN) {
            let listener = listener.clone();
            call = call.on_progress(move |progress| {
                tell(&listener, |cx| cx.progress(read_progress(progress)))
            });
        }
        if let Some(level) = self.log_level() {
            let listener = listener.clone();
            call = call
                .on_log(level, move |message| tell(&listener, |cx| cx.post(Note::Log(message))));
        }
        let step = call.in_rounds().await;
        let is_modern = client.server().revision.era() == Era::Modern;
        match step {
            Ok(Step::Done(result)) if is_modern && self.era() == Era::Modern => {
                self.pass_on(result).await
            }
            step => self.follow(step, listener, arguments.len(), connection).await,
        }
    }

    fn era(self) -> Era {
        self.cx.request().revision().era()
    }

    fn request(
        self,
        client: &Client,
        name: &str,
        arguments: &str,
        state: Option<String>,
    ) -> Result<Operation, ClientError> {
        #[derive(Default, Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Params<'a> {
            #[serde(skip_serializing_if = "Option::is_none")]
            name: Option<&'a str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            uri: Option<&'a str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            arguments: Option<&'a RawValue>,
            #[serde(skip_serializing_if = "Option::is_none")]
            input_responses: Option<&'a RawValue>,
            #[serde(skip_serializing_if = "Option::is_none")]
            request_state: Option<String>,
        }

        let (request, admitted) = (self.cx.request(), &self.cx.call.admitted);
        let mut round = Params::default();
        if client.server().revision.era() == Era::Modern {
            round.input_responses = admitted.input_responses().and_then(raw);
            round.request_state = state;
        }
        let operation = Operation::request(request.method().to_owned());
        match request.method() {
            method::TOOLS_CALL | method::PROMPTS_GET => {
                operation.params(Params { name: Some(name), arguments: raw(arguments), ..round })
            }
            method::RESOURCES_READ => operation.params(Params { uri: request.name(), ..round }),
            method::COMPLETION_COMPLETE => {
                operation.params(completion(name, admitted.template().is_some(), arguments))
            }
            _ => operation.params(raw(arguments)),
        }
    }

    /// Makes it this caller's own. It has the caller's `_meta` and capabilities, and is never served from a cache.
    pub(super) fn for_caller(self, mut operation: Operation) -> Operation {
        let request = self.cx.request();
        // The client leaves out the keys that it sets itself.
        for (key, value) in request.meta().iter().filter(|(key, _)| *key != meta::LOG_LEVEL) {
            operation = operation.meta(key, value.clone());
        }
        operation =
            operation.capabilities(request.client_capabilities().clone()).fresh().unchecked();
        let is_on_one_stream = is_on_one_stream(self.cx);
        // Strangers over HTTP cannot be told apart, not even by their address.
        if is_on_one_stream || self.cx.call.admitted.identity().is_some() {
            operation = operation.for_user(self.cx.caller());
        }
        match self.era() {
            // Nothing tells that host which call a question or a log is for.
            Era::Legacy if is_on_one_stream => operation.take_any_question(),
            Era::Legacy => operation,
            _ => operation.hand_over_questions(),
        }
    }

    /// A legacy caller's session has a level of its own, which the machine applies.
    fn log_level(self) -> Option<LoggingLevel> {
        match self.era() {
            Era::Legacy => Some(LoggingLevel::DEBUG),
            _ => Some(LoggingLevel::new(self.cx.request().meta().get(meta::LOG_LEVEL)?.as_str()?)),
        }
    }

    /// Gives a modern caller a modern upstream's first response.
    async fn pass_on(self, result: RawResult) -> Result<Reply, Failure> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Head {
            result_type: Option<ResultType>,
        }

        match result.decode::<Head>().ok().and_then(|head| head.result_type) {
            Some(kind) if kind == ResultType::INPUT_REQUIRED => {
                let mut asked = result.decode_questions()?;
                let pause = Pause::State(asked.request_state.take());
                Ok(self.pause(asked, pause)?)
            }
            Some(kind) if kind == ResultType::TASK => {
                tasks::hand_over(self, result.decode()?).await
            }
            _ => Ok(Reply::forwarded(self.cx.request(), &result)),
        }
    }

    /// Ends a modern caller's round.
    fn pause(self, asked: InputRequiredResult, from: Pause) -> Result<Reply, RpcError> {
        let mut conversation = self.cx.converse(|it| it.conversation.clone());
        conversation
            .values()
            .insert(RESUMPTION.into(), json!(Resumption { route: self.route.index, from }));
        let config = self.cx.server().shared.offer.current().1.config.clone();
        conversation.seal_with(
            self.route.client().runtime().now(),
            &config,
            &self.cx.call.admitted,
            asked,
        )
    }

    /// Gets an upstream call's questions answered, until it has its result or is held.
    async fn follow(
        self,
        mut step: Result<Step<RawResult>, ClientError>,
        listener: Listener,
        bytes: usize,
        connection: Option<Arc<Client>>,
    ) -> Result<Reply, Failure> {
        let mut last_refusal = None;
        loop {
            let mut round = match step {
                Ok(Step::Done(result)) => return Ok(Reply::forwarded(self.cx.request(), &result)),
                Ok(Step::Questions(round)) => round,
                Err(error) => return self.recover(error, last_refusal),
            };
            let unaskable = round.open_questions().filter_map(|(key, question)| {
                Some((key.to_owned(), self.cx.request().check_question(question).err()?))
            });
            for (key, refusal) in Vec::from_iter(unaskable) {
                round.refuse(&key, RpcError::new(RpcError::METHOD_NOT_FOUND, &refusal.message));
                last_refusal = Some(refusal.into());
            }
            if self.era() == Era::Legacy {
                last_refusal = self.ask_live(&mut round).await.or(last_refusal);
            } else if round.open_questions().next().is_some() {
                match self.ask_in_next_round(&round, bytes) {
                    Ok((reply, id, share)) => {
                        lock(&listener).take();
                        self.route.held.keep(
                            self,
                            id,
                            HeldCall { round, listener, bytes, connection },
                            share,
                        );
                        return Ok(reply);
                    }
                    // The tool may have begun its work, so it goes on and has the last word.
                    Err(refusal) => {
                        for key in
                            Vec::from_iter(round.open_questions().map(|(key, _)| key.to_owned()))
                        {
                            round.refuse(&key, refusal.clone());
                        }
                    }
                }
            }
            step = round.send().await;
        }
    }

    /// The reply that asks a round's open questions, and the id and the room to hold its call with.
    fn ask_in_next_round(
        self,
        round: &Round<RawResult>,
        bytes: usize,
    ) -> Result<(Reply, String, crate::machine::Share), RpcError> {
        let share = self.route.held.find_room(self.cx.caller(), bytes)?;
        let id =
            self.cx.server().random_id().map_err(|error| RpcError::internal(error.to_string()))?;
        let questions =
            round.open_questions().map(|(key, question)| (key.to_owned(), question.clone()));
        let reply = self.pause(asking(questions.collect()), Pause::Held(id.clone()))?;
        Ok((reply, id, share))
    }

    async fn resume(self, id: &str) -> Result<Reply, Failure> {
        let Some(HeldCall { mut round, listener, bytes, connection }) = self.route.held.take(id)
        else {
            return Err(RpcError::invalid_params(
                "The call that asked this is over: it has had its answers, or waited too long. It was not run again",
            )
            .into());
        };
        *lock(&listener) = Some(self.cx.clone());
        for (key, answer) in self.answers() {
            // What answers no question is ignored, and a question with no usable answer is asked again.
            if round.open_questions().any(|(open, _)| open == key) {
                _ = round.answer(&key, answer);
            }
        }
        self.follow(Ok(Step::Questions(round)), listener, bytes, connection).await
    }

    fn answers(&self) -> BTreeMap<String, &RawValue> {
        self.cx
            .call
            .admitted
            .input_responses()
            .and_then(|it| serde_json::from_str(it).ok())
            .unwrap_or_default()
    }

    /// Asks a legacy caller all of a round at once. If one cannot be answered, it gives the reason.
    async fn ask_live(self, round: &mut Round<RawResult>) -> Option<AskError> {
        let mut waiting = Vec::new();
        for (key, question) in round.open_questions() {
            let (sender, heard) = oneshot::channel();
            self.cx.post(Note::Ask(question.clone(), sender));
            waiting.push((key.to_owned(), heard));
        }
        let mut last_refusal = None;
        for (key, mut heard) in waiting {
            let heard = {
                let mut ended = pin!(round.ended());
                poll_fn(|task| match pin!(&mut heard).poll(task) {
                    Poll::Ready(heard) => Poll::Ready(heard.ok()),
                    Poll::Pending => ended.as_mut().poll(task).map(|()| None),
                })
                .await
            };
            match heard {
                Some(Ok(answer)) => _ = round.answer(&key, answer),
                Some(Err(refusal)) => {
                    let error = match &refusal {
                        AskError::Refused(error) => error.clone(),
                        other => RpcError::internal(other.to_string()),
                    };
                    round.refuse(&key, error);
                    last_refusal = Some(refusal);
                }
                None => break,
            }
        }
        last_refusal
    }

    /// Makes what it can of an upstream call's failure.
    fn recover(self, error: ClientError, last_refusal: Option<AskError>) -> Result<Reply, Failure> {
        // A modern upstream cannot be told of a refusal, so its call ends there.
        if let Some(refusal) = last_refusal.filter(|_| error.rpc_error().is_none())
            && error.kind() == ClientErrorKind::Protocol
        {
            return Err(Failure::Own(refusal.into()));
        }
        let visits = error.rpc_error().map(RpcError::required_visits).unwrap_or_default();
        if self.era() == Era::Modern && !visits.is_empty() {
            let keys = visits.keys().cloned().collect();
            return Ok(self.pause(asking(visits), Pause::Visits(keys))?);
        }
        Err(error.into())
    }

    fn has_visited(self, keys: &[String]) -> bool {
        let answers = self.answers();
        let answer = |key| serde_json::from_str::<wire::ElicitResult>(answers.get(key)?.get()).ok();
        keys.iter().all(|key| answer(key).is_some_and(|it| it.action == wire::ElicitAction::ACCEPT))
    }

    /// What the caller is told. The cause of a failure on the way may hold a child's log, and is only reported.
    pub(super) fn explain(self, failure: Failure) -> Reply {
        let what = match &failure {
            Failure::Own(reply) => return reply.clone(),
            Failure::Down if self.route.client().failure().is_some() => {
                "is down, and is not tried again. The call was not sent"
            }
            Failure::Down => "is down, and is being tried again. The call was not sent",
            Failure::Upstream(error) => {
                if let Some(refusal) = Reply::forwarded_error(self.cx.request(), error) {
                    return refusal;
                }
                self.route.report(self.cx.server(), error);
                match error.kind() {
                    ClientErrorKind::Authorization => "does not let the gateway in",
                    ClientErrorKind::Cancelled => "has cancelled the call",
                    ClientErrorKind::Deadline => {
                        "did not answer in time. The call may have had its effect"
                    }
                    ClientErrorKind::Transport => "was lost. The call may have had its effect",
                    ClientErrorKind::Protocol if error.status().is_none() => &format!(
                        "gave no usable answer. The call may have had its effect ({error})"
                    ),
                    _ => "gave no usable answer. The call may have had its effect",
                }
            }
        };
        Reply::tool_error(format!("The upstream server `{}` {what}", self.route.name()))
    }
}

/// Whether the call came on a connection such as stdio, which has one host.
fn is_on_one_stream(cx: &Context) -> bool {
    #[cfg(feature = "http")]
    if cx.call.admitted.http().is_some() {
        return false;
    }
    cx.call.inbox.is_shared && cx.caller() != Caller::default()
}

fn asking(questions: BTreeMap<String, InputRequest>) -> InputRequiredResult {
    InputRequiredResult::new(ResultType::INPUT_REQUIRED).input_requests(questions)
}

/// The machine has read it as JSON already.
pub(super) fn raw(json: &str) -> Option<&RawValue> {
    serde_json::from_str(json).ok()
}

fn completion(name: &str, is_template: bool, query: &str) -> Option<CompleteParams> {
    let query: crate::server::CompletionQuery = serde_json::from_str(query).ok()?;
    let reference: Value =
        if is_template { wire::resource_ref(name) } else { wire::prompt_ref(name) };
    let mut params =
        CompleteParams::new(reference, CompleteArgument::new(query.argument, query.value));
    params.context =
        (!query.others.is_empty()).then(|| CompleteContext::new().arguments(query.others));
    Some(params)
}

fn tell(listener: &Listener, tell: impl FnOnce(&Context)) {
    let cx = lock(listener).clone();
    if let Some(cx) = cx {
        tell(&cx);
    }
}

fn read_progress(params: ProgressParams) -> Progress {
    let mut progress = Progress::new(params.progress.as_f64().unwrap_or_default());
    if let Some(total) = params.total.and_then(|total| total.as_f64()) {
        progress = progress.total(total);
    }
    match params.message {
        Some(message) => progress.message(message),
        None => progress,
    }
}
