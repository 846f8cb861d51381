//! The Model Context Protocol as a pure state machine, with an authoring API that needs no runtime.
//!
//! A `Server`'s tools are plain functions, and the `server` module starts there. The adapters
//! `mcp-engine-tokio`, `mcp-engine-smol` and `mcp-engine-blocking` run it. For a loop of your own,
//! start at [`machine`], which comes from `mcp-engine-core` as [`wire`] and [`codec`] do.
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | none | [`wire`], [`version`], [`codec`] and [`machine`] |
//! | `server` (default) | the authoring API, with generated and checked schemas |
//! | `resources` (default) | resources and their templates in the authoring API |
//! | `questions` (default) | elicitation, sampling and roots in the authoring API |
//! | `tasks` (default) | tool calls as durable tasks, and changes that reach other replicas |
//! | `system` (default) | the system's clock, entropy and threads as the default runtime |
//! | `validation` | checks of schemas that were written by hand, and of rare keywords |
//! | `client` | the typed client, and `validation` with it |
//! | `http` | Streamable HTTP, as a service that any HTTP server can run |
//! | `http-client` | the client over HTTP, given a way to make requests |
//! | `oauth` | OAuth 2.1 for that client |
//! | `gateway` | other servers' tools, resources and prompts, forwarded through a client |
//! | `anyhow` | handlers that return `anyhow::Result`, and `?` on a `HandlerError` in them |
//! | `tracing` | a span for each request |
//! | `testing` | a fake clock, the invariants, and tests of a server with no transport |
//! | `arbitrary` | fuzzing a server of your own |
//!
//! # Panics
//!
//! No input from a peer causes one. A panic in a handler, provider or hook is caught, and the
//! request is answered, unless the program is built with `panic = "abort"`.

#![warn(clippy::exhaustive_enums, clippy::exhaustive_structs)]

#[cfg(feature = "client")]
pub mod client;

#[cfg(feature = "server")]
pub mod runtime;

#[cfg(feature = "server")]
pub mod server;
#[cfg(feature = "tasks")]
pub mod tasks;
#[cfg(feature = "testing")]
pub mod testing;

#[cfg(feature = "server")]
pub mod transport;
pub use mcp_engine_core::{BoxError, Limits, Now, Tick, codec, machine, version, wire};
#[cfg(feature = "server")]
pub use mcp_engine_core::{Patch, schema};

#[cfg(feature = "client")]
#[doc(no_inline)]
pub use self::client::Client;

#[cfg(feature = "server")]
#[doc(no_inline)]
pub use self::server::{Context, HandlerError, Json, Prompt, Server, State, Tool, ToolResult};
#[cfg(feature = "resources")]
#[doc(no_inline)]
pub use self::server::{Resource, ResourceTemplate};

/// OAuth 2.1 for a client. Most programs hand an [`OAuthConfig`](oauth::OAuthConfig) to
/// [`client::OAuth`], which does the rest. [`Flow`](oauth::Flow) is the pure machine beneath.
#[cfg(feature = "oauth")]
pub mod oauth {
    pub use mcp_engine_core::oauth::*;

    pub use crate::client::{CredentialStore, MemoryCredentialStore, RecordLock};
}
