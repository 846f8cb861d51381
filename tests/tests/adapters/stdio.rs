//! `fixture-server` as a child process, on each kind of standard stream.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::{fd::OwnedFd, unix::net::UnixStream},
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread,
};

use mcp_engine_tests::adapter::Adapter;
use rustix::{
    fs::{Mode, OFlags},
    pty::{self, OpenptFlags},
};
use serde_json::{Value, json};

use crate::peer::{Peer, call, cancel, initialize, legacy, modern, ping, text};

struct Process(Child);

impl Process {
    fn command(adapter: Adapter) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fixture-server"));
        command.args(["--runtime", &adapter.to_string()]).env_remove("RUST_BACKTRACE");
        command
    }

    fn start(adapter: Adapter, stdin: impl Into<Stdio>, stdout: impl Into<Stdio>) -> Self {
        let mut command = Self::command(adapter);
        Self(command.stdin(stdin).stdout(stdout).stderr(Stdio::piped()).spawn().unwrap())
    }

    fn piped(adapter: Adapter) -> (Self, Peer) {
        let mut process = Self::start(adapter, Stdio::piped(), Stdio::piped());
        let peer = Peer::new(process.0.stdout.take().unwrap(), process.0.stdin.take().unwrap());
        (process, peer)
    }

    /// Waits for a clean exit, and gives what was written to standard error.
    fn finish(mut self) -> String {
        let log = io::read_to_string(self.0.stderr.take().unwrap()).unwrap();
        assert!(self.0.wait().unwrap().success(), "{log}");
        log
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn scratch_file(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name)
}

on_every_adapter! {
    fn one_process_serves_both_eras(adapter) {
        let (_process, mut peer) = Process::piped(adapter);
        let discovered = peer.ask(&modern(1, "server/discover", json!({})));
        assert_eq!(discovered["result"]["supportedVersions"][0], "2026-07-28");
        assert_eq!(peer.ask(&initialize("2025-06-18"))["result"]["protocolVersion"], "2025-06-18");

        let add = json!({"name": "add", "arguments": {"a": 1, "b": 2}});
        let old = peer.ask(&legacy(2, "tools/call", add.clone()));
        let new = peer.ask(&modern(3, "tools/call", add));
        assert_eq!(old["result"]["structuredContent"], json!({"sum": 3}));
        assert_eq!(new["result"]["structuredContent"], json!({"sum": 3}));
        assert_eq!(old["result"].get("resultType"), None);
        assert_eq!(new["result"]["resultType"], "complete");
    }

    fn a_print_in_a_tool_goes_to_standard_error(adapter) {
        let (process, mut peer) = Process::piped(adapter);
        assert_eq!(text(&peer.ask(&call(1, "noisy", json!({})))), "ok");
        drop(peer.take_writer());
        assert_eq!(peer.next(), None);
        assert!(process.finish().contains("this line is not a message"));
    }

    fn unexpected_failures_are_answered_alike_and_only_the_hook_learns_why(adapter) {
        let (process, mut peer) = Process::piped(adapter);
        for tool in ["fail", "panic", "bad_output"] {
            let response = peer.ask(&call(1, tool, json!({})));
            assert_eq!(response["result"]["isError"], true);
            assert_eq!(text(&response), "The tool failed unexpectedly.");
            assert!(!response.to_string().contains("hunter2"));
        }
        assert_eq!(text(&peer.ask(&call(2, "echo", json!({"text": "alive"})))), "alive");
        drop(peer);
        assert!(process.finish().contains("the password hunter2 was refused"));
    }

    fn untidy_lines_are_served_and_broken_ones_answered(adapter) {
        let (process, mut peer) = Process::piped(adapter);
        peer.write(format!("\u{feff}{}\r\n\r\n\nnot json\n", ping(1)).as_bytes());
        peer.write(b"\xff\xfe\n");
        peer.write(ping(2).to_string().as_bytes());
        drop(peer.take_writer());
        let seen = std::iter::from_fn(|| peer.next()).map(|it| json!([it["id"], it["error"]["code"]]));
        assert_eq!(Value::from_iter(seen), json!([[1, null], [null, -32700], [null, -32700], [2, null]]));
        process.finish();
    }

    fn a_line_past_the_limit_is_refused_before_it_ends(adapter) {
        let (_process, mut peer) = Process::piped(adapter);
        peer.write(&vec![b'x'; 17 << 20]);
        let refusal = peer.next().unwrap();
        assert!(refusal["error"]["message"].as_str().unwrap().contains("message_bytes"));
        peer.write(b"the rest of it\n");
        assert_eq!(peer.ask(&ping(1))["result"], json!({}));
    }

    fn a_large_message_makes_the_round_trip(adapter) {
        let (_process, mut peer) = Process::piped(adapter);
        let large = "é\n".repeat(1 << 19);
        assert!(text(&peer.ask(&call(1, "echo", json!({"text": large})))) == large);
    }

    fn a_burst_larger_than_every_queue_is_answered_in_full(adapter) {
        const CALLS: u64 = 6000;
        let (process, mut peer) = Process::piped(adapter);
        let mut writer = peer.take_writer();
        let burst: String =
            (0..CALLS).map(|n| format!("{}\n", call(n, "add", json!({"a": n, "b": 1})))).collect();
        let writing = thread::spawn(move || writer.write_all(burst.as_bytes()).map(|()| writer));
        let answer = |it: Value| (it["id"].as_u64(), it["result"]["structuredContent"]["sum"].as_u64());
        let mut answers: Vec<_> = (0..CALLS).map(|_| answer(peer.next().unwrap())).collect();
        answers.sort_unstable();
        assert!(answers.into_iter().eq((0..CALLS).map(|n| (Some(n), Some(n + 1)))));
        drop(writing.join().unwrap().unwrap());
        process.finish();
    }

    fn at_end_of_input_quick_calls_finish_and_long_ones_are_cancelled(adapter) {
        let (process, mut peer) = Process::piped(adapter);
        peer.send(&call(1, "sleep", json!({"ms": 3_600_000})));
        peer.send(&call(2, "sleep", json!({"ms": 10})));
        drop(peer.take_writer());
        assert_eq!(text(&peer.next().unwrap()), "done");
        assert_eq!(peer.next().unwrap()["error"]["message"], "The server is shutting down");
        assert_eq!(peer.next(), None);
        process.finish();
    }

    fn a_cancelled_call_is_never_answered(adapter) {
        let (process, mut peer) = Process::piped(adapter);
        peer.send(&call(1, "sleep", json!({"ms": 3_600_000})));
        peer.send(&cancel(1));
        peer.ask(&ping(2));
        drop(peer.take_writer());
        assert_eq!(peer.next(), None);
        process.finish();
    }

    fn a_client_that_stops_reading_for_good_ends_the_process_cleanly(adapter) {
        let (input, mut requests) = io::pipe().unwrap();
        let (_, output) = io::pipe().unwrap();
        let process = Process::start(adapter, input, output);
        // Another test's child may hold the reading end until it has started.
        while writeln!(requests, "{}", ping(1)).is_ok() {}
        assert_eq!(process.finish(), "");
    }

    fn both_streams_may_be_one_socket(adapter) {
        let (ours, theirs) = UnixStream::pair().unwrap();
        let handle = || OwnedFd::from(theirs.try_clone().unwrap());
        let process = Process::start(adapter, handle(), handle());
        let mut peer = Peer::new(ours.try_clone().unwrap(), ours.try_clone().unwrap());
        assert_eq!(text(&peer.ask(&call(1, "echo", json!({"text": "hi"})))), "hi");
        ours.shutdown(std::net::Shutdown::Write).unwrap();
        process.finish();
        assert!(!rustix::fs::fcntl_getfl(&theirs).unwrap().contains(OFlags::NONBLOCK));
    }

    fn a_print_stays_out_of_a_stream_that_standard_error_shares(adapter) {
        let (replies, output) = io::pipe().unwrap();
        let mut command = Process::command(adapter);
        command.stdin(Stdio::piped()).stdout(output.try_clone().unwrap()).stderr(output);
        let mut process = Process(command.spawn().unwrap());
        let mut peer = Peer::new(replies, process.0.stdin.take().unwrap());
        assert_eq!(text(&peer.ask(&call(1, "noisy", json!({})))), "ok");
    }

    fn both_streams_may_be_files(adapter) {
        let [input, output] = ["in", "out"].map(|it| scratch_file(&format!("{adapter}.{it}")));
        fs::write(&input, call(1, "echo", json!({"text": "hi"})).to_string()).unwrap();
        Process::start(adapter, File::open(input).unwrap(), File::create(&output).unwrap()).finish();
        assert_eq!(text(&serde_json::from_slice(&fs::read(output).unwrap()).unwrap()), "hi");
    }

    fn input_may_be_a_terminal_even_one_left_non_blocking(adapter) {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY;
        let keyboard = pty::openpt(flags).unwrap();
        pty::grantpt(&keyboard).and_then(|()| pty::unlockpt(&keyboard)).unwrap();
        let name = pty::ptsname(&keyboard, []).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC | OFlags::NONBLOCK;
        let terminal = rustix::fs::open(&*name, flags, Mode::empty()).unwrap();

        let mut process = Process::start(adapter, terminal, Stdio::piped());
        let mut peer = Peer::new(process.0.stdout.take().unwrap(), File::from(keyboard));
        assert_eq!(text(&peer.ask(&call(1, "echo", json!({"text": "typed"})))), "typed");
        peer.write(b"\x04");
        process.finish();
    }
}
