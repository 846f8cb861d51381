//! A tool for each kind of content.

use mcp_engine::{HandlerError, Tool, ToolResult, server::ServerBuilder, wire::content};

use crate::media::{PNG, WAV};

fn text() -> &'static str {
    "This is a simple text response for testing."
}

fn image() -> ToolResult {
    ToolResult::new([content::image(PNG, "image/png")])
}

fn audio() -> ToolResult {
    ToolResult::new([content::audio(WAV, "audio/wav")])
}

fn embedded() -> ToolResult {
    let text = "This is an embedded resource content.";
    let contents = content::text_contents("test://embedded-resource", text, "text/plain");
    ToolResult::new([content::embedded_resource(contents)])
}

fn mixed() -> ToolResult {
    let (uri, json) = ("test://mixed-content-resource", r#"{"test":"data","value":123}"#);
    ToolResult::new([
        content::text("Multiple content types test:"),
        content::image(PNG, "image/png"),
        content::embedded_resource(content::text_contents(uri, json, "application/json")),
    ])
}

fn error() -> Result<(), HandlerError> {
    Err(HandlerError::message("This tool intentionally returns an error for testing"))
}

pub(crate) fn add_to(server: ServerBuilder) -> ServerBuilder {
    server
        .tool("test_simple_text", Tool::new(text).description("Answers with text"))
        .tool("test_image_content", Tool::new(image).description("Answers with an image"))
        .tool("test_audio_content", Tool::new(audio).description("Answers with a sound"))
        .tool("test_embedded_resource", Tool::new(embedded).description("Embeds a resource"))
        .tool("test_multiple_content_types", Tool::new(mixed).description("Mixes three kinds"))
        .tool("test_error_handling", Tool::new(error).description("Fails on purpose"))
}
