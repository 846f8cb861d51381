//! What the conformance suite wants a client to do in each of its scenarios.

use std::env;

use mcp_engine::{
    BoxError,
    client::{Client, ClientBuilder, HttpTarget},
    wire::{
        CreateMessageParams, CreateMessageResult, ElicitAction, ElicitParams, ElicitResult,
        ListRootsParams, Object, Role, content,
    },
};
use mcp_engine_tests::adapter::Adapter;
use serde_json::{Value, json};

/// The revision in the environment is not read, since the client has to find it out.
pub(crate) async fn play(adapter: Adapter, target: HttpTarget) -> Result<(), BoxError> {
    let scenario = env::var("MCP_CONFORMANCE_SCENARIO")
        .map_err(|_| "set MCP_CONFORMANCE_SCENARIO, or use `call`")?;
    let context = env::var("MCP_CONFORMANCE_CONTEXT").map_or(Ok(Value::Null), |it| it.parse())?;
    let target = crate::auth::authorize(target, &scenario, &context)?;
    let client = adapter.connect(agreeable(crate::builder()), target.into()).await?;
    let played = act(&client, &scenario, &context).await;
    client.close().await;
    played
}

/// Answers every kind of question. A form is left empty, for the client to fill in its defaults.
fn agreeable(builder: ClientBuilder) -> ClientBuilder {
    builder
        .on_elicit(|form: ElicitParams| {
            let mut content = Object::new();
            if form.requested_schema.is_some_and(|it| it["properties"]["confirmed"].is_object()) {
                content.insert("confirmed".into(), true.into());
            }
            Ok(ElicitResult::new(ElicitAction::ACCEPT).content(content))
        })
        .on_sample(|_: CreateMessageParams| {
            Ok(CreateMessageResult::new(Role::ASSISTANT, content::text("Yes"), "fixture"))
        })
        .on_roots(|_: ListRootsParams| Ok(Vec::new()))
}

async fn act(client: &Client, scenario: &str, context: &Value) -> Result<(), BoxError> {
    let offers = client.server().capabilities.clone();
    let tools = if offers.tools.is_some() { client.list_tools().await? } else { Vec::new() };
    match scenario {
        "json-schema-ref-no-deref" => {}
        "json-schema-2020-12-preservation" => {
            let tool = tools.iter().find(|tool| tool.name == "json_schema_2020_12_tool");
            let schema = &tool.ok_or("the tool with the schema is not listed")?.input_schema;
            client.call_tool("json_schema_echo", json!({"schema": schema})).await?;
        }
        "http-custom-headers" => {
            for call in context["toolCalls"].as_array().ok_or("the context lists no calls")? {
                let name = call["name"].as_str().ok_or("a call has no name")?;
                client.call_tool(name, &call["arguments"]).await?;
            }
        }
        "sep-2640-client-no-prefetch" => crate::skills::play(client, false).await?,
        _ if scenario.starts_with("sep-2640-") => crate::skills::play(client, true).await?,
        "tools_call" => drop(client.call_tool("add_numbers", json!({"a": 2, "b": 3})).await?),
        _ => {
            for tool in &tools {
                client.call_tool(&tool.name, ()).await?;
            }
        }
    }
    if scenario == "http-standard-headers" {
        for resource in client.list_resources().await? {
            client.read_resource(&resource.uri).await?;
        }
        for prompt in client.list_prompts().await? {
            client.get_prompt(&prompt.name, ()).await?;
        }
    }
    Ok(())
}
