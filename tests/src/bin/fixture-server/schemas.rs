//! Tools whose input schemas have keywords that must reach the client as they are.

use mcp_engine::{Tool, server::ServerBuilder};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize, JsonSchema)]
struct Routed {
    #[schemars(extend("x-mcp-header" = "Region"))]
    region: String,
}

/// A contact, with a reference, an anchor, composition and a condition.
fn contact_schema() -> Value {
    let text = json!({"type": "string"});
    let needs = |field: &str| json!({"required": [field]});
    let address = json!({
        "$anchor": "addressDef",
        "type": "object",
        "properties": {"street": text, "city": text},
    });
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {"address": address},
        "type": "object",
        "properties": {
            "name": text,
            "phone": text,
            "email": text,
            "address": {"$ref": "#/$defs/address"},
            "contactMethod": {"type": "string", "enum": ["phone", "email"]},
        },
        "additionalProperties": false,
        "allOf": [{"anyOf": [needs("phone"), needs("email")]}],
        "if": {"required": ["contactMethod"], "properties": {"contactMethod": {"const": "phone"}}},
        "then": needs("phone"),
        "else": needs("email"),
    })
}

pub(crate) fn add_to(server: ServerBuilder) -> ServerBuilder {
    let contact = Tool::new(|_: Value| "ok").input_schema(contact_schema());
    let routed = Tool::new(|input: Routed| input.region);
    server
        .tool("json_schema_2020_12_tool", contact.description("Takes a contact"))
        .tool("routed", routed.description("Answers with `region`, which is also a header"))
}
