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

/// Words in the name of a field that holds a handle, whatever it is a handle of.
const HANDLES: [&str; 10] =
    ["id", "key", "handle", "token", "ref", "uri", "slug", "uuid", "path", "number"];

/// A string or a number, and the words that it was known by.
#[derive(Clone, PartialEq)]
pub(super) struct Known {
    words: Vec<String>,
    pub(super) value: Value,
}

/// Where to look for a value, and what to look for.
type Place<'a> = (&'a [Known], &'a dyn Fn(&Known) -> bool);

#[derive(Default)]
pub(super) struct Memory {
    results: Vec<Known>,
    /// The arguments of the calls that have succeeded, and of all calls.
    accepted: Vec<Known>,
    arguments: Vec<Known>,
}

impl Memory {
    /// Takes the result of a call that has succeeded, with the `name` and the `arguments` of that.
    pub(super) fn note_success(&mut self, name: &str, arguments: &Value, result: &Value) {
        for known in values_in(arguments, name) {
            keep(&mut self.accepted, known);
        }
        for known in values_of(result, name) {
            keep(&mut self.results, known);
        }
    }

    pub(super) fn note_argument(&mut self, name: &str, value: &Value) {
        if value.as_str().is_none_or(|text| text.len() <= MAX_BYTES) {
            keep(&mut self.arguments, Known { words: words_of(name), value: value.clone() });
        }
    }

    /// Perhaps an earlier value for the field `name`, among those that `fit`. A handle usually gets one that has
    /// gone by a like name, and so does any field of a request that `is_careful`.
    pub(super) fn recall(
        &self,
        choices: &mut Choices<'_>,
        name: &str,
        is_careful: bool,
        fit: impl Fn(&Value) -> bool,
    ) -> Option<Value> {
        let (handle_words, topics): (Vec<_>, Vec<_>) =
            words_of(name).into_iter().partition(|it| is_handle(it));
        let is_alike = |known: &Known| known.words.iter().any(|word| topics.contains(word));
        let is_any_handle = |known: &Known| known.words.iter().any(|word| is_handle(word));
        let is_like_handle = |known: &Known| is_alike(known) && is_any_handle(known);
        let anything = |_: &Known| true;

        let roll = choices.below(16);
        let wants_handle = !handle_words.is_empty();
        let places: &[Place<'_>] = match roll {
            0..=12 if wants_handle => &[
                (&self.results, &is_like_handle),
                (&self.accepted, &is_like_handle),
                (&self.results, &is_any_handle),
                (&self.accepted, &is_any_handle),
            ],
            0..=10 if is_careful => &[(&self.results, &is_alike), (&self.accepted, &is_alike)],
            11 | 12 if is_careful => {
                &[(&self.accepted, &is_alike), (&self.results, &is_any_handle)]
            }
            9 | 10 => &[
                (&self.results, &is_alike),
                (&self.accepted, &is_alike),
                (&self.results, &anything),
            ],
            11 | 12 => &[(&self.arguments, &is_alike)],
            13 => &[(&self.results, &anything)],
            14 => &[(&self.arguments, &anything)],
            _ => &[],
        };
        let values = places.iter().find_map(|(values, is_wanted)| {
            let wanted = values.iter().rev().filter(|known| is_wanted(known) && fit(&known.value));
            Some(Vec::from_iter(wanted.take(16))).filter(|values| !values.is_empty())
        })?;
        // Recent ones are the likeliest.
        let reach = choices.among([1, 2, 4, 16]).min(values.len());
        choices.pick(&values[..reach]).map(|known| known.value.clone())
    }

    /// The last value that a result had under a key with this word.
    pub(super) fn last(&self, word: &str) -> Option<&Value> {
        self.results
            .iter()
            .rev()
            .find(|known| known.words.iter().any(|it| it == word))
            .map(|it| &it.value)
    }
}

fn is_handle(word: &str) -> bool {
    HANDLES.contains(&word)
}

/// `cart` and `id` for `cartIds` or `cart_id`.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for character in name.chars().take(64) {
        if character.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if character.is_alphabetic() { character } else { ' ' });
    }
    spaced.split_whitespace().map(|word| word.to_lowercase().trim_end_matches('s').into()).collect()
}

fn keep(values: &mut Vec<Known>, known: Known) {
    values.retain(|kept| kept.value != known.value || kept.words != known.words);
    if values.len() == KEPT {
        values.remove(0);
    }
    values.push(known);
}

/// The values that a client might send back, in the result of what has this `name`.
pub(super) fn values_of(result: &Value, name: &str) -> Vec<Known> {
    // The text beside structured content only repeats it.
    values_in(result.get("structuredContent").unwrap_or(result), name)
}

fn values_in(value: &Value, name: &str) -> Vec<Known> {
    let mut values = Vec::new();
    collect(name, "id", value, &mut values);
    values.truncate(FROM_ONE_RESULT);
    values
}

/// A bare `id` is known by the name of its `owner` too.
fn collect(owner: &str, key: &str, value: &Value, values: &mut Vec<Known>) {
    match value {
        _ if values.len() >= FROM_ONE_RESULT => {}
        Value::Object(members) => {
            let owner = if matches!(key, "id" | "content" | "text") { owner } else { key };
            for (key, member) in members.iter().filter(|(key, _)| !IGNORED.contains(&key.as_str()))
            {
                collect(owner, key, member, values);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| collect(owner, key, item, values)),
        Value::String(text) if text.len() > MAX_BYTES && key != "requestState" => {}
        Value::String(text) if key == "text" => match serde_json::from_str(text) {
            Ok(json @ (Value::Object(_) | Value::Array(_))) => collect(owner, key, &json, values),
            _ => collect_words(owner, text, values),
        },
        Value::String(_) | Value::Number(_) => {
            let mut words = words_of(key);
            if words.iter().all(|word| is_handle(word) || word == "name") {
                words.extend(words_of(owner));
            }
            values.push(Known { words, value: value.clone() });
        }
        Value::Bool(_) | Value::Null => {}
    }
}

/// The text, and its words that may be handles, as in "Created note 7" or "Your ticket is `T-1`."
fn collect_words(owner: &str, text: &str, values: &mut Vec<Known>) {
    values.push(Known { words: vec!["text".into()], value: text.into() });
    let words = text.split(|it: char| it.is_whitespace() || "\"'`,;()[]<>=#".contains(it));
    let words = words.map(|it| it.trim_end_matches(['.', ':', '!'])).filter(|it| !it.is_empty());
    let words = Vec::from_iter(words.take(64));
    for (index, word) in words.iter().enumerate() {
        let may_be_handle = word.contains(|it: char| it.is_ascii_digit() || "-_:/".contains(it));
        if may_be_handle || index + 1 == words.len() {
            let before = words[index.saturating_sub(2)..index].join(" ");
            let prefix = word
                .split(['-', '_', ':'])
                .next()
                .filter(|prefix| prefix != word)
                .unwrap_or_default();
            let words = words_of(&format!(
                "{} {prefix} {before} {owner}",
                if may_be_handle { "id" } else { "" }
            ));
            values.extend(
                word.parse::<i64>()
                    .ok()
                    .map(|number| Known { words: words.clone(), value: number.into() }),
            );
            values.push(Known { words, value: (*word).into() });
        }
    }
}
