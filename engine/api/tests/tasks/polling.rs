//! Our client against our server.

use mcp_engine::{
    client::{Client, ClientBuilder, ClientErrorKind, Started},
    runtime::Runtime,
    wire::ElicitParams,
};

use crate::*;

pub fn host(runtime: &(impl Runtime + Clone)) -> ClientBuilder {
    Client::builder("host", "3")
        .runtime(runtime.clone())
        .on_elicit(async |_: ElicitParams| Ok(serde_json::from_value(named("Ada"))?))
}

/// Lets as much time pass as `work` needs.
#[track_caller]
pub fn finish<T: Send + 'static>(
    clock: &Clock,
    work: impl IntoFuture<Output = T, IntoFuture: Send + 'static>,
) -> T {
    let ((done, output), work) = (std::sync::mpsc::channel(), work.into_future());
    clock.spawn(Box::pin(async move { _ = done.send(work.await) }));
    let after_a_second = |_| {
        clock.advance(1);
        output.try_recv().ok()
    };
    (0..TTL).find_map(after_a_second).expect("it hangs")
}

pub async fn start(client: &Client, tool: &str, arguments: Value) -> String {
    match client.start_tool(tool, arguments).await.unwrap() {
        Started::Task(task) => task.task_id,
        other => panic!("{other:?}"),
    }
}

fn connect(replica: &Replica) -> Client {
    finish(&replica.clock, host(&replica.clock).connect(replica.server.clone())).unwrap()
}

fn hand_over(replica: &Replica, tool: &'static str, arguments: Value) -> String {
    let client = connect(replica);
    finish(&replica.clock, async move { start(&client, tool, arguments).await })
}

#[test]
fn a_call_is_polled_to_its_result_and_its_questions_are_answered() {
    let a = World::open().replica("a");
    let client = connect(&a);
    for (tool, expected) in [("required", "a"), ("greet", "Ada")] {
        let result = finish(&a.clock, client.call_tool(tool, json!({"seconds": 5})));
        assert_eq!(result.unwrap().text(), expected);
    }
    assert_eq!(a.store.ids().len(), 2);
}

#[test]
fn a_failed_task_is_its_calls_error() {
    let a = World::open().replica("a");
    let error = finish(&a.clock, connect(&a).call_tool("refuse", ())).unwrap_err();
    assert_eq!(error.rpc_error().unwrap().code, -7);
}

#[test]
fn a_handle_outlives_its_client_and_its_server() {
    let world = World::open();
    let (a, b) = (world.replica("a"), world.replica("b"));
    let id = hand_over(&a, "restartable", json!({"seconds": 10}));
    a.server.close();
    assert_eq!(finish(&b.clock, connect(&b).await_task(&id)).unwrap().text(), "b");
}

#[test]
fn a_cancelled_task_is_an_error_to_await() {
    let a = World::open().replica("a");
    let (id, client) = (hand_over(&a, "work", json!({"seconds": 60})), connect(&a));
    finish(&a.clock, client.cancel_task(&id)).unwrap();
    let error = finish(&a.clock, client.await_task(&id)).unwrap_err();
    assert_eq!(error.kind(), ClientErrorKind::Cancelled);
}

#[test]
fn a_call_that_gives_up_cancels_its_task() {
    let a = World::open().replica("a");
    let client = connect(&a);
    let call = client.call_tool("work", json!({"seconds": 60})).timeout(seconds(3));
    finish(&a.clock, call).unwrap_err();
    assert_eq!(a.log.take(), ["started", "cancelled"]);
}

#[test]
fn polling_rides_out_a_store_that_is_down() {
    let a = World::open().replica("a");
    let (id, client) = (hand_over(&a, "work", json!({"seconds": 5})), connect(&a));
    a.store.set(Fault::Down);
    let (store, later) = (a.store.clone(), a.clock.sleep(seconds(10)));
    a.clock.spawn(Box::pin(async move {
        later.await;
        store.set(Fault::None);
    }));
    assert_eq!(finish(&a.clock, client.await_task(&id)).unwrap().text(), "a");
}
