//! Runs the handler of one call, from its start to its reply. It needs no connection.

use std::{
    sync::Arc,
    task::{self, Poll, Waker},
};

use super::{
    Context, HandlerError, Next,
    error::{Failure, chain, discard, guarded},
    handler::{Outcome, Started},
    inbox::Inbox,
    registry::Registry,
};
use crate::{
    machine::{Call, Reply, ServerConfig},
    runtime::{BoxFuture, Cancellation, Cancelled, Unwanted},
};

pub(super) struct Running {
    pub(super) cx: Context,
    future: BoxFuture<'static, Outcome>,
    /// It may write, so it is not dropped at a cancel.
    pub(super) runs_on: bool,
}

/// A call whose handler has ended.
pub(super) struct Ended {
    pub(super) cx: Context,
    outcome: Outcome,
}

pub(super) enum Step {
    Running(Running),
    Ended(Ended),
}

/// The cause of an unexpected failure, which only the error hook or the log is told.
#[must_use]
pub(super) struct Report(Context, Option<Arc<dyn std::error::Error + Send + Sync>>);

impl Running {
    /// Runs a call until it first has to wait. Its waker then leaves its id in `inbox`.
    pub(super) fn start(inbox: &Arc<Inbox>, registry: &Arc<Registry>, mut call: Call) -> Step {
        // Small ones are not worth the lookup.
        let is_last_use = call.arguments().len() > 1024
            && inbox.server.shared.middleware.is_empty()
            && registry.ends_in_one_run(&call);
        let arguments =
            if is_last_use { call.take_arguments_for_good() } else { call.take_arguments() };
        let cx = Context::new(inbox.clone(), call, Cancellation::new());
        #[cfg(feature = "arbitrary")]
        if let Some(probe) = &cx.server().shared.probe {
            probe.note_start(&cx);
        }
        let start = || match cx.server().shared.middleware.is_empty() {
            true => registry.start(&cx, arguments),
            false => Next::new(registry.clone(), cx.clone(), arguments).start(),
        };
        match guarded(|| cx.call.span.enter(start)).and_then(|started| started) {
            Ok(Started::Running(future)) => {
                let runs_on = registry.runs_on_after_cancel(&cx.call.admitted);
                let mut running = Self { cx, future, runs_on };
                match running.poll() {
                    Poll::Ready(outcome) => Step::Ended(running.end(outcome)),
                    Poll::Pending => Step::Running(running),
                }
            }
            Ok(Started::Done(outcome)) => Step::Ended(Ended { cx, outcome }),
            Err(error) => Step::Ended(Ended { cx, outcome: Err(error) }),
        }
    }

    pub(super) fn poll(&mut self) -> Poll<Outcome> {
        self.cx.call.unschedule();
        let waker = Waker::from(self.cx.call.clone());
        self.cx.poll_handler(self.future.as_mut(), &mut task::Context::from_waker(&waker))
    }

    pub(super) fn end(self, outcome: Outcome) -> Ended {
        discard(self.future);
        Ended { cx: self.cx, outcome }
    }

    /// One last poll lets the handler see the signal and tidy up.
    pub(super) fn stop(mut self) {
        self.cx.cancellation().cancel();
        match self.poll() {
            Poll::Ready(outcome) => self.end(outcome).discard(),
            Poll::Pending if self.runs_on => {
                let cause =
                    "it was given up unfinished, at its timeout or the end of the shutdown grace";
                self.end(Err(cause.into())).discard();
            }
            Poll::Pending => self.end(Err(Cancelled.into())).discard(),
        }
    }
}

impl Ended {
    /// For a call that nobody waits for. The author still learns if its work has failed.
    pub(super) fn discard(self) {
        self.cx.end();
        match self.outcome.map_err(HandlerError::into_failure) {
            Err(Failure::Unexpected(cause)) if !chain(&*cause).any(|it| it.is::<Unwanted>()) => {
                Report(self.cx, Some(cause)).send()
            }
            outcome => discard(outcome),
        }
    }

    /// What the client is told, and what it is not.
    #[cfg_attr(not(feature = "questions"), expect(unused_variables, reason = "it seals questions"))]
    pub(super) fn into_reply(self, config: &ServerConfig) -> (Reply, Report) {
        let Self { cx, outcome } = self;
        #[cfg(feature = "questions")]
        let outcome = match cx.end_round(config) {
            Some(questions) => {
                discard(outcome);
                Ok(questions)
            }
            None => outcome,
        };
        cx.end();
        let (reply, cause) = match outcome.map_err(HandlerError::into_failure) {
            Ok(reply) => (reply, None),
            Err(Failure::Protocol(error)) => ((*error).into(), None),
            Err(Failure::Forbidden(scopes)) => (Reply::insufficient_scope(&*scopes), None),
            Err(Failure::Shown(error)) => (Reply::tool_error(error.to_string()), None),
            Err(Failure::Unexpected(cause)) => (Reply::unexpected(), Some(cause)),
        };
        cx.call.span.finish(reply.is_error());
        (if cx.depends_on_caller() { reply.private() } else { reply }, Report(cx, cause))
    }
}

impl Report {
    pub(super) fn send(self) {
        if let Self(cx, Some(cause)) = self {
            cx.server().report_error(&*cause, cx.request());
            discard(cause);
        }
    }
}
