//! `fixture-client` against a legacy server that misbehaves, and against large honest answers.

use std::net::{TcpListener, TcpStream};

use crate::{http::Site, *};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Channel {
    Stdio,
    Events,
    Json,
}

const ALL: [Channel; 3] = [Channel::Stdio, Channel::Events, Channel::Json];
const STREAMS: [Channel; 2] = [Channel::Stdio, Channel::Events];

/// What the server does in answer to the call.
#[derive(Clone, Copy)]
enum Fault {
    EndlessResponse,
    Result(fn() -> String),
    /// Sends this many of a message, with `ID` replaced, and then the result.
    Flood(u64, &'static str),
    /// It never gets as far as the call.
    EndlessList,
}

impl Channel {
    /// What goes before and after a message.
    fn framing(self) -> (&'static str, &'static str) {
        if self == Self::Events { ("data: ", "\n\n") } else { ("", "\n") }
    }
}

impl Fault {
    fn commit(self, channel: Channel, id: &Value, out: &TcpStream) -> io::Result<()> {
        let (mut out, (before, after)) = (io::BufWriter::new(out), channel.framing());
        let start = format!(r#"{before}{{"jsonrpc":"2.0","id":{id},"result":{{"content":[],"a":"#);
        match self {
            Self::EndlessResponse => {
                write!(out, "{start}\"")?;
                loop {
                    write_gibibyte(&mut out, &"x".repeat(MIB))?;
                }
            }
            Self::Result(json) => write!(out, "{start}{}}}}}{after}", json())?,
            Self::Flood(count, message) => {
                for n in 0..count {
                    write!(out, "{before}{}{after}", message.replace("ID", &n.to_string()))?;
                }
                write!(out, "{start}0}}}}{after}")?;
            }
            Self::EndlessList => unreachable!(),
        }
        out.flush()
    }

    /// The response to any request but the call.
    fn answer(self, request: &Value) -> Option<Value> {
        let id = request.get("id")?;
        let result = match (request["method"].as_str()?, self) {
            ("initialize", _) => json!({
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "faulty", "version": "1"},
            }),
            ("tools/list", Self::EndlessList) => {
                let tool = json!({"name": format!("t{id}"), "description": "x".repeat(100_000), "inputSchema": {"type": "object"}});
                json!({"tools": [tool], "nextCursor": id.to_string()})
            }
            ("tools/list", _) => json!({"tools": []}),
            _ => {
                let error = json!({"code": -32601, "message": "Method not found"});
                return Some(json!({"jsonrpc": "2.0", "id": id, "error": error}));
            }
        };
        Some(json!({"jsonrpc": "2.0", "id": id, "result": result}))
    }

    fn serve_lines(self, mut socket: &TcpStream) -> io::Result<()> {
        let mut input = BufReader::new(socket);
        for line in input.by_ref().lines() {
            let request: Value = line?.parse().unwrap();
            if request["method"] == "tools/call" {
                let out = socket.try_clone()?;
                thread::spawn(move || self.commit(Channel::Stdio, &request["id"], &out));
                break;
            }
            if let Some(response) = self.answer(&request) {
                socket.write_all(format!("{response}\n").as_bytes())?;
            }
        }
        if let Self::Flood(..) = self {
            thread::sleep(DEAFNESS);
        }
        io::copy(&mut input, &mut io::sink())?;
        socket.shutdown(std::net::Shutdown::Both)
    }

    fn serve_http(self, channel: Channel, mut socket: &TcpStream) -> io::Result<()> {
        let mut input = BufReader::new(socket);
        loop {
            let head = read_head(&mut input)?;
            let request = read_body(&mut input, &head)?;
            if request["method"] == "tools/call" {
                let kind =
                    if channel == Channel::Json { "application/json" } else { "text/event-stream" };
                write!(
                    socket,
                    "HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\nconnection: close\r\n\r\n"
                )?;
                return self.commit(channel, &request["id"], socket);
            }
            let (status, body) = match self.answer(&request) {
                _ if head.is_empty() => return Ok(()),
                _ if !head.starts_with("POST") => (405, String::new()),
                Some(response) => {
                    (if response["error"].is_null() { 200 } else { 400 }, response.to_string())
                }
                None => (202, String::new()),
            };
            let fields =
                format!("content-type: application/json\r\ncontent-length: {}", body.len());
            socket
                .write_all(format!("HTTP/1.1 {status} -\r\n{fields}\r\n\r\n{body}").as_bytes())?;
        }
    }
}

/// The result that the client printed, or else its error; and its peak.
fn run(command: &mut Command) -> (Result<Value, String>, usize) {
    let output = command.output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    let peak = bytes_in(&errors, "VmHWM:");
    let printed = serde_json::from_slice::<Value>(&output.stdout).map(|mut it| it["result"].take());
    (printed.map_err(|_| errors.lines().filter(|it| it.starts_with("error")).collect()), peak)
}

fn client(adapter: Adapter, tool: &str, arguments: Value) -> Command {
    let mut command = fixture(env!("CARGO_BIN_EXE_fixture-client"), adapter);
    command.args(["--status", "call", tool, &arguments.to_string()]);
    command
}

/// With no `error`, the call must succeed.
fn withstands(
    adapter: Adapter,
    channels: &[Channel],
    fault: Fault,
    error: Option<&str>,
    mebibytes: usize,
) {
    for &channel in channels {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        thread::spawn(move || {
            for socket in listener.incoming().map(Result::unwrap) {
                thread::spawn(move || match channel {
                    Channel::Stdio => fault.serve_lines(&socket),
                    _ => fault.serve_http(channel, &socket),
                });
            }
        });
        let mut command = client(adapter, "any", json!({}));
        // The child only joins its standard streams to the listener.
        let bridge = format!("exec 3<>/dev/tcp/127.0.0.1/{port}; cat <&3 & exec cat >&3");
        let (outcome, peak) = run(match channel {
            Channel::Stdio => command.args(["--", "bash", "-c", &bridge]),
            _ => command.arg(format!("http://127.0.0.1:{port}/mcp")),
        });
        assert_within((adapter, channel), peak, mebibytes);
        match error {
            Some(part) => assert_mentions(outcome.unwrap_err(), part),
            None => assert_eq!(outcome.unwrap()["content"], json!([])),
        }
    }
}

rows! {
    fn a_response_that_never_stops(adapter) {
        withstands(adapter, &ALL, Fault::EndlessResponse, Some("16777216 bytes"), 64);
    }

    fn a_list_that_never_stops(adapter) {
        withstands(adapter, &STREAMS, Fault::EndlessList, Some("limit"), 64);
    }

    fn deep_nesting(adapter) {
        withstands(adapter, &ALL, Fault::Result(nested), Some("message_depth"), 48);
    }

    fn an_array_of_zeros(adapter) {
        withstands(adapter, &ALL, Fault::Result(zeros), Some("message_values"), 128);
    }

    fn a_flood_of_notifications(adapter) {
        let update = r#"{"jsonrpc":"2.0","method":"notifications/resources/updated","params":{"uri":"x:ID"}}"#;
        withstands(adapter, &STREAMS, Fault::Flood(BURST, update), None, 48);
    }

    fn a_flood_of_requests(adapter) {
        let ping = r#"{"jsonrpc":"2.0","id":ID,"method":"ping"}"#;
        withstands(adapter, &STREAMS, Fault::Flood(BURST, ping), None, 48);
    }

    // The client lists the tools before it calls one.
    fn an_image_of_eight_mebibytes_among_five_thousand_tools(adapter) {
        let bulk = || {
            let mut command = server(adapter);
            command.args(["--bulk", "5000"]);
            command
        };
        let (site, child) = (Site::start(&mut bulk()), bulk());
        let mut commands = [(); 2].map(|()| client(adapter, "image", json!({"bytes": 8 * MIB})));
        commands[0].arg("--").arg(child.get_program()).args(child.get_args());
        commands[1].arg(&site.url);
        for mut command in commands {
            let (result, peak) = run(&mut command);
            let length = result.unwrap()["content"][0]["data"].as_str().unwrap().len();
            assert_eq!(length, (8 * MIB).div_ceil(3) * 4);
            assert_within(adapter, peak, 128);
        }
        assert_within((adapter, "server"), site.process.peak(), 128);
    }
}
