//! A greedy caller beside a modest one, and results that wait for room.

use crate::*;

/// Starts tasks until one is refused, and gives that refusal.
fn fill(replica: &Replica, plan: Value) -> Value {
    let mut calls = (0..1_000).map(|_| replica.call("work", plan.clone()));
    calls.find(|it| it.get("error").is_some()).expect("a refusal")
}

#[test]
fn one_caller_leaves_some_of_running_and_running_bytes_to_another() {
    for (options, limit) in [
        (TaskOptions::new().running(32), "`running`"),
        (TaskOptions::new().running_bytes(20_000), "`running_bytes`"),
    ] {
        let a = World { options, ..World::default() }.replica("a");
        assert_error(&fill(&a, json!({"seconds": 60})), -32603, &[limit]);
        let bob = a.by("bob");
        assert_eq!(bob.result(&bob.start("work", json!({}))), "a");
    }
}

#[test]
fn neither_many_tasks_nor_large_results_of_one_caller_fill_the_store_for_another() {
    for size in [1, 2_000, 30_000] {
        let world = World { store: MemoryStore::new(100_000), ..World::default() };
        let (a, bob) = (world.replica("a"), world.replica("b").by("bob"));
        assert_error(&fill(&a, json!({"seconds": 1, "size": size})), -32603, &["full"]);
        a.wait(1);
        fill(&a, json!({}));
        assert_eq!(bob.result(&bob.start("work", json!({"size": 500}))).len(), 500);
    }
}

#[test]
fn a_result_waits_for_room_and_says_so() {
    let world = World { store: MemoryStore::new(10_000), ..World::default() };
    let (a, b) = (world.replica("a"), world.replica("b"));
    a.start("work", json!({"size": 5_000}));
    a.wait(TTL / 2);
    let id = a.start("work", json!({"size": 5_000}));
    a.wait(TTL / 2 - 1);
    assert_eq!(b.status(&id), "working");
    assert_mentions(&b.task(&id)["statusMessage"], &["waits for room"]);
    a.wait(LEASE);
    assert_eq!(b.result(&id), "a".repeat(5_000));
}

#[test]
fn a_result_that_its_owners_share_cannot_hold_fails_and_spares_the_others() {
    let options = TaskOptions::new().running_bytes(10_000);
    let a = World { options, ..World::default() }.replica("a");
    let ids = [1, 2].map(|time| a.start("work", json!({"seconds": time, "size": 6_000})));
    a.store.set(Fault::Full);
    a.wait(3 * LEASE);
    a.store.set(Fault::None);
    a.wait(LEASE);
    assert_eq!(a.result(&ids[0]).len(), 6_000);
    assert_error(&a.task(&ids[1]), -32603, &["has run", "`running_bytes`"]);
}

#[test]
fn a_cancel_gives_back_the_share_of_a_result_that_waits() {
    let options = TaskOptions::new().running(1);
    let a = World { options, store: MemoryStore::new(10_000), ..World::default() }.replica("a");
    a.start("work", json!({"size": 5_000}));
    let id = a.start("work", json!({"size": 5_000}));
    assert_error(&a.call("work", json!({})), -32603, &["`running`"]);
    a.cancel(&id);
    a.wait(LEASE / 3);
    assert_eq!(a.result(&a.start("work", json!({}))), "a");
}

#[test]
fn unread_polls_of_a_task_with_a_large_question_wait_for_room() {
    let ask =
        Tool::new(async |cx: Context| cx.elicit::<Who>("who", "?".repeat(100_000)).await.map(drop));
    let a = World::default().build("a", |server| {
        let limits = mcp_engine::Limits::default().output_bytes(500_000);
        server.limits(limits).tool("ask", ask.task(TaskMode::new()))
    });
    let id = a.start("ask", json!({}));
    assert_eq!(a.status(&id), "input_required");
    let poll = || a.send(request(1, "tasks/get", json!({"taskId": id})));
    let _unread = Vec::from_iter((0..50).map(|_| poll()));
    assert!(a.service.output_bytes() <= 700_000, "{}", a.service.output_bytes());
}
