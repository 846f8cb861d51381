//! Every shape of handler, and everything that one can return.

use std::{cell::RefCell, rc::Rc, sync::Arc};

use mcp_engine::{
    Context, HandlerError, Json, Prompt, Resource, ResourceTemplate, Server, Tool, ToolResult,
    server::{
        CompletionQuery, ErrorResult, LocalHost, PageQuery, PromptQuery, ResourceQuery, TestContext,
    },
    wire::{self, Role, RpcError, content},
};
use serde_json::{Value, json};

use crate::{Word, connect, word};

fn call(tool: &Tool) -> Result<wire::CallToolResult, HandlerError> {
    tool.call(json!({"word": "hi"}), &TestContext::new().build()).wait()
}

fn plain(input: Word, _: Context) -> Result<String, HandlerError> {
    Ok(input.word)
}

async fn asynchronous(input: Word, _: Context) -> Result<String, HandlerError> {
    Ok(input.word)
}

#[test]
fn a_tool_takes_arguments_a_context_both_or_neither() {
    let shared = Arc::new("hi".to_owned());
    let tools = [
        Tool::new(|| "hi"),
        Tool::new(|it: Word| it.word),
        Tool::new(|_: Context| "hi"),
        Tool::new(|it: Word, _: Context| it.word).inline(),
        Tool::new(async || "hi"),
        Tool::new(async |it: Word| it.word),
        Tool::new(async |_: Context| "hi"),
        Tool::new(|it: Word, _: Context| async move { it.word }),
        Tool::new(move || async move { shared.to_string() }),
        Tool::new(|it: Word| Ok(it.word.parse::<String>()?)),
        Tool::new(plain),
        Tool::new(asynchronous),
        Tool::new(|it: Value| it["word"].clone()).input_schema(json!({"type": "object"})),
    ];
    for tool in &tools {
        assert_eq!(call(tool).unwrap().text(), "hi");
    }
}

#[test]
fn a_tool_returns_data_or_a_result_of_its_own_making() {
    let structured = [
        Tool::new(|it: Word| Json(it)),
        Tool::new(|it: Value| it).output_schema(json!({"type": "object"})),
        Tool::new(|it: Word| ToolResult::new([]).structured(it).meta("com.example/a", 1)),
        Tool::new(|it: Value| wire::CallToolResult::new([]).structured_content(it)),
    ];
    for tool in &structured {
        assert_eq!(call(tool).unwrap().structured_content, Some(json!({"word": "hi"})));
    }
    assert!(call(&Tool::new(|| ())).unwrap().content.is_empty());
    let image = Tool::new(|| ToolResult::new([content::image("R0lGODdh", "image/gif")]));
    assert_eq!(call(&image).unwrap().content[0]["type"], "image");
}

#[test]
fn a_tool_fails_in_three_ways() {
    let failing = |error: HandlerError| call(&Tool::new(move || Err::<(), _>(error.clone())));
    assert!(failing(HandlerError::message("no")).unwrap().failed());
    let made = ErrorResult::new("no").block(content::text("more")).structured(json!({}));
    assert!(failing(made.into()).unwrap().failed());
    assert!(failing(RpcError::invalid_params("no").into()).unwrap_err().rpc_error().is_some());
    assert!(failing(std::io::Error::other("no").into()).unwrap_err().cause().is_some());
}

#[test]
fn a_local_host_takes_the_same_shapes_without_send() {
    let (mut host, state) = (LocalHost::new(), Rc::new(RefCell::new("hi".to_owned())));
    let (seen, mut calls) = (state.clone(), 0);
    let tools = [
        Tool::new(host.handler(move || seen.borrow().clone())),
        Tool::new(host.handler(move |it: Word| {
            calls += 1;
            it.word.repeat(calls)
        })),
        Tool::new(host.handler(|_: Context| "hi")),
        Tool::new(host.handler(plain)),
        Tool::new(host.handler(move || async move { state.borrow().clone() })),
        Tool::new(host.handler(async |it: Word| it.word)),
        Tool::new(host.handler(async |_: Context| "hi")),
        Tool::new(host.handler(asynchronous)),
    ];
    let texts = smol::block_on(smol::future::or(
        smol::unblock(move || tools.map(|tool| call(&tool).unwrap().text())),
        async { match host.run().await {} },
    ));
    host.tick();
    assert_eq!(texts, ["hi"; 8]);
}

#[test]
fn a_resource_returns_text_json_bytes_or_nothing() {
    let whole =
        || wire::ReadResourceResult::new([content::text_contents("a:whole", "hi", "text/plain")]);
    let template = ResourceTemplate::new(|it: Word| Ok(Some(it.word)))
        .complete("word", |_: CompletionQuery| wire::Completion::new(["hi".to_owned()]))
        .allow_any_path();
    let client = connect(
        Server::builder("server", "1")
            .resource("a:str", Resource::new(|| "hi").name("hi").mime_type("text/plain").size(2))
            .resource("a:string", Resource::new(async |_: Context| "hi".to_owned()))
            .resource("a:json", Resource::new(|| Json(1)))
            .resource("a:slice", Resource::new(|| &b"hi"[..]))
            .resource("a:vec", Resource::new(|| b"hi".to_vec()))
            .resource("a:whole", Resource::new(whole))
            .resource_template("b:{word}", template)
            .resource_source(
                |_: PageQuery| vec![wire::Resource::new("c:hi", "hi")],
                |it: ResourceQuery| (it.uri == "c:hi").then_some("hi"),
            ),
    );
    let read = |uri| client.read_resource(uri).wait().map(|mut it| it.contents.remove(0));
    for uri in ["a:str", "a:string", "a:whole", "b:hi", "c:hi"] {
        assert_eq!(read(uri).unwrap()["text"], "hi");
    }
    assert_eq!(read("a:json").unwrap()["text"], "1");
    assert_eq!(read("a:slice").unwrap()["blob"], read("a:vec").unwrap()["blob"]);
    assert!(read("c:none").is_err());
    assert_eq!(client.list_resources().wait().unwrap().len(), 7);
    assert_eq!(client.list_resource_templates().wait().unwrap()[0].uri_template, "b:{word}");
}

#[test]
fn a_prompt_returns_text_or_messages() {
    let messages = || vec![content::message(Role::USER, content::text("hi"))];
    let typed =
        Prompt::new(|it: Word| it.word).complete("word", |it: CompletionQuery| vec![it.value]);
    let client = connect(
        Server::builder("server", "1")
            .prompt("typed", typed)
            .prompt("str", Prompt::new(async || "hi"))
            .prompt("messages", Prompt::new(messages))
            .prompt("whole", Prompt::new(move || wire::GetPromptResult::new(messages())))
            .prompt_source(
                || wire::ListPromptsResult::new([wire::Prompt::new("found")]),
                |it: PromptQuery| it.arguments["word"].clone(),
            ),
    );
    for prompt in client.list_prompts().wait().unwrap() {
        let filled = client.get_prompt(&prompt.name, word("hi")).wait().unwrap();
        assert_eq!(filled.messages, messages());
    }
    let reference = json!({"type": "ref/prompt", "name": "typed"});
    let params = wire::CompleteParams::new(reference, wire::CompleteArgument::new("word", "h"));
    assert_eq!(client.complete(params).wait().unwrap().values, ["h"]);
}

#[test]
fn a_method_of_ones_own_returns_an_object_or_nothing() {
    let client = connect(
        Server::builder("server", "1")
            .method("com.example/json", |it: Word| Json(it))
            .method("com.example/value", async |it: Value| it)
            .method("com.example/nothing", || ())
            .notification("com.example/told", |_: Word, _: Context| ()),
    );
    for method in ["com.example/json", "com.example/value"] {
        assert_eq!(client.request::<Word>(method, word("hi")).wait().unwrap(), word("hi"));
    }
    client.request::<wire::EmptyResult>("com.example/nothing", ()).wait().unwrap();
    client.notify(wire::Notification::new("com.example/told").params(word("hi")).unwrap());
}
