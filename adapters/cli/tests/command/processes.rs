//! Signals, terminals, and what a process holds. These read `/proc`.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    path::Path,
    process::Stdio,
};

use mcp_engine_tests::services::eventually;
use rustix::{
    process::{Pid, Signal, kill_process},
    pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt},
};
use serde_json::json;

use crate::support::{MODERN, child, command, fixture, gateway};

#[test]
fn a_signal_leaves_no_child_behind() {
    let folder = tempfile::tempdir().unwrap();
    let server = format!("{} --runtime tokio", fixture("fixture-server").display());
    let cases = [
        (&["call", "sleep", r#"{"ms": 60000}"#][..], &*server, Signal::INT, 130),
        (&["list"], "sleep 60", Signal::TERM, 143),
        (&["gateway", "--http", "0"], &*server, Signal::TERM, 0),
        (&["gateway"], &*server, Signal::INT, 0),
    ];
    for (index, (arguments, server, signal, status)) in cases.into_iter().enumerate() {
        let file = folder.path().join(index.to_string());
        // The shell outlives its input, as a careless server does.
        let script = format!("echo $$ > {}; {server}; exec sleep 60", file.display());
        let mut running = command(arguments)
            .args(["--", "sh", "-c", &script])
            .stdin(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let _input = running.stdin.take();
        let shell =
            eventually(|| fs::read_to_string(&file).unwrap_or_default().trim().parse::<u32>());
        kill_process(Pid::from_child(&running), signal).unwrap();
        assert_eq!(running.wait().unwrap().code(), Some(status), "{arguments:?}");
        assert!(!Path::new(&format!("/proc/{shell}")).exists(), "{arguments:?}");
    }
}

#[test]
fn a_question_is_asked_on_the_terminal() {
    let mut user =
        File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap());
    grantpt(&user).and(unlockpt(&user)).unwrap();
    let name = ptsname(&user, Vec::new()).unwrap();
    let terminal = File::options().read(true).write(true).open(name.to_str().unwrap()).unwrap();
    let mut call = command(&["call", "greet_user"]);
    call.args(child()).stdin(terminal.try_clone().unwrap()).stderr(terminal).stdout(Stdio::piped());
    let running = call.spawn().unwrap();

    let mut shown = Vec::new();
    while !shown.ends_with(b"name: ") {
        let mut byte = [0];
        user.read_exact(&mut byte).unwrap();
        shown.extend(byte);
    }
    assert!(shown.starts_with(b"The server asks: What is your name?"));
    user.write_all("Zoë\n".as_bytes()).unwrap();
    assert_eq!(
        String::from_utf8(running.wait_with_output().unwrap().stdout).unwrap(),
        "Hello, Zoë\n"
    );
}

/// Its threads, its descriptors, and its own memory in KiB.
fn holdings(process: u32) -> [usize; 3] {
    let count = |folder| fs::read_dir(format!("/proc/{process}/{folder}")).unwrap().count();
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let memory = status
        .lines()
        .find_map(|line| line.strip_prefix("RssAnon:")?.split_whitespace().next()?.parse().ok());
    [count("task"), count("fd"), memory.unwrap()]
}

#[test]
fn threads_descriptors_and_memory_return_to_their_start_after_clients_vanish() {
    let gateway = gateway(&[]);
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": MODERN,
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
    });
    let send = |tool: &str| {
        let params = json!({"name": tool, "arguments": {"ms": 600_000, "padding": "x".repeat(16 << 10)}, "_meta": meta});
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
            .to_string();
        let head = format!(
            "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\nmcp-method: tools/call\r\n\
             mcp-protocol-version: {MODERN}\r\nmcp-name: {tool}\r\ncontent-length: {}\r\n\r\n",
            body.len()
        );
        let mut connection = TcpStream::connect(gateway.address()).unwrap();
        connection.write_all((head + &body).as_bytes()).unwrap();
        connection
    };
    let await_answer = |connection| {
        let mut line = String::new();
        BufReader::new(connection).read_line(&mut line).unwrap();
        assert_eq!(line, "HTTP/1.1 200 OK\r\n");
    };
    // Fifty leave in the middle of a call, and one when it is asked.
    let wave = || {
        let running = Vec::from_iter((0..50).map(|_| send("sleep")));
        await_answer(send("greet_user"));
        drop(running);
    };

    let [threads, descriptors, _] = holdings(gateway.id());
    let at_rest = || {
        eventually(|| match holdings(gateway.id()) {
            [now, open, memory] if now <= threads && open <= descriptors => Ok(memory),
            more => Err(more),
        })
    };
    (0..3).for_each(|_| wave());
    let warm = at_rest();
    // Together these bring 16 MiB of arguments.
    for _ in 0..20 {
        wave();
        at_rest();
    }
    assert!(at_rest() < warm + 4096, "{} KiB from {warm}", at_rest());
}
