//! Shares tasks and changes among the replicas of a server, through Redis. It works with every
//! adapter, and brings no runtime.
//!
//! ```
//! use mcp_engine::{Server, tasks::TaskOptions};
//! use mcp_engine_redis::RedisStore;
//!
//! let redis = RedisStore::open("redis://127.0.0.1:6379")?;
//! let tasks = TaskOptions::new().store(redis.clone());
//! let server = Server::builder("reports", "1.0.0").tasks(tasks).change_bus(redis);
//! # Ok::<(), mcp_engine::BoxError>(())
//! ```
//!
//! The store takes new tasks only while Redis has `appendonly yes` and cannot evict its keys, unless
//! you [accept the loss](RedisOptions::accept_task_loss). To survive a crash of the whole machine,
//! also set `appendfsync always`, which Redis does not report.
//!
//! It speaks to one primary, and knows neither Cluster nor Sentinel. The feature `tls` adds
//! `rediss://`. That uses the default provider of rustls, and installs ring if there is none.

mod bus;
mod deadline;
mod durability;
mod pool;
mod room;
mod store;
#[cfg(feature = "tls")]
mod tls;

use std::{fmt, sync::Arc, time::Duration};

use mcp_engine::tasks::StoreError;

use self::pool::Pool;

/// Part of every name, so that a release never misreads another's keys.
const LAYOUT: u32 = 1;

/// The settings of a [`RedisStore`].
#[derive(Clone, Debug)]
#[must_use]
pub struct RedisOptions {
    prefix: String,
    timeout: Duration,
    max_bytes: u64,
    root_certificates: Option<Vec<u8>>,
    accepts_task_loss: bool,
}

impl Default for RedisOptions {
    fn default() -> Self {
        Self {
            prefix: "mcp".into(),
            timeout: Duration::from_secs(5),
            max_bytes: 1 << 30,
            root_certificates: None,
            accepts_task_loss: false,
        }
    }
}

impl RedisOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// What the names of its keys and its channel start with. Replicas must agree on it, and other
    /// servers in the same database must differ. Default: `mcp`.
    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), ..self }
    }

    /// How long one operation may take, with connecting, up to a day. Default: 5 s.
    pub fn timeout(self, timeout: Duration) -> Self {
        let day = Duration::from_secs(24 * 60 * 60);
        Self { timeout: timeout.clamp(Duration::from_millis(1), day), ..self }
    }

    /// How much its tasks may hold, which callers share by the rule of [`Room`](mcp_engine::tasks::Room).
    /// What `maxmemory` leaves is the limit if that is less. Replicas should agree on it. Default: 1 GiB.
    pub fn max_bytes(self, limit: u64) -> Self {
        Self { max_bytes: limit, ..self }
    }

    /// Trusts only these certificates, in PEM, for a `rediss://` URL. Default: those of the system.
    #[cfg(feature = "tls")]
    pub fn root_certificates(self, pem: impl Into<Vec<u8>>) -> Self {
        Self { root_certificates: Some(pem.into()), ..self }
    }

    /// Takes new tasks even on a Redis that has no append-only file, may evict them, or does not
    /// answer `INFO`. A client may then hold the handle of a task that is gone. Default: such a
    /// Redis gets no new task, and the error names the setting to change.
    pub fn accept_task_loss(self) -> Self {
        Self { accepts_task_loss: true, ..self }
    }
}

/// A [`TaskStore`](mcp_engine::tasks::TaskStore) and a [`ChangeBus`](mcp_engine::server::ChangeBus)
/// in one Redis. Clones share their connections.
///
/// | Name in Redis | Holds |
/// |---|---|
/// | `PREFIX:v1:task:ID` | a hash of `version`, `due` and `data` |
/// | `PREFIX:v1:due` | a sorted set of the ids, by when each next needs attention |
/// | `PREFIX:v1:charges`, `PREFIX:v1:usage` | whose room each task takes, and how much each caller holds |
/// | `PREFIX:v1:changes:DATABASE` | the channel of changes |
#[derive(Clone)]
pub struct RedisStore {
    pool: Arc<Pool>,
    /// The prefix, and then the layout.
    root: Arc<str>,
    max_bytes: u64,
    accepts_task_loss: bool,
}

impl RedisStore {
    /// A store at `redis://[user:password@]host[:port][/database]` or `unix:///path`, or with the
    /// feature `tls` at `rediss://…`. It connects when it is used, and again after a failure, so a
    /// server can start while Redis is down.
    ///
    /// # Errors
    /// If the URL has none of those forms, or the certificates are unreadable.
    /// No error holds its password.
    pub fn open(url: &str) -> Result<Self, StoreError> {
        Self::open_with(url, RedisOptions::new())
    }

    /// [`open`](Self::open) with other settings.
    ///
    /// # Errors
    /// As `open`.
    pub fn open_with(url: &str, options: RedisOptions) -> Result<Self, StoreError> {
        let root = format!("{}:v{LAYOUT}", options.prefix).into();
        let pool = Arc::new(Pool::new(url, &options)?);
        Ok(Self {
            pool,
            root,
            max_bytes: options.max_bytes,
            accepts_task_loss: options.accepts_task_loss,
        })
    }
}

impl fmt::Debug for RedisStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RedisStore")
            .field("address", &self.pool.address())
            .field("keys", &self.root)
            .finish_non_exhaustive()
    }
}
