//! The Skills extension of MCP (SEP-2640): serves a folder of Agent Skills from an `mcp-engine`
//! server.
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

mod frontmatter;
mod server;
pub mod wire;

pub use self::{
    frontmatter::{Frontmatter, FrontmatterError},
    server::{LoadError, LoadFault, ServeSkills, Skills},
};
