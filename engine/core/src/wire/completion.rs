//! Suggesting values for an argument of a prompt or a resource template.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Object, ResultType};

objects! {
    /// The parameters of `completion/complete`.
    CompleteParams {
        /// Whose argument it is, as made by [`prompt_ref`] or [`resource_ref`].
        #[serde(rename = "ref")]
        reference: Value,
        /// The argument being typed.
        argument: CompleteArgument,
    } optional {
        /// What is already filled in.
        context: CompleteContext,
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }

    /// An argument being typed.
    CompleteArgument {
        /// Its name.
        name: String,
        /// The text so far.
        value: String,
    } optional {}

    /// What is already filled in.
    #[derive(Default)]
    CompleteContext {} optional {
        /// The values of the other arguments.
        arguments: BTreeMap<String, String>,
    }

    /// The result of `completion/complete`.
    CompleteResult {
        /// The suggestions.
        completion: Completion,
    } optional {
        /// Present in modern revisions.
        result_type: ResultType,
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }

    /// Suggestions for an argument.
    Completion {
        /// At most 100 values, the best first.
        values: Vec<String>,
    } optional {
        /// How many there are in all.
        total: u64,
        /// There are more than these.
        has_more: bool,
    }
}

/// A reference to the prompt with this name.
pub fn prompt_ref(name: &str) -> Value {
    json!({"type": "ref/prompt", "name": name})
}

/// A reference to the resource template with this URI template.
pub fn resource_ref(uri_template: &str) -> Value {
    json!({"type": "ref/resource", "uri": uri_template})
}

impl CompleteParams {
    /// The prompt's name, if the reference is to a prompt.
    pub fn prompt(&self) -> Option<&str> {
        self.reference["name"].as_str().filter(|_| self.reference["type"] == "ref/prompt")
    }

    /// The URI template, if the reference is to a resource template.
    pub fn resource_template(&self) -> Option<&str> {
        self.reference["uri"].as_str().filter(|_| self.reference["type"] == "ref/resource")
    }
}
