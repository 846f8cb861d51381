//! `mcp-engine call`.

use std::io;

use mcp_engine::wire::{
    CallToolResult, LoggingLevel, LoggingMessageParams, Object, ProgressParams,
};
use serde_json::{Value, value::RawValue};

use crate::{
    Connections, Failure,
    arguments::Call,
    output::{self, one_line},
    questions,
};

pub async fn run(mut call: Call, connections: &Connections) -> Result<(), Failure> {
    // The JSON may be left out, and then the URL has taken its place.
    if call.target.url.is_none() && call.target.command.is_empty() {
        call.target.url = call.arguments.take_if(|it| !it.trim_start().starts_with(['{', '-']));
    }
    let arguments = read_arguments(call.arguments).await?;
    let client = connections.connect(&call.target).await?;

    let calling = client.call_tool(&call.tool, arguments).unchecked().raw();
    let raw = questions::see_through(
        calling.on_progress(show_progress).on_log(LoggingLevel::INFO, show_log),
    )
    .await?;
    let result: CallToolResult = raw.decode()?;
    output::print(if call.format.json { output::json(raw.json()) } else { as_text(&result) })
        .await?;
    if result.failed() { Err(Failure::Tool) } else { Ok(()) }
}

/// They stay text, so that no number is rounded.
async fn read_arguments(given: Option<String>) -> Result<Box<RawValue>, Failure> {
    let text = match given {
        None => "{}".into(),
        Some(text) if text != "-" => text,
        Some(_) => tokio::task::spawn_blocking(|| io::read_to_string(io::stdin()))
            .await
            .map_err(io::Error::from)??,
    };
    let text = text.trim_start_matches('\u{feff}');
    serde_json::from_str::<Object>(text).and_then(|_| serde_json::from_str(text)).map_err(|cause| {
        Failure::usage(format!(
            r#"the arguments are no JSON object such as '{{"name": "Ada"}}': {cause}"#
        ))
    })
}

fn as_text(result: &CallToolResult) -> String {
    match &result.structured_content {
        Some(structured) if result.content.is_empty() => format!("{structured:#}"),
        _ => Vec::from_iter(result.content.iter().map(output::describe)).join("\n"),
    }
}

fn show_progress(ProgressParams { progress, total, message, .. }: ProgressParams) {
    let total = total.map(|total| format!("/{total}")).unwrap_or_default();
    let message = message.map(|message| format!(" {}", one_line(&message))).unwrap_or_default();
    output::note(format_args!("[{progress}{total}]{message}"));
}

fn show_log(LoggingMessageParams { level, data, .. }: LoggingMessageParams) {
    let text = match data {
        Value::String(text) => text,
        data => data.to_string(),
    };
    output::note(one_line(&format!("[{level}] {text}")));
}
