//! Status notifications.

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
        let mut second = client.subscribe([task.clone()]).await.unwrap();
        [task, of_first, second.next_change().await.unwrap().unwrap()]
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
