//! Whether a Redis would keep a new task. The script that adds a task asks first, so neither a
//! changed setting nor a failover can come between the two. It reads `INFO`, since hosted services
//! often disable `CONFIG`.

use mcp_engine::tasks::StoreError;

/// Lua that ends its script with the changes that Redis needs, as text, if it needs any.
///
/// Redis evicts only at `maxmemory`, where 0 is no limit. A `volatile-*` policy takes only keys
/// that expire, and ours never do. Whatever `INFO` leaves out counts as unsafe.
pub(crate) const CHECK: &str = r"
    local persistence = redis.pcall('INFO', 'persistence')
    local memory = redis.pcall('INFO', 'memory')
    if type(persistence) ~= 'string' or type(memory) ~= 'string' then
        return 'let this user run `INFO`, which shows whether it would'
    end
    local function field(section, name)
        local _, colon = string.find(section, '\n' .. name .. ':', 1, true)
        return colon and string.match(section, '^[^\r\n]*', colon + 1) or 'unknown'
    end

    local changes = {}
    if field(persistence, 'aof_enabled') ~= '1' then
        table.insert(changes, 'set `appendonly yes`')
    end
    local policy = field(memory, 'maxmemory_policy')
    local spares_our_keys = policy == 'noeviction' or string.find(policy, '^volatile%-')
    if field(memory, 'maxmemory') ~= '0' and not spares_our_keys then
        table.insert(changes, 'set `maxmemory-policy noeviction` (it is ' .. policy .. ')')
    end
    if #changes > 0 then return table.concat(changes, ' and ') end
";

/// The error for the `changes` that [`CHECK`] gave.
pub(crate) fn refusal(address: &str, changes: &str) -> StoreError {
    StoreError::unavailable(format_args!(
        "Redis at {address} gets no new task, since it might not keep it: {changes}, \
         or accept that with `RedisOptions::accept_task_loss`"
    ))
}
