//! Connections: made when they are needed, kept while they work, and dropped when one fails.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use mcp_engine::tasks::StoreError;
use redis::{
    Client, Connection, ConnectionAddr, ConnectionInfo, ConnectionLike, IntoConnectionInfo,
    ProtocolVersion, RedisError, RedisResult,
};

use crate::{
    RedisOptions,
    deadline::{Timed, time_left},
};

/// One for each of the engine's threads: 24 for the store, and one for the bus.
const MAX_IDLE: usize = 25;
/// A connection that has rested for longer is tried first. A write that fails is never sent again,
/// since it may have happened, so it should not be what finds out that Redis has hung up.
const TRUSTED_FOR: Duration = Duration::from_millis(250);

pub(crate) struct Pool {
    client: Client,
    timeout: Duration,
    idle: Mutex<Vec<(Connection, Instant)>>,
}

impl Pool {
    pub(crate) fn new(url: &str, options: &RedisOptions) -> Result<Self, StoreError> {
        let scheme = url.trim_start().split_once("://").map_or("", |it| it.0);
        if !cfg!(feature = "tls") && scheme.eq_ignore_ascii_case("rediss") {
            return Err(StoreError::unavailable(
                "a rediss:// URL needs the feature `tls` of mcp-engine-redis",
            ));
        }
        let info = url.into_connection_info().map_err(|_| malformed_url())?;
        // Each command that sets up a connection could wait out the whole timeout.
        let settings = info.redis_settings().clone().set_skip_set_lib_name();
        let settings = settings.set_protocol(ProtocolVersion::RESP2);
        let tcp = info.tcp_settings().clone().set_nodelay(true);
        let client = client(info.set_redis_settings(settings).set_tcp_settings(tcp), options)?;
        Ok(Self { client, timeout: options.timeout, idle: Mutex::default() })
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.timeout
    }

    pub(crate) fn address(&self) -> String {
        self.client.get_connection_info().addr().to_string()
    }

    pub(crate) fn database(&self) -> i64 {
        self.client.get_connection_info().redis_settings().db()
    }

    /// A new connection, which is not the pool's.
    pub(crate) fn connect(&self) -> RedisResult<Connection> {
        let connection = self.connect_by(Instant::now() + self.timeout)?;
        connection.set_read_timeout(Some(self.timeout))?;
        connection.set_write_timeout(Some(self.timeout))?;
        Ok(connection)
    }

    fn connect_by(&self, deadline: Instant) -> RedisResult<Connection> {
        #[cfg(feature = "tls")]
        if matches!(self.client.get_connection_info().addr(), ConnectionAddr::TcpTls { .. }) {
            crate::tls::ensure_provider();
        }
        self.client.get_connection_with_timeout(time_left(deadline)?)
    }

    /// Finding a connection and all of `work` share one timeout.
    pub(crate) fn run<T>(
        &self,
        work: impl FnOnce(&mut Timed<'_>) -> RedisResult<T>,
    ) -> Result<T, StoreError> {
        let deadline = Instant::now() + self.timeout;
        let mut connection = self.take(deadline).map_err(|cause| self.failure(&cause))?;
        let outcome = work(&mut Timed { connection: &mut connection, deadline })
            .map_err(|cause| self.failure(&cause));
        let mut idle = self.idle();
        if outcome.as_ref().is_err_and(|error| !error.is_full()) {
            // After a restart or a failover, the others are no better.
            idle.clear();
        } else if idle.len() < MAX_IDLE {
            idle.push((connection, Instant::now()));
        }
        outcome
    }

    fn take(&self, deadline: Instant) -> RedisResult<Connection> {
        let rested = self.idle().pop();
        if let Some((mut connection, since)) = rested {
            // A connection that a firewall has dropped is silent, and must leave time for a new one.
            let mut trial =
                Timed { connection: &mut connection, deadline: deadline - self.timeout / 2 };
            if since.elapsed() < TRUSTED_FOR || trial.check_connection() {
                return Ok(connection);
            }
            self.idle().clear();
        }
        self.connect_by(deadline)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(Connection, Instant)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn failure(&self, cause: &RedisError) -> StoreError {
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

fn client(info: ConnectionInfo, options: &RedisOptions) -> Result<Client, StoreError> {
    match info.addr() {
        #[cfg(feature = "tls")]
        ConnectionAddr::TcpTls { insecure: false, .. } => {
            crate::tls::client(info, options.root_certificates.as_deref())
        }
        ConnectionAddr::TcpTls { .. } => Err(malformed_url()),
        // Whoever names certificates expects them to guard the password.
        _ if options.root_certificates.is_some() => {
            Err(StoreError::unavailable("`root_certificates` needs a rediss:// URL"))
        }
        _ => Client::open(info).map_err(|_| malformed_url()),
    }
}

/// It leaves out the cause, which could quote the URL.
fn malformed_url() -> StoreError {
    StoreError::unavailable(
        "its URL must be redis[s]://[user:password@]host[:port][/database] or unix:///path",
    )
}

#[cfg(all(test, not(feature = "tls")))]
mod tests {
    #[test]
    fn a_url_with_tls_names_the_missing_feature() {
        let error = crate::RedisStore::open("rediss://127.0.0.1").unwrap_err();
        assert!(error.to_string().contains("the feature `tls`"), "{error}");
    }
}
