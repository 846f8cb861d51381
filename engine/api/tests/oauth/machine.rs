//! The HTTP machine and the flow in a loop of the test's own, with no future, thread or clock.

use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use mcp_engine::{
    machine::{
        ClientConfig, ClientEffect, ClientErrorKind, ExchangeId, HttpAction, HttpClientMachine,
        Operation,
    },
    oauth::{Challenge, Flow},
    version::Revision,
    wire::{CallToolResult, Implementation},
};
use serde_json::{Value, json};

use crate::world::*;

type Sent = (ExchangeId, Request<Bytes>);

struct Loop {
    machine: HttpClientMachine,
    world: World,
}

impl Loop {
    fn new() -> Self {
        let world = World::new(config());
        let client = ClientConfig::new(Implementation::new("test", "1"));
        let client = client.revisions([Revision::V2025_11_25]);
        let mut machine = HttpClientMachine::new(client, SERVER, world.now).unwrap();
        machine.enable_challenges();
        Self { machine, world }
    }

    /// The next action that is no `Close`.
    fn action(&mut self) -> Option<HttpAction> {
        std::iter::from_fn(|| self.machine.poll_action(self.world.now))
            .find(|action| !matches!(action, HttpAction::Close(_)))
    }

    /// The next request, with the token. `name` is its message's method, or else its own.
    #[track_caller]
    fn sent(&mut self, name: &str) -> Sent {
        let Some(HttpAction::Send { exchange, request, .. }) = self.action() else {
            panic!("`{name}` was not sent");
        };
        let (mut head, body) = request.into_parts();
        let message: Value = serde_json::from_slice(&body).unwrap_or_default();
        assert_eq!(message["method"].as_str().unwrap_or(head.method.as_str()), name);
        if let Some(token) = &mut self.world.token {
            token.apply(&mut head);
        }
        (exchange, Request::from_parts(head, body))
    }

    fn reply(&mut self, (exchange, request): Sent, status: u16, body: &str) {
        let now = self.world.now;
        let response = Response::builder().status(status).header("mcp-session-id", "s1");
        let (response, ()) = response.body(()).unwrap().into_parts();
        self.machine.handle_response(now, exchange, request.into_parts().0, response);
        for chunk in body.as_bytes().chunks(7) {
            self.machine.handle_chunk(now, exchange, chunk);
        }
        self.machine.handle_end(now, exchange);
    }

    #[track_caller]
    fn expect(&mut self, name: &str, status: u16) {
        let sent = self.sent(name);
        self.reply(sent, status, "");
    }

    fn answer(&mut self, sent: Sent, result: Value) {
        let id = &serde_json::from_slice::<Value>(sent.1.body()).unwrap()["id"];
        self.reply(sent, 200, &json!({"jsonrpc": "2.0", "id": id, "result": result}).to_string());
    }

    fn wait(&mut self, seconds: u64) {
        self.world.wait(seconds);
        self.machine.handle_timeout(self.world.now);
    }
}

#[test]
fn a_loop_signs_in_at_leisure_calls_a_tool_and_deletes_its_session() {
    let mut it = Loop::new();
    it.expect("initialize", 401);
    let Some(HttpAction::Challenge { exchange, request, response, .. }) = it.action() else {
        panic!("a 401 is a challenge");
    };
    it.wait(600);
    let challenge = Challenge::read(&request, &response).unwrap();
    it.world.run(Flow::answer(&config(), challenge, None, [0; 32])).unwrap();
    it.machine.answer_challenge(it.world.now, exchange, true);

    let initialize = it.sent("initialize");
    assert_eq!(initialize.1.headers()["authorization"], "Bearer access-1");
    it.answer(initialize, json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}));
    assert!(matches!(it.machine.client().poll_effect(), Some(ClientEffect::Connected(_))));
    it.expect("notifications/initialized", 202);
    it.expect("GET", 405);

    it.machine.client().start(it.world.now, Operation::call_tool("echo", ()).unwrap());
    let call = it.sent("tools/call");
    assert_eq!(call.1.headers()["mcp-session-id"], "s1");
    it.answer(call, json!({"content": [{"type": "text", "text": "ok"}]}));
    let Some(ClientEffect::Finished { outcome, .. }) = it.machine.client().poll_effect() else {
        panic!("the call has its result");
    };
    assert_eq!(outcome.unwrap().decode::<CallToolResult>().unwrap().text(), "ok");

    it.machine.client().close();
    it.expect("DELETE", 401);
    assert!(it.action().is_none(), "nobody signs in to take leave");
    assert!(it.machine.is_finished());
}

#[test]
fn a_request_is_challenged_three_times_at_most() {
    let mut it = Loop::new();
    for _ in 0..3 {
        it.expect("initialize", 403);
        let Some(HttpAction::Challenge { exchange, .. }) = it.action() else { panic!() };
        it.machine.answer_challenge(it.world.now, exchange, true);
    }
    it.expect("initialize", 403);
    assert!(it.action().is_none());
    let Some(ClientEffect::Closed(error)) = it.machine.client().poll_effect() else { panic!() };
    assert_eq!((error.kind(), error.status()), (ClientErrorKind::Authorization, Some(403)));
}

#[test]
fn a_challenge_does_not_wait_long_for_a_body_that_never_ends() {
    let mut it = Loop::new();
    let (exchange, request) = it.sent("initialize");
    let (response, ()) = Response::builder().status(401).body(()).unwrap().into_parts();
    it.machine.handle_response(it.world.now, exchange, request.into_parts().0, response);
    assert_eq!(it.machine.poll_timeout(), Some(it.world.now.tick() + Duration::from_secs(1)));
    it.wait(1);
    assert!(matches!(it.action(), Some(HttpAction::Challenge { .. })));
}
