//! Two servers over one store.

use crate::*;

fn pair(bus: Option<Bus>) -> (Replica, Replica) {
    let world = World { bus, ..World::default() };
    (world.replica("a"), world.replica("b"))
}

#[test]
fn a_live_worker_keeps_its_task() {
    let (a, b) = pair(None);
    let id = a.start("restartable", json!({"seconds": 5 * LEASE}));
    a.wait(5 * LEASE);
    assert_eq!((b.result(&id), b.log.take()), ("a".into(), vec![]));
}

#[test]
fn a_dead_workers_task_fails_once_two_leases_end() {
    let (a, b) = pair(None);
    let id = a.start("work", json!({"seconds": 5}));
    let mut stream = b.listen(&id);
    a.server.close();
    b.wait(2 * LEASE - 1);
    assert_eq!(b.status(&id), "working");
    b.wait(LEASE / 4);
    assert_error(&b.task(&id), -32603, &["stopped", "not safe to run again"]);
    assert_eq!(heard(&mut stream), json!(["working", "failed"]));
    assert_eq!(b.log.take(), NOTHING);
}

#[test]
fn a_restarted_task_keeps_its_answers_and_its_idempotency_key() {
    let (world, keys) = (World::default(), Log::default());
    let seen = keys.clone();
    let tool = Tool::new(async move |cx: Context| {
        let name = ask(&cx, "who").await?;
        seen.push(cx.idempotency_key()?);
        cx.sleep(seconds(5)).await.map(|()| name)
    });
    let tool = tool.task(TaskMode::new().restartable());
    let [a, b] = ["a", "b"].map(|name| world.build(name, |it| it.tool("t", tool.clone())));
    let id = a.start("t", json!({}));
    a.update(&id, json!({"who": named("Ada")}));
    a.server.close();
    b.wait(3 * LEASE);
    assert_eq!(b.result(&id), "Ada");
    let keys = keys.take();
    assert_eq!(keys, [&*keys[0]; 2]);
}

#[test]
fn a_task_that_kills_every_worker_fails_in_the_end() {
    let world = World::default();
    let patient = TaskOptions::new().lease(seconds(LEASE)).store(world.store.clone());
    let mut worker = world.build("a", |it| it.tasks(patient));
    let id = worker.start("restartable", json!({"seconds": TTL}));
    for _ in 0..=10 {
        assert_eq!(worker.log.take(), ["started"]);
        worker.server.close();
        worker = world.replica("next");
        worker.wait(2 * LEASE);
    }
    assert_error(&worker.task(&id), -32603, &["every time"]);
}

#[test]
fn a_worker_that_lost_its_lease_cannot_write_during_or_after_the_next_run() {
    for cut_off_for in [2 * LEASE + 3, 4 * LEASE] {
        let (a, b) = pair(None);
        let id = a.start("restartable", json!({"seconds": LEASE}));
        a.store.set(Fault::Down);
        a.wait(cut_off_for);
        assert_eq!(a.log.take(), ["started", "finished"]);
        a.store.set(Fault::None);
        a.wait(2 * LEASE);
        assert_eq!([a.result(&id), b.result(&id)], ["b", "b"]);
    }
}

#[test]
fn a_worker_whose_task_was_failed_stops_and_changes_nothing() {
    let (a, b) = pair(None);
    let id = a.start("work", json!({"seconds": 4 * LEASE}));
    a.store.set(Fault::Down);
    a.wait(2 * LEASE + 3);
    let failed = b.task(&id);
    a.store.set(Fault::None);
    a.wait(3 * LEASE);
    assert_eq!(a.log.take(), ["started", "cancelled"]);
    assert_eq!((&failed["status"], &failed), (&json!("failed"), &b.task(&id)));
}

#[test]
fn a_question_outlives_its_server_and_is_answered_on_another() {
    let (a, b) = pair(None);
    let id = a.start("greet", json!({}));
    a.server.close();
    b.wait(2 * LEASE);
    b.update(&id, json!({"who": named("Ada")}));
    assert_eq!(b.result(&id), "Ada");
}

#[test]
fn without_a_bus_a_cancel_reaches_the_worker_at_its_next_renewal() {
    let (a, b) = pair(None);
    let id = a.start("work", json!({"seconds": 60}));
    b.cancel(&id);
    assert_eq!((a.status(&id), a.log.take()), (json!("cancelled"), vec!["started".into()]));
    a.wait(LEASE / 3);
    assert_eq!(a.log.take(), ["cancelled"]);
}

#[test]
fn a_result_that_comes_after_a_cancel_is_dropped() {
    let (a, b) = pair(None);
    let id = a.start("work", json!({"seconds": 1}));
    b.cancel(&id);
    a.wait(LEASE);
    assert_eq!(a.log.take(), ["started", "finished"]);
    assert_eq!(a.status(&id), "cancelled");
}

#[test]
fn with_a_bus_a_cancel_reaches_the_worker_and_its_listeners_at_once() {
    let (a, b) = pair(Some(Bus::default()));
    let id = a.start("work", json!({"seconds": 60}));
    let mut stream = a.listen(&id);
    b.cancel(&id);
    assert_eq!(heard(&mut stream), json!(["working", "cancelled"]));
    assert_eq!(a.log.take(), ["started", "cancelled"]);
}

#[test]
fn a_change_waits_for_a_bus_that_is_down() {
    let bus = Bus::default();
    let (a, b) = pair(Some(bus.clone()));
    let id = a.start("work", json!({"seconds": 1}));
    let (mut ours, mut theirs) = (b.listen(&id), b.by("bob").listen(&id));
    *bus.is_down.lock().unwrap() = true;
    a.wait(5);
    assert_eq!(heard(&mut ours), json!(["working"]));
    assert_mentions(&a.diagnostics.take()[0], &["the bus is down"]);
    *bus.is_down.lock().unwrap() = false;
    a.wait(1);
    assert_eq!(
        (heard(&mut ours), heard(&mut theirs)),
        (json!(["working", "completed"]), json!([]))
    );
}

#[test]
fn a_resync_makes_up_for_lost_messages() {
    let bus = Bus::default();
    let (a, b) = pair(Some(bus.clone()));
    let id = a.start("work", json!({"seconds": 1}));
    let mut stream = b.listen(&id);
    let sinks = std::mem::take(&mut *bus.sinks.lock().unwrap());
    a.wait(1);
    assert_eq!(heard(&mut stream), json!(["working"]));
    sinks.iter().for_each(ChangeSink::resync);
    assert_eq!(heard(&mut stream), json!(["working", "completed"]));
}

#[test]
fn a_change_of_the_catalog_is_heard_once_on_each_replica() {
    let world = World { bus: Some(Bus::default()), ..World::default() };
    let replicas = ["a", "b"].map(|name| world.build(name, |it| it.changing(List::Tools)));
    let listen = support::listen(1, json!({"toolsListChanged": true}));
    let mut streams = replicas.each_ref().map(|it| it.send(listen.clone()));
    streams.iter_mut().for_each(|stream| assert_eq!(stream.messages().len(), 1));
    replicas[0].server.catalog().publish(Change::List(List::Tools)).unwrap();
    for mut stream in streams {
        let heard = column(&stream.messages()[1..], "/method");
        assert_eq!(heard, json!(["notifications/tools/list_changed"]));
    }
}
