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
    machine::{AskError, Caller, Change, Conversation, OpenCall, ServerConfig, Share},
    runtime::{Cancellation, lock, sleep, take_turns, within},
    server::{
        handler::Outcome,
        inbox::Inbox,
        running::{Ended, Running, Step},
    },
    tasks::{Ending, StoredTask},
    wire::{RpcError, excerpt},
};

/// An ending up to this size is always kept, since the failure in its place would be little smaller.
const SMALL_ENDING: usize = 1024;
const WAITS_FOR_ROOM: &str = "The task has run, and its result waits for room in the task store";
const NEVER_FITS: &str = "The task has run, but the task store is too full for a result so large";
const CANNOT_WAIT: &str = "The task has run, but the task store did not take its result, and \
    the limit `running_bytes` leaves no room to keep that";

/// Room for one run in this process.
pub(super) struct Permit {
    tasks: Tasks,
    caller: Caller,
    _running: Share,
    _request_bytes: Share,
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
    pub(super) fn permit(&self, caller: Caller, task: &StoredTask) -> Result<Permit, RpcError> {
        let busy = |limit| {
            RpcError::internal(format!(
                "The server is busy: this caller has its share of the limit `{limit}`. Try again later"
            ))
        };
        let is_alone = self.hub.running.used() == 0;
        let mut running = self.hub.running.share(caller);
        if !running.resize(1) {
            return Err(busy("running"));
        }
        let mut bytes = self.hub.running_bytes.share(caller);
        if is_alone {
            bytes.force(task.request_bytes());
        } else if !bytes.resize(task.request_bytes()) {
            return Err(busy("running_bytes"));
        }
        let tasks = Self { is_patient: false, ..self.clone() };
        Ok(Permit { tasks, caller, _running: running, _request_bytes: bytes, run: None })
    }

    pub(in crate::server) async fn runs_ended(&self) {
        let ended = async {
            while self.hub.running.used() > 0 {
                self.runtime.sleep(Duration::from_millis(10)).await;
            }
        };
        within(&*self.runtime, self.server.shared.limits.get_shutdown_grace(), pin!(ended)).await;
    }

    pub(super) fn is_running_here(&self, id: &Arc<str>, task: &StoredTask) -> bool {
        task.current_run()
            .is_some_and(|run| lock(&self.hub.nudges).contains_key(&(id.clone(), run)))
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
        let output = self.tasks.hub.output.for_caller(self.caller);
        let (ending, _unstored) = match admitted {
            Ok((call, open)) => {
                let inbox = Inbox::for_task(server.clone(), output, id);
                let ended = match Running::start(&inbox, &registry, call) {
                    Step::Ended(ended) => ended,
                    Step::Running(running) => self.follow(&run, running, nudge).await?,
                };
                ending_of(ended, &registry.config, &open)
            }
            Err(ending) => (ending, None),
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
        lock(&self.tasks.hub.nudges).extend(self.run.clone().map(|run| (run, nudge.clone())));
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
            Err(error) => {
                // A store with no room for the message may have some for the lease.
                if error.is_full() && message.is_some() {
                    let renew = |task: &mut StoredTask| {
                        task.renew(tasks.now(), run.number, tasks.lease(), None)
                    };
                    drop(tasks.update(&run.id, None, renew).await);
                }
                let mut latest = lock(&run.message);
                *latest = latest.take().or(message);
                tasks.now().unix() < run.expiry
            }
        }
    }

    /// Offers the ending until the store takes it, or the task is no longer ours.
    async fn record(&self, run: &Run, mut ending: Ending) {
        let tasks = &self.tasks;
        let mut kept = tasks.hub.running_bytes.share(self.caller);
        let mut pause = tasks.first_pause();
        let mut has_said_so = false;
        loop {
            let known = lock(&run.known).take();
            let end = |task: &mut StoredTask| task.end_run(tasks.now(), run.number, ending.clone());
            let Err(error) = tasks.update(&run.id, known, end).await else { break };
            if tasks.now().unix() >= run.expiry {
                return;
            }
            let bytes = ending.bytes();
            if bytes > SMALL_ENDING && (error.is_too_large() || !kept.resize(bytes)) {
                let message = if error.is_too_large() { NEVER_FITS } else { CANNOT_WAIT };
                ending = RpcError::internal(message).into();
                kept.force(0);
                continue;
            }
            if error.is_full() && !std::mem::replace(&mut has_said_so, true) {
                *lock(&run.message) = Some(WAITS_FOR_ROOM.into());
            }
            if !self.renew(run).await {
                break;
            }
            sleep(&*tasks.runtime, pause).await;
            // Room may be hours away, and each offer sends the whole result.
            if error.is_full() {
                pause = (2 * pause).min(tasks.lease() / 3);
            }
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

/// With what its result counts as, so that later runs wait while it is not stored.
fn ending_of(ended: Ended, config: &ServerConfig, open: &OpenCall) -> (Ending, Option<Arc<Share>>) {
    if let Some(stopped) = ended.cx.take_stopped() {
        ended.discard();
        return (Ending::new(config, open, stopped.conversation, AskError::Unanswered), None);
    }
    let call = ended.cx.call.clone();
    let (reply, report) = ended.into_reply(config);
    report.send();
    let share = call.inbox.output.charge(&call.admitted, &reply);
    (Ending::new(config, open, Conversation::default(), reply), share)
}

impl Drop for Permit {
    fn drop(&mut self) {
        if let Some(run) = &self.run {
            lock(&self.tasks.hub.nudges).remove(run);
        }
    }
}
