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
//!
//! # Access
//!
//! Each request and listener must come from the task's principal, and pass the `scopes` and `visible_to`
//! of its tool. If that tool is gone, they need all the scopes that the task's caller had.
//!
//! # Listening
//!
//! A listen stream that falls behind gets only a task's latest state. A state above 8 KiB waits while its
//! owner's unread states fill the limit `output_bytes`. A state may come twice, as when another stream on
//! the connection names the same task.
//!
//! # Rarer failures
//!
//! | Event | Outcome |
//! |---|---|
//! | A result waits for the store. | It counts against its owner's share of `running_bytes` until it is stored or its task expires. If it is over 1 KiB and the share cannot hold it, the task fails. |
//! | The change bus fails. | Each failure is reported, and the bus is tried again after a pause that grows to 8 s. |
//! | A record has a newer format. | Requests for it get -32603, and it is left for a server that can read it. |
//! | A record is damaged. | Requests for it get -32603. It is removed at expiry, if it is still JSON with a `format` and an `expires`. |
//!
//! A store may write a new task but report a failure, or answer after its deadline. The caller then gets
//! no handle, and the server removes the record as soon as the store answers. If the server finds no
//! record, it looks again after half a lease. It keeps track of 10,000 such tasks. Past that, or if the
//! server dies first, a restartable one runs with nobody waiting for it.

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
