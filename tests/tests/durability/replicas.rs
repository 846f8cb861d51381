//! Replicas that share one Redis, each on another adapter.

use std::{
    ops::Range,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    thread,
    time::Duration,
};

use mcp_engine::{
    client::{Change, Client, HttpTarget, List},
    version::{Era, Revision},
};
use mcp_engine_tests::{
    adapter::Adapter,
    process::HttpServer,
    services::{Nginx, PATIENCE, Redis, eventually},
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::{ada, alone, assert_sum, connect, random, serve, start, start_sum};

const TASKS: usize = 1_000;
const CALLERS: usize = 32;

fn replicas(redis: &Redis) -> [HttpServer; 3] {
    Adapter::ALL.map(|adapter| serve(adapter, &redis.url()))
}

fn stored_result(client: &Client, id: &str) -> Value {
    json!(eventually(|| client.await_task(id).timeout(PATIENCE).wait()))
}

/// One question in rounds, and then one task. Gives its id and the first result that was seen.
fn converse(client: &Client, n: usize, ms: u64) -> (String, Value) {
    // What was not acknowledged may fail, and is tried again. But a 502 or a missing store is all.
    let transient = |error: mcp_engine::client::ClientError| {
        let is_down = error.to_string().contains("The task store is unavailable");
        assert!(is_down || error.rpc_error().is_none(), "{error}");
        error
    };
    let greeting = eventually(|| client.call_tool("greet_user", ()).wait().map_err(transient));
    assert_eq!(greeting.text(), "Hello, Ada");
    let (tool, arguments, wanted) = match n % 2 {
        0 => ("slow_sum", json!({"a": n, "b": 1, "ms": ms}), format!(r#"{{"sum":{}}}"#, n + 1)),
        _ => ("slow_draw", json!({"ms": ms}), "Ada draws ".into()),
    };
    let id = eventually(|| start(client, tool, arguments.clone()).map_err(transient));
    let result = client.await_task(&id).timeout(PATIENCE).wait().unwrap();
    assert!(result.text().starts_with(&wanted), "task {id}: {result:?}");
    (id, json!(result))
}

#[test]
#[ignore = "needs Redis and nginx: .ci/run durability"]
fn no_task_is_lost_or_has_two_results_when_a_replica_and_redis_are_killed() {
    let (_alone, mut random, mut redis) = (alone(), random(), Redis::start());
    let replicas = replicas(&redis);
    let nginx = Nginx::start(replicas.each_ref().map(HttpServer::address));
    let (mut replicas, client) = (Vec::from(replicas), connect(&nginx.url()));
    let pauses = Vec::from_iter((0..TASKS).map(|_| random.u64(..800)));
    let (next, results) = (AtomicUsize::new(0), Mutex::new(Vec::new()));

    thread::scope(|scope| {
        for _ in 0..CALLERS {
            scope.spawn(|| {
                while let n @ ..TASKS = next.fetch_add(1, SeqCst) {
                    let result = converse(&client, n, pauses[n]);
                    results.lock().unwrap().push(result);
                }
            });
        }
        let mut reach = |range: Range<usize>| {
            let wanted = random.usize(range);
            eventually(|| Some(next.load(SeqCst)).filter(|n| *n >= wanted).ok_or("no progress"))
        };
        let first = reach(200..400);
        let served = Vec::from_iter(replicas.iter().map(|it| nginx.requests_to(it.address())));
        assert!(served.iter().all(|count| *count >= 100), "not round-robin: {served:?}");
        drop(replicas.remove(first % 3));

        let second = reach(500..800);
        redis.kill();
        thread::sleep(Duration::from_secs(1));
        redis.restart();
        println!(
            "killed a replica at task {first}, having served {served:?}, and Redis at {second}"
        );
    });

    // By now, a run that was still under way has had its chance to write.
    thread::sleep(Duration::from_secs(3));
    let results = results.into_inner().unwrap();
    assert_eq!(results.len(), TASKS);
    for client in replicas.iter().map(|replica| connect(replica.url())) {
        results
            .iter()
            .for_each(|(id, first)| assert_eq!(&stored_result(&client, id), first, "{id}"));
    }
}

#[test]
#[ignore = "needs Redis: .ci/run durability"]
fn a_replica_that_wakes_after_its_lease_cannot_replace_the_result() {
    let (_alone, redis) = (alone(), Redis::start());
    let [sleeper, other, _] = replicas(&redis);
    let (near, far) = (connect(sleeper.url()), connect(other.url()));
    let signal = |it| kill_process(Pid::from_raw(sleeper.id() as i32).unwrap(), it).unwrap();

    // The replica that gets the answer does the work.
    let id = start(&near, "slow_draw", json!({"ms": 2_000})).unwrap();
    let questions = eventually(|| near.get_task(&id).wait().unwrap().input_requests.ok_or("none"));
    let answer = json!({"action": "accept", "content": {"name": "Ada"}});
    let update =
        json!({"taskId": id, "inputResponses": {questions.keys().next().unwrap(): answer}});
    near.request::<Value>("tasks/update", update).wait().unwrap();
    signal(Signal::STOP);
    assert_eq!(far.get_task(&id).wait().unwrap().result, None, "it was stopped too late");
    let result = stored_result(&far, &id);

    signal(Signal::CONT);
    // This outlasts whatever was left of the run that it had.
    assert_sum(&near, &start_sum(&near, 1, 2_500).unwrap(), 1);
    assert_eq!(stored_result(&near, &id), result);
}

#[test]
#[ignore = "needs Redis and nginx: .ci/run durability"]
fn a_legacy_client_keeps_its_session_through_nginx() {
    let (_alone, redis) = (alone(), Redis::start());
    let replicas = replicas(&redis);
    let nginx = Nginx::start(replicas.each_ref().map(HttpServer::address));
    let has_streamable_http = |it: &Revision| it.to_string().as_str() >= "2025-03-26";
    for revision in Revision::all().filter(has_streamable_http).filter(|it| it.era() == Era::Legacy)
    {
        let (builder, target) = (ada().revisions([revision]), HttpTarget::new(nginx.url()));
        let client = mcp_engine_blocking::connect_http(builder, target).unwrap();
        for a in 0..4 {
            let sum =
                client.call_tool("slow_sum", json!({"a": a, "b": 1, "ms": 1})).wait().unwrap();
            assert_eq!(sum.text(), format!(r#"{{"sum":{}}}"#, a + 1), "{revision}");
        }
        if revision.to_string() != "2025-03-26" {
            assert_eq!(client.call_tool("greet_user", ()).wait().unwrap().text(), "Hello, Ada");
        }
    }
    assert_eq!(replicas.iter().filter(|it| nginx.requests_to(it.address()) > 0).count(), 1);
}

fn await_subscribers(redis: &Redis, count: usize) {
    eventually(|| {
        let reply = redis.run("PUBSUB NUMSUB mcp:v1:changes:0");
        reply.ends_with(&format!("\n{count}")).then_some(()).ok_or(reply)
    });
}

#[test]
#[ignore = "needs Redis: .ci/run durability"]
fn a_subscriber_hears_of_a_change_on_another_replica_and_of_a_gap() {
    let (_alone, mut redis) = (alone(), Redis::start());
    let replicas = replicas(&redis);
    let [listener, others @ ..] = replicas.each_ref().map(|it| connect(it.url()));
    let (tools, prompts) = (Change::List(List::Tools), Change::List(List::Prompts));
    let subscription = listener.subscribe([tools.clone(), prompts.clone()]).wait().unwrap();
    let (sender, heard) = mpsc::channel();
    thread::spawn(move || subscription.into_iter().try_for_each(|it| sender.send(it)));
    let hear = |wanted: &Change| while heard.recv_timeout(PATIENCE).unwrap().unwrap() != *wanted {};

    // Connecting explains one notice of each list at most, so the rest have crossed the bus.
    let exchange = || {
        for other in others.iter().cycle().take(4) {
            other.call_tool("test_trigger_tool_change", ()).wait().unwrap();
            hear(&tools);
        }
    };
    await_subscribers(&redis, 3);
    exchange();

    // Nobody changes the prompts, but they might have while Redis was away.
    redis.restart();
    hear(&prompts);
    await_subscribers(&redis, 3);
    exchange();
}

#[test]
#[ignore = "needs Redis: .ci/run durability"]
fn a_subscriber_hears_a_tasks_status_from_another_replica() {
    let (_alone, redis) = (alone(), Redis::start());
    let [worker, listener, third] = replicas(&redis);
    let (sender, heard) = mpsc::channel();
    let builder = ada().on_notification(move |it| drop(sender.send(json!(it.params))));
    let listener =
        mcp_engine_blocking::connect_http(builder, HttpTarget::new(listener.url())).unwrap();
    let (worker, third) = (connect(worker.url()), connect(third.url()));
    await_subscribers(&redis, 3);

    let id = start(&worker, "slow_draw", json!({"ms": 0})).unwrap();
    let _subscription = listener.subscribe([Change::Task(id.as_str().into())]).wait().unwrap();
    let hear = |status: &str| {
        let mut tasks = std::iter::repeat_with(|| heard.recv_timeout(PATIENCE).unwrap());
        tasks.find(|task| task["taskId"] == id && task["status"] == status).unwrap()
    };
    hear("input_required");
    let result = third.await_task(&id).wait().unwrap();
    assert_eq!(hear("completed")["result"]["content"][0]["text"], result.text());
}
