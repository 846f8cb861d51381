//! Runs the handler of each call, from its start to its reply.

use std::{
    sync::Arc,
    task::{self, Poll, Waker},
};

use super::Driver;
use crate::{
    machine::{Call, CallId, Diagnostic, Extras, Lane, Reply},
    runtime::{BoxFuture, Cancellation},
    server::{
        Context, HandlerError, Next,
        context::Note,
        error::{Failure, discard, guarded},
        handler::{Input, Outcome, Started},
    },
    transport::Port,
    wire::{RpcError, method},
};

pub(super) struct Running {
    pub(super) cx: Context,
    future: BoxFuture<'static, Outcome>,
    /// It is not dropped at a cancel.
    pub(super) runs_on: bool,
}

impl Running {
    fn poll(&mut self) -> Poll<Outcome> {
        let waker = Waker::from(self.cx.call.clone());
        let poll = || self.future.as_mut().poll(&mut task::Context::from_waker(&waker));
        guarded(|| self.cx.call.span.enter(poll))?
    }

    /// One last poll lets the handler see the signal and tidy up.
    pub(super) fn cancel(mut self) {
        self.cx.cancellation().cancel();
        drop(guarded(|| drop(self.poll())));
        self.cx.end();
        discard(self);
    }
}

impl Driver {
    pub(super) fn start(&mut self, Call { id, request, identity, arguments, extras }: Call) {
        let cx = Context::new(self.handle.clone(), id, request, identity, Cancellation::new());
        match guarded(|| cx.call.span.enter(|| self.start_handler(&cx, arguments, extras)))
            .flatten()
        {
            Ok(Started::Running(future)) => {
                let runs_on = self.registry.runs_on_after_cancel(cx.request());
                if runs_on {
                    self.machine.hold(id);
                }
                self.running.insert(id, Running { cx, future, runs_on });
                self.resume(id);
            }
            Ok(Started::Done(outcome)) => self.finish(id, &cx, outcome),
            Err(error) => self.finish(id, &cx, Err(error)),
        }
    }

    fn start_handler(
        &self,
        cx: &Context,
        arguments: String,
        extras: Option<Box<Extras>>,
    ) -> Result<Started, HandlerError> {
        #[cfg(feature = "questions")]
        cx.resume_conversation(&arguments, extras.as_deref())?;
        let input = Input { arguments, template: extras.and_then(|extras| extras.template) };
        Ok(match cx.server().shared.middleware.is_empty() {
            true => self.registry.start(cx, input),
            false => Next::new(self.registry.clone(), cx.clone(), input).start(),
        })
    }

    pub(super) fn cancel(&mut self, call: CallId, is_final: bool) {
        if is_final {
            if let Some(running) = self.running.remove(&call) {
                running.cancel();
            }
        } else if let Some(running) = self.running.get(&call) {
            running.cx.cancellation().cancel();
            self.resume(call);
        }
    }

    pub(super) fn resume(&mut self, call: CallId) {
        let Some(running) = self.running.get_mut(&call) else { return };
        running.cx.call.unschedule();
        let outcome = match running.poll() {
            Poll::Ready(outcome) => outcome,
            #[cfg(feature = "questions")]
            Poll::Pending if running.cx.is_parked() => Err(crate::server::conversation::parked()),
            Poll::Pending => {
                let cx = running.cx.clone();
                return self.forward(call, &cx);
            }
        };
        if let Some(Running { cx, future, .. }) = self.running.remove(&call) {
            discard(future);
            self.finish(call, &cx, outcome);
        }
    }

    fn finish(&mut self, call: CallId, cx: &Context, outcome: Outcome) {
        // Nobody waits for it, so the machine only has to free its place.
        if cx.cancellation().is_cancelled() && !self.machine.is_running(call) {
            discard(outcome);
            cx.end();
            return self.machine.respond(self.now, call, RpcError::internal("Cancelled"));
        }
        #[cfg(feature = "questions")]
        let outcome = match cx.end_round(&self.registry.config.limits) {
            Some(questions) => {
                discard(outcome);
                questions
            }
            None => outcome,
        };
        self.forward(call, cx);
        cx.end();
        if self.abandoned.as_ref().is_some_and(Cancellation::is_cancelled) {
            discard(outcome);
            self.machine.lane_closed(self.now, Lane::MAIN);
            return self.machine.respond(self.now, call, RpcError::internal("Cancelled"));
        }
        // What the handler has changed is announced before its result.
        if !self.watched.is_empty() {
            self.publish_changes();
        }
        let (reply, cause) = into_reply(outcome, cx.request().method() == method::TOOLS_CALL);
        cx.call.span.finish(reply.is_error());
        let reply = if cx.has_read_identity() { reply.private() } else { reply };
        self.machine.respond(self.now, call, reply);
        if let Some(cause) = cause {
            self.handle.server.report_error(&*cause, cx.request());
            discard(cause);
        }
    }

    /// Passes on what a handler has posted.
    fn forward(&mut self, call: CallId, cx: &Context) {
        let Some(posted) = cx.call.take_posted() else { return };
        if let Some(progress) = posted.progress {
            self.machine.progress(call, progress);
        }
        for note in posted.notes {
            match note {
                Note::Log(message) => self.machine.log(call, message),
                Note::Notify(notification) => self.machine.notify(call, notification),
                #[cfg(feature = "questions")]
                Note::Ask(question, answer) => match self.machine.ask(call, question) {
                    Ok(question) => cx.asked(question, answer),
                    Err(error) => answer.give(Some(Err(error.into()))),
                },
                #[cfg(feature = "http")]
                Note::ReleaseConnection => self.released.extend(self.machine.lane_of(call)),
            }
        }
        if posted.dropped > 0 {
            self.diagnose(Diagnostic::Dropped(posted.dropped));
        }
    }
}

type Cause = Arc<dyn std::error::Error + Send + Sync>;

/// What the client is told, and what only the error hook is.
fn into_reply(outcome: Outcome, is_tool: bool) -> (Reply, Option<Cause>) {
    let shown = |text: String| {
        if is_tool { Reply::tool_error(text) } else { RpcError::internal(text).into() }
    };
    match outcome.map_err(|error| error.0) {
        Ok(reply) => (reply, None),
        Err(Failure::Protocol(error)) => ((*error).into(), None),
        Err(Failure::Forbidden(scopes)) => (Reply::insufficient_scope(&*scopes), None),
        Err(Failure::Shown(error)) => (shown(error.to_string()), None),
        Err(Failure::Unexpected(cause)) => {
            let kind = if is_tool { "tool" } else { "request" };
            (shown(format!("The {kind} failed unexpectedly.")), Some(cause))
        }
    }
}
