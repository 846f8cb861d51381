//! Listing and filling in prompts.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{CacheScope, Icon, Object, ResultType, content};

objects! {
    /// A prompt, as a list shows it.
    Prompt {
        /// What requests name it by.
        name: String,
    } optional {
        /// A name for people to read.
        title: String,
        /// What it is for.
        description: String,
        /// Images that stand for it.
        icons: Vec<Icon>,
        /// What it can be filled in with.
        arguments: Vec<PromptArgument>,
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }

    /// One blank in a prompt. Its value is always a string.
    PromptArgument {
        /// What requests name it by.
        name: String,
    } optional {
        /// A name for people to read.
        title: String,
        /// What to put in it.
        description: String,
        /// It cannot be left out.
        required: bool,
    }

    /// The result of `prompts/list`.
    ListPromptsResult {
        /// One page of prompts.
        prompts: Vec<Prompt>,
    } optional {
        /// Asks for the next page; absent on the last.
        next_cursor: String,
        /// For how many milliseconds it stays fresh. Modern.
        ttl_ms: i64,
        /// Who may reuse it. Modern.
        cache_scope: CacheScope,
        /// Present in modern revisions.
        result_type: ResultType,
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }

    /// The parameters of `prompts/get`.
    GetPromptParams {
        /// The prompt's name.
        name: String,
    } optional {
        /// The value of each argument.
        arguments: BTreeMap<String, String>,
        /// The answers to the questions of an earlier round, by key. Modern.
        input_responses: Object,
        /// The state that came with those questions, unchanged. Modern.
        request_state: String,
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }

    /// The result of `prompts/get`.
    GetPromptResult {
        /// As made by [`content::message`].
        messages: Vec<Value>,
    } optional {
        /// What the prompt is for.
        description: String,
        /// Present in modern revisions.
        result_type: ResultType,
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }
}

impl GetPromptResult {
    /// The text of all its messages, one after another on separate lines.
    pub fn text(&self) -> String {
        content::join_text(self.messages.iter().map(|message| &message["content"]))
    }
}
