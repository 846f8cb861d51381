//! The engine against the specification's own schemas and examples.
//!
//! They are not part of this repository. `MCP_SPEC_DIR` names a copy of the specification's
//! `schema/` folder, by an absolute path:
//!
//! ```sh
//! MCP_SPEC_DIR=/path/to/schema cargo test --workspace --test spec -- --ignored
//! ```

mod client;
mod examples;
mod offers;
mod output;
mod questions;
mod schema;
mod server;
mod transcript;

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use mcp_engine::version::Revision;
use serde_json::Value;

fn spec_dir(revision: Revision) -> PathBuf {
    let root = env::var_os("MCP_SPEC_DIR").expect("MCP_SPEC_DIR names the specification's schemas");
    Path::new(&root).join(revision.as_str())
}

fn read_json(path: &Path) -> Value {
    let bytes = fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    serde_json::from_slice(&bytes).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}
