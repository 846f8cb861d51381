//! The client machine, with the code around it played by the script.

use std::sync::Arc;

use mcp_engine::{
    Now,
    codec::Frame,
    machine::*,
    testing::Invariants,
    wire::{InputRequest, Notification, RequestId, RpcError, method},
};

use crate::{Step, pick, samples};

pub struct Client {
    machine: ClientMachine,
    invariants: Invariants,
    open: Vec<OperationId>,
    questions: Vec<(QuestionId, InputRequest)>,
    requests: Vec<RequestId>,
    closes: usize,
}

impl Client {
    pub fn new(config: ClientConfig, invariants: Invariants) -> Self {
        let (open, questions, requests, closes) = Default::default();
        let machine = ClientMachine::new(Arc::new(config), Now::default());
        Self { machine, invariants, open, questions, requests, closes }
    }

    /// `a` starts an operation, `b` cancels one, `c` answers, `d` notifies, `e` fails a request,
    /// and `f` loses something.
    pub fn act(&mut self, now: Now, step: Step<'_>) {
        let Step { letter, first, second, text } = step;
        let machine = &mut self.machine;
        let broken = ClientError::new(ClientErrorKind::Transport, "broken");
        let request = self.requests.iter().rev().cycle().nth(first).cloned().unwrap_or(0.into());
        match (letter, second % 4) {
            (b'a', _) => {
                let operation = samples::operation(first, second, text);
                self.open.extend(operation.map(|it| machine.start(now, it)));
            }
            (b'b', _) => {
                let Some(operation) = pick(&self.open, first) else { return };
                self.open.retain(|it| *it != operation);
                machine.cancel(now, operation);
            }
            (b'c', choice) => {
                let Some((question, asked)) = pick(&self.questions, first) else { return };
                self.questions.retain(|it| it.0 != question);
                let answer = (choice < 3).then(|| samples::answer(&asked.method, choice));
                machine.answer(now, question, answer.ok_or(RpcError::internal("no")));
            }
            (b'd', 0) => drop(machine.notify(Notification::new("x/poke"))),
            (b'd', _) => {
                machine.notify(Notification::new(method::NOTIFICATIONS_ROOTS_LIST_CHANGED));
            }
            (b'e', 0) => machine.request_failed(now, &request, broken),
            (b'e', 1) => machine.request_failed(now, &request, broken.with_status(503)),
            (b'e', 2) => machine.request_failed(now, &request, broken.with_status(401)),
            (b'e', _) => machine.request_turned_away(now, &request),
            (_, 0) => machine.session_lost(now),
            (_, 1) => machine.clear_cache(),
            (_, 2) => machine.disconnected(now, broken),
            _ => machine.close(),
        }
        self.take_effects();
    }

    pub fn receive(&mut self, now: Now, bytes: &[u8]) {
        self.invariants.received(Frame::from_bytes(bytes));
        self.machine.receive(now, Frame::from_bytes(bytes));
        self.take_effects();
    }

    pub fn handle_timeout(&mut self, now: Now) {
        self.machine.handle_timeout(now);
        self.take_effects();
    }

    pub fn transmit(&mut self) -> Vec<Vec<u8>> {
        let (mut lines, mut line) = (Vec::new(), Vec::new());
        while let Some(sent) = self.machine.poll_transmit(&mut line) {
            self.requests.extend(sent.request);
            self.invariants.sent(&line);
            lines.push(line.split_off(0));
        }
        lines
    }

    /// Cancels half of the operations, and leaves the rest for the close to end.
    pub fn finish(&mut self, now: Now) {
        for operation in self.open.split_off(self.open.len() / 2) {
            self.machine.cancel(now, operation);
        }
        self.machine.close();
        self.take_effects();
        self.transmit();
        self.invariants.check().unwrap();
        assert_eq!(self.open, [], "an operation never ends");
        assert!(self.questions.is_empty(), "a question is never withdrawn");
        assert!(self.machine.is_idle(), "an operation is retained");
        assert_eq!(self.machine.poll_timeout(), None, "a timer is retained");
        assert_eq!(self.closes, 1);
    }

    fn take_effects(&mut self) {
        while let Some(effect) = self.machine.poll_effect() {
            match effect {
                ClientEffect::Finished { operation, .. } => {
                    let at = self.open.iter().position(|it| *it == operation);
                    self.open.remove(at.expect("only an open operation finishes"));
                }
                ClientEffect::Progress { operation, .. }
                | ClientEffect::Subscribed { operation, .. }
                | ClientEffect::Changed { operation, .. } => {
                    assert!(self.open.contains(&operation), "news of an operation that has ended");
                }
                ClientEffect::Question { question, request, .. } => {
                    self.questions.push((question, request));
                }
                ClientEffect::Withdrawn(question) => self.questions.retain(|it| it.0 != question),
                ClientEffect::Closed(_) => self.closes += 1,
                _ => {}
            }
        }
    }
}
