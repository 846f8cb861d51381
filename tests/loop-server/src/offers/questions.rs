//! Tools that ask the client something. Each runs again from its start once the answers are there.

use mcp_engine_core::{
    machine::{Answer, AskError, BuildError, Call, Question},
    wire::{CreateMessageParams, Role, content},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Nothing, Offers};

type Asked = Result<String, AskError>;

#[derive(Deserialize, JsonSchema)]
struct Who {
    name: String,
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

const NAME: &str = "What is your name?";

fn name(answer: Answer<Who>) -> String {
    answer.accepted().map_or("stranger".into(), |who| who.name)
}

fn ask_model(call: &mut Call, key: &str, prompt: &str) -> Asked {
    let message = content::message(Role::USER, content::text(prompt));
    Ok(call.ask(Question::sample(key, CreateMessageParams::new([message], 100)))?.text())
}

fn ask_roots(call: &mut Call) -> Asked {
    let roots = call.ask(Question::roots("client_roots"))?;
    Ok(Vec::from_iter(roots.into_iter().map(|root| root.uri)).join(", "))
}

fn greet(_: Nothing, call: &mut Call) -> Asked {
    Ok(format!("Hello, {}", name(call.elicit("who", NAME)?)))
}

/// The scenario `input-required-result-ignore-extra-params` answers without having been asked.
fn greet_early(_: Nothing, call: &mut Call) -> Asked {
    let question = Question::form("user_name", NAME).accept_early_answer();
    Ok(format!("Hello, {}!", name(call.ask(question)?)))
}

fn sample(Ask { prompt }: Ask, call: &mut Call) -> Asked {
    Ok(format!("LLM response: {}", ask_model(call, "response", &prompt)?))
}

fn capital(_: Nothing, call: &mut Call) -> Asked {
    ask_model(call, "capital_question", "What is the capital of France?")
}

fn roots(_: Nothing, call: &mut Call) -> Asked {
    Ok(format!("Roots: {}", ask_roots(call)?))
}

fn confirm(_: Nothing, call: &mut Call) -> Asked {
    let state = call.conversation().values().entry("state").or_insert("state-ok".into()).clone();
    let answer = call.elicit::<Confirmation>("confirm", "Please confirm")?;
    let is_confirmed = answer.accepted().is_some_and(|it| it.ok);
    Ok(format!("{}, confirmed: {is_confirmed}", state.as_str().unwrap_or_default()))
}

/// All three are asked before the first `?`, so they go out in one round.
fn together(_: Nothing, call: &mut Call) -> Asked {
    let who = call.elicit("user_name", NAME);
    let greeting = ask_model(call, "greeting", "Generate a greeting");
    let roots = ask_roots(call);
    Ok(format!("{} {}, in {}", greeting?, name(who?), roots?))
}

fn in_turn(_: Nothing, call: &mut Call) -> Asked {
    let name = name(call.elicit("step1", "Step 1: What is your name?")?);
    let answer = call.elicit::<Favourite>("step2", "Step 2: What is your favorite color?")?;
    Ok(format!("{name} likes {}", answer.accepted().map_or("no color".into(), |it| it.color)))
}

fn ask_whoever_can_answer(_: Nothing, call: &mut Call) -> Asked {
    let client = call.request().client_capabilities();
    if client.elicitation.is_some() {
        call.elicit("user_name", NAME).map(name)
    } else if client.sampling.is_some() {
        ask_model(call, "any_name", "Think of a name")
    } else {
        Ok("There is nobody to ask".into())
    }
}

pub fn add_to(offers: &mut Offers) -> Result<(), BuildError> {
    for name in ["greet_user", "test_streaming_elicitation"] {
        offers.asking_tool(name, "Asks for the user's name, and greets them", greet)?;
    }
    offers.asking_tool("test_sampling", "Puts `prompt` to the client's model", sample)?;
    offers.asking_tool("test_missing_capability", "Needs the client's model", capital)?;
    let mut add = |name: &str, description, run| {
        offers.asking_tool(&format!("test_input_required_result_{name}"), description, run)
    };
    add("elicitation", "Greets, and takes a name unasked", greet_early)?;
    add("sampling", "Asks the client's model a fixed question", capital)?;
    add("list_roots", "Lists the client's roots", roots)?;
    add("request_state", "Remembers a value while it asks the user", confirm)?;
    add("tampered_state", "Remembers a value while it asks the user", confirm)?;
    add("multiple_inputs", "Asks three questions at once", together)?;
    add("multi_round", "Asks two questions in turn", in_turn)?;
    add("capabilities", "Asks what it may", ask_whoever_can_answer)
}
