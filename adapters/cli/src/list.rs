//! `mcp-engine list`.

use mcp_engine::{
    client::{Call, ClientError, ServerInfo},
    wire::{Prompt, Resource, ResourceTemplate, Tool},
};
use serde_json::{Value, json};

use crate::{
    Connections, Failure,
    arguments::List,
    output::{self, one_line},
};

struct Offer {
    tools: Vec<Tool>,
    prompts: Vec<Prompt>,
    resources: Vec<Resource>,
    templates: Vec<ResourceTemplate>,
}

pub async fn run(List { target, format }: List, connections: &Connections) -> Result<(), Failure> {
    let client = connections.connect(&target).await?;
    let server = client.server();
    let (declared, mut failure) = (&server.capabilities, None);
    let offer = Offer {
        tools: listed(declared.tools.is_some(), client.list_tools(), &mut failure).await,
        prompts: listed(declared.prompts.is_some(), client.list_prompts(), &mut failure).await,
        resources: listed(declared.resources.is_some(), client.list_resources(), &mut failure)
            .await,
        templates: listed(
            declared.resources.is_some(),
            client.list_resource_templates(),
            &mut failure,
        )
        .await,
    };
    output::print(if format.json {
        output::json(&as_json(&server, &offer).to_string())
    } else {
        as_text(&server, &offer)
    })
    .await?;
    failure.map_or(Ok(()), |failure| Err(failure.into()))
}

/// One list that fails hides no other. Many servers declare resources, and have no method for their templates.
async fn listed<T: 'static>(
    is_declared: bool,
    listing: Call<Vec<T>>,
    failure: &mut Option<ClientError>,
) -> Vec<T> {
    if !is_declared {
        return Vec::new();
    }
    listing.await.unwrap_or_else(|error| {
        if !error.is_unknown_method() {
            failure.get_or_insert(error);
        }
        Vec::new()
    })
}

fn as_json(server: &ServerInfo, offer: &Offer) -> Value {
    json!({
        "serverInfo": server.implementation,
        "protocolVersion": server.revision.as_str(),
        "instructions": server.instructions,
        "capabilities": server.capabilities,
        "tools": offer.tools,
        "prompts": offer.prompts,
        "resources": offer.resources,
        "resourceTemplates": offer.templates,
    })
}

fn as_text(server: &ServerInfo, offer: &Offer) -> String {
    let who = server.implementation.as_ref().map(|it| format!("{} {}", it.name, it.version));
    let mut text = format!(
        "{}\nMCP {}\n",
        one_line(who.as_deref().unwrap_or("A server with no name")),
        server.revision
    );
    if let Some(instructions) = &server.instructions {
        text += "\nInstructions\n";
        text.extend(instructions.trim().lines().map(|line| format!("  {line}\n")));
    }
    text += &section("Tools", offer.tools.iter().map(|it| (tool_signature(it), &it.description)));
    text +=
        &section("Prompts", offer.prompts.iter().map(|it| (prompt_signature(it), &it.description)));
    text +=
        &section("Resources", offer.resources.iter().map(|it| (it.uri.clone(), &it.description)));
    text + &section(
        "Resource templates",
        offer.templates.iter().map(|it| (it.uri_template.clone(), &it.description)),
    )
}

/// Each entry, and below it the first line of its description.
fn section<'a>(
    heading: &str,
    entries: impl ExactSizeIterator<Item = (String, &'a Option<String>)>,
) -> String {
    let mut text = if entries.len() == 0 { String::new() } else { format!("\n{heading}\n") };
    for (name, description) in entries {
        text += &format!("  {}\n", one_line(&name));
        if let Some(summary) = description.as_deref().and_then(|it| it.trim().lines().next()) {
            text += &format!("      {summary}\n");
        }
    }
    text
}

fn tool_signature(tool: &Tool) -> String {
    let required = tool.input_schema["required"].as_array();
    let is_required = |name: &String| required.is_some_and(|all| all.iter().any(|it| it == name));
    let fields = tool.input_schema["properties"].as_object().into_iter().flatten();
    signature(&tool.name, fields.map(|(name, _)| (name, is_required(name))))
}

fn prompt_signature(prompt: &Prompt) -> String {
    signature(
        &prompt.name,
        prompt.arguments.iter().flatten().map(|it| (&it.name, it.required == Some(true))),
    )
}

/// As `name(needed, optional?)`.
fn signature<'a>(name: &str, arguments: impl Iterator<Item = (&'a String, bool)>) -> String {
    let mut arguments = Vec::from_iter(arguments);
    arguments.sort_by_key(|(_, is_required)| !is_required);
    let show = |(name, is_required): (&String, bool)| {
        if is_required { name.clone() } else { format!("{name}?") }
    };
    format!("{name}({})", Vec::from_iter(arguments.into_iter().map(show)).join(", "))
}
