//! Looks for the shortest conversation that still has a finding.

use serde_json::{Value, json};

use super::{
    Finding,
    conversation::{Action, Conversation},
};

/// How many conversations are tried at most.
const MAX_TRIES: usize = 1500;

/// `play` gives the finding of a conversation, if that is the same as the one that is shortened.
pub(super) fn shrink(
    finding: Finding,
    play: impl FnMut(Conversation) -> Option<Finding>,
) -> Finding {
    let mut shrinker = Shrinker { best: finding, play, tries_left: MAX_TRIES };
    loop {
        let before = size(&shrinker.best.conversation);
        shrinker.drop_steps();
        shrinker.simplify_values();
        if size(&shrinker.best.conversation) == before {
            return shrinker.best;
        }
    }
}

fn size(conversation: &Conversation) -> usize {
    let size_of = |action: &Action| match action {
        Action::Send(message) => message.to_string().len(),
        _ => 1,
    };
    conversation.0.iter().map(|step| size_of(&step.action)).sum()
}

/// The fake clock gives each server the same key, so a retry would pass without the round before it.
fn sends_foreign_state(conversation: &Conversation) -> bool {
    let is_given = |state: &str| {
        conversation.0.iter().flat_map(|step| &step.replies).any(|it| it.contains(state))
    };
    conversation.0.iter().any(|step| match &step.action {
        Action::Send(message) => {
            message["params"]["requestState"].as_str().is_some_and(|it| !is_given(it))
        }
        _ => false,
    })
}

struct Shrinker<P> {
    best: Finding,
    play: P,
    tries_left: usize,
}

impl<P: FnMut(Conversation) -> Option<Finding>> Shrinker<P> {
    fn attempt(&mut self, candidate: Conversation) -> bool {
        let Some(left) = self.tries_left.checked_sub(1) else { return false };
        self.tries_left = left;
        let shorter = (self.play)(candidate).filter(|it| {
            size(&it.conversation) < size(&self.best.conversation)
                && !sends_foreign_state(&it.conversation)
        });
        shorter.map(|finding| self.best = finding).is_some()
    }

    /// Leaves out ever shorter runs of steps.
    fn drop_steps(&mut self) {
        let mut length = self.best.conversation.0.len().div_ceil(2);
        while length > 0 {
            let mut start = 0;
            while start + length <= self.best.conversation.0.len() {
                let mut candidate = self.best.conversation.clone();
                let dropped = Vec::from_iter(candidate.0.drain(start..start + length));
                // What follows still comes from the same caller.
                let switch =
                    dropped.into_iter().rfind(|step| matches!(step.action, Action::Switch(_)));
                if let Some(switch) = switch.filter(|_| length > 1) {
                    candidate.0.insert(start, switch);
                }
                if !self.attempt(candidate) {
                    start += if length > 4 { length } else { 1 };
                }
            }
            length = if length > 4 { length / 2 } else { length - 1 };
        }
    }

    fn simplify_values(&mut self) {
        let mut index = 0;
        while let Some((key, value)) = members(&self.best.conversation).into_iter().nth(index) {
            let is_replaced = simpler(&value).into_iter().any(|new| {
                let mut candidate = self.best.conversation.clone();
                for step in &mut candidate.0 {
                    if let Action::Send(message) = &mut step.action {
                        for part in ["params", "result"] {
                            if let Some(part) = message.get_mut(part) {
                                replace(part, &key, &value, new.as_ref());
                            }
                        }
                    }
                }
                self.attempt(candidate)
            });
            index += usize::from(!is_replaced);
            if self.tries_left == 0 {
                return;
            }
        }
    }
}

/// Each different member of the client's parameters and answers, at any depth.
fn members(conversation: &Conversation) -> Vec<(String, Value)> {
    fn collect(value: &Value, found: &mut Vec<(String, Value)>) {
        match value {
            Value::Array(items) => items.iter().take(8).for_each(|item| collect(item, found)),
            Value::Object(members) => {
                for (key, member) in members.iter().filter(|(key, _)| !is_fixed(key)) {
                    if !found.iter().any(|it| it.0 == *key && it.1 == *member) {
                        found.push((key.clone(), member.clone()));
                    }
                    collect(member, found);
                }
            }
            _ => {}
        }
    }
    let mut found = Vec::new();
    for step in &conversation.0 {
        if let Action::Send(message) = &step.action {
            collect(&message["params"], &mut found);
            collect(&message["result"], &mut found);
        }
    }
    found
}

/// Any other value of these would only be refused, or be harder to read.
fn is_fixed(key: &str) -> bool {
    key.ends_with("protocolVersion") || ["clientInfo", "requestState", "taskId"].contains(&key)
}

/// What to try in place of `value`, the simplest first. `None` leaves it out.
fn simpler(value: &Value) -> Vec<Option<Value>> {
    let values = match value {
        Value::String(text) => {
            let characters = Vec::from_iter(text.chars());
            let plain = (!text.is_ascii()).then(|| "a".repeat(characters.len()));
            parts(&characters)
                .into_iter()
                .map(String::from_iter)
                .chain(plain)
                .map(Value::from)
                .collect()
        }
        Value::Array(items) => {
            let mut lists = parts(items);
            for (index, item) in items.iter().enumerate().take(8).filter(|it| !it.1.is_object()) {
                for new in simpler(item).into_iter().flatten().take(3) {
                    lists.push([&items[..index], &[new], &items[index + 1..]].concat());
                }
            }
            let shortest = items.iter().min_by_key(|item| item.to_string().len());
            lists.extend(shortest.map(|item| vec![item.clone(); items.len()]));
            lists.into_iter().map(Value::from).collect()
        }
        Value::Number(number) => match number.as_i128() {
            Some(whole) => [0, 1, whole / 1000, whole / 10, whole / 2].map(|it| json!(it)).into(),
            None => vec![json!(0), json!(1), json!(number.as_f64().map(f64::trunc))],
        },
        Value::Object(_) => vec![json!({})],
        Value::Bool(_) | Value::Null => Vec::new(),
    };
    let length = value.to_string().len();
    let shorter = values.into_iter().filter(|it: &Value| it.to_string().len() < length);
    [None].into_iter().chain(shorter.map(Some)).collect()
}

/// Shorter runs of `items`: none, the first, each half, and all but a few.
fn parts<T: Clone>(items: &[T]) -> Vec<Vec<T>> {
    let length = items.len();
    if length == 0 {
        return Vec::new();
    }
    let ends = [0, 1, length / 2, length - length / 4, length - length / 16, length - 1];
    let mut parts = Vec::from_iter(ends.map(|end| items[..end].to_vec()));
    parts.insert(3, items[length / 2..].to_vec());
    if length <= 12 {
        parts.extend((0..length).map(|at| [&items[..at], &items[at + 1..]].concat()));
    }
    parts
}

/// Replaces every member that has this key and value, since a retry must repeat its request's arguments. A long
/// value is replaced under any key, since it is no accident that it comes twice.
fn replace(value: &mut Value, key: &str, old: &Value, new: Option<&Value>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| replace(item, key, old, new)),
        Value::Object(members) => {
            if members.get(key) == Some(old) {
                match new {
                    Some(new) => members.insert(key.into(), new.clone()),
                    None => members.remove(key),
                };
            }
            for member in members.values_mut() {
                match new {
                    Some(new) if member == old && old.as_str().is_some_and(|it| it.len() >= 8) => {
                        *member = new.clone()
                    }
                    _ => replace(member, key, old, new),
                }
            }
        }
        _ => {}
    }
}
