//! Turns a call into a task, and serves `tasks/get`, `tasks/update` and `tasks/cancel`.

use std::sync::Arc;

use serde_json::json;

use super::{Loaded, Tasks, Updated, millis, store_failed};
use crate::{
    Context, HandlerError,
    machine::Reply,
    questions::Journal,
    runtime::{Deferred, Giver, handoff},
    server::handler::{Outcome, Started},
    tasks::{Origin, StoreError, StoredTask, TaskMode},
    wire::{Object, RpcError, excerpt, meta, method},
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
    Some(Started::Running(Box::pin(hand_over(
        cx.clone(),
        mode,
        arguments.to_owned(),
        Journal::default(),
    ))))
}

impl Context {
    /// The id of the task that this run of the handler belongs to, if it is one.
    pub fn task_id(&self) -> Option<&str> {
        self.call.link.run.as_ref().map(|run| &*run.id)
    }

    /// Turns this call into a task, if its tool is [`deferred`](TaskMode::deferred) and its client
    /// has the extension. Otherwise it does nothing.
    ///
    /// As after a [`Question`](crate::server::Question), this run ends here, and the task runs the
    /// handler **from the top**, with the answers so far. In that run this returns at once.
    pub fn become_task(&self) -> Deferred<Result<(), HandlerError>> {
        let cx = self.clone();
        Deferred::new(async move {
            if cx.converse(|it| it.stop.is_some()) {
                return Err(cx.end_run().await);
            }
            let taken =
                cx.converse(|it| Some((it.task_mode?, it.arguments.clone(), it.journal.clone())));
            let Some((mode, arguments, journal)) = taken else { return Ok(()) };
            let handle = hand_over(cx.clone(), mode, arguments, journal).await?;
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

async fn hand_over(
    cx: Context,
    mode: TaskMode,
    arguments: String,
    mut journal: Journal,
) -> Outcome {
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
    journal.id.get_or_insert(cx.server().random_id()?);
    detached(cx.clone(), async move |tasks, answer| {
        let (now, origin) = (
            tasks.now(),
            Origin { owner: cx.identity(), call, restartable: mode.is_restartable, journal },
        );
        let task = StoredTask::new(origin, now, tasks.lease(), now + millis(tasks.hub.options.ttl));
        let created = async {
            let (seat, record, its_id) = (tasks.seat(&task)?, task.record(1), id.clone());
            let is_new = tasks.store(move |store| store.create(&its_id, &record)).await;
            let is_new = is_new.and_then(|it| {
                it.then_some(seat).ok_or(StoreError::unavailable("a new id is taken"))
            });
            is_new.map_err(store_failed)
        };
        match created.await {
            Ok(seat) => {
                answer.give(Reply::task(cx.request(), tasks.view(&id, &task)).map_err(Into::into));
                drop(cx);
                seat.work(id, Loaded { version: 1, task }).await;
            }
            Err(error) => answer.give(Err(error.into())),
        }
    })
    .await
}

/// `answers` is the text of an object.
pub(in crate::server) fn serve_method(cx: &Context, answers: String) -> Started {
    let cx = cx.clone();
    Started::Running(Box::pin(async move {
        let tasks = cx.server().tasks().ok_or("the server keeps no tasks")?;
        let (id, principal) = (
            Arc::<str>::from(cx.request().name().unwrap_or_default()),
            cx.identity().map(|it| it.principal()),
        );
        let unknown = || {
            RpcError::invalid_params(format!("Unknown task: {}. It may have expired", excerpt(&id)))
        };
        let could_be_ours = id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let loaded =
            if could_be_ours { tasks.load(&id).await.map_err(store_failed)? } else { None };
        let loaded =
            loaded.filter(|it| it.task.exists_for(principal, tasks.now())).ok_or_else(unknown)?;
        match cx.request().method() {
            method::TASKS_GET => Ok(Reply::task(cx.request(), tasks.view(&id, &loaded.task))?),
            method::TASKS_CANCEL => {
                detached(cx, async move |tasks, done| done.give(cancel(&tasks, &id, loaded).await))
                    .await
            }
            _ => {
                let answers =
                    read_answers(&answers, &loaded.task, cx.server().shared.limits.state_bytes)?;
                detached(cx, |tasks, done| update(tasks, id, loaded, answers, done)).await
            }
        }
    }))
}

fn read_answers(answers: &str, task: &StoredTask, limit: usize) -> Result<Object, RpcError> {
    if answers.len() + json!(task.journal).to_string().len() > limit {
        return Err(RpcError::invalid_params(format!(
            "The task's answers would fill over {limit} bytes, the limit `state_bytes`"
        )));
    }
    serde_json::from_str(answers)
        .map_err(|it| RpcError::invalid_params(format!("`inputResponses` is malformed: {it}")))
}

async fn cancel(tasks: &Tasks, id: &Arc<str>, loaded: Loaded) -> Outcome {
    if let Updated::Changed(_) = tasks
        .update(id, Some(loaded), |task| task.cancel(tasks.now()))
        .await
        .map_err(store_failed)?
    {
        tasks.announce(id);
    }
    Ok(Object::new().into())
}

async fn update(tasks: Tasks, id: Arc<str>, loaded: Loaded, answers: Object, done: Giver<Outcome>) {
    let updated = async {
        let seat = tasks.seat(&loaded.task)?;
        let updated = tasks
            .update(&id, Some(loaded), |task| task.answer(tasks.now(), tasks.lease(), &answers));
        Ok::<_, RpcError>((seat, updated.await.map_err(store_failed)?))
    };
    let updated = updated.await;
    done.give(updated.as_ref().map(|_| Object::new().into()).map_err(|error| error.clone().into()));
    if let Ok((seat, Updated::Changed(loaded))) = updated {
        tasks.announce(&id);
        seat.work(id, loaded).await;
    }
}
