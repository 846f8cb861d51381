//! Starts `loop-server`.

#![allow(dead_code, reason = "each test binary uses a part")]

#[path = "../../../src/process.rs"]
pub mod process;

use std::process::Command;

use self::process::HttpServer;

pub const LOOP_SERVER: &str = env!("CARGO_BIN_EXE_loop-server");
pub const LEGACY: &str = "2025-11-25";
pub const MODERN: &str = "2026-07-28";

pub fn http_server() -> HttpServer {
    HttpServer::of(Command::new(LOOP_SERVER).args(["--http", "127.0.0.1:0"]))
}
