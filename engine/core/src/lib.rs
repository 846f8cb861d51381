//! All of the Model Context Protocol as pure state machines. Messages, time and entropy go in;
//! messages and effects come out. Nothing here waits, does I/O or reads a clock.
//!
//! # The run loop
//!
//! A [`ServerMachine`](machine::ServerMachine) takes frames and the time, and gives back effects
//! and bytes. Whoever owns it repeats four steps:
//!
//! 1. While it wants input, give it the frames that have arrived.
//! 2. Act on its effects: run each call and respond to it, now or later.
//! 3. Write what it has to transmit.
//! 4. Unless it now wants frames that are still waiting, sleep until there is more input, a call
//!    has finished, or its timeout is due.
//!
//! The crate `mcp-engine` runs that loop for handlers that are plain functions, and uses nothing but
//! what is documented here.
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | none | [`wire`], [`version`], [`codec`] and the two [`machine`]s |
//! | `schema` (default) | typed tools, prompts and templates, with generated and checked schemas |
//! | `questions` (default) | elicitation, sampling and roots for both eras, with sealed state |
//! | `tasks` | the transitions of a task, and its stored form |
//! | `http` | the server's side of Streamable HTTP |
//! | `http-client` | the client's side |
//! | `oauth` | OAuth 2.1 for that client |
//! | `validation` | checks of schemas that were written by hand or come from a peer |
//! | `audit` | a check of all that your loop sends, for its tests |

#![warn(clippy::exhaustive_enums, clippy::exhaustive_structs)]

#[cfg(feature = "audit")]
pub mod audit;
pub mod codec;
mod gather;
#[cfg(feature = "http")]
mod http;
mod limits;
pub mod machine;
#[cfg(feature = "oauth")]
pub mod oauth;
#[cfg(feature = "schema")]
pub mod schema;

mod time;
pub mod version;
pub mod wire;

#[cfg(feature = "schema")]
pub use self::schema::Patch;
pub use self::{
    limits::Limits,
    time::{Now, Tick},
};

/// Any error that can cross threads.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
