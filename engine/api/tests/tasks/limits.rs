//! How much runs at once, and how much memory holds.

use crate::*;

fn with_options(options: TaskOptions) -> World {
    World { options, ..World::default() }
}

#[test]
fn a_task_past_running_is_refused_until_one_ends() {
    let a = with_options(TaskOptions::new().running(2)).replica("a");
    let ids = [5, 60].map(|time| a.start("work", json!({"seconds": time})));
    assert_error(&a.call("work", json!({})), -32603, &["`running`"]);
    assert_eq!(a.store.ids().len(), 2);
    assert_eq!(text(&a.call("plain", json!({}))), "a");
    a.wait(5);
    a.start("work", json!({"seconds": 60}));
    a.cancel(&ids[1]);
    assert_eq!(a.result(&a.start("work", json!({}))), "a");
}

#[test]
fn running_bytes_lets_one_large_task_in_and_then_no_other() {
    let a = with_options(TaskOptions::new().running_bytes(1000)).replica("a");
    a.start("work", json!({"seconds": 5, "padding": "x".repeat(2000)}));
    assert_error(&a.call("work", json!({})), -32603, &["`running_bytes`"]);
    a.wait(5);
    let ids = [(); 2].map(|()| a.start("work", json!({"seconds": 5})));
    assert_eq!(ids.map(|id| a.status(&id)), ["working", "working"]);
}

#[test]
fn only_an_answer_that_starts_a_run_needs_room() {
    let a = with_options(TaskOptions::new().running(1)).replica("a");
    let (id, answers) = (a.start("greet", json!({})), json!({"who": named("Ada")}));
    let busy = a.start("work", json!({"seconds": 5}));
    assert_acknowledged(&a.update(&id, json!({"other": named("Eve")})));
    assert_acknowledged(&a.update(&busy, answers.clone()));
    assert_error(&a.update(&id, answers.clone()), -32603, &["`running`"]);
    a.wait(5);
    a.update(&id, answers);
    assert_eq!(a.result(&id), "Ada");
}

#[test]
fn a_restart_waits_for_room() {
    let world = with_options(TaskOptions::new().running(1));
    let (a, b) = (world.replica("a"), world.replica("b"));
    let id = a.start("restartable", json!({"seconds": 1}));
    a.server.close();
    b.start("work", json!({"seconds": 3 * LEASE}));
    b.wait(3 * LEASE - 1);
    assert_eq!(b.log.take(), ["started"]);
    b.wait(LEASE);
    assert_eq!(b.result(&id), "b");
}

#[test]
fn a_full_memory_store_keeps_room_for_results_and_takes_tasks_again_after_expiry() {
    let a = World { store: MemoryStore::new(8000), ..World::default() }.replica("a");
    let mut calls =
        Vec::from_iter((0..20).map(|_| a.call("work", json!({"seconds": 1, "size": 300}))));
    assert_error(&calls[19], -32603, &["full"]);
    calls.retain(|it| it.get("error").is_none());
    assert!(calls.len() > 1);
    a.wait(1);
    calls.iter().for_each(|it| assert_eq!(a.result(&task_id(it)).len(), 300));
    a.wait(TTL + LEASE);
    assert_eq!(a.result(&a.start("work", json!({}))), "a");
}

#[test]
fn a_result_that_can_never_fit_fails_its_task_and_does_not_restart_it() {
    let world = World { store: MemoryStore::new(8000), ..World::default() };
    let (a, b) = (world.replica("a"), world.replica("b"));
    let id = a.start("restartable", json!({"size": 8000}));
    a.wait(2 * LEASE);
    assert_error(&a.task(&id), -32603, &["has run", "too full"]);
    assert_eq!(b.log.take(), NOTHING);
}

#[test]
fn restarts_that_wait_for_room_block_no_sweep() {
    let world = with_options(TaskOptions::new().running(1));
    let (a, b) = (world.replica("a"), world.replica("b"));
    let finished = a.start("work", json!({}));
    a.wait(TTL - 3 * LEASE);
    let orphan = a.store.record(&a.start("restartable", json!({"seconds": 1})));
    a.server.close();
    (0..300).for_each(|n| assert_eq!(b.store.create(&format!("{n:032x}"), &orphan), Ok(true)));
    b.start("work", json!({"seconds": TTL}));
    b.wait(3 * LEASE + LEASE / 2);
    assert!(!b.store.ids().contains(&finished));
    assert_eq!(b.log.take(), ["started"]);
}
