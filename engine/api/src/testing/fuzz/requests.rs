//! Makes the request for an offer, and the answer to a server's question.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::{
    choices::Choices,
    memory::Memory,
    menu::{Ask, Offer},
    shape::Shapes,
    template::{IN_PATH, expand, text_of},
    texts::any_text,
    values::value_for,
};
use crate::wire::{content, method};

/// The method and the parameters.
pub(super) fn request<'a>(
    offer: &'a Offer,
    is_modern: bool,
    choices: &mut Choices<'_>,
    memory: &mut Memory,
) -> (&'a str, Value) {
    let mut arguments = value_for(&offer.arguments, choices, memory);
    let name = offer.name.as_str();
    match &offer.ask {
        Ask::Tool => {
            (method::TOOLS_CALL, object([("name", name.into()), ("arguments", arguments)]))
        }
        Ask::Prompt => (
            method::PROMPTS_GET,
            object([("name", name.into()), ("arguments", as_texts(&arguments))]),
        ),
        Ask::Resource => (method::RESOURCES_READ, json!({"uri": name})),
        Ask::Template => {
            (method::RESOURCES_READ, json!({"uri": expand(name, &arguments, !choices.once_in(8))}))
        }
        Ask::Completion { argument, of_prompt } => {
            let whole = arguments.as_object_mut().and_then(|it| it.remove(argument));
            let typed = match whole.filter(|_| choices.once_in(2)) {
                Some(whole) => text_of(&whole),
                None => any_text(choices),
            };
            let owner = match of_prompt {
                true => json!({"type": "ref/prompt", "name": name}),
                false => json!({"type": "ref/resource", "uri": name}),
            };
            let mut params = json!({"ref": owner, "argument": {"name": argument, "value": typed}});
            if choices.once_in(2) {
                params["context"] = json!({"arguments": as_texts(&arguments)});
            }
            (method::COMPLETION_COMPLETE, params)
        }
        Ask::SourceList | Ask::ChangingList => {
            match (memory.last("cursor").and_then(Value::as_str), choices.below(4)) {
                (Some(cursor), 1) => (name, json!({"cursor": cursor})),
                // The server marks a source's cursor, and passes on only what has its mark.
                (Some(cursor), 2) => (
                    name,
                    json!({"cursor": with_other_end(cursor, &[':'], &text_of(&arguments["cursor"]))}),
                ),
                (None, 2) => {
                    (name, json!({"cursor": format!("source:{}", text_of(&arguments["cursor"]))}))
                }
                _ => (name, json!({})),
            }
        }
        Ask::SourceResource => (name, json!({"uri": uri(&arguments["uri"], choices, memory)})),
        Ask::Subscription if is_modern => {
            let uris = [uri(&arguments["uri"], choices, memory)];
            (
                name,
                json!({"notifications": {"resourceSubscriptions": uris, "resourcesListChanged": true}}),
            )
        }
        Ask::Subscription => {
            (method::RESOURCES_SUBSCRIBE, json!({"uri": uri(&arguments["uri"], choices, memory)}))
        }
        Ask::SourcePrompt | Ask::Method | Ask::Notification => {
            (name, if arguments.is_object() { arguments } else { json!({}) })
        }
    }
}

/// Unlike `json!`, this moves its values, which may be large.
pub(super) fn object<const N: usize>(members: [(&str, Value); N]) -> Value {
    members.into_iter().collect()
}

fn as_texts(arguments: &Value) -> Value {
    let members = arguments.as_object().into_iter().flatten();
    members.map(|(name, value)| (name.as_str(), text_of(value))).collect()
}

/// A URI that has been listed, one that is like it, or one that is made from `text` alone.
fn uri(text: &Value, choices: &mut Choices<'_>, memory: &Memory) -> String {
    let text = text_of(text);
    let is_uri = |value: &Value| value.as_str().is_some_and(|it| it.contains(':'));
    let listed =
        memory.recall(choices, "uri", true, is_uri).as_ref().or(memory.last("uri")).map(text_of);
    let end = percent_encoding::utf8_percent_encode(&text, IN_PATH).to_string();
    match (listed, choices.below(4)) {
        (Some(listed), 0 | 1) => listed,
        (Some(listed), 2) => with_other_end(&listed, &[':', '/'], &end),
        _ if choices.once_in(2) => text,
        _ => format!("{}{end}", choices.among(["file:///", "a://", "a:"])),
    }
}

fn with_other_end(text: &str, separators: &[char], end: &str) -> String {
    format!("{}{end}", &text[..text.rfind(separators).map_or(0, |at| at + 1)])
}

/// The result for a server's `question`, or `None` to fail it.
pub(super) fn answer(
    question: &Value,
    choices: &mut Choices<'_>,
    memory: &mut Memory,
) -> Option<Value> {
    static ROOTS: LazyLock<Shapes> = LazyLock::new(|| {
        let uri = json!({"type": "string", "pattern": r"^file:///(\w{0,8}(/\w{1,8}){0,3}|%C3%A9|a%20b/)$"});
        let root =
            json!({"properties": {"uri": uri, "name": {"type": "string"}}, "required": ["uri"]});
        Shapes::of(&json!({"type": "array", "items": root}))
    });
    if choices.once_in(16) {
        return None;
    }
    let form = &question["params"]["requestedSchema"];
    Some(match question["method"].as_str()? {
        method::ELICITATION_CREATE => {
            match choices.among(["accept", "accept", "decline", "cancel"]) {
                "accept" if form.is_object() => {
                    json!({"action": "accept", "content": value_for(&Shapes::of(form), choices, memory)})
                }
                action => json!({"action": action}),
            }
        }
        method::SAMPLING_CREATE_MESSAGE => {
            let content = match choices.below(8) {
                6 => content::image("R0lGODdh", "image/gif"),
                7 => json!([]),
                _ => content::text(any_text(choices)),
            };
            json!({"role": "assistant", "model": "fuzzer", "content": content})
        }
        method::ROOTS_LIST => json!({"roots": value_for(&ROOTS, choices, memory)}),
        _ => json!({}),
    })
}
