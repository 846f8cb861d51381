//! `mcp-engine read`.

use std::{fs, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use mcp_engine::{
    client::{ClientError, ClientErrorKind},
    wire::{ReadResourceResult, content},
};
use serde_json::Value;

use crate::{Connections, Failure, arguments::Read, output, questions};

pub async fn run(read: Read, connections: &Connections) -> Result<(), Failure> {
    let client = connections.connect(&read.target).await?;
    let raw = questions::see_through(client.read_resource(&read.uri).raw()).await?;
    if read.format.json {
        return Ok(output::print(output::json(raw.json())).await?);
    }
    let result: ReadResourceResult = raw.decode()?;
    if let Some(file) = &read.output {
        return save(&result.contents, file);
    }

    output::print(Vec::from_iter(result.contents.iter().map(output::describe)).join("\n")).await?;
    if result.contents.iter().any(|item| item["blob"].is_string()) {
        output::note("mcp-engine: to save its bytes, add --output FILE");
    }
    Ok(())
}

fn save(contents: &[Value], file: &Path) -> Result<(), Failure> {
    let [item] = contents else {
        return Err(Failure::usage(format!(
            "--output takes one part, and the resource has {}: use --json",
            contents.len()
        )));
    };
    let blob = || BASE64_STANDARD.decode(item["blob"].as_str()?).ok();
    let bytes = content::text_of(item).map(Vec::from).or_else(blob).ok_or_else(|| {
        ClientError::new(
            ClientErrorKind::Protocol,
            "the resource has neither text nor a blob in base64",
        )
    })?;
    fs::write(file, bytes)
        .map_err(|cause| Failure::usage(format!("cannot write {}: {cause}", file.display())))
}
