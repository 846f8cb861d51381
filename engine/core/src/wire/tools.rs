//! Listing and calling tools.

use serde_json::Value;

use super::{CacheScope, Icon, Object, ResultType, content, define::keep_null};

objects! {
    /// A tool, as a list shows it.
    Tool {
        /// What calls name it by.
        name: String,
        /// The JSON Schema of its arguments, with an object at the root.
        input_schema: Value,
    } optional {
        /// A name for people to read.
        title: String,
        /// What it is for.
        description: String,
        /// Images that stand for it.
        icons: Vec<Icon>,
        /// The JSON Schema of its structured content.
        output_schema: Value,
        /// Hints on how it behaves.
        annotations: ToolAnnotations,
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }

    /// Hints on how a tool behaves. They are worth only as much as the server is trusted.
    #[derive(Default)]
    ToolAnnotations {} optional {
        /// A name for people to read.
        title: String,
        /// It changes nothing. Taken as false when absent.
        read_only_hint: bool,
        /// It may destroy, not only add. Taken as true when absent.
        destructive_hint: bool,
        /// Repeating a call has no further effect. Taken as false when absent.
        idempotent_hint: bool,
        /// It reaches an open set of things, such as the web. Taken as true when absent.
        open_world_hint: bool,
    }

    /// The result of `tools/list`.
    ListToolsResult {
        /// One page of tools.
        tools: Vec<Tool>,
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

    /// The parameters of `tools/call`.
    CallToolParams {
        /// The tool's name.
        name: String,
    } optional {
        /// The tool's input.
        arguments: Object,
        /// The answers to the questions of an earlier round, by key. Modern.
        input_responses: Object,
        /// The state that came with those questions, unchanged. Modern.
        request_state: String,
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }

    /// The result of `tools/call`, whether the tool succeeded or failed.
    CallToolResult {
        /// Blocks as made and read by [`content`].
        #[serde(default)]
        content: Vec<Value>,
    } optional {
        /// The result as data. Legacy revisions allow only an object.
        #[serde(deserialize_with = "keep_null")]
        structured_content: Value,
        /// The tool failed, and the content says why.
        is_error: bool,
        /// Present in modern revisions.
        result_type: ResultType,
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }
}

impl CallToolResult {
    /// Whether the tool reported a failure of its own.
    pub fn failed(&self) -> bool {
        self.is_error == Some(true)
    }

    /// The text of all its blocks, one after another on separate lines.
    pub fn text(&self) -> String {
        content::join_text(&self.content)
    }
}
