//! A store that fails, and comes back.

use crate::*;

#[test]
fn a_store_that_fails_gives_no_handle_and_holds_up_nothing_else() {
    for (fault, told) in [
        (Fault::Down, "unavailable"),
        (Fault::Panics, "unavailable"),
        (Fault::Full, "full"),
        (Fault::Ambiguous, "unavailable"),
    ] {
        let a = Replica::new();
        a.store.set(fault);
        let refusal = a.call("restartable", json!({}));
        assert_error(&refusal, -32603, &["task store", told]);
        assert!(!refusal.to_string().contains("db.internal"), "{refusal}");
        assert_mentions(&a.diagnostics.take()[0], &["db.internal"]);
        assert_eq!((a.store.ids(), a.log.take()), (vec![], vec![]), "{fault:?}");
        assert_eq!(text(&a.call("plain", json!({}))), "a");

        a.wait(LEASE);
        a.store.set(Fault::None);
        assert_eq!(a.result(&a.start("work", json!({}))), "a");
    }
}

#[test]
fn a_task_is_not_called_unknown_while_the_store_is_down() {
    let a = Replica::new();
    let (id, answers) = (a.start("greet", json!({})), json!({"who": named("Ada")}));
    a.store.set(Fault::Down);
    for refusal in [a.get(&id), a.cancel(&id), a.update(&id, answers.clone())] {
        assert_error(&refusal, -32603, &["unavailable"]);
    }
    a.store.set(Fault::None);
    a.update(&id, answers);
    assert_eq!(a.result(&id), "Ada");
}

#[test]
fn an_outage_of_many_leases_loses_neither_a_result_nor_a_worker() {
    for (fault, outage) in
        [(Fault::Down, 3 * LEASE), (Fault::Down, 3 * LEASE + 1), (Fault::Panics, 3 * LEASE + 2)]
    {
        let world = World::default();
        let (b, a) = (world.replica("b"), world.replica("a"));
        let ids = [5, 6 * LEASE].map(|time| a.start("work", json!({"seconds": time})));
        a.store.set(fault);
        b.store.set(fault);
        a.wait(outage);
        a.store.set(Fault::None);
        b.store.set(Fault::None);
        a.wait(3 * LEASE);
        assert_eq!(ids.map(|id| b.result(&id)), ["a", "a"]);
    }
}

#[test]
fn progress_is_kept_through_a_failed_renewal() {
    let a = Replica::new();
    let id = a.start("work", json!({"seconds": 60, "progress": "Halfway"}));
    a.store.set(Fault::Down);
    a.wait(LEASE / 3);
    a.store.set(Fault::None);
    a.wait(LEASE / 3);
    assert_eq!(a.task(&id)["statusMessage"], "Halfway");
}

#[test]
fn workers_stop_at_expiry_even_if_the_store_never_comes_back() {
    let a = Replica::new();
    let idle = a.clock.tasks();
    for time in [TTL / 2, 3 * TTL] {
        a.start("work", json!({"seconds": time}));
    }
    a.store.set(Fault::Down);
    a.wait(TTL + LEASE);
    assert_eq!(a.log.take(), ["started", "started", "finished", "cancelled"]);
    assert_eq!(a.clock.tasks(), idle);
}

#[test]
fn a_result_whose_write_seems_to_fail_is_announced_and_not_run_again() {
    let a = Replica::new();
    let id = a.start("restartable", json!({"seconds": 6}));
    let mut stream = a.listen(&id);
    a.store.set(Fault::Ambiguous);
    a.wait(3 * LEASE);
    assert_eq!(heard(&mut stream), json!(["working", "completed"]));
    assert_eq!(a.log.take(), ["started", "finished"]);
}

#[test]
fn an_answer_whose_write_seems_to_fail_still_starts_its_run() {
    for fault in [Fault::Ambiguous, Fault::AmbiguousThenDown] {
        let a = Replica::new();
        let id = a.start("greet", json!({}));
        a.store.set(fault);
        assert_error(&a.update(&id, json!({"who": named("Ada")})), -32603, &["unavailable"]);
        a.wait(2 * LEASE);
        a.store.set(Fault::None);
        a.wait(2 * LEASE);
        assert_eq!(a.result(&id), "Ada");
    }
}

#[test]
fn an_answer_that_was_not_written_starts_no_run_beside_another_replicas() {
    let (world, runs) = (World::default(), Log::default());
    let seen = runs.clone();
    let tool = Tool::new(async move |cx: Context| {
        seen.push(ask(&cx, "who").await?);
        cx.sleep(seconds(5)).await
    });
    let tool = tool.task(TaskMode::new());
    let [a, b] = ["a", "b"].map(|name| world.build(name, |it| it.tool("t", tool.clone())));
    let id = a.start("t", json!({}));
    a.store.set(Fault::DownAtWrite);
    assert_error(&a.update(&id, json!({"who": named("Ada")})), -32603, &["unavailable"]);
    b.update(&id, json!({"who": named("Bob")}));
    a.store.set(Fault::None);
    a.wait(LEASE);
    assert_eq!((a.status(&id), runs.take()), (json!("completed"), vec!["Bob".into()]));
}

#[test]
fn a_cancel_whose_write_seems_to_fail_still_stops_the_handler() {
    let a = Replica::new();
    let id = a.start("work", json!({"seconds": 60}));
    a.store.set(Fault::Ambiguous);
    assert_error(&a.cancel(&id), -32603, &["unavailable"]);
    assert_eq!(a.log.take(), ["started", "cancelled"]);
}

#[test]
fn a_dead_workers_failure_is_announced_though_its_write_seems_to_fail() {
    let world = World::default();
    let (a, b) = (world.replica("a"), world.replica("b"));
    let mut stream = b.listen(&a.start("work", json!({"seconds": 60})));
    a.server.close();
    b.store.set(Fault::Ambiguous);
    b.wait(4 * LEASE);
    assert_eq!(heard(&mut stream), json!(["working", "failed"]));
}

#[test]
fn a_full_store_is_rid_of_expired_tasks_behind_one_that_it_cannot_change() {
    let world = World::default();
    let (a, b) = (world.replica("a"), world.replica("b"));
    a.start("work", json!({}));
    a.wait(TTL / 2);
    let orphan = a.start("work", json!({"seconds": 60}));
    a.server.close();
    b.store.set(Fault::Full);
    b.wait(TTL / 2 + LEASE);
    assert_eq!(b.store.ids(), [orphan]);
}

#[test]
fn a_record_that_cannot_be_read_is_left_whole_and_blocks_no_sweep() {
    for (data, told) in [(r#"{"format":3,"expires":0}"#, "newer format"), ("{", "unavailable")] {
        let a = Replica::new();
        // More than one sweep takes.
        let ids = Vec::from_iter((0..300).map(|n| format!("{n:032x}")));
        ids.iter()
            .for_each(|id| assert_eq!(a.store.create(id, &Record::new(1, 0, data)), Ok(true)));
        assert_error(&a.get(&ids[0]), -32603, &[told]);
        assert_error(&a.cancel(&ids[0]), -32603, &[told]);
        assert_eq!(a.result(&a.start("work", json!({}))), "a");
        a.wait(TTL + LEASE);
        assert_eq!(a.store.ids().len(), ids.len());
        assert_eq!(a.store.record(&ids[0]).data, data.as_bytes());
    }
}

#[test]
fn a_store_that_reads_but_refuses_writes_costs_no_live_worker_its_task() {
    // The second time shows that a renewal has cleared the mark.
    for fault in [Fault::Locked, Fault::Full] {
        let world = World::default();
        let (a, b) = (world.replica("a"), world.replica("b"));
        let id = a.start("work", json!({"seconds": 12 * LEASE}));
        for _ in 0..2 {
            a.store.set(fault);
            b.store.set(fault);
            a.wait(3 * LEASE);
            b.store.set(Fault::None);
            a.wait(LEASE / 2);
            a.store.set(Fault::None);
            a.wait(2 * LEASE);
        }
        a.wait(LEASE);
        assert_eq!(b.result(&id), "a");
    }
}

#[test]
fn a_mark_whose_write_stalls_leaves_the_worker_a_whole_lease_on_every_replica() {
    let world = World::default();
    let [a, b, c] = ["a", "b", "c"].map(|name| world.replica(name));
    let id = a.start("work", json!({"seconds": 8 * LEASE}));
    a.store.set(Fault::Locked);
    c.store.set(Fault::Locked);
    b.store.stall(Access::Write, &b.clock, 4 * LEASE);
    a.wait(4 * LEASE);
    c.store.set(Fault::None);
    a.wait(LEASE / 2);
    assert_mentions(String::from_utf8(a.store.record(&id).data).unwrap(), &["suspect"]);
    a.store.set(Fault::None);
    a.wait(4 * LEASE);
    assert_eq!(b.result(&id), "a");
}

#[test]
fn records_that_cannot_be_loaded_block_no_sweep() {
    let a = Replica::new();
    let id = a.start("work", json!({}));
    a.wait(TTL - 1);
    for n in 0..300 {
        a.store.create(&format!("{UNLOADABLE}{n}"), &Record::new(1, 0, "")).unwrap();
    }
    a.wait(LEASE / 2);
    assert!(!a.store.ids().contains(&id));
}

#[test]
fn a_damaged_record_is_removed_once_it_has_expired() {
    let a = Replica::new();
    let damaged = json!({"format": 1, "expires": TTL * 1000, "state": 7}).to_string();
    a.store.create("damaged", &Record::new(1, 0, damaged)).unwrap();
    a.wait(TTL - 1);
    assert_eq!(a.store.ids(), ["damaged"]);
    a.wait(2 * LEASE);
    assert_eq!(a.store.ids(), NOTHING);
}
