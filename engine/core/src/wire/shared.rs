//! Small types that several features use.

use serde_json::Number;

use super::Object;

open_strings! {
    /// Who speaks in a conversation, or whom content is meant for.
    Role {
        /// The person.
        USER = "user",
        /// The model.
        ASSISTANT = "assistant",
    }

    /// How a modern result is to be read. A result without one is complete.
    ResultType {
        /// The final answer.
        COMPLETE = "complete",
        /// Questions to answer before the request is sent again.
        INPUT_REQUIRED = "input_required",
        /// A handle on work that goes on.
        TASK = "task",
    }

    /// Who may reuse a cached result.
    CacheScope {
        /// Anyone.
        PUBLIC = "public",
        /// Only the same caller, with the same authorization.
        PRIVATE = "private",
    }
}

objects! {
    /// An image that stands for a server, tool, prompt or resource.
    Icon {
        /// An `https:` or `data:` URI.
        src: String,
    } optional {
        /// The image's media type.
        mime_type: String,
        /// Sizes such as `48x48`, or `any`.
        sizes: Vec<String>,
        /// The background it is drawn for: `light` or `dark`.
        theme: String,
    }

    /// Hints on how to use a resource or a content block.
    #[derive(Default)]
    Annotations {} optional {
        /// Whom it is meant for.
        audience: Vec<Role>,
        /// From 0, dispensable, to 1, essential.
        priority: Number,
        /// An ISO 8601 time.
        last_modified: String,
    }

    /// The parameters of the four list methods.
    #[derive(Default)]
    PaginatedParams {} optional {
        /// The `nextCursor` of the page before.
        cursor: String,
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }

    /// A result that only acknowledges.
    #[derive(Default)]
    EmptyResult {} optional {
        /// Present in modern revisions.
        result_type: ResultType,
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }
}
