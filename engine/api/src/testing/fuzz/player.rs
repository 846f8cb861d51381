//! Plays the steps of a conversation to a server, and records them with its replies.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::Value;

use super::{
    conversation::{Action, Caller, Conversation, Step, Who},
    memory::values_of,
    menu::Menu,
    subject::{Heard, Subject},
    watchdog::Pulse,
};
use crate::{
    machine::Identity,
    runtime::lock,
    testing::{Violation, ViolationKind::Invalid},
    wire::method,
};

/// The waits, in milliseconds, in which a call is left to end. The last is past any usual timeout.
pub(super) const WAITS: [u64; 5] = [100, 3000, 60_000, 3_600_000, 172_800_000];

pub(super) struct Player<'a> {
    pub(super) subject: Box<dyn Subject>,
    pub(super) menu: &'a Menu,
    /// The caller of each connection.
    connections: Vec<Who>,
    current: Who,
    /// What the server has sent and nobody has looked at, with the caller that it went to.
    pub(super) heard: VecDeque<(Who, Value)>,
    /// The open calls whose results are held to an unchecked output schema: the id, and the schema's index.
    unchecked_calls: Vec<(Value, usize)>,
    /// It is shared, since a handler that never returns takes this thread with it.
    record: Arc<Mutex<Conversation>>,
    pulse: Arc<Pulse>,
}

pub(super) fn who(identity: Option<&Identity>) -> Who {
    identity.map(|it| Caller {
        principal: it.principal().into(),
        scopes: it.scopes().into(),
        claims: it.claims().clone(),
    })
}

impl<'a> Player<'a> {
    pub(super) fn new(
        subject: Box<dyn Subject>,
        menu: &'a Menu,
        record: Arc<Mutex<Conversation>>,
        pulse: Arc<Pulse>,
    ) -> Self {
        Self {
            subject,
            menu,
            connections: Vec::new(),
            current: None,
            heard: VecDeque::new(),
            unchecked_calls: Vec::new(),
            record,
            pulse,
        }
    }

    pub(super) fn send(&mut self, caller: &Who, message: Value) -> Result<(), Violation> {
        if self.current != *caller {
            self.play(Action::Switch(caller.clone()))?;
        }
        self.play(Action::Send(message))
    }

    pub(super) fn play(&mut self, action: Action) -> Result<(), Violation> {
        self.pulse.beat();
        if self.menu.is_traced {
            eprintln!("{action}");
        }
        let mut heard = Vec::new();
        let wait = match &action {
            Action::Switch(caller) => {
                self.current.clone_from(caller);
                None
            }
            Action::Send(message) => {
                let connection = self.connection()?;
                self.note_call(message);
                self.subject.send(connection, message);
                None
            }
            Action::Wait(duration) => Some(*duration),
        };
        lock(&self.record).0.push(Step { action, replies: Vec::new() });
        let outcome = match wait {
            Some(duration) => self.wait(duration, &mut heard),
            None => self.subject.settle(&mut heard),
        };
        let checked = heard.iter().try_for_each(|(connection, line)| self.hear(*connection, line));
        if let Some(step) = lock(&self.record).0.last_mut() {
            step.replies = heard.into_iter().map(|(_, line)| line).collect();
        }
        outcome.and(checked).and_then(|()| self.pulse.check_panics())
    }

    /// The current caller's, which is opened for its first message.
    fn connection(&mut self) -> Result<usize, Violation> {
        if let Some(number) = self.connections.iter().position(|it| *it == self.current) {
            return Ok(number);
        }
        let identity = self
            .current
            .clone()
            .map(|it| Identity::new(it.principal).with_scopes(it.scopes).with_claims(it.claims));
        self.subject.connect(identity)?;
        self.connections.push(self.current.clone());
        Ok(self.connections.len() - 1)
    }

    fn wait(&mut self, mut left: Duration, heard: &mut Vec<Heard>) -> Result<(), Violation> {
        let stops = self.subject.stops_in_a_wait();
        for stop in 1..=stops {
            self.subject.check_alive(heard)?;
            left -= self.subject.pass_time(left, stop < stops && self.subject.is_busy());
            self.pulse.beat();
            self.subject.settle(heard)?;
            if left.is_zero() {
                break;
            }
        }
        Ok(())
    }

    fn note_call(&mut self, message: &Value) {
        let is_called = |name: &str| {
            message["method"] == method::TOOLS_CALL && message["params"]["name"] == name
        };
        if let Some(index) =
            self.menu.unchecked_outputs.iter().position(|(name, _)| is_called(name))
        {
            self.unchecked_calls.push((message["id"].clone(), index));
        }
    }

    fn hear(&mut self, connection: usize, line: &str) -> Result<(), Violation> {
        let message: Value = serde_json::from_str(line).unwrap_or_default();
        if let Some((_, index)) = self.unchecked_calls.iter().find(|(id, _)| *id == message["id"])
            && let Some(content) = message["result"].get("structuredContent")
            && let (name, schema) = &self.menu.unchecked_outputs[*index]
            && let Err(fault) = schema.check(&content.to_string())
        {
            return Err(
                Invalid.because(format_args!("the result of `{name}` breaks its schema: {fault}"))
            );
        }
        self.heard.push_back((self.connections[connection].clone(), message));
        Ok(())
    }

    /// Lets what is still running end, and closes the server.
    pub(super) fn finish(&mut self) -> Result<(), Violation> {
        for millis in WAITS {
            if self.subject.is_busy() {
                self.play(Action::Wait(Duration::from_millis(millis)))?;
            }
        }
        self.pulse.beat();
        self.subject.close()?;
        self.pulse.check_panics()
    }

    /// Plays an earlier conversation. Where a result now has another value than it had, such as a new
    /// handle, that takes the old one's place in what follows.
    pub(super) fn replay(&mut self, conversation: &Conversation) -> Result<(), Violation> {
        let mut renamed = Vec::new();
        for step in &conversation.0 {
            let mut action = step.action.clone();
            if let Action::Send(message) = &mut action {
                for part in ["params", "result"] {
                    message.get_mut(part).into_iter().for_each(|part| rename(part, &renamed));
                }
            }
            self.play(action)?;
            for earlier in
                step.replies.iter().filter_map(|line| serde_json::from_str::<Value>(line).ok())
            {
                let now = self
                    .heard
                    .iter()
                    .find(|(_, it)| it.get("result").is_some() && it["id"] == earlier["id"]);
                let Some((_, now)) = now else { continue };
                let (old, new) = (values_of(&earlier["result"], ""), values_of(&now["result"], ""));
                if old.len() == new.len() {
                    let pairs = old.into_iter().zip(new).map(|(old, new)| (old.value, new.value));
                    renamed.extend(
                        pairs.filter(|(old, new)| old != new && old.is_string() == new.is_string()),
                    );
                }
            }
            self.heard.clear();
        }
        Ok(())
    }
}

fn rename(value: &mut Value, renamed: &[(Value, Value)]) {
    if let Some((_, new)) = renamed.iter().rev().find(|(old, _)| old == value) {
        *value = new.clone();
        return;
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| rename(item, renamed)),
        Value::Object(members) => members.values_mut().for_each(|member| rename(member, renamed)),
        // A handle may stand inside a URI.
        Value::String(text) => {
            let texts = renamed.iter().filter_map(|(old, new)| old.as_str().zip(new.as_str()));
            for (old, new) in texts.filter(|(old, _)| old.len() >= 8) {
                *text = text.replace(old, new);
            }
        }
        _ => {}
    }
}
