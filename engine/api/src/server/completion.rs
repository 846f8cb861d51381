//! Suggestions for an argument of a prompt or a variable of a template.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Context,
    handler::{Erased, Outcome, Output, Started},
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

/// Completes an argument of `owner`. One with no handler has no suggestions.
pub(super) fn start(owner: Option<&Arc<Erased>>, cx: &Context, json: Arc<str>) -> Started {
    let query = serde_json::from_str::<CompletionQuery>(&json).ok();
    match query.and_then(|query| owner?.settings.completers.get(&query.argument)) {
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
