//! Suggestions for an argument of a prompt or a variable of a template.

use std::collections::BTreeMap;

use super::{
    Context,
    handler::{Outcome, Output, Plain, Runnable, Started},
};
use crate::wire::Completion;

/// What a user is typing: the argument of a completion's handler.
///
/// The handler returns a `Vec<String>`, the best first, or a [`Completion`]. No more than 100
/// values are sent.
#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct CompletionQuery {
    /// The name of the argument or variable.
    pub argument: String,
    /// The text so far.
    pub value: String,
    /// The arguments that are already filled in.
    pub others: BTreeMap<String, String>,
}

/// By the name of the argument.
pub(super) type Completers = BTreeMap<String, Plain>;

/// An argument with no handler has no suggestions.
pub(super) fn start(
    completers: Option<&Completers>,
    cx: &Context,
    json: std::sync::Arc<str>,
) -> Started {
    let query = serde_json::from_str::<CompletionQuery>(&json).ok();
    match query.and_then(|query| completers?.get(&query.argument)) {
        Some(completer) => completer.start(cx, json),
        None => Started::Done(Ok(Completion::new([]).into())),
    }
}

impl Output<Completion> for Completion {
    fn into_reply(self) -> Outcome {
        Ok(self.into())
    }
}

impl Output<Completion> for Vec<String> {
    fn into_reply(self) -> Outcome {
        Ok(Completion::new(self).into())
    }
}
