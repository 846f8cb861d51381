//! Reads the lists of MCP servers that Claude Desktop, Claude Code, Cursor and VS Code keep.
//!
//! ```
//! use mcp_engine_config::{Config, Host, Transport};
//!
//! let text = r#"{"mcpServers": {
//!     // Comments and trailing commas are fine.
//!     "notes": {"url": "https://${NOTES_HOST}/mcp"},
//! }}"#;
//! let host = Host::new().variable("NOTES_HOST", "notes.example.com");
//! let config = Config::parse("mcp.json", text, &host)?;
//! let Transport::Http(notes) = &config.get("notes").unwrap().transport else { panic!() };
//! assert_eq!(notes.url, "https://notes.example.com/mcp");
//! # Ok::<(), mcp_engine_config::ConfigError>(())
//! ```
//!
//! Reading is pure: variables, folders and other files come from a [`Host`]. [`Config::load`] uses
//! this process as the host. Each adapter's `connect_all`, behind its feature `config`, connects to
//! the servers.

#![warn(clippy::exhaustive_enums, clippy::exhaustive_structs)]

mod config;
#[cfg(feature = "connect")]
mod connect;
mod document;
mod entry;
mod env_file;
mod error;
mod fields;
mod host;
mod reader;
mod secrets;
mod system;
mod variables;

#[cfg(feature = "connect")]
pub use self::connect::{Connector, Servers};
pub use self::{
    config::Config,
    entry::{Endpoint, Entry, Launch, Transport},
    error::{ConfigError, Fault},
    host::{Host, Input},
};
