//! How callers share a Redis.

use mcp_engine::tasks::{MemoryStore, Record, StoreError, TaskStore};
use mcp_engine_redis::{RedisOptions, RedisStore};
use mcp_engine_tests::services::Redis;

use crate::random;

fn sized(version: u64, size: usize, account: u64) -> Record {
    Record::new(version, 10, vec![0; size]).with_account(account)
}

#[test]
#[ignore = "needs Redis: .ci/run durability"]
fn two_replicas_take_and_refuse_exactly_what_the_memory_store_does() {
    let redis = Redis::start_with("appendonly yes");
    let open = || RedisStore::open_with(&redis.url(), RedisOptions::new().max_bytes(40_000));
    let replicas = [open().unwrap(), open().unwrap()];
    let memory = MemoryStore::new(40_000);
    let mut random = random();
    for _ in 0..3_000 {
        let id = random.u8(..60).to_string();
        let size = 1 << random.u8(6..17);
        let account = [1, 1, u64::MAX, random.u64(..20)][random.usize(..4)];
        let record = sized(1, random.usize(..size), account);
        let step = random.u8(..8);
        let write = |store: &dyn TaskStore| {
            let outcome = match step {
                0 => store.remove(&id, 1),
                1..4 => store.create(&id, &record),
                _ => store.swap(&id, 1, &record),
            };
            outcome.map_err(|it: StoreError| (it.is_full(), it.is_too_large()))
        };
        assert_eq!(write(&replicas[random.usize(..2)]), write(&memory));
    }
}

#[test]
#[ignore = "needs Redis: .ci/run durability"]
fn one_account_leaves_some_of_maxmemory_to_another() {
    let redis = Redis::start_with("appendonly yes\nmaxmemory 16mb");
    let store = RedisStore::open(&redis.url()).unwrap();
    let create = |n: &usize| store.create(&n.to_string(), &sized(1, 100_000, 1));
    let count = (0..).take_while(|n| create(n).is_ok()).count();
    let grown = (0..count).filter(|n| store.swap(&n.to_string(), 1, &sized(2, 200_000, 1)).is_ok());
    assert!((1..count).contains(&grown.count()));
    assert!(store.create("greedy", &sized(1, 10, 1)).unwrap_err().is_full());
    assert_eq!(store.create("modest", &sized(1, 500, 2)), Ok(true));
    assert_eq!(store.swap("modest", 1, &sized(2, 20_000, 2)), Ok(true));
}

#[test]
#[ignore = "needs Redis: .ci/run durability"]
fn a_record_that_was_evicted_is_no_longer_charged() {
    let redis = Redis::start();
    let store = RedisStore::open(&redis.url()).unwrap();
    store.create("a", &sized(1, 1_000, 1)).unwrap();
    store.create("b", &sized(1, 44, 2)).unwrap();
    assert_eq!(redis.run("DEL mcp:v1:task:a"), "1");
    assert_eq!(store.due(10, 10).unwrap(), ["b"]);
    assert_eq!(redis.run("HMGET mcp:v1:usage all 1 2"), "300\n\n300");
}
