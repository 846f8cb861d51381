//! The messages of all five revisions, as owned and tolerant types. Data only: no state, no I/O.
//!
//! Each struct is the union of its forms in every revision. `new` takes the required fields, and
//! each optional field has a setter of its own name. Fields this crate does not know are kept in
//! `extra`, and content stays [`Value`](serde_json::Value), so both survive a decode and encode.
//!
//! ```
//! use mcp_engine_core::wire::{CallToolResult, content};
//!
//! let result = CallToolResult::new([content::text("No such city")]).is_error(true);
//! assert!(result.failed());
//! assert_eq!(result.text(), "No such city");
//! ```

#[macro_use]
mod define;

pub mod apps;
mod capabilities;
mod completion;
pub mod content;
mod error;
mod id;
mod input_request;
mod lenient;
mod lifecycle;
mod message;
pub mod meta;
pub mod method;
mod notifications;
mod prompts;
mod questions;
mod resources;
mod shared;
mod tasks;
mod tools;

pub use self::lenient::from_peer;
pub(crate) use self::lenient::{from_peer_text, mend_schema};
pub use self::{
    capabilities::*, completion::*, error::*, id::*, input_request::*, lifecycle::*, message::*,
    notifications::*, prompts::*, questions::*, resources::*, shared::*, tasks::*, tools::*,
};
pub use crate::version::{self, *};

/// A JSON object.
pub type Object = serde_json::Map<String, serde_json::Value>;
