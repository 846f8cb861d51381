//! The Skills extension of MCP (SEP-2640): serves a folder of Agent Skills from an `mcp-engine`
//! server. With the feature `client`, `UseSkills` lists a server's skills and verifies their files.
//!
//! ```
//! use mcp_engine::Server;
//! use mcp_engine_skills::ServeSkills;
//!
//! # let temporary = tempfile::tempdir()?;
//! # let folder = temporary.path();
//! std::fs::create_dir(folder.join("refunds"))?;
//! let text = "---\nname: refunds\ndescription: Refund an order\n---\nCheck the receipt first.\n";
//! std::fs::write(folder.join("refunds/SKILL.md"), text)?;
//!
//! Server::builder("shop", "1.0.0").skills(folder).build()?;
//! # Ok::<(), mcp_engine::BoxError>(())
//! ```
//!
//! Every file is read once, before the server is built. No request reaches the file system, and
//! what is served always matches its digest.

#![warn(clippy::exhaustive_enums, clippy::exhaustive_structs)]

#[cfg(feature = "client")]
mod client;
mod frontmatter;
#[cfg(feature = "server")]
mod server;
pub mod wire;

#[cfg(feature = "client")]
pub use self::client::{LoadedSkill, Mismatch, RemoteSkill, SkillError, SkillList, UseSkills};
pub use self::frontmatter::{Frontmatter, FrontmatterError};
#[cfg(feature = "server")]
pub use self::server::{LoadError, LoadFault, ServeSkills, Skills};
