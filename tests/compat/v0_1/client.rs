//! The typed client, and the questions that a server can ask it.

use std::time::Duration;

use mcp_engine::{
    Client, Context, HandlerError, Json, Limits, Server, Tool,
    client::{Change, ClientErrorKind, List, Started},
    runtime::{Cancellation, System},
    server::Answer,
    tasks::{TaskMode, TaskOptions},
    version::Revision,
    wire::{
        CreateMessageParams, CreateMessageResult, ElicitAction, ElicitParams, ElicitResult,
        Implementation, ListRootsParams, LoggingLevel, ModelPreferences, Object, Role, Root,
        TaskStatus, content,
    },
};
use serde_json::{Value, json};
use smol::stream::StreamExt;

use crate::{Word, connect, word};

async fn asks(cx: Context) -> Result<String, HandlerError> {
    let schema = json!({"type": "object", "properties": {"word": {"type": "string"}}});
    let preferences = ModelPreferences::new().cost_priority(0.3).speed_priority(1);
    let sampling =
        CreateMessageParams::new([content::message(Role::USER, content::text("?"))], 100);
    let Answer::Accepted(typed) = cx.elicit::<Word>("typed", "A word?").await? else { panic!() };
    let written =
        cx.elicit_with::<Value>("written", "A word?", schema).accept_early_answer().await?;
    let visit = cx.elicit_url("url", "Go there", "https://example.com").await?;
    let sample =
        cx.sample("sample", sampling.temperature(0.7).model_preferences(preferences)).await?;
    let roots = cx.roots("roots").await?;
    assert_eq!((written.accepted(), visit), (Some(json!({"word": "hi"})), Answer::Declined));
    cx.once_async("key", async { cx.idempotency_key() }).await?;
    Ok(format!("{} {} {}", typed.word, sample.text(), roots[0].uri))
}

#[test]
fn a_client_answers_every_question_in_both_eras() {
    let server = Server::builder("server", "1").tool("asks", Tool::new(asks)).build().unwrap();
    let sample = |_: CreateMessageParams| {
        Ok(CreateMessageResult::new(Role::ASSISTANT, content::text("there"), "model"))
    };
    let builder = Client::builder("client", "1")
        .info(Implementation::new("client", "1"))
        .limits(Limits::default())
        .runtime(System::new())
        .log_level(LoggingLevel::INFO)
        .extension("com.example/extension", Object::new())
        .on_elicit(|_: ElicitParams| Ok(ElicitResult::accept(word("hi"))?))
        .on_elicit_url(async |_: ElicitParams| Ok(ElicitResult::new(ElicitAction::DECLINE)))
        .on_sample(sample)
        .on_sample_with_tools(sample)
        .on_roots(|_: ListRootsParams| Ok(vec![Root::new("file:///")]))
        .on_notification(|notification| eprintln!("{}", notification.method))
        .on_diagnostic(|diagnostic| eprintln!("{diagnostic}"));
    for revision in [Revision::V2025_11_25, Revision::V2026_07_28] {
        let client = builder.clone().revisions([revision]).connect(server.clone()).wait().unwrap();
        assert_eq!(client.server().revision, revision);
        assert_eq!(client.call_tool("asks", ()).wait().unwrap().text(), "hi there file:///");
    }
}

#[test]
fn a_call_takes_options_and_fails_once_the_client_is_closed() {
    let client =
        connect(Server::builder("server", "1").tool("echo", Tool::new(|it: Word| Json(it))));
    let tools = client.list_tools().fresh().wait().unwrap();
    let call = client
        .call_tool_as::<Word>(&tools[0], word("hi"))
        .timeout(Duration::from_secs(60))
        .on_progress(|progress| eprintln!("{}", progress.progress))
        .cancellation(Cancellation::new())
        .meta("com.example/key", 1)
        .idempotent();
    assert_eq!(smol::block_on(async { call.await }).unwrap(), word("hi"));

    let error = client.call_tool("none", ()).wait().unwrap_err();
    assert_eq!(
        (error.kind(), error.rpc_error().unwrap().code),
        (ClientErrorKind::Protocol, -32602)
    );
    assert!(error.status().is_none() && error.tool_result().is_none() && error.task_id().is_none());
    client.close().wait();
    smol::block_on(async { client.close().await });
    assert_eq!(client.failure().unwrap().kind(), ClientErrorKind::Transport);
}

#[test]
fn a_task_is_handed_over_and_awaited() {
    let report = Tool::new(async |cx: Context| cx.become_task().await.map(|()| "done"));
    let client = connect(
        Server::builder("server", "1")
            .tasks(TaskOptions::new().poll_interval(Duration::from_millis(10)))
            .tool("report", report.task(TaskMode::new().required().deferred())),
    );
    let Started::Task(task) = client.start_tool("report", ()).wait().unwrap() else { panic!() };
    assert_eq!(client.await_task(&task.task_id).wait().unwrap().text(), "done");
    _ = client.cancel_task(&task.task_id).wait();
    assert_eq!(client.get_task(&task.task_id).wait().unwrap().status, TaskStatus::COMPLETED);
}

#[test]
fn a_subscription_is_a_stream_and_an_iterator() {
    let server = Server::builder("server", "1").changing(List::Tools).build().unwrap();
    let client = Client::builder("client", "1").connect(server.clone()).wait().unwrap();
    let change = Change::List(List::Tools);
    let subscribe =
        || client.subscribe([change.clone()]).timeout(Duration::from_secs(60)).wait().unwrap();
    let (mut first, mut second, third) = (subscribe(), subscribe(), subscribe());
    assert_eq!(first.granted(), [change.clone()]);
    server.catalog().publish(change.clone()).unwrap();
    let heard =
        [first.next_change().wait(), smol::block_on(second.next()), third.into_iter().next()];
    assert!(heard.into_iter().all(|it| it.unwrap().unwrap() == change));
}
