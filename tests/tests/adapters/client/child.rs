//! Child processes: `fixture-server` behind shell scripts that misbehave.

use std::{
    collections::BTreeMap,
    env,
    fs::{self, File},
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
    process::{self, Command, Stdio},
    sync::atomic::{AtomicUsize, Ordering},
};

use mcp_engine::client::ClientErrorKind;
use mcp_engine_blocking::Program;
use rustix::process::{Pid, test_kill_process};
use serde_json::Value;

use super::*;

const SERVER: &str = env!("CARGO_BIN_EXE_fixture-server");

/// In `script`, `serve` runs the server to its end.
fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &format!("serve() {{ '{SERVER}' --runtime blocking; }}; {script}")]);
    command
}

fn fixture_client(adapter: Adapter, tool: &str, input: &str, child: &Command) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fixture-client"));
    command.args(["--runtime", &adapter.to_string(), "call", tool, input, "--"]);
    command.arg(child.get_program()).args(child.get_args());
    command
}

/// A named pipe that a script and all that it starts hold open. Its end shows that they are gone.
struct Family {
    pipe: PathBuf,
    news: mpsc::Receiver<String>,
}

impl Family {
    fn new() -> Self {
        static MINTED: AtomicUsize = AtomicUsize::new(0);
        let name = format!("family-{}-{}", process::id(), MINTED.fetch_add(1, Ordering::Relaxed));
        let pipe = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
        let ((sender, news), path) = (mpsc::channel(), pipe.clone());
        thread::spawn(move || {
            let mut lines = BufReader::new(File::open(path).unwrap()).lines();
            lines.try_for_each(|line| sender.send(line.unwrap()))
        });
        Self { pipe, news }
    }

    /// What `script` writes to descriptor 3 becomes news.
    fn shell(&self, script: &str) -> Command {
        shell(&format!("exec 3>'{}'; {script}", self.pipe.display()))
    }

    /// The next line, or `None` once all are gone.
    fn news(&self) -> Option<String> {
        let news = self.news.recv_timeout(PATIENCE);
        assert_ne!(news, Err(mpsc::RecvTimeoutError::Timeout), "a process was left behind");
        news.ok()
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.pipe);
    }
}

/// Serves only a client that starts with `initialize`, so the first start dies of the probe.
const DIES_OF_THE_PROBE: &str = r#"read -r first
    case $first in *'"initialize"'*) ;; *) exit 1 ;; esac
    { printf '%s\n' "$first"; cat; } | serve"#;

/// A child that is started twice, and writes down its environment each time.
struct Witness(tempfile::TempDir);

impl Witness {
    fn new() -> Self {
        Self(tempfile::TempDir::new().unwrap())
    }

    fn script(&self) -> String {
        format!("/usr/bin/env >'{}'/start-$$; {DIES_OF_THE_PROBE}", self.0.path().display())
    }

    /// What both starts saw, without the variables that a shell sets for itself.
    fn environment(&self) -> BTreeMap<String, String> {
        let mut starts = Vec::new();
        for file in fs::read_dir(&self.0).unwrap() {
            let text = fs::read_to_string(file.unwrap().path()).unwrap();
            let variables = text.lines().filter_map(|line| line.split_once('='));
            let given =
                variables.filter(|(name, _)| !["PWD", "OLDPWD", "SHLVL", "_"].contains(name));
            starts
                .push(BTreeMap::from_iter(given.map(|(name, value)| (name.into(), value.into()))));
        }
        assert_eq!(starts.len(), 2);
        assert!(starts[0] == starts[1], "the second start saw another environment");
        starts.remove(0)
    }
}

/// Cargo sets these in a test's own process, which cannot safely set any itself.
const OURS: [&str; 2] = ["CARGO_PKG_NAME", "CARGO_PKG_VERSION"];

/// Neither the launcher nor its other child heeds the end of input, or TERM.
const STUBBORN: &str = "trap '' TERM; sleep 100 & echo $$ >&3; serve; wait";

on_every_adapter! {
    fn noise_on_standard_output_is_skipped(adapter) {
        let client = connect(adapter, shell(r"printf 'Starting...\n\377\n{}\n'; serve")).unwrap();
        assert_eq!(client.server().revision, MODERN);
        assert_echoes(&client);
    }

    fn a_child_that_the_probe_kills_is_started_again(adapter) {
        let client = connect(adapter, shell(DIES_OF_THE_PROBE)).unwrap();
        assert_eq!(client.server().revision, LEGACY);
        assert_echoes(&client);
    }

    fn a_child_is_found_on_the_path_and_inherits_only_what_programs_need(adapter) {
        let witness = Witness::new();
        let programs = tempfile::TempDir::new().unwrap();
        std::os::unix::fs::symlink("/bin/sh", programs.path().join("only-here")).unwrap();
        let path = format!("{}:/usr/bin:/bin", programs.path().display());
        let mut child = Command::new("only-here");
        child.args(shell(&witness.script()).get_args());

        let mut client = fixture_client(adapter, "add", r#"{"a":2,"b":3}"#, &child);
        let needed = [("HOME", "/home/ada"), ("PATH", &path), ("USER", "ada")];
        let withheld = [("API_KEY", "secret"), ("home", "secret"), ("TERM", "() { :; }")];
        let output = client.env_clear().envs(needed).envs(withheld).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let needed = needed.map(|(name, value)| (name.into(), value.into()));
        assert_eq!(witness.environment(), BTreeMap::from(needed));
    }

    fn a_child_gets_what_its_command_sets_and_not_what_it_removes(adapter) {
        let witness = Witness::new();
        let mut command = shell(&witness.script());
        command.env("TOKEN", "given").env(OURS[0], "replaced").env_remove("HOME");
        connect(adapter, command).unwrap();
        let seen = witness.environment();
        assert_eq!([&seen["TOKEN"], &seen[OURS[0]]], ["given", "replaced"]);
        assert_eq!(seen["PATH"], env::var("PATH").unwrap());
        for withheld in ["HOME", OURS[1]] {
            assert!(env::var_os(withheld).is_some() && !seen.contains_key(withheld), "{withheld}");
        }
    }

    fn a_cleared_environment_stays_clear_even_with_inherit_env(adapter) {
        for configure in [|program| program, Program::inherit_env] {
            let witness = Witness::new();
            let mut command = shell(&witness.script());
            command.env_clear().env("TOKEN", "given");
            connect(adapter, Destination::Child(configure(Program::new(command)))).unwrap();
            assert_eq!(Vec::from_iter(witness.environment().into_keys()), ["TOKEN"]);
        }
    }

    fn inherit_env_passes_on_all_that_the_command_does_not_remove(adapter) {
        let witness = Witness::new();
        let mut command = shell(&witness.script());
        command.env_remove(OURS[0]);
        connect(adapter, Destination::Child(Program::new(command).inherit_env())).unwrap();
        let seen = witness.environment();
        assert!(!seen.contains_key(OURS[0]));
        assert_eq!(seen[OURS[1]], env::var(OURS[1]).unwrap());
    }

    fn a_flood_on_standard_error_is_drained(adapter) {
        assert_echoes(&connect(adapter, shell("head -c 8000000 /dev/zero >&2; serve")).unwrap());
    }

    fn a_dead_child_is_reported_with_its_status_and_last_words(adapter) {
        let script = "echo first >&2; yes | head -c 1000000 >&2; echo no API key >&2; exit 7";
        let error = connect(adapter, shell(script)).unwrap_err();
        assert_eq!(error.kind(), ClientErrorKind::Transport);
        let text = error.to_string();
        assert!(text.contains("exit status: 7") && text.contains("no API key"), "{text}");
        assert!(!text.contains("first") && text.len() < 10_000, "{text}");
    }

    fn a_missing_program_is_named(adapter) {
        let error = connect(adapter, Command::new("/no/such/server")).unwrap_err();
        assert_eq!(error.kind(), ClientErrorKind::Transport);
        assert!(error.to_string().contains("cannot start `/no/such/server`"), "{error}");
    }

    fn standard_error_can_be_forwarded(adapter) {
        let (mut reader, writer) = io::pipe().unwrap();
        let program = Program::new(shell("echo ready >&2; serve")).forward_stderr(writer);
        let _client = connect(adapter, Destination::Child(program)).unwrap();
        let mut forwarded = [0; 6];
        reader.read_exact(&mut forwarded).unwrap();
        assert_eq!(&forwarded, b"ready\n");
    }

    fn a_child_that_leaves_at_the_end_of_input_gets_no_signal(adapter) {
        let family = Family::new();
        let client = connect(adapter, family.shell("serve; echo tidied >&3")).unwrap();
        client.close().wait();
        assert_eq!(family.news().unwrap(), "tidied");
        assert_eq!(family.news(), None);
    }

    fn a_grandchild_is_told_to_leave_before_it_is_killed(adapter) {
        let family = Family::new();
        let script = "(trap 'echo told >&3; exit' TERM; sleep 100 & wait) & serve";
        drop(connect(adapter, family.shell(script)).unwrap());
        assert_eq!(family.news().unwrap(), "told");
        assert_eq!(family.news(), None);
    }

    fn closing_kills_a_stubborn_launcher_and_its_children_and_reaps_it(adapter) {
        let family = Family::new();
        let client = connect(adapter, family.shell(STUBBORN)).unwrap();
        let launcher = Pid::from_raw(family.news().unwrap().parse().unwrap()).unwrap();
        client.close().wait();
        assert!(test_kill_process(launcher).is_err());
        assert_eq!(family.news(), None);
    }

    fn a_call_fails_when_the_child_dies_though_a_grandchild_holds_its_output(adapter) {
        let family = Family::new();
        let script = format!("sleep 100 & echo $$ >&3; exec '{SERVER}' --runtime blocking");
        let client = connect(adapter, family.shell(&script)).unwrap();
        let child = Pid::from_raw(family.news().unwrap().parse().unwrap()).unwrap();
        let mut call = Box::pin(client.call_tool("sleep", json!({"ms": 100_000})).into_future());
        assert!(smol::block_on(smol::future::poll_once(&mut call)).is_none());
        assert_echoes(&client);
        rustix::process::kill_process(child, rustix::process::Signal::KILL).unwrap();
        let error = smol::block_on(call).unwrap_err();
        assert!(error.to_string().contains("SIGKILL"), "{error}");
        assert_eq!(family.news(), None);
    }

    fn a_call_fails_when_the_child_dies_though_a_detached_process_holds_its_output(adapter) {
        if !cfg!(target_os = "linux") {
            return; // Others have no `setsid` program.
        }
        let family = Family::new();
        let script = format!(
            r#"setsid sh -c 'echo $$ >&3; exec sleep 100' 2>/dev/null &
            read -r first; echo "$first" | '{SERVER}' --runtime blocking; read -r call; exit 3"#
        );
        let client = connect(adapter, family.shell(&script)).unwrap();
        let detached = Pid::from_raw(family.news().unwrap().parse().unwrap()).unwrap();
        let outcome = client.call_tool("sleep", json!({"ms": 1})).timeout(PATIENCE).wait();
        rustix::process::kill_process(detached, rustix::process::Signal::KILL).unwrap();
        let error = outcome.unwrap_err();
        assert!(error.to_string().contains("exit status: 3"), "{error}");
    }

    fn nothing_is_left_when_the_clients_own_process_is_killed(adapter) {
        let family = Family::new();
        let child = family.shell(STUBBORN);
        let mut client = fixture_client(adapter, "sleep", r#"{"ms":100000}"#, &child);
        let mut client = client.stdout(Stdio::null()).spawn().unwrap();
        family.news().unwrap();
        client.kill().unwrap();
        client.wait().unwrap();
        assert_eq!(family.news(), None);
    }

    fn the_fixture_client_prints_one_line_or_fails(adapter) {
        let mut command = fixture_client(adapter, "add", r#"{"a":2,"b":3}"#, &shell("serve"));
        let output = command.output().unwrap();
        let line: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(line["protocolVersion"], "2026-07-28");
        assert_eq!(line["result"]["structuredContent"], json!({"sum": 5}));
        assert!(output.status.success());

        let mut command = fixture_client(adapter, "missing", "{}", &shell("serve"));
        let output = command.output().unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
        assert!(String::from_utf8_lossy(&output.stderr).contains("missing"));
    }
}
