//! Servers in this process, on loopback sockets, with HTTP/1.1 spoken by hand.

use std::{
    io::{BufRead, BufReader, ErrorKind, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::mpsc::{self, Receiver},
    thread,
    time::Duration,
};

use mcp_engine::{
    Context, Limits, Server, Tool,
    runtime::Cancellation,
    server::{HttpOptions, Progress, ServeError},
};
use mcp_engine_tests::{adapter::Adapter, tools};
use serde_json::{Value, json};

use crate::peer::{PATIENCE, call, initialize, legacy, text};

const SHORT: Duration = Duration::from_secs(1);

struct Site {
    address: SocketAddr,
    server: Server,
    /// Lets the tool `wait` finish.
    gate: Cancellation,
    /// What `wait` has done.
    events: Receiver<&'static str>,
    stopped: Receiver<Result<(), ServeError>>,
}

impl Site {
    fn start(adapter: Adapter, options: HttpOptions) -> Self {
        let (gate, (tell, events)) = (Cancellation::new(), mpsc::channel());
        let opened = gate.clone();
        let wait = Tool::new(move |cx: Context| async move {
            _ = tell.send("started");
            cx.progress(Progress::new(1));
            let cancelled = async {
                cx.cancellation().cancelled().await;
                _ = tell.send("cancelled");
            };
            smol::future::or(cancelled, opened.cancelled()).await;
            "done"
        });
        let server = Server::builder("site", "1")
            .limits(Limits::default().shutdown_grace(PATIENCE * 2))
            .tool("echo", Tool::new(tools::echo))
            .tool("flood", Tool::new(|| "x".repeat(16 << 20)))
            .tool("wait", wait);
        let (server, listener) =
            (server.build().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let (address, served, (stop, stopped)) =
            (listener.local_addr().unwrap(), server.clone(), mpsc::channel());
        thread::spawn(move || stop.send(adapter.serve_http(&served, listener, options)));
        Self { address, server, gate, events, stopped }
    }

    fn connect(&self) -> Client {
        let socket = TcpStream::connect(self.address).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        Client(BufReader::new(socket))
    }

    fn next_event(&self) -> &'static str {
        self.events.recv_timeout(PATIENCE).unwrap()
    }

    /// A connection whose call of `wait` has started. With progress, its response is a stream.
    fn waiting(&self, with_progress: bool) -> Client {
        let (mut client, mut request) = (self.connect(), call(1, "wait", json!({})));
        if with_progress {
            request["params"]["_meta"]["progressToken"] = 1.into();
        }
        client.write(&post_call(&request));
        assert_eq!(self.next_event(), "started");
        client
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.server.close();
    }
}

fn post(headers: &str, body: &Value) -> String {
    let body = body.to_string();
    let usual = "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json";
    format!("{usual}\r\n{headers}content-length: {}\r\n\r\n{body}", body.len())
}

pub fn post_call(call: &Value) -> String {
    let name = call["params"]["name"].as_str().unwrap();
    let routing = "mcp-protocol-version: 2026-07-28\r\nmcp-method: tools/call";
    post(&format!("{routing}\r\nmcp-name: {name}\r\n"), call)
}

fn echo(text: &str) -> String {
    post_call(&call(1, "echo", json!({"text": text})))
}

fn field<'a>(lines: &'a str, name: &str) -> &'a str {
    let value = lines.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    value.unwrap_or_else(|| panic!("no {name} in {lines}"))
}

struct Client(BufReader<TcpStream>);

impl Client {
    fn write(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
    }

    #[track_caller]
    fn head(&mut self, status: u16) -> String {
        let mut head = String::new();
        while self.0.read_line(&mut head).unwrap() > "\r\n".len() {}
        assert!(head.starts_with(&format!("HTTP/1.1 {status} ")), "{head}");
        head
    }

    fn take(&mut self, length: usize) -> String {
        let mut bytes = vec![0; length];
        self.0.read_exact(&mut bytes).unwrap();
        String::from_utf8(bytes).unwrap()
    }

    fn body(&mut self, head: &str) -> Value {
        serde_json::from_str(&self.take(field(head, "content-length").parse().unwrap())).unwrap()
    }

    fn json(&mut self) -> Value {
        let head = self.head(200);
        self.body(&head)
    }

    /// The next message of a stream, or `None` at its proper end. A small event is one chunk.
    fn event(&mut self) -> Option<Value> {
        loop {
            let mut size = String::new();
            self.0.read_line(&mut size).unwrap();
            let chunk = self.take(usize::from_str_radix(size.trim(), 16).unwrap() + "\r\n".len());
            match chunk.split_once("data: {") {
                Some(_) => return serde_json::from_str(field(&chunk, "data")).unwrap(),
                None if chunk == "\r\n" => return None,
                None => {}
            }
        }
    }

    /// All that comes before the server hangs up, which it must.
    fn rest(&mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        if let Err(error) = self.0.read_to_end(&mut bytes) {
            assert_eq!(error.kind(), ErrorKind::ConnectionReset);
        }
        bytes
    }
}

on_every_adapter! {
    fn one_connection_carries_call_after_call(adapter) {
        let site = Site::start(adapter, HttpOptions::new());
        let mut client = site.connect();
        for word in ["one", "two", "three"] {
            client.write(&echo(word));
            assert_eq!(text(&client.json()), word);
        }
    }

    fn eight_mebibytes_are_echoed(adapter) {
        let site = Site::start(adapter, HttpOptions::new());
        let (mut client, long) = (site.connect(), "0123456789abcdef".repeat(512 * 1024));
        client.write(&echo(&long));
        assert!(text(&client.json()) == long);
    }

    fn events_arrive_while_the_call_runs(adapter) {
        let site = Site::start(adapter, HttpOptions::new());
        let mut client = site.waiting(true);
        assert_eq!(field(&client.head(200), "content-type"), "text/event-stream");
        assert_eq!(client.event().unwrap()["method"], "notifications/progress");
        site.gate.cancel();
        assert_eq!(text(&client.event().unwrap()), "done");
        assert_eq!(client.event(), None);
    }

    fn a_hang_up_cancels_a_modern_call_with_no_write_to_find_it(adapter) {
        let site = Site::start(adapter, HttpOptions::new().keep_alive(Duration::MAX));
        for with_progress in [false, true] {
            drop(site.waiting(with_progress));
            assert_eq!(site.next_event(), "cancelled");
        }
    }

    fn a_legacy_call_is_resumed_after_a_hang_up(adapter) {
        let site = Site::start(adapter, HttpOptions::new());
        let mut client = site.connect();
        client.write(&post("", &initialize("2025-11-25")));
        let head = client.head(200);
        client.body(&head);
        let session = format!("mcp-session-id: {}\r\n", field(&head, "mcp-session-id"));
        client.write(&post(&session, &legacy(1, "tools/call", json!({"name": "wait"}))));
        client.head(200);
        let mut lines = client.0.lines().map(Result::unwrap);
        let id = lines.find(|line| line.starts_with("id: ")).unwrap();
        drop(lines);

        let mut client = site.connect();
        client.write(&format!("GET /mcp HTTP/1.1\r\nhost: localhost\r\n{session}last-event-{id}\r\n\r\n"));
        client.head(200);
        site.gate.cancel();
        assert_eq!(text(&client.event().unwrap()), "done");
    }

    fn slow_headers_are_cut_off_however_steadily_they_come(adapter) {
        let site = Site::start(adapter, HttpOptions::new().io_timeout(SHORT));
        let (mut silent, mut slow) = (site.connect(), site.connect());
        slow.write("POST /mcp HTTP/1.1\r\nx-slow: ");
        let mut drips = 0..PATIENCE.div_duration_f32(SHORT / 10) as usize;
        assert!(drips.any(|_| {
            thread::sleep(SHORT / 10);
            slow.0.get_mut().write_all(b"x").is_err()
        }));
        assert!(silent.rest().is_empty());
    }

    fn a_slow_body_is_cut_off(adapter) {
        let site = Site::start(adapter, HttpOptions::new().io_timeout(SHORT));
        let mut client = site.connect();
        client.write(echo("never whole").trim_end_matches('}'));
        let head = client.head(408);
        client.body(&head);
        assert!(client.rest().is_empty());
    }

    fn a_call_may_outlast_the_io_timeout(adapter) {
        let site = Site::start(adapter, HttpOptions::new().io_timeout(SHORT).keep_alive(PATIENCE));
        let mut client = site.waiting(false);
        assert!(site.connect().rest().is_empty());
        site.gate.cancel();
        assert_eq!(text(&client.json()), "done");
    }

    fn a_body_that_is_declared_too_long_is_refused_unread(adapter) {
        let site = Site::start(adapter, HttpOptions::new());
        let mut client = site.connect();
        client.write(&post("", &json!({})).replace("length: 2", "length: 99999999"));
        client.head(413);
    }

    fn a_client_that_writes_all_before_it_reads_sees_an_early_refusal(adapter) {
        let site = Site::start(adapter, HttpOptions::new());
        let long = "x".repeat(17 << 20);
        let too_long = echo(&long);
        let misdirected = too_long.replacen("/mcp", "/elsewhere", 1);
        let long_head = post(&format!("x-long: {long}\r\n"), &json!({}));
        for (request, status) in [(too_long, 413), (misdirected, 404), (long_head, 431)] {
            let mut client = site.connect();
            client.write(&request);
            assert_eq!(field(&client.head(status), "connection"), "close");
        }
    }

    fn a_refused_body_is_not_read_for_ever(adapter) {
        let site = Site::start(adapter, HttpOptions::new().io_timeout(SHORT));
        let mut client = site.connect();
        client.write(&post("", &json!({})).replace("length: 2", "length: 999999999999"));
        let started = std::time::Instant::now();
        while client.0.get_mut().write_all(&[b' '; 4096]).is_ok() {
            assert!(started.elapsed() < PATIENCE);
        }
    }

    fn a_reader_that_stalls_loses_its_connection_to_one_that_waits(adapter) {
        let options = HttpOptions::new().io_timeout(SHORT).connections(1).keep_alive(PATIENCE);
        let site = Site::start(adapter, options);
        let mut stalled = site.connect();
        stalled.write(&post_call(&call(1, "flood", json!({}))));
        let length: usize = field(&stalled.head(200), "content-length").parse().unwrap();
        let mut next = site.connect();
        next.write(&echo("my turn"));
        assert_eq!(text(&next.json()), "my turn");
        assert!(stalled.rest().len() < length);
    }

    fn shutdown_closes_idle_connections_and_lets_calls_finish(adapter) {
        let signal = Cancellation::new();
        let options = HttpOptions::new().io_timeout(Duration::MAX).keep_alive(Duration::MAX);
        let site = Site::start(adapter, options.shutdown(signal.clone()));
        let (mut unused, mut used, mut busy) = (site.connect(), site.connect(), site.waiting(false));
        used.write(&echo("hi"));
        used.json();
        signal.cancel();
        assert!(unused.rest().is_empty() && used.rest().is_empty());
        assert!(site.stopped.try_recv().is_err());
        site.gate.cancel();
        assert_eq!(text(&busy.json()), "done");
        site.stopped.recv_timeout(PATIENCE).unwrap().unwrap();
    }

    fn closing_the_server_cancels_calls_and_ends_the_serving(adapter) {
        let site = Site::start(adapter, HttpOptions::new());
        let _client = site.waiting(true);
        site.server.close();
        assert_eq!(site.next_event(), "cancelled");
        site.stopped.recv_timeout(PATIENCE).unwrap().unwrap();
    }
}
