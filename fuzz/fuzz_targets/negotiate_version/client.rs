//! Whatever a server answers, the client ends with a revision that both have named, or closes.
//!
//! Each line is one event. A capital answers the latest open request, a small letter the oldest:
//!
//! | Line | Gives |
//! |---|---|
//! | `S` and a mask of revisions | our own server, from here on; it must agree on the best |
//! | `I` and a version | a result of `initialize` |
//! | `D` and versions, with commas | a result of `server/discover` |
//! | `U` and versions, with commas | a refusal that offers them |
//! | `E` and a code | that error |
//! | `H` and a status | a failed exchange |
//! | `W`, `X` | the next timeout; a disconnect |
//! | anything else | the line itself |

use std::sync::Arc;

use mcp_engine::{
    Now,
    codec::Frame,
    machine::*,
    testing::Invariants,
    version::{Revision, UNSUPPORTED_PROTOCOL_VERSION_CODE},
    wire::{Implementation, RequestId},
};
use serde_json::{Value, json};

/// A probe and its fallback, again after each of three redirections, and all again on a restart.
const MAX_REQUESTS: usize = 16;

pub fn run(spoken: Vec<Revision>, channel: Channel, script: &[u8]) {
    let config = ClientConfig::new(Implementation::new("client", "1"));
    let config = config.revisions(spoken.clone()).channel(channel);
    let mut link = Link {
        machine: ClientMachine::new(Arc::new(config), Now::default()),
        invariants: Invariants::of_client().revisions(spoken.clone()),
        spoken,
        now: Now::default(),
        requests: Vec::new(),
        named: Vec::new(),
        end: None,
    };
    if let [b'S', mask, ..] = script {
        return link.meet_our_server(*mask);
    }
    for line in script.split(|&byte| byte == b'\n') {
        if link.has_ended() {
            break;
        }
        link.play(line);
    }
    // Silence must end it too.
    for _ in 0..MAX_REQUESTS {
        if link.has_ended() {
            return link.invariants.check().unwrap();
        }
        link.wait();
    }
    panic!("the opening never ends");
}

struct Link {
    machine: ClientMachine,
    invariants: Invariants,
    spoken: Vec<Revision>,
    now: Now,
    requests: Vec<RequestId>,
    /// The revisions that a result has named.
    named: Vec<Revision>,
    end: Option<Result<Revision, ClientError>>,
}

impl Link {
    fn play(&mut self, line: &[u8]) {
        let Some((kind, rest)) = line.split_first() else { return };
        let (text, info) = (String::from_utf8_lossy(rest), json!({"name": "s", "version": "1"}));
        let mut open = self.requests.iter().filter(|id| self.machine.is_awaited(id));
        let id = if kind.is_ascii_uppercase() { open.next_back() } else { open.next() };
        let id = id.expect("an opening awaits a response").clone();
        let versions = Value::from_iter(text.split(','));
        let (key, outcome) = match kind.to_ascii_uppercase() {
            b'I' => {
                ("result", json!({"protocolVersion": text, "capabilities": {}, "serverInfo": info}))
            }
            b'D' => ("result", json!({"supportedVersions": versions, "capabilities": {}})),
            b'U' => {
                let (code, data) =
                    (UNSUPPORTED_PROTOCOL_VERSION_CODE, json!({"supported": versions}));
                ("error", json!({"code": code, "message": "no", "data": data}))
            }
            b'E' => ("error", json!({"code": text.parse().unwrap_or(0), "message": "no"})),
            b'H' => {
                let error = ClientError::new(ClientErrorKind::Protocol, "refused");
                let error = error.with_status(text.parse().unwrap_or(400));
                return self.machine.request_failed(self.now, &id, error);
            }
            b'W' => return self.wait(),
            b'X' => {
                let error = ClientError::new(ClientErrorKind::Transport, "gone");
                return self.machine.disconnected(self.now, error);
            }
            _ => return self.receive(line),
        };
        self.receive(json!({"jsonrpc": "2.0", "id": id, key: outcome}).to_string().as_bytes());
    }

    fn meet_our_server(&mut self, mask: u8) {
        let Some(mut server) = super::server(mask) else { return };
        let served = super::revisions(mask);
        while let Some(request) = self.transmit() {
            server.receive(self.now, Lane::MAIN, Frame::from_bytes(request));
            let mut response = Vec::new();
            if server.poll_transmit(Lane::MAIN, &mut response).is_some() {
                self.receive(&response);
            }
        }
        assert!(self.has_ended(), "both sides wait");
        self.invariants.check().unwrap();
        let best = self.spoken.iter().copied().find(|it| served.contains(it));
        // `initialize` offers one revision and gets one in return, so it can miss an older match.
        let can_miss = best
            != self.spoken.iter().copied().find(|it| Some(it.era()) == best.map(Revision::era));
        match self.end.clone().unwrap() {
            Ok(revision) => assert_eq!(Some(revision), best),
            Err(error) => assert!(best.is_none() || can_miss, "{error}"),
        }
    }

    fn wait(&mut self) {
        let due = self.machine.poll_timeout().expect("an opening has a deadline");
        self.now = self.now + due.since(self.now.tick());
        self.machine.handle_timeout(self.now);
    }

    fn receive(&mut self, line: &[u8]) {
        let frame = Frame::from_bytes(line);
        // With escapes, or in a batch, a name can be spelled in too many ways to look for.
        let text = String::from_utf8_lossy(line);
        let names = |it: &Revision| text.contains(it.as_str()) && text.contains("result");
        self.named.extend(Revision::all().filter(|it| names(it) || text.contains("\\u")));
        self.invariants.received(frame.clone());
        self.machine.receive(self.now, frame);
    }

    fn transmit(&mut self) -> Option<Vec<u8>> {
        let mut line = Vec::new();
        self.requests.extend(self.machine.poll_transmit(&mut line)?.request);
        assert!(self.requests.len() <= MAX_REQUESTS, "the client keeps trying");
        self.invariants.sent(&line);
        Some(line)
    }

    fn has_ended(&mut self) -> bool {
        while self.transmit().is_some() {}
        while let Some(effect) = self.machine.poll_effect() {
            let end = match effect {
                ClientEffect::Connected(server) => Ok(server.revision),
                ClientEffect::Closed(error) => Err(error),
                _ => continue,
            };
            if let Ok(revision) = &end {
                assert!(self.spoken.contains(revision), "agreed to {revision}, which it lacks");
                assert!(self.named.contains(revision), "the server never agreed to {revision}");
            }
            assert!(self.end.replace(end).is_none(), "the opening ends twice");
        }
        self.end.is_some()
    }
}
