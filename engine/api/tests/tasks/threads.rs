//! Synchronous handlers and a store that may block, on the system's threads.

use std::{sync::mpsc, time::Duration};

use mcp_engine::{
    client::Client,
    runtime::{Deferred, Runtime, System},
};

use crate::*;

fn connect(tool: Tool) -> (Client, Faulty) {
    let store = Faulty::new(&MemoryStore::default());
    let options = TaskOptions::new().store(store.clone()).poll_interval(Duration::ZERO);
    let server = Server::builder("shop", "1").tasks(options).tool("t", tool).build().unwrap();
    (polling::host(&System::new()).connect(server).wait().unwrap(), store)
}

#[test]
fn a_synchronous_handler_asks_before_and_after_it_becomes_a_task() {
    let tool = Tool::new(|cx: Context| {
        let first = cx.elicit::<Who>("who", "Who?").wait()?.accepted().unwrap().name;
        cx.become_task().wait()?;
        let second = cx.elicit::<Who>("who", "Who else?").wait()?.accepted().unwrap().name;
        Ok(format!("{first} {second} {}", cx.task_id().unwrap()))
    });
    let (client, store) = connect(tool.task(TaskMode::new().deferred()));
    let result = client.call_tool("t", ()).wait().unwrap();
    assert_eq!(result.text(), format!("Ada Ada {}", only(store.ids())));
}

#[test]
fn a_synchronous_handler_sees_a_cancel_and_its_late_result_is_dropped() {
    let (note, notes) = mpsc::channel();
    let tool = Tool::new(move |cx: Context| {
        note.send("started").unwrap();
        note.send(if cx.sleep(seconds(60)).wait().is_err() { "cancelled" } else { "slept" })
            .unwrap();
        "late"
    });
    let (client, _) = connect(tool.task(TaskMode::new()));
    let starter = client.clone();
    let id = Deferred::new(async move { polling::start(&starter, "t", json!({})).await }).wait();
    assert_eq!(notes.recv(), Ok("started"));
    client.cancel_task(&id).wait().unwrap();
    assert_eq!(notes.recv(), Ok("cancelled"));
    assert_eq!(client.get_task(&id).wait().unwrap().status.as_str(), "cancelled");
}

#[test]
fn a_closed_server_lets_a_run_tidy_up_before_it_is_drained() {
    let (note, notes) = mpsc::channel();
    let tool = Tool::new(move |cx: Context| {
        note.send("started").unwrap();
        drop(cx.sleep(seconds(60)).wait());
        Deferred::new(System::new().sleep(Duration::from_millis(100))).wait();
        note.send("tidied up").unwrap();
    });
    let limits = mcp_engine::Limits::default().shutdown_grace(seconds(60));
    let server = Server::builder("shop", "1").limits(limits).tool("t", tool.task(TaskMode::new()));
    let server = server.build().unwrap();
    let service = HttpService::new(&server, HttpOptions::new()).unwrap();
    let client = polling::host(&System::new()).connect(server.clone()).wait().unwrap();
    Deferred::new(async move { polling::start(&client, "t", json!({})).await }).wait();
    assert_eq!(notes.recv(), Ok("started"));
    server.close();
    service.drained().wait();
    assert_eq!(notes.try_recv(), Ok("tidied up"));
}

/// Its changes wait until the test lets them go.
#[derive(Clone, Default)]
struct Gated {
    inner: MemoryStore,
    gate: Arc<std::sync::RwLock<()>>,
    waiting: Log,
}

impl TaskStore for Gated {
    fn create(&self, id: &str, record: &Record) -> Result<bool, StoreError> {
        self.inner.create(id, record)
    }

    fn load(&self, id: &str) -> Result<Option<Record>, StoreError> {
        self.inner.load(id)
    }

    fn swap(&self, id: &str, version: u64, record: &Record) -> Result<bool, StoreError> {
        self.waiting.push(id);
        drop(self.gate.read());
        self.inner.swap(id, version, record)
    }

    fn remove(&self, id: &str, version: u64) -> Result<bool, StoreError> {
        self.inner.remove(id, version)
    }

    fn due(&self, now: u64, limit: usize) -> Result<Vec<String>, StoreError> {
        self.inner.due(now, limit)
    }
}

#[test]
fn a_read_does_not_queue_behind_stalled_writes() {
    const WRITE_THREADS: usize = 16;
    let store = Gated::default();
    let server = Server::builder("shop", "1").tasks(TaskOptions::new().store(store.clone()));
    let server = server.tool("t", Tool::new(async || "done").task(TaskMode::new()));
    let client = polling::host(&System::new()).connect(server.build().unwrap()).wait().unwrap();
    let _closed = store.gate.write();
    let mut stalled = Vec::new();
    for _ in 0..WRITE_THREADS {
        client.start_tool("t", ()).wait().unwrap();
    }
    while stalled.len() < WRITE_THREADS {
        stalled.extend(store.waiting.take());
        std::thread::yield_now();
    }
    assert_eq!(client.get_task(&stalled[0]).wait().unwrap().status.as_str(), "working");
}
