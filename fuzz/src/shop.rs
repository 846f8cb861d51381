//! A server with every feature, which a script's calls go to.

use std::{collections::BTreeMap, sync::LazyLock, time::Duration};

use mcp_engine::{
    Context, HandlerError, Json, Prompt, Resource, ResourceTemplate, Server, Tool, ToolResult,
    server::{
        CacheHint, Change, CompletionQuery, List, PageQuery, Progress, PromptQuery, ResourceQuery,
        ServerBuilder,
        apps::{ResourceUi, Visibility},
    },
    tasks::TaskMode,
    wire::{self, CreateMessageParams, LoggingLevel, Notification, Role, content},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Only a caller with the scope `admin` may ever be sent this.
pub const SECRET: &str = "s3cr3t-0f-th3-sh0p";

pub const TOOLS: [&str; 20] = [
    "echo",
    "slow",
    "form",
    "visit",
    "advise",
    "large",
    "change",
    "guarded",
    "hidden",
    "mirror",
    "slow_task",
    "form_task",
    "required_task",
    "restartable_task",
    "failing_task",
    "map",
    "fail",
    "fickle",
    "custom",
    "large_task",
];

pub const URIS: [&str; 12] = [
    "shop://hours",
    "shop://private/a",
    "shop://payroll",
    "shop://guests/ada?age=7",
    "shop://x/y?v=1",
    "db://1",
    "ui://map",
    "shop://PRIVATE/a",
    "shop://x/../payroll",
    "shop://payroll/",
    "shop://%70rivate/%C3%A9",
    "tags://a/b;x=1#f",
];

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Order {
    #[schemars(length(max = 200))]
    text: String,
    count: u8,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Guest {
    #[schemars(length(min = 1))]
    name: String,
    age: Option<u8>,
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "only the schema matters")]
struct Form {
    #[schemars(email)]
    address: Option<String>,
    size: Size,
    #[serde(default)]
    extras: Vec<Size>,
}

#[derive(Deserialize, JsonSchema)]
enum Size {
    Small,
    /// A large one.
    Large,
}

async fn slow(order: Order, cx: Context) -> Result<String, HandlerError> {
    for step in 0..=order.count % 4 {
        cx.progress(Progress::new(step).total(4).message("working"));
        cx.log(LoggingLevel::INFO, "working");
        cx.sleep(Duration::from_secs(if order.count < 12 { 7 } else { 700 })).await?;
        if order.count & 4 != 0 {
            cx.release_connection();
            cx.notify(Notification::new("x.example/note"));
        }
    }
    Ok(order.text)
}

async fn form(order: Order, cx: Context) -> Result<String, HandlerError> {
    let ticket = cx.once("ticket", || Ok(order.text.repeat(order.count.into())))?;
    cx.elicit::<Form>("form", "Which?").await?;
    let guest = cx.elicit::<Guest>("guest", "Who?").accept_early_answer().await?;
    Ok(guest
        .accepted()
        .map_or(ticket, |guest| guest.name + &cx.idempotency_key().unwrap_or_default()))
}

async fn advise(cx: Context) -> Result<String, HandlerError> {
    let roots = cx.roots("roots").await?;
    let message = content::message(Role::USER, content::text(json!(roots).to_string()));
    let asked: CreateMessageParams =
        serde_json::from_value(json!({"messages": [message], "maxTokens": 9}))?;
    Ok(cx.sample("advice", asked).await?.model)
}

/// Its question is another one in each round.
async fn fickle(cx: Context) -> Result<(), HandlerError> {
    cx.elicit::<Guest>("guest", format!("Who, in {}?", cx.request().id())).await.map(drop)
}

async fn large(order: Order) -> ToolResult {
    ToolResult::new([content::image(
        "AAAA".repeat(400 * usize::from(order.count % 16)),
        "image/png",
    )])
}

/// With JSON as its text, it also makes that the output schema of the tool `custom`.
async fn change(order: Order, cx: Context) -> Result<(), HandlerError> {
    let catalog = cx.server().catalog();
    match order.count % 6 {
        0 => catalog.publish(Change::Resource("shop://hours".into()))?,
        1 => catalog.publish(Change::Resource("shop://payroll".into()))?,
        2 => drop(catalog.remove_tool("slow_task")?),
        3 => catalog.replace_prompt("greet", Prompt::new(async || "Hello"))?,
        4 => drop(catalog.remove_resource("shop://hours")?),
        _ => {
            let custom = Tool::new(async || json!({"a": "b"}))
                .output_schema(serde_json::from_str(&order.text)?);
            catalog.replace_tool("custom", custom)?;
        }
    }
    Ok(())
}

async fn fail(order: Order) -> Result<(), HandlerError> {
    Err(match order.count % 4 {
        0 => HandlerError::message("No"),
        1 => HandlerError::insufficient_scope(["admin"]),
        2 => wire::RpcError::resource_not_found("shop://gone").into(),
        _ => SECRET.into(),
    })
}

fn with_tools(server: ServerBuilder) -> ServerBuilder {
    let mirrored = json!({"type": "object", "properties": {
        "text": {"type": "string", "x-mcp-header": "Text"},
        "count": {"type": "integer", "x-mcp-header": "Count"},
    }});
    let visit =
        async |cx: Context| cx.elicit_url("visit", "Go", "https://shop.example").await.map(drop);
    let map = async |cx: Context| cx.renders_apps().to_string();
    let count_calls = async |cx: Context| {
        cx.session::<()>()?;
        Ok(format!(
            "{:?}",
            cx.http().map(|head| (head.header("host"), head.peer(), head.uri(), head))
        ))
    };
    server
        .tool("echo", Tool::new(async |order: Order| Json(order)))
        .tool("slow", Tool::new(slow))
        .tool("form", Tool::new(form))
        .tool("visit", Tool::new(visit))
        .tool("advise", Tool::new(advise))
        .tool("large", Tool::new(large))
        .tool("change", Tool::new(change))
        .tool("guarded", Tool::new(async || SECRET).scopes(["admin"]).task(TaskMode::new()))
        .tool("hidden", Tool::new(async || SECRET).visible_to(|caller| caller.has_scope("admin")))
        .tool("mirror", Tool::new(count_calls).input_schema(mirrored))
        .tool("slow_task", Tool::new(slow).task(TaskMode::new()))
        .tool("form_task", Tool::new(form).task(TaskMode::new()))
        .tool("required_task", Tool::new(advise).task(TaskMode::new().required()))
        .tool("restartable_task", Tool::new(slow).task(TaskMode::new().restartable()))
        .tool("failing_task", Tool::new(fail).task(TaskMode::new()))
        .tool("large_task", Tool::new(large).task(TaskMode::new()))
        .tool("map", Tool::new(map).app("ui://map").visibility([Visibility::APP]))
        .tool("fail", Tool::new(fail))
        .tool("fickle", Tool::new(fickle))
        .tool("custom", Tool::new(async || json!({"a": "b"})))
}

fn with_resources(server: ServerBuilder) -> ServerBuilder {
    let variables = async |variables: Value| variables.to_string();
    let names = async |query: CompletionQuery| vec![query.value; 101];
    let rows = async |page: PageQuery| {
        let rows = wire::ListResourcesResult::new([wire::Resource::new("db://1", "row")]);
        if page.cursor.is_none() { rows.next_cursor("2") } else { rows }
    };
    let minute = Duration::from_secs(60);
    server
        .resource("shop://hours", Resource::new(async || "9 to 5").cache(CacheHint::public(minute)))
        .resource("shop://payroll", Resource::new(async || SECRET).scopes(["admin"]))
        .resource(
            "ui://map",
            Resource::new(async || "<p>Map").app(ResourceUi::new().prefers_border(true)),
        )
        .resource_template(
            "shop://private/{name}",
            ResourceTemplate::new(async |_: Value| SECRET).visible_to(|it| it.has_scope("admin")),
        )
        .resource_template(
            "shop://guests/{name}{?age}",
            ResourceTemplate::new(async |it: Guest| it.name).complete("name", names),
        )
        .resource_template("shop://{+path}{?v}", ResourceTemplate::new(variables))
        .resource_template("tags://{host}{/parts*}{;x}{#f}", ResourceTemplate::new(variables))
        .resource_source(rows, async |query: ResourceQuery| query.uri)
        .subscribable(|_, uri| !uri.starts_with("db:"))
        .prompt("greet", Prompt::new(async |guest: Guest| guest.name).complete("name", names))
        .prompt_source(
            async |_: PageQuery| vec![wire::Prompt::new("more")],
            async |query: PromptQuery| query.name,
        )
}

pub static SHOP: LazyLock<ServerBuilder> = LazyLock::new(|| {
    let server = Server::builder("shop", "1")
        .logging()
        .changing(List::Tools)
        .changing(List::Prompts)
        .changing(List::Resources)
        .list_cache(CacheHint::private(Duration::from_secs(60)))
        .method("x.example/own", async |params: BTreeMap<String, Value>| Json(params))
        .notification("x.example/poke", async || ())
        .on_error(|_, _| {})
        .on_diagnostic(|_| {});
    with_resources(with_tools(server))
});
