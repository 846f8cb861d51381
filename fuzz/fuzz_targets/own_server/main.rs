//! The harness for users, on a server with each kind of handler. If the first byte is odd, the server is one on
//! the core alone.

#![no_main]

mod looped;

use std::{collections::BTreeMap, sync::LazyLock, time::Duration};

use mcp_engine::{
    Context, HandlerError, Json, Prompt, Resource, ResourceTemplate, Server, Tool,
    server::{Progress, ServerBuilder},
    tasks::TaskMode,
    testing::Fuzzer,
    wire::{CreateMessageParams, LoggingLevel, Role, content},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Deserialize, Serialize, JsonSchema)]
struct Order {
    #[schemars(length(min = 1, max = 20))]
    item: String,
    #[schemars(range(min = 1, max = 9))]
    count: u8,
    price: Option<f64>,
    delivery: Delivery,
    notes: BTreeMap<String, i64>,
    parts: Vec<Order>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
enum Delivery {
    Pickup,
    Post { street: String },
}

#[derive(Deserialize, JsonSchema)]
struct Guest {
    name: String,
    age: Option<u8>,
}

async fn bake(guest: Guest, cx: Context) -> Result<String, HandlerError> {
    for step in 0..guest.age.unwrap_or(0) % 4 {
        cx.progress(Progress::new(step).message(&guest.name));
        cx.log(LoggingLevel::INFO, &*guest.name);
        cx.sleep(Duration::from_millis(700)).await?;
    }
    let other = cx.elicit::<Guest>("other", guest.name).await?;
    Ok(other.accepted().map(|it| it.name).unwrap_or_default())
}

fn advise(cx: Context) -> Result<String, HandlerError> {
    let roots = cx.roots("roots").wait()?;
    let message = content::message(Role::USER, content::text(json!(roots).to_string()));
    let asked: CreateMessageParams =
        serde_json::from_value(json!({"messages": [message], "maxTokens": 9}))?;
    Ok(cx.sample("advice", asked).wait()?.model)
}

fn server() -> ServerBuilder {
    Server::builder("bakery", "1.0.0")
        .logging()
        .tool("order", Tool::new(async |order: Order| Json(order)))
        .tool("echo", Tool::new(async |anything: Value| anything))
        .tool("bake", Tool::new(bake))
        .tool("bake_later", Tool::new(bake).task(TaskMode::new()))
        .tool("advise", Tool::new(advise))
        .prompt("greet", Prompt::new(async |guest: Guest| guest.name))
        .resource("shop://hours", Resource::new(async || "9 to 5"))
        .resource_template(
            "shop://guests/{name}{?age}",
            ResourceTemplate::new(async |guest: Guest| guest.name),
        )
}

/// The server has no state, so its builder can be kept, and each schema is made only once.
static FUZZER: LazyLock<Fuzzer> = LazyLock::new(|| {
    let server = server();
    Fuzzer::new(move || server.clone())
});

static LOOP_FUZZER: LazyLock<Fuzzer> = LazyLock::new(|| Fuzzer::with_loop(looped::server));

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, bytes @ ..] = input else { return };
    let fuzzer = if choice % 2 == 0 { &FUZZER } else { &LOOP_FUZZER };
    fuzzer.run(bytes).unwrap();
});
