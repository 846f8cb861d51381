//! A conversation as steps that can be played again, and as the text that a finding shows.

use std::{fmt, str::FromStr, time::Duration};

use serde_json::{Value, json};

use crate::wire::{Object, method};

/// `None` is a caller that nobody has verified.
pub(super) type Who = Option<Caller>;

#[derive(Clone, PartialEq, serde::Deserialize, serde::Serialize)]
pub(super) struct Caller {
    pub(super) principal: String,
    #[serde(default)]
    pub(super) scopes: Vec<String>,
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub(super) claims: Object,
}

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
    /// Two shorter forms: its last request alone, and the requests for the same thing. Both keep the steps that
    /// name and introduce the callers.
    pub(super) fn shorter_forms(&self) -> Vec<Self> {
        let target = |step: &Step| match &step.action {
            Action::Send(message) => {
                message.get("method").map(|it| (it.clone(), message["params"]["name"].clone()))
            }
            _ => None,
        };
        let Some(last) = self.0.iter().rposition(|step| target(step).is_some()) else {
            return Vec::new();
        };
        let keeping = |same_too: bool| {
            let is_kept = |(index, step): &(usize, &Step)| {
                let its_target = target(step);
                *index >= last
                    || matches!(step.action, Action::Switch(_))
                    || its_target.as_ref().is_some_and(|it| it.0 == method::INITIALIZE)
                    || (same_too && its_target == target(&self.0[last]))
            };
            let mut steps =
                Vec::from_iter(self.0.iter().enumerate().filter(is_kept).map(|it| it.1.clone()));
            steps.dedup_by(|later, earlier| {
                let both_switch = matches!(
                    (&earlier.action, &later.action),
                    (Action::Switch(_), Action::Switch(_))
                );
                if both_switch {
                    std::mem::swap(earlier, later);
                }
                both_switch
            });
            Self(steps)
        };
        [keeping(false), keeping(true)].into_iter().filter(|it| it.0.len() < self.0.len()).collect()
    }
}

impl fmt::Display for Conversation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Step { action, replies } in &self.0 {
            writeln!(f, "{action}")?;
            replies.iter().try_for_each(|reply| writeln!(f, "<-- {reply}"))?;
        }
        Ok(())
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Switch(caller) => write!(f, "as {}", json!(caller)),
            Self::Send(message) => write!(f, "--> {message}"),
            Self::Wait(duration) => write!(f, "wait {} ms", duration.as_millis()),
        }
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
                ("as", _) => Action::Switch(serde_json::from_str(rest).map_err(|it| fault(&it))?),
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
