//! The tools that ask nothing.

use mcp_engine_core::{
    machine::{BuildError, List, Reply},
    schema::Schema,
    wire::{CallToolResult, Tool, content, method},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Nothing, Offers, Outcome, Step, TRANSIENT, is_for,
    media::{PNG, WAV},
};

#[derive(Deserialize, JsonSchema)]
struct Text {
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Terms {
    a: i64,
    b: i64,
}

#[derive(Serialize, JsonSchema)]
struct Sum {
    sum: i64,
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "only the checks matter")]
struct Bounded {
    #[schemars(range(min = 1, max = 5))]
    n: u32,
    #[schemars(regex(pattern = "^[a-z]{3}$"))]
    code: String,
    note: Option<String>,
    shape: Option<Shape>,
    mode: Option<Mode>,
    extra: Option<Value>,
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "only the checks matter")]
struct Shape {
    width: u32,
    height: u32,
}

/// How to go about it.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    /// Soon, if roughly.
    Fast,
    /// Exactly, if late.
    Careful,
}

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

pub fn add_to(offers: &mut Offers) -> Result<(), BuildError> {
    add_basics(offers)?;
    add_content(offers)?;
    add_streams(offers)?;
    add_changes(offers)
}

fn add_basics(offers: &mut Offers) -> Result<(), BuildError> {
    offers.tool("echo", "Answers with `text`", |Text { text }| Reply::text(text))?;
    let add = offers.edit().tool::<Terms, Sum>("add", "Adds two integers")?;
    offers.handle(move |call| {
        let Terms { a, b } = call.of(add)?;
        Some(match a.checked_add(b) {
            Some(sum) => add.reply(Sum { sum }),
            None => Reply::tool_error("The sum is out of range"),
        })
    });
    offers.tool("bounded", "Takes constrained input", |_: Bounded| Reply::text("ok"))?;
    let description = "Answers with `region`, which is also a header";
    offers.tool("routed", description, |Routed { region }| Reply::text(region))?;

    // A written schema is its owner's to enforce.
    let name = "json_schema_2020_12_tool";
    let schema = Schema::written_input(contact_schema());
    let tool = Tool::new(name, Value::Null).description("Takes a contact");
    offers.edit().add_tool_with_schemas(tool.into(), &schema, None)?;
    offers.handle(move |call| {
        is_for(call, method::TOOLS_CALL, name).then(|| match schema.check(call.arguments()) {
            Ok(()) => Reply::text("ok"),
            Err(fault) => Reply::tool_error(format!("Invalid arguments: {fault}")),
        })
    });
    Ok(())
}

fn add_content(offers: &mut Offers) -> Result<(), BuildError> {
    let embed = |uri, text, mime_type| {
        content::embedded_resource(content::text_contents(uri, text, mime_type))
    };
    let text = content::text("This is a simple text response for testing.");
    let image = content::image(PNG, "image/png");
    let embedded =
        embed("test://embedded-resource", "This is an embedded resource content.", "text/plain");
    let json = r#"{"test":"data","value":123}"#;
    let mixed = vec![
        content::text("Multiple content types test:"),
        image.clone(),
        embed("test://mixed-content-resource", json, "application/json"),
    ];
    for (name, description, blocks) in [
        ("test_simple_text", "Answers with text", vec![text]),
        ("test_image_content", "Answers with an image", vec![image]),
        ("test_audio_content", "Answers with a sound", vec![content::audio(WAV, "audio/wav")]),
        ("test_embedded_resource", "Embeds a resource", vec![embedded]),
        ("test_multiple_content_types", "Mixes three kinds", mixed),
    ] {
        offers.tool(name, description, move |Nothing {}| {
            Reply::try_from(CallToolResult::new(blocks.clone()))
        })?;
    }
    offers.tool("test_error_handling", "Fails on purpose", |Nothing {}| {
        Reply::tool_error("This tool intentionally returns an error for testing")
    })
}

fn add_streams(offers: &mut Offers) -> Result<(), BuildError> {
    const LOG: &[Step] = &[
        Step::Log("Tool execution started"),
        Step::Log("Tool processing data"),
        Step::Log("Tool execution completed"),
    ];
    const PROGRESS: &[Step] = &[Step::Percent(0), Step::Percent(50), Step::Percent(100)];
    for (name, description, steps) in [
        ("test_tool_with_logging", "Logs three lines", LOG),
        ("test_logging_tool", "Logs three lines", LOG),
        ("test_tool_with_progress", "Reports three steps", PROGRESS),
        ("test_reconnection", "Makes the client come back", &[Step::Release]),
    ] {
        offers.tool(name, description, move |Nothing {}| Outcome::Steps(steps))?;
    }
    Ok(())
}

fn add_changes(offers: &mut Offers) -> Result<(), BuildError> {
    offers.handle_named(method::TOOLS_CALL, TRANSIENT, || Reply::text("ok"));
    for (noun, list) in [("tool", List::Tools), ("prompt", List::Prompts)] {
        let name = format!("test_trigger_{noun}_change");
        let description = format!("Adds or removes the {noun} `{TRANSIENT}`");
        offers.tool(&name, &description, move |Nothing {}| Outcome::Toggle(list))?;
    }
    Ok(())
}
