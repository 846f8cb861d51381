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

/// What suggests values for each argument of one prompt or template.
#[derive(Clone, Default)]
pub(super) struct Completers {
    by_argument: BTreeMap<String, Arc<Erased>>,
    /// Parses a query. `add` sets it, so that a server without completers does not link the parser.
    read: Option<fn(&str) -> Option<CompletionQuery>>,
}

impl Completers {
    pub(super) fn add(&mut self, (argument, completer): (String, Arc<Erased>)) {
        self.by_argument.insert(argument, completer);
        self.read = Some(|json| serde_json::from_str(json).ok());
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        self.by_argument.keys()
    }

    /// In the order of their [`names`](Self::names).
    pub(super) fn handlers(&self) -> impl Iterator<Item = &Arc<Erased>> {
        self.by_argument.values()
    }

    fn find(&self, query: &str) -> Option<&Arc<Erased>> {
        self.by_argument.get(&self.read?(query)?.argument)
    }
}

/// Completes an argument of `owner`. One with no handler has no suggestions.
pub(super) fn start(owner: Option<&Arc<Erased>>, cx: &Context, json: Arc<str>) -> Started {
    match owner.and_then(|owner| owner.settings.completers.find(&json)) {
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
