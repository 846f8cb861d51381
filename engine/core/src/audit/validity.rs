//! Whether a result fits its method and revision, by the wire types and the table of revisions.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::ledger::Asked;
use crate::{
    machine::rules::{Feature, Shape},
    version::{Era, Revision},
    wire::{self, RpcError, method},
};

type Checked = Result<(), String>;

pub(super) fn require(holds: bool, fault: &str) -> Checked {
    if holds { Ok(()) } else { Err(fault.into()) }
}

pub(super) fn response(asked: &Asked, outcome: &Result<Value, RpcError>) -> Checked {
    let is_modern = asked.era == Era::Modern;
    let result = match outcome {
        Ok(result) => result,
        Err(error) => {
            let is_legacy_code = error.code == RpcError::RESOURCE_NOT_FOUND;
            return require(!(is_modern && is_legacy_code), "the error's code is a legacy one");
        }
    };
    require(result.is_object(), "a result is an object")?;
    require(
        result["resultType"].is_string() == is_modern,
        "a modern result has `resultType`, and no other does",
    )?;
    match result["resultType"].as_str() {
        Some("input_required") => return reads_as::<wire::InputRequiredResult>(result),
        Some("task") => return reads_as::<wire::Task>(result),
        _ => {}
    }
    let (field, shape, read): (_, _, fn(&Value) -> Checked) = match &*asked.method {
        method::TOOLS_CALL => ("/content", Shape::Block, reads_as::<wire::CallToolResult>),
        method::TOOLS_LIST => ("/tools", Shape::Tool, reads_as::<wire::ListToolsResult>),
        method::PROMPTS_GET => ("", Shape::PromptResult, reads_as::<wire::GetPromptResult>),
        method::PROMPTS_LIST => ("/prompts", Shape::Prompt, reads_as::<wire::ListPromptsResult>),
        method::RESOURCES_READ => ("", Shape::ReadResult, reads_as::<wire::ReadResourceResult>),
        method::RESOURCES_LIST => {
            ("/resources", Shape::Resource, reads_as::<wire::ListResourcesResult>)
        }
        method::RESOURCES_TEMPLATES_LIST => (
            "/resourceTemplates",
            Shape::ResourceTemplate,
            reads_as::<wire::ListResourceTemplatesResult>,
        ),
        method::INITIALIZE => return reads_as::<wire::InitializeResult>(result),
        method::SERVER_DISCOVER => return reads_as::<wire::DiscoverResult>(result),
        method::COMPLETION_COMPLETE => return reads_as::<wire::CompleteResult>(result),
        method::ELICITATION_CREATE => return reads_as::<wire::ElicitResult>(result),
        method::SAMPLING_CREATE_MESSAGE => return reads_as::<wire::CreateMessageResult>(result),
        method::ROOTS_LIST => return reads_as::<wire::ListRootsResult>(result),
        _ => return Ok(()),
    };
    read(result)?;
    let Some(revision) = asked.revision else { return Ok(()) };
    if let Some(structured) = result.get("structuredContent") {
        let needed = if structured.is_object() {
            Feature::StructuredContent
        } else {
            Feature::AnyJsonSchema
        };
        require(revision.has(needed), "the revision has no such `structuredContent`")?;
    }
    result.pointer(field).map_or(Ok(()), |part| fits(revision, shape, part))
}

/// The wire types fill in some required fields, so those are looked for too.
fn reads_as<T: DeserializeOwned + Serialize>(value: &Value) -> Checked {
    let typed = json!(T::deserialize(value).map_err(|cause| cause.to_string())?);
    let mut fields = typed.as_object().into_iter().flat_map(|object| object.keys());
    fields.find(|it| value.get(it).is_none()).map_or(Ok(()), |it| Err(format!("`{it}` is missing")))
}

fn fits(revision: Revision, shape: Shape, value: &Value) -> Checked {
    if let Value::Array(items) = value {
        return items.iter().try_for_each(|item| fits(revision, shape, item));
    }
    if let Some(field) = revision.missing_fields(shape).find(|field| value.get(field).is_some()) {
        return Err(format!("{revision} has no `{field}` in a {shape:?}"));
    }
    if let Some(kind) = value["type"].as_str().filter(|_| shape == Shape::Block) {
        require(revision.has_content_kind(kind), "the revision lacks that kind of content")?;
    }
    shape.parts().try_for_each(|(field, part)| fits(revision, part, &value[field]))
}
