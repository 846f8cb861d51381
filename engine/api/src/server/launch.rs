//! Starts a handler away from its driver. It may then start long after its machine has let it, so it
//! looks for room for its result again.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::{self, Poll, ready},
};

use super::{
    Context, HandlerError,
    error::catch,
    handler::{Erased, Outcome, Started},
    remote::remote,
};
use crate::{
    machine::NoRoom,
    runtime::{BoxFuture, Cancelled, Origin, Runtime},
};

/// How a turn on a thread has ended.
enum Attempt {
    Ran(Outcome),
    /// With the arguments, for the next one.
    Postponed(Arc<str>, NoRoom),
}

impl Erased {
    pub(super) fn start_on_thread(
        self: &Arc<Self>,
        runtime: &Arc<dyn Runtime>,
        cx: &Context,
        json: Arc<str>,
    ) -> BoxFuture<'static, Outcome> {
        // Resources and prompts are many and alike, so a burst of them is paced as one.
        let handler = if self.settings.is_tool { Arc::as_ptr(self).addr() } else { 0 };
        let is_untried = cx.call.inbox.output.is_untried(&cx.call.admitted);
        let origin = Origin { caller: Some(cx.caller()), handler: Some(handler), is_untried };
        let (this, its_cx) = (self.clone(), cx.clone());
        let work = move || match its_cx.reserve_room() {
            Ok(()) => Attempt::Ran(this.run_synchronously(&its_cx, json)),
            Err(no_room) => Attempt::Postponed(json, no_room),
        };
        let mut job = cx.server().shared.pool.run_for(runtime, origin, work);
        let (this, cx) = (self.clone(), cx.clone());
        Box::pin(async move {
            let attempt = poll_fn(|task| {
                // The driver polls each call that it cancels.
                if cx.cancellation().is_cancelled() && job.withdraw() {
                    return Poll::Ready(Attempt::Ran(Err(Cancelled.into())));
                }
                Pin::new(&mut job).poll(task)
            });
            let (json, no_room) = match attempt.await {
                Attempt::Ran(outcome) => return outcome,
                Attempt::Postponed(json, no_room) => (json, no_room),
            };
            cx.wait_for_room(no_room).await?;
            this.start_on_thread(cx.server().runtime()?, &cx, json).await
        })
    }

    fn run_synchronously(self: &Arc<Self>, cx: &Context, json: Arc<str>) -> Outcome {
        cx.cancellation().check()?;
        match catch(|| cx.call.span.enter(|| self.start_here(cx, json)))? {
            Started::Done(outcome) => outcome.inspect(|reply| cx.charge(reply)),
            Started::Running(_) => unreachable!("a synchronous body gives no future"),
        }
    }

    pub(super) fn start_as_task(
        self: &Arc<Self>,
        runtime: &Arc<dyn Runtime>,
        cx: &Context,
        json: Arc<str>,
    ) -> BoxFuture<'static, Outcome> {
        let (remote, outcome) = remote(cx);
        let (this, cx) = (self.clone(), cx.clone());
        runtime.spawn(Box::pin(remote.run(async move {
            cx.cancellation().check()?;
            if let Err(no_room) = cx.reserve_room() {
                cx.wait_for_room(no_room).await?;
            }
            this.start_here(&cx, json).outcome().await
        })));
        Box::pin(outcome)
    }
}

#[cfg(feature = "tasks")]
impl Erased {
    /// For a task's run, which no machine has let in.
    pub(super) fn start_with_room(self: Arc<Self>, cx: &Context, json: Arc<str>) -> Started {
        let Err(no_room) = cx.reserve_room() else { return self.start(cx, json) };
        let cx = cx.clone();
        Started::Running(Box::pin(async move {
            cx.wait_for_room(no_room).await?;
            self.start(&cx, json).outcome().await
        }))
    }
}

impl Context {
    /// Ends once room for the call's result has been set aside. It is boxed, since few calls need it.
    pub(super) fn wait_for_room(
        &self,
        mut no_room: NoRoom,
    ) -> BoxFuture<'static, Result<(), HandlerError>> {
        let cx = self.clone();
        Box::pin(async move {
            loop {
                cx.sleep(no_room.pause()).await?;
                match cx.reserve_room() {
                    Ok(()) => return Ok(()),
                    Err(still) => no_room = still,
                }
            }
        })
    }
}

/// An async handler, which goes on only while there is room for its result. Many may have started
/// before the first of them has shown that their results are large.
pub(super) struct WithRoom {
    cx: Option<Context>,
    handler: BoxFuture<'static, Outcome>,
    waiting: Option<BoxFuture<'static, Result<(), HandlerError>>>,
}

impl WithRoom {
    pub(super) fn new(cx: Option<&Context>, handler: BoxFuture<'static, Outcome>) -> Self {
        Self { cx: cx.cloned(), handler, waiting: None }
    }
}

impl Future for WithRoom {
    type Output = Outcome;

    fn poll(mut self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Outcome> {
        let Self { cx, handler, waiting } = &mut *self;
        if let Some(cx) = cx
            && waiting.is_none()
            && cx.call.inbox.output.expects_much(&cx.call.admitted)
            && !cx.cancellation().is_cancelled()
            && let Err(no_room) = cx.reserve_room()
        {
            *waiting = Some(cx.wait_for_room(no_room));
        }
        if let Some(wait) = waiting {
            // A cancel ends the wait too, and the handler must hear of that.
            drop(ready!(wait.as_mut().poll(task)));
            *waiting = None;
        }
        handler.as_mut().poll(task)
    }
}
