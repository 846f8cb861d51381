//! An upstream's tasks. It takes all callers for one, so the gateway gives each task an id of its own, and
//! keeps whose it is.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::json;

use super::{
    call::{Failure, Forwarding, raw},
    route::Route,
};
use crate::{
    Context, Server,
    machine::{Budget, Identity, Operation, Reply, Share, TaskOwner},
    runtime::lock,
    server::handler::Outcome,
    wire::{Task, method},
};

/// How many tasks are known at once. Each KiB of an id counts as another.
const MAX_TASKS: usize = 100_000;

/// How long a task is known whose upstream would keep it longer.
const LONGEST_LIFE: Duration = Duration::from_secs(7 * 24 * 60 * 60);

pub(super) struct HandedTasks {
    budget: Budget,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    /// Each with its expiry, on the wall clock.
    tasks: BTreeMap<Arc<str>, (Arc<HandedTask>, Duration)>,
    expiries: BTreeSet<(Duration, Arc<str>)>,
}

pub(super) struct HandedTask {
    pub(super) id: Arc<str>,
    pub(super) route: Arc<Route>,
    pub(super) upstream_id: Arc<str>,
    pub(super) owner: TaskOwner,
    created: Duration,
    _share: Share,
}

impl HandedTasks {
    pub(super) fn new() -> Self {
        Self { budget: Budget::new(MAX_TASKS), table: Mutex::default() }
    }

    pub(super) fn get(&self, server: &Server, id: &str) -> Option<Arc<HandedTask>> {
        self.forget_expired(server.unix_time());
        lock(&self.table).tasks.get(id).map(|(task, _)| task.clone())
    }

    /// Takes note of how the upstream says that a task stands, since its life may have grown. It gives that
    /// state under the id that the caller knows.
    pub(super) fn update(&self, handed: &Arc<HandedTask>, mut state: Task) -> Task {
        let life = state.ttl_ms.map_or(LONGEST_LIFE, Duration::from_millis).min(LONGEST_LIFE);
        let expiry = handed.created + life;
        let mut table = lock(&self.table);
        if let Some((_, earlier)) = table.tasks.insert(handed.id.clone(), (handed.clone(), expiry))
        {
            table.expiries.remove(&(earlier, handed.id.clone()));
        }
        table.expiries.insert((expiry, handed.id.clone()));
        state.task_id = handed.id.to_string();
        state
    }

    fn forget_expired(&self, now: Duration) {
        let mut table = lock(&self.table);
        while table.expiries.first().is_some_and(|(expiry, _)| *expiry <= now)
            && let Some((_, id)) = table.expiries.pop_first()
        {
            table.tasks.remove(&id);
        }
    }

    /// Gives the task under its new id, if there is room for it.
    fn add(&self, Forwarding { cx, route }: Forwarding<'_>, task: &Task) -> Option<Task> {
        let now = cx.server().unix_time();
        self.forget_expired(now);
        let mut share = self.budget.share(cx.caller());
        share.resize(1 + task.task_id.len() / 1024).then_some(())?;
        let id = Arc::<str>::from(cx.server().random_id().ok()?);
        // Its claims may be large, and decide nothing here.
        let caller = cx.identity().map(|it| Identity::new(it.principal()).with_scopes(it.scopes()));
        let handed = HandedTask {
            id,
            created: now,
            route: route.clone(),
            upstream_id: task.task_id.as_str().into(),
            owner: TaskOwner::new(caller, cx.request().name().map(Into::into)),
            _share: share,
        };
        Some(self.update(&Arc::new(handed), task.clone()))
    }
}

/// Gives a caller the handle of an upstream's task. One that cannot have a handle waits for the result.
pub(super) async fn hand_over(forwarding: Forwarding<'_>, task: Task) -> Result<Reply, Failure> {
    let Forwarding { cx, route } = forwarding;
    let takes_tasks =
        cx.server().shared.tasks.is_some() && cx.request().check_takes_tasks().is_ok();
    if takes_tasks && let Some(task) = cx.server().gateway().tasks.add(forwarding, &task) {
        return Ok(Reply::task(cx.request(), task)?);
    }
    let awaiting = Operation::await_task(task.task_id).unchecked();
    Ok(Reply::forwarded(cx.request(), &route.client().call(Ok(awaiting), Ok).await?))
}

pub(super) async fn serve_method(cx: Context, task: Arc<HandedTask>, answers: Arc<str>) -> Outcome {
    let config = cx.server().shared.offer.current().1.config.clone();
    if let Err(refusal) = config.check_task_access(&task.id, &task.owner, cx.identity()) {
        return Ok(refusal);
    }
    let forwarding = Forwarding { cx: &cx, route: &task.route };
    Ok(forward_method(forwarding, &task, &answers)
        .await
        .unwrap_or_else(|failure| forwarding.explain(failure)))
}

async fn forward_method(
    forwarding: Forwarding<'_>,
    task: &Arc<HandedTask>,
    answers: &str,
) -> Result<Reply, Failure> {
    #[derive(serde::Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Update<'a> {
        task_id: &'a str,
        input_responses: Option<&'a serde_json::value::RawValue>,
    }

    let Forwarding { cx, route } = forwarding;
    if !route.reach().await {
        return Err(Failure::Down);
    }
    let (method, task_id) = (cx.request().method(), &*task.upstream_id);
    let operation = Operation::request(method.to_owned());
    let operation = match method {
        method::TASKS_UPDATE => {
            operation.params(Update { task_id, input_responses: raw(answers) })?
        }
        _ => operation.params(json!({"taskId": task_id}))?,
    };
    let result = route.client().call(Ok(forwarding.for_caller(operation)), Ok).await?;
    match method {
        method::TASKS_GET => Ok(Reply::task(
            cx.request(),
            cx.server().gateway().tasks.update(task, result.decode()?),
        )?),
        _ => Ok(Reply::forwarded(cx.request(), &result)),
    }
}
