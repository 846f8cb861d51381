//! Tool calls that outlive their request, their connection and their process (SEP-2663).
//!
//! Mark a tool with [`Tool::task`](crate::Tool::task), and change nothing else. Tasks are kept in
//! memory unless [`TaskOptions::store`] names another [`TaskStore`].
//!
//! ```
//! use mcp_engine::{Server, Tool, tasks::TaskMode};
//!
//! let report = Tool::new(|| "42 pages").task(TaskMode::new().restartable());
//! Server::builder("reports", "1.0.0").tool("report", report).build()?;
//! # Ok::<(), mcp_engine::BoxError>(())
//! ```

mod contract;
mod memory;
mod options;
mod store;
pub use self::{
    contract::{BrokenPromise, check_store},
    memory::MemoryStore,
    options::{TaskMode, TaskOptions},
    store::TaskStore,
};
pub use crate::machine::tasks::{Ending, Record, Room, StoreError, StoredTask, Sweep};
