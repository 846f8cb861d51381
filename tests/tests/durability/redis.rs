//! The Redis store on its own.

use std::time::Duration;

use mcp_engine::tasks::{Record, TaskStore, check_store};
use mcp_engine_redis::{RedisOptions, RedisStore};
use mcp_engine_tests::services::{Redis, eventually};

use crate::assert_fails;

fn redis_and_store() -> (Redis, RedisStore) {
    let redis = Redis::start();
    let store = RedisStore::open(&redis.url()).unwrap();
    (redis, store)
}

fn record() -> Record {
    Record::new(1, 10, "data")
}

#[test]
#[ignore = "needs Redis: .ci/run durability"]
fn it_keeps_the_contract_and_leaves_no_key_behind() {
    let (redis, store) = redis_and_store();
    assert_eq!(check_store(&store), Ok(()));
    assert_eq!(redis.run("DBSIZE"), "0");
}

/// Every later release must read the sample, so never edit it.
#[test]
#[ignore = "needs Redis: .ci/run durability"]
fn it_reads_the_sample_of_layout_1() {
    let (redis, store) = redis_and_store();
    redis.run(include_str!("layout-1.redis"));
    assert_eq!(store.load("early"), Ok(Some(Record::new(1, 1_700_000_000_000, [0, 255]))));
    assert_eq!(store.due(u64::MAX, usize::MAX).unwrap(), ["early", "late"]);
    assert_eq!(store.swap("late", 7, &record()), Ok(true));
    assert_eq!(store.due(u64::MAX, 1).unwrap(), ["late"]);
}

#[test]
#[ignore = "needs Redis: .ci/run durability"]
fn another_prefix_is_another_store() {
    let (redis, store) = redis_and_store();
    store.create("a", &record()).unwrap();
    let other = RedisStore::open_with(&redis.url(), RedisOptions::new().prefix("other")).unwrap();
    assert_eq!(check_store(&other), Ok(()));
    assert_eq!(store.load("a"), Ok(Some(record())));
}

#[test]
#[ignore = "needs Redis: .ci/run durability"]
fn a_record_that_was_evicted_does_not_block_those_due_after_it() {
    let (redis, store) = redis_and_store();
    redis.run(include_str!("layout-1.redis"));
    assert_eq!(redis.run("DEL mcp:v1:task:early"), "1");
    assert_eq!(store.due(u64::MAX, 1), Ok(vec![]));
    assert_eq!(store.due(u64::MAX, 1).unwrap(), ["late"]);
}

#[test]
#[ignore = "needs Redis: .ci/run durability"]
fn when_full_it_takes_small_changes_and_removals_and_no_half_of_a_write() {
    let (redis, store) = redis_and_store();
    store.create("a", &record()).unwrap();
    assert_eq!(redis.run("CONFIG SET maxmemory 1"), "OK");
    assert!(store.create("b", &record()).unwrap_err().is_full());
    assert!(store.swap("a", 1, &Record::new(2, 20, [0; 2_000])).unwrap_err().is_full());
    assert_eq!(store.due(10, 10).unwrap(), ["a"]);
    assert_eq!(store.swap("a", 1, &Record::new(2, 20, [0; 1_000])), Ok(true));
    assert_eq!(store.due(20, 10).unwrap(), ["a"]);
    assert_eq!(store.remove("a", 2), Ok(true));
    assert_eq!(redis.run("DBSIZE"), "0");
}

#[test]
#[ignore = "needs Redis: .ci/run durability"]
fn a_call_that_gets_no_reply_times_out_and_its_reply_reaches_no_other() {
    let (redis, patient) = redis_and_store();
    patient.create("a", &record()).unwrap();
    let options = RedisOptions::new().timeout(Duration::from_millis(200));
    let store = RedisStore::open_with(&redis.url(), options).unwrap();

    assert_eq!(redis.run("CLIENT PAUSE 600000 WRITE"), "OK");
    assert_fails(store.remove("b", 1), "no reply within 200ms");
    assert_eq!(redis.run("CLIENT UNPAUSE"), "OK");
    assert_eq!(eventually(|| store.load("a")), Some(record()));
}

#[test]
#[ignore = "needs Redis: .ci/run durability"]
fn a_password_is_used_and_never_shown() {
    let mut redis = Redis::start();
    assert_eq!(redis.run("CONFIG SET requirepass hunter2"), "OK");
    let url = |password| redis.url().replace("//", &format!("//:{password}@"));
    let [right, wrong] = ["hunter2", "hunter3"].map(|it| RedisStore::open(&url(it)).unwrap());
    assert_eq!(right.create("a", &record()), Ok(true));

    let malformed = RedisStore::open(&(url("hunter2") + "/hunter2")).unwrap_err();
    let refused = wrong.load("a").unwrap_err();
    assert!(refused.to_string().contains("WRONGPASS"), "{refused}");
    redis.kill();
    let shown = format!("{right:?} {malformed:?} {refused:?} {:?}", right.load("a").unwrap_err());
    assert!(!shown.contains("hunter"), "{shown}");
}
