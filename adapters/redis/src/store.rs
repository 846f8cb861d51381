//! Layout 1: a hash `PREFIX:v1:task:ID` of `version`, `due` and `data` for each record, and a sorted
//! set `PREFIX:v1:due` of their ids. Scripts keep the two in step.
//!
//! A Redis that is full refuses a script's first write if that may take memory, and never a later
//! one, so no script stops halfway. Numbers stay text, because Lua would round them.

use std::sync::LazyLock;

use mcp_engine::tasks::{Record, StoreError, TaskStore};
use redis::{FromRedisValue, Script, ToRedisArgs, Value};

use crate::{RedisStore, durability};

/// Takes the id, and the new version, due time and data.
const INSERT: &str = "
    if redis.call('EXISTS', KEYS[1]) == 1 then return 0 end
    redis.call('HSET', KEYS[1], 'version', ARGV[2], 'due', ARGV[3], 'data', ARGV[4])
    redis.call('ZADD', KEYS[2], ARGV[3], ARGV[1])
    return 1";

static CREATE: LazyLock<Script> = LazyLock::new(|| Script::new(INSERT));

static CREATE_IF_DURABLE: LazyLock<Script> =
    LazyLock::new(|| Script::new(&[durability::CHECK, INSERT].concat()));

/// Takes what `INSERT` does, and then the old version. A write that adds at most 1 KiB starts with
/// a removal, so that in a full Redis a task can still keep its lease, be cancelled, or fail.
static SWAP: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "if redis.call('HGET', KEYS[1], 'version') ~= ARGV[5] then return 0 end
        if #ARGV[4] <= redis.call('HSTRLEN', KEYS[1], 'data') + 1024 then
            redis.call('ZREM', KEYS[2], ARGV[1])
        end
        redis.call('HSET', KEYS[1], 'version', ARGV[2], 'due', ARGV[3], 'data', ARGV[4])
        redis.call('ZADD', KEYS[2], ARGV[3], ARGV[1])
        return 1",
    )
});

/// Takes the id and the version.
static REMOVE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "if redis.call('HGET', KEYS[1], 'version') ~= ARGV[2] then return 0 end
        redis.call('DEL', KEYS[1])
        redis.call('ZREM', KEYS[2], ARGV[1])
        return 1",
    )
});

/// Takes the time, the limit and what a record's key starts with. It forgets an id whose record was
/// evicted or deleted, which would otherwise head the list for ever.
static DUE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local found = {}
        for _, id in ipairs(redis.call('ZRANGEBYSCORE', KEYS[1], 0, ARGV[1], 'LIMIT', 0, ARGV[2])) do
            if redis.call('EXISTS', ARGV[3] .. id) == 1 then
                found[#found + 1] = id
            else
                redis.call('ZREM', KEYS[1], id)
            end
        end
        return found",
    )
});

impl RedisStore {
    fn key(&self, id: &str) -> String {
        format!("{}:task:{id}", self.root)
    }

    fn index(&self) -> String {
        format!("{}:due", self.root)
    }

    fn write<T: FromRedisValue>(
        &self,
        script: &Script,
        id: &str,
        rest: impl ToRedisArgs,
    ) -> Result<T, StoreError> {
        let mut call = script.key(self.key(id));
        self.pool.run(|redis| call.key(self.index()).arg(id).arg(rest).invoke(redis))
    }
}

impl TaskStore for RedisStore {
    fn create(&self, id: &str, record: &Record) -> Result<bool, StoreError> {
        let script = if self.accepts_task_loss { &CREATE } else { &CREATE_IF_DURABLE };
        match self.write(script, id, (record.version, record.due, &record.data))? {
            Value::Int(created) => Ok(created == 1),
            Value::BulkString(changes) => {
                Err(durability::refusal(&self.pool.address(), &String::from_utf8_lossy(&changes)))
            }
            _ => Err(StoreError::unavailable(
                "Redis gave neither a number nor a text for a new task",
            )),
        }
    }

    fn load(&self, id: &str) -> Result<Option<Record>, StoreError> {
        let mut read = redis::cmd("HMGET");
        read.arg(self.key(id)).arg(&["version", "due", "data"]);
        match self
            .pool
            .run(|redis| read.query::<(Option<u64>, Option<u64>, Option<Vec<u8>>)>(redis))?
        {
            (Some(version), Some(due), Some(data)) => Ok(Some(Record::new(version, due, data))),
            (None, None, None) => Ok(None),
            _ => Err(StoreError::unavailable("a record in Redis lacks a field")),
        }
    }

    fn swap(&self, id: &str, version: u64, record: &Record) -> Result<bool, StoreError> {
        self.write(&SWAP, id, (record.version, record.due, &record.data, version))
    }

    fn remove(&self, id: &str, version: u64) -> Result<bool, StoreError> {
        self.write(&REMOVE, id, version)
    }

    fn due(&self, now: u64, limit: usize) -> Result<Vec<String>, StoreError> {
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        self.pool.run(|redis| DUE.key(self.index()).arg((now, limit, self.key(""))).invoke(redis))
    }
}
