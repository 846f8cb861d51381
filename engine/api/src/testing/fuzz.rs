//! Turns a fuzzer's bytes into a conversation with a user's server.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use arbitrary::{Result, Unstructured};
use serde_json::{Value, json};

use super::{
    Violation,
    ViolationKind::Setup,
    generate::{text, value_for},
    pair::{Pair, in_revision},
};
use crate::{
    Client, HandlerError,
    client::ClientBuilder,
    runtime::lock,
    server::ServerBuilder,
    wire::{self, CreateMessageParams, ElicitParams, ListRootsParams, Object, method},
};

const MAX_REQUESTS: usize = 16;
/// How long a call may take on the fake clock. Most are left to finish, and some are cancelled.
const TIMEOUTS: [u64; 8] = [60_000, 60_000, 60_000, 60_000, 60_000, 1000, 1, 0];

/// Plays a client whose every choice comes from `bytes`, against a new server, as
/// [`in_each_revision`](super::in_each_revision) would run it.
///
/// The client picks a revision, and then calls tools with arguments made from their input schemas,
/// gets prompts and reads resources. It answers questions, follows tasks and cancels some calls.
/// The same bytes give the same requests, within one release.
///
/// ```
/// use mcp_engine::{Server, Tool, testing::{ViolationKind, fuzz}};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Share {
///     among: u32,
/// }
///
/// let server = Server::builder("cake", "1.0.0")
///     .tool("share", Tool::new(|s: Share| (360 / s.among).to_string()));
/// assert_eq!(fuzz(&server, &[]).unwrap_err().kind(), ViolationKind::Panic);
/// ```
///
/// # Errors
/// If a handler panics, or as [`in_each_revision`](super::in_each_revision). A handler's own
/// errors are no finding.
pub fn fuzz(server: &ServerBuilder, bytes: &[u8]) -> std::result::Result<(), Violation> {
    let script = Script(Arc::new(Mutex::new(bytes.to_vec())));
    let revision = script.draw(|bytes| bytes.choose(&server.revisions).copied());
    let revision = revision.map_err(|_| Setup.because("the server speaks no revision"))?;
    in_revision(revision, server, script.client(), async |Pair { client, .. }| {
        let offers = offers(&client).await;
        for _ in 0..MAX_REQUESTS {
            let request = script.draw(|bytes| {
                Ok((bytes.choose(&offers)?.request(bytes)?, *bytes.choose(&TIMEOUTS)?))
            });
            let Ok(((method, params), timeout)) = request else { break };
            let call = client.request::<Value>(method, params).on_progress(drop);
            drop(call.timeout(Duration::from_millis(timeout)).await);
            if lock(&script.0).is_empty() {
                break;
            }
        }
    })
}

/// The bytes that are left. Requests and answers draw on them in turn.
#[derive(Clone)]
struct Script(Arc<Mutex<Vec<u8>>>);

impl Script {
    fn draw<T>(&self, make: impl FnOnce(&mut Unstructured<'_>) -> Result<T>) -> Result<T> {
        let mut left = lock(&self.0);
        let mut bytes = Unstructured::new(&left);
        let made = make(&mut bytes);
        *left = bytes.take_rest().to_vec();
        made
    }

    fn client(&self) -> ClientBuilder {
        let (of_forms, of_samples, of_roots) = (self.clone(), self.clone(), self.clone());
        let elicit = async move |asked: ElicitParams| {
            let form = json!(asked.requested_schema);
            of_forms.answer(|bytes| {
                Ok(match *bytes.choose(&["accept", "accept", "decline", "cancel"])? {
                    "accept" if form.is_object() => {
                        json!({"action": "accept", "content": value_for(&form, bytes)})
                    }
                    action => json!({"action": action}),
                })
            })
        };
        Client::builder("fuzzer", "0")
            .log_level(wire::LoggingLevel::DEBUG)
            .on_elicit(elicit.clone())
            .on_elicit_url(elicit)
            .on_sample_with_tools(async move |_: CreateMessageParams| {
                of_samples.answer(|bytes| {
                    let content = wire::content::text(text(bytes)?);
                    Ok(json!({"role": "assistant", "model": "fuzzer", "content": content}))
                })
            })
            .on_roots(async move |_: ListRootsParams| {
                of_roots.answer(|bytes| Ok(json!([{"uri": format!("file:///{}", text(bytes)?)}])))
            })
    }

    fn answer<T: serde::de::DeserializeOwned>(
        &self,
        make: impl FnOnce(&mut Unstructured<'_>) -> Result<Value>,
    ) -> std::result::Result<T, HandlerError> {
        Ok(serde_json::from_value(self.draw(make)?)?)
    }
}

enum Offer {
    Tool(wire::Tool),
    Prompt(wire::Prompt),
    /// A URI or a template.
    Resource(String),
}

async fn offers(client: &Client) -> Vec<Offer> {
    let tools = client.list_tools().await.into_iter().flatten().map(Offer::Tool);
    let prompts = client.list_prompts().await.into_iter().flatten().map(Offer::Prompt);
    let uris = client.list_resources().await.into_iter().flatten().map(|it| it.uri);
    let templates = client.list_resource_templates().await.into_iter().flatten();
    let resources = uris.chain(templates.map(|it| it.uri_template)).map(Offer::Resource);
    tools.chain(prompts).chain(resources).collect()
}

impl Offer {
    fn request(&self, bytes: &mut Unstructured<'_>) -> Result<(&'static str, Value)> {
        Ok(match self {
            Self::Tool(tool) => {
                let arguments = value_for(&tool.input_schema, bytes);
                (method::TOOLS_CALL, json!({"name": tool.name, "arguments": arguments}))
            }
            Self::Prompt(prompt) => {
                let mut arguments = Object::new();
                for argument in prompt.arguments.iter().flatten() {
                    if argument.required == Some(true) || bytes.arbitrary()? {
                        arguments.insert(argument.name.clone(), text(bytes)?.into());
                    }
                }
                (method::PROMPTS_GET, json!({"name": prompt.name, "arguments": arguments}))
            }
            Self::Resource(template) => {
                (method::RESOURCES_READ, json!({"uri": expand(template, bytes)?}))
            }
        })
    }
}

/// RFC 6570, appendix A, with values that are not escaped.
fn expand(template: &str, bytes: &mut Unstructured<'_>) -> Result<String> {
    let mut pieces = template.split('{');
    let mut uri = pieces.next().unwrap_or_default().to_owned();
    for (expression, literal) in pieces.filter_map(|piece| piece.split_once('}')) {
        let names = expression.trim_start_matches(['+', '#', '.', '/', ';', '?', '&']);
        let (lead, separator) = match &expression[..expression.len() - names.len()] {
            "" | "+" => ("", ","),
            "#" => ("#", ","),
            "?" => ("?", "&"),
            operator => (operator, operator),
        };
        for (at, name) in names.split(',').enumerate() {
            uri += if at == 0 { lead } else { separator };
            if matches!(separator, ";" | "&") {
                uri.extend([name.split([':', '*']).next().unwrap_or_default(), "="]);
            }
            uri += &text(bytes)?;
        }
        uri += literal;
    }
    Ok(uri)
}
