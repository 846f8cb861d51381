//! One run of a task: its handler on a driver of its own, under a lease that is kept fresh.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{Arc, Mutex},
    task::{Context, Poll},
    time::Duration,
};

use super::{Loaded, Tasks, Updated};
use crate::{
    codec::{Frame, Incoming, Outcome},
    machine::{Change, Delivery, Lane},
    questions::Journal,
    runtime::{Cancellation, lock, take_turns, within},
    server::driver::Driver,
    tasks::{Ending, StoredTask},
    wire::{RpcError, method},
};

/// What a run shares with its handler.
pub(in crate::server) struct Run {
    pub(in crate::server) id: Arc<str>,
    pub(in crate::server) journal: Journal,
    /// Set if the handler stops for questions.
    pub(in crate::server) ending: Mutex<Option<Ending>>,
    /// The message of its latest progress.
    message: Mutex<Option<String>>,
    expires: u64,
}

/// Room for one run in this process.
pub(super) struct Seat {
    tasks: Tasks,
    bytes: usize,
    run: Option<(Arc<str>, u32)>,
}

impl Tasks {
    pub(super) fn seat(&self, task: &StoredTask) -> Result<Seat, RpcError> {
        let (mut workers, options, bytes) =
            (lock(&self.hub.workers), &self.hub.options, task.call().len());
        if workers.seats >= options.running
            || (workers.seats > 0 && workers.bytes + bytes > options.running_bytes)
        {
            let message = format!(
                "The server is busy: {} tasks run, at the limit `running` or `running_bytes`. Try again later",
                workers.seats
            );
            return Err(RpcError::internal(message));
        }
        (workers.seats, workers.bytes) = (workers.seats + 1, workers.bytes + bytes);
        Ok(Seat { tasks: self.clone(), bytes, run: None })
    }

    pub(super) fn is_running_here(&self, id: &Arc<str>, task: &StoredTask) -> bool {
        task.current_run()
            .is_some_and(|run| lock(&self.hub.workers).nudges.contains_key(&(id.clone(), run)))
    }
}

impl Seat {
    /// Does the task's current run, if it has one. A server that closes writes nothing, so the
    /// lease runs out as if it had died.
    pub(super) async fn work(mut self, id: Arc<str>, loaded: Loaded) {
        let Some(number) = loaded.task.current_run() else { return };
        self.run = Some((id.clone(), number));
        let closed = self.tasks.server.shared.closed.clone();
        _ = closed.guard(Box::pin(self.run_and_record(&id, number, loaded))).await;
    }

    async fn run_and_record(&self, id: &Arc<str>, number: u32, loaded: Loaded) -> Option<()> {
        let (ending, message) = Default::default();
        let (journal, expires) = (loaded.task.journal.clone(), loaded.task.expires);
        let run = Arc::new(Run { id: id.clone(), journal, ending, message, expires });
        let mut driver = Driver::for_run(self.tasks.server.clone(), run.clone()).ok()?;
        let request = format!(
            r#"{{"jsonrpc":"2.0","id":0,"method":"{}","params":{}}}"#,
            method::TOOLS_CALL,
            loaded.task.call()
        );
        let from = Delivery {
            lane: Lane::MAIN,
            version: None,
            identity: loaded.task.identity().map(Arc::new),
        };
        let (known, mut nudge) = (Mutex::new(Some(loaded)), self.listen());
        driver.deliver(from, Frame::from_bytes(request.into_bytes()));
        // The handler goes on while the store is slow, and stops once the task is no longer ours.
        let ending = {
            let mut holding = pin!(async {
                loop {
                    let pause = self.tasks.hub.options.lease / 3;
                    if within(&*self.tasks.runtime, pause, nudge.listener()).await.is_some() {
                        // Someone else has written it.
                        *lock(&known) = None;
                    }
                    nudge = self.listen();
                    if !self.renew(&run, number, &known).await {
                        return;
                    }
                }
            });
            poll_fn(|cx| match poll_ending(cx, &mut driver, &run) {
                Poll::Ready(ending) => Poll::Ready(Some(ending)),
                Poll::Pending => holding.as_mut().poll(cx).map(|()| None),
            })
            .await
        };
        let Some(ending) = ending else {
            // The run keeps its place until its handler has ended, or the task would have expired.
            let left = Duration::from_millis(run.expires.saturating_sub(self.tasks.now()));
            within(&*self.tasks.runtime, left, pin!(driver.wind_down())).await;
            driver.drop_handlers();
            return None;
        };
        drop(driver);
        let known = lock(&known).take();
        self.tasks.server.shared.closed.check().ok()?;
        self.record(&run, number, known, ending).await;
        Some(())
    }

    fn listen(&self) -> Cancellation {
        let nudge = Cancellation::new();
        lock(&self.tasks.hub.workers)
            .nudges
            .extend(self.run.clone().map(|run| (run, nudge.clone())));
        nudge
    }

    /// Renews the lease, and says whether the run may go on.
    async fn renew(&self, run: &Run, number: u32, known: &Mutex<Option<Loaded>>) -> bool {
        let tasks = &self.tasks;
        let (latest, message) = (lock(known).take(), lock(&run.message).take());
        let renew = |task: &mut StoredTask| {
            task.renew(number, tasks.now(), tasks.lease(), message.as_deref())
        };
        match tasks.update(&run.id, latest, renew).await {
            Ok(Updated::Changed(loaded)) => {
                *lock(known) = Some(loaded);
                if message.is_some() {
                    // Not `announce`, whose nudge would have this run write again at once.
                    tasks.server.report_task(&run.id);
                    tasks.server.relay(&Change::Task(run.id.clone()));
                }
                true
            }
            Ok(Updated::Unchanged | Updated::Gone) => false,
            Err(_) => {
                let mut latest = lock(&run.message);
                *latest = latest.take().or(message);
                tasks.now() < run.expires
            }
        }
    }

    /// Offers the ending until the store takes it, or the task is no longer ours.
    async fn record(&self, run: &Run, number: u32, mut known: Option<Loaded>, mut ending: Ending) {
        let (id, tasks, began) = (&run.id, &self.tasks, self.tasks.runtime.now().tick());
        let (options, waited) = (&tasks.hub.options, || tasks.runtime.now().tick().since(began));
        while let Err(error) = tasks
            .update(id, known.take(), |task| task.end_run(number, tasks.now(), ending.clone()))
            .await
        {
            if tasks.now() >= run.expires {
                return;
            }
            if error.is_full() && waited() > options.lease {
                ending = Ending::Failed(RpcError::internal(
                    "The task has run, but the task store is too full for its result",
                ));
            }
            // A store with no room for the result may have some for the lease.
            drop(
                tasks
                    .update(id, None, |task| task.renew(number, tasks.now(), tasks.lease(), None))
                    .await,
            );
            tasks.pause().await;
        }
        tasks.announce(id);
    }
}

fn poll_ending(cx: &mut Context<'_>, driver: &mut Driver, run: &Run) -> Poll<Ending> {
    take_turns(cx, |cx| {
        let mut line = Vec::new();
        if driver.machine.poll_transmit(Lane::MAIN, &mut line).is_none() {
            return driver.poll_due(cx).map(|()| driver.turn()).map(|()| None);
        }
        let ending = match Incoming::single(&String::from_utf8_lossy(&line)) {
            Incoming::Response { outcome: Outcome::Result(result), .. } => {
                serde_json::from_str(result).map_or_else(
                    |cause| Ending::Failed(crate::wire::RpcError::internal(cause.to_string())),
                    Ending::Completed,
                )
            }
            Incoming::Response {
                outcome: Outcome::Error(error) | Outcome::Malformed(error),
                ..
            } => Ending::Failed(error),
            Incoming::Notification { method, params, .. }
                if method == method::NOTIFICATIONS_PROGRESS =>
            {
                *lock(&run.message) = params
                    .members
                    .text("message")
                    .ok()
                    .flatten()
                    .map(|it| crate::wire::excerpt(&it));
                return Poll::Ready(None);
            }
            _ => return Poll::Ready(None),
        };
        Poll::Ready(Some(lock(&run.ending).take().unwrap_or(ending)))
    })
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut workers = lock(&self.tasks.hub.workers);
        (workers.seats, workers.bytes) = (workers.seats - 1, workers.bytes - self.bytes);
        self.run.take().map(|run| workers.nudges.remove(&run));
    }
}
