//! Rewrites what an author made for the newest revision into what an older peer can read.

use serde::Serialize;
use serde_json::{Value, json};

use super::rules::{Feature, Shape};
use crate::{
    version::{Revision, TASKS_EXTENSION},
    wire::{Object, RpcError, apps, content, method},
};

impl Revision {
    /// `item` as JSON, less what this revision lacks.
    pub(crate) fn render(self, shape: Shape, item: &impl Serialize) -> Value {
        let mut value = json!(item);
        self.convert(shape, &mut value);
        value
    }

    pub(crate) fn convert(self, shape: Shape, value: &mut Value) {
        if let Value::Array(items) = value {
            return items.iter_mut().for_each(|item| self.convert(shape, item));
        }
        let Some(object) = value.as_object_mut() else { return };
        for field in self.missing_fields(shape) {
            let removed = object.remove(field);
            // MCP Apps is negotiated in any revision, and brings its own part of `_meta`.
            if field == "_meta"
                && let Some(ui) = removed.as_ref().and_then(|meta| meta.get(apps::META_KEY))
            {
                object.insert(field.into(), json!({apps::META_KEY: ui}));
            }
        }
        for (field, shape) in shape.parts() {
            object.get_mut(field).into_iter().for_each(|part| self.convert(shape, part));
        }
        match shape {
            Shape::ClientCapabilities | Shape::ServerCapabilities => {
                self.convert_extensions(object)
            }
            Shape::Block => self.convert_block(value),
            Shape::Tool => self.convert_tool(value),
            _ => {}
        }
    }

    /// Whether structured content that is, or is not, an object can be sent as such.
    pub(crate) fn takes_structured(self, is_object: bool) -> bool {
        self.has(if is_object { Feature::StructuredContent } else { Feature::AnyJsonSchema })
    }

    /// Modern revisions forbid the codes that they retired (basic/index, "Error Codes").
    pub(crate) fn convert_error(self, mut error: RpcError) -> RpcError {
        error.code = match error.code {
            code if self.has(Feature::OwnErrorCodes) => code,
            RpcError::RESOURCE_NOT_FOUND => RpcError::INVALID_PARAMS,
            RpcError::URL_ELICITATION_REQUIRED => RpcError::INTERNAL_ERROR,
            code => code,
        };
        error
    }

    /// Extensions are negotiated in `initialize` too, but that for tasks needs a modern revision.
    fn convert_extensions(self, capabilities: &mut Object) {
        if !self.has_method(method::TASKS_GET)
            && let Some(Value::Object(extensions)) = capabilities.get_mut("extensions")
        {
            extensions.remove(TASKS_EXTENSION);
            if extensions.is_empty() {
                capabilities.remove("extensions");
            }
        }
    }

    /// A kind that the peer lacks becomes text, so that the model still learns of it.
    fn convert_block(self, block: &mut Value) {
        let field = |name: &str| block[name].as_str().unwrap_or_default();
        let text = match field("type") {
            kind if self.has_content_kind(kind) => return,
            "resource_link" => format!("Resource `{}`: {}", field("name"), field("uri")),
            kind => {
                format!("[{kind} ({}) left out: MCP {self} cannot carry it]", field("mimeType"))
            }
        };
        let annotations = block.get_mut("annotations").map(Value::take);
        *block = content::text(text);
        if let Some(annotations) = annotations {
            block["annotations"] = annotations;
        }
    }

    fn convert_tool(self, tool: &mut Value) {
        let Some(tool) = tool.as_object_mut().filter(|_| !self.has(Feature::AnyJsonSchema)) else {
            return;
        };
        if tool.get("outputSchema").is_some_and(|schema| schema["type"] != "object") {
            tool.remove("outputSchema");
        }
        // These revisions want an object for each property. It says the same as the boolean.
        for schema in ["inputSchema", "outputSchema"] {
            let properties = tool.get_mut(schema).and_then(|schema| schema.get_mut("properties"));
            for (_, property) in properties.and_then(Value::as_object_mut).into_iter().flatten() {
                if let Value::Bool(allowed) = *property {
                    *property = if allowed { json!({}) } else { json!({"not": {}}) };
                }
            }
        }
    }
}
