//! Tools that run as tasks, and the store that `--tasks` names. The conformance suite dictates all
//! but `slow_sum` and `slow_draw`.

use std::{
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use mcp_engine::{
    BoxError, Context, HandlerError, Json, Tool,
    server::ServerBuilder,
    tasks::{TaskMode, TaskOptions},
    wire::RpcError,
};
use mcp_engine_redis::RedisStore;
use mcp_engine_sqlite::SqliteStore;
use mcp_engine_tests::tools::{self, Sum, Terms};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::questions::{Who, ask_name, name};

#[derive(Deserialize, JsonSchema)]
struct SlowTerms {
    a: i64,
    b: i64,
    ms: u64,
}

#[derive(Deserialize, JsonSchema)]
struct Pause {
    ms: u64,
}

#[derive(Deserialize, JsonSchema)]
struct Job {
    seconds: u64,
    label: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct File {
    filename: String,
}

#[derive(Deserialize, JsonSchema)]
struct Consent {
    confirm: bool,
}

async fn slow_sum(
    SlowTerms { a, b, ms }: SlowTerms,
    cx: Context,
) -> Result<Json<Sum>, HandlerError> {
    cx.sleep(Duration::from_millis(ms)).await?;
    tools::add(Terms { a, b })
}

/// No two runs give the same result, so a test can tell whose was stored.
async fn slow_draw(Pause { ms }: Pause, cx: Context) -> Result<String, HandlerError> {
    let name = name(ask_name(&cx, "who").await?);
    cx.sleep(Duration::from_millis(ms)).await?;
    Ok(format!("{name} draws {}", RandomState::new().hash_one(())))
}

async fn slow_compute(Job { seconds, label }: Job, cx: Context) -> Result<String, HandlerError> {
    cx.sleep(Duration::from_secs(seconds)).await?;
    Ok(format!("Computed {}", label.as_deref().unwrap_or("it")))
}

async fn failing_job(cx: Context) -> Result<String, HandlerError> {
    cx.sleep(Duration::from_secs(1)).await?;
    Err(HandlerError::message("The job has failed"))
}

fn protocol_error_job() -> Result<String, HandlerError> {
    Err(RpcError::internal("The job has broken down").into())
}

fn confirm_delete(File { filename }: File, cx: Context) -> Result<String, HandlerError> {
    let answer = cx.elicit::<Consent>("confirm", format!("Delete {filename}?")).wait()?;
    let verb = if answer.accepted().is_some_and(|it| it.confirm) { "Deleted" } else { "Kept" };
    Ok(format!("{verb} {filename}"))
}

async fn multi_input(cx: Context) -> Result<String, HandlerError> {
    let (first, second) = (ask_name(&cx, "first"), ask_name(&cx, "second"));
    Ok(format!("Hello, {} and {}!", name(first.await?), name(second.await?)))
}

async fn ask_and_become_task(cx: Context) -> Result<String, HandlerError> {
    let name = name(ask_name(&cx, "user_name").await?);
    cx.become_task().await?;
    Ok(format!("Hello, {name}!"))
}

pub(crate) fn add_to(server: ServerBuilder) -> ServerBuilder {
    let (plain, restartable) = (TaskMode::new(), TaskMode::new().restartable());
    let late = plain.required().deferred();
    let tasks = [
        ("slow_sum", Tool::new(slow_sum), restartable, "Waits for `ms` milliseconds, and adds"),
        ("slow_draw", Tool::new(slow_draw), restartable, "Asks a name, waits, and draws a number"),
        ("slow_compute", Tool::new(slow_compute), plain, "Waits for `seconds`"),
        ("failing_job", Tool::new(failing_job), plain.required(), "Reports a failure"),
        ("protocol_error_job", Tool::new(protocol_error_job), plain, "Ends in a protocol error"),
        ("confirm_delete", Tool::new(confirm_delete), plain, "Asks, and pretends to delete"),
        ("multi_input", Tool::new(multi_input), plain, "Asks two questions at once"),
        ("test_tool_with_task", Tool::new(ask_and_become_task), late, "Asks, and becomes a task"),
    ];
    let greet = Tool::new(|who: Who| format!("Hello, {}!", who.name)).description("Greets `name`");
    tasks.into_iter().fold(server.tool("greet", greet), |server, (name, tool, mode, text)| {
        server.tool(name, tool.task(mode).description(text))
    })
}

pub(crate) fn keep_in(
    server: ServerBuilder,
    store: Option<String>,
) -> Result<ServerBuilder, BoxError> {
    let options = TaskOptions::new().lease(Duration::from_secs(2));
    let Some(store) = store else { return Ok(server.tasks(options)) };
    if let Some(path) = store.strip_prefix("sqlite:") {
        return Ok(server.tasks(options.store(SqliteStore::open(path)?)));
    }
    let redis = RedisStore::open(&store)?;
    Ok(server.tasks(options.store(redis.clone())).change_bus(redis))
}
