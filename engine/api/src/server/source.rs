//! Prompts and resources that are looked up when asked for, as from a database or a folder.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::handler::{Outcome, Output};
use crate::wire::{self, ListPromptsResult};

/// Which page of a source is wanted: the argument of the handler that lists it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PageQuery {
    /// The `next_cursor` of the page before, as the client sends it back.
    pub cursor: Option<String>,
}

/// Which prompt of a source is wanted: the argument of the handler that fills it in.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PromptQuery {
    /// Its name, which may be one that the source never listed.
    pub name: String,
    /// The value of each argument.
    pub arguments: BTreeMap<String, String>,
}

/// Which resource of a source is wanted: the argument of the handler that reads it.
#[cfg(feature = "resources")]
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ResourceQuery {
    /// Its URI, which may be one that the source never listed. Its path and each value in its query
    /// have passed the check of a [`ResourceTemplate`](super::ResourceTemplate)'s variables, except
    /// that the path may start with one slash, and that of a `file:` URI with a drive.
    pub uri: String,
}

impl Output<ListPromptsResult> for ListPromptsResult {
    fn into_reply(self) -> Outcome {
        Ok(self.try_into()?)
    }
}

impl Output<ListPromptsResult> for Vec<wire::Prompt> {
    fn into_reply(self) -> Outcome {
        ListPromptsResult::new(self).into_reply()
    }
}

impl Output<wire::ListResourcesResult> for wire::ListResourcesResult {
    fn into_reply(self) -> Outcome {
        Ok(self.try_into()?)
    }
}

impl Output<wire::ListResourcesResult> for Vec<wire::Resource> {
    fn into_reply(self) -> Outcome {
        wire::ListResourcesResult::new(self).into_reply()
    }
}
