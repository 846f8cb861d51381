//! Lets a batch go on from where an earlier conversation got somewhere new, as a fuzzer with coverage would.

use std::collections::{BTreeMap, BTreeSet};

use rand::{RngExt, rngs::SmallRng};

/// An error may quote its arguments, and would then be new each time.
const OUTCOMES_OF_ONE: usize = 6;

#[derive(Default)]
pub(super) struct Trails {
    /// By the name of what was called: how its calls have ended. Success is the empty text.
    outcomes: BTreeMap<String, BTreeSet<String>>,
    /// The bytes that have led to each new outcome.
    prefixes: Vec<Vec<u8>>,
}

impl Trails {
    pub(super) fn note(&mut self, name: &str, error: Option<&str>, bytes: &[u8]) {
        let outcome = error.map_or(String::new(), |error| {
            ['!']
                .into_iter()
                .chain(error.chars().filter(char::is_ascii_alphabetic))
                .take(17)
                .collect()
        });
        let outcomes = self.outcomes.entry(name.into()).or_default();
        if (outcomes.len() < OUTCOMES_OF_ONE || error.is_none()) && outcomes.insert(outcome) {
            self.prefixes.push(bytes.into());
        }
    }

    pub(super) fn next_input(&self, random: &mut SmallRng) -> Vec<u8> {
        let mut input = Vec::new();
        if !self.prefixes.is_empty() && random.random() {
            // What was found last is usually the deepest.
            let mut draw = || random.random_range(0..self.prefixes.len());
            input.clone_from(&self.prefixes[draw().max(draw()).max(draw())]);
        }
        let length = if random.random_ratio(1, 8) { 300 } else { random.random_range(16..80) };
        input.extend((0..length).map(|_| random.random::<u8>()));
        input
    }

    /// What has only ever failed, and so may hide more behind its first checks.
    pub(super) fn never_succeeded(&self) -> Vec<&str> {
        self.outcomes
            .iter()
            .filter(|(_, outcomes)| !outcomes.contains(""))
            .map(|(name, _)| name.as_str())
            .collect()
    }
}
