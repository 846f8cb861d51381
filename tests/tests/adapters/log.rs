//! What a server with no hooks writes to standard error.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    os::{fd::OwnedFd, unix::net::UnixStream},
    process::{Child, Command, Stdio},
};

use serde_json::json;

use crate::peer::{Peer, call, text};

fn fixture(flags: &[&str], stderr: Stdio) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fixture-server"));
    command
        .args(["--runtime", "blocking"])
        .args(flags)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    command.stderr(stderr).spawn().unwrap()
}

/// Calls a tool that fails, and ends the server's input.
fn fail(server: &mut Child, times: u64) {
    let mut peer = Peer::new(server.stdout.take().unwrap(), server.stdin.take().unwrap());
    for id in 0..times {
        assert_eq!(text(&peer.ask(&call(id, "fail", json!({})))), "The tool failed unexpectedly.");
    }
}

#[test]
fn a_cause_is_logged_before_the_process_ends_and_a_flood_is_cut_short() {
    for (calls, lines) in [(1, 1..=1), (200, 20..=60)] {
        let mut server = fixture(&[], Stdio::piped());
        fail(&mut server, calls);
        let log = String::from_utf8(server.wait_with_output().unwrap().stderr).unwrap();
        assert!(
            log.starts_with("mcp-engine: `fail` failed: the password hunter2 was refused\n"),
            "{log}"
        );
        assert!(lines.contains(&log.lines().count()), "{log}");
    }
}

#[test]
fn a_standard_error_that_is_full_or_closed_stops_nothing() {
    for is_closed in [false, true] {
        let (reader, mut writer) = UnixStream::pair().unwrap();
        writer.set_nonblocking(true).unwrap();
        while writer.write(&[0; 4096]).is_ok() {}
        writer.set_nonblocking(false).unwrap();
        let _reader = (!is_closed).then_some(reader);
        let mut server = fixture(&[], OwnedFd::from(writer).into());
        fail(&mut server, 5);
        assert!(server.wait().unwrap().success());
    }
}

#[test]
fn a_refused_origin_is_logged_with_its_remedy_and_without_control_characters() {
    let mut server = fixture(&["--http", "127.0.0.1:0"], Stdio::piped());
    let mut log = BufReader::new(server.stderr.take().unwrap()).lines().map(Result::unwrap);
    let url = log.next().unwrap();
    let mut socket = TcpStream::connect(url.split('/').nth(2).unwrap()).unwrap();
    socket.write_all(b"GET /mcp HTTP/1.1\r\nhost: localhost\r\norigin: a\tb\r\n\r\n").unwrap();
    let mut status = [0; 12];
    socket.read_exact(&mut status).unwrap();
    let line = log.next();
    server.kill().unwrap();
    server.wait().unwrap();
    assert_eq!(&status, b"HTTP/1.1 403");
    let expected = r"mcp-engine: a request was refused: The origin `a\tb` is not allowed; see `HttpOptions::allow_origin`";
    assert_eq!(line.as_deref(), Some(expected));
}
