//! Finds out what a name that the schema does not publish means to serde.
//!
//! A schema has no word of `#[serde(alias)]`, and serde cannot be asked for a list. So the type is
//! probed: given the text again with one small change, to see whether it still reads it.

use std::collections::BTreeMap;

use super::{
    table::{NodeId, Shape},
    values::{member, object, quoted},
    walk::Subject,
};
use crate::wire::excerpt;

/// Each probe reads the whole text, so a long text gets this many, and a short one more.
const PROBES: usize = 64;
const SPARE_PROBE_BYTES: usize = 4 << 20;

/// A lone surrogate is no Unicode, so serde_json can skip this value but cannot read it.
const UNREADABLE: &str = r#"["\ud800"]"#;
/// The name of no variant, and a text of no format.
pub(super) const JUNK: &str = "nosuchname";

/// Deserializes a text as the handler's type.
pub(super) type Reader<'a> = &'a dyn Fn(&str) -> serde_json::Result<()>;

/// What serde made of a probe, or `None` if no probes were left.
type Answer = Option<Result<(), String>>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Change {
    /// A key gets a value that can only be skipped.
    Unreadable,
    /// A key is written twice.
    Repeated,
    /// A key gives way to a field's name, written twice.
    FieldRepeated,
    /// A key gives way to a field's name.
    Renamed,
    /// A key gets a field's name beside it.
    Beside,
    /// A tag gives way to a variant's published one.
    Retagged,
    /// A name or a string gives way to junk.
    Junk,
}

/// A change to a name in a place of the schema.
type Question = (Change, Vec<NodeId>, String);

/// Probes with a text that serde reads as it stands, so that any fault is the change's.
pub(super) struct Prober<'a> {
    json: &'a str,
    read: Reader<'a>,
    bytes_left: usize,
    /// Kept so that each item of a long list costs no probes of its own.
    pub(super) answers: BTreeMap<Question, Result<(), String>>,
    /// The aliases of the variants around the value. Answers hold only under the same ones.
    pub(super) scope: String,
    /// Whether an untagged enum around the value leaves open which type reads it. An answer then
    /// holds for that value alone.
    pub(super) is_ambiguous: bool,
}

impl<'a> Prober<'a> {
    pub(super) fn new(json: &'a str, read: Reader<'a>) -> Self {
        let bytes_left = json.len().saturating_mul(PROBES).saturating_add(SPARE_PROBE_BYTES);
        Self {
            json,
            read,
            bytes_left,
            answers: BTreeMap::new(),
            scope: String::new(),
            is_ambiguous: false,
        }
    }

    /// What serde says to junk in the place of `string`. Nothing, if it takes any string there.
    pub(super) fn junk_fault(&mut self, shape: &Shape, string: &str) -> Option<String> {
        self.ask(self.question(Change::Junk, &shape.nodes, ""), string, || quoted(JUNK))?.err()
    }

    /// Whether serde reads `string` as the name of a variant.
    pub(super) fn is_variant(&mut self, shape: &Shape, string: &str) -> bool {
        let fault = self.junk_fault(shape, string).unwrap_or_default();
        fault.starts_with("unknown variant") || fault.starts_with("data did not match any variant")
    }

    pub(super) fn question(&self, change: Change, place: &[NodeId], name: &str) -> Question {
        (change, place.to_vec(), format!("{}{name:?}", self.scope))
    }

    /// Probes, unless the answer is known.
    fn ask(&mut self, question: Question, part: &str, changed: impl FnOnce() -> String) -> Answer {
        if self.is_ambiguous {
            return self.probe(part, changed);
        }
        if let Some(known) = self.answers.get(&question) {
            return Some(known.clone());
        }
        let answer = self.probe(part, changed)?;
        self.answers.insert(question, answer.clone());
        Some(answer)
    }

    /// Has serde read the text with `part`, a slice of it, replaced.
    pub(super) fn probe(&mut self, part: &str, changed: impl FnOnce() -> String) -> Answer {
        self.bytes_left = self.bytes_left.checked_sub(self.json.len())?;
        let start = part.as_ptr().addr().checked_sub(self.json.as_ptr().addr())?;
        let before = self.json.get(..start)?;
        let after = self.json.get(start + part.len()..)?;
        let text = [before, &changed(), after].concat();
        Some((self.read)(&text).map_err(|it| excerpt(&it.to_string())))
    }

    /// Whether serde takes `change` to each of the sorted `keys`. One probe asks about them all.
    pub(super) fn takes_all(
        &mut self,
        change: Change,
        shape: &Shape,
        subject: Subject<'_>,
        keys: &[&str],
    ) -> bool {
        let questions =
            Vec::from_iter(keys.iter().map(|it| self.question(change, &shape.nodes, it)));
        if questions.iter().any(|it| self.answers.get(it).is_some_and(Result::is_err)) {
            return false;
        }
        if questions.iter().all(|it| self.answers.contains_key(it)) {
            return true;
        }
        let changed = || {
            rewritten(subject, |key, value| match (keys.binary_search(&key), change) {
                (Err(_), _) => member(key, value),
                (_, Change::Unreadable) => member(key, UNREADABLE),
                _ => [member(key, value), member(key, value)].join(","),
            })
        };
        let answer = match &questions[..] {
            [only] => self.ask(only.clone(), subject.json, changed),
            _ => self.probe(subject.json, changed),
        };
        let is_taken = answer == Some(Ok(()));
        self.answers.extend(questions.into_iter().filter(|_| is_taken).map(|it| (it, Ok(()))));
        is_taken
    }

    /// Probes with the value of `key` under each of `names` instead.
    pub(super) fn ask_under(
        &mut self,
        question: Question,
        subject: Subject<'_>,
        key: &str,
        names: &[&str],
    ) -> Answer {
        self.ask(question, subject.json, || {
            rewritten(subject, |own, value| {
                let names = if own == key { names } else { &[own] };
                Vec::from_iter(names.iter().map(|name| member(name, value))).join(",")
            })
        })
    }
}

/// The text of the object as it was sent, with each member written by `write`.
fn rewritten(subject: Subject<'_>, write: impl Fn(&str, &str) -> String) -> String {
    object(subject.members.iter().map(|(key, value)| write(key, value)))
}
