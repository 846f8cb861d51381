//! The questions that a call has asked, their answers, and the values that it has recorded.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::digest::digest;
use crate::wire::{InputRequest, Object, RpcError};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Journal {
    /// The same in every round of one call.
    pub(crate) id: Option<String>,
    pub(crate) rounds: usize,
    pub(crate) values: Object,
    questions: BTreeMap<String, Series>,
    /// The wire keys of the answers that came for this round, until the handler has used any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unused: Vec<String>,
    /// How many rounds in a row have used none of their answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    wasted_rounds: Option<usize>,
}

/// A question may change now and then, as when a price does while the user thinks.
const MAX_WASTED_ROUNDS: usize = 2;

/// The questions under one key, in the order that a run of the handler asks them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Series {
    /// How many wire keys it has used.
    minted: usize,
    asked: Vec<Asked>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Asked {
    key: String,
    digest: String,
    answer: Option<Value>,
}

pub(crate) enum Consulted {
    Answered(Value),
    /// To be asked under this wire key.
    Open(String),
}

impl Journal {
    /// Takes what `answer` has for the wire key of each open question.
    pub(crate) fn absorb(&mut self, mut answer: impl FnMut(&str) -> Option<Value>) {
        for asked in self.questions.values_mut().flat_map(|series| &mut series.asked) {
            if asked.answer.is_none()
                && let Some(answer) = answer(&asked.key)
            {
                asked.answer = Some(answer);
                self.unused.push(asked.key.clone());
            }
        }
    }

    /// What it counts as against `state_bytes`.
    pub(crate) fn bytes(&self) -> usize {
        let Self { id, rounds, values, questions, .. } = self;
        json!({"id": id, "rounds": rounds, "values": values, "questions": questions})
            .to_string()
            .len()
    }

    pub(super) fn check_size(&self, limits: &crate::Limits) -> Result<(), RpcError> {
        let limit = limits.state_bytes;
        if self.bytes() <= limit {
            return Ok(());
        }
        Err(RpcError::internal(format!(
            "The call's answers fill over {limit} bytes, the limit `state_bytes`"
        )))
    }

    pub(crate) fn end_round(&mut self) {
        self.rounds += 1;
        if !std::mem::take(&mut self.unused).is_empty() {
            *self.wasted_rounds.get_or_insert(0) += 1;
        }
    }

    /// Whether the handler keeps asking something new in place of what was answered.
    pub(crate) fn ignores_answers(&self) -> bool {
        self.wasted_rounds.is_some_and(|rounds| rounds > MAX_WASTED_ROUNDS)
    }

    /// Where the `nth` question under `key` stands. One that differs from what was asked before is
    /// a new question, so that an answer never counts for words that the user did not see.
    pub(crate) fn consult(
        &mut self,
        key: &str,
        nth: usize,
        question: &InputRequest,
        early_answer: Option<Value>,
    ) -> Consulted {
        let digest = BASE64_URL_SAFE_NO_PAD.encode(&digest(&json!(question))[..16]);
        let series = self.questions.entry(key.to_owned()).or_default();
        if series.asked.get(nth).is_none_or(|asked| asked.digest != digest) {
            let (key, answer) = match series.minted {
                0 => (key.to_owned(), early_answer),
                minted => (format!("{key}#{minted}"), None),
            };
            series.minted += 1;
            series.asked.truncate(nth);
            series.asked.push(Asked { key, digest, answer });
        }
        let asked = &series.asked[nth.min(series.asked.len() - 1)];
        if self.unused.contains(&asked.key) {
            self.unused.clear();
            self.wasted_rounds = None;
        }
        asked.answer.clone().map_or_else(|| Consulted::Open(asked.key.clone()), Consulted::Answered)
    }
}
