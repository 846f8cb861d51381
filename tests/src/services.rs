//! Starts Redis and nginx on free loopback ports, with the settings that `docs/deploying.md` gives.
//! It also starts tinyproxy. Whatever fails here panics.

use std::{
    fs,
    net::TcpListener,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use tempfile::TempDir;

use crate::process;

const MANUAL: &str = include_str!("../../docs/deploying.md");

/// Only turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Repeats `attempt` until it succeeds.
#[track_caller]
pub fn eventually<T, E: std::fmt::Debug>(mut attempt: impl FnMut() -> Result<T, E>) -> T {
    let began = Instant::now();
    loop {
        match attempt() {
            Ok(output) => return output,
            Err(error) => assert!(began.elapsed() < PATIENCE, "it still fails with {error:?}"),
        }
        thread::sleep(Duration::from_millis(50));
    }
}

/// A `redis-server` with a folder of its own. Dropping it ends the process.
#[derive(Debug)]
pub struct Redis {
    process: Option<Process>,
    port: u16,
    folder: TempDir,
    settings: String,
}

impl Redis {
    /// Starts one, and waits until it serves.
    pub fn start() -> Self {
        Self::start_with(block("conf"))
    }

    /// [`start`](Self::start) with these lines of `redis.conf` in place of the manual's.
    pub fn start_with(settings: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let mut redis =
            Self { process: None, port: free_port(), folder, settings: settings.into() };
        redis.restart();
        redis
    }

    /// Ends the process with no chance to save anything.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Kills it if it runs, and starts it with the same files and port.
    pub fn restart(&mut self) {
        self.kill();
        let (own, port) = ("bind 127.0.0.1\nsave \"\"\nlogfile log", self.port);
        let settings = format!("{own}\nport {port}\n{}", self.settings);
        fs::write(self.folder.path().join("redis.conf"), settings).unwrap();
        let mut command = Command::new("redis-server");
        let process = Process::start(command.arg("redis.conf"), &self.folder, "Ready to accept");
        self.process = Some(process);
    }

    /// [`restart`](Self::restart) with other settings.
    pub fn restart_with(&mut self, settings: &str) {
        self.settings = settings.into();
        self.restart();
    }

    /// [`restart`](Self::restart) with a second port, for TLS with this certificate and key in PEM.
    /// Gives the URL of that port.
    pub fn restart_with_tls(&mut self, certificate: &str, key: &str) -> String {
        fs::write(self.folder.path().join("certificate"), certificate).unwrap();
        fs::write(self.folder.path().join("key"), key).unwrap();
        let port = free_port();
        let files = "tls-cert-file certificate\ntls-key-file key\ntls-auth-clients no";
        self.restart_with(&format!("{}\ntls-port {port}\n{files}", self.settings));
        format!("rediss://127.0.0.1:{port}")
    }

    /// Its URL.
    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Runs commands, one a line, with `redis-cli`, and gives what that prints.
    pub fn run(&self, commands: &str) -> String {
        let script = self.folder.path().join("commands");
        fs::write(&script, commands).unwrap();
        let mut cli = Command::new("redis-cli");
        cli.args(["-h", "127.0.0.1", "-p", &self.port.to_string()]);
        let output = process::run(cli.stdin(fs::File::open(script).unwrap()));
        String::from_utf8_lossy(&output.stdout).trim().into()
    }
}

/// An nginx in front of three replicas. Dropping it ends the process.
#[derive(Debug)]
pub struct Nginx {
    _process: Process,
    port: u16,
    folder: TempDir,
}

impl Nginx {
    /// Starts one for the replicas at these addresses, and waits until it listens.
    pub fn start(replicas: [&str; 3]) -> Self {
        let (port, folder) = (free_port(), TempDir::new().unwrap());
        let own = format!("127.0.0.1:{port}");
        let documented = ["10.0.0.1:8000", "10.0.0.2:8000", "10.0.0.3:8000", "127.0.0.1:8080"];
        let real = replicas.into_iter().chain([&*own]);
        let site =
            documented.into_iter().zip(real).fold(block("nginx").to_owned(), |site, (old, new)| {
                assert!(site.contains(old), "the manual no longer names {old}");
                site.replace(old, new)
            });
        assert!(!site.contains("10.0.0."), "the manual names another replica");

        let scratch = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let scratch = scratch.map(|it| format!("{it}_temp_path {it};")).concat();
        let settings = format!(
            "daemon off; master_process off; pid pid; error_log log notice; events {{}}
            http {{ log_format replica $upstream_addr; access_log served replica; {scratch} {site} }}"
        );
        fs::write(folder.path().join("nginx.conf"), settings).unwrap();
        let mut command = Command::new("nginx");
        command.args(["-e", "log", "-c", "nginx.conf", "-p"]).arg(folder.path());
        Self { _process: Process::start(&mut command, &folder, "getrlimit"), port, folder }
    }

    /// The URL of the endpoint behind it.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/mcp", self.port)
    }

    /// How many requests it has passed to the replica at `address`.
    pub fn requests_to(&self, address: &str) -> usize {
        let served = fs::read_to_string(self.folder.path().join("served")).unwrap();
        served.lines().filter(|line| *line == address).count()
    }
}

/// A tinyproxy that wants credentials. Dropping it ends the process.
#[derive(Debug)]
pub struct Tinyproxy {
    _process: Process,
    port: u16,
    folder: TempDir,
}

impl Tinyproxy {
    /// Starts one, and waits until it listens.
    pub fn start(user: &str, password: &str) -> Self {
        let (port, folder) = (free_port(), TempDir::new().unwrap());
        let settings = format!(
            "Listen 127.0.0.1\nPort {port}\nLogFile \"log\"\nLogLevel Info\nBasicAuth {user} {password}\n"
        );
        fs::write(folder.path().join("tinyproxy.conf"), settings).unwrap();
        let mut command = Command::new("tinyproxy");
        command.args(["-d", "-c", "tinyproxy.conf"]);
        let process = Process::start(&mut command, &folder, "Accepting connections");
        Self { _process: process, port, folder }
    }

    /// Its host and port.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Its log, which has the first line of each request.
    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }
}

#[derive(Debug)]
struct Process(Child);

impl Process {
    /// Waits for `ready` in the file `log`. Probing the port might reach somebody else's server.
    fn start(command: &mut Command, folder: &TempDir, ready: &str) -> Self {
        let log = folder.path().join("log");
        fs::write(&log, "").unwrap();
        let child = command.current_dir(folder).stdin(Stdio::null()).spawn();
        let mut process = Self(child.unwrap_or_else(|it| panic!("cannot run {command:?}: {it}")));
        eventually(|| {
            let log = fs::read_to_string(&log).unwrap();
            assert!(process.0.try_wait().unwrap().is_none(), "{command:?} has ended: {log}");
            log.contains(ready).then_some(()).ok_or(log)
        });
        process
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.0.kill());
        drop(self.0.wait());
    }
}

/// Below the ports that the system hands out, so that no connection takes it during a restart.
fn free_port() -> u16 {
    let bind = || TcpListener::bind(("127.0.0.1", fastrand::u16(10_000..32_000)));
    eventually(bind).local_addr().unwrap().port()
}

/// The manual's first block of code in `language`.
fn block(language: &str) -> &'static str {
    let (_, rest) = MANUAL.split_once(&format!("```{language}\n")).expect("the manual has it");
    rest.split_once("```").expect("a block ends").0
}
