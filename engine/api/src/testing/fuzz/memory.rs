//! Keeps the values of a conversation, so that a handle which one tool gives can reach another.

use serde_json::Value;

use super::choices::Choices;

/// How many values are kept of each kind, and taken from one result.
const KEPT: usize = 96;
const FROM_ONE_RESULT: usize = 32;
const MAX_BYTES: usize = 2048;

/// Members of a result that say nothing of the server's own data.
const IGNORED: [&str; 14] = [
    "_meta",
    "annotations",
    "cacheScope",
    "createdAt",
    "description",
    "inputRequests",
    "inputSchema",
    "lastUpdatedAt",
    "mimeType",
    "outputSchema",
    "pollIntervalMs",
    "resultType",
    "ttlMs",
    "type",
];

/// A string or a number, and the key that it stood under.
pub(super) type Named = (String, Value);

#[derive(Default)]
pub(super) struct Memory {
    results: Vec<Named>,
    arguments: Vec<Named>,
}

impl Memory {
    pub(super) fn note_result(&mut self, result: &Value) {
        if result["isError"] != true && result.get("requestState").is_none() {
            values_of(result).into_iter().for_each(|value| keep(&mut self.results, value));
        }
    }

    pub(super) fn note_argument(&mut self, name: &str, value: &Value) {
        if value.as_str().is_none_or(|text| text.len() <= MAX_BYTES) {
            keep(&mut self.arguments, (name.into(), value.clone()));
        }
    }

    /// An earlier value for the field `name`, among those that `fit`. Recent ones are the likeliest.
    pub(super) fn recall(
        &self,
        choices: &mut Choices<'_>,
        name: &str,
        fit: impl Fn(&Value) -> bool,
    ) -> Option<Value> {
        let is_related = |key: &str| {
            name.ends_with(key) || key.ends_with(name) || name.strip_suffix('s') == Some(key)
        };
        let among = |values: &'_ [Named], only_related: bool| {
            let fitting = values
                .iter()
                .filter(|(key, value)| (!only_related || is_related(key)) && fit(value));
            Vec::from_iter(fitting.rev().take(16).map(|(_, value)| value.clone()))
        };
        let mut values = match choices.below(8) {
            0..=2 => among(&self.results, true),
            3 | 4 => Vec::new(),
            5 | 6 => among(&self.arguments, true),
            _ => among(&self.arguments, false),
        };
        if values.is_empty() {
            values = among(&self.results, false);
        }
        if values.is_empty() {
            values = among(&self.arguments, false);
        }
        let reach = choices.among([1, 2, 4, 16]).min(values.len());
        choices.pick(&values[..reach]).cloned()
    }

    /// The last value that a result had under `key`.
    pub(super) fn last(&self, key: &str) -> Option<&Value> {
        self.results.iter().rev().find(|it| it.0 == key).map(|it| &it.1)
    }
}

fn keep(values: &mut Vec<Named>, value: Named) {
    values.retain(|kept| *kept != value);
    if values.len() == KEPT {
        values.remove(0);
    }
    values.push(value);
}

/// The values in a result that a client might send back.
pub(super) fn values_of(result: &Value) -> Vec<Named> {
    let mut values = Vec::new();
    // The text beside structured content only repeats it.
    collect("", result.get("structuredContent").unwrap_or(result), &mut values);
    values.truncate(FROM_ONE_RESULT);
    values
}

fn collect(key: &str, value: &Value, values: &mut Vec<Named>) {
    match value {
        _ if values.len() >= FROM_ONE_RESULT => {}
        Value::Object(members) => {
            for (key, member) in members.iter().filter(|(key, _)| !IGNORED.contains(&key.as_str()))
            {
                collect(key, member, values);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| collect(key, item, values)),
        Value::String(text) if key == "requestState" => {
            values.push((key.into(), text.as_str().into()))
        }
        Value::String(text) if text.len() > MAX_BYTES => {}
        Value::String(text) if key == "text" => match serde_json::from_str(text) {
            Ok(json @ (Value::Object(_) | Value::Array(_))) => collect(key, &json, values),
            _ => collect_words(text, values),
        },
        Value::String(_) | Value::Number(_) => values.push((key.into(), value.clone())),
        Value::Bool(_) | Value::Null => {}
    }
}

/// The text, and its words that may be handles, as in "Created note 7" or "Your ticket is `T-1`."
fn collect_words(text: &str, values: &mut Vec<Named>) {
    values.push(("text".into(), text.into()));
    let words = text.split(|it: char| it.is_whitespace() || "\"'`,;()[]<>=#".contains(it));
    let words = Vec::from_iter(
        words.map(|it| it.trim_end_matches(['.', ':', '!'])).filter(|it| !it.is_empty()).take(64),
    );
    for (index, word) in words.iter().enumerate() {
        if index + 1 == words.len() || word.contains(|it: char| !it.is_alphabetic()) {
            values.push(("text".into(), (*word).into()));
            values.extend(word.parse::<i64>().ok().map(|number| ("text".into(), number.into())));
        }
    }
}
