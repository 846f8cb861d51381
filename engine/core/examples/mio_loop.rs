//! The bare machine in a `mio` loop: one thread and many sockets.
//!
//! Each connection carries one message per line, and has a machine of its own. The one tool,
//! `remind`, answers after a delay, so calls stay open while the loop serves others.

use std::{
    collections::BTreeMap,
    io::{self, ErrorKind, Read, Write},
    sync::Arc,
    time::{Duration, Instant, UNIX_EPOCH},
};

use mcp_engine_core::{
    BoxError, Now, Tick,
    codec::LineDecoder,
    machine::{CallId, Key, Lane, Reply, ServerConfig, ServerEffect, ServerMachine},
    wire::Implementation,
};
use mio::{
    Events, Interest, Poll, Token,
    net::{TcpListener, TcpStream},
};

/// Every socket gets a turn at each event, so one token does for all.
const ANY: Token = Token(0);
const MAX_CONNECTIONS: usize = 100;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Reminder {
    text: String,
    after_ms: u32,
}

struct Connection {
    socket: TcpStream,
    lines: LineDecoder,
    machine: ServerMachine,
    /// The open calls, each with its time and its text.
    reminders: BTreeMap<CallId, (Tick, String)>,
    unsent: Vec<u8>,
    input_ended: bool,
    closed: bool,
}

impl Connection {
    fn new(socket: TcpStream, config: &Arc<ServerConfig>) -> Self {
        Self {
            socket,
            lines: LineDecoder::new(config.limits()),
            machine: ServerMachine::new(config.clone()),
            reminders: BTreeMap::new(),
            unsent: Vec::new(),
            input_ended: false,
            closed: false,
        }
    }

    /// Does a bounded share of what can be done now, and says whether there is more.
    fn turn(&mut self, now: Now, remind: Key<Reminder, String>) -> io::Result<bool> {
        self.machine.handle_timeout(now);
        for (call, (_, text)) in self.reminders.extract_if(.., |_, it| it.0 <= now.tick()) {
            self.machine.respond(now, call, Reply::text(text));
        }
        let blocked = self.machine.wants_input() && !self.read(now)?;
        while let Some(effect) = self.machine.poll_effect() {
            match effect {
                ServerEffect::Call(mut call) => {
                    if let Some(Reminder { text, after_ms }) = call.of(remind) {
                        let due = now.tick() + Duration::from_millis(after_ms.into());
                        self.reminders.insert(call.id(), (due, text));
                    }
                }
                ServerEffect::Cancel { call, .. } => _ = self.reminders.remove(&call),
                ServerEffect::Diagnostic(diagnostic) => eprintln!("{diagnostic}"),
                ServerEffect::Closed => self.closed = true,
                _ => {}
            }
        }
        self.write()?;
        Ok(self.machine.wants_input() && !blocked)
    }

    /// Gives the machine one frame, or else reads for the next. False if there is nothing to read.
    fn read(&mut self, now: Now) -> io::Result<bool> {
        if let Some(frame) = self.lines.next_frame() {
            self.machine.receive(now, Lane::MAIN, frame);
        } else if self.input_ended {
            self.machine.end_of_input(now);
        } else {
            let mut chunk = [0; 16 * 1024];
            match unless_blocked(self.socket.read(&mut chunk))? {
                None => return Ok(false),
                Some(0) => {
                    self.lines.finish();
                    self.input_ended = true;
                }
                Some(length) => self.lines.feed(&chunk[..length]),
            }
        }
        Ok(true)
    }

    /// Output stays in the machine until the socket has room, so a peer that does not read pauses
    /// its own input.
    fn write(&mut self) -> io::Result<()> {
        while !self.unsent.is_empty()
            || self.machine.poll_transmit(Lane::MAIN, &mut self.unsent).is_some()
        {
            let Some(length) = unless_blocked(self.socket.write(&self.unsent))? else { break };
            self.unsent.drain(..length);
        }
        Ok(())
    }

    fn deadline(&self) -> Option<Tick> {
        self.reminders.values().map(|(due, _)| *due).chain(self.machine.poll_timeout()).min()
    }
}

fn unless_blocked<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn accept(
    listener: &TcpListener,
    poll: &Poll,
    config: &Arc<ServerConfig>,
    connections: &mut Vec<Connection>,
) -> io::Result<()> {
    while let Some((mut socket, _)) = unless_blocked(listener.accept())? {
        if connections.len() < MAX_CONNECTIONS {
            poll.registry().register(&mut socket, ANY, Interest::READABLE | Interest::WRITABLE)?;
            connections.push(Connection::new(socket, config));
        }
    }
    Ok(())
}

fn serve(mut listener: TcpListener) -> Result<(), BoxError> {
    let mut config = ServerConfig::new(Implementation::new("reminders", "1.0.0"));
    let remind = config.tool("remind", "Repeats a text after a delay")?;
    let (config, origin) = (Arc::new(config), Instant::now());
    let (mut poll, mut events) = (Poll::new()?, Events::with_capacity(64));
    poll.registry().register(&mut listener, ANY, Interest::READABLE)?;
    let mut connections = Vec::new();
    loop {
        // As when descriptors have run out. The next pass tries again.
        if let Err(error) = accept(&listener, &poll, &config, &mut connections) {
            eprintln!("cannot accept a connection: {error}");
        }

        let now = Now::new(Tick::new(origin.elapsed()), UNIX_EPOCH.elapsed()?);
        let mut busy = false;
        connections.retain_mut(|connection| {
            let Ok(has_more) = connection.turn(now, remind) else { return false };
            busy |= has_more;
            !(connection.closed && connection.unsent.is_empty())
        });

        let deadline = connections.iter().filter_map(Connection::deadline).min();
        let timeout =
            if busy { Some(Duration::ZERO) } else { deadline.map(|it| it.since(now.tick())) };
        match poll.poll(&mut events, timeout) {
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error.into()),
            _ => {}
        }
    }
}

fn main() -> Result<(), BoxError> {
    let listener = TcpListener::bind("127.0.0.1:0".parse()?)?;
    eprintln!("listening on {}", listener.local_addr()?);
    serve(listener)
}

#[cfg(test)]
mod tests {
    use std::{
        io::{BufRead, BufReader},
        net::{Shutdown, SocketAddr},
    };

    use serde_json::{Value, json};

    use super::*;

    const HOUR_MS: u32 = 3_600_000;

    fn start() -> SocketAddr {
        let listener = TcpListener::bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let address = listener.local_addr().unwrap();
        std::thread::spawn(|| serve(listener));
        address
    }

    struct Peer(BufReader<std::net::TcpStream>);

    impl Peer {
        fn connect(address: SocketAddr) -> Self {
            let socket = std::net::TcpStream::connect(address).unwrap();
            socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
            Self(BufReader::new(socket))
        }

        fn send(&mut self, message: Value) {
            self.0.get_mut().write_all(format!("{message}\n").as_bytes()).unwrap();
        }

        fn remind(&mut self, id: u32, text: &str, after_ms: u32) {
            self.send(json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {
                "name": "remind",
                "arguments": {"text": text, "after_ms": after_ms},
                "_meta": {
                    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                    "io.modelcontextprotocol/clientCapabilities": {},
                },
            }}));
        }

        fn next_text(&mut self) -> Option<Value> {
            let response: Value = (&mut self.0).lines().next()?.unwrap().parse().unwrap();
            Some(response["result"]["content"][0]["text"].clone())
        }
    }

    #[test]
    fn an_open_call_holds_up_neither_its_own_socket_nor_another() {
        let address = start();
        let (mut ada, mut bob) = (Peer::connect(address), Peer::connect(address));
        ada.remind(1, "late", HOUR_MS);
        ada.remind(2, "for Ada", 20);
        bob.remind(1, "for Bob", 0);
        assert_eq!(bob.next_text().unwrap(), "for Bob");
        assert_eq!(ada.next_text().unwrap(), "for Ada");
    }

    #[test]
    fn a_cancelled_call_is_not_answered_and_the_end_of_input_closes_the_socket() {
        let mut peer = Peer::connect(start());
        peer.remind(1, "never", HOUR_MS);
        let params = json!({"requestId": 1});
        peer.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}));
        peer.0.get_ref().shutdown(Shutdown::Write).unwrap();
        assert_eq!(peer.next_text(), None);
    }

    #[test]
    fn a_result_larger_than_the_socket_holds_arrives_whole() {
        let (mut peer, text) = (Peer::connect(start()), "x".repeat(6 << 20));
        peer.remind(1, &text, 0);
        assert!(peer.next_text().unwrap() == text);
    }
}
