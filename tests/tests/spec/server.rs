//! A server that gives every kind of answer, with every optional field of the newest revision set.

use std::{future::pending, time::Duration};

use mcp_engine::{
    Context, HandlerError, Json, Limits, Server, Tool, ToolResult,
    machine::Progress,
    server::{ErrorResult, ServerBuilder},
    wire::{Annotations, Icon, Implementation, Resource, Role, ToolAnnotations, content},
};
use mcp_engine_tests::tools;
use serde_json::{Value, json};

pub const META_KEY: &str = "com.example/key";
const BASE64: &str = "AAEC";

/// The input ends at once, and a busy machine must not cut the calls short.
pub fn patient() -> ServerBuilder {
    let limits = Limits::default().page_size(4).shutdown_grace(Duration::from_secs(60));
    Server::builder("spec", "1.0.0").limits(limits)
}

pub fn build() -> Server {
    let info = Implementation::new("spec", "1.0.0")
        .title("Specification")
        .description("Sets every field")
        .icons([icon()])
        .website_url("https://example.com");
    patient()
        .info(info)
        .instructions("Call anything")
        .tool("add", described(Tool::new(tools::add)))
        .tool("boolean_schemas", boolean_schemas())
        .tool("text", Tool::new(|| "text"))
        .tool("nothing", Tool::new(|| ()))
        .tool("array", Tool::new(|| Json([1, 2])))
        .tool("number", Tool::new(|| Json(1.5)))
        .tool("null", Tool::new(|| Value::Null))
        .tool("blocks", Tool::new(|| explicit().structured(tools::Sum { sum: 1 })))
        .tool("blocks_and_array", Tool::new(|| explicit().structured([1, 2])))
        .tool("progress", Tool::new(progress))
        .tool("refuses", Tool::new(refuses))
        .tool("fails", Tool::new(|| Err::<(), HandlerError>(std::io::Error::other("no").into())))
        .tool("panics", Tool::new(|| -> String { panic!("as the test intends") }))
        .tool("bad_output", Tool::new(|| json!({})).output_schema(json!({"type": "array"})))
        .tool("endless", Tool::new(pending::<()>).timeout(Duration::from_millis(1)))
        .build()
        .unwrap()
}

pub fn icon() -> Icon {
    let icon = Icon::new("https://example.com/icon.png");
    icon.mime_type("image/png").sizes(["48x48".to_owned()]).theme("dark")
}

fn described(tool: Tool) -> Tool {
    let annotations = ToolAnnotations::new()
        .title("Add")
        .read_only_hint(true)
        .destructive_hint(false)
        .idempotent_hint(true)
        .open_world_hint(false);
    tool.title("Add").description("Adds").annotations(annotations).icon(icon()).meta(META_KEY, 1)
}

/// The legacy schemas want an object for each property.
fn boolean_schemas() -> Tool {
    let schema = json!({"type": "object", "properties": {"any": true, "none": false}});
    Tool::new(|_: Value| json!({"any": 1})).input_schema(schema.clone()).output_schema(schema)
}

fn explicit() -> ToolResult {
    ToolResult::new(blocks()).meta(META_KEY, 1)
}

pub fn annotations() -> Annotations {
    let annotations = Annotations::new().audience([Role::USER, Role::ASSISTANT]);
    annotations.priority(1).last_modified("2026-01-01T00:00:00Z")
}

/// One of each kind.
pub fn blocks() -> [Value; 6] {
    let with_meta = |mut item: Value| {
        item["_meta"] = json!({META_KEY: 1});
        item
    };
    let uri = "file:///notes.txt";
    let link = Resource::new(uri, "notes")
        .title("Notes")
        .description("What was said")
        .icons([icon()])
        .mime_type("text/plain")
        .size(3_u64);
    let blocks = [
        content::text("text"),
        content::image(BASE64, "image/png"),
        content::audio(BASE64, "audio/wav"),
        content::resource_link(&link),
        content::embedded_resource(with_meta(content::text_contents(uri, "text", "text/plain"))),
        content::embedded_resource(with_meta(content::blob_contents(uri, BASE64, "image/png"))),
    ];
    blocks.map(|mut block| {
        block["annotations"] = json!(annotations());
        with_meta(block)
    })
}

fn progress(cx: Context) {
    cx.progress(Progress::new(0.5).total(2).message("Under way"));
}

fn refuses() -> Result<(), HandlerError> {
    let failure = blocks().into_iter().fold(ErrorResult::new("No"), ErrorResult::block);
    Err(failure.structured(json!({"reason": "no"})).meta(META_KEY, 1).into())
}
