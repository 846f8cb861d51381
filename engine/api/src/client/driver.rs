//! Drives one client machine: takes the handles' commands, runs the responders and keeps the time.

use std::{
    collections::BTreeMap,
    future::poll_fn,
    pin::Pin,
    sync::{Arc, Mutex, OnceLock},
    task::{Context, Poll},
};

use futures_channel::{mpsc, oneshot};
use futures_core::Stream;

use super::{
    Client, ClientError, ConnectionState, Handle, Shared,
    link::Link,
    responder::{Responders, Threads},
    rounds::Untaken,
    subscription::Feed,
};
use crate::{
    Now,
    machine::{
        ClientEffect, ClientMachine, Diagnostic, Operation, OperationId, QuestionId, RawResult,
    },
    runtime::{Cancellation, Log, Timer, lock, take_turns},
    server::{DiagnosticHook, HandlerError, discard, guarded},
    wire::{InputRequest, LoggingMessageParams, Notification, Object, ProgressParams, RpcError},
};

/// How many commands are taken before the link gets its turn.
const COMMANDS_PER_TURN: usize = 1024;

type Commands = mpsc::UnboundedReceiver<Command>;
/// Where the driver notes the id of an operation as it starts it.
pub(super) type Slot = Arc<OnceLock<OperationId>>;
/// What one call handles by itself.
#[derive(Default)]
pub(super) struct OwnHooks {
    pub(super) on_progress: Option<Box<dyn FnMut(ProgressParams) + Send>>,
    pub(super) on_log: Option<Box<dyn FnMut(LoggingMessageParams) + Send>>,
    pub(super) responders: Option<Responders>,
    /// Where its questions go, if its caller takes them in hand.
    pub(super) untaken: Option<Untaken>,
}

#[derive(Clone, Default)]
pub(super) struct Hooks {
    pub(super) responders: Responders,
    pub(super) on_notification: Option<Arc<dyn Fn(Notification) + Send + Sync>>,
    pub(super) on_diagnostic: Option<DiagnosticHook>,
}

pub(super) enum Command {
    Start(Slot, Operation, Caller),
    Cancel(Slot),
    Answer(QuestionId, Result<Object, HandlerError>),
    Notify(Notification),
    Close,
}

pub(super) enum Caller {
    Call { result: oneshot::Sender<Result<RawResult, ClientError>>, hooks: Option<Box<OwnHooks>> },
    Subscription(Feed),
}

enum Answering {
    Responder(Cancellation),
    Caller(Untaken),
}

impl Answering {
    fn withdraw(&self, question: QuestionId) {
        match self {
            Self::Responder(withdrawn) => withdrawn.cancel(),
            Self::Caller(untaken) => drop(untaken.with(|it| it.remove(&question))),
        }
    }
}

pub(super) struct Driver {
    pub(super) now: Now,
    /// The machine has asked for the server to be started again.
    pub(super) wants_restart: bool,
    threads: Threads,
    shared: Arc<Shared>,
    hooks: Hooks,
    connected: Option<oneshot::Sender<()>>,
    callers: BTreeMap<OperationId, Caller>,
    answering: BTreeMap<QuestionId, Answering>,
    timer: Timer,
    log: Log,
}

/// Spawns a driver for `link`. The receiver hears when a revision is first agreed.
pub(super) fn start(
    mut link: Box<dyn Link>,
    hooks: Hooks,
    threads: Threads,
) -> (Client, oneshot::Receiver<()>) {
    let (sender, mut commands) = mpsc::unbounded();
    let (connected, is_connected) = oneshot::channel();
    let shared = Arc::new(Shared {
        commands: sender,
        capabilities: hooks.responders.capabilities.clone(),
        #[cfg(feature = "gateway")]
        runtime: threads.runtime.clone(),
        status: Mutex::default(),
        failure: OnceLock::new(),
        ended: Cancellation::new(),
    });
    let client = Client(Arc::new(Handle(shared.clone())));
    let runtime = threads.runtime.clone();
    let mut driver = Driver {
        now: runtime.now(),
        wants_restart: false,
        threads,
        shared,
        hooks,
        connected: Some(connected),
        callers: BTreeMap::new(),
        answering: BTreeMap::new(),
        timer: Timer::default(),
        log: Log::default(),
    };
    runtime.spawn(Box::pin(async move {
        poll_fn(|cx| take_turns(cx, |cx| driver.turn(cx, &mut *link, &mut commands))).await;
        drop(commands);
        link.close().await;
        drop(driver);
    }));
    (client, is_connected)
}

impl Driver {
    fn turn(
        &mut self,
        cx: &mut Context<'_>,
        link: &mut dyn Link,
        commands: &mut Commands,
    ) -> Poll<Option<()>> {
        self.now = self.threads.runtime.now();
        let mut obeyed = 0;
        while obeyed < COMMANDS_PER_TURN
            && let Poll::Ready(Some(command)) = Pin::new(&mut *commands).poll_next(cx)
        {
            self.obey(link.machine(), command);
            self.act(link.machine());
            obeyed += 1;
        }
        let has_moved = link.poll(cx, self).is_ready() || obeyed == COMMANDS_PER_TURN;
        let is_due = link.poll_timeout().is_some_and(|deadline| deadline <= self.now.tick());
        if is_due {
            link.handle_timeout(self.now.tick());
        }
        self.act(link.machine());
        if self.shared.failure.get().is_some() {
            return Poll::Ready(Some(()));
        }
        if has_moved || is_due {
            return Poll::Ready(None);
        }
        self.timer.poll(cx, &*self.threads.runtime, link.poll_timeout()).map(|()| None)
    }

    fn obey(&mut self, machine: &mut ClientMachine, command: Command) {
        match command {
            Command::Start(slot, operation, caller) => {
                let operation = machine.start(self.now, operation);
                self.callers.insert(operation, caller);
                _ = slot.set(operation);
            }
            Command::Cancel(slot) => {
                let Some(&operation) = slot.get() else { return };
                machine.cancel(self.now, operation);
                discard(self.callers.remove(&operation));
            }
            Command::Answer(question, outcome) => {
                self.answering.remove(&question);
                let outcome = outcome.map_err(|error| self.refusal(&error));
                machine.answer(self.now, question, outcome);
            }
            Command::Notify(notification) => _ = machine.notify(notification),
            Command::Close => machine.close(),
        }
    }

    /// What the server is told of a responder's failure.
    fn refusal(&mut self, error: &HandlerError) -> RpcError {
        match (error.rpc_error(), error.cause()) {
            (Some(error), _) => error.clone(),
            (None, None) => RpcError::internal(error.to_string()),
            (None, Some(cause)) => {
                self.diagnose(Diagnostic::Handler(cause.to_string()));
                RpcError::internal("The client's handler failed unexpectedly")
            }
        }
    }

    /// Carries out the machine's effects.
    pub(super) fn act(&mut self, machine: &mut ClientMachine) {
        // A round's questions come one by one, and their caller must get them together.
        let mut in_hand: Vec<(Untaken, _, _)> = Vec::new();
        while let Some(effect) = machine.poll_effect() {
            match effect {
                ClientEffect::Connected(server) => {
                    lock(&self.shared.status).server = server;
                    self.shared.enter(ConnectionState::Connected);
                    if let Some(connected) = self.connected.take() {
                        _ = connected.send(());
                    }
                }
                ClientEffect::Disconnected { cause, pause, .. } => {
                    let fault = format!("the server is tried again in {pause:?}: {cause}");
                    self.diagnose(Diagnostic::Transport(fault));
                    self.shared.enter(ConnectionState::Reconnecting { cause, pause });
                }
                ClientEffect::Finished { operation, outcome, .. } => {
                    if let Some(untaken) =
                        self.own_hooks(operation).and_then(|it| it.untaken.take())
                    {
                        in_hand.retain(|(it, ..)| !Arc::ptr_eq(it, &untaken));
                        self.refuse_in_hand(machine, &untaken);
                    }
                    self.finish(operation, outcome)
                }
                ClientEffect::Progress { operation, progress, .. } => {
                    if let Some(hook) =
                        self.own_hooks(operation).and_then(|it| it.on_progress.as_mut())
                    {
                        drop(guarded(|| hook(progress)));
                    }
                }
                ClientEffect::Log { operation, notification, .. } => {
                    let message =
                        serde_json::from_value(notification.params.unwrap_or_default().into());
                    let hook = self.own_hooks(operation).and_then(|it| it.on_log.as_mut());
                    if let Some((hook, message)) = hook.zip(message.ok()) {
                        drop(guarded(|| hook(message)));
                    }
                }
                ClientEffect::Subscribed { operation, changes, .. } => {
                    if let Some(Caller::Subscription(feed)) = self.callers.get_mut(&operation) {
                        feed.grant(changes);
                    }
                }
                ClientEffect::Changed { operation, change, .. } => {
                    if let Some(Caller::Subscription(feed)) = self.callers.get(&operation)
                        && let Err(error) = feed.push(change)
                    {
                        machine.cancel(self.now, operation);
                        self.finish(operation, Err(error));
                    }
                }
                ClientEffect::Question { question, operation, key, request, .. } => {
                    match operation.and_then(|it| self.own_hooks(it)?.untaken.clone()) {
                        Some(untaken) => {
                            self.answering.insert(question, Answering::Caller(untaken.clone()));
                            in_hand.push((untaken, question, (key, request)));
                        }
                        None => self.respond(machine, question, operation, request),
                    }
                }
                ClientEffect::Withdrawn(question) => {
                    in_hand.retain(|(_, asked, _)| *asked != question);
                    if let Some(answering) = self.answering.remove(&question) {
                        answering.withdraw(question);
                    }
                }
                ClientEffect::Notification(notification) => {
                    if let Some(hook) = &self.hooks.on_notification {
                        drop(guarded(|| hook(notification)));
                    }
                }
                ClientEffect::Restart => self.wants_restart = true,
                ClientEffect::Diagnostic(diagnostic) => self.diagnose(diagnostic),
                ClientEffect::Closed(error) => {
                    _ = self.shared.failure.set(error.clone());
                    self.shared.enter(ConnectionState::Closed(error));
                }
                _ => {}
            }
        }
        while let Some((untaken, ..)) = in_hand.first() {
            let untaken = untaken.clone();
            let round = in_hand.extract_if(.., |(it, ..)| Arc::ptr_eq(it, &untaken));
            untaken.edit(|it| it.extend(round.map(|(_, question, asked)| (question, asked))));
        }
    }

    /// Nobody may ever answer what a call that has ended has left open.
    fn refuse_in_hand(&mut self, machine: &mut ClientMachine, untaken: &Untaken) {
        let is_its =
            |_: &_, it: &mut _| matches!(it, Answering::Caller(it) if Arc::ptr_eq(it, untaken));
        for (question, _) in self.answering.extract_if(.., is_its) {
            machine.answer(self.now, question, Err(RpcError::internal("The call has ended")));
        }
    }

    fn own_hooks(&mut self, operation: OperationId) -> Option<&mut OwnHooks> {
        match self.callers.get_mut(&operation)? {
            Caller::Call { hooks, .. } => hooks.as_deref_mut(),
            Caller::Subscription(_) => None,
        }
    }

    pub(super) fn set_process_id(&self, id: Option<u32>) {
        lock(&self.shared.status).process_id = id;
    }

    pub(super) fn diagnose(&self, diagnostic: Diagnostic) {
        drop(guarded(|| match &self.hooks.on_diagnostic {
            Some(hook) => hook(&diagnostic),
            None => self.log.diagnostic(self.now.unix(), &diagnostic),
        }));
    }

    fn finish(&mut self, operation: OperationId, outcome: Result<RawResult, ClientError>) {
        match self.callers.remove(&operation) {
            Some(Caller::Call { result, hooks }) => {
                discard(hooks);
                _ = result.send(outcome);
            }
            Some(Caller::Subscription(feed)) => feed.end(outcome.err()),
            None => {}
        }
    }

    fn respond(
        &mut self,
        machine: &mut ClientMachine,
        question: QuestionId,
        operation: Option<OperationId>,
        request: InputRequest,
    ) {
        let own = operation
            .and_then(|it| self.own_hooks(it)?.responders.as_ref()?.find(&request).cloned());
        let Some(responder) = own.as_ref().or(self.hooks.responders.find(&request)) else {
            let refusal = match operation {
                Some(_) => RpcError::method_not_found(&request.method),
                None => RpcError::internal(
                    "The client cannot tell which call this question belongs to, and so whom to ask",
                ),
            };
            self.diagnose(Diagnostic::Handler(format!(
                "`{}` was refused: {}",
                request.method, refusal.message
            )));
            return machine.answer(self.now, question, Err(refusal));
        };
        let answer = responder(request.params.unwrap_or_default(), self.threads.clone());
        let shared = self.shared.clone();
        let withdrawn = Cancellation::new();
        self.answering.insert(question, Answering::Responder(withdrawn.clone()));
        self.threads.runtime.spawn(Box::pin(async move {
            if let Ok(outcome) = withdrawn.guard(answer).await {
                shared.send(Command::Answer(question, outcome));
            }
        }));
    }
}

/// It is dropped early if its runtime stops, and no caller may then wait for ever.
impl Drop for Driver {
    fn drop(&mut self) {
        let failure = self.shared.failure();
        while let Some(&operation) = self.callers.keys().next() {
            self.finish(operation, Err(failure.clone()));
        }
        for (question, answering) in &self.answering {
            answering.withdraw(*question);
        }
        self.set_process_id(None);
        if !matches!(lock(&self.shared.status).state, ConnectionState::Closed(_)) {
            self.shared.enter(ConnectionState::Closed(failure));
        }
        self.shared.ended.cancel();
    }
}
