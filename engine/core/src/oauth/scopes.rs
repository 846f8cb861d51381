//! Sets of scopes.

use std::fmt;

use serde::{Deserialize, Serialize};

/// No more are kept, however many a server lists.
const MOST: usize = 512;

/// Scopes in the order that they were first named.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Scopes(Vec<String>);

impl Scopes {
    /// Each item may name several, with spaces between.
    pub(super) fn with(mut self, more: impl IntoIterator<Item: AsRef<str>>) -> Self {
        for item in more {
            for scope in item.as_ref().split_ascii_whitespace() {
                if self.0.len() < MOST && !self.contains(scope) {
                    self.0.push(scope.to_owned());
                }
            }
        }
        self
    }

    pub(super) fn union(self, other: &Self) -> Self {
        self.with(&other.0)
    }

    pub(super) fn covers(&self, other: &Self) -> bool {
        other.0.iter().all(|scope| self.contains(scope))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn contains(&self, scope: &str) -> bool {
        self.0.iter().any(|held| held == scope)
    }
}

/// As the `scope` parameter has them.
impl fmt::Display for Scopes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join(" "))
    }
}
