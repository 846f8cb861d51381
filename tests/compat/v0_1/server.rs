//! The builder, the context, and the ways into a server.

use std::time::Duration;

use mcp_engine::{
    Client, Context, HandlerError, Limits, Prompt, Resource, ResourceTemplate, Server, Tool,
    runtime::{Cancellation, System},
    server::{
        BuildError, CacheHint, Change, Diagnostic, HandleOptions, HttpOptions, HttpService,
        Identity, List, Next, Progress, ServeError, TestContext,
    },
    tasks::{MemoryStore, TaskMode, TaskOptions},
    testing::{Pair, fuzz, in_each_revision},
    version::{Era, Revision},
    wire::{self, Implementation, LoggingLevel, Object, Request, method},
};
use serde_json::json;

use crate::Word;

const MINUTE: Duration = Duration::from_secs(60);

fn limits() -> Limits {
    Limits::default()
        .message_bytes(1 << 20)
        .message_depth(64)
        .message_values(10_000)
        .batch_messages(8)
        .running_calls(8)
        .queued_calls(8)
        .call_bytes(1 << 20)
        .queue_stall(MINUTE)
        .unsent_bytes(1 << 20)
        .call_timeout(MINUTE)
        .shutdown_grace(MINUTE)
        .uri_bytes(1024)
        .subscription_bytes(1 << 20)
        .input_rounds(8)
        .state_bytes(1 << 20)
        .state_lifetime(MINUTE)
        .page_size(8)
        .connect_timeout(MINUTE)
        .probe_timeout(MINUTE)
        .list_pages(8)
        .open_questions(8)
        .cache_bytes(1 << 20)
        .threads(8)
}

fn uses_its_context(cx: Context) -> Result<String, HandlerError> {
    cx.cancellation().check()?;
    cx.progress(Progress::new("a".len()).total(2.5).message("half"));
    cx.log(LoggingLevel::INFO, "running");
    cx.notify(wire::Notification::new("com.example/news"));
    cx.release_connection();
    cx.sleep(Duration::ZERO).wait()?;
    let request = cx.request();
    assert_eq!((request.method(), request.name()), (method::TOOLS_CALL, Some("context")));
    assert_eq!((request.revision().era(), request.traceparent()), (Era::Legacy, None));
    assert_eq!((request.id().as_u64(), request.client_info()), (Some(1), None));
    assert!(request.meta().is_empty() && request.client_capabilities().roots.is_none());
    assert!(cx.identity().is_none() && cx.task_id().is_none() && !cx.server().is_closed());
    Ok(cx.once("once", || Ok(cx.get::<u32>().wait()?.to_string()))?)
}

#[test]
fn a_server_with_every_option_handles_a_message_until_it_is_closed() {
    let tool = Tool::new(uses_its_context)
        .title("Context")
        .description("Uses its context")
        .icon(wire::Icon::new("https://example.com/icon.png"))
        .meta("com.example/key", 1)
        .annotations(wire::ToolAnnotations::new().read_only_hint(true))
        .timeout(MINUTE)
        .task(TaskMode::new().restartable().deferred());
    let tasks = TaskOptions::new().store(MemoryStore::new(1 << 20)).lease(MINUTE).ttl(MINUTE);
    let server = Server::builder("server", "1")
        .info(Implementation::new("server", "1").title("Server"))
        .instructions("Call it")
        .limits(limits())
        .revisions(Revision::all())
        .tool("context", tool)
        .logging()
        .list_cache(CacheHint::public(MINUTE))
        .subscribable(|caller: Option<&Identity>, uri: &str| caller.is_none() && !uri.is_empty())
        .extension("com.example/extension", Object::new())
        .middleware(async |_: Context, next: Next| next.run().await)
        .provide(|_: Context| Ok(6_u32))
        .replace_provider(async |_: Context| Ok(7_u32))
        .state_keys([1; 32], [[2; 32]])
        .tasks(tasks.poll_interval(MINUTE).running(8).running_bytes(1 << 20))
        .on_error(|error, details| panic!("{}: {error}", details.request.method()))
        .on_diagnostic(|diagnostic: &Diagnostic| eprintln!("{diagnostic}"))
        .accept_unchecked_schemas()
        .build()
        .unwrap()
        .with_runtime(System::new());
    assert_eq!((server.tools().len(), server.auth_metadata()), (1, None));

    let call = || {
        let request =
            Request::new(1, method::TOOLS_CALL).params(json!({"name": "context"})).unwrap();
        let options = HandleOptions::new().protocol_version("2025-11-25");
        server.handle(request, options.cancellation(Cancellation::new())).wait()
    };
    assert_eq!(call().unwrap().unwrap().outcome.unwrap()["content"][0]["text"], "7");
    server.close();
    assert!(matches!(call(), Err(ServeError::Closed)));
}

#[test]
fn a_bad_name_fails_the_build() {
    let built = Server::builder("server", "1").tool("two words", Tool::new(|| ())).build();
    assert!(matches!(built, Err(BuildError::ToolName(_))));
}

#[test]
fn the_catalog_changes_what_was_declared() -> Result<(), BuildError> {
    let builder = Server::builder("server", "1").changing(List::Tools).changing(List::Prompts);
    let catalog = builder.changing(List::Resources).build()?.catalog();
    catalog.add_tool("a", Tool::new(|| ()))?;
    catalog.add_prompt("a", Prompt::new(|| "hi"))?;
    catalog.add_resource("a:", Resource::new(|| "hi").cache(CacheHint::private(MINUTE)))?;
    catalog.add_resource_template("a:{word}", ResourceTemplate::new(|it: Word| it.word))?;
    catalog.publish(Change::Resource("a:".into()))?;
    assert!(catalog.remove_tool("a")? && catalog.remove_prompt("a")?);
    assert!(catalog.remove_resource("a:")? && catalog.remove_resource_template("a:{word}")?);
    Ok(())
}

#[test]
fn the_http_service_answers_a_request() {
    let options = HttpOptions::new()
        .url("https://example.com/mcp")
        .path("/inner")
        .allow_host("inner.example.com")
        .allow_origin("https://app.example.com")
        .sessionless()
        .shutdown(Cancellation::new())
        .connections(8)
        .requests(8)
        .request_bytes(1 << 20)
        .sessions(8)
        .session_idle(MINUTE)
        .replay_bytes(1 << 20)
        .io_timeout(MINUTE)
        .keep_alive(MINUTE);
    let service =
        HttpService::new(&Server::builder("server", "1").build().unwrap(), options).unwrap();
    let ping = http::Request::post("https://example.com/inner")
        .header("content-type", "application/json")
        .body(r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#.to_owned());
    assert_eq!(service.respond(ping.unwrap()).wait().status(), 200);
    assert_eq!(service.connection_limits().connections, 8);
}

#[test]
fn a_server_is_tested_and_fuzzed_with_no_transport() {
    let echo = Tool::new(|it: Word| it.word);
    let cx = TestContext::new()
        .value(7_u32)
        .identity(Identity::new("ada").with_scopes(["read"]).with_claims(Object::new()))
        .answer("key", json!({"action": "decline"}))
        .cancellation(Cancellation::new())
        .build();
    assert!(cx.identity().unwrap().has_scope("read"));
    assert!(echo.call(json!({}), &cx).wait().unwrap().failed());

    let server = Server::builder("server", "1").tool("echo", echo);
    let test = async |Pair { client, server, .. }| {
        assert_eq!(client.list_tools().await.unwrap()[0].name, server.tools()[0].name);
    };
    in_each_revision(|| server.clone(), &Client::builder("client", "1"), test).unwrap();
    fuzz(&server, b"any bytes at all").unwrap();
}
