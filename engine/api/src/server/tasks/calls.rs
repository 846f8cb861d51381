//! Turns a call into a task, and serves `tasks/get`, `tasks/update` and `tasks/cancel`.

use std::{pin::pin, sync::Arc};

use futures_channel::oneshot::{self, Sender};

use super::{Loaded, Tasks};
use crate::{
    Context, HandlerError,
    machine::Reply,
    runtime::{Cancelled, Deferred},
    server::handler::{Outcome, Started},
    tasks::{StoredTask, TaskMode},
    wire::{Object, method},
};

pub(super) fn intercept(cx: &Context, mode: TaskMode) -> Option<Started> {
    if let Err(missing) = cx.request().check_takes_tasks() {
        return mode.is_required.then(|| Started::Done(Err(missing.into())));
    }
    if mode.is_deferred {
        cx.converse(|it| it.task_mode = Some(mode));
        return None;
    }
    Some(Started::Running(Box::pin(hand_over(cx.clone(), mode))))
}

impl Context {
    /// The id of the task that this run of the handler belongs to, if it is one.
    pub fn task_id(&self) -> Option<&str> {
        self.call.inbox.task.as_deref()
    }

    /// Turns this call into a task, if its tool is [`deferred`](TaskMode::deferred) and its client
    /// has the extension. Otherwise it does nothing.
    ///
    /// As after a [`Question`](crate::server::Question), this run ends here, and the task runs the
    /// handler **from the top**, with the answers so far. In that run this returns at once.
    ///
    /// It fails if the call has been cancelled or has ended.
    pub fn become_task(&self) -> Deferred<Result<(), HandlerError>> {
        let cx = self.clone();
        Deferred::new(async move {
            let mode = cx.converse(|it| it.task_mode);
            // Only now, since a call that ends forgets its mode, and would pass for a plain one.
            if cx.cancellation().is_cancelled() || cx.call.has_ended() {
                return Err(Cancelled.into());
            }
            if cx.converse(|it| it.stop.is_some()) {
                return Err(cx.end_run().await);
            }
            let Some(mode) = mode else { return Ok(()) };
            let handle = hand_over(cx.clone(), mode).await?;
            cx.converse(|it| it.handle = Some(handle));
            Err(cx.end_run().await)
        })
    }
}

/// Runs `work` as a task of the runtime, so that a client that leaves cannot stop it between the
/// write and the run that follows from it.
async fn detached<F>(tasks: &Tasks, work: impl FnOnce(Tasks, Sender<Outcome>) -> F) -> Outcome
where
    F: Future<Output = ()> + Send + 'static,
{
    let (answer, answered) = oneshot::channel();
    tasks.runtime.spawn(Box::pin(work(tasks.patient(), answer)));
    answered.await.map_err(|_| "the runtime has stopped")?
}

async fn hand_over(cx: Context, mode: TaskMode) -> Outcome {
    let tasks = cx.server().tasks().ok_or("the server keeps no tasks")?;
    let id = Arc::<str>::from(cx.server().random_id()?);
    let mut conversation = cx.converse(|it| it.conversation.clone());
    conversation.idempotency_key(cx.server().random_id()?);
    let task = StoredTask::new(
        tasks.now(),
        &cx.call.admitted,
        conversation,
        tasks.lease(),
        tasks.hub.options.ttl,
    )?;
    let task = task.restartable(mode.is_restartable);
    let caller = cx.caller();
    let permit = tasks.permit(caller, &task)?;
    let handle = Reply::task(cx.request(), tasks.view(&id, &task))?;
    detached(&tasks, async move |tasks, answer| {
        let record = task.record(1).with_account(caller.account());
        let its_id = id.clone();
        let mut creating = pin!(tasks.write(move |store| store.create(&its_id, &record)));
        let may_be_stored = match tasks.in_time(&mut creating).await {
            Ok(Ok(true)) => {
                drop(answer.send(Ok(handle)));
                return permit.work(id, Loaded { version: 1, task }).await;
            }
            Ok(Ok(false)) => return drop(answer.send(Err("the id of a new task is taken".into()))),
            Ok(Err(error)) => {
                drop(answer.send(Err(error.for_client().into())));
                error.is_unavailable()
            }
            Err(overdue) => {
                drop(answer.send(Err(overdue.for_client().into())));
                creating.await.unwrap_or_else(|error| error.is_unavailable())
            }
        };
        if may_be_stored {
            tasks.disown(id).await;
        }
    })
    .await
}

pub(super) async fn serve_method(cx: Context) -> Outcome {
    let tasks = cx.server().tasks().ok_or("the server keeps no tasks")?;
    let tasks = Tasks { caller: Some(cx.caller()), ..tasks };
    let id = Arc::<str>::from(cx.request().name().unwrap_or_default());
    let loaded = load_with_room(&tasks, &cx, &id).await?;
    let found = loaded.as_ref().map(|it| &it.task);
    if let Err(refusal) =
        StoredTask::check_access(found, tasks.now(), &tasks.config(), &cx.call.admitted)
    {
        return Ok(refusal);
    }
    // The client hears by the deadline, though a write that has begun goes on.
    let answered = match (cx.request().method(), found) {
        (method::TASKS_GET, Some(task)) => {
            return Ok(Reply::task(cx.request(), tasks.view(&id, task))?);
        }
        (method::TASKS_CANCEL, _) => {
            let cancelling = detached(&tasks, async move |tasks, done| {
                drop(done.send(cancel(&tasks, &id, loaded).await))
            });
            tasks.in_time(pin!(cancelling)).await
        }
        _ => {
            let claim = cx.server().random_id()?;
            let updating =
                detached(&tasks, |tasks, done| update(tasks, cx.clone(), loaded, claim, done));
            tasks.in_time(pin!(updating)).await
        }
    };
    answered.map_err(|overdue| overdue.for_client())?
}

/// Many polls may queue for the store before the first shows that the task is large. So each looks for
/// room when its turn has come.
async fn load_with_room(
    tasks: &Tasks,
    cx: &Context,
    id: &Arc<str>,
) -> Result<Option<Loaded>, HandlerError> {
    loop {
        let (its_cx, id) = (cx.clone(), id.clone());
        let attempt = tasks.read(move |store| {
            let call = &its_cx.call;
            match its_cx.reserve_room() {
                Ok(()) => {
                    Loaded::from(store, &id, |size| call.inbox.output.expect(&call.admitted, size))
                        .map(Ok)
                }
                Err(no_room) => Ok(Err(no_room)),
            }
        });
        match attempt.await.map_err(|error| error.for_client())? {
            Ok(loaded) => return Ok(loaded),
            Err(no_room) => cx.wait_for_room(no_room).await?,
        }
    }
}

async fn cancel(tasks: &Tasks, id: &Arc<str>, loaded: Option<Loaded>) -> Outcome {
    let updated = tasks.update(id, loaded, |task| task.cancel(tasks.now())).await;
    // A write that has failed may have been made.
    if !matches!(updated, Ok(None)) {
        tasks.announce(id);
    }
    updated.map_err(|error| error.for_client())?;
    Ok(Object::new().into())
}

async fn update(
    tasks: Tasks,
    cx: Context,
    loaded: Option<Loaded>,
    claim: String,
    done: Sender<Outcome>,
) {
    let id = Arc::<str>::from(cx.request().name().unwrap_or_default());
    let expiry = loaded.as_ref().map(|it| it.task.expiry()).unwrap_or_default();
    let mut admitted = Ok(None);
    let answer = |task: &mut StoredTask| {
        admitted = Ok(None);
        let answered =
            task.answer(tasks.now(), &tasks.config(), &cx.call.admitted, tasks.lease(), &claim);
        // Only the last answer starts a run, and so needs room for one.
        admitted = match answered {
            Ok(false) => return false,
            Ok(true) => task.current_run().map(|_| tasks.permit(cx.caller(), task)).transpose(),
            Err(refusal) => Err(refusal),
        };
        admitted.is_ok()
    };
    let updated = tasks.update(&id, loaded, answer).await;
    drop(cx);
    let permit = match admitted {
        Ok(permit) => permit,
        Err(refusal) => return drop(done.send(Err(refusal.into()))),
    };
    drop(done.send(
        updated.as_ref().map(|_| Object::new().into()).map_err(|error| error.for_client().into()),
    ));
    let loaded = match updated {
        Ok(Some(loaded)) => Some(loaded),
        Ok(None) => return,
        Err(_) if permit.is_some() => claimed(&tasks, &id, &claim, expiry).await,
        Err(_) => None,
    };
    tasks.announce(&id);
    if let Some((permit, loaded)) = permit.zip(loaded) {
        permit.work(id, loaded).await;
    }
}

/// The task, if the write of `claim` was made although it failed. Nobody else would do that run.
async fn claimed(
    tasks: &Tasks,
    id: &Arc<str>,
    claim: &str,
    expiry: std::time::Duration,
) -> Option<Loaded> {
    while tasks.now().unix() < expiry && !tasks.server.is_closed() {
        match tasks.load(id).await {
            Ok(loaded) => return loaded.filter(|it| it.task.claim() == Some(claim)),
            Err(_) => tasks.pause().await,
        }
    }
    None
}
