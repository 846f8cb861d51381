//! The server. Each tool answers with the number that it was called with.

use std::{
    sync::{Arc, LazyLock, Mutex},
    time::Duration,
};

use mcp_engine::{
    Context, HandlerError, Server, Tool,
    server::{List, Progress, ServerBuilder},
    tasks::{MemoryStore, TaskMode, TaskOptions},
    wire::LoggingLevel,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{luck::Luck, store::Flaky};

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
pub struct Order {
    pub number: u64,
    pub asks: bool,
    pub steps: u8,
    pub step_ms: u64,
    pub lets_go: bool,
}

/// The orders whose work has begun. Each running handler holds a clone.
pub type Begun = Arc<Mutex<Vec<u64>>>;

async fn work(order: Order, cx: Context) -> Result<String, HandlerError> {
    let begun = Begun::clone(&*cx.get::<Begun>().await?);
    if order.asks {
        cx.roots("where").await?;
    }
    begun.lock().unwrap().push(order.number);
    if order.lets_go {
        cx.release_connection();
    }
    for step in 0..order.steps {
        cx.progress(Progress::new(step));
        cx.log(LoggingLevel::INFO, step);
        cx.sleep(Duration::from_millis(order.step_ms)).await?;
    }
    Ok(order.number.to_string())
}

/// Shared, so that each schema is compiled once.
static TOOLS: LazyLock<ServerBuilder> = LazyLock::new(|| {
    Server::builder("shop", "1")
        .logging()
        .changing(List::Tools)
        .tool("work", Tool::new(work))
        .tool("task", Tool::new(work).task(TaskMode::new()))
});

pub fn shop(luck: &Luck, begun: &Begun) -> ServerBuilder {
    let (store, begun) = (Flaky(MemoryStore::default(), luck.clone()), Arc::downgrade(begun));
    let tasks = TaskOptions::new().store(store).poll_interval(Duration::from_secs(2));
    TOOLS.clone().tasks(tasks).provide(move |_: Context| Ok(begun.upgrade().unwrap()))
}
