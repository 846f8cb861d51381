//! What a finding shows, and that a sound server has none.

use std::{sync::Mutex, time::Duration};

use futures_channel::oneshot;
use mcp_engine::{
    Context, Json, Prompt, Resource, ResourceTemplate, Server, Tool,
    server::{
        ApiKeys, CompletionQuery, List, PageQuery, Progress, ResourceQuery, ServerBuilder, State,
    },
    tasks::TaskMode,
    testing::{Fuzzer, ViolationKind::*, fuzz},
    wire::{self, LoggingLevel},
};
use serde_json::{Value, json};

use crate::planted::{Count, Text, found_by, looped, sound};

fn with_each_kind_of_handler() -> ServerBuilder {
    let slow = async |it: Count, cx: Context| {
        for step in 0..it.count {
            cx.progress(Progress::new(step));
            cx.log(LoggingLevel::INFO, "working");
            cx.sleep(Duration::from_secs(50)).await?;
        }
        Ok(cx
            .elicit::<Text>("name", "Who?")
            .await?
            .accepted()
            .map(|it| it.text)
            .unwrap_or_default())
    };
    let greet =
        Prompt::new(|it: Text| it.text).complete("text", |it: CompletionQuery| vec![it.value]);
    let list = |_: PageQuery| vec![wire::Resource::new("db://1", "one")];
    (sound().auth(ApiKeys::new()).logging().changing(List::Resources).subscribable(|_, _| true))
        .tool("slow", Tool::new(slow))
        .tool("later", Tool::new(slow).task(TaskMode::new()))
        .tool("until_cancelled", Tool::new(async |cx: Context| cx.cancellation().cancelled().await))
        .tool(
            "blocking",
            Tool::new(|cx: Context| cx.sleep(Duration::from_secs(2)).wait()).scopes(["write"]),
        )
        .tool("roots", Tool::new(|cx: Context| Ok(cx.roots("where").wait()?.len().to_string())))
        .tool("anything", Tool::new(async |anything: Value| anything))
        .tool("fails", Tool::new(|it: Text| Ok(Json(Count { count: it.text.parse()? }))))
        .prompt("completed", greet)
        .resource("shop://hours", Resource::new(|| "9 to 5"))
        .resource_template("shop://guests/{text}", ResourceTemplate::new(|it: Text| it.text))
        .resource_source(list, |it: ResourceQuery| it.uri)
        .method("x.example/own", |it: Text| Json(it))
        .notification("x.example/poke", |_: Count| ())
}

#[test]
fn a_sound_server_has_no_finding_and_all_of_it_is_reached() {
    Fuzzer::new(with_each_kind_of_handler).batch(150).unwrap();
    looped(|count| Some(json!({"count": count}))).batch(30).unwrap();
}

#[test]
fn a_handler_may_wait_for_a_thread_of_its_own() {
    let offload = async || {
        let (sender, receiver) = oneshot::channel();
        std::thread::spawn(move || sender.send("done"));
        Ok(receiver.await?)
    };
    Fuzzer::new(move || Server::builder("s", "1").tool("offload", Tool::new(offload)))
        .batch(3)
        .unwrap();
}

#[test]
fn a_handler_that_waits_for_another_call_must_be_named() {
    type Waiting = Mutex<Vec<oneshot::Sender<()>>>;
    let wait = async |waiting: State<Waiting>| {
        let (sender, receiver) = oneshot::channel();
        waiting.lock().unwrap().push(sender);
        _ = receiver.await;
    };
    let ring = async |waiting: State<Waiting>| waiting.lock().unwrap().clear();
    let server = move || {
        Server::builder("s", "1")
            .state(Waiting::default())
            .tool("wait", Tool::new(wait))
            .tool("ring", Tool::new(ring))
    };
    let fuzzer = Fuzzer::new(server).patience(Duration::from_secs(1));
    assert!(fuzzer.batch(20).unwrap_err().to_string().contains("may_wait"));
    fuzzer.may_wait("wait").batch(20).unwrap();
}

fn counter(limit: u32) -> Fuzzer {
    let add = move |it: Count, total: State<Mutex<u32>>| {
        let mut total = total.lock().unwrap();
        *total += it.count.min(1);
        assert!(*total < limit, "too many");
    };
    Fuzzer::new(move || sound().state(Mutex::new(0_u32)).tool("add", Tool::new(add)))
}

#[test]
fn a_finding_shows_only_the_calls_that_lead_to_it_and_where_it_panicked() {
    for seed in 0..4 {
        let finding = found_by(counter(3).seed(seed), Panic, "tests/fuzzer/findings.rs:");
        let sent =
            finding.conversation().unwrap().lines().filter_map(|line| line.strip_prefix("--> "));
        let sent = sent.map(|line| serde_json::from_str::<Value>(line).unwrap());
        let calls = Vec::from_iter(sent.filter(|it| it["method"] != "initialize"));
        assert_eq!(calls.len(), 3, "{finding}");
        assert!(
            calls.iter().all(|it| it["params"]["arguments"]["count"].as_u64() < Some(10)),
            "{finding}"
        );
    }
}

#[test]
fn a_replay_passes_once_the_bug_is_mended() {
    let finding = counter(3).batch(2000).unwrap_err();
    counter(u32::MAX).replay(finding.conversation().unwrap()).unwrap();
}

#[test]
fn the_same_seed_gives_the_same_finding() {
    assert_eq!(
        counter(4).seed(7).batch(2000).unwrap_err(),
        counter(4).seed(7).batch(2000).unwrap_err()
    );
}

#[test]
fn a_malformed_conversation_is_refused_with_its_line() {
    for (text, words) in
        [("", "empty"), ("\n--> {", "line 2"), ("<-- {}", "line 1"), ("wait long", "line 1")]
    {
        let fault = counter(1).replay(text).unwrap_err();
        assert!(fault.kind() == Setup && fault.to_string().contains(words), "{fault}");
    }
}

#[test]
fn a_server_that_cannot_be_built_is_named_as_such() {
    let twice = sound().tool("echo", Tool::new(|| ()));
    assert_eq!(fuzz(&twice, &[]).unwrap_err().kind(), Setup);
}
