//! The Redis store takes a new task only where Redis would keep it.

use mcp_engine::tasks::{Record, TaskStore, check_store};
use mcp_engine_redis::{RedisOptions, RedisStore};
use mcp_engine_tests::{
    adapter::Adapter,
    services::{Redis, eventually},
};

use crate::{alone, assert_fails, assert_sum, connect, serve, start_sum};

const DEFAULTS: &str = "";

fn open(redis: &Redis) -> RedisStore {
    RedisStore::open(&redis.url()).unwrap()
}

fn record() -> Record {
    Record::new(1, 10, "data")
}

#[test]
#[ignore = "needs Redis: .ci/run durability"]
fn a_redis_with_its_default_settings_gets_no_task() {
    let redis = Redis::start_with(DEFAULTS);
    assert_fails(open(&redis).create("a", &record()), "set `appendonly yes`, or accept");
    assert_eq!(redis.run("DBSIZE"), "0");
}

#[test]
#[ignore = "needs Redis: .ci/run durability"]
fn only_a_limit_with_a_policy_for_all_keys_counts_as_eviction() {
    let redis = Redis::start();
    let store = open(&redis);
    for (policy, evicts_ours) in [
        ("noeviction", false),
        ("volatile-lru", false),
        ("volatile-lfu", false),
        ("volatile-random", false),
        ("volatile-ttl", false),
        ("allkeys-lru", true),
        ("allkeys-lfu", true),
        ("allkeys-random", true),
    ] {
        assert_eq!(redis.run(&format!("CONFIG SET maxmemory 0 maxmemory-policy {policy}")), "OK");
        assert_eq!(store.create(&format!("unlimited {policy}"), &record()), Ok(true));

        assert_eq!(redis.run("CONFIG SET maxmemory 1gb"), "OK");
        let outcome = store.create(policy, &record());
        if evicts_ours {
            assert_fails(outcome, &format!("set `maxmemory-policy noeviction` (it is {policy})"));
        } else {
            assert_eq!(outcome, Ok(true), "{policy}");
        }
    }
}

#[test]
#[ignore = "needs Redis: .ci/run durability"]
fn a_policy_for_keys_that_expire_evicts_no_task() {
    let redis = Redis::start_with("appendonly yes\nmaxmemory 1gb\nmaxmemory-policy volatile-lru");
    let store = open(&redis);
    assert_eq!(store.create("a", &record()), Ok(true));
    assert_eq!(redis.run("CONFIG SET maxmemory 1"), "OK");
    assert!(store.create("b", &record()).unwrap_err().is_full());
    assert_eq!(store.due(10, 10).unwrap(), ["a"]);
}

#[test]
#[ignore = "needs Redis: .ci/run durability"]
fn a_setting_that_changes_stops_new_tasks_and_lets_the_others_finish() {
    let _alone = alone();
    let redis = Redis::start();
    let server = serve(Adapter::Tokio, &redis.url());
    let client = connect(server.url());
    let running = start_sum(&client, 1, 1_000).unwrap();

    assert_eq!(redis.run("CONFIG SET appendonly no"), "OK");
    assert_fails(start_sum(&client, 2, 0), "The task store is unavailable");
    assert_sum(&client, &running, 1);

    assert_eq!(redis.run("CONFIG SET appendonly yes"), "OK");
    assert_sum(&client, &start_sum(&client, 3, 0).unwrap(), 3);
}

#[test]
#[ignore = "needs Redis: .ci/run durability"]
fn another_redis_at_the_same_address_is_judged_anew_and_every_setting_is_named() {
    let mut redis = Redis::start();
    let store = open(&redis);
    assert_eq!(store.create("a", &record()), Ok(true));
    redis.restart_with("maxmemory 1gb\nmaxmemory-policy allkeys-lru");
    eventually(|| store.load("a"));
    let both = "set `appendonly yes` and set `maxmemory-policy noeviction`";
    assert_fails(store.create("b", &record()), both);
}

#[test]
#[ignore = "needs Redis: .ci/run durability"]
fn the_check_needs_info_and_not_config() {
    let redis = Redis::start_with("appendonly yes\nrename-command CONFIG \"\"");
    let store = open(&redis);
    assert_eq!(store.create("a", &record()), Ok(true));
    assert_eq!(redis.run("ACL SETUSER default -info"), "OK");
    assert_fails(store.create("b", &record()), "let this user run `INFO`");
    assert_eq!(store.load("a"), Ok(Some(record())));
}

#[test]
#[ignore = "needs Redis: .ci/run durability"]
fn an_author_who_accepts_the_loss_can_use_any_redis() {
    let redis =
        Redis::start_with("maxmemory 1gb\nmaxmemory-policy allkeys-lru\nrename-command INFO \"\"");
    let options = RedisOptions::new().accept_task_loss();
    assert_eq!(check_store(&RedisStore::open_with(&redis.url(), options).unwrap()), Ok(()));
}
