//! The server machine, with the code around it played by the script.

use std::{collections::BTreeSet, sync::Arc};

use mcp_engine::{
    Now,
    codec::Frame,
    machine::*,
    testing::Invariants,
    wire::{LoggingLevel, LoggingMessageParams, Notification, RpcError},
};

use crate::{Step, pick, samples};

const SIDE: Lane = Lane::new(1);

pub struct Server {
    machine: ServerMachine,
    config: Arc<ServerConfig>,
    invariants: Invariants,
    /// False once the traffic is no longer that of one stream, which is what the invariants cover.
    is_one_stream: bool,
    from: Delivery<'static>,
    running: Vec<Call>,
    /// Every call so far, so that late replies and notes are tried too.
    calls: Vec<CallId>,
    watched: BTreeSet<Change>,
    closes: usize,
}

impl Server {
    pub fn new(config: Arc<ServerConfig>, invariants: Invariants) -> Self {
        let (from, running, calls, watched, closes) = Default::default();
        let machine = ServerMachine::new(config.clone());
        Self {
            machine,
            config,
            invariants,
            is_one_stream: true,
            from,
            running,
            calls,
            watched,
            closes,
        }
    }

    /// `g` replies, `h` reports progress, `i` logs, `j` asks, `k` publishes, `l` changes what is
    /// offered, `m` ends something, and `n` changes how frames are delivered.
    pub fn act(&mut self, now: Now, step: Step<'_>) {
        let Step { letter, first, second, text } = step;
        let call = self.calls.iter().rev().cycle().nth(first).copied();
        let machine = &mut self.machine;
        match (letter, second % 6, call) {
            (b'g'..=b'j', _, None) => {}
            (b'g', _, Some(call)) => {
                let at = self.running.iter().position(|it| it.id() == call);
                let running = at.map(|at| self.running.remove(at));
                let reply = running.map(|it| samples::reply(&it, second, text));
                machine.respond(now, call, reply.unwrap_or_else(|| Reply::text("late")));
            }
            (b'h', _, Some(call)) => {
                machine.progress(call, Progress::new(second as f64 / 2.0).total(9).message("m"))
            }
            (b'i', 0, Some(call)) => machine.notify(call, Notification::new("x/note")),
            (b'i', _, Some(call)) => {
                machine.log(call, LoggingMessageParams::new(LoggingLevel::ERROR, "log"))
            }
            (b'j', _, Some(call)) => drop(machine.ask(call, samples::question(second))),
            (b'k', 0, _) => machine.publish_task(&samples::task(first), &Default::default()),
            (b'k', _, _) => machine.publish(&samples::change(first)),
            (b'l', _, _) => {
                let mut config = ServerConfig::clone(&self.config);
                if second % 2 == 0 {
                    config.remove_tool("plain");
                    config.remove_prompt("greet");
                    config.remove_resource("note://a");
                    config.remove_resource_template(samples::TEMPLATE);
                }
                machine.reconfigure(Arc::new(config));
            }
            (b'm', 0, _) => machine.end_streams(),
            (b'm', 1, _) => machine.end_of_input(now),
            (b'm', 2, _) => machine.close(),
            (b'm', 3, _) => machine.shrink_to_fit(),
            (b'm', 4, _) => {
                machine.lane_closed(now, SIDE);
                assert!(machine.is_lane_idle(SIDE), "a closed lane is in use");
            }
            (b'm', _, _) => {
                self.is_one_stream = false;
                machine.lane_closed(now, Lane::MAIN);
            }
            (_, choice, _) => {
                self.from = Delivery::from(if first % 2 == 0 { Lane::MAIN } else { SIDE });
                self.is_one_stream &= first % 2 == 0 && choice < 3;
                self.from = match (choice, self.from.clone()) {
                    (1, from) => from.identity(Identity::new("ada").with_scopes(["admin"])),
                    (2, from) => from.identity(Identity::new("bob")),
                    (3.., from) => from.protocol_version(
                        pick(&["2025-03-26", "2026-07-28", "x"], choice).unwrap(),
                    ),
                    (_, from) => from,
                };
            }
        }
        self.take_effects();
    }

    pub fn receive(&mut self, now: Now, bytes: &[u8]) {
        self.invariants.received(Frame::from_bytes(bytes));
        self.machine.receive(now, self.from.clone(), Frame::from_bytes(bytes));
        self.take_effects();
    }

    pub fn handle_timeout(&mut self, now: Now) {
        self.machine.handle_timeout(now);
        self.take_effects();
    }

    pub fn transmit(&mut self) -> Vec<Vec<u8>> {
        let (mut lines, mut line) = (Vec::new(), Vec::new());
        while self.machine.poll_transmit(Lane::MAIN, &mut line).is_some() {
            self.invariants.sent(&line);
            lines.push(line.split_off(0));
        }
        let side = std::iter::from_fn(|| self.machine.poll_message(SIDE));
        lines.extend(side.map(|message| Frame::from(&message).as_bytes().to_vec()));
        self.take_effects();
        lines
    }

    pub fn answer_all(&mut self, now: Now) {
        while let Some(call) = self.running.pop() {
            self.machine.respond(now, call.id(), RpcError::internal("the script is over"));
            self.take_effects();
        }
        self.machine.end_streams();
    }

    pub fn finish(&mut self) {
        if self.is_one_stream {
            self.invariants.finish().unwrap();
        }
        assert!(self.machine.is_idle(), "a call or a message is retained");
        assert_eq!(self.machine.poll_timeout(), None, "a timer is retained");
        self.machine.lane_closed(Now::default(), Lane::MAIN);
        self.take_effects();
        assert_eq!(self.machine.wants_input(), self.closes == 0, "input stays paused");
        self.machine.close();
        self.take_effects();
        assert_eq!(self.watched, BTreeSet::new(), "a subscription is retained");
        assert_eq!(self.closes, 1);
    }

    fn take_effects(&mut self) {
        while let Some(effect) = self.machine.poll_effect() {
            match effect {
                ServerEffect::Call(call) => {
                    assert!(!self.calls.contains(&call.id()), "a call starts twice");
                    self.calls.push(call.id());
                    self.running.push(call);
                }
                ServerEffect::Cancel { call, .. } => {
                    let at = self.running.iter().position(|it| it.id() == call);
                    self.running.remove(at.expect("only a running call is cancelled"));
                }
                ServerEffect::Watch(change) => assert!(self.watched.insert(change)),
                ServerEffect::Unwatch(change) => assert!(self.watched.remove(&change)),
                ServerEffect::Closed => self.closes += 1,
                _ => {}
            }
        }
    }
}
