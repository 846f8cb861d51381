//! Tools that ask the client something. Each serves both eras, and none knows which it is in.

use mcp_engine::{
    Context, HandlerError, Tool,
    server::{Answer, Question, ServerBuilder},
    wire::{CreateMessageParams, CreateMessageResult, Role, Root, content},
};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Who {
    pub(crate) name: String,
}

#[derive(Deserialize, JsonSchema)]
struct Favourite {
    color: String,
}

#[derive(Deserialize, JsonSchema)]
struct Confirmation {
    ok: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Ask {
    prompt: String,
}

pub(crate) fn ask_name(cx: &Context, key: &str) -> Question<Answer<Who>> {
    cx.elicit(key, "What is your name?")
}

fn ask_model(cx: &Context, key: &str, prompt: &str) -> Question<CreateMessageResult> {
    let message = content::message(Role::USER, content::text(prompt));
    cx.sample(key, CreateMessageParams::new([message], 100))
}

pub(crate) fn name(answer: Answer<Who>) -> String {
    answer.accepted().map_or("stranger".into(), |who| who.name)
}

fn uris(roots: Vec<Root>) -> String {
    Vec::from_iter(roots.into_iter().map(|root| root.uri)).join(", ")
}

fn greet(cx: Context) -> Result<String, HandlerError> {
    Ok(format!("Hello, {}", name(ask_name(&cx, "who").wait()?)))
}

/// The scenario `input-required-result-ignore-extra-params` answers without having been asked.
async fn greet_early(cx: Context) -> Result<String, HandlerError> {
    Ok(format!("Hello, {}!", name(ask_name(&cx, "user_name").accept_early_answer().await?)))
}

fn sample(Ask { prompt }: Ask, cx: Context) -> Result<String, HandlerError> {
    Ok(format!("LLM response: {}", ask_model(&cx, "response", &prompt).wait()?.text()))
}

async fn capital(cx: Context) -> Result<String, HandlerError> {
    Ok(ask_model(&cx, "capital_question", "What is the capital of France?").await?.text())
}

async fn roots(cx: Context) -> Result<String, HandlerError> {
    Ok(format!("Roots: {}", uris(cx.roots("client_roots").await?)))
}

fn confirm(cx: Context) -> Result<String, HandlerError> {
    let state = cx.once("state", || Ok("state-ok".to_owned()))?;
    let answer = cx.elicit::<Confirmation>("confirm", "Please confirm").wait()?;
    Ok(format!("{state}, confirmed: {}", answer.accepted().is_some_and(|it| it.ok)))
}

async fn together(cx: Context) -> Result<String, HandlerError> {
    let who = ask_name(&cx, "user_name");
    let greeting = ask_model(&cx, "greeting", "Generate a greeting");
    let roots = cx.roots("client_roots");
    Ok(format!("{} {}, in {}", greeting.await?.text(), name(who.await?), uris(roots.await?)))
}

fn in_turn(cx: Context) -> Result<String, HandlerError> {
    let name = name(cx.elicit("step1", "Step 1: What is your name?").wait()?);
    let answer = cx.elicit::<Favourite>("step2", "Step 2: What is your favorite color?").wait()?;
    Ok(format!("{name} likes {}", answer.accepted().map_or("no color".into(), |it| it.color)))
}

async fn ask_whoever_can_answer(cx: Context) -> Result<String, HandlerError> {
    let client = cx.request().client_capabilities();
    if client.elicitation.is_some() {
        Ok(name(ask_name(&cx, "user_name").await?))
    } else if client.sampling.is_some() {
        Ok(ask_model(&cx, "any_name", "Think of a name").await?.text())
    } else {
        Ok("There is nobody to ask".into())
    }
}

pub(crate) fn add_to(server: ServerBuilder) -> ServerBuilder {
    let greet = Tool::new(greet).description("Asks for the user's name, and greets them");
    let capital = Tool::new(capital).description("Asks the client's model a fixed question");
    let confirm = Tool::new(confirm).description("Remembers a value while it asks the user");
    let rounds = [
        ("elicitation", Tool::new(greet_early).description("Greets, and takes a name unasked")),
        ("sampling", capital.clone()),
        ("list_roots", Tool::new(roots).description("Lists the client's roots")),
        ("request_state", confirm.clone()),
        ("tampered_state", confirm),
        ("multiple_inputs", Tool::new(together).description("Asks three questions at once")),
        ("multi_round", Tool::new(in_turn).description("Asks two questions in turn")),
        ("capabilities", Tool::new(ask_whoever_can_answer).description("Asks what it may")),
    ];
    let server = server
        .tool("greet_user", greet.clone())
        .tool("test_streaming_elicitation", greet)
        .tool("test_sampling", Tool::new(sample).description("Puts `prompt` to the client's model"))
        .tool("test_missing_capability", capital);
    rounds.into_iter().fold(server, |server, (name, tool)| {
        server.tool(format!("test_input_required_result_{name}"), tool)
    })
}
