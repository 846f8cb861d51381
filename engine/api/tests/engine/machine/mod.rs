//! Transcripts on the bare [`ServerMachine`], with a clock that moves only when told to.

mod batches;
mod caching;
mod calls;
mod capabilities;
mod eras;
mod framing;
mod lanes;
mod limits;
mod listing;
mod output;
mod questions;
mod requests;
mod revisions;
mod spellings;
mod subscriptions;
mod templates;

use std::{fmt::Display, sync::Arc, time::Duration};

use mcp_engine::{
    Limits, Now,
    codec::Frame,
    machine::*,
    wire::{self, Era, Implementation, Revision},
};
use serde_json::{Value, json};

use crate::support::*;

fn tool(name: &str) -> wire::Tool {
    wire::Tool::new(name, json!({"type": "object"}))
}

/// A server with the one tool `work`.
fn config(limits: Limits) -> ServerConfig {
    let mut config = ServerConfig::new(Implementation::new("shop", "1.2"));
    config.set_limits(limits);
    config.add_tool(tool("work")).unwrap();
    config
}

fn work(id: impl Into<Value>) -> Value {
    call(id, "work", json!({}))
}

/// Plays both the client and the loop around the machine.
struct Peer {
    machine: ServerMachine,
    now: Now,
}

impl Peer {
    /// Before any handshake.
    fn fresh() -> Self {
        Self::of(config(Limits::default()), MODERN)
    }

    /// In a legacy session.
    fn new() -> Self {
        Self::limited(Limits::default())
    }

    fn limited(limits: Limits) -> Self {
        Self::of(config(limits), LEGACY)
    }

    /// After the handshake, if `revision` has one.
    fn of(config: ServerConfig, revision: Revision) -> Self {
        let mut peer = Self { machine: ServerMachine::new(Arc::new(config)), now: Now::default() };
        if revision.era() == Era::Legacy {
            let response = peer.ask(initialize(revision));
            assert_eq!(response["result"]["protocolVersion"], revision.as_str(), "{response}");
        }
        peer
    }

    fn send(&mut self, message: impl Display) {
        self.send_from(Lane::MAIN, message);
    }

    fn send_from<'a>(&mut self, from: impl Into<Delivery<'a>>, message: impl Display) {
        self.machine.receive(self.now, from, Frame::from_bytes(message.to_string().into_bytes()));
    }

    fn output(&mut self) -> Vec<Value> {
        self.output_on(Lane::MAIN)
    }

    fn output_on(&mut self, lane: Lane) -> Vec<Value> {
        let mut out = Vec::new();
        while self.machine.poll_transmit(lane, &mut out).is_some() {}
        str::from_utf8(&out).unwrap().lines().map(|it| serde_json::from_str(it).unwrap()).collect()
    }

    /// Sends a message that gets one response at once.
    #[track_caller]
    fn ask(&mut self, message: impl Display) -> Value {
        self.send(message);
        only(self.output())
    }

    fn effects(&mut self) -> Vec<ServerEffect> {
        std::iter::from_fn(|| self.machine.poll_effect()).collect()
    }

    fn calls(&mut self) -> Vec<Call> {
        let call = |effect| if let ServerEffect::Call(call) = effect { Some(call) } else { None };
        self.effects().into_iter().filter_map(call).collect()
    }

    fn cancels(&mut self) -> Vec<(CallId, CancelReason)> {
        let cancel = |effect| match effect {
            ServerEffect::Cancel { call, reason, .. } => Some((call, reason)),
            _ => None,
        };
        self.effects().into_iter().filter_map(cancel).collect()
    }

    /// Sends a request that starts a call at once.
    #[track_caller]
    fn start(&mut self, request: impl Display) -> Call {
        self.send(request);
        only(self.calls())
    }

    fn finish(&mut self, call: &Call, text: &str) {
        self.machine.respond(self.now, call.id(), Reply::text(text));
    }

    /// Moves the clock to the machine's next deadline, and says how far that was.
    fn jump(&mut self) -> Duration {
        let wait = self.machine.poll_timeout().expect("a deadline").since(self.now.tick());
        self.advance(wait);
        wait
    }

    fn advance(&mut self, duration: Duration) {
        self.now = self.now + duration;
        self.machine.handle_timeout(self.now);
    }

    #[track_caller]
    fn assert_silent(&mut self) {
        assert_eq!(self.output(), [""; 0]);
    }
}
