//! Connections: made when they are needed, kept while they work, and dropped when one fails.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use mcp_engine::tasks::StoreError;
use redis::{Client, Connection, IntoConnectionInfo, ProtocolVersion, RedisError, RedisResult};

/// One for each of the engine's threads: 16 for the store, and one for the bus.
const MAX_IDLE: usize = 17;
/// A connection that has rested for longer is tried first. A write that fails is never sent again,
/// since it may have happened, so it should not be what finds out that Redis has hung up.
const TRUSTED_FOR: Duration = Duration::from_millis(250);

pub(crate) struct Pool {
    client: Client,
    timeout: Duration,
    idle: Mutex<Vec<(Connection, Instant)>>,
}

impl Pool {
    pub(crate) fn new(url: &str, timeout: Duration) -> Result<Self, StoreError> {
        let client = url.into_connection_info().and_then(|info| {
            let protocol = info.redis_settings().clone().set_protocol(ProtocolVersion::RESP2);
            let tcp = info.tcp_settings().clone().set_nodelay(true);
            Client::open(info.set_redis_settings(protocol).set_tcp_settings(tcp))
        });
        // The cause could quote the URL.
        let client = client.map_err(|_| {
            StoreError::unavailable(
                "its URL must be redis://[user:password@]host[:port][/database] or unix:///path",
            )
        })?;
        Ok(Self { client, timeout, idle: Mutex::default() })
    }

    pub(crate) fn address(&self) -> String {
        self.client.get_connection_info().addr().to_string()
    }

    pub(crate) fn database(&self) -> i64 {
        self.client.get_connection_info().redis_settings().db()
    }

    /// A new connection, which is not the pool's.
    pub(crate) fn connect(&self) -> RedisResult<Connection> {
        let connection = self.client.get_connection_with_timeout(self.timeout)?;
        connection.set_read_timeout(Some(self.timeout))?;
        connection.set_write_timeout(Some(self.timeout))?;
        Ok(connection)
    }

    pub(crate) fn run<T>(
        &self,
        work: impl FnOnce(&mut Connection) -> RedisResult<T>,
    ) -> Result<T, StoreError> {
        let mut connection = self.take().map_err(|cause| self.failure(&cause))?;
        let outcome = work(&mut connection).map_err(|cause| self.failure(&cause));
        let mut idle = self.idle();
        if outcome.as_ref().is_err_and(|error| !error.is_full()) {
            // After a restart or a failover, the others are no better.
            idle.clear();
        } else if idle.len() < MAX_IDLE {
            idle.push((connection, Instant::now()));
        }
        outcome
    }

    fn take(&self) -> RedisResult<Connection> {
        let Some((mut connection, since)) = self.idle().pop() else { return self.connect() };
        if since.elapsed() < TRUSTED_FOR || redis::cmd("PING").exec(&mut connection).is_ok() {
            return Ok(connection);
        }
        self.idle().clear();
        self.connect()
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(Connection, Instant)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn failure(&self, cause: &RedisError) -> StoreError {
        let mut text = if cause.is_timeout() {
            format!("no reply within {:?}", self.timeout)
        } else {
            cause.to_string()
        };
        // Before Redis 7, the code of an error in a script is only in its text.
        let is_full = cause.code() == Some("OOM") || text.contains("-OOM ");
        // Redis quotes the arguments of a command that it does not know.
        let password = self.client.get_connection_info().redis_settings().password();
        if let Some(password) = password.filter(|it| !it.is_empty()) {
            text = text.replace(password, "***");
        }
        let text = format!("Redis at {}: {text}", self.address());
        if is_full { StoreError::full(text) } else { StoreError::unavailable(text) }
    }
}
