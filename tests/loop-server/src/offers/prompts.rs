//! Prompts, and the completion of an argument.

use mcp_engine_core::{
    machine::{AskError, BuildError, Call, Reply},
    wire::{Completion, GetPromptResult, Prompt, Role, content, method},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Arguments, Nothing, Offers, TRANSIENT, media::PNG};

const PAIR: &str = "test_prompt_with_arguments";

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

/// A message from the user for each block.
fn messages<const N: usize>(blocks: [Value; N]) -> Reply {
    let messages = blocks.map(|block| content::message(Role::USER, block));
    Reply::try_from(GetPromptResult::new(messages)).into()
}

fn simple(_: Nothing, _: &mut Call) -> Reply {
    messages([content::text("This is a simple prompt for testing.")])
}

fn pair(Pair { arg1, arg2 }: Pair, _: &mut Call) -> Reply {
    messages([content::text(format!("Prompt with arguments: arg1='{arg1}', arg2='{arg2}'"))])
}

fn embed(Embed { resource_uri }: Embed, _: &mut Call) -> Reply {
    let text = "Embedded resource content for testing.";
    let block =
        content::embedded_resource(content::text_contents(&resource_uri, text, "text/plain"));
    messages([block, content::text("Please process the embedded resource above.")])
}

fn image(_: Nothing, _: &mut Call) -> Reply {
    messages([content::image(PNG, "image/png"), content::text("Please analyze the image above.")])
}

fn ask(_: Nothing, call: &mut Call) -> Result<Reply, AskError> {
    let answer =
        call.elicit::<Background>("user_context", "What context should the prompt use?")?;
    let context = answer.accepted().map_or("nothing".into(), |it| it.context);
    Ok(messages([content::text(format!("Bear in mind: {context}"))]))
}

fn suggest(call: &Call) -> Completion {
    let query: Value = serde_json::from_str(call.arguments()).unwrap_or_default();
    let typed = query["value"].as_str().unwrap_or_default();
    let has_words = call.request().name() == Some(PAIR) && query["argument"] == "arg1";
    let words = ["paris", "park", "party", "test"].map(String::from).into_iter();
    Completion::new(Vec::from_iter(words.filter(|word| has_words && word.starts_with(typed))))
}

fn add<A: Arguments, R: Into<Reply> + 'static>(
    offers: &mut Offers,
    name: &str,
    description: &str,
    run: fn(A, &mut Call) -> R,
) -> Result<(), BuildError> {
    let key = offers.edit().prompt::<A>(Prompt::new(name).description(description))?;
    offers.handle(move |call| Some(run(call.of(key)?, call)));
    Ok(())
}

pub fn add_to(offers: &mut Offers) -> Result<(), BuildError> {
    add(offers, "test_simple_prompt", "Is one line of text", simple)?;
    add(offers, PAIR, "Repeats its arguments", pair)?;
    add(offers, "test_prompt_with_embedded_resource", "Embeds a resource", embed)?;
    add(offers, "test_prompt_with_image", "Shows an image", image)?;
    add(offers, "test_input_required_result_prompt", "Asks first", ask)?;
    offers.handle_named(method::PROMPTS_GET, TRANSIENT, || messages([content::text("Be quick.")]));
    offers.edit().offer_completions();
    offers.handle(|call| {
        (call.request().method() == method::COMPLETION_COMPLETE).then(|| suggest(call))
    });
    Ok(())
}
