//! Layout 1: a hash `PREFIX:v1:task:ID` of `version`, `due` and `data` for each record, and a sorted
//! set `PREFIX:v1:due` of their ids. The hash `PREFIX:v1:charges` has each record's account and size,
//! and `PREFIX:v1:usage` their sums. Scripts keep them all in step.
//!
//! A Redis that is full refuses a script's first write if that may take memory, and never a later
//! one, so no script stops halfway. Numbers stay text, because Lua would round them.

use std::{sync::LazyLock, time::Duration};

use mcp_engine::tasks::{Record, StoreError, TaskStore};
use redis::{Script, ToRedisArgs, Value};

use crate::{RedisStore, durability, room};

/// The keys of every script. One that writes a record has that as a fourth.
const KEYS: &str = "local index, charges, usage, record = unpack(KEYS)";

/// Takes the id, the new version, due time and data, `max_bytes`, and the account.
const INSERT: &str = "
    if redis.call('EXISTS', record) == 1 then return 0 end
    local size = 256 + #ARGV[4]
    local refused = refusal(ARGV[6], 0, size, tonumber(ARGV[5]), true, false)
    if refused then return refused end
    redis.call('HSET', record, 'version', ARGV[2], 'due', ARGV[3], 'data', ARGV[4])
    redis.call('ZADD', index, ARGV[3], ARGV[1])
    charge(ARGV[1], ARGV[6], 0, size)
    return 1";

fn script(parts: &[&str]) -> Script {
    Script::new(&[&[KEYS, room::ACCOUNTS], parts].concat().join("\n"))
}

static CREATE: LazyLock<Script> = LazyLock::new(|| script(&[room::RULE, INSERT]));

static CREATE_IF_DURABLE: LazyLock<Script> =
    LazyLock::new(|| script(&[durability::CHECK, room::RULE, INSERT]));

/// Takes what `INSERT` does, with the old version for the account. A write that adds at most 1 KiB
/// starts with a removal, so that in a full Redis a task can still keep its lease, be cancelled, or fail.
static SWAP: LazyLock<Script> = LazyLock::new(|| {
    script(&[
        room::RULE,
        "if redis.call('HGET', record, 'version') ~= ARGV[6] then return 0 end
        local before, after = 256 + redis.call('HSTRLEN', record, 'data'), 256 + #ARGV[4]
        local account, charged = charge_of(ARGV[1])
        local is_forced = after <= before + 1024
        local refused = refusal(account, before, after, tonumber(ARGV[5]), false, is_forced)
        if refused then return refused end
        if is_forced then redis.call('ZREM', index, ARGV[1]) end
        redis.call('HSET', record, 'version', ARGV[2], 'due', ARGV[3], 'data', ARGV[4])
        redis.call('ZADD', index, ARGV[3], ARGV[1])
        charge(ARGV[1], account, charged, after)
        return 1",
    ])
});

/// Lua that defines `forget`. With the last record go the counts, and any error in them.
const FORGET: &str = "
    local function forget(id)
        redis.call('ZREM', index, id)
        local account, charged = charge_of(id)
        charge(id, account, charged, 0)
        if redis.call('EXISTS', index) == 0 then redis.call('DEL', charges, usage) end
    end";

/// Takes the id and the version.
static REMOVE: LazyLock<Script> = LazyLock::new(|| {
    script(&[
        FORGET,
        "if redis.call('HGET', record, 'version') ~= ARGV[2] then return 0 end
        redis.call('DEL', record)
        forget(ARGV[1])
        return 1",
    ])
});

/// Takes the time, the limit and what a record's key starts with. It forgets an id whose record was
/// evicted or deleted, which would otherwise head the list for ever.
static DUE: LazyLock<Script> = LazyLock::new(|| {
    script(&[
        FORGET,
        "local found = {}
        for _, id in ipairs(redis.call('ZRANGEBYSCORE', index, 0, ARGV[1], 'LIMIT', 0, ARGV[2])) do
            if redis.call('EXISTS', ARGV[3] .. id) == 1 then
                found[#found + 1] = id
            else
                forget(id)
            end
        end
        return found",
    ])
});

impl RedisStore {
    fn key(&self, id: &str) -> String {
        format!("{}:task:{id}", self.root)
    }

    fn shared_keys(&self) -> [String; 3] {
        ["due", "charges", "usage"].map(|name| format!("{}:{name}", self.root))
    }

    /// Runs a script that writes a record, and says whether it did.
    fn write(&self, script: &Script, id: &str, rest: impl ToRedisArgs) -> Result<bool, StoreError> {
        let mut call = script.key(&self.shared_keys());
        call.key(self.key(id)).arg(id).arg(rest);
        let limit = self.max_bytes;
        match self.pool.run(|redis| call.invoke(redis))? {
            Value::Int(room::FULL) => Err(StoreError::full(format_args!(
                "the task's owner has its share of `max_bytes` ({limit}), or of Redis's `maxmemory`"
            ))),
            Value::Int(room::TOO_LARGE) => Err(StoreError::too_large(format_args!(
                "a task can never fit `max_bytes` ({limit})"
            ))),
            Value::Int(written) => Ok(written == 1),
            Value::BulkString(changes) => {
                Err(durability::refusal(&self.pool.address(), &String::from_utf8_lossy(&changes)))
            }
            _ => Err(StoreError::unavailable("Redis gave neither a number nor a text for a write")),
        }
    }
}

impl TaskStore for RedisStore {
    fn create(&self, id: &str, record: &Record) -> Result<bool, StoreError> {
        let script = if self.accepts_task_loss { &CREATE } else { &CREATE_IF_DURABLE };
        let Record { version, due, data, account, .. } = record;
        self.write(script, id, (version, due, data, self.max_bytes, account))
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
        self.write(&SWAP, id, (record.version, record.due, &record.data, self.max_bytes, version))
    }

    fn remove(&self, id: &str, version: u64) -> Result<bool, StoreError> {
        self.write(&REMOVE, id, version)
    }

    fn due(&self, now: u64, limit: usize) -> Result<Vec<String>, StoreError> {
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        let mut call = DUE.key(&self.shared_keys());
        self.pool.run(|redis| call.arg((now, limit, self.key(""))).invoke(redis))
    }

    fn timeout(&self) -> Duration {
        self.pool.timeout() + Duration::from_secs(1)
    }
}
