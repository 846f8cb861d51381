//! A server that is written on the core alone under the fuzzer, with its loop's turn as a function.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde_json::Value;

use super::{
    Settings,
    menu::{Menu, Survey},
    subject::{Heard, Subject},
    watchdog::Pulse,
};
use crate::{
    Now,
    codec::Frame,
    machine::{Delivery, Identity, Lane, ServerMachine},
    testing::{
        Invariants, Violation,
        ViolationKind::{Invalid, Unanswered},
    },
    wire::method,
};

/// A loop may count its turns. They come as a game's frames do, and then ever less often, so that it gets over a
/// thousand before the default timeout.
const FRAME: Duration = Duration::from_millis(16);
const SLOWING: u32 = 200;

pub(super) type Turn = Box<dyn FnMut(&mut ServerMachine, Now)>;

/// The machine has one stream. As over HTTP, each message on it may come from another caller.
pub(super) struct Looped {
    machine: ServerMachine,
    turn: Turn,
    now: Now,
    invariants: Invariants,
    callers: Vec<Option<Identity>>,
    /// The connection and the name of each open request, by its id.
    open: BTreeMap<String, (usize, String)>,
    last_connection: usize,
    open_questions: usize,
    may_wait: Vec<String>,
    last_message: Now,
    pulse: Arc<Pulse>,
}

impl Looped {
    pub(super) fn new(
        machine: ServerMachine,
        turn: Turn,
        settings: &Settings,
        pulse: Arc<Pulse>,
    ) -> Self {
        let config = machine.config();
        let invariants = Invariants::of_server()
            .revisions(config.inventory().revisions)
            .limits(config.limits().clone());
        Self {
            machine,
            turn,
            now: Now::default(),
            invariants,
            callers: Vec::new(),
            open: BTreeMap::new(),
            last_connection: 0,
            open_questions: 0,
            may_wait: settings.may_wait.clone(),
            last_message: Now::default(),
            pulse,
        }
    }

    fn until_next_turn(&self) -> Duration {
        FRAME.max(self.now.tick().since(self.last_message.tick()) / SLOWING)
    }

    /// Takes what there is to transmit, and gives the names of the requests that it answers.
    fn collect(&mut self, heard: &mut Vec<Heard>) -> Vec<String> {
        let (mut line, mut answered) = (Vec::new(), Vec::new());
        while self.machine.poll_transmit(Lane::MAIN, &mut line).is_some() {
            self.invariants.sent(&line);
            let message: Value = serde_json::from_slice(&line).unwrap_or_default();
            let mut connection = self.last_connection;
            if message.get("method").is_some() {
                self.open_questions += usize::from(message.get("id").is_some());
            } else if let Some((its_connection, name)) =
                self.open.remove(&message["id"].to_string())
            {
                connection = its_connection;
                answered.push(name);
            }
            heard.push((connection, String::from_utf8_lossy(line.trim_ascii_end()).into_owned()));
            line.clear();
        }
        answered
    }
}

impl Subject for Looped {
    fn menu(&self, settings: &Settings) -> Menu {
        let survey = Survey {
            inventory: self.machine.config().inventory(),
            facts_of_method: &|_| None,
            has_auth: false,
            local_identity: None,
            runs_local_handlers: false,
        };
        Menu::new(&survey, settings)
    }

    fn connect(&mut self, caller: Option<Identity>) -> Result<(), Violation> {
        self.callers.push(caller);
        Ok(())
    }

    fn send(&mut self, connection: usize, message: &Value) {
        let params = &message["params"];
        match (message["method"].as_str(), message.get("id")) {
            (Some(method::NOTIFICATIONS_CANCELLED), _) => {
                drop(self.open.remove(&params["requestId"].to_string()))
            }
            (Some(method::SUBSCRIPTIONS_LISTEN), _) | (_, None) => {}
            (Some(method), Some(id)) => {
                let name = params["name"].as_str().or(params["uri"].as_str()).unwrap_or(method);
                self.open.insert(id.to_string(), (connection, name.into()));
            }
            (None, Some(_)) => self.open_questions = self.open_questions.saturating_sub(1),
        }
        self.last_connection = connection;
        self.last_message = self.now;
        let from =
            self.callers[connection].iter().cloned().fold(Lane::MAIN.into(), Delivery::identity);
        let line = message.to_string();
        self.invariants.received(Frame::from_bytes(line.as_bytes()));
        self.machine.receive(self.now, from, Frame::from_bytes(line.as_bytes()));
    }

    fn settle(&mut self, heard: &mut Vec<Heard>) -> Result<(), Violation> {
        self.collect(heard);
        self.machine.handle_timeout(self.now);
        let timed_out = self.collect(heard).into_iter().find(|name| !self.may_wait.contains(name));
        if let Some(name) = timed_out.filter(|_| self.open_questions == 0) {
            return Err(Unanswered.because(format_args!(
                "the loop has not replied to `{}` by its timeout; if it may take that long, name it in \
                 `Fuzzer::may_wait`",
                crate::wire::excerpt(&name),
            )));
        }
        loop {
            (self.turn)(&mut self.machine, self.now);
            let earlier = heard.len();
            self.collect(heard);
            // To transmit makes room for calls that wait.
            if heard.len() == earlier || self.open.is_empty() {
                break;
            }
        }
        match self.machine.first_invalid_reply() {
            Some(cause) => Err(Invalid.because(cause)),
            None => self.invariants.check(),
        }
    }

    /// Before a call times out, a thread that works on it gets real time to end.
    fn check_alive(&mut self, heard: &mut Vec<Heard>) -> Result<(), Violation> {
        let next_turn = self.now.tick() + self.until_next_turn();
        let mut naps = self.pulse.naps();
        while self.machine.poll_timeout().is_some_and(|due| due <= next_turn)
            && self.open_questions == 0
            && self.open.values().any(|(_, name)| !self.may_wait.contains(name))
            && naps.next().is_some()
        {
            self.settle(heard)?;
        }
        Ok(())
    }

    fn stops_in_a_wait(&self) -> usize {
        2048
    }

    fn pass_time(&mut self, most: Duration, stops_early: bool) -> Duration {
        let step = self.until_next_turn().min(most);
        let passed = if stops_early && !self.open.is_empty() { step } else { most };
        self.now = self.now + passed;
        passed
    }

    fn entered(&self) -> u64 {
        self.machine.calls_admitted()
    }

    fn is_busy(&self) -> bool {
        !self.open.is_empty()
    }

    fn close(&mut self) -> Result<(), Violation> {
        self.machine.close();
        self.open.clear();
        self.settle(&mut Vec::new())?;
        self.invariants.finish()
    }
}
