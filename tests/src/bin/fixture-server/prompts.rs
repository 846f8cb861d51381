//! Prompts, and the completion of an argument.

use mcp_engine::{
    Context, HandlerError, Prompt,
    server::{CompletionQuery, ServerBuilder},
    wire::{Role, content},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::media::PNG;

#[derive(Deserialize, JsonSchema)]
struct Pair {
    /// The first word.
    arg1: String,
    /// The second word.
    arg2: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Embed {
    /// The URI to give the embedded resource.
    resource_uri: String,
}

#[derive(Deserialize, JsonSchema)]
struct Background {
    context: String,
}

fn simple() -> &'static str {
    "This is a simple prompt for testing."
}

fn pair(Pair { arg1, arg2 }: Pair) -> String {
    format!("Prompt with arguments: arg1='{arg1}', arg2='{arg2}'")
}

fn suggest(typed: CompletionQuery) -> Vec<String> {
    let words = ["paris", "park", "party", "test"].map(String::from);
    words.into_iter().filter(|word| word.starts_with(&typed.value)).collect()
}

fn embed(Embed { resource_uri }: Embed) -> Vec<Value> {
    let text = "Embedded resource content for testing.";
    let contents = content::text_contents(&resource_uri, text, "text/plain");
    show(content::embedded_resource(contents), "Please process the embedded resource above.")
}

fn image() -> Vec<Value> {
    show(content::image(PNG, "image/png"), "Please analyze the image above.")
}

fn show(block: Value, request: &str) -> Vec<Value> {
    [block, content::text(request)].map(|block| content::message(Role::USER, block)).into()
}

async fn ask(cx: Context) -> Result<String, HandlerError> {
    let question = cx.elicit::<Background>("user_context", "What context should the prompt use?");
    let context = question.await?.accepted().map_or("nothing".into(), |it| it.context);
    Ok(format!("Bear in mind: {context}"))
}

pub(crate) fn add_to(server: ServerBuilder) -> ServerBuilder {
    let pair = Prompt::new(pair).description("Repeats its arguments").complete("arg1", suggest);
    let embed = Prompt::new(embed).description("Embeds a resource");
    server
        .prompt("test_simple_prompt", Prompt::new(simple).description("Is one line of text"))
        .prompt("test_prompt_with_arguments", pair)
        .prompt("test_prompt_with_embedded_resource", embed)
        .prompt("test_prompt_with_image", Prompt::new(image).description("Shows an image"))
        .prompt("test_input_required_result_prompt", Prompt::new(ask).description("Asks first"))
}
