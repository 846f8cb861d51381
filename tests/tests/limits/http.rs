//! `fixture-server` over HTTP.

use std::net::TcpStream;

use mcp_engine_tests::process::LISTENING;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::*;

const START: &str = "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n";
const TO_ECHO: &str =
    "mcp-protocol-version: 2026-07-28\r\nmcp-method: tools/call\r\nmcp-name: echo\r\n";

pub struct Site {
    pub process: Process,
    pub url: String,
}

impl Site {
    pub fn start(command: &mut Command) -> Self {
        // A thousand connections pass the usual soft limit, here and in the child.
        let maximum = getrlimit(Resource::Nofile).maximum;
        setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
        command.args(["--http", "127.0.0.1:0"]).stderr(Stdio::piped());
        let (mut process, mut line) = (Process(command.spawn().unwrap()), String::new());
        BufReader::new(process.0.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
        let site = Self { process, url: line.strip_prefix(LISTENING).unwrap().trim().into() };
        site.assert_serves();
        site
    }

    fn connect(&self) -> Connection {
        let socket = TcpStream::connect(self.url.split('/').nth(2).unwrap()).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        Connection(BufReader::new(socket))
    }

    fn send(&self, request: &str) -> Connection {
        let mut connection = self.connect();
        connection.write(request);
        connection
    }

    #[track_caller]
    fn assert_serves(&self) {
        assert_eq!(text(&self.send(&post(TO_ECHO, echo(1, "up"))).response(200).1), "up");
    }

    #[track_caller]
    fn assert_serves_within(&self, adapter: Adapter, mebibytes: usize) {
        self.assert_serves();
        assert_within(adapter, self.process.peak(), mebibytes);
    }
}

fn post(headers: &str, body: impl ToString) -> String {
    let body = body.to_string();
    format!("{START}{headers}content-length: {}\r\n\r\n{body}", body.len())
}

struct Connection(BufReader<TcpStream>);

impl Connection {
    fn write(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
    }

    fn writer(&self) -> TcpStream {
        self.0.get_ref().try_clone().unwrap()
    }

    /// Whether the request was taken up, and not refused as the server is busy.
    #[track_caller]
    fn is_accepted(&mut self) -> bool {
        let head = read_head(&mut self.0).unwrap();
        assert!(head.starts_with("HTTP/1.1 200") || head.starts_with("HTTP/1.1 503"), "{head}");
        head.starts_with("HTTP/1.1 200")
    }

    #[track_caller]
    fn response(&mut self, status: u16) -> (String, Value) {
        let head = read_head(&mut self.0).unwrap();
        let body = read_body(&mut self.0, &head).unwrap();
        assert!(head.starts_with(&format!("HTTP/1.1 {status} ")), "{head}{body}");
        (head, body)
    }

    /// Reads a response that may be too large to keep, and gives the size of its body.
    fn count_to_end_of_response(mut self) -> usize {
        self.0.get_ref().set_read_timeout(Some(3 * PATIENCE)).unwrap();
        let head = read_head(&mut self.0).unwrap();
        let skip = |from: &mut BufReader<TcpStream>, bytes| {
            io::copy(&mut from.take(bytes), &mut io::sink()).unwrap() as usize
        };
        if let Some(length) = header(&head, "content-length") {
            return skip(&mut self.0, length.parse().unwrap());
        }
        let chunks = std::iter::from_fn(|| {
            let mut line = String::new();
            self.0.read_line(&mut line).unwrap();
            let length = u64::from_str_radix(line.trim(), 16).unwrap();
            (length > 0).then(|| skip(&mut self.0, length + 2) - 2)
        });
        chunks.sum()
    }

    /// The header line of a new session.
    fn open_session(&mut self, revision: &str) -> String {
        self.write(&post("", initialize(revision)));
        format!("mcp-session-id: {}\r\n", header(&self.response(200).0, "mcp-session-id").unwrap())
    }
}

fn refuses(adapter: Adapter, json: &str, limit: &str, mebibytes: usize) {
    let site = Site::start(&mut server(adapter));
    assert_mentions(site.send(&post(TO_ECHO, carrying(json))).response(400).1, limit);
    site.assert_serves_within(adapter, mebibytes);
}

/// A thousand connections each send `start`, and no more.
fn stall(adapter: Adapter, start: &str) {
    let site = Site::start(&mut server(adapter));
    let _stalled = Vec::from_iter((0..1000).map(|_| site.send(start)));
    // Nothing tells when the server has read it all.
    thread::sleep(Duration::from_secs(1));
    site.assert_serves_within(adapter, 128);
}

rows! {
    fn a_body_of_a_gibibyte(adapter) {
        let site = Site::start(&mut server(adapter));
        let mut connection = site.send(&format!("{START}{TO_ECHO}transfer-encoding: chunked\r\n\r\n"));
        let (mut writer, chunk) = (connection.writer(), format!("{MIB:x}\r\n{}\r\n", " ".repeat(MIB)));
        let writing = thread::spawn(move || drop(write_gibibyte(&mut writer, &chunk)));
        assert_mentions(connection.response(413).1, "message_bytes");
        writing.join().unwrap();
        site.assert_serves_within(adapter, 64);
    }

    fn deep_nesting(adapter) {
        refuses(adapter, &nested(), "message_depth", 48);
    }

    fn an_array_of_zeros(adapter) {
        refuses(adapter, &zeros(), "message_values", 128);
    }

    fn a_burst_that_is_not_read_at_first(adapter) {
        let site = Site::start(&mut server(adapter));
        let mut connection = site.connect();
        let (mut writer, requests) = (connection.writer(), String::from_iter(burst().map(|it| post(TO_ECHO, it))));
        let writing = thread::spawn(move || writer.write_all(requests.as_bytes()));
        thread::sleep(DEAFNESS);
        assert_answers_burst(|| connection.response(200).1);
        writing.join().unwrap().unwrap();
        site.assert_serves_within(adapter, 48);
    }

    // In batches, each in a session of its own, since that gets the most of them running.
    fn calls_that_never_end(adapter) {
        let site = Site::start(&mut server(adapter));
        let batch = Value::from_iter((0..1000).map(never_ending)).to_string();
        let accepted = (0..100).filter(|_| {
            let mut connection = site.connect();
            let session = connection.open_session("2025-03-26");
            connection.write(&post(&session, &batch));
            connection.is_accepted()
        });
        assert!((1..100).contains(&accepted.count()));
        site.assert_serves_within(adapter, 96);
    }

    fn fifty_thousand_sessions(adapter) {
        let site = Site::start(&mut server(adapter));
        let (mut connection, before) = (site.connect(), site.process.held());
        let mut open = |count| Vec::from_iter((0..count).map(|_| connection.open_session("2025-11-25")));
        let first = open(9000);
        let each = (site.process.held() - before) / first.len();
        println!("an idle session on {adapter}: {each} bytes");
        assert!(each <= 54 * 1024 / 10, "{each} bytes");
        let last = open(41_000);
        site.send(&post(&first[0], peer::ping(1))).response(404);
        site.send(&post(&last[40_999], peer::ping(1))).response(200);
        site.assert_serves_within(adapter, 128);
    }

    fn connections_that_stall_in_their_headers(adapter) {
        stall(adapter, &format!("{START}x-long: {}", "x".repeat(60_000)));
    }

    fn connections_that_stall_in_their_bodies(adapter) {
        for sent in [20_000, 35_000, 70_000, MIB] {
            stall(adapter, &format!("{START}content-length: {}\r\n\r\n{}", 2 * MIB, " ".repeat(sent)));
        }
    }

    fn connections_that_do_not_read_their_results(adapter) {
        let site = Site::start(&mut server(adapter));
        // The large one is more than the sockets' buffers take.
        let [large, small] = [6 * MIB, 1000].map(|it| post(TO_ECHO, echo(1, &"x".repeat(it))));
        let _stalled = Vec::from_iter((0..1000).map(|n| {
            let mut connection = site.send(if n % 20 == 0 { &large } else { &small });
            connection.is_accepted();
            connection
        }));
        site.assert_serves_within(adapter, 128);
    }

    fn an_image_for_each_of_a_hundred_connections_that_do_not_read_at_first(adapter) {
        let site = Site::start(server(adapter).args(["--bulk", "1"]));
        let request = post(&TO_ECHO.replace("echo", "image"), peer::modern(1, "tools/call", image()));
        let connections = Vec::from_iter((0..100).map(|_| site.send(&request)));
        thread::sleep(DEAFNESS);
        site.assert_serves();
        thread::scope(|scope| {
            for connection in connections {
                scope.spawn(|| assert!(connection.count_to_end_of_response() > 8 * MIB));
            }
        });
        site.assert_serves_within(adapter, 256);
    }

    fn an_image_fifty_times_over_in_one_batch(adapter) {
        let site = Site::start(server(adapter).args(["--bulk", "1"]));
        let mut connection = site.connect();
        let session = connection.open_session("2025-03-26");
        connection.write(&post(&session, Value::from_iter((0..50).map(|id| legacy(id, "tools/call", image())))));
        thread::sleep(DEAFNESS);
        assert!(connection.count_to_end_of_response() > 50 * (8 * MIB * 4 / 3));
        site.assert_serves_within(adapter, 256);
    }

    fn buffers_shrink_after_a_large_message(adapter) {
        let site = Site::start(&mut frugal_server(adapter));
        let (before, mut connection) = (site.process.held(), site.connect());
        for bytes in [15 * MIB, 1] {
            connection.write(&post(TO_ECHO, echo(1, &"x".repeat(bytes))));
            assert_eq!(text(&connection.response(200).1).len(), bytes);
        }
        assert_within(adapter, site.process.held().saturating_sub(before), 2);
    }
}
