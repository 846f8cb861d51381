//! Starts the programs that tests drive from outside. Whatever fails here panics.
//! The tests of `loop-server` include this file, so it uses only the standard library.

use std::{
    env,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    thread,
};

/// What a server writes to standard error, before its URL, once it listens.
pub const LISTENING: &str = "listening on ";

/// A server process on a free loopback port. Dropping it ends the process.
#[derive(Debug)]
pub struct HttpServer {
    child: Child,
    url: String,
}

impl HttpServer {
    /// Starts a program that gives its URL as the fixtures do, and waits until it listens. What it
    /// writes to standard error becomes the test's output.
    pub fn of(command: &mut Command) -> Self {
        let mut child = command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        let stderr = BufReader::new(child.stderr.take().expect("it is piped"));
        let mut server = Self { child, url: String::new() };

        let mut lines =
            stderr.lines().map_while(Result::ok).inspect(|it| eprintln!("server: {it}"));
        let url = lines.find_map(|line| line.strip_prefix(LISTENING).map(String::from));
        server.url = url.expect("the server ended before it listened");
        thread::spawn(move || lines.for_each(drop));
        server
    }

    /// The URL of its endpoint.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The id of its process.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Its host and port.
    pub fn address(&self) -> &str {
        self.url.split('/').nth(2).expect("a URL has an authority")
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}

/// Runs a script under `tests/interop/` with Node. Any server in it listens on loopback alone.
pub fn node(script: &str) -> Command {
    let mut command = interpreter("MCP_INTEROP_NODE", "node");
    command.arg("--require").arg(in_interop("loopback.cjs")).arg(in_interop(script));
    command
}

/// Runs a script under `tests/interop/` with Python.
pub fn python(script: &str) -> Command {
    let mut command = interpreter("MCP_INTEROP_PYTHON", "python3");
    command.arg(in_interop(script));
    command
}

/// Runs `command` to its end, whatever its exit status.
pub fn run(command: &mut Command) -> Output {
    command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"))
}

fn interpreter(variable: &str, default: &str) -> Command {
    Command::new(env::var_os(variable).unwrap_or_else(|| default.into()))
}

fn in_interop(file: &str) -> PathBuf {
    let mut folders =
        Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().map(|it| it.join("interop"));
    folders.find(|it| it.is_dir()).expect("the package is within `tests/`").join(file)
}
