//! A bus that Redis refuses.

use std::sync::mpsc;

use mcp_engine::{Server, Tool, tasks::TaskMode};
use mcp_engine_redis::RedisStore;
use mcp_engine_tests::services::{PATIENCE, Redis, eventually};
use serde_json::json;

use crate::{ada, start};

#[test]
#[ignore = "needs Redis: .ci/run durability"]
fn a_user_with_no_right_to_channels_is_reported_with_growing_pauses_until_it_has_one() {
    let redis = Redis::start();
    assert_eq!(redis.run("ACL SETUSER default resetchannels"), "OK");
    let (report, reports) = mpsc::channel();
    let server = Server::builder("shop", "1")
        .change_bus(RedisStore::open(&redis.url()).unwrap())
        .tool("t", Tool::new(|| "done").task(TaskMode::new()))
        .on_diagnostic(move |it| drop(report.send(it.to_string())));
    let client = mcp_engine_blocking::connect_server(ada(), &server.build().unwrap()).unwrap();
    start(&client, "t", json!({})).unwrap();

    let mut heard = Vec::<String>::new();
    while !heard.iter().any(|it| it.contains("tries again in 1s")) {
        heard.push(reports.recv_timeout(PATIENCE).unwrap());
    }
    assert!(
        heard.iter().all(|it| it.contains("change bus") && it.contains("permission")),
        "{heard:?}"
    );
    let of_subscriber = heard.iter().filter(|it| it.contains("tries again")).count();
    assert!(of_subscriber == 3 && heard.len() > 3, "{heard:?}");

    assert_eq!(redis.run("ACL SETUSER default allchannels"), "OK");
    eventually(|| redis.run("PUBSUB CHANNELS").contains("changes").then_some(()).ok_or("none"));
}
