//! Resources and a resource template.

use mcp_engine_core::{
    machine::{BuildError, Reply},
    wire::{Resource, ResourceTemplate, method},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Offers, media::PNG};

const TEXT: &str = "text/plain";
const JSON: &str = "application/json";

#[derive(Deserialize, JsonSchema)]
struct Record {
    id: String,
}

pub fn add_to(offers: &mut Offers) -> Result<(), BuildError> {
    let mut add = |uri: &'static str, description: &str, mime_type: &str, read| {
        offers.handle_named(method::RESOURCES_READ, uri, read);
        let resource = Resource::new(uri, uri).description(description).mime_type(mime_type);
        offers.edit().add_resource(resource)
    };
    add("test://static-text", "A line of text", TEXT, || {
        Reply::resource_text("This is the content of the static text resource.", TEXT)
    })?;
    add("test://static-binary", "An image", "image/png", || Reply::resource_blob(PNG))?;
    add("test://watched-resource", "Something to subscribe to", TEXT, || {
        Reply::resource_text("Nothing yet", TEXT)
    })?;

    let template = ResourceTemplate::new("test://template/{id}/data", "record")
        .description("A record for any `id`")
        .mime_type(JSON);
    let record = offers.edit().template::<Record>(template)?;
    offers.handle(move |call| {
        let Record { id } = call.of(record)?;
        let json = json!({"id": id, "templateTest": true, "data": format!("Data for ID: {id}")});
        Some(Reply::resource_text(json.to_string(), JSON))
    });
    Ok(())
}
