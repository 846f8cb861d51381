//! Holds the fixtures, with default limits, to the bounds on memory in `docs/limits.md`.
//!
//! `.ci/run limits` runs the quick rows. `.ci/run floods` runs them all, partly optimized, and prints
//! the peaks. `MCP_FIXTURES` names another folder of fixtures, such as `target/release`.

#![cfg(target_os = "linux")]

/// Turns each function of an [`Adapter`] into an ignored test that runs it on all three.
macro_rules! rows {
    ($(fn $name:ident($adapter:ident) $body:block)*) => {$(
        #[test]
        #[ignore = "it is slow; run `.ci/run floods`"]
        fn $name() {
            for $adapter in Adapter::ALL $body
        }
    )*};
}

mod client;
mod http;
#[expect(dead_code, reason = "it is shared with another test binary")]
#[path = "../adapters/peer.rs"]
mod peer;
mod stdio;

use std::{
    env, fs,
    io::{self, BufRead, BufReader, Read, Write},
    path::Path,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use mcp_engine_tests::adapter::Adapter;
use serde_json::{Value, json};

use self::peer::{PATIENCE, call, initialize, legacy, text};

const MIB: usize = 1 << 20;
const BURST: u64 = 200_000;
/// How long a peer that floods reads nothing.
const DEAFNESS: Duration = Duration::from_secs(5);

/// The fixture of that name in the folder `MCP_FIXTURES`, or else the one that was `built` with us.
fn fixture(built: &str, adapter: Adapter) -> Command {
    let name = Path::new(built).file_name().unwrap();
    let program = env::var_os("MCP_FIXTURES").map_or(built.into(), |it| Path::new(&it).join(name));
    let mut command = Command::new(program);
    command.args(["--runtime", &adapter.to_string()]);
    command
}

fn server(adapter: Adapter) -> Command {
    fixture(env!("CARGO_BIN_EXE_fixture-server"), adapter)
}

/// A server that keeps no freed block of any size, so that what it holds is its own doing.
fn frugal_server(adapter: Adapter) -> Command {
    let mut command = server(adapter);
    command.env("MALLOC_MMAP_THRESHOLD_", "131072");
    command
}

/// Ends when it is dropped.
struct Process(Child);

impl Process {
    fn status(&self) -> String {
        fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap()
    }

    /// The bytes that it holds now.
    fn held(&self) -> usize {
        bytes_in(&self.status(), "RssAnon:")
    }

    fn peak(&self) -> usize {
        bytes_in(&self.status(), "VmHWM:")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.0.kill());
        drop(self.0.wait());
    }
}

fn bytes_in(status: &str, field: &str) -> usize {
    let line = status.lines().find_map(|line| line.strip_prefix(field));
    let kib = line.unwrap_or_else(|| panic!("no {field} in {status}")).trim_end_matches("kB");
    kib.trim().parse::<usize>().unwrap() * 1024
}

#[track_caller]
fn assert_within(what: impl std::fmt::Debug, bytes: usize, mebibytes: usize) {
    let test = thread::current().name().unwrap_or_default().to_owned();
    let figure = format!("{test} {what:?}: {:.1} of {mebibytes} MiB", bytes as f64 / MIB as f64);
    println!("{figure}");
    assert!(bytes <= mebibytes * MIB, "{figure}");
}

#[track_caller]
fn assert_mentions(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "no {part} in {text:.500}");
}

fn echo(id: u64, text: &str) -> Value {
    call(id, "echo", json!({"text": text}))
}

/// The parameters of a call for an image of 8 MiB, which a server has with `--bulk`.
fn image() -> Value {
    json!({"name": "image", "arguments": {"bytes": 8 * MIB}})
}

#[track_caller]
fn assert_is_image(response: &Value) {
    assert!(response["result"]["content"][0]["data"].as_str().is_some_and(|it| it.len() > 8 * MIB));
}

/// A call with `json` among its arguments.
fn carrying(json: &str) -> String {
    echo(1, "?").to_string().replace(r#""?""#, json)
}

fn nested() -> String {
    "[".repeat(100_000) + &"]".repeat(100_000)
}

fn zeros() -> String {
    format!("[{}0]", "0,".repeat(15 * MIB / 2))
}

fn write_gibibyte(out: &mut impl Write, piece: &str) -> io::Result<()> {
    (0..1024).try_for_each(|_| out.write_all(piece.as_bytes()))
}

/// The texts of a burst of calls, each of which echoes its id.
fn burst() -> impl Iterator<Item = String> {
    let pattern = echo(987_654_321, "987654321").to_string();
    (0..BURST).map(move |id| pattern.replace("987654321", &id.to_string()))
}

fn assert_answers_burst(mut next: impl FnMut() -> Value) {
    let mut is_answered = vec![false; BURST as usize];
    for _ in 0..BURST {
        let response = next();
        let id = response["id"].as_u64().unwrap();
        assert_eq!(text(&response), id.to_string());
        assert!(!std::mem::replace(&mut is_answered[id as usize], true), "{id} came twice");
    }
}

fn never_ending(id: u64) -> Value {
    legacy(id, "tools/call", json!({"name": "sleep", "arguments": {"ms": 86_400_000}}))
}

/// The head of an HTTP message, which is empty once the peer has hung up.
fn read_head(from: &mut impl BufRead) -> io::Result<String> {
    let mut head = String::new();
    while from.read_line(&mut head)? > "\r\n".len() {}
    Ok(head)
}

fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}

fn read_body(from: &mut impl Read, head: &str) -> io::Result<Value> {
    let mut body = vec![0; header(head, "content-length").map_or(0, |it| it.parse().unwrap())];
    from.read_exact(&mut body)?;
    Ok(serde_json::from_slice(&body).unwrap_or_default())
}
