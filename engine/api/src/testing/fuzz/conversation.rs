//! A conversation as steps that can be played again, and as the text that a finding shows.

use std::{fmt, str::FromStr, time::Duration};

use serde_json::{Value, json};

use crate::wire::method;

/// A caller's principal and scopes, or `None` for one that nobody has verified.
pub(super) type Who = Option<(String, Vec<String>)>;

#[derive(Clone, Default)]
pub(super) struct Conversation(pub(super) Vec<Step>);

#[derive(Clone)]
pub(super) struct Step {
    pub(super) action: Action,
    /// What the server sent next, to any caller.
    pub(super) replies: Vec<String>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Action {
    /// What follows is sent on this caller's connection.
    Switch(Who),
    Send(Value),
    Wait(Duration),
}

impl Conversation {
    /// Its last request and what follows that, with only the steps that open the caller's connection before.
    /// `None` if that is all of it.
    pub(super) fn last_request_alone(&self) -> Option<Self> {
        let method_of = |step: &'_ Step| match &step.action {
            Action::Send(message) => message["method"].as_str().map(String::from),
            _ => None,
        };
        let last = self.0.iter().rposition(|step| method_of(step).is_some())?;
        let switch = self.0[..last].iter().rfind(|step| matches!(step.action, Action::Switch(_)));
        let opening = self.0[..last]
            .iter()
            .find(|step| method_of(step).as_deref() == Some(method::INITIALIZE));
        let steps =
            Vec::from_iter(switch.into_iter().chain(opening).chain(&self.0[last..]).cloned());
        (steps.len() < self.0.len()).then_some(Self(steps))
    }
}

impl fmt::Display for Conversation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Step { action, replies } in &self.0 {
            match action {
                Action::Switch(Some((principal, scopes))) => {
                    writeln!(f, "as {}", json!({"principal": principal, "scopes": scopes}))?;
                }
                Action::Switch(None) => writeln!(f, "as null")?,
                Action::Send(message) => writeln!(f, "--> {message}")?,
                Action::Wait(duration) => writeln!(f, "wait {} ms", duration.as_millis())?,
            }
            replies.iter().try_for_each(|reply| writeln!(f, "<-- {reply}"))?;
        }
        Ok(())
    }
}

impl FromStr for Conversation {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut steps: Vec<Step> = Vec::new();
        for (index, line) in text.lines().map(str::trim).enumerate().filter(|it| !it.1.is_empty()) {
            let fault = |cause: &dyn fmt::Display| {
                format!("line {} of the conversation: {cause}", index + 1)
            };
            let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
            let action = match (word, steps.last_mut()) {
                ("<--", Some(step)) => {
                    step.replies.push(rest.into());
                    continue;
                }
                ("-->", _) => Action::Send(serde_json::from_str(rest).map_err(|it| fault(&it))?),
                ("as", _) => {
                    let caller: Option<Caller> =
                        serde_json::from_str(rest).map_err(|it| fault(&it))?;
                    Action::Switch(caller.map(|it| (it.principal, it.scopes)))
                }
                ("wait", _) => {
                    let millis =
                        rest.trim_end_matches("ms").trim().parse().map_err(|it| fault(&it))?;
                    Action::Wait(Duration::from_millis(millis))
                }
                _ => {
                    return Err(fault(
                        &"it must begin with `-->`, `as` or `wait`, or follow one that does with `<--`",
                    ));
                }
            };
            steps.push(Step { action, replies: Vec::new() });
        }
        if steps.is_empty() {
            return Err("the conversation is empty".into());
        }
        Ok(Self(steps))
    }
}

#[derive(serde::Deserialize)]
struct Caller {
    principal: String,
    #[serde(default)]
    scopes: Vec<String>,
}
