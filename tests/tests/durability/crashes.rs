//! One server at a time on a SQLite file. Dropping a server sends it SIGKILL.

use std::{
    sync::mpsc,
    thread,
    time::{Duration, SystemTime},
};

use mcp_engine::{tasks::TaskStore, wire::TaskStatus};
use mcp_engine_sqlite::SqliteStore;
use mcp_engine_tests::{
    adapter::Adapter,
    process::HttpServer,
    services::{PATIENCE, eventually},
};
use serde_json::json;
use tempfile::TempDir;

use crate::{alone, assert_fails, assert_sum, connect, random, serve, start, start_sum};

const TASKS: usize = 1_000;
const CALLERS: usize = 4;

/// Starts sums until the server dies, in the midst of that. Gives each one's id and first term.
fn start_until_killed(server: HttpServer, random: &mut fastrand::Rng) -> Vec<(String, u64)> {
    let (client, (sender, acknowledged)) = (&connect(server.url()), mpsc::channel());
    // Some servers live to take up the tasks of the one before, and die with those too.
    thread::sleep(Duration::from_millis(random.u64(..2_500)));
    let mut tasks = thread::scope(|scope| {
        for (sender, mut random) in [(); CALLERS].map(|()| (sender.clone(), random.fork())) {
            scope.spawn(move || {
                loop {
                    let (a, ms) = (random.u64(..1 << 40), random.u64(..1_500));
                    let Ok(id) = start_sum(client, a, ms) else { return };
                    sender.send((id, a)).unwrap();
                }
            });
        }
        drop(sender);
        let wanted = random.usize(100..200);
        let tasks = Vec::from_iter(acknowledged.iter().take(wanted));
        thread::sleep(Duration::from_micros(random.u64(..20_000)));
        drop(server);
        assert_eq!(tasks.len(), wanted, "the server failed before it was killed");
        tasks
    });
    tasks.extend(acknowledged);
    tasks
}

#[test]
#[ignore = "slow: .ci/run durability"]
fn every_acknowledged_task_reaches_its_result_despite_kills_at_random_moments() {
    let (_alone, mut random, folder) = (alone(), random(), TempDir::new().unwrap());
    let path = folder.path().join("tasks.db");
    let (store, mut adapters) = (format!("sqlite:{}", path.display()), Adapter::ALL.iter().cycle());
    let (mut tasks, mut kills) = (Vec::new(), 0);
    while tasks.len() < TASKS {
        tasks.extend(start_until_killed(serve(*adapters.next().unwrap(), &store), &mut random));
        kills += 1;
    }

    // Only a lease is due so soon.
    let soon = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64 + 60_000;
    let unfinished = SqliteStore::open(&path).unwrap().due(soon, usize::MAX).unwrap().len();
    println!("{} tasks, {kills} kills, {unfinished} unfinished after the last", tasks.len());
    assert!(unfinished > 0, "the last kill interrupted nothing");

    let server = serve(*adapters.next().unwrap(), &store);
    let client = connect(server.url());
    tasks.iter().for_each(|(id, a)| assert_sum(&client, id, *a));
}

#[test]
#[ignore = "slow: .ci/run durability"]
fn after_a_kill_an_open_question_stands_and_a_task_that_may_not_restart_fails() {
    let (_alone, folder) = (alone(), TempDir::new().unwrap());
    let store = format!("sqlite:{}", folder.path().join("tasks.db").display());
    let server = serve(Adapter::Smol, &store);
    let client = connect(server.url());
    let working = start(&client, "slow_compute", json!({"seconds": 3_600})).unwrap();
    let asking = start(&client, "multi_input", json!({})).unwrap();
    eventually(|| {
        let status = client.get_task(&asking).wait().unwrap().status;
        (status == TaskStatus::INPUT_REQUIRED).then_some(()).ok_or(status)
    });
    drop(server);

    let server = serve(Adapter::Blocking, &store);
    let client = connect(server.url());
    assert_eq!(client.await_task(&asking).wait().unwrap().text(), "Hello, Ada and Ada!");
    assert_fails(client.await_task(&working).timeout(PATIENCE).wait(), "not safe to run again");
}
