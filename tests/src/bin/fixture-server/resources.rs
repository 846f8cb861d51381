//! Resources and a resource template.

use mcp_engine::{
    Json, Resource, ResourceTemplate,
    server::{List, ServerBuilder},
    wire::{ReadResourceResult, content},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::media::PNG;

const BINARY: &str = "test://static-binary";

#[derive(Deserialize, JsonSchema)]
struct Record {
    id: String,
}

fn text() -> &'static str {
    "This is the content of the static text resource."
}

fn binary() -> ReadResourceResult {
    ReadResourceResult::new([content::blob_contents(BINARY, PNG, "image/png")])
}

fn record(Record { id }: Record) -> Json<Value> {
    Json(json!({"id": id, "templateTest": true, "data": format!("Data for ID: {id}")}))
}

pub(crate) fn add_to(server: ServerBuilder) -> ServerBuilder {
    let text = Resource::new(text).description("A line of text").mime_type("text/plain");
    let binary = Resource::new(binary).description("An image").mime_type("image/png");
    let watched = Resource::new(|| "Nothing yet").description("Something to subscribe to");
    let record = ResourceTemplate::new(record).description("A record for any `id`");
    server
        .changing(List::Resources)
        .resource("test://static-text", text)
        .resource(BINARY, binary)
        .resource("test://watched-resource", watched)
        .resource_template("test://template/{id}/data", record.mime_type("application/json"))
}
