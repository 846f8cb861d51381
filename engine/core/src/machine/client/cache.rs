//! Results that their server has said stay fresh for a while (server/utilities/caching).

use std::{collections::BTreeMap, time::Duration};

use super::{Operation, RawResult, table::OpenOperation};
use crate::{
    Limits, Tick,
    codec::Members,
    machine::{Change, List},
    wire::method,
};

/// What an entry is counted as, beside its text.
const OVERHEAD: usize = 256;

#[derive(Debug, Default)]
pub(super) struct Cache {
    /// By method and parameters.
    entries: BTreeMap<(String, String), Entry>,
    bytes: usize,
    /// Grows with each change, so that a result that was on its way meanwhile is not kept.
    pub(super) generation: u64,
}

#[derive(Debug)]
struct Entry {
    result: RawResult,
    expiry: Tick,
    spoiled_by: Change,
    bytes: usize,
}

pub(super) fn ttl(result: &Members<'_>) -> Duration {
    milliseconds(result, "ttlMs").unwrap_or_default()
}

pub(super) fn milliseconds(result: &Members<'_>, key: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(result.parse::<f64>(key).ok()?? / 1000.0).ok()
}

impl Cache {
    pub(super) fn get(&self, spec: &Operation, now: Tick) -> Option<RawResult> {
        if self.entries.is_empty() || spec.skips_cache || spec.method == method::TOOLS_CALL {
            return None;
        }
        self.entries
            .get(&key(spec))
            .filter(|entry| now < entry.expiry)
            .map(|entry| entry.result.clone())
    }

    /// A result that finds no room among those that are still fresh is not kept.
    pub(super) fn put(
        &mut self,
        open: &OpenOperation,
        result: &RawResult,
        (now, expiry): (Tick, Tick),
        limits: &Limits,
    ) {
        let key = key(&open.spec);
        self.bytes -= self.entries.remove(&key).map_or(0, |earlier| earlier.bytes);
        if expiry <= now || open.generation != self.generation {
            return;
        }
        let bytes = OVERHEAD + key.1.len() + result.json().len();
        if self.bytes + bytes > limits.cache_bytes {
            self.retain(|entry| now < entry.expiry);
        }
        if let Some(spoiled_by) =
            spoiler(&open.spec).filter(|_| self.bytes + bytes <= limits.cache_bytes)
        {
            self.bytes += bytes;
            self.entries.insert(key, Entry { result: result.clone(), expiry, spoiled_by, bytes });
        }
    }

    pub(super) fn spoil(&mut self, change: &Change) {
        self.generation += 1;
        self.retain(|entry| !entry.spoiled_by.covers(change));
    }

    /// Drops all that a subscriber to `changes` could have been told of.
    pub(super) fn spoil_all_of(&mut self, changes: &[Change]) {
        self.generation += 1;
        self.retain(|Entry { spoiled_by, .. }| {
            !changes.iter().any(|named| named.covers(spoiled_by) || spoiled_by.covers(named))
        });
    }

    pub(super) fn clear(&mut self) {
        *self = Self { generation: self.generation + 1, ..Self::default() };
    }

    fn retain(&mut self, keep: impl Fn(&Entry) -> bool) {
        self.bytes -= self
            .entries
            .extract_if(.., |_, entry| !keep(entry))
            .map(|(_, it)| it.bytes)
            .sum::<usize>();
    }
}

fn key(spec: &Operation) -> (String, String) {
    (spec.method.to_string(), spec.members.clone())
}

fn spoiler(spec: &Operation) -> Option<Change> {
    Some(match &*spec.method {
        method::TOOLS_LIST => Change::List(List::Tools),
        method::PROMPTS_LIST => Change::List(List::Prompts),
        method::RESOURCES_READ => Change::Resource(spec.text("uri")?.into()),
        _ => Change::List(List::Resources),
    })
}
