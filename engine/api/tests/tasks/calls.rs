//! One server: who gets a handle, and what becomes of the task.

use mcp_engine::Limits;

use crate::*;

#[test]
fn discovery_shows_the_extension_only_with_a_task_tool() {
    for (tool, expected) in [
        (Tool::new(|| "").task(TaskMode::new()), json!({EXTENSION: {}})),
        (Tool::new(|| ""), Value::Null),
    ] {
        let server = Server::builder("shop", "1").tool("t", tool).build().unwrap();
        let discover = modern(request(1, "server/discover", json!({})));
        let discover: mcp_engine::wire::Message = serde_json::from_value(discover).unwrap();
        let found = server.handle(discover, HandleOptions::new()).wait().unwrap().unwrap();
        assert_eq!(found.outcome.unwrap()["capabilities"]["extensions"], expected);
    }
}

#[test]
fn a_handle_comes_at_once_and_its_task_ends_with_the_result() {
    let a = Replica::new();
    a.wait(1);
    let mut handle = a.call("work", json!({"seconds": 5}));
    let id = task_id(&handle);
    handle["result"].as_object_mut().unwrap().remove("_meta");
    let time = "1970-01-01T00:00:01.000Z";
    let expected = json!({
        "resultType": "task", "taskId": id, "status": "working", "createdAt": time,
        "lastUpdatedAt": time, "ttlMs": TTL * 1000, "pollIntervalMs": 500,
    });
    assert_eq!(handle["result"], expected);
    assert_eq!((a.store.ids(), a.status(&id)), (vec![id.clone()], json!("working")));

    a.wait(5);
    let task = a.task(&id);
    assert_eq!((text(&task), &task["resultType"]), ("a", &json!("complete")));
    assert_eq!(task["lastUpdatedAt"], "1970-01-01T00:00:06.000Z");
    assert_eq!(a.log.take(), ["started", "finished"]);
}

#[test]
fn a_task_outlasts_the_call_timeout_and_many_leases() {
    let limits = Limits::default().call_timeout(seconds(2));
    let a = World::default().build("a", |server| server.limits(limits));
    let id = a.start("work", json!({"seconds": 5 * LEASE}));
    a.wait(5 * LEASE);
    assert_eq!(a.result(&id), "a");
}

#[test]
fn a_tools_own_failure_completes_its_task() {
    let sold_out = Tool::new(async || Err::<(), _>(HandlerError::message("Sold out")));
    let panics = Tool::new(async || -> &str { panic!("a secret") });
    let picky = Tool::new(async |who: Who| who.name);
    for (tool, told) in [(sold_out, "Sold out"), (panics, "unexpectedly"), (picky, "name")] {
        let a = Replica::with("t", tool.task(TaskMode::new()));
        let id = a.start("t", json!({}));
        assert_mentions(a.result(&id), &[told]);
        assert_eq!(a.task(&id)["result"]["isError"], true);
    }
}

#[test]
fn a_protocol_error_fails_its_task() {
    let a = Replica::new();
    let task = a.task(&a.start("refuse", json!({})));
    assert_error(&task, -7, &["No"]);
    assert_eq!((&task["status"], &task["statusMessage"]), (&json!("failed"), &json!("No")));
}

#[test]
fn progress_becomes_the_status_message_in_one_write() {
    let a = Replica::new();
    let id = a.start("work", json!({"seconds": 6, "progress": "Halfway"}));
    a.wait(LEASE / 3);
    assert_eq!(a.task(&id)["statusMessage"], "Halfway");
    assert_eq!(a.store.record(&id).version, 2);
    a.wait(2);
    assert_eq!(a.task(&id).get("statusMessage"), None);
}

#[test]
fn a_cancel_stops_the_handler_at_once() {
    let a = Replica::new();
    let id = a.start("work", json!({"seconds": 5}));
    assert_acknowledged(&a.cancel(&id));
    assert_eq!(a.log.take(), ["started", "cancelled"]);
    a.wait(2 * LEASE);
    assert_eq!(a.status(&id), "cancelled");
}

#[test]
fn a_final_state_never_changes() {
    let a = Replica::new();
    let ids = ["work", "refuse", "greet"].map(|tool| a.start(tool, json!({})));
    a.cancel(&ids[2]);
    let before = ids.each_ref().map(|id| a.task(id));
    assert_eq!(column(&before, "/status"), json!(["completed", "failed", "cancelled"]));
    for id in &ids {
        a.wait(2 * LEASE);
        assert_acknowledged(&a.cancel(id));
        assert_acknowledged(&a.update(id, json!({"who": named("Ada")})));
    }
    assert_eq!(ids.map(|id| a.task(&id)), before);
}

#[test]
fn an_expired_task_is_stopped_and_removed_in_any_state() {
    let a = Replica::new();
    let ids = [("work", 0), ("greet", 0), ("work", 2 * TTL)]
        .map(|(tool, time)| a.start(tool, json!({"seconds": time})));
    a.wait(TTL - 1);
    let tasks = ids.each_ref().map(|id| a.task(id));
    assert_eq!(column(&tasks, "/status"), json!(["completed", "input_required", "working"]));
    a.log.take();
    a.wait(1);
    ids.iter().for_each(|id| assert_error(&a.get(id), -32602, &["expired"]));
    a.wait(LEASE);
    assert_eq!(a.log.take(), ["cancelled"]);
    assert_eq!(a.store.ids(), NOTHING);
}

#[test]
fn to_another_principal_a_task_does_not_exist() {
    let (a, empty) = (Replica::new(), Replica::new());
    let id = a.start("greet", json!({}));
    let tries =
        |it: &Replica| [it.get(&id), it.cancel(&id), it.update(&id, json!({"who": named("Bob")}))];
    let refusals = tries(&a.by("bob"));
    refusals.iter().for_each(|it| assert_error(it, -32602, &["Unknown task"]));
    assert_eq!(refusals, tries(&empty));
    assert_eq!(a.status(&id), "input_required");
}

#[test]
fn a_run_has_its_callers_identity_and_the_store_never_the_token() {
    let who = Tool::new(async |cx: Context| {
        cx.sleep(seconds(1)).await?;
        let caller = cx.identity().unwrap();
        Ok(format!("{} {:?} {}", caller.principal(), caller.scopes(), cx.task_id().unwrap()))
    });
    let a = Replica::with("who", who.scopes(["read"]).task(TaskMode::new()));
    let id = a.start("who", json!({}));
    let stored = String::from_utf8(a.store.record(&id).data).unwrap();
    assert!(stored.contains("ada") && !stored.contains("secret"), "{stored}");
    a.wait(1);
    assert_eq!(a.result(&id), format!(r#"ada ["read"] {id}"#));
}

#[test]
fn a_malformed_request_is_refused_without_the_store() {
    let a = Replica::new();
    a.store.set(Fault::Down);
    assert_error(&a.get("../etc"), -32602, &["Unknown task"]);
    let update = request(1, "tasks/update", json!({"taskId": "0".repeat(32)}));
    assert_error(&response(a.send(update)), -32602, &["inputResponses"]);
}

#[test]
fn a_client_without_the_extension_gets_the_plain_result() {
    let a = Replica::new();
    assert_eq!(text(&response(a.send_with(json!({}), call(1, "work", json!({}))))), "a");
    assert_eq!(text(&a.call("plain", json!({}))), "a");
    assert_eq!(a.store.ids(), NOTHING);
}

#[test]
fn what_needs_the_extension_names_it_to_a_client_without() {
    let a = Replica::new();
    let id = a.start("required", json!({}));
    assert_eq!(a.log.take(), ["started", "finished"]);
    let params = json!({"taskId": id, "inputResponses": {}});
    let methods =
        ["tasks/get", "tasks/update", "tasks/cancel"].map(|it| request(1, it, params.clone()));
    let others = [call(1, "required", json!({})), support::listen(1, json!({"taskIds": [id]}))];
    for message in methods.into_iter().chain(others) {
        let error = a.send_with(json!({}), message).json(400)["error"].take();
        assert_eq!(error["code"], -32021);
        assert_eq!(error["data"]["requiredCapabilities"], json!({"extensions": {EXTENSION: {}}}));
    }
    assert_eq!(a.log.take(), NOTHING);
}

#[test]
fn a_legacy_client_gets_no_task_even_if_it_asks_in_its_own_protocol() {
    let a = Replica::new();
    let send =
        |message| response(a.send_http(post(message).set("mcp-protocol-version", LEGACY.as_str())));
    let params = json!({"name": "work", "task": {"ttl": 1000}});
    assert_eq!(text(&send(request(1, "tools/call", params))), "a");
    assert_error(&send(call(1, "required", json!({}))), -32021, &[]);
    assert_error(&send(request(1, "tasks/get", json!({"taskId": "0"}))), -32601, &[]);
    assert_eq!(send(support::initialize(LEGACY))["result"]["capabilities"].get("tasks"), None);
    assert_eq!(a.store.ids(), NOTHING);
}

#[test]
fn middleware_wraps_the_request_and_each_run() {
    let log = Log::default();
    let seen = log.clone();
    let a = World::default().build("a", |server| {
        server.middleware(async move |cx: Context, next: Next| {
            seen.push(cx.task_id().unwrap_or(cx.request().method()));
            next.run().await
        })
    });
    let id = a.start("greet", json!({}));
    a.update(&id, json!({"who": named("Ada")}));
    assert_eq!(a.result(&id), "Ada");
    assert_eq!(log.take(), ["tools/call", &id, "tasks/update", &id, "tasks/get"]);
}

#[test]
fn a_task_tool_cannot_join_a_server_that_keeps_no_tasks() {
    let server = Server::builder("shop", "1").changing(List::Tools).build().unwrap();
    let added = server.catalog().add_tool("t", Tool::new(|| "").task(TaskMode::new()));
    assert_mentions(added.unwrap_err(), &["without `tasks`"]);
}
