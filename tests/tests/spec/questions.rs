//! Each kind of question fits the schema of every revision that can be asked it.

#![expect(dead_code, reason = "no form is ever answered")]

use mcp_engine::{
    Context, Tool,
    server::Question,
    version::{Era, Revision},
    wire::{self, CreateMessageParams, Role, content, method},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{server, transcript::Peer};

#[derive(Default, Deserialize, serde::Serialize, JsonSchema)]
enum Size {
    /// For one.
    #[default]
    Small,
    /// For two.
    Large,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Plain {
    /// Where to write.
    #[schemars(email, length(min = 3))]
    address: String,
    count: u8,
    weight: Option<f64>,
    rush: bool,
    size: Size,
    spare: Option<Size>,
}

#[derive(Deserialize, JsonSchema)]
struct Several {
    sizes: Vec<Size>,
}

/// Async, so that a legacy question goes out before the end of input is read.
fn asks<T: Send + 'static>(question: fn(&Context) -> Question<T>) -> Tool {
    Tool::new(move |cx: Context| async move { question(&cx).await.map(drop) })
}

fn titled() -> Value {
    let field =
        json!({"type": "string", "oneOf": [{"const": "s", "title": "Small"}], "default": "s"});
    json!({"type": "object", "properties": {"size": field}})
}

fn conversation() -> CreateMessageParams {
    let [text, image, audio, ..] = server::blocks();
    let messages =
        [text.clone(), json!([text, image, audio])].map(|it| content::message(Role::USER, it));
    CreateMessageParams::new(messages, 10)
        .system_prompt("Be brief")
        .model_preferences(wire::ModelPreferences::new().cost_priority(1))
        .temperature(1)
        .stop_sequences(["\n".to_owned()])
}

fn with_tools() -> CreateMessageParams {
    let tool = wire::Tool::new("any", json!({"type": "object", "properties": {"any": true}}));
    conversation().tools([tool]).tool_choice(wire::ToolChoice::new().mode("auto"))
}

fn call(peer: &Peer) -> Vec<Value> {
    peer.exchange(&peer.request(1, method::TOOLS_CALL, json!({"name": "ask"})))
}

#[test]
#[ignore = "needs MCP_SPEC_DIR"]
fn each_question_fits_the_schemas_that_have_it_and_is_an_error_in_the_others() {
    let (first, forms, rich) =
        (Revision::V2024_11_05, Revision::V2025_06_18, Revision::V2025_11_25);
    for (tool, since, method) in [
        (asks(|cx| cx.roots("q")), first, method::ROOTS_LIST),
        (asks(|cx| cx.sample("q", conversation())), first, method::SAMPLING_CREATE_MESSAGE),
        (asks(|cx| cx.sample("q", with_tools())), rich, method::SAMPLING_CREATE_MESSAGE),
        (asks(|cx| cx.elicit::<Plain>("q", "What?")), forms, method::ELICITATION_CREATE),
        (asks(|cx| cx.elicit_with::<Value>("q", "", titled())), forms, method::ELICITATION_CREATE),
        (asks(|cx| cx.elicit::<Several>("q", "Which?")), rich, method::ELICITATION_CREATE),
        (
            asks(|cx| cx.elicit_url("q", "Go", "https://example.com")),
            rich,
            method::ELICITATION_CREATE,
        ),
    ] {
        for mut peer in Peer::in_every_revision() {
            // Inline, so that it has asked before the end of the input is read.
            peer.server = server::patient().tool("ask", tool.clone().inline()).build().unwrap();
            let [refusal] = call(&peer).try_into().unwrap();
            if peer.revision.era() == Era::Modern {
                peer.schema.assert_valid("MissingRequiredClientCapabilityError", &refusal);
            }

            peer.capabilities = json!({"elicitation": {"form": {}, "url": {}}, "sampling": {"tools": {}}, "roots": {}});
            let sent = call(&peer).remove(0);
            let question = sent.pointer("/result/inputRequests/q").unwrap_or(&sent);
            let expected = (peer.revision >= since).then_some(method);
            assert_eq!(question["method"].as_str(), expected, "{} {sent}", peer.revision);
        }
    }
}
