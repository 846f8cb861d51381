//! The rule of [`Room`](mcp_engine::tasks::Room) in Lua, so that it is one atomic step with its write.
//!
//! A record that has no charge is counted from its next change on, as an unknown caller's.

/// Lua that defines `charge_of` and `charge`, for the hashes `charges` and `usage`.
pub(crate) const ACCOUNTS: &str = r"
    local function charge_of(id)
        local account, bytes = string.match(redis.call('HGET', charges, id) or '0 0', '(%d+) (%d+)')
        return account, tonumber(bytes)
    end
    local function charge(id, account, before, after)
        if before == after then return end
        for _, field in ipairs({account, 'all'}) do
            if redis.call('HINCRBY', usage, field, string.format('%d', after - before)) <= 0 then
                redis.call('HDEL', usage, field)
            end
        end
        if after == 0 then
            redis.call('HDEL', charges, id)
        else
            redis.call('HSET', charges, id, string.format('%s %d', account, after))
        end
    end
";

/// What `refusal` gives for a store that is full.
pub(crate) const FULL: i64 = -1;
/// What it gives for a record that could never fit.
pub(crate) const TOO_LARGE: i64 = -2;

/// Lua that defines `free_memory` and `refusal`. A write that `is_forced` ignores `maxmemory`.
///
/// A Redis that can evict other keys is always near `maxmemory`, so there only our own bytes count
/// against it. The memory in use already includes the data of the write, as an argument.
pub(crate) const RULE: &str = r"
    local function free_memory(used, size)
        local memory = redis.pcall('INFO', 'memory')
        if type(memory) ~= 'string' then return math.huge end
        local function number(name)
            return tonumber(string.match(memory, '\n' .. name .. ':(%d+)')) or 0
        end
        local most = number('maxmemory')
        if most == 0 then return math.huge end
        local policy = string.match(memory, '\nmaxmemory_policy:(%a+)')
        if policy == 'allkeys' or (policy == 'volatile'
            and string.find(redis.call('INFO', 'keyspace'), 'expires=[1-9]')) then
            return math.max(most - used, 0)
        end
        return math.max(most - number('used_memory') + number('mem_not_counted_for_evict') + size, 0)
    end
    local function refusal(account, before, after, capacity, is_new, is_forced)
        local growth = after - before
        if growth <= 0 then return nil end
        local counts = redis.call('HMGET', usage, 'all', account)
        local used, held = tonumber(counts[1]) or 0, tonumber(counts[2]) or 0
        local limit = capacity
        if not is_forced then limit = math.min(limit, used + free_memory(used, after)) end
        local common = limit - math.floor(limit / (is_new and 4 or 16))
        if not is_new and growth <= 256 then common = capacity - math.floor(capacity / 32) end
        local total, others = used + growth, math.max(held - before, 0)
        local left = math.max(limit - total, 0)
        local is_modest = others == 0 or others + after <= math.floor(left / 4)
        if total <= common or (is_modest and growth <= left) then return nil end
        return after > capacity - math.floor(capacity / 16) and -2 or -1
    end
";
