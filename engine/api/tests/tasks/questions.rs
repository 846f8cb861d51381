//! Questions inside a task, and before one.

use mcp_engine::Limits;

use crate::*;

fn open(replica: &Replica, id: &str) -> Vec<String> {
    let task = replica.task(id);
    assert_eq!(task["status"], "input_required", "{task}");
    keys(&task["inputRequests"]).into_iter().map(Into::into).collect()
}

/// Calls `t`, and again with the answer to its first round.
fn after_a_round(send: impl Fn(Value) -> Exchange) -> Value {
    let mut call = call(1, "t", json!({}));
    let mut round = response(send(call.clone()));
    assert_eq!(round["result"]["resultType"], "input_required", "{round}");
    call["params"]["requestState"] = round["result"]["requestState"].take();
    call["params"]["inputResponses"] = json!({"who": named("Ada")});
    response(send(call))
}

fn deferred() -> Replica {
    let tool = Tool::new(async |cx: Context| {
        let first = ask(&cx, "who").await?;
        let began_in = cx.once("task", || Ok(cx.task_id().map(String::from)))?;
        cx.become_task().await?;
        let second = if cx.task_id().is_some() { ask(&cx, "who").await? } else { "no task".into() };
        Ok(format!("{first}, {second}, {began_in:?}"))
    });
    Replica::with("t", tool.task(TaskMode::new().deferred()))
}

#[test]
fn a_question_waits_without_a_lease_for_its_answer() {
    let a = Replica::new();
    let id = a.start("greet", json!({}));
    a.wait(3 * LEASE);
    assert_eq!(a.task(&id)["inputRequests"]["who"]["method"], "elicitation/create");
    assert_acknowledged(&a.update(&id, json!({"who": named("Ada")})));
    assert_eq!(a.result(&id), "Ada");
}

#[test]
fn answers_may_come_one_at_a_time_and_only_open_keys_count() {
    let pair = Tool::new(async |cx: Context| {
        let (one, two) = (cx.elicit::<Who>("one", "Who?"), cx.elicit::<Who>("two", "Who?"));
        Ok([one.await?, two.await?].map(|it| it.accepted().unwrap().name).join(" "))
    });
    let a = Replica::with("pair", pair.task(TaskMode::new()));
    let id = a.start("pair", json!({}));
    assert_acknowledged(&a.update(&id, json!({"three": named("Eve")})));
    assert_eq!(open(&a, &id), ["one", "two"]);
    a.update(&id, json!({"two": named("Bob")}));
    assert_eq!(open(&a, &id), ["one"]);
    a.update(&id, json!({"one": named("Ada"), "two": named("Eve")}));
    assert_eq!(a.result(&id), "Ada Bob");
}

#[test]
fn a_key_is_never_used_twice() {
    let twice = Tool::new(async |cx: Context| Ok(ask(&cx, "who").await? + &ask(&cx, "who").await?));
    let a = Replica::with("twice", twice.task(TaskMode::new()));
    let id = a.start("twice", json!({}));
    a.update(&id, json!({"who": named("Ada"), "who#1": named("Early")}));
    a.update(&id, json!({"who": named("Again")}));
    assert_eq!(open(&a, &id), ["who#1"]);
    a.update(&id, json!({"who#1": named("Bob")}));
    assert_eq!(a.result(&id), "AdaBob");
}

#[test]
fn an_answer_that_does_not_fit_fails_the_task() {
    let a = Replica::new();
    let id = a.start("greet", json!({}));
    a.update(&id, json!({"who": 7}));
    assert_error(&a.task(&id), -32602, &["`who`"]);
}

#[test]
fn a_question_that_the_client_cannot_take_fails_the_task() {
    let a = Replica::new();
    let handle = a.send_with(json!({"extensions": {EXTENSION: {}}}), call(1, "greet", json!({})));
    assert_error(&a.task(&task_id(&response(handle))), -32021, &[]);
}

#[test]
fn answers_and_rounds_are_bounded() {
    let endless = Tool::new(async |cx: Context| {
        while ask(&cx, "who").await? != "nobody" {}
        Ok(())
    });
    let limits = Limits::default().state_bytes(1000).input_rounds(1);
    let a = World::default()
        .build("a", |it| it.limits(limits).tool("t", endless.task(TaskMode::new())));
    let id = a.start("t", json!({}));
    assert_error(
        &a.update(&id, json!({"who": named(&"x".repeat(1000))})),
        -32602,
        &["state_bytes"],
    );
    a.update(&id, json!({"who": named("Ada")}));
    assert_error(&a.task(&id), -32603, &["input_rounds"]);
}

#[test]
fn a_deferred_tool_asks_first_and_takes_its_journal_along() {
    let a = deferred();
    let id = task_id(&after_a_round(|call| a.send(call)));
    assert_eq!(a.store.ids(), [&*id]);
    assert_eq!(open(&a, &id), ["who#1"]);
    a.update(&id, json!({"who#1": named("Bob")}));
    assert_eq!(a.result(&id), "Ada, Bob, None");
}

#[test]
fn a_deferred_tool_stays_a_call_for_a_client_without_the_extension() {
    let a = deferred();
    let result = after_a_round(|call| a.send_with(json!({"elicitation": {}}), call));
    assert_eq!(text(&result), "Ada, no task, None");
}

#[test]
fn what_middleware_has_asked_is_not_asked_again_in_the_task() {
    let a = World::default().build("a", |server| {
        let server = server.tool("t", Tool::new(async || "done").task(TaskMode::new()));
        server.middleware(async |cx: Context, next: Next| {
            if cx.request().method() == "tools/call" {
                ask(&cx, "who").await?;
            }
            next.run().await
        })
    });
    assert_eq!(a.result(&task_id(&after_a_round(|call| a.send(call)))), "done");
}

fn nested(depth: usize) -> Value {
    (0..depth).fold(json!(0), |inner, _| json!([inner]))
}

#[test]
fn an_answer_too_deep_to_read_back_is_refused() {
    let a = World::default().build("a", |it| it.limits(Limits::default().message_depth(127)));
    let id = a.start("greet", json!({}));
    assert_error(&a.update(&id, json!({"who": nested(123)})), -32602, &["too deep"]);
    a.update(&id, json!({"who": named("Ada")}));
    assert_eq!(a.result(&id), "Ada");
}

#[test]
fn a_recorded_value_too_deep_to_read_back_is_never_stored() {
    let tool = Tool::new(async |cx: Context| {
        cx.once("deep", || Ok(nested(126)))?;
        cx.become_task().await?;
        ask(&cx, "who").await
    });
    let a = Replica::with("t", tool.clone().task(TaskMode::new()));
    assert_error(&a.task(&a.start("t", json!({}))), -32603, &["too deep"]);
    let a = Replica::with("t", tool.task(TaskMode::new().deferred()));
    assert_error(&a.call("t", json!({})), -32603, &["too deep"]);
    assert_eq!(a.store.ids(), NOTHING);
}

#[test]
fn no_question_stays_open_without_room_for_its_answer() {
    let tool = Tool::new(async |size: Value, cx: Context| {
        cx.once("padding", || Ok("x".repeat(size["of"].as_u64().unwrap() as usize)))?;
        let (one, two) = (cx.elicit::<Who>("one", "Who?"), cx.elicit::<Who>("two", "Who?"));
        Ok([one.await?, two.await?].len().to_string())
    });
    let a = World::default().build("a", |it| {
        let limits = Limits::default().state_bytes(500);
        it.limits(limits).tool("t", tool.task(TaskMode::new()))
    });
    for size in (0..300).step_by(10).chain([1000]) {
        let id = a.start("t", json!({"of": size}));
        // The longest first answer that it takes.
        (0..30).rev().find(|n| {
            a.update(&id, json!({"one": named(&"x".repeat(10 * n))})).get("result").is_some()
        });
        for key in ["one", "two"] {
            a.update(&id, json!({key: {"action": "decline"}}));
        }
        match a.status(&id).as_str() {
            Some("completed") => assert!(size < 500),
            _ => assert_error(&a.task(&id), -32603, &["state_bytes"]),
        }
    }
}

#[test]
fn a_call_that_is_cancelled_or_has_ended_cannot_become_a_task() {
    for time in [0, 60] {
        let (keep, kept) = std::sync::mpsc::channel();
        let tool = Tool::new(async move |cx: Context| {
            keep.send(cx.clone()).unwrap();
            cx.sleep(seconds(time)).await
        });
        let a = Replica::with("t", tool.task(TaskMode::new().deferred()));
        let mut exchange = a.send(call(1, "t", json!({})));
        a.wait(1);
        exchange.text();
        drop(exchange);
        a.wait(1);
        assert!(polling::finish(&a.clock, kept.try_recv().unwrap().become_task()).is_err());
        assert_eq!(a.store.ids(), NOTHING);
    }
}

#[test]
fn a_form_keeps_the_order_of_its_fields_in_a_call_a_session_and_a_stored_task() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    #[expect(dead_code, reason = "only the form matters")]
    struct Address {
        street: String,
        number: Option<u32>,
        city: String,
    }

    let ask = Tool::new(async |cx: Context| cx.elicit::<Address>("a", "Where?").await.map(drop));
    let a = World::open()
        .build("a", |it| it.tool("task", ask.clone().task(TaskMode::new())).tool("ask", ask));
    let id = a.start("task", json!({}));
    let sessions = HttpService::new(&a.server, HttpOptions::new()).unwrap();
    let send = |request: exchange::Request| Exchange::new(&a.clock, sessions.respond(request.0));
    let mut opening = support::initialize(LEGACY);
    opening["params"]["capabilities"] = json!({"elicitation": {}});
    let session = exchange::Session(send(post(opening)).header("mcp-session-id").unwrap().into());
    for mut exchange in [
        a.send(call(1, "ask", json!({}))),
        send(session.post(call(1, "ask", json!({})))),
        a.send(request(1, "tasks/get", json!({"taskId": id}))),
        a.listen(&id),
    ] {
        let text = exchange.text();
        let places =
            ["street", "number", "city"].map(|it| text.find(&format!("\"{it}\":")).unwrap());
        assert!(places.is_sorted(), "{text}");
    }
}
