//! One run of a task: its handler, under a lease that is kept fresh.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{Arc, Mutex},
    task::{Context, Poll},
    time::Duration,
};

use super::{Loaded, Tasks};
use crate::{
    machine::{AskError, Change, Conversation, OpenCall, ServerConfig},
    runtime::{Cancellation, lock, take_turns, within},
    server::{
        handler::Outcome,
        inbox::Inbox,
        running::{Ended, Running, Step},
    },
    tasks::{Ending, StoredTask},
    wire::{RpcError, excerpt},
};

/// Room for one run in this process.
pub(super) struct Permit {
    tasks: Tasks,
    bytes: usize,
    run: Option<(Arc<str>, u32)>,
}

/// What a run's handler shares with the renewal of its lease.
struct Run {
    id: Arc<str>,
    number: u32,
    expiry: Duration,
    /// The task as this run last wrote it, unless someone else may have since.
    known: Mutex<Option<Loaded>>,
    /// The message of its latest progress.
    message: Mutex<Option<String>>,
}

impl Tasks {
    pub(super) fn permit(&self, task: &StoredTask) -> Result<Permit, RpcError> {
        let options = &self.hub.options;
        let bytes = task.request_bytes();
        let mut workers = lock(&self.hub.workers);
        if workers.permits >= options.running
            || (workers.permits > 0 && workers.bytes + bytes > options.running_bytes)
        {
            let message = format!(
                "The server is busy: {} tasks run, at the limit `running` or `running_bytes`. Try again later",
                workers.permits
            );
            return Err(RpcError::internal(message));
        }
        workers.permits += 1;
        workers.bytes += bytes;
        Ok(Permit { tasks: self.clone(), bytes, run: None })
    }

    pub(in crate::server) async fn runs_ended(&self) {
        let ended = async {
            while lock(&self.hub.workers).permits > 0 {
                self.runtime.sleep(Duration::from_millis(10)).await;
            }
        };
        within(&*self.runtime, self.server.shared.limits.get_shutdown_grace(), pin!(ended)).await;
    }

    pub(super) fn is_running_here(&self, id: &Arc<str>, task: &StoredTask) -> bool {
        task.current_run()
            .is_some_and(|run| lock(&self.hub.workers).nudges.contains_key(&(id.clone(), run)))
    }
}

impl Permit {
    /// Does the task's current run, if it has one. A server that closes writes nothing, so the
    /// lease runs out as if it had died.
    pub(super) async fn work(mut self, id: Arc<str>, loaded: Loaded) {
        let Some(number) = loaded.task.current_run() else { return };
        self.run = Some((id.clone(), number));
        Box::pin(self.run_and_record(id, number, loaded)).await;
    }

    async fn run_and_record(&self, id: Arc<str>, number: u32, loaded: Loaded) -> Option<()> {
        let server = &self.tasks.server;
        let closed = &server.shared.closed;
        closed.check().ok()?;
        let registry = server.snapshot().ok()?.registry;
        let admitted = loaded.task.call(self.tasks.now(), &registry.config);
        let expiry = loaded.task.expiry();
        let run = Run {
            id: id.clone(),
            number,
            expiry,
            known: Mutex::new(Some(loaded)),
            message: Mutex::default(),
        };
        let nudge = self.listen();
        let ending = match admitted {
            Ok((call, open)) => {
                let ended =
                    match Running::start(&Inbox::for_task(server.clone(), id), &registry, call) {
                        Step::Ended(ended) => ended,
                        Step::Running(running) => self.follow(&run, running, nudge).await?,
                    };
                ending_of(ended, &registry.config, &open)
            }
            Err(ending) => ending,
        };
        closed.guard(self.record(&run, ending)).await.ok()
    }

    /// The handler goes on while the store is slow, and is cancelled once the task is no longer ours.
    async fn follow(&self, run: &Run, mut running: Running, nudge: Cancellation) -> Option<Ended> {
        let Tasks { server, runtime, .. } = &self.tasks;
        let closed = &server.shared.closed;
        let outcome = {
            let mut holding = pin!(closed.guard(self.hold(run, nudge)));
            poll_fn(|cx| match poll_handler(&mut running, run, cx) {
                Poll::Ready(outcome) => Poll::Ready(Some(outcome)),
                Poll::Pending => holding.as_mut().poll(cx).map(|_| None),
            })
            .await
        };
        if let Some(outcome) = outcome {
            return Some(running.end(outcome));
        }
        if running.runs_on {
            running.cx.cancellation().cancel();
            std::task::Wake::wake_by_ref(&running.cx.call);
            // It keeps its permit until it ends, the task would expire, or the shutdown grace is over.
            let mut handler = poll_fn(|cx| poll_handler(&mut running, run, cx));
            let left = run.expiry.saturating_sub(self.tasks.now().unix());
            let outcome = match closed.guard(within(&**runtime, left, &mut handler)).await {
                Ok(outcome) => outcome,
                Err(_) => {
                    within(&**runtime, server.shared.limits.get_shutdown_grace(), &mut handler)
                        .await
                }
            };
            if let Some(outcome) = outcome {
                running.end(outcome).discard();
                return None;
            }
        }
        running.stop();
        None
    }

    /// Renews the lease until the task is no longer ours.
    async fn hold(&self, run: &Run, mut nudge: Cancellation) {
        loop {
            if within(&*self.tasks.runtime, self.tasks.lease() / 3, nudge.listener())
                .await
                .is_some()
            {
                // Someone else has written it.
                *lock(&run.known) = None;
            }
            nudge = self.listen();
            if !self.renew(run).await {
                return;
            }
        }
    }

    fn listen(&self) -> Cancellation {
        let nudge = Cancellation::new();
        lock(&self.tasks.hub.workers)
            .nudges
            .extend(self.run.clone().map(|run| (run, nudge.clone())));
        nudge
    }

    /// Renews the lease, and says whether the run may go on.
    async fn renew(&self, run: &Run) -> bool {
        let tasks = &self.tasks;
        let known = lock(&run.known).take();
        let message = lock(&run.message).take();
        let renew = |task: &mut StoredTask| {
            task.renew(tasks.now(), run.number, tasks.lease(), message.as_deref())
        };
        match tasks.update(&run.id, known, renew).await {
            Ok(Some(loaded)) => {
                *lock(&run.known) = Some(loaded);
                if message.is_some() {
                    // Not `announce`, whose nudge would have this run write again at once.
                    tasks.server.report_task(&run.id);
                    tasks.server.relay(&Change::Task(run.id.clone()));
                }
                true
            }
            Ok(None) => false,
            Err(_) => {
                let mut latest = lock(&run.message);
                *latest = latest.take().or(message);
                tasks.now().unix() < run.expiry
            }
        }
    }

    /// Offers the ending until the store takes it, or the task is no longer ours.
    async fn record(&self, run: &Run, mut ending: Ending) {
        let tasks = &self.tasks;
        let began = tasks.now().tick();
        let mut known = lock(&run.known).take();
        while let Err(error) = tasks
            .update(&run.id, known.take(), |task| {
                task.end_run(tasks.now(), run.number, ending.clone())
            })
            .await
        {
            if tasks.now().unix() >= run.expiry {
                return;
            }
            if error.is_full() && tasks.now().tick().since(began) > tasks.lease() {
                ending = RpcError::internal(
                    "The task has run, but the task store is too full for its result",
                )
                .into();
            }
            // A store with no room for the result may have some for the lease.
            drop(
                tasks
                    .update(&run.id, None, |task| {
                        task.renew(tasks.now(), run.number, tasks.lease(), None)
                    })
                    .await,
            );
            tasks.pause().await;
        }
        tasks.announce(&run.id);
    }
}

/// Of what the handler posts, only the message of its progress has anywhere to go.
fn poll_handler(running: &mut Running, run: &Run, cx: &mut Context<'_>) -> Poll<Outcome> {
    take_turns(cx, |cx| {
        if let Some(progress) = running.cx.call.take_posted().and_then(|posted| posted.progress) {
            *lock(&run.message) = progress.text().map(excerpt);
        }
        std::task::ready!(running.cx.call.inbox.poll_woken(cx));
        Poll::Ready(if let Poll::Ready(outcome) = running.poll() { Some(outcome) } else { None })
    })
}

fn ending_of(ended: Ended, config: &ServerConfig, open: &OpenCall) -> Ending {
    if let Some(stopped) = ended.cx.take_stopped() {
        ended.discard();
        return Ending::new(config, open, stopped.conversation, AskError::Unanswered);
    }
    let (reply, report) = ended.into_reply(config);
    report.send();
    Ending::new(config, open, Conversation::default(), reply)
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut workers = lock(&self.tasks.hub.workers);
        workers.permits -= 1;
        workers.bytes -= self.bytes;
        if let Some(run) = &self.run {
            workers.nudges.remove(run);
        }
    }
}
