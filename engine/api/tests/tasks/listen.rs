//! Status notifications.

use mcp_engine::{
    codec::Frame,
    machine::{Lane, ServerConfig, ServerMachine, TaskState},
    runtime::Runtime,
    wire::{Implementation, Task, TaskStatus},
};

use crate::*;

#[test]
fn a_stream_hears_the_present_state_and_each_change_as_get_gives_them() {
    let a = Replica::new();
    let id = a.start("work", json!({"seconds": 2 * LEASE, "progress": "Halfway"}));
    let mut stream = a.listen(&id);
    for _ in 0..2 * LEASE {
        a.wait(1);
        stream.text();
    }
    assert_eq!(heard(&mut stream), json!(["working", "working", "completed"]));
    let mut messages = stream.messages();
    assert_eq!(messages[2]["params"]["statusMessage"], "Halfway");
    assert_eq!(messages[3]["method"], "notifications/tasks");
    let (mut told, mut task) = (messages[3]["params"].take(), a.task(&id));
    assert_eq!(told["_meta"].take(), json!({meta::SUBSCRIPTION_ID: 1}));
    task["_meta"] = Value::Null;
    task.as_object_mut().unwrap().remove("resultType");
    assert_eq!(told, task);
}

#[test]
fn a_stream_hears_of_questions_and_of_a_cancel_but_not_of_other_tasks() {
    let a = Replica::new();
    let id = a.start("greet", json!({}));
    let mut stream = a.listen(&id);
    a.start("work", json!({}));
    a.cancel(&id);
    assert_eq!(heard(&mut stream), json!(["input_required", "cancelled"]));
    assert_eq!(keys(&stream.messages()[1]["params"]["inputRequests"]), ["who"]);
}

#[test]
fn another_principal_hears_nothing() {
    let a = Replica::new();
    let id = a.start("work", json!({"seconds": 1}));
    let (mut ours, mut theirs) = (a.listen(&id), a.by("bob").listen(&id));
    a.wait(1);
    assert_eq!(
        (heard(&mut ours), heard(&mut theirs)),
        (json!(["working", "completed"]), json!([]))
    );
}

#[test]
fn a_second_stream_on_one_connection_hears_the_present_state_too() {
    let a = World::open().replica("a");
    let server = a.server.clone();
    let changes = polling::finish(&a.clock.clone(), async move {
        let client = polling::host(&a.clock).connect(server).await.unwrap();
        let task = Change::Task(polling::start(&client, "work", json!({})).await.into());
        let mut first = client.subscribe([task.clone()]).await.unwrap();
        let of_first = first.next_change().await.unwrap().unwrap();
        a.store.loads.take();
        let mut second = client.subscribe([task.clone()]).await.unwrap();
        let of_second = second.next_change().await.unwrap().unwrap();
        assert_eq!(a.store.loads.take().len(), 1, "the connection has kept the state");
        [task, of_first, of_second]
    });
    assert_eq!(changes[1..], [changes[0].clone(), changes[0].clone()]);
}

#[test]
fn a_state_that_could_not_be_read_is_sent_once_the_store_is_back() {
    let a = Replica::new();
    let id = a.start("work", json!({}));
    a.store.set(Fault::Down);
    let mut stream = a.listen(&id);
    a.wait(LEASE);
    assert_eq!(heard(&mut stream), json!([]));
    a.store.set(Fault::None);
    a.wait(LEASE);
    assert_eq!(heard(&mut stream), json!(["completed"]));
}

#[test]
fn a_stream_may_name_only_so_many_tasks() {
    let ids = Vec::from_iter((0..257).map(|n| n.to_string()));
    let refusal = Replica::new().send(support::listen(1, json!({"taskIds": ids})));
    assert_error(&response(refusal), -32602, &["256"]);
}

#[test]
fn streams_share_one_read_at_a_time_and_those_that_have_left_cost_none() {
    let a = Replica::new();
    let id = a.start("work", json!({}));
    a.store.loads.take();
    a.store.stall(Access::Load, &a.clock, 1);
    let mut streams = Vec::from_iter((0..20).map(|_| a.listen(&id)));
    (0..20).for_each(|n| drop(a.listen(&format!("{n:032x}"))));
    assert_eq!(a.store.loads.take(), [&*id]);
    a.wait(1);
    assert_eq!(a.store.loads.take(), [&*id]);
    streams.iter_mut().for_each(|stream| assert_eq!(heard(stream), json!(["completed"])));
}

#[test]
fn a_machine_keeps_a_state_only_while_its_owners_stream_waits_for_it() {
    let mut config = ServerConfig::new(Implementation::new("shop", "1"));
    config.offer_tasks();
    let (mut machine, now) = (ServerMachine::new(config.into()), Clock::default().now());
    for id in [1, 2] {
        let listen = modern(support::listen(id, json!({"taskIds": ["t"]})));
        let capabilities = json!({"extensions": {EXTENSION: {}}});
        let listen = with_meta(listen, meta::CLIENT_CAPABILITIES, capabilities).to_string();
        machine.receive(now, Lane::MAIN, Frame::from_bytes(listen.into_bytes()));
        machine.poll_message(Lane::MAIN).unwrap();
    }
    let task = Task::new("t", TaskStatus::WORKING, "", "", None).status_message("Bulky");
    let keeps_it = |machine: &ServerMachine| format!("{machine:?}").contains("Bulky");
    machine.publish_task(
        &task,
        &mcp_engine::machine::TaskOwner::new(Some(Identity::new("bob")), None),
    );
    assert!(!keeps_it(&machine));
    machine.publish_task(&task, &Default::default());
    for _ in [1, 2] {
        assert!(keeps_it(&machine));
        assert_mentions(format!("{:?}", machine.poll_message(Lane::MAIN)), &["Bulky"]);
    }
    assert!(!keeps_it(&machine));
}

#[test]
fn a_new_stream_makes_no_other_hear_a_state_again() {
    let mut config = ServerConfig::new(Implementation::new("shop", "1"));
    config.offer_tasks();
    let (mut machine, now) = (ServerMachine::new(config.into()), Clock::default().now());
    let mut publish_after_listen = |id, version| {
        let listen = modern(support::listen(id, json!({"taskIds": ["t"]})));
        let capabilities = json!({"extensions": {EXTENSION: {}}});
        let listen = with_meta(listen, meta::CLIENT_CAPABILITIES, capabilities).to_string();
        machine.receive(now, Lane::MAIN, Frame::from_bytes(listen.into_bytes()));
        machine.poll_message(Lane::MAIN).unwrap();
        let task = Task::new("t", TaskStatus::WORKING, "", "", None);
        let state =
            TaskState::new(task, Some(version), Default::default(), machine.output_budget());
        machine.publish_task_state(&state);
        std::iter::from_fn(|| machine.poll_message(Lane::MAIN)).count()
    };
    let told =
        [(1, 7), (2, 7), (3, 7), (4, 8)].map(|(id, version)| publish_after_listen(id, version));
    assert_eq!(told, [1, 1, 1, 4]);
}

#[test]
fn streams_share_one_copy_of_a_large_state() {
    const BYTES: usize = 100_000;
    let result = || format!("{}\u{2028}", "x".repeat(BYTES));
    let a = Replica::with("large", Tool::new(async move || result()).task(TaskMode::new()));
    let id = a.start("large", json!({}));
    let unread = |_| a.send(support::listen(1, json!({"taskIds": [id]})));
    let mut streams = Vec::from_iter((0..20).map(unread));
    a.wait(1);
    let held = a.server.output_bytes();
    assert!((BYTES..2 * BYTES).contains(&held), "{held}");
    for stream in &mut streams {
        assert_eq!(text(&stream.messages()[1]["params"]), result());
        assert!(!stream.text().contains('\u{2028}'));
    }
    assert_eq!(a.server.output_bytes(), 0);
}
