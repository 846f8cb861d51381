//! Tasks while processes die and stores fail. These tests need `redis-server`, `nginx`,
//! `tinyproxy` and `unshare`.
//! `MCP_SEED` repeats a run's random choices, though not its timing.
#![cfg(unix)]

mod crashes;
mod faults;
mod full_disk;
mod redis;
mod redis_bus;
mod redis_room;
mod redis_settings;
mod redis_tls;
mod replicas;
mod tinyproxy;
#[path = "../adapters/tls_relay.rs"]
mod tls_relay;

use std::{
    env,
    sync::{Mutex, MutexGuard, PoisonError},
};

use mcp_engine::{
    client::{Client, ClientBuilder, ClientError, HttpTarget, Started},
    wire::{ElicitAction, ElicitParams, ElicitResult, Object},
};
use mcp_engine_tests::{adapter::Adapter, process::HttpServer, services::PATIENCE};
use serde_json::{Value, json};

const KEY: &str = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";

/// Leases last 2 s, so one test's load must not starve another's workers.
fn alone() -> MutexGuard<'static, ()> {
    static MACHINE: Mutex<()> = Mutex::new(());
    MACHINE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn random() -> fastrand::Rng {
    let seed = env::var("MCP_SEED").map_or_else(|_| fastrand::u64(..), |it| it.parse().unwrap());
    println!("MCP_SEED={seed}");
    fastrand::Rng::with_seed(seed)
}

fn serve(adapter: Adapter, store: &str) -> HttpServer {
    let flags = ["--state-key", KEY, "--tasks", store];
    HttpServer::start(env!("CARGO_BIN_EXE_fixture-server"), adapter, &flags)
}

/// A client whose user is called Ada.
fn ada() -> ClientBuilder {
    Client::builder("durability", "1").on_elicit(|_: ElicitParams| {
        let form = Object::from_iter([("name".into(), "Ada".into())]);
        Ok(ElicitResult::new(ElicitAction::ACCEPT).content(form))
    })
}

fn connect(url: &str) -> Client {
    mcp_engine_blocking::connect_http(ada(), HttpTarget::new(url)).unwrap()
}

/// Gives the id of the task, which the server has thereby acknowledged.
fn start(client: &Client, tool: &str, arguments: Value) -> Result<String, ClientError> {
    match client.start_tool(tool, arguments).wait()? {
        Started::Task(task) => Ok(task.task_id),
        other => panic!("{tool} gave no task: {other:?}"),
    }
}

fn start_sum(client: &Client, a: u64, ms: u64) -> Result<String, ClientError> {
    start(client, "slow_sum", json!({"a": a, "b": 1, "ms": ms}))
}

#[track_caller]
fn assert_sum(client: &Client, id: &str, a: u64) {
    let result = client.await_task(id).timeout(PATIENCE).wait().unwrap();
    assert_eq!(result.structured_content, Some(json!({"sum": a + 1})), "task {id}");
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(outcome: Result<T, impl ToString>, wanted: &str) {
    let error = outcome.map_err(|error| error.to_string()).unwrap_err();
    assert!(error.contains(wanted), "{error}");
}
