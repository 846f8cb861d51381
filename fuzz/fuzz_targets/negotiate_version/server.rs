//! Any openings, against a server with any set of revisions, end in a revision that both sides
//! support or in a clear error (basic/versioning).
//!
//! Each line is one opening:
//!
//! | Line | Sends |
//! |---|---|
//! | `I` and a version | `initialize` |
//! | `D` and a version | `server/discover` |
//! | `M` and a version | a modern call |
//! | `T` and a version | a legacy call, whose version the transport names |
//! | anything else | the line itself |

use mcp_engine::{
    Now,
    codec::Frame,
    machine::{Delivery, Lane, Reply, ServerEffect, ServerMachine},
    version::{Era, Revision, UNSUPPORTED_PROTOCOL_VERSION_CODE},
    wire::{self, Message, RpcError, meta, method},
};
use serde_json::{Value, json};

type Outcome = Result<Value, RpcError>;

pub fn run(mask: u8, openings: &[u8]) {
    let Some(machine) = super::server(mask) else { return };
    let mut link = Link { machine, served: super::revisions(mask), session: None };
    for line in openings.split(|&byte| byte == b'\n') {
        let version = String::from_utf8_lossy(line.get(1..).unwrap_or_default());
        match line.first() {
            Some(b'I') => link.initialize(&version),
            Some(b'D') => link.discover(&version),
            Some(b'M') => link.modern_call(&version),
            Some(b'T') => link.call_by_transport(&version),
            _ => link.send_anything(line),
        }
        link.assert_session_is_the_last_agreed();
    }
}

/// A server, and what its client may conclude from the answers so far.
struct Link {
    machine: ServerMachine,
    /// Newest first.
    served: Vec<Revision>,
    session: Option<Revision>,
}

impl Link {
    fn initialize(&mut self, version: &str) {
        let client = r#""capabilities":{},"clientInfo":{"name":"c","version":"1"}"#;
        let params = format!(r#"{{"protocolVersion":{},{client}}}"#, json!(version));
        let outcome = self.request(Lane::MAIN.into(), method::INITIALIZE, params);
        let counter_offer = self.served.iter().copied().find(|it| it.era() == Era::Legacy);
        match self.serves(Era::Legacy, version).or(counter_offer) {
            Some(revision) => {
                assert_eq!(outcome.unwrap()["protocolVersion"], revision.as_str());
                self.session = Some(revision);
            }
            None => self.assert_refused(outcome, version),
        }
    }

    fn discover(&mut self, version: &str) {
        let params = format!("{{{}}}", modern_meta(version));
        let outcome = self.request(Lane::MAIN.into(), method::SERVER_DISCOVER, params);
        match self.serves(Era::Modern, version) {
            Some(_) => {
                let names: Value = self.served.iter().map(|it| it.as_str()).collect();
                assert_eq!(outcome.unwrap()["supportedVersions"], names);
            }
            // Any modern error would keep the client from falling back.
            None if self.is_legacy_only() => {
                assert_eq!(outcome.unwrap_err().code, RpcError::METHOD_NOT_FOUND);
            }
            None => self.assert_refused(outcome, version),
        }
    }

    fn modern_call(&mut self, version: &str) {
        let outcome = self.call(Lane::MAIN.into(), &format!(",{}", modern_meta(version)));
        match self.serves(Era::Modern, version) {
            Some(revision) => assert_served_in(outcome, revision),
            None if self.is_legacy_only() => self.assert_served_in_session(outcome),
            None => self.assert_refused(outcome, version),
        }
    }

    fn call_by_transport(&mut self, version: &str) {
        let outcome = self.call(Delivery::from(Lane::MAIN).protocol_version(version), "");
        if Revision::parse(version).is_none_or(|it| it.era() == Era::Modern) {
            // That makes it a modern request, and it lacks the `_meta` of one.
            return match Revision::parse(version) {
                _ if self.is_legacy_only() => self.assert_served_in_session(outcome),
                Some(_) => assert_eq!(outcome.unwrap_err().code, RpcError::INVALID_PARAMS),
                None => self.assert_refused(outcome, version),
            };
        }
        match self.session.or(self.serves(Era::Legacy, version)) {
            Some(revision) => assert_served_in(outcome, revision),
            None => self.assert_refused(outcome, version),
        }
    }

    fn send_anything(&mut self, line: &[u8]) {
        for result in self.exchange(Lane::MAIN.into(), line).into_iter().flatten() {
            if let Some(version) = result["protocolVersion"].as_str() {
                self.session = self.serves(Era::Legacy, version);
                assert!(self.session.is_some(), "agreed to {version}, which it does not serve");
            }
        }
    }

    /// Neither a probe nor a failed opening may start, change or end a session.
    fn assert_session_is_the_last_agreed(&mut self) {
        let outcome = self.call(Lane::MAIN.into(), "");
        self.assert_served_in_session(outcome);
    }

    fn is_legacy_only(&self) -> bool {
        self.served.iter().all(|it| it.era() == Era::Legacy)
    }

    fn assert_served_in_session(&self, outcome: Outcome) {
        match self.session {
            Some(revision) => assert_served_in(outcome, revision),
            None => assert!(outcome.unwrap_err().message.contains(method::INITIALIZE)),
        }
    }

    /// A refusal offers what is served, and never the version refused, which would make a loop.
    fn assert_refused(&self, outcome: Outcome, version: &str) {
        let error = outcome.unwrap_err();
        assert_eq!(error.code, UNSUPPORTED_PROTOCOL_VERSION_CODE, "{error}");
        let data: wire::UnsupportedProtocolVersion =
            serde_json::from_value(error.data.unwrap()).unwrap();
        assert!(version.starts_with(data.requested.trim_end_matches('…')), "{data:?}");
        let wrong_era = self.serves(Era::Legacy, version).is_some();
        let usable = self.served.iter().filter(|it| !wrong_era || it.era() == Era::Modern);
        assert_eq!(data.supported, usable.map(|it| it.as_str()).collect::<Vec<_>>());
    }

    fn serves(&self, era: Era, version: &str) -> Option<Revision> {
        self.served.iter().copied().find(|it| it.era() == era && it.as_str() == version)
    }

    /// `more` is the text of further parameters. A tree of JSON would cost more than the machine does.
    fn call(&mut self, from: Delivery<'_>, more: &str) -> Outcome {
        self.request(from, method::TOOLS_CALL, format!(r#"{{"name":"revision"{more}}}"#))
    }

    fn request(&mut self, from: Delivery<'_>, method: &str, params: String) -> Outcome {
        let request =
            format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{params}}}"#);
        let outcomes = self.exchange(from, request.as_bytes());
        let [outcome] = outcomes.try_into().expect("a request has exactly one response");
        outcome
    }

    /// Delivers one frame. The tool answers with the revision that it was called in.
    fn exchange(&mut self, from: Delivery<'_>, bytes: &[u8]) -> Vec<Outcome> {
        let now = Now::default();
        self.machine.receive(now, from, Frame::from_bytes(bytes));
        while let Some(effect) = self.machine.poll_effect() {
            if let ServerEffect::Call(call) = effect {
                let revision = call.request().revision();
                assert!(self.served.contains(&revision), "a call ran in {revision}");
                self.machine.respond(now, call.id(), Reply::text(revision.as_str()));
            }
        }
        let mut outcomes = Vec::new();
        while let Some(message) = self.machine.poll_message(Lane::MAIN) {
            let Message::Response(response) = message else { panic!("unasked: {message:?}") };
            assert!(!response.outcome.as_ref().is_err_and(|error| error.message.is_empty()));
            outcomes.push(response.outcome);
        }
        outcomes
    }
}

fn modern_meta(version: &str) -> String {
    format!(
        r#""_meta":{{"{}":{},"{}":{{}}}}"#,
        meta::PROTOCOL_VERSION,
        json!(version),
        meta::CLIENT_CAPABILITIES
    )
}

fn assert_served_in(outcome: Outcome, revision: Revision) {
    assert_eq!(outcome.unwrap()["content"][0]["text"], revision.as_str());
}
