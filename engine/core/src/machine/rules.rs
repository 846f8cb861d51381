//! Every difference between revisions, as tables. Nothing else compares one revision to another.

use crate::{version::Revision, wire::method};

const V2024_11_05: Revision = Revision::V2024_11_05;
const V2025_03_26: Revision = Revision::V2025_03_26;
const V2025_06_18: Revision = Revision::V2025_06_18;
const V2025_11_25: Revision = Revision::V2025_11_25;
const V2026_07_28: Revision = Revision::V2026_07_28;
const LATEST: Revision = Revision::LATEST;

/// A behaviour that only some revisions have.
#[derive(Clone, Copy)]
pub(crate) enum Feature {
    /// Several messages in one JSON array.
    Batches,
    /// `structuredContent`, if it is an object.
    StructuredContent,
    /// Structured content and output schemas of any type, and `true` or `false` as a schema.
    AnyJsonSchema,
    /// `resultType`, cache hints and the server's info on results.
    ResultEnvelope,
    /// The error codes for a missing resource and for a URL that must be visited first.
    OwnErrorCodes,
    /// URL elicitation, defaults and titled or multiple choices in forms, and sampling with tools
    /// or several blocks to a message.
    RichQuestions,
    /// An id on each URL elicitation.
    ElicitationIds,
    /// An empty first event on each HTTP stream, after which the server may close it at will.
    #[cfg(feature = "http")]
    StreamPolling,
}

/// An object whose fields differ between revisions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Shape {
    Annotations,
    Block,
    ClientCapabilities,
    Contents,
    Elicitation,
    ElicitationCapability,
    Implementation,
    Message,
    Progress,
    Prompt,
    PromptArgument,
    PromptResult,
    ReadResult,
    Resource,
    ResourceTemplate,
    Sampling,
    SamplingCapability,
    ServerCapabilities,
    Tool,
}

/// The fields that came after the first revision, and when.
const FIELDS: &[(Shape, &str, Revision)] = &[
    (Shape::Annotations, "lastModified", V2025_06_18),
    (Shape::Block, "_meta", V2025_06_18),
    (Shape::Block, "icons", V2025_11_25),
    (Shape::ClientCapabilities, "elicitation", V2025_06_18),
    (Shape::Contents, "_meta", V2025_06_18),
    (Shape::Elicitation, "mode", V2025_11_25),
    (Shape::ElicitationCapability, "form", V2025_11_25),
    (Shape::ElicitationCapability, "url", V2025_11_25),
    (Shape::Implementation, "title", V2025_06_18),
    (Shape::Implementation, "description", V2025_11_25),
    (Shape::Implementation, "icons", V2025_11_25),
    (Shape::Implementation, "websiteUrl", V2025_11_25),
    (Shape::Message, "_meta", V2025_11_25),
    (Shape::Progress, "message", V2025_03_26),
    (Shape::Prompt, "_meta", V2025_06_18),
    (Shape::Prompt, "title", V2025_06_18),
    (Shape::Prompt, "icons", V2025_11_25),
    (Shape::PromptArgument, "title", V2025_06_18),
    (Shape::ReadResult, "cacheScope", V2026_07_28),
    (Shape::ReadResult, "ttlMs", V2026_07_28),
    (Shape::Resource, "_meta", V2025_06_18),
    (Shape::Resource, "title", V2025_06_18),
    (Shape::Resource, "icons", V2025_11_25),
    (Shape::ResourceTemplate, "_meta", V2025_06_18),
    (Shape::ResourceTemplate, "title", V2025_06_18),
    (Shape::ResourceTemplate, "icons", V2025_11_25),
    (Shape::SamplingCapability, "context", V2025_11_25),
    (Shape::SamplingCapability, "tools", V2025_11_25),
    (Shape::ServerCapabilities, "completions", V2025_03_26),
    (Shape::Tool, "annotations", V2025_03_26),
    (Shape::Tool, "_meta", V2025_06_18),
    (Shape::Tool, "outputSchema", V2025_06_18),
    (Shape::Tool, "title", V2025_06_18),
    (Shape::Tool, "icons", V2025_11_25),
];

/// The fields that hold one object of another shape, or an array of them.
const PARTS: &[(Shape, &str, Shape)] = &[
    (Shape::Block, "annotations", Shape::Annotations),
    (Shape::Block, "resource", Shape::Contents),
    (Shape::ClientCapabilities, "elicitation", Shape::ElicitationCapability),
    (Shape::ClientCapabilities, "sampling", Shape::SamplingCapability),
    (Shape::Message, "content", Shape::Block),
    (Shape::Prompt, "arguments", Shape::PromptArgument),
    (Shape::PromptResult, "messages", Shape::Message),
    (Shape::ReadResult, "contents", Shape::Contents),
    (Shape::Resource, "annotations", Shape::Annotations),
    (Shape::ResourceTemplate, "annotations", Shape::Annotations),
    (Shape::Sampling, "messages", Shape::Message),
    (Shape::Sampling, "tools", Shape::Tool),
];

impl Shape {
    pub(crate) fn parts(self) -> impl Iterator<Item = (&'static str, Self)> {
        PARTS.iter().filter(move |row| row.0 == self).map(|(_, field, shape)| (*field, *shape))
    }
}

impl Revision {
    pub(crate) fn has(self, feature: Feature) -> bool {
        let revisions = match feature {
            Feature::Batches => V2025_03_26..=V2025_03_26,
            Feature::StructuredContent => V2025_06_18..=LATEST,
            Feature::OwnErrorCodes => V2024_11_05..=V2025_11_25,
            Feature::RichQuestions => V2025_11_25..=LATEST,
            Feature::ElicitationIds => V2025_11_25..=V2025_11_25,
            #[cfg(feature = "http")]
            Feature::StreamPolling => V2025_11_25..=V2025_11_25,
            Feature::AnyJsonSchema | Feature::ResultEnvelope => V2026_07_28..=LATEST,
        };
        revisions.contains(&self)
    }

    /// Whether a message may name `method`. One that is not listed belongs to every revision.
    pub(crate) fn has_method(self, method: &str) -> bool {
        let revisions = match method {
            method::INITIALIZE
            | method::PING
            | method::LOGGING_SET_LEVEL
            | method::NOTIFICATIONS_ROOTS_LIST_CHANGED
            | method::RESOURCES_SUBSCRIBE
            | method::RESOURCES_UNSUBSCRIBE => V2024_11_05..=V2025_11_25,
            method::ELICITATION_CREATE => V2025_06_18..=LATEST,
            method::SERVER_DISCOVER
            | method::SUBSCRIPTIONS_LISTEN
            | method::TASKS_GET
            | method::TASKS_UPDATE
            | method::TASKS_CANCEL => V2026_07_28..=LATEST,
            _ => return true,
        };
        revisions.contains(&self)
    }

    pub(crate) fn has_content_kind(self, kind: &str) -> bool {
        self >= match kind {
            "audio" => V2025_03_26,
            "resource_link" => V2025_06_18,
            _ => V2024_11_05,
        }
    }

    pub(crate) fn missing_fields(self, shape: Shape) -> impl Iterator<Item = &'static str> {
        let missing = move |row: &&(Shape, &str, Revision)| row.0 == shape && self < row.2;
        FIELDS.iter().filter(missing).map(|(_, field, _)| *field)
    }
}
