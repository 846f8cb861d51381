//! Typed entries and questions on the bare machine.

use mcp_engine_core::{Now, codec::Frame, machine::*, wire};
use serde_json::{Value, json};

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Page {
    #[schemars(range(max = 5))]
    page: Option<u32>,
}

fn config() -> ServerConfig {
    let mut config = ServerConfig::new(wire::Implementation::new("book", "1"));
    config.offer_questions([7; 32]);
    config
}

fn send(machine: &mut ServerMachine, mut message: Value) {
    message["jsonrpc"] = json!("2.0");
    machine.receive(Now::default(), Lane::MAIN, Frame::from_bytes(message.to_string().as_bytes()));
}

fn output(machine: &mut ServerMachine) -> Value {
    json!(machine.poll_message(Lane::MAIN))
}

/// A legacy session that has made one request.
fn asked(config: &ServerConfig, method: &str, params: Value) -> (ServerMachine, Option<Call>) {
    let mut machine = ServerMachine::new(config.clone().into());
    send(
        &mut machine,
        json!({"id": 0, "method": "initialize", "params": {
            "protocolVersion": "2025-11-25",
            "capabilities": {"elicitation": {}},
            "clientInfo": {"name": "reader", "version": "1"},
        }}),
    );
    output(&mut machine);
    send(&mut machine, json!({"id": 1, "method": method, "params": params}));
    let call = std::iter::from_fn(|| machine.poll_effect()).find_map(|effect| match effect {
        ServerEffect::Call(call) => Some(call),
        _ => None,
    });
    (machine, call)
}

#[test]
fn a_key_matches_its_own_entry_in_any_config_and_no_other() {
    let wipe = config().tool::<Page, ()>("wipe", "Wipes a page").unwrap();
    let look = config().tool::<Page, ()>("look", "Shows a page").unwrap();
    let mut config = config();
    config.tool::<Page, ()>("look", "Shows a page").unwrap();
    let prompt = config.prompt::<Page>(wire::Prompt::new("look")).unwrap();
    let mut call = asked(&config, "tools/call", json!({"name": "look"})).1.unwrap();
    assert_eq!((call.of(wipe), call.of(prompt)), (None, None));
    assert_eq!(call.of(look), Some(Page { page: None }));
    call.take_arguments();
    assert_eq!(call.of(look), Some(Page { page: None }));
}

#[test]
fn prompts_and_templates_read_and_check_their_texts() {
    let mut config = config();
    let prompt = config.prompt::<Page>(wire::Prompt::new("read")).unwrap();
    let template =
        config.template::<Page>(wire::ResourceTemplate::new("book://{page}", "page")).unwrap();
    for (page, expected) in [("3", Some(Page { page: Some(3) })), ("999", None)] {
        for (key, method, params) in [
            (prompt, "prompts/get", json!({"name": "read", "arguments": {"page": page}})),
            (template, "resources/read", json!({"uri": format!("book://{page}")})),
        ] {
            let (mut machine, call) = asked(&config, method, params);
            assert_eq!(call.and_then(|mut call| call.of(key)), expected);
            assert_eq!(output(&mut machine)["error"]["code"] == -32602, expected.is_none());
        }
    }
}

#[test]
fn a_tools_reply_to_a_prompt_is_explained_to_its_author() {
    let mut config = config();
    config.prompt::<Page>(wire::Prompt::new("read")).unwrap();
    let (mut machine, call) = asked(&config, "prompts/get", json!({"name": "read"}));
    machine.respond(Now::default(), call.unwrap().id(), Reply::text("text"));
    assert!(matches!(
        machine.poll_effect(),
        Some(ServerEffect::Diagnostic(Diagnostic::Handler(_)))
    ));
    assert_eq!(output(&mut machine)["error"]["code"], -32603);
}

#[test]
fn a_call_that_waits_for_an_answer_ends_with_its_tool() {
    let mut offering = config();
    offering.tool::<Page, ()>("wipe", "Wipes a page").unwrap();
    let (mut machine, call) = asked(&offering, "tools/call", json!({"name": "wipe"}));
    let mut call = call.unwrap();
    let unanswered = call.elicit::<Page>("which", "Which page?").unwrap_err();
    machine.finish(Now::default(), call, unanswered);
    let question = output(&mut machine);
    machine.reconfigure(config().into());
    send(
        &mut machine,
        json!({"id": question["id"], "result": {"action": "accept", "content": {}}}),
    );
    assert!(
        std::iter::from_fn(|| machine.poll_effect()).all(|it| !matches!(it, ServerEffect::Call(_)))
    );
    assert_eq!(output(&mut machine)["method"], "notifications/cancelled");
    assert_eq!(output(&mut machine)["error"]["code"], -32602);
}
