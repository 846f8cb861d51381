//! Starts the command, and the servers that it is pointed at.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use mcp_engine_tests::process::HttpServer;

pub const COMMAND: &str = env!("CARGO_BIN_EXE_mcp-engine");
pub const LEGACY: &str = "2025-11-25";
pub const MODERN: &str = "2026-07-28";

/// A program of the package `mcp-engine-tests`.
pub fn fixture(name: &str) -> PathBuf {
    let path = Path::new(COMMAND).with_file_name(format!("{name}{}", std::env::consts::EXE_SUFFIX));
    assert!(path.exists(), "`{name}` is not built: run the tests with --workspace");
    path
}

/// The command with no terminal, and a data folder that is not the user's.
pub fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(COMMAND);
    command.env("XDG_DATA_HOME", env!("CARGO_TARGET_TMPDIR")).args(arguments).stdin(Stdio::null());
    command
}

/// The words that name `fixture-server` as a child.
pub fn child() -> [Box<OsStr>; 4] {
    [OsStr::new("--"), fixture("fixture-server").as_ref(), "--runtime".as_ref(), "tokio".as_ref()]
        .map(Box::from)
}

/// `fixture-server` behind a gateway on a free port.
pub fn gateway(flags: &[&str]) -> HttpServer {
    HttpServer::of(command(&["gateway", "--http", "127.0.0.1:0"]).args(flags).args(child()))
}
