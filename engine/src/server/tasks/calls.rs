//! Turns a call into a task, and serves `tasks/get`, `tasks/update` and `tasks/cancel`.

use std::sync::Arc;

use serde_json::json;

use super::{Loaded, Tasks, Updated, millis, store_failed};
use crate::{
    Context, HandlerError,
    machine::{Reply, unknown_task},
    runtime::{Cancelled, Deferred, Giver, handoff},
    server::handler::{Outcome, Started},
    tasks::{Origin, StoredTask, TaskMode},
    wire::{Object, RpcError, meta, method},
};

/// What takes the place of a task tool's handler, if anything does.
pub(in crate::server) fn intercept(
    cx: &Context,
    mode: TaskMode,
    arguments: &str,
) -> Option<Started> {
    if cx.task_id().is_some() {
        return None;
    }
    if let Err(missing) = cx.request().check_takes_tasks() {
        return mode.is_required.then(|| Started::Done(Err(missing.into())));
    }
    if mode.is_deferred {
        cx.converse(|it| it.task_mode = Some(mode));
        return None;
    }
    Some(Started::Running(Box::pin(hand_over(cx.clone(), mode, arguments.to_owned()))))
}

impl Context {
    /// The id of the task that this run of the handler belongs to, if it is one.
    pub fn task_id(&self) -> Option<&str> {
        self.call.driver.run.as_ref().map(|run| &*run.id)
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
            let taken = cx.converse(|it| Some((it.task_mode?, it.arguments.clone())));
            // Only now, since a call that ends forgets its mode, and would pass for a plain one.
            if cx.cancellation().is_cancelled() || cx.has_ended() {
                return Err(Cancelled.into());
            }
            if cx.converse(|it| it.stop.is_some()) {
                return Err(cx.end_run().await);
            }
            let Some((mode, arguments)) = taken else { return Ok(()) };
            let handle = hand_over(cx.clone(), mode, arguments).await?;
            cx.converse(|it| it.handle = Some(handle));
            Err(cx.end_run().await)
        })
    }
}

/// Runs `work` as a task of the runtime, so that a client that leaves cannot stop it between the
/// write and the run that follows from it.
async fn detached<F>(cx: Context, work: impl FnOnce(Tasks, Giver<Outcome>) -> F) -> Outcome
where
    F: Future<Output = ()> + Send + 'static,
{
    let tasks = cx.server().tasks().ok_or("the server keeps no tasks")?;
    let (answer, answered) = handoff();
    tasks.runtime.clone().spawn(Box::pin(work(tasks, answer)));
    answered.await.ok_or("the runtime has stopped")?
}

async fn hand_over(cx: Context, mode: TaskMode, arguments: String) -> Outcome {
    let (request, id) = (cx.request(), Arc::<str>::from(cx.server().random_id()?));
    let mut meta = request.meta().clone();
    // Progress becomes the task's status message, and logs have nowhere to go.
    meta.insert(meta::PROGRESS_TOKEN.into(), 0.into());
    meta.remove(meta::LOG_LEVEL);
    let call = format!(
        r#"{{"name":{},"arguments":{arguments},"_meta":{}}}"#,
        json!(request.name()),
        json!(meta)
    );
    drop(arguments);
    let mut journal = cx.converse(|it| it.journal.clone());
    journal.id.get_or_insert(cx.server().random_id()?);
    detached(cx.clone(), async move |tasks, answer| {
        let (now, origin) = (
            tasks.now(),
            Origin { owner: cx.identity(), call, restartable: mode.is_restartable, journal },
        );
        let task = StoredTask::new(origin, now, tasks.lease(), now + millis(tasks.hub.options.ttl));
        if task.is_too_deep() {
            let message = "The call's answers, recorded values or claims nest too deep to store";
            return answer.give(Err(RpcError::internal(message).into()));
        }
        let seat = match tasks.seat(&task) {
            Ok(seat) => seat,
            Err(busy) => return answer.give(Err(busy.into())),
        };
        let (record, its_id) = (task.record(1), id.clone());
        match tasks.store(move |store| store.create(&its_id, &record)).await {
            Ok(true) => {
                answer.give(Reply::task(cx.request(), tasks.view(&id, &task)).map_err(Into::into));
                drop(cx);
                seat.work(id, Loaded { version: 1, task }).await;
            }
            Ok(false) => answer.give(Err("the id of a new task is taken".into())),
            Err(error) => {
                let may_be_stored = error.is_unavailable();
                answer.give(Err(store_failed(error).into()));
                // Nobody has its handle, so no sweep should find it and run it.
                if may_be_stored {
                    _ = tasks.store(move |store| store.remove(&id, 1)).await;
                }
            }
        }
    })
    .await
}

/// `answers` is the text of an object.
pub(in crate::server) fn serve_method(cx: &Context, answers: String) -> Started {
    let cx = cx.clone();
    Started::Running(Box::pin(async move {
        let tasks = cx.server().tasks().ok_or("the server keeps no tasks")?;
        let id = Arc::<str>::from(cx.request().name().unwrap_or_default());
        let loaded = tasks.load(&id).await.map_err(store_failed)?;
        let loaded = loaded.filter(|it| !it.task.has_expired(tasks.now()));
        let loaded = loaded.ok_or_else(|| unknown_task(&id))?;
        let config = cx.server().shared.offer.current().1.config.clone();
        if let Err(refusal) = config.check_task_access(&id, &loaded.task.owner(), cx.identity()) {
            return Ok(refusal);
        }
        match cx.request().method() {
            method::TASKS_GET => Ok(Reply::task(cx.request(), tasks.view(&id, &loaded.task))?),
            method::TASKS_CANCEL => {
                detached(cx, async move |tasks, done| done.give(cancel(&tasks, &id, loaded).await))
                    .await
            }
            _ => {
                let answers =
                    read_answers(&answers, &loaded.task, cx.server().shared.limits.state_bytes)?;
                let claim = cx.server().random_id()?;
                detached(cx, |tasks, done| update(tasks, id, loaded, answers, claim, done)).await
            }
        }
    }))
}

fn read_answers(answers: &str, task: &StoredTask, limit: usize) -> Result<Object, RpcError> {
    if answers.len() + task.journal.bytes() > limit {
        return Err(too_large(limit));
    }
    serde_json::from_str(answers)
        .map_err(|it| RpcError::invalid_params(format!("`inputResponses` is malformed: {it}")))
}

fn too_large(limit: usize) -> RpcError {
    RpcError::invalid_params(format!(
        "The task's answers would fill over {limit} bytes, the limit `state_bytes`"
    ))
}

/// Refuses answers after which the task could never go on.
fn check_answered(task: &StoredTask, limit: usize) -> Result<(), RpcError> {
    if task.is_too_deep() {
        return Err(RpcError::invalid_params("An answer nests too deep to store"));
    }
    task.is_answerable(limit).then_some(()).ok_or_else(|| too_large(limit))
}

async fn cancel(tasks: &Tasks, id: &Arc<str>, loaded: Loaded) -> Outcome {
    let updated = tasks.update(id, Some(loaded), |task| task.cancel(tasks.now())).await;
    // A write that has failed may have been made.
    if matches!(updated, Ok(Updated::Changed(_)) | Err(_)) {
        tasks.announce(id);
    }
    updated.map_err(store_failed)?;
    Ok(Object::new().into())
}

async fn update(
    tasks: Tasks,
    id: Arc<str>,
    loaded: Loaded,
    answers: Object,
    claim: String,
    done: Giver<Outcome>,
) {
    // Only the last answer starts a run, and so needs room for one.
    let (expires, mut admitted) = (loaded.task.expires, Ok(None));
    let answer = |task: &mut StoredTask| {
        admitted = Ok(None);
        if !task.answer(tasks.now(), tasks.lease(), &answers) {
            return false;
        }
        task.claim = task.current_run().map(|_| claim.clone());
        admitted = check_answered(task, tasks.server.shared.limits.state_bytes)
            .and_then(|()| task.current_run().map(|_| tasks.seat(task)).transpose());
        admitted.is_ok()
    };
    let updated = tasks.update(&id, Some(loaded), answer).await;
    let seat = match admitted {
        Ok(seat) => seat,
        Err(refusal) => return done.give(Err(refusal.into())),
    };
    let outcome = updated.as_ref().map(|_| Object::new().into());
    done.give(outcome.map_err(|error| store_failed(error.clone()).into()));
    let loaded = match updated {
        Ok(Updated::Changed(loaded)) => Some(loaded),
        Ok(Updated::Unchanged | Updated::Gone) => return,
        Err(_) if seat.is_some() => claimed(&tasks, &id, &claim, expires).await,
        Err(_) => None,
    };
    tasks.announce(&id);
    if let Some((seat, loaded)) = seat.zip(loaded) {
        seat.work(id, loaded).await;
    }
}

/// The task, if the write of `claim` was made although it failed. Nobody else would do that run.
async fn claimed(tasks: &Tasks, id: &Arc<str>, claim: &str, expires: u64) -> Option<Loaded> {
    while tasks.now() < expires && !tasks.server.is_closed() {
        match tasks.load(id).await {
            Ok(loaded) => return loaded.filter(|it| it.task.claim.as_deref() == Some(claim)),
            Err(_) => tasks.pause().await,
        }
    }
    None
}
