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
    Client, ClientError, Handle, Shared,
    link::Link,
    responder::{Erased, Kind, Threads},
    subscription::Feed,
};
use crate::{
    Now,
    machine::{
        ClientEffect, ClientMachine, Diagnostic, Operation, OperationId, QuestionId, RawResult,
    },
    runtime::{Cancellation, Log, Timer, lock, take_turns},
    server::{DiagnosticHook, HandlerError, discard, guarded},
    wire::{InputRequest, Notification, Object, ProgressParams, RpcError},
};

/// How many commands are taken before the link gets its turn.
const COMMANDS_PER_TURN: usize = 1024;

type Commands = mpsc::UnboundedReceiver<Command>;
/// Where the driver notes the id of an operation as it starts it.
pub(super) type Slot = Arc<OnceLock<OperationId>>;
pub(super) type OnProgress = Box<dyn FnMut(ProgressParams) + Send>;

#[derive(Clone, Default)]
pub(super) struct Hooks {
    pub(super) responders: BTreeMap<Kind, Erased>,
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
    Call {
        result: oneshot::Sender<Result<RawResult, ClientError>>,
        on_progress: Option<OnProgress>,
    },
    Subscription(Feed),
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
    answering: BTreeMap<QuestionId, Cancellation>,
    timer: Timer,
    log: Log,
}

/// Spawns a driver for `link`, and waits until a revision is agreed.
pub(super) async fn connect(
    mut link: Box<dyn Link>,
    hooks: Hooks,
    threads: Threads,
) -> Result<Client, ClientError> {
    let (sender, mut commands) = mpsc::unbounded();
    let (connected, is_connected) = oneshot::channel();
    let shared = Arc::new(Shared {
        commands: sender,
        server: Mutex::new(None),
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
    is_connected.await.map_err(|_| client.shared().failure())?;
    Ok(client)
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
        while let Some(effect) = machine.poll_effect() {
            match effect {
                ClientEffect::Connected(server) => {
                    *lock(&self.shared.server) = Some(server);
                    if let Some(connected) = self.connected.take() {
                        _ = connected.send(());
                    }
                }
                ClientEffect::Finished { operation, outcome, .. } => {
                    self.finish(operation, outcome)
                }
                ClientEffect::Progress { operation, progress, .. } => {
                    if let Some(Caller::Call { on_progress: Some(hook), .. }) =
                        self.callers.get_mut(&operation)
                    {
                        drop(guarded(|| hook(progress)));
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
                ClientEffect::Question { question, request, .. } => {
                    self.respond(machine, question, request)
                }
                ClientEffect::Withdrawn(question) => {
                    if let Some(responder) = self.answering.remove(&question) {
                        responder.cancel();
                    }
                }
                ClientEffect::Notification(notification) => {
                    if let Some(hook) = &self.hooks.on_notification {
                        drop(guarded(|| hook(notification)));
                    }
                }
                ClientEffect::Restart => self.wants_restart = true,
                ClientEffect::Diagnostic(diagnostic) => self.diagnose(diagnostic),
                ClientEffect::Closed(error) => _ = self.shared.failure.set(error),
                _ => {}
            }
        }
    }

    pub(super) fn diagnose(&self, diagnostic: Diagnostic) {
        drop(guarded(|| match &self.hooks.on_diagnostic {
            Some(hook) => hook(&diagnostic),
            None => self.log.diagnostic(self.now.unix(), &diagnostic),
        }));
    }

    fn finish(&mut self, operation: OperationId, outcome: Result<RawResult, ClientError>) {
        match self.callers.remove(&operation) {
            Some(Caller::Call { result, on_progress }) => {
                discard(on_progress);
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
        request: InputRequest,
    ) {
        let Some(responder) = self.hooks.responders.get(&Kind::of(&request)) else {
            let unknown = RpcError::method_not_found(&request.method);
            return machine.answer(self.now, question, Err(unknown));
        };
        let answer = responder(request.params.unwrap_or_default(), self.threads.clone());
        let shared = self.shared.clone();
        let withdrawn = self.answering.entry(question).or_default().clone();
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
        self.answering.values().for_each(Cancellation::cancel);
        self.shared.ended.cancel();
    }
}
