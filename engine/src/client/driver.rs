//! Owns one client machine: takes the handles' commands, runs the responders and keeps the time.

use std::{
    collections::BTreeMap,
    future::poll_fn,
    sync::Arc,
    task::{Context, Poll},
};

use super::{
    ClientError, Shared,
    link::Link,
    responder::{Erased, Kind, Threads},
    subscription::Feed,
};
use crate::{
    Now,
    codec::Frame,
    machine::{
        ClientConfig, ClientEffect, ClientMachine, Diagnostic, Operation, OperationId, QuestionId,
        RawResult,
    },
    runtime::{BoxFuture, Cancellation, Giver, Pool, Runtime, Timer, lock, take_turns},
    server::{DiagnosticHook, HandlerError, discard, guarded},
    transport::Port,
    wire::{InputRequest, Message, Notification, Object, ProgressParams, RequestId, RpcError},
};

pub(super) type OnProgress = Box<dyn FnMut(ProgressParams) + Send>;

#[derive(Clone, Default)]
pub(super) struct Hooks {
    pub(super) responders: BTreeMap<Kind, Erased>,
    pub(super) on_notification: Option<Arc<dyn Fn(Notification) + Send + Sync>>,
    pub(super) on_diagnostic: Option<DiagnosticHook>,
}

pub(super) enum Command {
    Start(u64, Operation, Caller),
    Cancel(u64),
    Answer(QuestionId, Result<Object, HandlerError>),
    Notify(Notification),
    Close,
}

pub(super) enum Caller {
    Call { result: Giver<Result<RawResult, ClientError>>, on_progress: Option<OnProgress> },
    Subscription(Feed),
}

/// What the machine has asked of the link.
#[derive(Default)]
pub(super) struct Orders {
    pub(super) abandoned: Vec<RequestId>,
    pub(super) restart: bool,
    pub(super) input_ended: bool,
}

pub(super) struct Driver {
    pub(super) machine: ClientMachine,
    pub(super) now: Now,
    pub(super) orders: Orders,
    threads: Threads,
    shared: Arc<Shared>,
    hooks: Hooks,
    connected: Option<Giver<()>>,
    callers: BTreeMap<OperationId, (u64, Caller)>,
    tickets: BTreeMap<u64, OperationId>,
    answering: BTreeMap<QuestionId, Cancellation>,
    timer: Timer,
    log: crate::runtime::Log,
}

impl Driver {
    pub(super) fn new(
        config: ClientConfig,
        hooks: Hooks,
        runtime: Arc<dyn Runtime>,
        shared: Arc<Shared>,
        connected: Giver<()>,
    ) -> Self {
        let (now, pool) = (runtime.now(), Pool::new(config.limits.threads));
        let (machine, threads) =
            (ClientMachine::new(Arc::new(config), now), Threads { pool, runtime });
        Self {
            machine,
            now,
            orders: Orders::default(),
            threads,
            shared,
            hooks,
            connected: Some(connected),
            callers: BTreeMap::new(),
            tickets: BTreeMap::new(),
            answering: BTreeMap::new(),
            timer: Timer::default(),
            log: Default::default(),
        }
    }

    pub(super) fn run(mut self, mut link: Box<dyn Link>) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            poll_fn(|cx| take_turns(cx, |cx| self.turn(cx, &mut *link))).await;
            self.shared.commands.close();
            link.close().await;
            drop(self);
        })
    }

    fn turn(&mut self, cx: &mut Context<'_>, link: &mut dyn Link) -> Poll<Option<()>> {
        self.now = self.threads.runtime.now();
        for command in self.shared.commands.take(cx) {
            self.obey(command);
            self.act();
        }
        let has_moved = link.poll(cx, self).is_ready();
        let is_due =
            self.machine.poll_timeout().is_some_and(|deadline| deadline <= self.now.tick());
        if is_due {
            self.machine.handle_timeout(self.now);
        }
        self.act();
        if self.is_closed() {
            return Poll::Ready(Some(()));
        }
        if has_moved || is_due {
            return Poll::Ready(None);
        }
        self.timer.poll(cx, &*self.threads.runtime, self.machine.poll_timeout()).map(|()| None)
    }

    pub(super) fn is_closed(&self) -> bool {
        self.shared.failure.get().is_some()
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Start(ticket, operation, caller) => {
                let operation = self.machine.start(self.now, operation);
                self.callers.insert(operation, (ticket, caller));
                self.tickets.insert(ticket, operation);
            }
            Command::Cancel(ticket) => {
                let Some(&operation) = self.tickets.get(&ticket) else { return };
                self.machine.cancel(self.now, operation);
                let caller = self.release(operation);
                discard(caller);
            }
            Command::Answer(question, outcome) => {
                self.answering.remove(&question);
                let outcome = outcome.map_err(|error| self.refusal(&error));
                self.machine.answer(self.now, question, outcome);
            }
            Command::Notify(notification) => _ = self.machine.notify(notification),
            Command::Close => self.machine.close(),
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
    pub(super) fn act(&mut self) {
        while let Some(effect) = self.machine.poll_effect() {
            match effect {
                ClientEffect::Connected(server) => {
                    *lock(&self.shared.server) = Some(server);
                    self.connected.take().into_iter().for_each(|connected| connected.give(()));
                }
                ClientEffect::Finished { operation, outcome } => self.finish(operation, outcome),
                ClientEffect::Progress { operation, progress } => {
                    if let Some((_, Caller::Call { on_progress: Some(hook), .. })) =
                        self.callers.get_mut(&operation)
                    {
                        drop(guarded(|| hook(progress)));
                    }
                }
                ClientEffect::Subscribed { operation, changes } => {
                    self.feed(operation).into_iter().for_each(|it| it.grant(changes.clone()))
                }
                ClientEffect::Changed { operation, change } => {
                    if let Some(Err(error)) = self.feed(operation).map(|feed| feed.push(change)) {
                        self.machine.cancel(self.now, operation);
                        self.finish(operation, Err(error));
                    }
                }
                ClientEffect::Question { question, request } => self.respond(question, request),
                ClientEffect::Withdrawn(question) => {
                    self.answering.remove(&question).iter().for_each(Cancellation::cancel)
                }
                ClientEffect::Notification(notification) => {
                    drop(
                        self.hooks
                            .on_notification
                            .as_ref()
                            .map(|hook| guarded(|| hook(notification))),
                    );
                }
                ClientEffect::Abandon(request) => self.orders.abandoned.push(request),
                ClientEffect::Restart => self.orders.restart = true,
                ClientEffect::Diagnostic(diagnostic) => self.diagnose(diagnostic),
                ClientEffect::Closed(error) => _ = self.shared.failure.set(error),
            }
        }
    }

    fn feed(&mut self, operation: OperationId) -> Option<&mut Feed> {
        if let (_, Caller::Subscription(feed)) = self.callers.get_mut(&operation)? {
            Some(feed)
        } else {
            None
        }
    }

    fn release(&mut self, operation: OperationId) -> Option<Caller> {
        let (ticket, caller) = self.callers.remove(&operation)?;
        self.tickets.remove(&ticket);
        Some(caller)
    }

    fn finish(&mut self, operation: OperationId, outcome: Result<RawResult, ClientError>) {
        match self.release(operation) {
            Some(Caller::Call { result, on_progress }) => {
                discard(on_progress);
                result.give(outcome);
            }
            Some(Caller::Subscription(feed)) => feed.end(outcome.err()),
            None => {}
        }
    }

    fn respond(&mut self, question: QuestionId, request: InputRequest) {
        let Some(responder) = self.hooks.responders.get(&Kind::of(&request)) else {
            return self.machine.answer(
                self.now,
                question,
                Err(RpcError::method_not_found(&request.method)),
            );
        };
        let answer = responder(request.params.unwrap_or_default(), self.threads.clone());
        let (shared, withdrawn) =
            (self.shared.clone(), self.answering.entry(question).or_default().clone());
        self.threads.runtime.spawn(Box::pin(async move {
            if let Ok(outcome) = withdrawn.guard(answer).await {
                shared.commands.post(Command::Answer(question, outcome));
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
        self.shared.commands.close();
        self.shared.ended.cancel();
    }
}

impl Port for Driver {
    fn wants_input(&self) -> bool {
        !self.orders.input_ended && !self.orders.restart
    }

    fn receive(&mut self, frame: Frame<'_>) {
        self.machine.receive(self.now, frame);
        self.act();
    }

    fn end_of_input(&mut self) {
        self.orders.input_ended = true;
    }

    fn diagnose(&mut self, diagnostic: Diagnostic) {
        drop(guarded(|| match &self.hooks.on_diagnostic {
            Some(hook) => hook(&diagnostic),
            None => self.log.diagnostic(self.now.unix(), &diagnostic),
        }));
    }

    fn transmit_line(&mut self, out: &mut Vec<u8>) -> bool {
        !self.orders.restart && self.machine.poll_transmit(out).is_some()
    }

    fn transmit_message(&mut self) -> Option<Message> {
        let mut line = Vec::new();
        loop {
            let sent = self.machine.poll_transmit(&mut line)?;
            match (serde_json::from_slice(&std::mem::take(&mut line)), sent.request) {
                (Ok(message), _) => return Some(message),
                (Err(cause), Some(request)) => self.machine.request_failed(
                    self.now,
                    &request,
                    ClientError::protocol(cause.to_string()),
                ),
                (Err(_), None) => {}
            }
        }
    }
}
