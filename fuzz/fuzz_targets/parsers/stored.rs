//! What comes back from outside: sealed state, task records and the change bus's messages.

use std::{
    sync::{Arc, LazyLock, OnceLock},
    time::Duration,
};

use mcp_engine::{
    Context, HandlerError, Server, Tool,
    server::ServerBuilder,
    server::{ChangeBus, ChangeSink},
    tasks::{MemoryStore, Record, StoreError, TaskOptions, TaskStore},
    testing::Clock,
    wire::{RpcError, method},
};
use serde_json::json;

use crate::{ask, text};

static SERVER: LazyLock<ServerBuilder> = LazyLock::new(|| {
    let count = async |cx: Context| Ok::<_, HandlerError>(cx.roots("q").await?.len().to_string());
    Server::builder("server", "1").tool("count", Tool::new(count))
});

/// The first two bytes say which stretch of a real state the rest takes the place of.
pub fn sealed_state(edit: &[u8]) {
    let [start, length, new @ ..] = edit else { return };
    let clock = Clock::new();
    let server = SERVER.clone().build().unwrap().with_runtime(clock.clone());
    let asked = ask(&server, &clock, method::TOOLS_CALL, json!({"name": "count"})).unwrap();
    let real = asked["requestState"].as_str().unwrap();

    let start = real.len() * usize::from(*start) / 255;
    let mut state = real.to_owned();
    state.replace_range(start..real.len().min(start + usize::from(*length)), &text(new));
    let retry = json!({"name": "count", "requestState": state});
    match ask(&server, &clock, method::TOOLS_CALL, retry) {
        Ok(_) => assert_eq!(state, real, "an altered state was taken"),
        Err(error) => assert!(state != real && error.code == RpcError::INVALID_PARAMS, "{error}"),
    }
}

/// Whatever a record holds, each request about it is answered.
pub fn task_record(data: &[u8]) {
    const ID: &str = "0123456789abcdef0123456789abcdef";
    let (clock, store) = (Clock::new(), MemoryStore::default());
    store.create(ID, &Record::new(1, 1000, data)).unwrap();
    let server = SERVER.clone().tasks(TaskOptions::new().store(store));
    let server = server.build().unwrap().with_runtime(clock.clone());
    let params = json!({"taskId": ID, "inputResponses": {"q": {"roots": []}}});
    for method in [method::TASKS_GET, method::TASKS_UPDATE, method::TASKS_GET, method::TASKS_CANCEL]
    {
        drop(ask(&server, &clock, method, params.clone()));
        clock.advance(Duration::from_secs(20));
    }
    close(server, &clock);
}

struct Bus(Arc<OnceLock<ChangeSink>>);

impl ChangeBus for Bus {
    fn publish(&self, _: &str) -> Result<(), StoreError> {
        Ok(())
    }

    fn subscribe(&self, sink: ChangeSink) {
        _ = self.0.set(sink);
    }
}

pub fn bus_message(message: &str) {
    let (clock, sink) = (Clock::new(), Arc::new(OnceLock::new()));
    let server = SERVER.clone().change_bus(Bus(sink.clone()));
    let server = server.build().unwrap().with_runtime(clock.clone());
    ask(&server, &clock, method::TOOLS_LIST, json!({})).unwrap();
    clock.settle();
    sink.get().expect("the server has subscribed").deliver(message);
    close(server, &clock);
}

fn close(server: Server, clock: &Clock) {
    server.close();
    drop(server);
    clock.advance(Duration::from_secs(60));
    assert_eq!(clock.tasks(), 0, "a task outlives its server");
}
