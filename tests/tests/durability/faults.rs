//! A store that is down, full or ahead of its server, as a client sees it.

use std::time::Duration;

use mcp_engine::{
    Server, Tool,
    client::Client,
    tasks::{Record, TaskMode, TaskOptions, TaskStore},
};
use mcp_engine_redis::RedisStore;
use mcp_engine_sqlite::{SqliteOptions, SqliteStore};
use mcp_engine_tests::{
    adapter::Adapter,
    services::{Redis, eventually},
    tools,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{ada, alone, assert_fails, assert_sum, connect, serve, start, start_sum};

#[track_caller]
fn assert_other_calls_go_on(client: &Client) {
    assert_eq!(client.call_tool("echo", json!({"text": "on"})).wait().unwrap().text(), "on");
}

#[test]
#[ignore = "needs Redis: .ci/run durability"]
fn a_server_starts_without_redis_and_rides_out_its_absence() {
    let (_alone, mut redis) = (alone(), Redis::start());
    for adapter in Adapter::ALL {
        redis.kill();
        let server = serve(adapter, &redis.url());
        let client = connect(server.url());
        assert_fails(start_sum(&client, 1, 0), "The task store is unavailable");

        redis.restart();
        let running = eventually(|| start_sum(&client, 2, 500));
        redis.kill();
        assert_fails(client.get_task(&running).wait(), "The task store is unavailable");
        assert_other_calls_go_on(&client);

        redis.restart();
        assert_sum(&client, &running, 2);
    }
}

#[test]
#[ignore = "needs Redis: .ci/run durability"]
fn a_full_redis_refuses_new_tasks_and_finishes_those_that_it_has() {
    let (_alone, redis) = (alone(), Redis::start());
    let server = serve(Adapter::Tokio, &redis.url());
    let client = connect(server.url());
    let running = start_sum(&client, 1, 3_000).unwrap();

    assert_eq!(redis.run("CONFIG SET maxmemory 1"), "OK");
    assert_fails(start_sum(&client, 2, 0), "The task store is full");
    assert_eq!(redis.run("ZRANGE mcp:v1:due 0 -1"), running);
    assert_other_calls_go_on(&client);
    assert_sum(&client, &running, 1);

    assert_eq!(redis.run("CONFIG SET maxmemory 0"), "OK");
    assert_sum(&client, &start_sum(&client, 3, 0).unwrap(), 3);
}

#[test]
#[ignore = "slow: .ci/run durability"]
fn a_full_file_refuses_new_tasks_until_old_ones_expire() {
    let (_alone, folder) = (alone(), TempDir::new().unwrap());
    let options = SqliteOptions::new().max_bytes(200_000);
    let store = SqliteStore::open_with(folder.path().join("tasks.db"), options).unwrap();
    let tasks = TaskOptions::new().lease(Duration::from_secs(1)).ttl(Duration::from_secs(5));
    let server = Server::builder("small", "1")
        .tasks(tasks.store(store))
        .tool("echo", Tool::new(tools::echo))
        .tool("keep", Tool::new(tools::echo).task(TaskMode::new()));
    let client = mcp_engine_blocking::connect_server(ada(), &server.build().unwrap()).unwrap();
    let keep = || start(&client, "keep", json!({"text": "x".repeat(80_000)}));

    let first = keep().unwrap();
    assert_fails(keep(), "The task store is full");
    assert_other_calls_go_on(&client);
    eventually(keep);
    assert_fails(client.get_task(&first).wait(), "Unknown task");
}

/// `store` is the test's own way into the store that `flag` names.
fn refuses_only_the_task_of_a_newer_format(flag: &str, store: &dyn TaskStore) {
    let server = serve(Adapter::Smol, flag);
    let client = connect(server.url());
    let id = start_sum(&client, 1, 0).unwrap();
    assert_sum(&client, &id, 1);

    let stored = store.load(&id).unwrap().unwrap();
    let mut newer: Value = serde_json::from_slice(&stored.data).unwrap();
    newer["format"] = 1_000.into();
    let newer = Record::new(stored.version + 1, stored.due, newer.to_string());
    assert_eq!(store.swap(&id, stored.version, &newer), Ok(true));
    assert_fails(client.get_task(&id).wait(), "The task store holds a newer format");
    assert_fails(client.cancel_task(&id).wait(), "The task store holds a newer format");
    assert_sum(&client, &start_sum(&client, 2, 0).unwrap(), 2);

    assert_eq!(store.swap(&id, newer.version, &stored), Ok(true));
    assert_sum(&client, &id, 1);
}

#[test]
#[ignore = "needs Redis: .ci/run durability"]
fn a_task_of_a_newer_format_is_refused_and_left_as_it_is() {
    let (_alone, redis, folder) = (alone(), Redis::start(), TempDir::new().unwrap());
    let (url, path) = (redis.url(), folder.path().join("tasks.db"));
    refuses_only_the_task_of_a_newer_format(&url, &RedisStore::open(&url).unwrap());
    let flag = format!("sqlite:{}", path.display());
    refuses_only_the_task_of_a_newer_format(&flag, &SqliteStore::open(path).unwrap());
}
