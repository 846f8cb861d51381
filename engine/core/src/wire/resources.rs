//! Listing, reading and watching resources.

use serde_json::Value;

use super::{Annotations, CacheScope, Icon, Object, ResultType, content};

objects! {
    /// A resource, as a list shows it.
    Resource {
        /// What reads name it by.
        uri: String,
        /// A name for programs to read.
        name: String,
    } optional {
        /// A name for people to read.
        title: String,
        /// What it is for.
        description: String,
        /// Images that stand for it.
        icons: Vec<Icon>,
        /// The media type of its contents.
        mime_type: String,
        /// The size of its contents in bytes, before any encoding.
        size: u64,
        /// Hints on how to use it.
        annotations: Annotations,
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }

    /// A family of resources, as a list shows it.
    ResourceTemplate {
        /// The RFC 6570 template of their URIs.
        uri_template: String,
        /// A name for programs to read.
        name: String,
    } optional {
        /// A name for people to read.
        title: String,
        /// What it is for.
        description: String,
        /// Images that stand for it.
        icons: Vec<Icon>,
        /// The media type that they all have.
        mime_type: String,
        /// Hints on how to use them.
        annotations: Annotations,
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }

    /// The result of `resources/list`.
    ListResourcesResult {
        /// One page of resources.
        resources: Vec<Resource>,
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

    /// The result of `resources/templates/list`.
    ListResourceTemplatesResult {
        /// One page of templates.
        resource_templates: Vec<ResourceTemplate>,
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

    /// The parameters of `resources/read`.
    ReadResourceParams {
        /// The resource.
        uri: String,
    } optional {
        /// The answers to the questions of an earlier round, by key. Modern.
        input_responses: Object,
        /// The state that came with those questions, unchanged. Modern.
        request_state: String,
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }

    /// The result of `resources/read`.
    ReadResourceResult {
        /// As made by [`content::text_contents`] and [`content::blob_contents`].
        contents: Vec<Value>,
    } optional {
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

    /// The parameters of `resources/subscribe` and `resources/unsubscribe`.
    SubscribeParams {
        /// One resource; a template cannot be subscribed to.
        uri: String,
    } optional {
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }

    /// The parameters of `notifications/resources/updated`. It carries no data, so a burst of
    /// updates may arrive as one.
    ResourceUpdatedParams {
        /// The resource to read again.
        uri: String,
    } optional {
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }
}

impl ReadResourceResult {
    /// The text of all its contents, one after another on separate lines.
    pub fn text(&self) -> String {
        content::join_text(&self.contents)
    }
}
