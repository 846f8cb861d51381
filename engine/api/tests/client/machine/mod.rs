//! The bare machine. Each test plays the server.

mod calls;
mod eras;
mod lists;
mod outputs;
mod questions;
mod slips;
mod subscriptions;
mod supervision;
mod tasks;

use std::{sync::Arc, time::Duration};

use mcp_engine::{
    Now,
    codec::Frame,
    machine::{Channel, ClientConfig, ClientEffect, ClientMachine, Operation, OperationId},
};

use crate::*;

fn config() -> ClientConfig {
    ClientConfig::new(wire::Implementation::new("host", "3"))
}

fn declaring(capabilities: Value) -> ClientConfig {
    config().capabilities(serde_json::from_value(capabilities).unwrap())
}

fn operation(method: &'static str, params: Value) -> Operation {
    Operation::request(method).params(params).unwrap()
}

fn call() -> Operation {
    operation("tools/call", json!({"name": "echo"}))
}

fn broken() -> ClientError {
    ClientError::new(Transport, "it broke")
}

struct Script {
    machine: ClientMachine,
    now: Now,
}

impl Script {
    fn new(config: ClientConfig) -> Self {
        Self { machine: ClientMachine::new(Arc::new(config), Now::default()), now: Now::default() }
    }

    fn of(revision: Revision) -> Self {
        Self::ready(config(), revision, everything())
    }

    fn ready(config: ClientConfig, revision: Revision, offer: Value) -> Self {
        let mut script = Self::new(config.revisions([revision]));
        if revision.era() == Era::Modern {
            script.reply("server/discover", discovery(offer));
        } else {
            script.reply("initialize", greeting(revision, offer));
            script.expect("notifications/initialized");
        }
        assert!(matches!(only(script.effects()), ClientEffect::Connected(_)));
        script
    }

    fn next(&mut self) -> Option<Value> {
        let mut line = Vec::new();
        self.machine.poll_transmit(&mut line)?;
        assert_eq!(line.iter().position(|byte| *byte == b'\n'), Some(line.len() - 1));
        let message: Value = serde_json::from_slice(&line).unwrap();
        assert_eq!(message.to_string().len(), line.len() - 1, "a key repeats in {message}");
        Some(message)
    }

    fn sent(&mut self) -> Vec<Value> {
        std::iter::from_fn(|| self.next()).collect()
    }

    #[track_caller]
    fn assert_silent(&mut self) {
        assert_eq!(self.next(), None);
    }

    #[track_caller]
    fn expect(&mut self, method: &str) -> Value {
        let message = self.next().expect("nothing was sent");
        assert_eq!(message["method"], method, "{message}");
        message
    }

    /// Answers the next request, and gives its parameters.
    #[track_caller]
    fn reply(&mut self, method: &str, with: Value) -> Value {
        let request = self.expect(method);
        self.receive(result(&request, with));
        request["params"].clone()
    }

    #[track_caller]
    fn refuse(&mut self, method: &str, code: i64, data: Value) {
        let request = self.expect(method);
        self.receive(error(&request, code, data));
    }

    #[track_caller]
    fn fail(&mut self, method: &str, error: ClientError) {
        let id = self.expect(method)["id"].as_u64().unwrap();
        self.machine.request_failed(self.now, &id.into(), error);
    }

    fn receive(&mut self, message: impl ToString) {
        self.machine.receive(self.now, Frame::from_bytes(message.to_string().into_bytes()));
    }

    fn start(&mut self, operation: Operation) -> OperationId {
        self.machine.start(self.now, operation)
    }

    /// Wakes the machine only if it has asked for that.
    fn wait(&mut self, duration: Duration) {
        self.now = self.now + duration;
        if self.machine.poll_timeout().is_some_and(|due| due <= self.now.tick()) {
            self.machine.handle_timeout(self.now);
        }
    }

    fn effects(&mut self) -> Vec<ClientEffect> {
        std::iter::from_fn(|| self.machine.poll_effect()).collect()
    }

    /// How the one operation, or else the connection, has ended.
    #[track_caller]
    fn outcome(&mut self) -> Result<Value, ClientError> {
        let ends = self.effects().into_iter().filter_map(|effect| match effect {
            ClientEffect::Finished { outcome, .. } => Some(outcome.and_then(|it| it.decode())),
            ClientEffect::Closed(error) => Some(Err(error)),
            _ => None,
        });
        only(ends.collect())
    }

    fn revision(&self) -> Option<Revision> {
        self.machine.server().map(|server| server.revision)
    }
}
